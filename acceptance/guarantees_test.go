package acceptance_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
)

func TestEachGuaranteeNamesATestThatExists(t *testing.T) {
	t.Parallel()
	docs := filepath.Join(testkit.Root(), "docs")
	page, err := os.ReadFile(filepath.Join(docs, "guarantees.md"))
	testkit.Must(t, err)
	name, definition := regexp.MustCompile(`\b(?:Test|Fuzz)[A-Z]\w+`), regexp.MustCompile(`^\[(\w+)\]: (\S+_test\.go)`)
	named, files := map[string]bool{}, map[string]string{}
	for line := range strings.Lines(string(page)) {
		if link := definition.FindStringSubmatch(line); link != nil {
			files[link[1]] = link[2]
			continue
		}
		tests := name.FindAllString(line, -1)
		if strings.HasPrefix(line, "| ") && !strings.HasSuffix(line, "| Shown by |\n") && len(tests) == 0 {
			t.Errorf("no test shows %s", line)
		}
		for _, test := range tests {
			named[test] = true
		}
	}
	for test := range named {
		source, err := os.ReadFile(filepath.Join(docs, files[test]))
		if err != nil || !strings.Contains(string(source), "\nfunc "+test+"(") {
			t.Errorf("%s is not in the file that the page links it to, %q", test, files[test])
		}
	}
	if len(named) == 0 || len(named) != len(files) {
		t.Errorf("the page names %d tests and links %d", len(named), len(files))
	}
}

func TestHomesArePrivateAndLogsAndRelaysKeepNoContent(t *testing.T) {
	t.Parallel()
	const secret = "CONTENT-3d71"
	o, err := clustertest.New(t).StartOutbound(testkit.Context(t), 1, "ana", "bo")
	testkit.Must(t, err)
	ana, bo, relay := o.Nodes[0], o.Nodes[1], o.Relays[0]
	for _, n := range o.Nodes {
		config, err := os.ReadFile(n.Home.Config())
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(n.Home.Config(), append([]byte("log_level = 'debug'\n"), config...), 0o600))
		testkit.Must(t, os.Chmod(string(n.Home), 0o755))
		testkit.Must(t, n.Restart(testkit.Context(t)))
	}
	room := office{t: t, ana: ana, room: "dev", dir: t.TempDir()}
	on(ana).Must(t, "room", "create", room.room)
	room.agent(bo, "echo", "echo "+secret)
	room.say(ana, "@echo "+secret)
	room.messages(ana, 2)
	on(bo).Must(t, "offer", "publish", "--agent", "echo")
	on(ana).Must(t, "ask", secret, "--with", "bo/echo", "--yes", "--bid-window", testkit.Patience.String())

	for _, n := range o.Nodes {
		run, err := n.Home.Running()
		testkit.Must(t, err)
		if status := clustertest.Call(t, n, api.GetStatus, none); !strings.HasPrefix(status.API, "http://127.0.0.1:") {
			t.Errorf("%s's API is at %s", n.Name, status.API)
		}
		for _, marker := range []string{secret, run.Token} {
			if found := holding(t, n, marker); len(found) == 0 || slices.Contains(found, n.Home.Log()) {
				t.Errorf("want %s in %s's home and not in its log, got %q", marker, n.Name, found)
			}
		}
		if info, err := os.Stat(string(n.Home)); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s's home is open to others: %v, %v", n.Name, info.Mode(), err)
		}
	}
	if files := filesOf(t, relay.Process); !slices.Equal(files, []string{"node.log", "relay-key.json", "relay-port"}) {
		t.Errorf("the relay keeps %q", files)
	}
}

func filesOf(t *testing.T, p *cluster.Process) (files []string) {
	t.Helper()
	testkit.Must(t, fs.WalkDir(os.DirFS(string(p.Home)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}
