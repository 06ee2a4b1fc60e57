//go:build servers && quality

package servers

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ollama/ollama/api"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/round/eval"
)

// TestQuality prints a table of how each method does with real models. The last
// model is taken for the strongest: it answers directly, and it chairs.
func TestQuality(t *testing.T) {
	// The home outlasts the test, so that a run which is stopped goes on.
	ollama, node := startOllama(t), clustertest.CLI{Home: home.Home(filepath.Join(testkit.Root(), ".tools", "quality"))}
	node.Must(t, "up")
	defer node.Run(t, "down")
	var names []string
	for _, model := range strings.Fields(os.Getenv("MOOT_QUALITY_MODELS")) {
		// Ollama picks its code for the processor, and is several times as quick as conda-forge's llama.cpp.
		name := strings.ToLower(model)
		ollama.pull(t, name, model)
		testkit.Must(t, ollama.Create(t.Context(), &api.CreateRequest{Model: name, From: name, Parameters: map[string]any{"num_thread": runtime.NumCPU()}},
			func(api.ProgressResponse) error { return nil }))
		if node.Run(t, "agent", "show", name).Code == 0 {
			node.Must(t, "agent", "set", name, "--url", ollama.url)
		} else {
			node.Must(t, "agent", "add", name, "--runtime", "ollama", "--url", ollama.url, "--model", name, "--reply-tokens", "600",
				"--instructions", "Reply in three sentences at most.", "--concurrent", "1", "--timeout", "30m",
				"--calls-per-day", "100000", "--tokens-per-day", "100000000", "--time-per-day", "100h")
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		t.Fatal("run this with `make quality`")
	}
	strongest := names[len(names)-1]
	table := "| Method | Right | 95% interval | Against its best member, in points | Unclear or failed | Calls a question | Tokens a question |\n|---|---|---|---|---|---|---|\n"
	for _, method := range []string{"direct", "vote", "panel", "debate"} {
		with := strongest // first, since a tie goes to the earliest seat
		if method != "direct" {
			with = strings.Join(append([]string{strongest}, names[:len(names)-1]...), ",")
		}
		// This takes hours, which the kit's commands do not wait for.
		cmd := exec.CommandContext(t.Context(), clustertest.Binary(t), "eval", testkit.Shared(t, "recorded/mmlu-pro.jsonl.gz"), "--home", string(node.Home),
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
