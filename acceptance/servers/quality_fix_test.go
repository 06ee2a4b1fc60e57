//go:build servers && quality

package servers

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/node/corpus"
	"moot/node/round"
)

// TestQualityOfFix prints a table of how many of QuixBugs' programs `moot fix` mends,
// with one attempt by the strongest model and with one by each.
func TestQualityOfFix(t *testing.T) {
	dir, programs := chosenBugs(t)
	testkit.Must(t, os.RemoveAll(filepath.Join(dir, "correct_python_programs")))
	r := gittest.New(t, nil)
	testkit.Must(t, os.CopyFS(r.Dir, os.DirFS(dir)))
	r.Commit("Begin", nil)
	node := clustertest.CLI{Home: home.Home(filepath.Join(t.TempDir(), "home"))}
	node.Must(t, "up")
	defer node.Run(t, "down")
	names := addToollessPanel(t, node, "Change one line of the program.")

	fmt.Printf("| Attempts | Programs mended, of %d | Patches | that pass | that fail | that never end |\n|---|---|---|---|---|---|\n", len(programs))
	for _, panel := range [][]string{names[:1], names} {
		fixes, free := make([]round.FixView, len(programs)), make(chan struct{}, slots)
		var running sync.WaitGroup
		for i, name := range programs {
			free <- struct{}{}
			running.Go(func() {
				defer func() { <-free }()
				fixes[i] = fix(t, node.Home, r.Dir, name, panel)
			})
		}
		if running.Wait(); t.Failed() {
			return
		}
		mended, made, results := 0, 0, map[corpus.TestResult]int{}
		for _, f := range fixes {
			mended += one(f.Chosen != "")
			for _, p := range f.Patches {
				made, results[p.Result] = made+one(p.ID != ""), results[p.Result]+1
			}
		}
		fmt.Printf("| %d | %d | %d | %d | %d | %d |\n", len(panel), mended, made, results[corpus.TestsPassed], results[corpus.TestsFailed], results[corpus.TestsTimedOut])
	}
}

func fix(t *testing.T, node home.Home, dir, name string, panel []string) (f round.FixView) {
	packages := filepath.Join(testkit.Root(), ".tools", "pytest")
	// Pytest's last line has its time, which would make each run's prompt another.
	tests := "PYTHONPATH=" + packages + " python3 -m pytest -qqx --tb=short python_testcases/test_" + name + ".py"
	cmd := exec.CommandContext(t.Context(), clustertest.Binary(t), "fix", "Mend the bug in python_programs/"+name+".py", "--home", string(node),
		"--with", strings.Join(panel, ","), "--timeout", corpus.MaxDuration.String(), "--yes", "--json",
		"--test", tests, "--read", packages, "--test-timeout", "30s", "--test-memory", "512")
	var progress bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &progress
	out, err := cmd.Output() // it fails too where no patch passes
	var refused refusal.Body
	if json.Unmarshal(out, &refused) == nil && refused.Error != nil && errors.Is(refused.Error, corpus.ErrNoTurns) { // as when the only model rambles past its limit
		t.Logf("%s, of %d: %s", name, len(panel), refused.Error.Message)
	} else if json.Unmarshal(out, &f) != nil || f.Baseline == nil || f.Baseline.Result == corpus.TestsPassed {
		t.Errorf("%s: %v\n%s\n%s", name, err, &progress, out)
	}
	for _, p := range f.Patches {
		t.Logf("%s, by %s of %d: %s %s", name, p.Agent, len(panel), p.Result, p.Why)
	}
	return f
}
