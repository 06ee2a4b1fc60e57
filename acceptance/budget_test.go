package acceptance_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
)

func TestADailyBudgetHoldsUnderConcurrentRoundsAndAKill(t *testing.T) {
	t.Parallel()
	const budget, atOnce, rounds = 5, 3, 4
	nodes := clustertest.Nodes(t, "a", "b")
	a, b := nodes[0], nodes[1]
	testkit.Must(t, a.Admit(testkit.Context(t), b))
	// Each call leaves a mark, and hangs until the node has been killed once.
	dir := t.TempDir()
	line := fmt.Sprintf(`cd '%s'; echo call >>calls; [ -e killed ] || sleep 600; echo fine`, dir)
	on(b).Must(t, "agent", "add", "x", "--runtime", "command", "--command", testkit.PassProbe+line,
		"--calls-per-day", fmt.Sprint(budget), "--concurrent", fmt.Sprint(atOnce))
	on(b).Must(t, "offer", "publish", "--agent", "x", "--topic", "general")
	calls := func() int {
		marks, _ := os.ReadFile(filepath.Join(dir, "calls")) // absent before the first
		return strings.Count(string(marks), "\n")
	}
	var asking []*clustertest.Running
	ask := func(who clustertest.CLI) {
		for range rounds {
			asking = append(asking, who.Start(t, "ask", "q", "--with", "x", "--yes", "--bid-window", testkit.Patience.String()))
		}
	}

	ask(on(a))
	testkit.Eventually(t, "calls in flight", func() bool { return calls() == atOnce })
	b.Kill()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "killed"), nil, 0o600))
	testkit.Must(t, b.Restart(testkit.Context(t)))
	ask(on(b))
	answered := 0
	for _, r := range asking {
		if r.Wait().Code == 0 {
			answered++
		}
	}
	if spent := clustertest.Call(t, b, api.ShowAgent.At("x"), none).Spent.Calls; calls() != budget || spent != budget || answered != budget-atOnce {
		t.Errorf("a budget of %d allowed %d calls and %d answers, and counts %d", budget, calls(), answered, spent)
	}
}
