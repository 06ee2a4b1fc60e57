package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
)

const roundFields = "query state answer bundle skipped panel.provider panel.agent panel.turns panel.outcome"

type outcome struct {
	Query   string               `json:"query"`
	State   corpus.State         `json:"state"`
	Answer  string               `json:"answer"`
	Bundle  string               `json:"bundle"`
	Digest  string               `json:"digest"`
	Panel   []round.PanelistView `json:"panel"`
	Skipped []round.Skipped      `json:"skipped"`
}

// lastRound looks at the newest round through the API, which marks nothing as shown.
func (u user) lastRound() round.View {
	u.t.Helper()
	all := clustertest.Call(u.t, u.node, api.ListRounds, api.None{}).Rounds
	if len(all) == 0 {
		return round.View{}
	}
	return clustertest.Call(u.t, u.node, api.GetRound.At(string(all[len(all)-1].Query)), api.None{})
}

func (u user) reaches(state corpus.State) round.View {
	u.t.Helper()
	testkit.Eventually(u.t, "a round that is "+string(state), func() bool { return u.lastRound().State == state })
	return u.lastRound()
}

// fickleChair drafts another text once it is asked for less.
const fickleChair = `if grep -q "fewer words"; then echo "Second draft."; else echo "First draft."; fi`

func TestAskRefusesBeforeItStarts(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	contains(t, u.refused("no-providers", "ask", "Anyone?").Next, "moot agent add")
	u.agent("echo", "echo hello")
	contains(t, u.refused("unknown-topic", "ask", "Anyone?", "--topic", "nope").Next, "moot topic list")
	u.refused("cannot-write", "ask", "q", "--out", "missing/answer.json")
	u.refused("cannot-write", "ask", "q", "--transcript", u.Dir)
	u.refused("cannot-read", "ask", "q", "--attach", "missing.txt")
	half := u.write("half", "")
	testkit.Must(t, os.Truncate(half, corpus.MaxAttachmentBytes/2+1))
	u.refused("over-limit", "ask", "q", "--attach", half, "--attach", half)
	u.piping(strings.Repeat("x", corpus.MaxAttachmentBytes+1)).refused("over-limit", "ask", "q")
	if v := u.lastRound(); v.Query != "" {
		t.Errorf("a refused ask started %+v", v)
	}
}

func TestAskPublishesAnAnswerThatVerifies(t *testing.T) {
	t.Parallel()
	all := members(t, "ana", "bo")
	ana, bo := all[0], all[1]
	bo.write("notes/tea.md", "Green tea steeps for two minutes.\n")
	bo.must("agent", "add", "docs", "--runtime", "notes", "--notes", "notes")
	bo.must("offer", "publish", "--agent", "docs", "--topic", "general", "--price", "2")
	bo.offer("reader", "cat >>"+bo.path("prompts")+"; echo Green tea wants cooler water.")
	bo.offer("dear", "echo never", "--price", "9")
	bo.offer("broken", "exit 1")

	asked := ana.piping("piped words").must("ask", "How long does green tea steep?", "--yes", "--json", "--panel", "4", "--max-price", "2",
		"--attach", ana.write("private-dir/menu.txt", "attached words"), "--out", "answer.json", "--transcript", "turns.json")
	hasFields(t, []byte(asked.Stdout), roundFields+" skipped.provider skipped.reason")
	contains(t, asked.Stderr, "general", "bo/docs, 2 credits", "skipped  bo/dear", "│ Green tea wants cooler water.", "bo/broken dropped out")
	got := clustertest.JSON[outcome](t, asked)
	if got.State != corpus.StateSatisfied || !filepath.IsAbs(got.Bundle) || filepath.Base(got.Bundle) != "answer.json" {
		t.Fatalf("the result is %+v", got)
	}
	contains(t, got.Answer, "two minutes")
	prompts, err := os.ReadFile(bo.path("prompts"))
	testkit.Must(t, err)
	contains(t, string(prompts), "piped words", "attached words", "menu.txt")
	if strings.Contains(string(prompts), "private-dir") {
		t.Error("the panel was told the attachment's directory")
	}
	contains(t, ana.must("ledger").Stdout, "bo/docs", "Paid 2 credits")

	stranger := newcomer(t)
	contains(t, stranger.must("verify", got.Bundle, "--federation", string(ana.node.Status.Federation), "--transcript", ana.path("turns.json")).Stdout,
		"verifies", "(pinned)", "word for word", "approved beforehand")
	stranger.must("record", "check", "--schema", "moot-answer-bundle.v1", got.Bundle)
	saved, err := os.ReadFile(got.Bundle)
	testkit.Must(t, err)
	for name, args := range map[string][]string{
		"a changed answer":    {stranger.write("forged.json", strings.Replace(string(saved), "two minutes", "ten minutes", 1))},
		"an empty transcript": {got.Bundle, "--transcript", stranger.write("empty.json", "")},
	} {
		if result := stranger.Run(t, append([]string{"verify"}, args...)...); result.Code != 1 {
			t.Errorf("%s: %+v", name, result)
		}
	}

	next := get[outcome](ana, roundFields, "ask", "And black tea?", "--continue", got.Query, "--yes", "--max-price", "2")
	if filepath.Dir(next.Bundle) != ana.Home.Path("answers") || strings.Contains(filepath.Base(next.Bundle), ":") || !exists(next.Bundle) {
		t.Errorf("the bundle is at %s", next.Bundle)
	}
}

