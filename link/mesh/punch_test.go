package mesh

import (
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/ipv4"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/relay"
)

// loopbackConn has a relay on loopback, which it never reaches.
func loopbackConn(t *testing.T, opts Options) *Conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	url, err := relay.MakeURL(listener.Addr().String(), attestation.NewKey().Node())
	testkit.Must(t, err)
	opts.Relays = relay.NewPool(relay.PoolOptions{Key: attestation.NewKey()})
	t.Cleanup(opts.Relays.Close)
	opts.Relays.Set([]relay.URL{url})
	opts.DialUDP, opts.Log = true, slog.New(slog.DiscardHandler)
	c := New(opts)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func loopbackSocket(t *testing.T) net.PacketConn {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

func TestANodeWithOnlyLoopbackRelaysStaysOnLoopback(t *testing.T) {
	socket := loopbackSocket(t)
	c := loopbackConn(t, Options{UDP: socket, Addresses: []string{"192.0.2.1:7000"}})
	if card := c.ownAddresses(t.Context()); !slices.Equal(card.Addresses, []string{socket.LocalAddr().String()}) || card.Mapped != nil {
		t.Errorf("it advertises %+v", card)
	}
	ways := c.ways([]string{"192.0.2.1:7000", "[2001:db8::1]:7000", "127.0.0.1:7000"}, true)
	if !slices.Equal(ways, []way{{socket: socket, addr: netip.MustParseAddrPort("127.0.0.1:7000")}}) || len(c.sockets.open) > 0 {
		t.Errorf("it would probe %v, and has opened %v", ways, c.sockets.open)
	}
}

func TestAPunchYieldsToTheAskerAndEnds(t *testing.T) {
	for asked, want := range map[bool][]int{
		false: slices.Repeat([]int{probeSize}, 6),
		true:  {1, 1, 1, 1, 1, probeSize},
	} {
		c, ours, theirs := loopbackConn(t, Options{}), loopbackSocket(t), loopbackSocket(t)
		addr, _ := addrPort(theirs.LocalAddr())
		now, r := time.Now(), &route{directState: directState{behindNAT: true}}
		r.theirs, r.probes, r.mapped, r.punch = newSecret("theirs"), map[way]nonce{}, []way{{socket: ours, addr: addr}}, newPunch(now, asked)
		testkit.Must(t, theirs.SetDeadline(now.Add(testkit.Patience)))
		var sizes []int
		for ; r.punching(now); now = r.punch.at {
			c.mu.Lock()
			c.punch(r, now)
			c.unlock()
			n, _, err := theirs.ReadFrom(make([]byte, 2*probeSize))
			testkit.Must(t, err)
			sizes = append(sizes, n)
		}
		if !slices.Equal(sizes, want) {
			t.Errorf("asked %v: sent %v, want %v", asked, sizes, want)
		}
		if ttl, err := ipv4.NewPacketConn(ours).TTL(); err != nil || ttl <= openerTTL {
			t.Errorf("the socket is left with a TTL of %d: %v", ttl, err)
		}
	}
}

func TestIntroductionsBackOffUntilThePathChanges(t *testing.T) {
	now, r := time.Now(), new(route)
	for _, minutes := range []int{1, 2, 4, 8, 16, 16} {
		if !r.introductionDue(now) {
			t.Fatal("no introduction is due")
		}
		r.delayIntroduction(now)
		if now = now.Add(time.Duration(minutes) * time.Minute); r.introductionDue(now.Add(-time.Second)) {
			t.Fatalf("the next is due in under %d minutes", minutes)
		}
	}
	r.delayIntroduction(now)
	if r.reintroduce(); !r.introductionDue(now) {
		t.Error("none is due after a change")
	}
	if r.introduced, r.way = true, (way{socket: loopbackSocket(t)}); r.introductionDue(now) {
		t.Error("one is due on a direct path")
	}
}
