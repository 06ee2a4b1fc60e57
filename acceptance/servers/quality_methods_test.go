//go:build servers && quality

package servers

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/round/eval"
)

// Short questions keep the run within hours.
const longestQuestion = 500 // bytes, with its choices

// TestQualityOfMethods prints a table of how each method does with real models. The last
// model is taken for the strongest: it answers directly, and it chairs.
func TestQualityOfMethods(t *testing.T) {
	// The home outlasts the test, so that a run which is stopped goes on.
	node, questions := clustertest.CLI{Home: home.Home(filepath.Join(kept, "home"))}, shortQuestions(t)
	node.Must(t, "up")
	defer node.Run(t, "down")
	names := addPanel(t, node, nil, "--reply-tokens", "600", "--instructions", "Reply in three sentences at most.")
	strongest := names[len(names)-1]
	table := "| Method | Right | 95% interval | Against its best member, in points | Unclear or failed | Calls a question | Tokens a question |\n|---|---|---|---|---|---|---|\n"
	for _, method := range []string{"direct", "vote", "panel", "debate"} {
		with := strongest // first, since a tie goes to the earliest seat
		if method != "direct" {
			with = strings.Join(append([]string{strongest}, names[:len(names)-1]...), ",")
		}
		// This takes hours, which the kit's commands do not wait for.
		cmd := exec.CommandContext(t.Context(), clustertest.Binary(t), "eval", questions, "--home", string(node.Home),
			"--with", with, "--method", method, "--chair", strongest, "--limit", cmp.Or(os.Getenv("MOOT_QUALITY_QUESTIONS"), "100"), "--yes", "--json")
		cmd.Stderr = os.Stdout
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", method, err, out)
		}
		r := clustertest.JSON[eval.Report](t, clustertest.Result{Stdout: string(out)})
		n, p, gain := float64(r.Questions), r.Panel, ""
		if len(r.Members) > 1 {
			gain = fmt.Sprintf("%+.0f (%+.0f to %+.0f)", 100*r.Gain.Difference, 100*r.Gain.Low, 100*r.Gain.High)
		}
		table += fmt.Sprintf("| `%s` | %d of %d | %.0f%% to %.0f%% | %s | %d | %.1f | %.0f |\n",
			method, p.Right, r.Questions, 100*p.Low, 100*p.High, gain, p.Unclear+p.Failed, float64(p.Calls)/n, float64(p.Tokens)/n)
		fmt.Printf("%s\n%s\n", out, table)
	}
}

// shortQuestions returns a file of the recorded questions that are short.
func shortQuestions(t *testing.T) string {
	packed, err := os.ReadFile(testkit.Shared(t, "recorded/mmlu-pro.jsonl.gz"))
	testkit.Must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	testkit.Must(t, err)
	all, err := io.ReadAll(unpacked)
	testkit.Must(t, err)
	var short []byte
	for line := range bytes.Lines(all) {
		var q struct {
			Question string   `json:"question"`
			Choices  []string `json:"choices"`
		}
		testkit.Must(t, json.Unmarshal(line, &q))
		if len(q.Question+strings.Join(q.Choices, "")) <= longestQuestion {
			short = append(short, line...)
		}
	}
	return save(t, "questions.jsonl", short)
}
