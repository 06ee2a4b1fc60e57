//go:build simulation

package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"moot/attestation"
	"moot/node/corpus"
	"moot/relay"
)

// The nodes. The authority asks every round and is the standing room's first host,
// so a revocation has to travel from the root to reach it. It is also the keeper that stays.
const (
	root      = "ana"
	authority = "bob"
	outcast   = "cyn"
	bystander = "dee" // a fourth member, where three are too few
	newcomer  = "eve"
	phantom   = "mal" // never runs: only a thief signs for it
)

var (
	nodeNames  = []string{root, authority, outcast, bystander, newcomer, phantom}
	relayNames = []string{"relay1", "relay2"}
)

// A world is the machines and the network of one seed.
type world struct {
	*template
	t     *testing.T
	rand  *rand.Rand
	began time.Time
	ahead time.Duration   // of virtual time, every clock
	ctx   context.Context // ends with the world
	end   context.CancelFunc
	tasks sync.WaitGroup

	machines    map[string]*machine
	relays      map[string]*relayHost
	net         network
	history     history
	secrets     int
	errands     int // that owners have not finished
	queries     []corpus.QueryID
	rooms       []attestation.RoomID // that any node has stored
	host        *process             // of the standing room, when the end was last looked for
	banned      bool                 // the root has revoked the outcast
	changesHost bool                 // the standing room may get another
}

func newWorld(t *testing.T, seed uint64, from *template) *world {
	w := &world{
		template: from, t: t, rand: rand.New(rand.NewPCG(seed, 0)),
		machines: map[string]*machine{}, relays: map[string]*relayHost{}, net: newNetwork(),
	}
	if from.standing != "" {
		w.rooms = append(w.rooms, from.standing)
	}
	w.ctx, w.end = context.WithCancel(context.Background())
	for _, name := range nodeNames {
		w.machines[name] = &machine{world: w, name: name, disk: from.disks[name], off: !slices.Contains(from.nodes, name), started: make(chan struct{})}
	}
	for _, name := range relayNames {
		w.relays[name] = &relayHost{world: w, name: name}
	}
	return w
}

func (w *world) start() {
	w.began = time.Now()
	for _, name := range relayNames {
		w.relays[name].start()
	}
	for _, name := range w.nodes {
		w.machines[name].start()
	}
}

// stop leaves no goroutine behind, or synctest fails the seed.
func (w *world) stop() {
	for _, name := range nodeNames {
		if p := w.machines[name].process; p != nil {
			p.kill()
		}
	}
	for _, name := range relayNames {
		w.relays[name].crash()
	}
	w.end()
	w.tasks.Wait()
}

func (w *world) now() time.Time { return attestation.SystemClock().Add(w.ahead) }

func (w *world) record(node string, k kind, subject, value string, n int64) {
	w.history = append(w.history, event{time.Since(w.began), node, k, subject, value, n})
}

// secret returns a text that is new in this world.
func (w *world) secret(author string) string {
	w.secrets++
	text := fmt.Sprintf("secret-%03d", w.secrets)
	w.record(author, wrote, text, "", 0)
	return text
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

func (w *world) between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.rand.Int64N(int64(high-low)))
}

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

func (w *world) machineOf(id attestation.NodeID) *machine {
	for _, name := range nodeNames {
		if w.identities[name].Node.Node() == id {
			return w.machines[name]
		}
	}
	panic("no machine is " + id)
}

func (w *world) ownerOf(id attestation.ParticipantID) string {
	for _, name := range nodeNames {
		if w.identities[name].Owner.Participant() == id {
			return name
		}
	}
	panic("no owner is " + id)
}

func (w *world) relayAt(url relay.URL) *relayHost {
	for _, name := range relayNames {
		if w.relayKeys[name].Node() == url.Node() {
			return w.relays[name]
		}
	}
	panic("no relay is at " + url)
}

// must is for what no fault of the simulation can cause.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
