package agent_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/home"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

const bob, eve attestation.NodeID = "node:bob", "node:eve"

// A node is a service whose runtime "fake" does what the question says.
type node struct {
	*agent.Service
	t       *testing.T
	db      *store.DB
	home    home.Home
	log     *slog.Logger
	payers  sync.Map // agent.BindingID → attestation.NodeID
	elapsed atomic.Int64
	calls   atomic.Int64
	allowed atomic.Int64  // the last call's MaxTokens
	entered chan struct{} // a "hang" call has begun
	proceed chan struct{} // lets one go on
}

func start(t *testing.T, db *store.DB) *node {
	n := &node{t: t, db: db, home: home.Home(t.TempDir()), log: slog.New(slog.DiscardHandler), entered: make(chan struct{}, 64), proceed: make(chan struct{})}
	n.restart()
	return n
}

func (n *node) restart() {
	fake := inquirium.Driver{
		Name:  "fake",
		Takes: []inquirium.Setting{inquirium.SetModel},
		Check: func(c inquirium.Config) (inquirium.Config, error) { return c, nil },
		Open:  func(inquirium.Config, inquirium.Host) inquirium.Runtime { return n },
	}
	program := fake
	program.Name, program.Tooling = "program", inquirium.MCPTools
	harness := fake
	harness.Name, harness.Sessions = "harness", true
	harness.Takes = []inquirium.Setting{inquirium.SetFolder, inquirium.SetTools, inquirium.SetApproval}
	harness.Open = func(c inquirium.Config, _ inquirium.Host) inquirium.Runtime { return fakeHarness{n, c} }
	unasking := harness
	unasking.Name, unasking.Unasked = "unasking", func(inquirium.Config) []string { return []string{"shell"} }
	var err error
	n.Service, err = agent.New(agent.Options{
		DB: n.db, Runtimes: append(runtimes.All(), fake, program, harness, unasking), Home: n.home, Now: n.now, Log: n.log,
	})
	testkit.Must(n.t, err)
}

func (n *node) now() time.Time {
	return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(n.elapsed.Load()))
}

func (n *node) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	n.calls.Add(1)
	n.allowed.Store(call.MaxTokens)
	switch call.Question {
	case "think":
		if call.MaxTokens < 12_000 {
			return inquirium.Reply{Usage: inquirium.Usage{Known: true, Output: call.MaxTokens}}, inquirium.Fail(inquirium.TokenLimit, "")
		}
	case "fail":
		return inquirium.Reply{}, inquirium.Fail(inquirium.Crashed, "for the owner")
	case "dear":
		return inquirium.Reply{Text: "reply", Usage: inquirium.Usage{Known: true, Input: 90_000, CostMicros: 700_000}}, nil
	case "toolless":
		return inquirium.Reply{Text: "reply", WithoutTools: true}, nil
	case "uncounted":
		return inquirium.Reply{Text: "reply"}, nil
	case "hang":
		n.entered <- struct{}{}
		select {
		case <-n.proceed:
		case <-ctx.Done():
			return inquirium.Reply{}, ctx.Err()
		}
	}
	return inquirium.Reply{Text: "reply", Usage: inquirium.Usage{Known: true, Input: 11, Output: 7}}, nil
}

func fake(name agent.Name, budget agent.Budget) agent.Profile {
	return agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "fake"}, Budget: budget}
}

func (n *node) add(p agent.Profile) agent.Agent {
	n.t.Helper()
	a, err := n.Add(n.t.Context(), p)
	testkit.Must(n.t, err)
	return a
}

func (n *node) binding(id agent.BindingID, name agent.Name, peer attestation.NodeID) agent.Binding {
	n.payers.LoadOrStore(id, peer)
	return agent.Binding{
		ID: id, Agent: name, Consumer: agent.ParticipantConsumer, Peer: peer,
		Grants: []agent.Capability{agent.CapInfer, agent.CapTurn}, Expires: n.now().Add(48 * time.Hour),
	}
}

func (n *node) bind(id agent.BindingID, name agent.Name, peer attestation.NodeID) {
	n.t.Helper()
	testkit.Must(n.t, do(n, n.Bind, n.binding(id, name, peer)))
}

func do[A any](n *node, fn func(*store.Tx, A) error, arg A) error {
	return n.db.Update(func(tx *store.Tx) error { return fn(tx, arg) })
}

func from(peer attestation.NodeID) agent.Origin {
	if peer == "" {
		return agent.FromOwner()
	}
	return agent.FromPeer(peer)
}

// turn runs a step for whoever its binding was made for, and else for bob.
func (n *node) turn(ctx context.Context, id agent.BindingID, step string, req inquirium.Request, look *agent.Look) (agent.Outcome, error) {
	payer, _ := n.payers.LoadOrStore(id, bob)
	task := agent.RoundTurn{Binding: id, Step: step, Request: req, Look: look}
	return n.Do(ctx, agent.Job{Task: task, Origin: from(payer.(attestation.NodeID)), Permit: n.permit})
}

func (n *node) invoke(ctx context.Context, id agent.BindingID, step string, req inquirium.Request) (agent.Outcome, error) {
	return n.turn(ctx, id, step, req, nil)
}

func (n *node) consult(ctx context.Context, m agent.Model, peer attestation.NodeID, purpose inquirium.Purpose, prompt inquirium.Prompt) (string, error) {
	outcome, err := n.Do(ctx, agent.Job{Task: agent.Consultation{Model: m, Purpose: purpose, Prompt: prompt}, Origin: from(peer)})
	return outcome.Text, err
}

func (n *node) ask(id agent.BindingID, step, question string) error {
	_, err := n.invoke(testkit.Context(n.t), id, step, inquirium.Request{Purpose: inquirium.Answer, Question: question})
	return err
}

// hang starts a call and returns once the runtime has it.
func (n *node) hang(id agent.BindingID, step string) <-chan error {
	n.t.Helper()
	result := make(chan error, 1)
	go func() { result <- n.ask(id, step, "hang") }()
	select {
	case <-n.entered:
	case err := <-result:
		n.t.Fatalf("the call did not start: %v", err)
	}
	return result
}

func (n *node) show(name agent.Name) agent.Report {
	n.t.Helper()
	report, err := store.Read(n.db, func(tx *store.Tx) (agent.Report, error) { return n.Show(tx, name) })
	testkit.Must(n.t, err)
	return report
}

func (n *node) available(name agent.Name, peer attestation.NodeID) error {
	return n.db.View(func(tx *store.Tx) error { return n.Available(tx, name, peer) })
}

func is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
