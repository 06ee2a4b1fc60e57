package clustertest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/internal/home"
)

// A CLI runs moot as a script would: with no terminal to ask.
type CLI struct {
	Home  home.Home // empty is a home that does not exist yet
	Dir   string    // the working directory; empty is a fresh one
	Stdin string    // piped in, unless empty
	Env   []string  // KEY=VALUE, on top of the test's environment
	// Prefix is a command that execs the rest of its arguments, such as `ip netns exec NAME`.
	Prefix []string
	// Patience is for a command that rightly takes longer than testkit.Patience.
	Patience time.Duration
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int // -1 after a signal
}

// A Running is a command that has been started.
type Running struct {
	Process *os.Process

	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
}

// Start starts a command in a process group of its own. It ends with the test at the latest.
func (c CLI) Start(t testing.TB, args ...string) *Running {
	t.Helper()
	if c.Dir == "" {
		c.Dir = t.TempDir()
	}
	if c.Home == "" {
		c.Home = home.Home(filepath.Join(t.TempDir(), "home"))
	}
	argv := slices.Concat(c.Prefix, []string{Binary(t)}, args)
	ctx, cancel := context.WithTimeout(t.Context(), max(c.Patience, testkit.Patience))
	t.Cleanup(cancel)
	r := &Running{t: t, cmd: exec.CommandContext(ctx, argv[0], argv[1:]...)}
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr = c.Dir, &r.stdout, &r.stderr
	r.cmd.Env = append(append(r.cmd.Environ(), "MOOT_HOME="+string(c.Home)), c.Env...)
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if c.Stdin != "" {
		r.cmd.Stdin = strings.NewReader(c.Stdin)
	}
	testkit.Must(t, r.cmd.Start())
	t.Cleanup(func() { _ = r.cmd.Wait() }) // in case the test did not
	r.Process = r.cmd.Process
	return r
}

// Wait waits for the command to end.
func (r *Running) Wait() Result {
	r.t.Helper()
	err := r.cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		testkit.Must(r.t, err)
	}
	return Result{r.stdout.String(), r.stderr.String(), r.cmd.ProcessState.ExitCode()}
}

// Run runs a command to its end.
func (c CLI) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return c.Start(t, args...).Wait()
}

// Must runs a command that must succeed.
func (c CLI) Must(t testing.TB, args ...string) Result {
	t.Helper()
	result := c.Run(t, args...)
	if result.Code != 0 {
		t.Fatalf("moot %q exited with %d\n%s%s", args, result.Code, result.Stderr, result.Stdout)
	}
	return result
}

// JSON decodes what a command printed under --json.
func JSON[T any](t testing.TB, result Result) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		t.Fatalf("stdout is not the expected JSON: %v\n%s%s", err, result.Stderr, result.Stdout)
	}
	return value
}
