package eval_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round"
	"moot/node/round/eval"
	"moot/node/round/score"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var none = api.None{}

// sums are questions whose answer is B.
func sums(n int) (file string) {
	for i := range n {
		file += fmt.Sprintf(`{"question":"What is %d+1?","choices":["none","%d"],"answer":"B"}`+"\n", i, i+1)
	}
	return file
}

func request(n *nodetest.Node, file string, with ...string) eval.Request {
	return eval.Request{Questions: nodetest.Must(n, api.UploadQuestions, api.Bytes(file)).Digest, With: with}
}

func try(ctx context.Context, n *nodetest.Node, req eval.Request) (report eval.Report, _ error) {
	err := api.Follow(ctx, n.Client, api.RunEval, req, func(p eval.Progress) (bool, error) {
		if p.Report != nil {
			report = *p.Report
		}
		return p.Report == nil, nil
	})
	return report, err
}

func run(t *testing.T, n *nodetest.Node, req eval.Request) eval.Report {
	t.Helper()
	report, err := try(testkit.Context(t), n, req)
	testkit.Must(t, err)
	return report
}

// A tally counts the calls of command agents.
type tally string

func newTally(t *testing.T) tally { return tally(filepath.Join(t.TempDir(), "calls")) }

func (c tally) then(line string) string { return fmt.Sprintf("echo >>'%s'; %s", c, line) }

func (c tally) calls() int {
	lines, _ := os.ReadFile(string(c)) // none before the first call
	return len(lines)
}

func add(n *nodetest.Node, name agent.Name, config inquirium.Config, budget agent.Budget) {
	nodetest.Must(n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: config, Budget: budget}})
}

func TestARunGoesOnWithoutRepeatingACall(t *testing.T) {
	t.Parallel()
	a, made, gate := nodetest.New(t, "a", "").Start(), newTally(t), filepath.Join(t.TempDir(), "gate")
	testkit.Must(t, syscall.Mkfifo(gate, 0o600))
	add(a, "slow", inquirium.Config{Runtime: "command", Command: made.then(fmt.Sprintf(`[ $(wc -l <'%s') != 3 ] || cat '%s'; echo B`, made, gate))}, agent.Budget{Concurrent: 1})
	others := newTally(t)
	a.AddCommand("quick", others.then("echo B"))
	req := request(a, sums(8), "slow", "quick")

	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := try(ctx, a, req)
		ended <- err
	}()
	testkit.Eventually(t, "the third call", func() bool { return made.calls() == 3 })
	interrupt()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	// Another run has its turn once the call that was under way has been kept.
	a.AddCommand("other", "echo A")
	testkit.Must(t, api.Follow(testkit.Context(t), a.Client, api.RunEval, request(a, sums(1), "other"), func(p eval.Progress) (bool, error) {
		if p.Waiting {
			return true, os.WriteFile(gate, nil, 0o600)
		}
		return p.Report == nil, nil
	}))
	a.Restart()
	nodetest.Refused(a, api.PlanEval, req, eval.ErrNoUpload)
	req = request(a, sums(8), "slow", "quick")
	if plan := nodetest.Must(a, api.PlanEval, req); plan.Done == 8 || int(plan.Calls) != 16-made.calls()-others.calls() {
		t.Errorf("after %d and %d calls: %+v", made.calls(), others.calls(), plan)
	}
	for range 2 {
		if report := run(t, a, req); report.Panel.Right != 8 || report.Spent.Calls != 16 || made.calls() != 8 || others.calls() != 8 {
			t.Errorf("after %d and %d calls: %+v", made.calls(), others.calls(), report)
		}
	}
	req.Fresh = true
	run(t, a, req)
	if scores := nodetest.Must(a, api.ListScores, none).Scores; made.calls() != 16 || scores[0].Questions != 8 || len(nodetest.Must(a, api.ListEvals, none).Evals) != 2 {
		t.Errorf("after %d calls: %+v", made.calls(), scores)
	}
}

