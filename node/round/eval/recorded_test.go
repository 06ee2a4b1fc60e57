package eval_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/round/eval"
)

// equals are recorded models of about the same strength.
var equals = []string{"gemini-1.5-flash-002", "Meta-Llama-3_1-70B-Instruct", "DeepSeek-Coder-V2"}

// A replay is a model server that plays back what real models have answered.
type replay struct {
	url  string
	stop func()
}

func startReplay(t *testing.T) replay {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	cmd := exec.CommandContext(ctx, testkit.Program(t, "node"), testkit.Shared(t, "tools/replay-model.mjs"))
	stop := func() {
		cancel()
		_ = cmd.Wait() // it was killed
	}
	t.Cleanup(stop)
	stdout, err := cmd.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	base, err := bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(t, err)
	return replay{strings.TrimSpace(base) + "/v1", stop}
}

// recorded has three models vote on the first so many recorded questions.
func recorded(t *testing.T, limit int, models []string) eval.Report {
	t.Helper()
	a, server, with := nodetest.New(t, "a", "").Start(), startReplay(t), []string{"x", "y", "z"}
	for i, name := range with {
		add(a, agent.Name(name), inquirium.Config{Runtime: "openai", URL: server.url, Model: models[i]}, agent.Budget{Day: agent.Amount{Calls: int64(limit)}})
	}
	file, err := os.ReadFile(testkit.Shared(t, "recorded/mmlu-pro.jsonl.gz"))
	testkit.Must(t, err)
	questions, err := eval.Read(file)
	testkit.Must(t, err)
	file, err = eval.Write(questions[:limit])
	testkit.Must(t, err)
	report, err := try(t.Context(), a, request(a, string(file), with...))
	testkit.Must(t, err)
	t.Logf("%+v", report)
	if len(nodetest.Must(a, api.ListRounds, none).Rounds) > 0 || report.Spent.Calls != 3*limit || report.Spent.Tokens == 0 {
		t.Error("it left rounds behind, or did not call each member once for each question")
	}
	return report
}

func TestRecordedModelsVote(t *testing.T) {
	t.Parallel()
	if r := recorded(t, 60, equals); r.Panel.Right < 36 || r.Panel.Calls <= 120 || r.Panel.Calls > 150 {
		t.Errorf("%d right in %d calls", r.Panel.Right, r.Panel.Calls)
	}
}
