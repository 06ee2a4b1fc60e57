// Package fedtest starts a federation inside a test's process, on loopback:
// real stores, sockets, relays and links. Only tests import it.
package fedtest

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/node/federation"
	"moot/relay"
)

const anyPort = "127.0.0.1:0"

// Options describe a cluster.
type Options struct {
	// Relays is how many standalone relays the root announces.
	Relays int
	// Outbound keeps nodes from listening, so that they need Relays.
	Outbound bool
	// Setup runs at each start of a node, before its link does: the place to
	// register handlers. What it returns, unless nil, runs until the node stops.
	Setup func(*Node) (run func(context.Context) error)
	// Log defaults to none.
	Log *slog.Logger
}

// A Clock is the machine's, shifted.
type Clock struct {
	base   attestation.Clock
	offset atomic.Int64
}

// Now is an attestation.Clock.
func (c *Clock) Now() time.Time { return c.base().Add(time.Duration(c.offset.Load())) }

// Advance shifts the clock, backward if d is negative.
func (c *Clock) Advance(d time.Duration) { c.offset.Add(int64(d)) }

// A Cluster is a federation that ends with the test.
type Cluster struct {
	Nodes  []*Node // the root first
	Relays []*Relay
	Clock  *Clock // moves every node's and relay's

	t    testing.TB
	opts Options
}

// Start founds a federation on the first name, joins the others, and settles.
func Start(t testing.TB, o Options, names ...string) *Cluster {
	t.Helper()
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	c := &Cluster{Clock: &Clock{base: attestation.SystemClock}, t: t, opts: o}
	root := c.Found(names[0])
	c.Nodes = []*Node{root}
	for range o.Relays {
		r := c.Serve(root.ID())
		c.Relays = append(c.Relays, r)
		testkit.Must(t, root.AddRelay(testkit.Context(t), string(r.URL)))
	}
	for _, name := range names[1:] {
		c.Join(c.Found(name))
	}
	c.Settle()
	return c
}

// Found starts a node that is alone in a federation of its own.
func (c *Cluster) Found(name string) *Node {
	c.t.Helper()
	n := &Node{
		Name: name, DB: testkit.Store(c.t), Identity: attestation.NewIdentity(),
		Clock: &Clock{base: c.Clock.Now}, Log: c.opts.Log.With("on", name), cluster: c,
	}
	if n.Node = n.Identity.Node.Node(); !c.opts.Outbound {
		n.Listen = anyPort
	}
	c.t.Cleanup(n.Stop)
	n.Start()
	return n
}

// Ticket returns a fresh ticket from the root.
func (c *Cluster) Ticket() string {
	c.t.Helper()
	invitation, err := c.Nodes[0].Invite(federation.InviteRequest{})
	testkit.Must(c.t, err)
	return invitation.Ticket
}

// Join makes a node a member.
func (c *Cluster) Join(n *Node) {
	c.t.Helper()
	_, err := n.Join(testkit.Context(c.t), federation.JoinRequest{Ticket: c.Ticket()})
	testkit.Must(c.t, err)
	if !slices.Contains(c.Nodes, n) {
		c.Nodes = append(c.Nodes, n)
	}
}

// Settle waits until every node has delivered what it published, holds what
// the root holds, and is connected to every relay. All must be running.
func (c *Cluster) Settle() {
	c.t.Helper()
	ctx, root := testkit.Context(c.t), c.Nodes[0]
	for _, n := range c.Nodes {
		testkit.Eventually(c.t, n.Name+" to empty its outbox", func() bool { return n.status().Outbox == 0 })
	}
	// The root announces a member's relay a moment after it hears of it.
	listening := len(slices.DeleteFunc(slices.Clone(c.Nodes[1:]), func(n *Node) bool { return n.Listen == "" }))
	want := len(c.Relays) + min(listening, federation.MaxMemberRelays)
	if root.Listen != "" {
		want++
	}
	testkit.Eventually(c.t, "every node to be synced and on every relay", func() bool {
		announced := root.status().Relays
		return len(announced) >= want && !slices.ContainsFunc(c.Nodes, func(n *Node) bool {
			if n != root && n.Directory.Sync(ctx, root.Node) != nil {
				return true
			}
			return !slices.EqualFunc(n.status().Relays, announced, func(s, a federation.RelayStatus) bool {
				return s.Connected && s.URL == a.URL
			})
		})
	})
}