func TestWhatStopsARunAndWhatCountsAsWrong(t *testing.T) {
	t.Parallel()
	a, made := nodetest.New(t, "a", "").Start(), newTally(t)
	add(a, "frugal", inquirium.Config{Runtime: "command", Command: made.then("echo B")}, agent.Budget{Day: agent.Amount{Calls: 5}})
	a.AddCommand("broken", "exit 1")
	a.AddCommand("vague", "echo who knows")
	_, err := try(t.Context(), a, request(a, sums(3), "frugal", "frugal"))
	if !errors.Is(err, agent.ErrBudget) || !strings.Contains(refusal.From(refusal.API, err).Next, "moot agent set frugal --calls-per-day 6") || made.calls() != 0 {
		t.Errorf("after %d calls: %v", made.calls(), err)
	}
	r := run(t, a, request(a, sums(2), "broken", "vague", "frugal"))
	if r.Members[0].Failed != 2 || r.Members[0].Failure == "" || r.Members[1].Unclear != 2 || r.Panel.Right != 2 || !slices.Equal(r.Best, []string{"a/frugal"}) {
		t.Errorf("%+v", r)
	}

	server := startReplay(t)
	add(a, "served", inquirium.Config{Runtime: "openai", URL: server.url, Model: equals[0]}, agent.Budget{})
	server.stop()
	req := request(a, sums(2), "served")
	if _, err := try(testkit.Context(t), a, req); !errors.Is(err, inquirium.Unavailable.Refusal()) || nodetest.Must(a, api.PlanEval, req).Done != 0 {
		t.Errorf("without its server: %v", err)
	}
}

func TestOpenAnswersAndChairedMethods(t *testing.T) {
	t.Parallel()
	a, judged := nodetest.New(t, "a", "").Start(), newTally(t)
	a.AddCommand("terse", `printf '**paris**.\nIt is on the Seine.'`)
	a.AddCommand("wordy", "echo The city of light")
	a.AddCommand("wrong", "echo Lyon")
	a.AddCommand("judge", judged.then(`grep -q 'Lyon' && echo Incorrect || echo Correct`))
	a.AddCommand("editor", `case $(cat) in *'Use these four'*) printf 'Contradictions: Panelist 1 and Panelist 2: all\nAnswer: A';; *'B. 1'*) echo The answer is B;; *) echo Paris;; esac`)
	rights := func(r eval.Report) string {
		return fmt.Sprint(r.Members[0].Right, r.Members[1].Right, r.Members[2].Right, r.Panel.Right, r.Panel.Calls)
	}
	req := request(a, `{"question":"The capital of France?","answer":"Paris"}`, "terse", "wordy", "wrong")
	req.Chair = "editor"
	if r := run(t, a, req); rights(r) != "1 0 0 1 7" || r.Method != "panel" {
		t.Errorf("%+v", r)
	}
	req.Judge, req.Method = "judge", corpus.MethodDebate
	if r := run(t, a, req); rights(r) != "1 1 0 1 7" || judged.calls() != 3 || r.Spent.Calls != 10 {
		t.Errorf("%+v", r)
	}
	req.Method = corpus.MethodVote
	nodetest.Refused(a, api.PlanEval, req, corpus.ErrMethod)

	req = request(a, sums(1), "terse", "wordy", "editor")
	req.Chair, req.Method = "editor", corpus.MethodPanel
	if r := run(t, a, req); rights(r) != "0 0 1 1 7" {
		t.Errorf("%+v", r)
	}
	req.With, req.Method = []string{"editor"}, corpus.MethodDirect
	if r := run(t, a, req); r.Panel.Right != 1 || r.Panel.Calls != 1 {
		t.Errorf("%+v", r)
	}

	// Among open questions, one with choices is still voted on, whatever the panel has answered to it.
	req = request(a, sums(1)+`{"question":"The capital of France?","answer":"Paris"}`, "terse", "wordy", "editor")
	req.Chair = "editor"
	if plan := nodetest.Must(a, api.PlanEval, req); plan.Method != "vote+panel" || plan.Done != 0 {
		t.Errorf("%+v", plan)
	}
}

