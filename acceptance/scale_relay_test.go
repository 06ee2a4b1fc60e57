package acceptance_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/home"
	"moot/internal/wake"
	"moot/node/room"
	"moot/relay"
)

const (
	crowdSize = 1000
	circleOf  = 5 // members of a room
)

// A crowd is relay processes and their clients. A client is the relay.Pool that
// a node has, with its own key and passport, but not a node: all of them live in
// this process, and have no store, peer link or sealing.
type crowd struct {
	relays  []*cluster.Relay
	urls    []relay.URL
	clients []crowdClient
}

type crowdClient struct {
	*relay.Pool
	key *attestation.Key
	hub *wake.Hub
}

func newCrowd(b *testing.B, relays int) *crowd {
	processes, ctx, c := clustertest.New(b), testkit.Context(b), &crowd{}
	nodes, err := processes.StartNodes(ctx, cluster.Spec{Name: "root", Host: "127.0.0.1"})
	testkit.Must(b, err)
	root, err := home.Keep(nodes[0].Home, "identity.json", attestation.NewIdentity)
	testkit.Must(b, err)
	for i := range relays {
		// One core each, as a small server has, whatever this machine has.
		spec := cluster.Spec{Name: fmt.Sprint("relay", i), Host: "127.0.0.1", Env: []string{"GOMAXPROCS=1"}}
		r, err := processes.StartRelay(ctx, nodes[0], spec)
		testkit.Must(b, err)
		c.relays, c.urls = append(c.relays, r), append(c.urls, relay.URL(r.URL))
	}
	now := attestation.SystemClock()
	for range crowdSize {
		key, hub := attestation.NewKey(), new(wake.Hub)
		passport, err := attestation.Sign(root.Owner, attestation.Passport{
			Schema: "capability-passport.v1", ID: "passport:capability:crowd", Node: key.Node(), Capability: attestation.CapabilityMember,
			Issued: now, Expires: new(now.Add(time.Hour)), Issuer: root.Owner.Participant(), IssuerNode: root.Node.Node(),
		})
		testkit.Must(b, err)
		credential := func() attestation.Credential { return attestation.Credential{Passport: passport} }
		pool := relay.NewPool(relay.PoolOptions{Key: key, Hub: hub, Credential: credential})
		b.Cleanup(pool.Close)
		c.clients = append(c.clients, crowdClient{pool, key, hub})
	}
	return c
}

// together runs do for every item at once.
func together[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}

func (c *crowd) connect(ctx context.Context, urls ...relay.URL) error {
	return together(ctx, c.clients, func(ctx context.Context, _ int, client crowdClient) error {
		client.Set(urls)
		return client.hub.Until(ctx, func() (bool, error) { return len(client.Conns()) == len(urls), nil }, relay.Topic)
	})
}

// A circle is a room. Its first member is the authority.
type circle struct {
	id       attestation.RoomID
	members  []crowdClient
	channels [circleOf]*relay.Channel
}

func (c *crowd) circles(n int) (circles []*circle) {
	for i := range n {
		members := c.clients[i*circleOf%crowdSize:][:circleOf]
		circles = append(circles, &circle{id: attestation.NewRoomID(members[0].key.Participant()), members: members})
	}
	return circles
}

// enter has the authority open an epoch on a relay, and then the others join it.
func (c *circle) enter(ctx context.Context, url relay.URL, epoch uint64) error {
	join := func(ctx context.Context, i int) error {
		authority, member, now := c.members[0].key, c.members[i], attestation.SystemClock()
		attested, err := attestation.Sign(authority, attestation.Membership{
			Version: 1, Room: c.id, Subject: member.key.Participant().Subject(), Member: true, HighWater: 1,
			Attested: now, Expires: now.Add(attestation.MaxMembershipLifetime), Signer: string(authority.Participant()),
			Extensions: attestation.MembershipSeat{Node: member.key.Node()},
		})
		conn := member.Conn(url)
		if err != nil || conn == nil {
			return cmp.Or(err, error(room.ErrNoRelay))
		}
		c.channels[i], err = conn.Join(ctx, relay.JoinRequest{Room: c.id, Epoch: epoch, Attestation: attested})
		return err
	}
	if err := join(ctx, 0); err != nil {
		return err
	}
	return together(ctx, c.members[1:], func(ctx context.Context, i int, _ crowdClient) error { return join(ctx, i+1) })
}

// talk has the members take turns to send 1 KiB, which each of them must hear
// before the next is sent.
func (c *circle) talk(ctx context.Context, frames int) error {
	for n := range frames {
		body := fmt.Appendf(nil, "%-1024s", fmt.Sprint(c.id, n))
		if err := c.channels[n%circleOf].Publish(relay.Frame{Body: body}); err != nil {
			return err
		}
		for _, channel := range c.channels {
			if heard, err := channel.Next(ctx); err != nil || !slices.Equal(heard.Body, body) {
				return errors.Join(fmt.Errorf("a member of %s missed frame %d", c.id, n), err)
			}
		}
	}
	return nil
}

