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

// A world is three nodes and their relays. Each node sends, hosts a room, asks
// and provides, so that every kill is of a sender and of an authority at once.
type world struct {
	t       *testing.T
	cluster *cluster.Cluster
	nodes   []*cluster.Node // the first is the root
	relays  []*cluster.Relay
	network *network // nil if the nodes reach each other directly

	// The test's goroutine alone draws from random, and never by an outcome.
	random *rand.Rand
	marks  int
	topics int

	ctx     context.Context // of the traffic
	traffic sync.WaitGroup
	clock   atomic.Int64
	stirred chan struct{}

	mu      sync.Mutex
	history history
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
	w.nodes, err = w.cluster.StartNodes(ctx, node("ana"), node("bo"), node("cy"))
	testkit.Must(t, err)
	root := w.nodes[0]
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
		w.hire(n)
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
	w.reprice(n, 1)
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
		for _, n := range w.nodes {
			for _, item := range clustertest.Call(t, n, api.GetInbox, none).Items {
				clustertest.Call(t, n, api.Approve.At(string(item.ID)), none)
			}
		}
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

// stir tells the faults that work is under way.
func (w *world) stir() {
	select {
	case w.stirred <- struct{}{}:
	default:
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