func TestAColleaguesAgentIsMeasuredAndSeatedByItsScore(t *testing.T) {
	t.Parallel()
	a := nodetest.New(t, "a", fmt.Sprintf("[ask]\nbid_window = '%s'\n", testkit.Patience)).Start()
	b, price := nodetest.New(t, "b", "").Start(), int64(5)
	a.Admit(b)
	b.Lend(api.NewOffer{Agent: "good", Price: &price}, "echo B")
	b.Lend(api.NewOffer{Agent: "broken"}, "exit 1")
	for i := range 8 { // with which the cheapest fill the candidates' places
		b.Lend(api.NewOffer{Agent: agent.Name(fmt.Sprint("cheap", i))}, "echo A")
	}
	a.AddCommand("editor", "echo B")
	req := request(a, sums(2), "good", "good", "broken")
	nodetest.Refused(a, api.PlanEval, req, corpus.ErrNoBids)
	req.MaxPrice = &price
	if r := run(t, a, req); r.Members[1].Agent != "b/good#2" || r.Members[1].Right != 2 || r.Members[2].Failed != 2 || r.Panel.Right != 2 || r.Panel.Calls != 4 {
		t.Errorf("%+v", r)
	}
	req.With, req.Method, req.Chair = []string{"broken", "good"}, corpus.MethodPanel, "editor"
	if r := run(t, a, req); r.Panel.Right != 2 || r.Members[0].Failed != 2 {
		t.Errorf("%+v", r)
	}
	if rows := a.Rows(); rows["round"]+rows["round-summary"]+rows["round-open"] != 0 || len(nodetest.Must(a, api.GetInbox, none).Items) != 0 {
		t.Errorf("left behind: %v", rows)
	}
	testkit.Eventually(t, "the colleague to leave the rooms", func() bool { return b.Rows()["room-attended"] == a.Rows()["room-attended"] })

	id := string(nodetest.Must(a, api.CreateQuery, round.Request{Key: "k", Question: "Which?", Panel: 1, MaxPrice: &price, Drive: true, Yes: true}).Query)
	v := nodetest.Await(a, api.GetRound.At(id), "the end", func(v round.View) bool { return v.State.Final() })
	scores := nodetest.Must(a, api.ListScores, none).Scores
	if v.Panel[0].Name != "b/good" || len(scores) != 2 || scores[0].Published != 0 || scores[0].Questions != 2 {
		t.Fatalf("%+v\n%+v", v, scores)
	}
	records, err := json.Marshal([]any{v, nodetest.Must(a, api.GetRecords.At(id), none), nodetest.Must(b, api.ListInvites, none)})
	testkit.Must(t, err)
	if told := string(records) + string(nodetest.Must(a, api.GetBundle.At(id), none)); strings.Contains(told, `"score"`) || strings.Contains(told, fmt.Sprintf("%.6s", fmt.Sprint(scores[0].Score))) {
		t.Errorf("a score has left the node: %s", told)
	}
}

func TestDraftsThatWereReadCountALittle(t *testing.T) {
	t.Parallel()
	a := nodetest.New(t, "a", "").Start()
	a.AddCommand("yes", "echo A")
	a.AddCommand("no", "echo B")
	draft := func(with ...string) round.View {
		id := nodetest.Must(a, api.CreateQuery, round.Request{Key: attestation.Nonce(), Question: "Well?", Choices: []string{"yes", "no"}, With: with, Drive: true}).Query
		return nodetest.Await(a, api.GetRound.At(string(id)), "the draft", func(v round.View) bool { return v.Accepted })
	}
	nodetest.Must(a, api.CancelRound.At(string(draft("yes").Query)), none) // unread
	nodetest.Must(a, api.Approve.At(string(draft("yes", "no").Inbox)), none)
	nodetest.Must(a, api.Deny.At(string(draft("no").Inbox)), none)
	want := []score.Score{{Agent: "a/yes", Score: 2.25 / 4.25, Published: 1}, {Agent: "a/no", Score: 2 / 4.25, Dismissed: 1}}
	if got := nodetest.Must(a, api.ListScores, none).Scores; !slices.Equal(got, want) {
		t.Errorf("%+v", got)
	}
	nodetest.Must(a, api.RemoveAgent.At("yes"), none)
	if scores := nodetest.Must(a, api.ListScores, none).Scores; len(scores) != 1 || scores[0].Agent != "a/no" {
		t.Errorf("%+v", scores)
	}
}