// BenchmarkStandby kills the relay that has every room, and times until each
// client has heard a frame of its room through the other. Nodes are connected to
// their standby beforehand; "cold" clients dial it only after the kill.
func BenchmarkStandby(b *testing.B) {
	for name, connected := range map[string]int{"connected": 2, "cold": 1} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				c, ctx := newCrowd(b, 2), testkit.Context(b)
				circles := c.circles(crowdSize / circleOf)
				testkit.Must(b, c.connect(ctx, c.urls[:connected]...))
				testkit.Must(b, together(ctx, circles, func(ctx context.Context, _ int, r *circle) error {
					if err := r.enter(ctx, c.urls[0], 1); err != nil {
						return err
					}
					return r.talk(ctx, 1)
				}))
				b.StartTimer()
				c.relays[0].Kill()
				testkit.Must(b, together(ctx, circles, func(ctx context.Context, _ int, r *circle) error { return r.flee(ctx, c.urls) }))
			}
		})
	}
}

// flee waits until each member has lost the first relay, and moves to the second.
func (c *circle) flee(ctx context.Context, urls []relay.URL) error {
	err := together(ctx, c.members, func(ctx context.Context, i int, member crowdClient) error {
		if _, err := c.channels[i].Next(ctx); err == nil {
			return errors.New("a dead relay delivered a frame")
		}
		member.Set(urls)
		return member.hub.Until(ctx, func() (bool, error) { return member.Conn(urls[1]) != nil, nil }, relay.Topic)
	})
	if err == nil {
		err = c.enter(ctx, urls[1], 2)
	}
	if err != nil {
		return err
	}
	return c.talk(ctx, 1)
}

// BenchmarkSpread sends the same traffic through 1, 2 and 4 relays, with every
// client connected to all of them and each room where a node would put it.
// With 1,000 rooms the same five clients share five rooms, whose frames a single
// relay can send them in one write.
func BenchmarkSpread(b *testing.B) {
	for _, rooms := range []int{crowdSize / circleOf, crowdSize} {
		b.Run(fmt.Sprint("rooms=", rooms), func(b *testing.B) { spread(b, rooms) })
	}
}

func spread(b *testing.B, rooms int) {
	frames := 40_000 / rooms
	for _, relays := range []int{1, 2, 4} {
		b.Run(fmt.Sprint("relays=", relays), func(b *testing.B) {
			c, ctx := newCrowd(b, relays), testkit.Context(b)
			circles, placed := c.circles(rooms), make([]float64, relays)
			testkit.Must(b, c.connect(ctx, c.urls...))
			admitting := c.cpuSeconds(b)
			for _, r := range circles {
				url := slices.MinFunc(c.urls, func(x, y relay.URL) int { return cmp.Compare(room.Lot(r.id, x), room.Lot(r.id, y)) })
				placed[slices.Index(c.urls, url)]++
				testkit.Must(b, r.enter(ctx, url, 1))
			}
			before, written := c.cpuSeconds(b), c.writes(b)
			for b.Loop() {
				testkit.Must(b, together(b.Context(), circles, func(ctx context.Context, _ int, r *circle) error { return r.talk(ctx, frames) }))
			}
			spent := c.cpuSeconds(b)
			for i := range spent {
				spent[i] = (spent[i] - before[i]) / float64(b.N)
			}
			b.ReportMetric(slices.Min(placed), "fewest-rooms")
			b.ReportMetric(slices.Max(placed), "most-rooms")
			b.ReportMetric(slices.Min(spent), "least-cpu-s")
			b.ReportMetric(slices.Max(spent), "most-cpu-s")
			b.ReportMetric(float64(b.N*rooms*frames*circleOf)/(c.writes(b)-written), "deliveries/write")
			b.ReportMetric(slices.Max(admitting)/crowdSize*1e3, "cpu-ms/admission")
		})
	}
}

// cpuSeconds returns each relay's user and system time so far.
func (c *crowd) cpuSeconds(b *testing.B) (seconds []float64) {
	const utime, stime, ticksPerSecond = 11, 12, 100 // the fields are counted from after the name
	for _, r := range c.relays {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.PID()))
		if err != nil {
			testkit.Missing(b, "Linux's /proc")
		}
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		user, errUser := strconv.ParseFloat(fields[utime], 64)
		system, errSystem := strconv.ParseFloat(fields[stime], 64)
		testkit.Must(b, errors.Join(errUser, errSystem))
		seconds = append(seconds, (user+system)/ticksPerSecond)
	}
	return seconds
}

// writes returns how many write calls all the relays have made.
func (c *crowd) writes(b *testing.B) (total float64) {
	for _, r := range c.relays {
		counts, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", r.PID()))
		if err != nil {
			testkit.Missing(b, "Linux's /proc")
		}
		_, rest, _ := strings.Cut(string(counts), "syscw:")
		var calls float64
		_, err = fmt.Sscan(rest, &calls)
		testkit.Must(b, err)
		total += calls
	}
	return total
}
