package workbench_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"moot/acceptance/testkit"
	"moot/node/sensorium/workbench"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, script string) *workbench.Terminal {
	t.Helper()
	term, err := workbench.Start(workbench.Spec{Command: []string{"sh", "-c", script}}, func() {})
	testkit.Must(t, err)
	t.Cleanup(term.Close)
	return term
}

func shows(t *testing.T, term *workbench.Terminal, text string) {
	t.Helper()
	testkit.Eventually(t, text, func() bool { return strings.Contains(strings.Join(term.Screen().Text(), "\n"), text) })
}

func TestProgramHasATerminal(t *testing.T) {
	term := start(t, `echo $TERM; read line; stty size; stty raw -echo; printf '\033[5;7H\033[6n'; head -c 6 | tr '\033' E; exit 3`)
	shows(t, term, "xterm-256color")
	testkit.Must(t, term.Resize(10, 40))
	testkit.Must(t, term.Write(t.Context(), []byte("\r")))
	if exit := term.Exit(); exit != 3 {
		t.Fatalf("exit %d", exit)
	}
	shows(t, term, "10 40")
	shows(t, term, "E[5;7R")
	for _, err := range []error{term.Write(t.Context(), []byte("x")), term.Resize(5, 5), term.Signal(syscall.SIGINT)} {
		if !errors.Is(err, workbench.ErrEnded) {
			t.Errorf("after the end: %v", err)
		}
	}
}

func TestCommandIsFoundAsTheCallerWould(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "mine"), []byte("#!/bin/sh\necho $WORD *"), 0o700))
	spec := workbench.Spec{Command: []string{"mine"}, Dir: dir, Env: []string{"WORD=here", "PATH=" + dir}}
	term, err := workbench.Start(spec, func() {})
	testkit.Must(t, err)
	defer term.Close()
	shows(t, term, "here mine")

	spec.Env = nil
	if _, err := workbench.Start(spec, func() {}); !errors.Is(err, workbench.ErrStart) {
		t.Fatalf("not in PATH: %v", err)
	}
}

func TestWriteToADeafProgramEndsWithItsContext(t *testing.T) {
	term := start(t, "stty raw; echo ready; exec sleep 600")
	shows(t, term, "ready")
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error, 1)
	go func() { failed <- term.Write(ctx, bytes.Repeat([]byte("x"), 1<<20)) }()
	shows(t, term, "xxx")
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	testkit.Must(t, term.Signal(syscall.SIGTERM))
	if exit := term.Exit(); exit != 128+int(syscall.SIGTERM) {
		t.Fatalf("exit %d", exit)
	}
}

func TestCloseEndsJobsThatIgnoreTheHangUp(t *testing.T) {
	ps := testkit.Program(t, "ps")
	term := start(t, "trap '' HUP; set -m; sleep 600 & echo $!; echo ready; wait")
	shows(t, term, "ready")
	job, err := strconv.Atoi(term.Screen().Text()[0])
	testkit.Must(t, err)
	term.Close()
	testkit.Eventually(t, "the job's end", func() bool {
		state, _ := exec.Command(ps, "-o", "stat=", "-p", strconv.Itoa(job)).Output()
		return len(state) == 0 || state[0] == 'Z'
	})
}

func TestOnlyKeystrokesCount(t *testing.T) {
	for input, want := range map[string]bool{"a": true, "\x1b": true, "\x1b[A": true, "\x1b[Ia": true, "\x1b[O\x1b[<35;4;5M": false} {
		if workbench.IsKeystroke([]byte(input)) != want {
			t.Errorf("%q: want %v", input, want)
		}
	}
}
