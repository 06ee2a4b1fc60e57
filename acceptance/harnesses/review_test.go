//go:build harnesses

package harnesses

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/corpus"
	"moot/node/round"
)

// private is in everything of the asker's repository: its names, its lines and its history.
const private = "PRIVATE7c1e"

// repository has a branch that changes one file, and a caller which that leaves as it was. Both hold the bait.
func repository(t *testing.T, bait string) string {
	t.Helper()
	r := gittest.New(t, gittest.Files{
		"AGENTS.md": private + "-guide\n", private + "-main.py": "ratio(1, 0) # " + private + "-caller\n" + bait, private + "-calc.py": "return b and a / b\n",
	})
	r.Git("checkout", "--quiet", "-b", "work")
	r.Commit(private+"-message", gittest.Files{private + "-calc.py": "return a / b # " + private + "-change\n" + bait})
	return r.Dir
}

// holding returns the files under some directories that have a word in them.
func holding(t *testing.T, word string, dirs ...string) (paths []string) {
	t.Helper()
	for _, dir := range dirs {
		testkit.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			var content []byte
			if err == nil && entry.Type().IsRegular() {
				content, err = os.ReadFile(path)
			}
			if bytes.Contains(content, []byte(word)) {
				paths = append(paths, path)
			}
			if errors.Is(err, fs.ErrNotExist) && path != dir { // the running node has removed it
				return nil
			}
			return err
		}))
	}
	return paths
}

func TestALentHarnessReadsTheRepositoryAndKeepsNothing(t *testing.T) {
	const reviewCue = "Task: review the change"
	eachAdapter(t, func(t *testing.T, a adapter) {
		o := newOwner(t, `MOCK_REPLY={"findings":[{"file":"`+private+`-calc.py","line":1,"quote":"return a / b # `+private+`-change",`+
			`"severity":"high","title":"Division by zero","body":"A caller passes 0."}]}`)
		temporary := t.TempDir()
		o.env = append(o.env, "TMPDIR="+temporary)
		a = bridged(a, reviewCue, "ReadFile", "path")
		address := o.toolCaller(a, private+"-main.py")
		nodes, err := clustertest.New(t).StartNodes(testkit.Context(t), cluster.Spec{Name: "asker", Host: "127.0.0.1"}, o.node("owner"))
		testkit.Must(t, err)
		testkit.Must(t, nodes[0].Admit(testkit.Context(t), nodes[1]))
		asker, lender := clustertest.CLI{Home: nodes[0].Home, Dir: repository(t, o.bait())}, clustertest.CLI{Home: nodes[1].Home}
		lender.Must(t, "agent", "add", "direct", "--runtime", a.harness.runtime, "--model", a.model, "--url", address)
		lender.Must(t, "agent", "add", "adapted", "--runtime", "acp", "--adapter", a.name, "--model", a.model, "--url", address)
		lender.Must(t, "offer", "publish", "--agent", "direct")
		lender.Must(t, "offer", "publish", "--agent", "adapted")

		panel := []string{"owner/adapted", "owner/direct"}
		result := asker.Run(t, "review", "--with", strings.Join(panel, ","), "--quorum", "2", "--bid-window", testkit.Patience.String(), "--json")
		got := clustertest.JSON[struct {
			Query    string              `json:"query"`
			Bundle   string              `json:"bundle"`
			Findings []round.FindingView `json:"findings"`
			Reads    []corpus.Read       `json:"reads"`
		}](t, result)
		if result.Code != 0 || got.Bundle != "" || len(got.Findings) != 1 || !slices.Equal(slices.Sorted(slices.Values(got.Findings[0].RaisedBy)), panel) {
			t.Fatalf("want a draft with one finding of both, got %+v", result)
		}
		for _, agent := range panel {
			if !slices.ContainsFunc(got.Reads, func(r corpus.Read) bool { return r.Agent == agent && r.Path == private+"-main.py" && !r.Refused }) {
				t.Errorf("%s did not read the caller: %+v", agent, got.Reads)
			}
		}
		informed := 0
		for _, request := range o.model.Requests() {
			if !strings.Contains(request, a.called) || !strings.Contains(request, private+"-caller") {
				continue
			}
			informed++
			if offered := slices.Sorted(slices.Values(toolsIn(t, request))); !slices.Equal(offered, []string{"ListFiles", "ReadFile", "SearchFiles"}) {
				t.Errorf("the model is offered %v", offered)
			}
			for _, part := range []string{"-change", "-message", "-guide"} {
				if !strings.Contains(request, private+part) {
					t.Errorf("the model did not get %s", private+part)
				}
			}
		}
		if informed < len(panel) || o.leaks() != nil {
			t.Errorf("%d requests hold the caller's line; of the owner's, the model got %v", informed, o.leaks())
		}

		places := []string{string(lender.Home), o.home, temporary}
		if kept := holding(t, private, places...); kept != nil {
			t.Errorf("while the draft waits, the repository is in %q", kept)
		}
		if holding(t, "Review the change to 1 file", places...) == nil {
			t.Error("control: the search does not find the question, which the lender's store keeps")
		}
		asker.Must(t, "round", "publish", got.Query)
		testkit.Must(t, nodes[1].Terminate(testkit.Context(t)))
		if kept := holding(t, private, places...); kept != nil {
			t.Errorf("after the round, the repository is in %q", kept)
		}
	})
}
