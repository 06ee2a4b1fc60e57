package agent_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

func TestAStepRunsOnce(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("a", agent.Budget{}))
	n.bind("r", "a", bob)
	n.bind("r", "a", bob)
	is(t, do(n, n.Bind, n.binding("r", "a", eve)), agent.ErrRebound)

	first := n.hang("r", "ok")
	var repeats sync.WaitGroup
	for range 4 {
		repeats.Go(func() { is(t, n.ask("r", "ok", "hang"), nil) })
	}
	n.proceed <- struct{}{}
	is(t, <-first, nil)
	repeats.Wait()
	crashed := inquirium.Crashed.Refusal()
	is(t, n.ask("r", "bad", "fail"), crashed)
	if failure := n.show("a").LastFailure; failure == nil || failure.Detail != "for the owner" {
		t.Errorf("the owner sees %+v", failure)
	}
	ctx, shutdown := context.WithCancel(t.Context())
	repeats.Go(func() { <-n.entered; shutdown() })
	_, err := n.invoke(ctx, "r", "cut", inquirium.Request{Question: "hang"})
	is(t, err, agent.ErrInterrupted)

	n.restart()
	for step, want := range map[string]error{"ok": agent.ErrLost, "bad": crashed, "cut": agent.ErrInterrupted} {
		if err := n.ask("r", step, "q"); !errors.Is(err, want) || !refusal.Final(err) {
			t.Errorf("%s gave %v", step, err)
		}
	}
	if n.calls.Load() != 3 {
		t.Errorf("%d calls", n.calls.Load())
	}
}

func TestEndingCancelsCalls(t *testing.T) {
	for want, end := range map[error]func(*node) error{
		agent.ErrReleased:  func(n *node) error { return do(n, n.Release, "r") },
		agent.ErrSuspended: func(n *node) error { return do(n, n.Suspend, "a") },
		agent.ErrStopped:   func(n *node) error { return do(n, n.Remove, "a") },
	} {
		n := start(t, testkit.Store(t))
		n.add(fake("a", agent.Budget{}))
		n.bind("r", "a", bob)
		is(t, n.ask("r", "1", "q"), nil)
		result := n.hang("r", "2")
		is(t, end(n), nil)
		is(t, <-result, want)
		if _, held := n.Recall("r", "1"); held != errors.Is(want, agent.ErrSuspended) {
			t.Errorf("after %v, in memory: %v", want, held)
		}
	}
}

func TestCallsWaitForASlot(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("a", agent.Budget{Concurrent: 2}))
	n.bind("r", "a", "")
	first, second := n.hang("r", "1"), n.hang("r", "2")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := n.invoke(ctx, "r", "3", inquirium.Request{})
	is(t, err, context.DeadlineExceeded)
	close(n.proceed)
	is(t, errors.Join(n.ask("r", "3", "q"), <-first, <-second), nil)
}

func TestEachScopeHasItsLimit(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("a", agent.Budget{Round: agent.Amount{Calls: 2}, Peer: agent.Amount{Calls: 3}, Day: agent.Amount{Calls: 4}}))
	n.bind("bob1", "a", bob)
	n.bind("bob2", "a", bob)
	n.bind("eve", "a", eve)
	for i, c := range []struct {
		binding agent.BindingID
		refused string
	}{{"bob1", ""}, {"bob1", ""}, {"bob1", "this round"}, {"bob2", ""}, {"bob2", "this peer"}, {"eve", ""}, {"eve", "for today"}} {
		if err := n.ask(c.binding, fmt.Sprint(i), "q"); (err == nil) != (c.refused == "") || !strings.Contains(fmt.Sprint(err), c.refused) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	is(t, n.available("a", ""), agent.ErrBudget)
	if report := n.show("a"); report.Spent.Tokens != 4*18 || len(report.Peers) != 2 {
		t.Errorf("got %+v", report)
	}
	n.elapsed.Add(int64(12 * time.Hour))
	is(t, n.ask("bob2", "tomorrow", "q"), nil)
	n.elapsed.Add(int64(36 * time.Hour))
	is(t, n.ask("eve", "expired", "q"), agent.ErrReleased)
}

func TestUnknownUsageIsNotFree(t *testing.T) {
	n := start(t, testkit.Store(t))
	tokens, cost := fake("tokens", agent.Budget{Day: agent.Amount{Tokens: 2000}}), fake("cost", agent.Budget{Day: agent.Amount{Cost: 4000}})
	cost.Price = agent.Price{Input: 2_000_000, Output: 2_000_000}
	for _, p := range []agent.Profile{tokens, cost} {
		id := agent.BindingID(n.add(p).Profile.Name)
		n.bind(id, p.Name, "")
		is(t, n.ask(id, "counted", "q"), nil)
		is(t, n.ask(id, "too large", strings.Repeat("word ", 2000)), agent.ErrBudget)
		is(t, n.ask(id, "uncounted", "uncounted"), nil)
		is(t, n.ask(id, "late", "q"), agent.ErrBudget)
		if spent := n.show(p.Name).Spent; spent.Tokens != 2000 || spent.Cost != 2000*p.Price.Input/1e6 {
			t.Errorf("%s spent %+v", p.Name, spent)
		}
	}
}

