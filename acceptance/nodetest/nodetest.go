// Package nodetest runs whole nodes inside a test's process, on real homes and
// loopback sockets. There the race detector sees them, and their clocks can be set.
package nodetest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/home"
	"moot/node"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/federation"
	"moot/node/inquirium"
)

// A Node is one node of a test.
type Node struct {
	Name   string
	Home   home.Home
	Client *api.Client
	Flags  node.Flags

	t      testing.TB
	offset atomic.Int64
	log    logBuffer
	stop   func()
}

type logBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

// New makes a home with the given config. The node is not started.
func New(t testing.TB, name, config string) *Node {
	t.Helper()
	n := &Node{Name: name, Home: home.Home(filepath.Join(t.TempDir(), name)), t: t, stop: func() {}}
	n.Client = api.NewClient(n.Home)
	testkit.Must(t, n.Home.Create())
	testkit.Must(t, os.WriteFile(n.Home.Config(), []byte("log_level = 'debug'\n"+config), 0o600))
	t.Cleanup(func() {
		if n.Stop(); t.Failed() {
			t.Logf("log of %s:\n%s", name, n.log.String())
		}
	})
	return n
}

// Start runs the node until Stop or the end of the test.
func (n *Node) Start() *Node {
	n.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- node.Run(ctx, node.Options{
			Home: n.Home, Flags: n.Flags, Version: "test", Log: &n.log, Ready: func() { close(ready) },
			Now: func() time.Time { return attestation.SystemClock().Add(time.Duration(n.offset.Load())) },
		})
	}()
	select {
	case <-ready:
	case err := <-done:
		cancel()
		n.t.Fatalf("%s did not start: %v", n.Name, err)
	}
	n.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			n.t.Errorf("%s stopped with %v", n.Name, err)
		}
		// A child that another test's node is starting holds copies of this node's
		// lock and sockets until it has executed. Wait for that.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	})
	return n
}

// Stop stops the node and waits for it.
func (n *Node) Stop() { n.stop() }

// Restart stops the node and starts it on the same home.
func (n *Node) Restart() {
	n.t.Helper()
	n.Stop()
	n.Start()
}

// SetClock puts the node's clock ahead of the machine's.
func (n *Node) SetClock(offset time.Duration) { n.offset.Store(int64(offset)) }

// Admit invites the others and has them join.
func (n *Node) Admit(others ...*Node) {
	n.t.Helper()
	for _, other := range others {
		ticket := Must(n, api.Invite, federation.InviteRequest{}).Ticket
		Must(other, api.Join, federation.JoinRequest{Ticket: ticket})
	}
}

// Federation starts a node of each name, with the first as root.
func Federation(t testing.TB, names ...string) []*Node {
	t.Helper()
	return federationAt(t, 0, names)
}

// Morning is Federation for a test that counts what agents spend in a day. Its
// nodes' clocks are set to the next morning, so that no day ends in the test.
func Morning(t testing.TB, names ...string) []*Node {
	t.Helper()
	const day = 24 * time.Hour
	return federationAt(t, time.Until(time.Now().Truncate(day).Add(day+6*time.Hour)), names)
}

func federationAt(t testing.TB, offset time.Duration, names []string) []*Node {
	t.Helper()
	var nodes []*Node
	for _, name := range names {
		n := New(t, name, "")
		n.SetClock(offset)
		nodes = append(nodes, n.Start())
	}
	nodes[0].Admit(nodes[1:]...)
	return nodes
}

// AddCommand adds an agent that is a shell command line.
func (n *Node) AddCommand(name agent.Name, line string) {
	n.t.Helper()
	Must(n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "command", Command: line}}})
}

// Lend adds a command agent and offers it. The line never sees the offer's probe.
func (n *Node) Lend(offer api.NewOffer, line string) {
	n.t.Helper()
	n.AddCommand(offer.Agent, testkit.PassProbe+line)
	Must(n, api.PublishOffer, offer)
}

// Try makes an API call.
func Try[In, Out any](n *Node, e api.Endpoint[In, Out], in In) (Out, error) {
	return api.Call(testkit.Context(n.t), n.Client, e, in)
}

// Must makes an API call that must succeed.
func Must[In, Out any](n *Node, e api.Endpoint[In, Out], in In) Out {
	n.t.Helper()
	out, err := Try(n, e, in)
	if err != nil {
		n.t.Fatalf("%s %s on %s: %v", e.Method, e.Path, n.Name, err)
	}
	return out
}

// Refused makes an API call that must meet the given refusal.
func Refused[In, Out any](n *Node, e api.Endpoint[In, Out], in In, want error) {
	n.t.Helper()
	if _, err := Try(n, e, in); !errors.Is(err, want) {
		n.t.Fatalf("%s %s on %s: got %v, want %v", e.Method, e.Path, n.Name, err, want)
	}
}

// Await reads an endpoint until its answer is as wanted, and returns that answer.
func Await[Out any](n *Node, e api.Endpoint[api.None, Out], what string, wanted func(Out) bool) Out {
	n.t.Helper()
	var out Out
	defer func() {
		if n.t.Failed() {
			n.t.Logf("last answer: %+v", out)
		}
	}()
	testkit.Eventually(n.t, what, func() bool {
		out = Must(n, e, api.None{})
		return wanted(out)
	})
	return out
}

// Rows returns how many rows each of the node's tables has.
func (n *Node) Rows() map[string]int64 {
	n.t.Helper()
	rows := map[string]int64{}
	for _, table := range Must(n, api.GetUsage, api.None{}).Tables {
		rows[table.Table] = table.Rows
	}
	return rows
}