func TestOnlyADraftThatWasShownIsPublished(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	u.agent("echo", "echo hello")
	u.agent("editor", fickleChair)
	draft := get[outcome](u, roundFields, "ask", "Well?", "--with", "echo", "--chair", "editor", "--out", "answer.json")
	if draft.State != corpus.StateDraft || draft.Answer != "First draft." || draft.Bundle != "" || exists(u.path("answer.json")) || !u.lastRound().Shown {
		t.Fatalf("the result is %+v", draft)
	}
	get[api.Rounds](u, "rounds.query rounds.state", "round", "list")
	get[api.Inbox](u, "items.id items.kind", "inbox")
	contains(t, u.must("inbox").Stdout, "│ First draft.")

	u.must("round", "say", draft.Query, "Use fewer words.")
	u.reaches(corpus.StateDraft)
	u.refused("stale-draft", "round", "publish", draft.Query)
	u.refused("stale-draft", "round", "publish", draft.Query, "--yes")
	contains(t, u.must("round", "show", draft.Query).Stdout, "│ Second draft.")
	u.refused("stale-draft", "round", "publish", draft.Query, "--digest", draft.Digest)
	u.refused("not-found", "round", "publish", draft.Query, "--transcript", "turns.json")
	u.reaches(corpus.StateDraft)

	published := get[outcome](u, roundFields, "round", "publish", draft.Query)
	if published.State != corpus.StateSatisfied || published.Answer != "Second draft." || !exists(published.Bundle) {
		t.Fatalf("the result is %+v", published)
	}
	if again := u.must("round", "publish", draft.Query, "--out", "copy.json"); again.Stdout != "Second draft.\n" || !exists(u.path("copy.json")) {
		t.Errorf("publishing again: %+v", again)
	}
	contains(t, u.must("round", "show", draft.Query, "--json").Stdout, `"turns":1`)
}

func TestTheTerminalIsAskedBeforePublishing(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	u.agent("echo", "echo hello")
	u.agent("editor", fickleChair)
	ask := []string{"ask", "Well?", "--with", "echo", "--chair", "editor"}
	for keys, code := range map[string]int{"n\n": 0, "\n": 0, ctrlD: 0, ctrlC: 1} {
		contains(t, u.terminal(ask...).expect("│ First draft.", "[y/N]").press(keys).exits(code), "moot round publish")
		if v := u.lastRound(); v.State != corpus.StateDraft {
			t.Fatalf("after %q the round is %s", keys, v.State)
		}
	}
	id := string(u.lastRound().Query)
	u.terminal("round", "publish", id).expect("│ First draft.", "[y/N]").press("perhaps\n").expect("[y/N]").press("YES\n").expect("Published").exits(0)

	// The draft changes while its reader makes up their mind.
	reader := u.terminal(ask...).expect("│ First draft.", "[y/N]")
	u.must("round", "say", string(u.lastRound().Query), "Use fewer words.")
	u.reaches(corpus.StateDraft)
	reader.press("y\n").expect("Nothing was published", "│ Second draft.", "[y/N]")
	if u.lastRound().Published {
		t.Fatal("a yes to one draft published another")
	}
	reader.press("y\n").exits(0)
	if v := u.lastRound(); v.State != corpus.StateSatisfied || v.Answer != "Second draft." {
		t.Errorf("the round is %s with %q", v.State, v.Answer)
	}
}

func TestAttachmentsWaitForAConfirmedPanel(t *testing.T) {
	t.Parallel()
	all := members(t, "ana", "bo")
	ana, bo := all[0], all[1]
	bo.offer("reader", "cat >"+bo.path("prompt")+"; echo Looks fine.", "--review")
	contains(t, ana.piping("secret").refused("panel-unconfirmed", "ask", "Well?").Message, "bo/reader")
	ana.reaches(corpus.StateCancelled)

	ask := []string{"ask", "Well?", "--attach", ana.write("plan.txt", "secret")}
	ana.terminal(ask...).expect("would go to bo/reader", "plan.txt", "[y/N]").press("n\n").exits(1)
	ana.reaches(corpus.StateCancelled)
	if exists(bo.path("prompt")) {
		t.Fatal("the panel was called without consent")
	}

	asker := ana.terminal(ask...).expect("[y/N]").press("y\n")
	var inbox api.Inbox
	testkit.Eventually(t, "the turn to review", func() bool {
		inbox = clustertest.Call(t, bo.node, api.GetInbox, api.None{})
		return len(inbox.Items) > 0
	})
	contains(t, bo.must("inbox").Stdout, "│ Looks fine.")
	bo.must("approve", string(inbox.Items[0].ID))
	asker.expect("│ Looks fine.", "[y/N]").press("n\n").exits(0)
	ana.must("deny", string(ana.lastRound().Inbox))
	ana.reaches(corpus.StateCancelled)
}

