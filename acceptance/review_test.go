package acceptance_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/corpus"
	"moot/node/federation"
	"moot/node/round"
)

type askResult struct {
	Query   string               `json:"query"`
	State   corpus.State         `json:"state"`
	Answer  string               `json:"answer"`
	Bundle  string               `json:"bundle"`
	Panel   []round.PanelistView `json:"panel"`
	Skipped []round.Skipped      `json:"skipped"`
}

func on(n *cluster.Node) clustertest.CLI { return clustertest.CLI{Home: n.Home} }

// holding returns the files in a home that hold a marker, after reading every byte.
func holding(t *testing.T, n *cluster.Node, marker string) (paths []string) {
	t.Helper()
	testkit.Must(t, filepath.WalkDir(string(n.Home), func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) && path != string(n.Home) { // a running node has removed it
			return nil
		}
		if bytes.Contains(content, []byte(marker)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestAReviewReachesThePanelAndStaysOutOfEveryHome(t *testing.T) {
	t.Parallel()
	const (
		question = "review this, QUESTION-5e1b"
		secret   = "ATTACHED-7f3a"
		diff     = "--- a/key.go\n+++ b/key.go\n@@ -1 +1 @@\n-const key = \"\"\n+const key = \"" + secret + "\"\n"
		verdict  = "DRAFTED-0c9d"
	)
	nodes := clustertest.Nodes(t, "a", "b", "c", "absent")
	a, b, c, absent := nodes[0], nodes[1], nodes[2], nodes[3]
	says := map[*cluster.Node]string{a: verdict, b: "TURN-OF-B-41c2", c: "TURN-OF-C-98e6", absent: "never heard"}
	models := map[*cluster.Node]*clustertest.Model{}
	for _, n := range nodes {
		models[n] = clustertest.StartModel(t, "MOCK_REPLY="+says[n])
		on(n).Must(t, "agent", "add", "model", "--runtime", "openai", "--url", models[n].URL, "--model", "mock")
		if n != a {
			on(n).Must(t, "join", clustertest.JSON[federation.Invitation](t, on(a).Must(t, "invite", "--json")).Ticket)
			on(n).Must(t, "offer", "publish", "--agent", "model", "--topic", "code-review")
		}
	}
	on(absent).Must(t, "down")

	// The bid window outlasts the test's patience, so the round cannot be waiting for it.
	r := clustertest.JSON[askResult](t, clustertest.CLI{Home: a.Home, Stdin: diff}.Must(t,
		"ask", question, "--method", "debate", "--yes", "--chair", "model", "--bid-window", (2*testkit.Patience).String(), "--json"))
	if r.State != corpus.StateSatisfied || r.Answer != verdict || len(r.Panel) != 2 {
		t.Fatalf("%+v", r)
	}
	if len(r.Skipped) != 1 || r.Skipped[0].Provider != absent.Name || r.Skipped[0].Reason == "" || len(models[absent].Prompts()) > 1 {
		t.Errorf("want the absent provider skipped, got %+v", r.Skipped)
	}
	clustertest.CLI{}.Must(t, "verify", r.Bundle, "--federation", string(a.Status.Federation))

	for n, other := range map[*cluster.Node]*cluster.Node{b: c, c: b} {
		prompts := models[n].Prompts()[1:] // after the offer's probe
		if len(prompts) != 2 {
			t.Fatalf("%s made %d model calls, not an answer and a critique", n.Name, len(prompts))
		}
		requireAll(t, prompts[0], question, secret)
		requireAll(t, prompts[1], question, secret, says[other])
		if strings.Contains(prompts[0], says[other]) {
			t.Errorf("%s did not answer independently", n.Name)
		}
	}
	requireAll(t, strings.Join(models[a].Prompts(), ""), says[b], says[c])

	// A killed node has tidied and compressed nothing, so whatever it wrote is there to find.
	for _, n := range []*cluster.Node{a, b, c} {
		if n.Kill(); len(holding(t, n, question)) == 0 {
			t.Errorf("the scan is blind: it misses the question, which %s keeps", n.Name)
		}
	}
	for _, n := range nodes {
		for _, marker := range []string{secret, says[b], says[c]} {
			if paths := holding(t, n, marker); len(paths) > 0 {
				t.Errorf("%s is in %q", marker, paths)
			}
		}
	}
}