func TestTimeLeftIsTheTimeout(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("a", agent.Budget{Day: agent.Amount{TimeMS: 20}}))
	n.bind("r", "a", "")
	is(t, n.ask("r", "1", "hang"), inquirium.Timeout.Refusal())
	is(t, n.ask("r", "2", "q"), agent.ErrBudget)
}

func TestTheBudgetHoldsUnderConcurrency(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("a", agent.Budget{Day: agent.Amount{Calls: 5}, Concurrent: 20}))
	var rounds sync.WaitGroup
	var refused atomic.Int64
	for i := range 20 {
		id := agent.BindingID(fmt.Sprint(i))
		rounds.Go(func() {
			is(t, do(n, n.Bind, n.binding(id, "a", bob)), nil)
			if errors.Is(n.ask(id, "1", "q"), agent.ErrBudget) {
				refused.Add(1)
			}
		})
	}
	rounds.Wait()
	if n.calls.Load() != 5 || refused.Load() != 15 {
		t.Errorf("%d calls, %d refused", n.calls.Load(), refused.Load())
	}
}

func open(t *testing.T, dir string) *store.DB {
	db, err := store.Open(dir)
	testkit.Must(t, err)
	return db
}

func TestTheBudgetHoldsAcrossAKill(t *testing.T) {
	if dir := os.Getenv("NODE_STORE"); dir != "" {
		n := start(t, open(t, dir))
		n.add(fake("a", agent.Budget{Day: agent.Amount{Calls: 1}}))
		n.bind("r", "a", bob)
		result := n.hang("r", "1")
		fmt.Println("calling")
		t.Fatalf("was not killed: %v", <-result)
	}
	dir := t.TempDir()
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "NODE_STORE="+dir, "TMPDIR="+t.TempDir())
	out, err := victim.StdoutPipe()
	testkit.Must(t, errors.Join(err, victim.Start()))
	line, _ := bufio.NewReader(out).ReadString('\n')
	_, _ = victim.Process.Kill(), victim.Wait()
	if line != "calling\n" {
		t.Fatalf("the node said %q", line)
	}
	n := start(t, open(t, dir))
	defer n.db.Close()
	is(t, n.ask("r", "1", "q"), agent.ErrInterrupted)
	is(t, n.ask("r", "2", "q"), agent.ErrBudget)
	if spent := n.show("a").Spent; spent.Tokens == 0 || n.calls.Load() != 0 {
		t.Errorf("spent %+v", spent)
	}
}

func TestNoContentIsStoredOrLogged(t *testing.T) {
	const secret = "confidential-attachment"
	dir := t.TempDir()
	var written bytes.Buffer
	n := start(t, open(t, dir))
	n.log = slog.New(slog.NewTextHandler(&written, nil))
	n.restart()
	for name, line := range map[agent.Name]string{"echoes": "cat", "complains": "cat >&2; exit 1"} {
		n.add(agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "command", Command: line}})
		n.bind(agent.BindingID(name), name, bob)
		outcome, err := n.invoke(testkit.Context(t), agent.BindingID(name), "1", inquirium.Request{
			Material: []inquirium.Material{{Kind: inquirium.Attachment, Label: secret, Content: []byte(secret)}},
		})
		if err != nil {
			outcome.Text = n.show(name).LastFailure.Detail
			written.WriteString(err.Error())
		}
		if !strings.Contains(outcome.Text, secret) {
			t.Errorf("%s never had the attachment: %q", name, outcome.Text)
		}
	}
	testkit.Must(t, n.db.Close())
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		content, err := os.ReadFile(file)
		testkit.Must(t, err)
		written.Write(content)
	}
	if !strings.Contains(written.String(), "instruction_hash") || strings.Contains(written.String(), secret) {
		t.Error("the trace is missing, or the attachment was written")
	}
}

func TestTheOwnerIsToldOfAModelWithoutTools(t *testing.T) {
	n := start(t, testkit.Store(t))
	n.add(fake("scout", agent.Budget{}))
	n.bind("b", "scout", bob)
	for _, question := range []string{"toolless", "hi"} {
		_, err := n.invoke(t.Context(), "b", question, inquirium.Request{Purpose: inquirium.Answer, Question: question, Tools: []inquirium.Tool{{Name: "Send"}}})
		testkit.Must(t, err)
		last, err := store.Read(n.db, func(tx *store.Tx) ([]agent.Event, error) { return n.Trace(tx, "scout", store.Window{Last: 1}) })
		testkit.Must(t, err)
		if want := question == "toolless"; n.show("scout").WithoutTools != want || last[0].WithoutTools != want {
			t.Errorf("%s: shown as %v, traced as %+v", question, n.show("scout").WithoutTools, last[0])
		}
	}
}
