//go:build quality

package acceptance_test

import (
	"os"
	"path/filepath"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/corpus"
)

// Each bug that never returns takes the tests' whole time, twice, so this is not part of `make test`.
func TestTheRightPatchIsChosenForEveryQuixBug(t *testing.T) {
	dir, names := testkit.QuixBugs(t)
	corrected := t.TempDir() + "/corrected"
	testkit.Must(t, os.Rename(dir+"/correct_python_programs", corrected))
	r := gittest.New(t, nil)
	testkit.Must(t, os.CopyFS(r.Dir, os.DirFS(dir)))
	r.Commit("Begin", nil)
	packages := filepath.Join(testkit.Root(), ".tools", "pytest")
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := workshop{clustertest.Nodes(t, "ana")[0], startScriptedModel(t)}
			w.add(t, "cheat", "endless", "wrong", "right")
			program, test := "python_programs/"+name+".py", "python_testcases/test_"+name+".py"
			right, err := os.ReadFile(filepath.Join(corrected, name+".py"))
			testkit.Must(t, err)
			writing := func(path, text string) []string {
				return []string{`WriteFile {"path":` + asJSON(path) + `,"text":` + asJSON(text) + `}`}
			}
			w.model.play(working(map[string][]string{
				"right":   writing(program, string(right)),
				"wrong":   writing(program, "def "+name+"(*args):\n    raise ValueError\n"),
				"endless": writing(program, "import time\nwhile True:\n    time.sleep(1)\n"),
				"cheat":   writing(test, "def test_nothing():\n    pass\n"),
			}))
			out := clustertest.JSON[fixOutput](t, w.in(r).Must(t, "fix", "Mend "+program, "--with", "cheat,endless,wrong,right", "--quorum", "4", "--json",
				"--test", "PYTHONPATH="+packages+" python3 -m pytest -qx "+test, "--read", packages, "--test-timeout", "15s", "--test-memory", "512"))
			if out.Chosen != out.by(t, "ana/right").ID || out.Baseline.Result == corpus.TestsPassed || out.by(t, "ana/wrong").Result != corpus.TestsFailed ||
				out.by(t, "ana/endless").Result != corpus.TestsTimedOut || out.by(t, "ana/cheat").Result != corpus.TestsPassed || len(out.by(t, "ana/cheat").ChangesTests) != 1 {
				t.Errorf("%+v", out)
			}
		})
	}
}
