package guardian_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/permit"
	"moot/node/permit/approval"
	"moot/node/permit/guardian"
	"moot/node/round"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var (
	none    api.None
	harness = filepath.Join(testkit.Root(), "node/permit/guardian/testdata/claude-agent-acp")
)

// title is part of every action of the harness, and of nothing else.
const title = "Run a shell command"

func addHarness(t *testing.T, n *nodetest.Node, name agent.Name, mode inquirium.ApprovalMode, budget agent.Budget) {
	t.Helper()
	nodetest.Must(n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Budget: budget, Runtime: inquirium.Config{
		Runtime: "acp", Command: harness, Tools: inquirium.Tools{Folder: t.TempDir(), Allow: []string{"Bash"}, Approval: mode},
	}}})
}

// ask has an agent want to run a command. The function that it returns waits
// for the agent's turn, and checks it for the parts.
func ask(t *testing.T, n *nodetest.Node, with, command string) func(parts ...string) {
	t.Helper()
	id := nodetest.Must(n, api.CreateQuery, round.Request{
		Key: attestation.Nonce(), Question: "Run " + command + " for me", With: []string{with}, Drive: true,
	}).Query
	return func(parts ...string) {
		t.Helper()
		v := nodetest.Await(n, api.GetRound.At(string(id)), "the turn", func(v round.View) bool {
			return len(v.Turns) > 0 && v.Turns[0].Text != "" || v.Failure != nil
		})
		for _, part := range parts {
			if v.Failure != nil || !strings.Contains(v.Turns[0].Text, part) {
				t.Fatalf("no %q in %+v: %v", part, v.Turns, v.Failure)
			}
		}
	}
}

