package acceptance_test

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/demo"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/corpus/bundle"
)

type process struct {
	Name    string    `json:"name"`
	Node    string    `json:"node"`
	URL     string    `json:"url"`
	Address string    `json:"address"`
	PID     int       `json:"pid"`
	Home    home.Home `json:"home"`
}

type demoResult struct {
	Answer     string          `json:"answer"`
	Bundle     string          `json:"bundle"`
	Federation string          `json:"federation"`
	Network    cluster.Profile `json:"network"`
	Nodes      []process       `json:"nodes"`
	Relay      process         `json:"relay"`
	RoomRelay  string          `json:"room_relay"`
}

func requireAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestTheDemoHoldsAWholeRound(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	cli := s.cli()
	cli.Home = home.Home(filepath.Join(s.dir, "own")) // which the demo must not touch
	r := clustertest.JSON[demoResult](t, cli.Must(t, "demo", "--json"))
	s.requireClean()

	requireAll(t, r.Answer, "hardly drink", "excrete the salt", "freshwater-fish.md:", "sea-fish.md:", "b/reader", "c/reader")
	if strings.Count(r.Answer, ".md:") != 2 {
		t.Errorf("the answer quotes unrelated notes:\n%s", r.Answer)
	}
	if r.Relay.URL == "" || r.RoomRelay != r.Relay.URL {
		t.Errorf("the room was on %q, not on the relay process %q", r.RoomRelay, r.Relay.URL)
	}
	wantNetwork, wantHosts := cluster.MultiAddress, []string{"127.0.0.1", "127.0.0.2", "127.0.0.3"}
	if wantNetwork.Check() != nil {
		wantNetwork, wantHosts = cluster.SingleAddress, slices.Repeat(wantHosts[:1], 3)
	}
	var hosts []string
	pids, keys := map[int]bool{r.Relay.PID: true}, map[string]bool{}
	for _, n := range r.Nodes {
		host, _, _ := net.SplitHostPort(n.Address)
		hosts, pids[n.PID], keys[n.Node] = append(hosts, host), true, true
	}
	if r.Network != wantNetwork || !slices.Equal(hosts, wantHosts) || len(pids) != 4 || len(keys) != 3 {
		t.Errorf("%+v", r)
	}
	report := clustertest.JSON[bundle.Report](t, cli.Must(t, "verify", "moot-answer.json", "--federation", r.Federation, "--json"))
	if report.Answer != r.Answer || report.Question != demo.Question || len(report.Turns) != 2 || filepath.Base(r.Bundle) != "moot-answer.json" {
		t.Errorf("%s holds %+v", r.Bundle, report)
	}
}

func TestTheDemoTellsItsStory(t *testing.T) {
	t.Parallel()
	result := clustertest.CLI{}.Must(t, "demo", "Why is the sky blue?", "--single-address", "--out", "my answer.json")
	requireAll(t, result.Stdout, "scatters", "sky.md:")
	requireAll(t, result.Stderr, string(cluster.SingleAddress), "no federation test", "bid ", "b/reader answers", "c/reader answers",
		"verifies offline", "/my answer.json'", "agent add")
}

// keep runs a demo that stays, until the test ends.
func keep(t *testing.T, cli clustertest.CLI, args ...string) (demoResult, clustertest.Result) {
	t.Helper()
	dir := t.TempDir()
	result := cli.Must(t, append([]string{"demo", "--json", "--keep", dir}, args...)...)
	r := clustertest.JSON[demoResult](t, result)
	t.Cleanup(func() {
		for _, p := range append(r.Nodes, r.Relay) {
			if slices.ContainsFunc(processesIn(t, dir), func(line string) bool { return strings.Contains(line, string(p.Home)+" ") }) {
				_ = syscall.Kill(p.PID, syscall.SIGKILL)
			}
		}
		testkit.Eventually(t, "the kept processes to end", func() bool { return len(processesIn(t, dir)) == 0 })
	})
	return r, result
}

func TestAKeptDemoCanBeUsedAndStopped(t *testing.T) {
	t.Parallel()
	r, result := keep(t, clustertest.CLI{})
	dir := filepath.Dir(string(r.Relay.Home))
	requireRefusal(t, clustertest.CLI{}.Run(t, "demo", "--json", "--keep", dir), cluster.ErrHomes)

	requireAll(t, clustertest.CLI{Home: r.Nodes[0].Home}.Must(t, "ask", "What causes the tides?", "--yes", "--bid-window", testkit.Patience.String()).Stdout, "Moon", "tides.md:")

	requireAll(t, result.Stderr, fmt.Sprint("kill ", r.Relay.PID))
	testkit.Must(t, syscall.Kill(r.Relay.PID, syscall.SIGTERM))
	for _, n := range r.Nodes {
		requireAll(t, result.Stderr, n.Home.Path()+" down")
		clustertest.CLI{Home: n.Home}.Must(t, "down")
	}
	testkit.Eventually(t, "everything to stop", func() bool { return len(processesIn(t, dir)) == 0 })
}

func TestTheDemoSharesOnlyTheTextOfAFolder(t *testing.T) {
	t.Parallel()
	const fact = "The lighthouse lamp is cleaned every Tuesday."
	outside := writeTree(t, map[string]string{"secret.md": fact})
	dir := writeTree(t, map[string]string{
		"guide/upkeep/lamp.md": "\ufeff# Upkeep\r\n\r\n" + fact + "\r\n",
		"boats.md":             "Boats moor on the east side.",
		"visits.md":            "Visitors come in summer.",
		".private.md":          fact,
		".git/notes.md":        fact,
		"lamp.bin":             strings.Repeat("\x00\x01", 64) + fact,
		"huge.txt":             strings.Repeat(fact+"\n", 1<<15),
		"moot-answer.json":     fact, // from an earlier run
	})
	testkit.Must(t, os.Symlink(outside, filepath.Join(dir, "linked")))
	testkit.Must(t, os.Symlink(filepath.Join(outside, "secret.md"), filepath.Join(dir, "linked.md")))
	testkit.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe.md"), 0o600))

	r, _ := keep(t, clustertest.CLI{Dir: dir}, "When is the lighthouse lamp cleaned?", "--notes", ".")
	requireAll(t, r.Answer, fact, "guide/upkeep/lamp.md:3")
	for i, want := range [][]string{{"boats.md", "visits.md"}, {"guide/upkeep/lamp.md"}} {
		var share []string
		provider := r.Nodes[1+i]
		testkit.Must(t, fs.WalkDir(os.DirFS(provider.Home.Path("notes")), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				share = append(share, path)
			}
			return err
		}))
		if !slices.Equal(share, want) {
			t.Errorf("%s has %q, not %q", provider.Name, share, want)
		}
	}
}

func TestTheDemoRefusesUnusableNotes(t *testing.T) {
	t.Parallel()
	dir := writeTree(t, map[string]string{"file.md": "Text.", "opaque/.hidden": "Text.", "opaque/binary": "\x00", "opaque/blank.md": "\n"})
	for _, notes := range []string{t.TempDir(), filepath.Join(dir, "missing"), filepath.Join(dir, "file.md"), filepath.Join(dir, "opaque")} {
		s := newScratch(t)
		requireRefusal(t, s.cli().Run(t, "demo", "--json", "--notes", notes), demo.ErrNotes)
		s.requireClean()
	}
}
