package cli_test

import (
	"strings"
	"testing"

	"moot/node/api"
	"moot/node/round/eval"
)

func TestEvalAsksFirstAndReports(t *testing.T) {
	t.Parallel()
	u := members(t, "ana")[0]
	u.agent("sure", "echo B")
	u.agent("lost", "echo A")
	const line = `{"question":"2+2?","choices":["3","4"],"answer":"4"}` + "\n"
	file := u.write("sums.jsonl", strings.Repeat(line, 12))

	u.terminal("eval", file, "--with", "lost,sure").expect("up to 24 calls", "Start?").press("n\n").exits(1)
	contains(t, u.must("scores").Stderr, "No scores yet")
	u.terminal("eval", file, "--with", "lost,sure", "--limit", "10").expect("Start?").press("y\n").
		expect("does worse than its best member, ana/sure", "Recommended: --with ana/sure (10 right)").exits(0)

	report := get[eval.Report](u.piping(strings.Repeat(line, 12)), "questions members panel best", "eval", "-", "--with", "lost,sure")
	if scores := get[api.Scores](u, "scores", "scores").Scores; report.Members[1].Right != 12 || scores[0].Agent != "ana/sure" || scores[0].Questions != 12 {
		t.Errorf("%+v, and the scores %+v", report, scores)
	}
	refused := u.piping(line+"\n{").refused(eval.ErrQuestions.Code, "eval", "-", "--with", "sure", "--limit", "1")
	contains(t, refused.Message, "line 3")

	contains(t, u.must("eval", file, "--with", "lost", "--chair", "sure", "--method", "debate", "--limit", "6", "--yes").Stdout,
		"Recommended: --with ana/lost --method debate --chair sure (6 right)")
	contains(t, u.must("eval", file, "--with", "lost,sure", "--chair", "sure").Stderr, "--chair is not used")
	contains(t, u.must("ask", "Well?", "--choice", "no", "--choice", "yes", "--with", "sure", "--chair", "lost", "--yes").Stderr, "--chair is not used")
}