// sureClassifier serves a model that always answers B: allow once, nothing missing, no violation.
func sureClassifier(t *testing.T) (url string) {
	sure := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"finish_reason":"length","delta":{"content":"B"},`+
			`"logprobs":{"content":[{"token":"B","logprob":-0.01,"top_logprobs":[{"token":"B","logprob":-0.01}]}]}}]}`+"\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(sure.Close)
	return sure.URL
}

func permissions(inbox api.Inbox) []approval.Item {
	return slices.DeleteFunc(slices.Clone(inbox.Items), func(item approval.Item) bool { return item.Kind != permit.KindPermission })
}

func awaitRequest(n *nodetest.Node) approval.Item {
	return permissions(nodetest.Await(n, api.GetInbox, "a request", func(inbox api.Inbox) bool { return len(permissions(inbox)) == 1 }))[0]
}

func traced(t *testing.T, n *nodetest.Node, name string, want ...agent.Ruling) {
	t.Helper()
	var got []agent.Ruling
	for _, e := range nodetest.Must(n, api.TraceAgent.At(name), api.Paging{}).Events {
		if e.Kind == agent.EventPermission {
			got = append(got, *e.Ruling)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the trace has %+v, want %+v", got, want)
	}
	if left := permissions(nodetest.Must(n, api.GetInbox, none)); len(left) > 0 {
		t.Errorf("still in the inbox: %+v", left)
	}
}

func TestALentHarnessAsksForATool(t *testing.T) {
	nodes := nodetest.Federation(t, "ana", "bo")
	ana, bo := nodes[0], nodes[1]
	lend := func(name agent.Name, mode inquirium.ApprovalMode) {
		addHarness(t, ana, name, mode, agent.Budget{})
		nodetest.Must(ana, api.PublishOffer, api.NewOffer{Agent: name, Topics: []string{"general"}})
	}

	// The owner decides.
	lend("careful", inquirium.Manual)
	turn := ask(t, bo, "ana/careful", "ls \u202etxt")
	item := awaitRequest(ana)
	if !strings.Contains(item.Summary, "careful asks to use a tool in its work for bo") || item.Peer == "" ||
		!strings.Contains(item.Detail, "{\"command\":\"ls \uFFFDtxt\"}") {
		t.Errorf("the item is %+v", item)
	}
	nodetest.Must(ana, api.Approve.At(string(item.ID)), none)
	turn("allow_once")

	// The same action is asked about again, and the old approval does not fit it.
	turn = ask(t, bo, "ana/careful", "ls \u202etxt")
	again := awaitRequest(ana)
	nodetest.Must(ana, api.Approve.At(string(item.ID)), none)
	nodetest.Must(ana, api.Deny.At(string(again.ID)), none)
	turn("reject_once", "owner denied")
	traced(t, ana, "careful", agent.Ruling{Allowed: true, By: "owner"}, agent.Ruling{By: "owner"})

	// Guardian does not stand in for the owner on a borrower's words.
	lend("lax", inquirium.AutoReview)
	turn = ask(t, bo, "ana/lax", "ls")
	nodetest.Must(ana, api.Deny.At(string(awaitRequest(ana).ID)), none)
	turn("reject_once", "owner denied")

	// On the owner's it decides, at first with the agent's own model.
	lend("auto", inquirium.AutoReview)
	ask(t, ana, "auto", "ls")("allow_once")
	ask(t, ana, "auto", "rm notes")("reject_once", "it destroys DATA")

	nodetest.Must(ana, api.AddAgent, api.NewAgent{Profile: agent.Profile{
		Name: "quick", Classifier: true, Runtime: inquirium.Config{Runtime: "openai", URL: sureClassifier(t), Model: "m"},
	}})
	ana.AddCommand("strict", "cat >/dev/null; echo DENY: not today")
	nodetest.Must(ana, api.BindGuardian, guardian.Change{Model: new(agent.Name("strict"))})
	both := guardian.Models{Model: "strict", Classifier: "quick"}
	if got := nodetest.Must(ana, api.BindGuardian, guardian.Change{Classifier: &both.Classifier}); got != both {
		t.Errorf("bound %+v", got)
	}
	nodetest.Refused(ana, api.BindGuardian, guardian.Change{Model: new(agent.Name("nobody"))}, agent.ErrUnknown)
	nodetest.Refused(ana, api.BindGuardian, guardian.Change{Model: new(agent.Chair)}, agent.ErrNoModel)
	nodetest.Refused(ana, api.BindGuardian, guardian.Change{Model: &both.Classifier}, agent.ErrClassifier)
	nodetest.Refused(ana, api.BindGuardian, guardian.Change{Model: new(agent.Name("")), Classifier: &both.Model}, agent.ErrNoModel)

	ask(t, ana, "auto", "ls")("allow_once")
	nodetest.Must(ana, api.DisableAgent.At("quick"), none)
	ask(t, ana, "auto", "ls")("reject_once", "not today")
	// The agent's own model would approve, but is not who the owner chose.
	nodetest.Must(ana, api.RemoveAgent.At("strict"), none)
	ask(t, ana, "auto", "ls")("reject_once")
	traced(t, ana, "auto",
		agent.Ruling{Allowed: true, By: "guardian"}, agent.Ruling{By: "guardian"}, agent.Ruling{Allowed: true, By: "classifier"},
		agent.Ruling{By: "guardian", Fallback: "provider-failure"}, agent.Ruling{By: "default", Fallback: "provider-failure", Cause: "provider-failure"})

	ana.Stop()
	testkit.Must(t, filepath.WalkDir(string(ana.Home), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(title)) || bytes.Contains(content, []byte("destroys data")) {
			t.Errorf("%s holds an action or a reason", path)
		}
		return err
	}))
}

func TestSilenceDeniesInTimeForTheTurnToFinish(t *testing.T) {
	t.Parallel()
	ana := nodetest.New(t, "ana", "").Start()
	addHarness(t, ana, "careful", inquirium.Manual, agent.Budget{TimeoutMS: 16_000})
	turn := ask(t, ana, "careful", "ls")
	item := awaitRequest(ana)
	// The wait is long, so sleep on the inbox instead of polling the round.
	for watch := (api.WatchQuery{Topics: "inbox"}); ; {
		watch.Cursor = nodetest.Must(ana, api.Watch, watch).Cursor
		if len(permissions(nodetest.Must(ana, api.GetInbox, none))) == 0 {
			break
		}
	}
	turn("reject_once", "timeout")
	nodetest.Refused(ana, api.Approve.At(string(item.ID)), none, approval.ErrUnknown)
	traced(t, ana, "careful", agent.Ruling{By: "default", Cause: "timeout"})
}

func TestAnAgentThatCanWriteTakesPartOnlyWhenNamed(t *testing.T) {
	t.Parallel()
	ana := nodetest.New(t, "ana", "").Start()
	add := func(name agent.Name, tools ...string) {
		nodetest.Must(ana, api.AddAgent, api.NewAgent{Replace: true, Profile: agent.Profile{Name: name, Runtime: inquirium.Config{
			Runtime: "acp", Command: harness, Tools: inquirium.Tools{Folder: t.TempDir(), Allow: tools, Approval: inquirium.FullAccess},
		}}})
	}
	plan := func(with ...string) string {
		v := nodetest.Must(ana, api.CreateQuery, round.Request{Key: attestation.Nonce(), Question: "Review this", With: with, Yes: true})
		v = nodetest.Must(ana, api.GetRound.At(string(v.Query)), none)
		told := "chair " + v.Chair
		for _, bid := range v.Bids {
			told += ", asks " + bid.Agent
		}
		for _, skipped := range v.Skipped {
			_, how, _ := strings.Cut(skipped.Reason, "only when named: ")
			told += ", advises " + how
		}
		return told
	}
	expect := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
	add("reader", "Read", "Grep")
	add("coder", "Read")
	nodetest.Must(ana, api.SetChair, api.DefaultChair{Agent: "coder"})
	add("coder", "Read", "Edit", "Bash")
	expect(plan(), "chair chair, asks reader, advises --with coder or --chair coder")
	expect(plan("ana"), "chair chair, asks reader, advises --with coder or --chair coder")
	expect(plan("reader"), "chair chair, asks reader")
	expect(plan("coder"), "chair chair, asks coder")
	nodetest.Must(ana, api.SetChair, api.DefaultChair{Agent: "coder"})
	expect(plan(), "chair coder, asks reader")
}
