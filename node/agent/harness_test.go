package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

// A fakeHarness keeps each conversation in a file in its workspace, and replies
// with the id that it resumed. It knows the id "mine" everywhere.
type fakeHarness struct {
	n      *node
	config inquirium.Config
}

func (h fakeHarness) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	id := call.Resume
	if id == "" {
		id = "id" + attestation.Nonce()
	} else if _, err := os.Stat(filepath.Join(call.Workspace, id)); err != nil && id != "mine" {
		h.n.calls.Add(1)
		return inquirium.Reply{}, inquirium.Fail(inquirium.SessionLost, "no %s", id)
	}
	call.Observer.Session(id)
	if call.Question != "fail" {
		if err := os.WriteFile(filepath.Join(call.Workspace, id), []byte(call.Question), 0o600); err != nil {
			return inquirium.Reply{}, err
		}
	}
	call.Observer.Text("so far")
	reply, err := h.n.Generate(ctx, call)
	switch reply.Text = "resumed:" + call.Resume; {
	case call.Question == "tool":
		reply.Text = call.Observer.Permit(ctx, inquirium.Permission{Tool: "Bash"}).Reason
	case call.Question == "which tools":
		reply.Text = fmt.Sprint(h.config.Tools.Allow, call.Resume != "")
	case call.Purpose == agent.PurposeReview:
		reply.Text += fmt.Sprintf(" folder:%s", h.config.Tools.Folder)
	}
	return reply, err
}

// permit asks the agent's own model, as Guardian does.
func (n *node) permit(ctx context.Context, a agent.Asking) inquirium.Verdict {
	text, err := n.consult(ctx, agent.Model{Agent: a.Agent}, a.Origin.Payer, agent.PurposeReview, inquirium.Prompt{User: "may it?"})
	return inquirium.Verdict{Reason: fmt.Sprintf("%s %s %s %v", a.Mode, a.Permission.Tool, text, err)}
}

func harness(name agent.Name, c inquirium.Config) agent.Profile {
	c.Runtime = "harness"
	return agent.Profile{Name: name, Runtime: c}
}

func (n *node) bindRoom(id agent.BindingID, name agent.Name, peer attestation.NodeID) {
	b := n.binding(id, name, peer)
	b.Room = attestation.RoomID("room:" + id)
	testkit.Must(n.t, do(n, n.Bind, b))
}

func (n *node) say(id agent.BindingID, question string) string {
	n.t.Helper()
	outcome, err := n.invoke(testkit.Context(n.t), id, attestation.Nonce(), inquirium.Request{Question: question})
	testkit.Must(n.t, err)
	return outcome.Text
}

func (n *node) rebind(name agent.Name, to agent.Rebinding) error {
	_, err := store.Write(n.db, func(tx *store.Tx) ([]agent.Session, error) { return n.Rebind(tx, name, to) })
	return err
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// background runs a function until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { is(t, run(t.Context()), context.Canceled) })
	t.Cleanup(running.Wait)
}

func TestASessionSurvivesARestartAndEndsWithItsBinding(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(harness("a", inquirium.Config{}))
	n.bindRoom("r", "a", bob)
	equal(t, n.say("r", "one"), "resumed:")
	id := n.show("a").Sessions[0].ID
	testkit.Must(t, os.Mkdir(n.home.Path("sessions", "left-by-a-crash"), 0o700))
	n.restart()
	background(t, n.Run)
	equal(t, n.say("r", "two"), "resumed:"+id)
	n.bindRoom("other", "a", bob)
	equal(t, n.say("other", "one"), "resumed:")

	cut := n.hang("r", "last")
	testkit.Must(t, errors.Join(do(n, n.Release, "r"), do(n, n.Release, "other")))
	is(t, <-cut, agent.ErrReleased)
	equal(t, len(n.show("a").Sessions), 0)
	testkit.Eventually(t, "the workspaces to go", func() bool {
		left, err := os.ReadDir(n.home.Path("sessions"))
		return err == nil && len(left) == 0
	})
}

func TestASessionTakesOneCallAtATime(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(harness("a", inquirium.Config{}))
	n.bindRoom("r", "a", bob)
	n.bindRoom("other", "a", bob)
	first := n.hang("r", "1")
	second := make(chan error, 1)
	go func() { second <- n.ask("r", "2", "next") }()
	for range 3 { // ample chance to overtake
		n.say("other", "meanwhile")
	}
	equal(t, n.calls.Load(), 4)
	n.proceed <- struct{}{}
	testkit.Must(t, errors.Join(<-first, <-second))
}

func TestALostSessionFailsUntilItIsRebound(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(harness("a", inquirium.Config{}))
	n.bindRoom("r", "a", bob)
	is(t, n.ask("r", "1", "fail"), inquirium.Crashed.Refusal()) // after it gave an id
	for _, step := range []string{"2", "3", "4"} {
		is(t, n.ask("r", step, "go on"), inquirium.SessionLost.Refusal())
		n.restart()
	}
	equal(t, n.calls.Load(), 2)
	equal(t, n.show("a").Spent.Calls, 2)
	is(t, n.rebind("a", agent.Rebinding{Room: "room:unknown"}), agent.ErrNoSession)
	is(t, n.rebind("a", agent.Rebinding{Session: "--help"}), agent.ErrProfile)
	is(t, n.rebind("a", agent.Rebinding{Session: "mine"}), agent.ErrNoSession)
	testkit.Must(t, n.rebind("a", agent.Rebinding{}))
	equal(t, n.say("r", "anew"), "resumed:")
	testkit.Must(t, n.rebind("a", agent.Rebinding{Room: "room:r", Session: "mine"}))
	equal(t, n.say("r", "lent"), "resumed:mine")
}

