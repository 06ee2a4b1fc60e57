package process_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/node/inquirium/process"
)

// spec runs a script whose background child holds the named pipe open, so the
// pipe ends exactly when that child has died.
func spec(pipe, then string) process.Spec {
	script := `exec 3>"$0"; sh -c 'trap "" TERM; exec sleep 600' & ` + then
	return process.Spec{Argv: []string{process.Shell, "-c", script, pipe}, Scratch: filepath.Dir(pipe)}
}

func newPipe(t *testing.T) string {
	pipe := filepath.Join(t.TempDir(), "pipe")
	testkit.Must(t, syscall.Mkfifo(pipe, 0o600))
	return pipe
}

// outlives fails if the script's child is alive after end.
func outlives(t *testing.T, pipe string, end func()) {
	f, err := os.Open(pipe)
	testkit.Must(t, err)
	defer f.Close()
	end()
	guard := time.AfterFunc(testkit.Patience, func() { panic("a child process was left behind") })
	defer guard.Stop()
	_, err = io.ReadAll(f)
	testkit.Must(t, err)
}

func TestNothingIsLeftBehind(t *testing.T) {
	for name, then := range map[string]string{"on exit": "touch litter", "on cancel": "wait"} {
		t.Run(name, func(t *testing.T) {
			pipe := newPipe(t)
			ctx, cancel := context.WithCancel(testkit.Context(t))
			defer cancel()
			p, err := process.Start(ctx, spec(pipe, then))
			testkit.Must(t, err)
			outlives(t, pipe, func() {
				if then == "wait" {
					cancel()
				}
			})
			testkit.Must(t, p.Close())
			if left, _ := os.ReadDir(filepath.Dir(pipe)); len(left) != 1 {
				t.Errorf("left %v", left)
			}
		})
	}
}

func TestTheGroupDiesWithTheNode(t *testing.T) {
	if pipe := os.Getenv("NODE_PIPE"); pipe != "" {
		p, err := process.Start(t.Context(), spec(pipe, "wait"))
		testkit.Must(t, err)
		_, err = p.Wait()
		t.Fatalf("was not killed: %v", err)
	}
	pipe := newPipe(t)
	node := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	node.Env = append(os.Environ(), "NODE_PIPE="+pipe)
	testkit.Must(t, node.Start())
	outlives(t, pipe, func() { _, _ = node.Process.Kill(), node.Wait() })
}
