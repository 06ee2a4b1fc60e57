package acceptance_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
)

// processesIn returns the command lines that name something in dir. A process
// that has died has none, even before it is reaped.
func processesIn(t *testing.T, dir string) (found []string) {
	t.Helper()
	all, err := exec.Command(testkit.Program(t, "ps"), "-Aww", "-o", "args=").Output()
	testkit.Must(t, err)
	for line := range strings.Lines(string(all)) {
		if strings.Contains(line, dir+"/") {
			found = append(found, line)
		}
	}
	return found
}

// A scratch is a temporary directory for throwaway nodes, which shows what they leave behind.
type scratch struct {
	t   *testing.T
	dir string
}

func newScratch(t *testing.T) scratch { return scratch{t, t.TempDir()} }

func (s scratch) cli() clustertest.CLI {
	return clustertest.CLI{Dir: s.t.TempDir(), Env: []string{"TMPDIR=" + s.dir}}
}

func (s scratch) leftovers() []string {
	left := processesIn(s.t, s.dir)
	entries, err := os.ReadDir(s.dir)
	testkit.Must(s.t, err)
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	return left
}

func (s scratch) requireClean() {
	s.t.Helper()
	if left := s.leftovers(); len(left) > 0 {
		s.t.Errorf("left behind: %q", left)
	}
}

func TestASignalLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	const starting, joining = "a/node.log", "relay/relay-port"
	for name, c := range map[string]struct {
		once   string // this file exists
		signal syscall.Signal
		group  bool // as from a terminal
	}{
		"Ctrl-C while starting": {starting, syscall.SIGINT, true},
		"Ctrl-C while joining":  {joining, syscall.SIGINT, true},
		"Ctrl-C in the round":   {"c/notes", syscall.SIGINT, true},
		"SIGTERM":               {joining, syscall.SIGTERM, false},
		"SIGKILL":               {joining, syscall.SIGKILL, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.signal == syscall.SIGKILL && runtime.GOOS != "linux" {
				t.Skip("only Linux ends a killed parent's children")
			}
			s := newScratch(t)
			var result clustertest.Result
			// The demo is quick, and on a busy machine it may finish first.
			testkit.Eventually(t, "a demo that the signal catches", func() bool {
				cli := s.cli()
				demo := cli.Start(t, "demo", "--json")
				testkit.Eventually(t, c.once, func() bool {
					reached, _ := filepath.Glob(filepath.Join(s.dir, "*", c.once))
					_, err := os.Stat(filepath.Join(cli.Dir, "moot-answer.json"))
					return len(reached) > 0 || err == nil
				})
				target := demo.Process.Pid
				if c.group {
					target = -target
				}
				_ = syscall.Kill(target, c.signal) // not yet reaped, so the id is still its own
				result = demo.Wait()
				return !strings.Contains(result.Stdout, `"answer"`)
			})
			if c.signal == syscall.SIGKILL {
				testkit.Eventually(t, "the processes and homes to go", func() bool { return len(s.leftovers()) == 0 })
				return
			}
			if result.Code != 1 || !strings.Contains(result.Stdout, `"code":"interrupted"`) {
				t.Errorf("%+v", result)
			}
			s.requireClean()
		})
	}
}