func TestTheOwnersConversationServesOnlyTheOwner(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(agent.Profile{Name: "c", Runtime: inquirium.Config{Runtime: "command", Command: "echo {session}", Session: "mine"}})
	n.bindRoom("own", "c", "")
	n.bindRoom("lent", "c", bob)
	equal(t, n.say("own", "q"), "mine")
	equal(t, strings.Contains(n.say("lent", "q"), "mine"), false)
}

func TestToolGrants(t *testing.T) {
	n := start(t, testkit.Store(t))
	project := t.TempDir()
	sub, link := filepath.Join(project, "sub"), filepath.Join(t.TempDir(), "link")
	testkit.Must(t, errors.Join(os.Mkdir(sub, 0o700), os.Symlink(string(n.home), link)))
	parent := n.add(harness("p", inquirium.Config{Dir: project, Tools: inquirium.Tools{Folder: "sub", Allow: []string{"Read", "Edit"}}}))
	equal(t, parent.Profile.Runtime.Tools.Approval, inquirium.Manual)
	for name, c := range map[string]struct {
		parent agent.Name
		tools  inquirium.Tools
		want   error
	}{
		"no folder":       {"", inquirium.Tools{Allow: []string{"Read"}}, agent.ErrTools},
		"relative":        {"", inquirium.Tools{Folder: "."}, agent.ErrTools},
		"missing":         {"", inquirium.Tools{Folder: filepath.Join(project, "none")}, agent.ErrTools},
		"the home":        {"", inquirium.Tools{Folder: string(n.home)}, agent.ErrTools},
		"above the home":  {"", inquirium.Tools{Folder: "/"}, agent.ErrTools},
		"within the home": {"", inquirium.Tools{Folder: n.home.Path("sessions")}, agent.ErrTools},
		"link to it":      {"", inquirium.Tools{Folder: link}, agent.ErrTools},
		"unknown mode":    {"", inquirium.Tools{Folder: sub, Approval: "yes"}, agent.ErrTools},
		"wider folder":    {"p", inquirium.Tools{Folder: project}, agent.ErrWidens},
		"another tool":    {"p", inquirium.Tools{Allow: []string{"Bash"}}, agent.ErrWidens},
		"looser mode":     {"p", inquirium.Tools{Approval: inquirium.FullAccess}, agent.ErrWidens},
		"fewer tools":     {"p", inquirium.Tools{Allow: []string{"Read"}}, nil},
	} {
		p := harness("x", inquirium.Config{Tools: c.tools})
		if p.Parent = c.parent; p.Parent != "" {
			p.Runtime.Runtime = ""
		}
		if _, err := n.Add(t.Context(), p); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAReviewNeedsNoSlotAndIsCharged(t *testing.T) {
	n := start(t, testkit.Store(t))
	p := harness("a", inquirium.Config{Tools: inquirium.Tools{Folder: t.TempDir(), Approval: inquirium.AutoReview}})
	p.Budget.Concurrent = 1
	n.add(p)
	n.bindRoom("r", "a", bob)
	equal(t, n.say("r", "tool"), "auto-review Bash resumed: folder: <nil>")
	equal(t, n.show("a").Peers[0].Spent.Calls, 2)

	n.add(harness("bare", inquirium.Config{}))
	n.bindRoom("b", "bare", bob)
	equal(t, n.say("b", "tool"), "the agent's owner has granted it no tools")
}

func TestReportedCostAndOverheadAreChargedAsUsed(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("a", agent.Budget{Day: agent.Amount{Cost: 1_000_000}}))
	n.bind("r", "a", "")
	n.say("r", "dear")
	n.say("r", "dear")
	is(t, n.ask("r", "third", "dear"), agent.ErrBudget)
	spent := n.show("a").Spent
	equal(t, spent, agent.Amount{Calls: 2, Tokens: 180_000, Cost: 1_400_000, TimeMS: spent.TimeMS})
}

func TestAPassIsKeptUntilTheProfileChanges(t *testing.T) {
	n := start(t, testkit.Store(t))
	p := fake("a", agent.Budget{})
	n.add(p)
	is(t, do(n, n.Passed, "a"), agent.ErrUntested)
	for _, change := range []struct {
		apply func()
		calls int64
	}{
		{func() {}, 1}, {n.restart, 1}, {func() { p.Budget.Day.Calls = 3 }, 1}, {func() { p.Runtime.Model = "other" }, 2},
	} {
		change.apply()
		_, err := n.Replace(t.Context(), p)
		testkit.Must(t, errors.Join(err, n.Qualify(t.Context(), "a"), do(n, n.Passed, "a")))
		equal(t, n.calls.Load(), change.calls)
	}
	equal(t, n.show("a").Spent, agent.Amount{})
}

func TestALateWatcherCatchesUpAndASlowOneHoldsNothingUp(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(harness("a", inquirium.Config{}))
	n.add(agent.Profile{Name: "long", Runtime: inquirium.Config{Runtime: "command", Command: "printf %0100000d 0"}})
	n.bindRoom("r", "a", bob)
	n.bindRoom("l", "long", bob)
	result := n.hang("r", "1")
	pieces := make(chan agent.Live)
	background(t, func(ctx context.Context) error {
		return n.Watch(ctx, "", func(piece agent.Live) error {
			select {
			case pieces <- piece:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	})
	equal(t, <-pieces, agent.Live{})
	n.proceed <- struct{}{}
	testkit.Must(t, <-result)
	for range 4 {
		_, err := n.invoke(t.Context(), "l", attestation.Nonce(), inquirium.Request{MaxChars: 100_000})
		testkit.Must(t, err)
	}
	equal(t, (<-pieces).Text, "so far")
	equal(t, (<-pieces).Gap, true)
}