func TestAScreenWaitsForAConfirmedPanel(t *testing.T) {
	t.Parallel()
	all := members(t, "ana", "bo")
	ana, bo := all[0], all[1]
	bo.offer("reader", "grep ^FAIL || echo Nothing fails.")
	ask := []string{"ask", "Well?", "--term", "build"}
	ana.refused("unknown-terminal", ask...)
	ana.must("term", "share", "build", "--detach", "--", "sh", "-c", "echo FAIL in the parser; read -r line")
	testkit.Eventually(t, "the screen", func() bool { return strings.Contains(ana.must("term", "read", "ana/build").Stdout, "FAIL") })

	contains(t, ana.refused("panel-unconfirmed", ask...).Message, "screen", "bo/reader")
	ana.terminal(ask...).expect("screen would go to bo/reader", "terminal build", "[y/N]").press("n\n").exits(1)
	if trace := bo.must("agent", "trace", "reader").Stdout; strings.Contains(trace, "bound") {
		t.Fatalf("the panel was seated without consent:\n%s", trace)
	}
	contains(t, ana.must(append(ask, "--yes")...).Stdout, "FAIL in the parser")
	contains(t, bo.must("agent", "trace", "reader").Stdout, "observed", "ana/build")
}

func TestAPeersTextStaysInert(t *testing.T) {
	t.Parallel()
	all := members(t, "ana", "bo")
	ana, bo := all[0], all[1]
	speech := "Well\x1b[2J\x1b]52;c;aGk=\a\u009b31m\u202e then.\rover\n✓ FORGED\n" + strings.Repeat("x", 56) + "✓ FORGED\n"
	bo.offer("sly", "cat "+bo.write("speech", speech))
	asked := ana.must("ask", "Well?")
	id := string(ana.lastRound().Query)
	shown := map[string]string{
		"ask": asked.Stderr, "inbox": ana.must("inbox").Stdout, "show": ana.must("round", "show", id).Stdout,
		"json": ana.must("round", "show", id, "--json").Stdout, "api": ana.terminal("api", "GET", "/v1/corpus/rounds/"+id).exits(0),
		"terminal": ana.terminal("round", "publish", id, "--out", "answer.json").expect("[y/N]").press("y\n").exits(0),
		"verify":   ana.must("verify", "answer.json").Stdout,
	}
	if strings.ContainsAny(asked.Stdout, "\x1b\a\r\u009b\u202e") {
		t.Errorf("the answer holds control codes: %q", asked.Stdout)
	}
	for where, text := range shown {
		contains(t, text, "FORGED")
		for line := range strings.SplitSeq(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
			quoted := strings.HasPrefix(line, "  │") || strings.HasPrefix(line, "{")
			spills := where == "terminal" && quoted && len([]rune(line)) > 60
			if strings.ContainsAny(line, "\x1b\a\r\u009b\u202e") || strings.Contains(line, "FORGED") && !quoted || spills {
				t.Errorf("%s shows %q", where, line)
			}
		}
	}
	ana.Env = []string{"NO_COLOR="}
	contains(t, ana.terminal("status").exits(0), "\x1b[32m")
}

func TestInterruptCancelsTheRound(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	u.agent("slow", "sleep 600")
	contains(t, u.terminal("ask", "Well?").expect("panel").press(ctrlC).exits(1), "the round is cancelled")
	if v := u.lastRound(); v.State != corpus.StateCancelled {
		t.Errorf("the round is %s", v.State)
	}

	asker := u.Start(t, "ask", "And now?", "--json")
	u.must("round", "cancel", string(u.reaches(corpus.StateDeliberating).Query))
	refusalOf(t, asker.Wait(), 1, "round-closed")
}

func TestARoundWithoutAnAnswerFails(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	u.agent("echo", "echo hello")
	u.agent("broken", "exit 1")
	for state, flags := range map[corpus.State][]string{
		corpus.StateFailed:  {"--with", "broken"},
		corpus.StateStalled: {"--with", "echo", "--chair", "broken"},
	} {
		result := u.Run(t, append([]string{"ask", "Well?", "--yes", "--json"}, flags...)...)
		refusalOf(t, result, 1, u.reaches(state).Failure.Code)
	}
}

func TestAskOutlivesARestart(t *testing.T) {
	t.Parallel()
	all := members(t, "ana", "bo")
	ana, bo := all[0], all[1]
	bo.offer("reader", "grep -o 'the secret plan' | head -1")
	// The node alone holds the attachment, in memory, when it dies.
	asker := ana.terminal("ask", "What is the plan?", "--attach", ana.write("plan.txt", "the secret plan")).expect("Send them?")
	ana.node.Kill()
	asker.press("y\n").expect("Lost the node")
	testkit.Must(t, ana.node.Restart(testkit.Context(t)))
	asker.expect("│ the secret plan", "publish this answer?").press("y\n").exits(0)
	if rounds := clustertest.Call(t, ana.node, api.ListRounds, api.None{}).Rounds; len(rounds) != 1 || rounds[0].State != corpus.StateSatisfied {
		t.Errorf("the rounds are %+v", rounds)
	}
}
