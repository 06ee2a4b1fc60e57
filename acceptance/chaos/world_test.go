//go:build hardening

package chaos_test

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

var none = api.None{}

// names are the nodes', in order. The first is the founder.
var names = []string{"ana", "bo", "cy"}

// without returns the other names.
func without(all []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(other string) bool { return other == name })
}

// A world is three nodes and their relays. Each node sends, creates a room, asks
// and provides, so that most kills are of a sender and of an authority at once.
type world struct {
	t       *testing.T
	cluster *cluster.Cluster
	nodes   []*cluster.Node
	relays  []*cluster.Relay
	network *network // nil if the nodes reach each other directly

	// The test's goroutine alone draws from random, and never by an outcome.
	random                            *rand.Rand
	marks, topics, questions, changes int
	keepers                           []string      // once the changes so far have been made
	lastChore                         chan struct{} // closed when it is done

	ctx                context.Context // of the traffic and the owners
	giveUp             context.CancelFunc
	traffic, attending sync.WaitGroup
	clock              atomic.Int64
	stirred            chan struct{}

	mu      sync.Mutex
	history history
	owners  map[string]owner
}

func newWorld(t *testing.T, random *rand.Rand) *world {
	w := &world{
		t: t, cluster: clustertest.New(t), random: random, keepers: names[:1],
		stirred: make(chan struct{}, 1), owners: map[string]owner{},
	}
	w.ctx, w.giveUp = context.WithCancel(t.Context())
	t.Cleanup(w.traffic.Wait)
	t.Cleanup(w.attending.Wait)
	return w
}

// behindNATs has the nodes dial out to two relays, through proxies that can part them.
func (w *world) behindNATs() {
	w.network = newNetwork(w.t)
	w.start(w.network.nodeSpec, w.network.relaySpec("relay-1"), w.network.relaySpec("relay-2"))
}

// listening gives each node a relay of its own and UDP, besides one relay process.
func (w *world) listening() {
	spec := func(name string) cluster.Spec { return cluster.Spec{Name: name, Host: "127.0.0.1"} }
	w.start(spec, spec("relay"))
}

func (w *world) start(node func(name string) cluster.Spec, relays ...cluster.Spec) {
	t, ctx := w.t, testkit.Context(w.t)
	var err error
	w.nodes, err = w.cluster.StartNodes(ctx, node(names[0]), node(names[1]), node(names[2]))
	testkit.Must(t, err)
	root := w.nodes[0]
	w.history.Federation, w.history.Founder = root.Status.Federation, root.Name
	for _, spec := range relays {
		if w.network != nil {
			w.network.plug(spec.Name, home.Home(filepath.Join(filepath.Dir(string(root.Home)), spec.Name)))
		}
		r, err := w.cluster.StartRelay(ctx, root, spec)
		testkit.Must(t, err)
		w.relays = append(w.relays, r)
	}
	testkit.Must(t, root.Admit(ctx, w.nodes[1:]...))
	for _, n := range w.nodes {
		close(w.beginLife(n).funded)
		w.hire(n)
		w.attending.Go(func() { w.attend(n.Name) })
	}
	for _, host := range w.nodes {
		w.furnish(host)
	}
}

// hire gives a node its agents, with budgets that no run exhausts.
func (w *world) hire(n *cluster.Node) {
	plenty := agent.Amount{Calls: 1e9, Tokens: 1e12, TimeMS: 1e12}
	for _, name := range []agent.Name{worker, editor} {
		profile := agent.Profile{Name: name, Runtime: w.startModel(n.Name, name), Budget: agent.Budget{Day: plenty}}
		clustertest.Call(w.t, n, api.AddAgent, api.NewAgent{Profile: profile})
	}
	w.reprice(w.owner(n.Name), 1)
}

// furnish creates a host's room, with every person and every worker in it.
func (w *world) furnish(host *cluster.Node) {
	t, room := w.t, host.Name
	clustertest.Call(t, host, api.CreateRoom, mailbox.NewRoom{Name: room})
	for _, n := range w.nodes {
		if n != host {
			clustertest.Call(t, host, api.AddToRoom.At(room), api.MemberName{Name: n.Name})
		}
		clustertest.Call(t, host, api.AddToRoom.At(room), api.MemberName{Name: workerOf(n.Name)})
	}
	testkit.Eventually(t, "everyone to be in room "+room, func() bool {
		return !slices.ContainsFunc(w.nodes, func(n *cluster.Node) bool {
			r, err := api.Call(w.ctx, n.Client, api.GetRoom.At(room), none)
			return err != nil || len(r.Members) < 2*len(w.nodes)
		})
	})
}

func (w *world) record(change func(*history)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.history)
}

func (w *world) now() tick { return tick(w.clock.Add(1)) }

// stir tells the faults that work is under way.
func (w *world) stir() {
	select {
	case w.stirred <- struct{}{}:
	default:
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