// A Node is one member. Each start replaces its Federation.
type Node struct {
	*federation.Federation
	Name     string
	Node     attestation.NodeID
	DB       *store.DB
	Identity attestation.Identity
	Clock    *Clock // this node's alone
	Log      *slog.Logger
	Listen   string // for the next start; the port is kept

	cluster *Cluster
	stop    func()
}

// Start runs a stopped node on its store, and waits until it is ready.
func (n *Node) Start() {
	t := n.cluster.t
	t.Helper()
	f, err := federation.New(federation.Options{
		DB: n.DB, Identity: n.Identity, Name: n.Name, Listen: n.Listen, Version: "test", Now: n.Clock.Now, Log: n.Log, Inbox: noInbox{},
	})
	testkit.Must(t, err)
	n.Federation, n.Listen = f, f.Address()
	runs := []func(context.Context) error{f.Run}
	if setup := n.cluster.opts.Setup; setup != nil {
		if run := setup(n); run != nil {
			runs = append(runs, run)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	running := new(sync.WaitGroup)
	n.stop = func() { cancel(); running.Wait() }
	for _, run := range runs {
		running.Go(func() {
			if err := run(ctx); err != nil && ctx.Err() == nil {
				t.Errorf("%s stopped: %v", n.Name, err)
			}
		})
	}
	testkit.Must(t, f.Ready(testkit.Context(t)))
}

// Stop ends the node, if it runs. Its store stays open.
func (n *Node) Stop() {
	if n.stop != nil {
		n.stop()
		n.stop = nil
	}
}

// Restart stops and starts the node.
func (n *Node) Restart() {
	n.cluster.t.Helper()
	n.Stop()
	n.Start()
}

func (n *Node) status() federation.Status {
	status, err := n.Status()
	testkit.Must(n.cluster.t, err)
	return status
}

// noInbox has no owner behind it. A keeper agrees to a change by proposing it too.
type noInbox struct{}

func (noInbox) Ask(*store.Tx, string, attestation.NodeID, string) error { return nil }
func (noInbox) Withdraw(*store.Tx, string) error                        { return nil }
func (noInbox) Tell(*store.Tx, string) error                            { return nil }

// A Relay is a standalone relay. Each start replaces its Server.
type Relay struct {
	*relay.Server
	URL relay.URL

	cluster    *Cluster
	key        *attestation.Key
	federation attestation.ParticipantID
	address    string
	serving    sync.WaitGroup
}

// Serve starts a relay for a federation, without announcing it.
func (c *Cluster) Serve(federation attestation.ParticipantID) *Relay {
	c.t.Helper()
	r := &Relay{cluster: c, key: attestation.NewKey(), federation: federation, address: anyPort}
	r.Start()
	c.t.Cleanup(r.Stop)
	return r
}

// Start runs a stopped relay, with the same key and address and nothing in memory.
func (r *Relay) Start() {
	c := r.cluster
	c.t.Helper()
	listener, err := net.Listen("tcp", r.address)
	testkit.Must(c.t, err)
	r.address = listener.Addr().String()
	r.URL, err = relay.MakeURL(r.address, r.key.Node())
	testkit.Must(c.t, err)
	server, err := relay.NewServer(relay.ServerOptions{Key: r.key, Federation: r.federation, Now: c.Clock.Now, Log: c.opts.Log})
	testkit.Must(c.t, err)
	r.Server = server
	r.serving.Go(func() {
		if err := server.Serve(listener); err != nil {
			c.t.Errorf("relay stopped: %v", err)
		}
	})
}

// Stop drops every connection and stops listening.
func (r *Relay) Stop() {
	_ = r.Close() // an error means that it was closed before
	r.serving.Wait()
}
