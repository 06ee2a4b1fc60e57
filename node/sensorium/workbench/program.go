package workbench

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"moot/internal/refusal"
	"moot/internal/sandbox"
)

// guardScript kills a session once told to, or a second after its input ends.
// Only the node holds that pipe, so the kernel ends it however the node dies.
// The hang-up alone would spare a program that ignores it. Where there is no
// /proc, only the program's own process group is found.
const guardScript = `trap '' HUP INT TERM
read -r session || exit
read -r now || sleep 1
kill -s KILL -- "-$session"
for stat in /proc/[0-9]*/stat; do
	read -r line <"$stat" || continue
	set -- ${line##*) }
	[ "$4" = "$session" ] && kill -s KILL -- "-$3"
done`

// A program leads a session of its own on a pseudo-terminal.
type program struct {
	pty      *os.File
	isolated bool
	kill     func()
	end      func() error // waits until the whole session has ended
}

func startProgram(spec Spec) (*program, error) {
	if info, err := os.Stat(cmp.Or(spec.Dir, ".")); err != nil || !info.IsDir() {
		return nil, ErrStart.Because("%q is not a directory", spec.Dir)
	}
	spec.Env = environment(spec.Env)
	path, err := find(spec, spec.Env)
	if err != nil {
		return nil, err
	}
	blocking, tty, err := pty.Open()
	if err != nil {
		return nil, ErrStart.Because("there is no terminal to be had: %v", err)
	}
	defer blocking.Close()
	defer tty.Close()
	p := &program{isolated: spec.Confine != nil}
	if p.pty, err = interruptible(blocking); err != nil {
		return nil, err
	}
	start := p.startFree
	if p.isolated {
		start = p.startConfined
	}
	if err = p.resize(spec.Rows, spec.Cols); err == nil {
		err = start(spec, path, tty)
	}
	if err != nil {
		p.hangUp()
		return nil, err
	}
	return p, nil
}

func (p *program) startFree(spec Spec, path string, tty *os.File) error {
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.Env, guard.Dir = []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}, "/"
	guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return err
	}
	if err := guard.Start(); err != nil {
		return err
	}
	dismissGuard := func() { _, _ = lifeline.Close(), guard.Wait() }
	cmd := &exec.Cmd{
		Path: path, Args: spec.Command, Dir: spec.Dir, Env: spec.Env, Stdin: tty, Stdout: tty, Stderr: tty,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	}
	if err := cmd.Start(); err != nil {
		dismissGuard()
		return ErrStart.Because("%q cannot be started: %v", spec.Command[0], err)
	}
	_, _ = io.WriteString(lifeline, strconv.Itoa(cmd.Process.Pid)+"\n")
	p.kill = func() { _ = cmd.Process.Kill() }
	p.end = func() error {
		defer dismissGuard()
		err := cmd.Wait()
		_, _ = io.WriteString(lifeline, "now\n")
		return err
	}
	return nil
}

func (p *program) startConfined(spec Spec, path string, tty *os.File) error {
	if !filepath.IsAbs(path) {
		path = filepath.Join(spec.Dir, path)
	}
	ctx, kill := context.WithCancel(context.Background())
	process, err := sandbox.Start(ctx, sandbox.Spec{
		Policy: *spec.Confine, Command: append([]string{path}, spec.Command[1:]...), Dir: spec.Dir, Env: sandbox.Inherit(spec.Env),
		Stdin: tty, Stdout: tty, Stderr: tty, Terminal: true,
	})
	if p.kill, p.end = kill, process.Wait; errors.Is(err, sandbox.ErrNoIsolation) {
		return refusal.From(refusal.Workbench, err).Then("share it without --isolate, or see `moot doctor`")
	} else if errors.Is(err, sandbox.ErrStart) {
		return ErrStart.Because("%s", refusal.From(refusal.Workbench, err).Message)
	}
	return err
}

// environment describes the emulator in place of the caller's own terminal.
func environment(given []string) []string {
	env := slices.DeleteFunc(slices.Clone(given), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"TERM", "TERMCAP", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "LINES", "COLUMNS"}, name)
	})
	// Of two entries with one name, the later counts.
	return slices.Concat([]string{"PATH=" + os.Getenv("PATH")}, env, []string{"TERM=xterm-256color"})
}

// find looks a command up as the caller's shell would, not by the node's PATH.
func find(spec Spec, env []string) (string, error) {
	if len(spec.Command) == 0 {
		return "", ErrStart.Because("there is no command to run")
	}
	name := spec.Command[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	var dirs []string
	for _, entry := range env {
		if list, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs = filepath.SplitList(list)
		}
	}
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(spec.Dir, dir)
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", ErrStart.Because("there is no program %q in your PATH", name)
}

// interruptible returns a copy of file that obeys deadlines and Close. Package
// pty leaves its file in blocking mode, which does neither.
func interruptible(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

// wait returns the exit status, once the whole session has been killed.
func (p *program) wait() int {
	failed, ok := errors.AsType[*exec.ExitError](p.end())
	if !ok {
		return 0
	}
	if status, ok := failed.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return failed.ExitCode()
}

func (p *program) hangUp() { _ = p.pty.Close() }

func (p *program) resize(rows, cols int) error {
	return p.control(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(rows), Col: uint16(cols)})
	})
}

func (p *program) signal(signal syscall.Signal) error {
	return p.control(func(fd int) error {
		group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		if err != nil || group <= 1 { // to kill, 0 would mean the node's own group
			return ErrEnded
		}
		return unix.Kill(-group, signal)
	})
}

func (p *program) control(use func(fd int) error) (err error) {
	conn, closed := p.pty.SyscallConn()
	if closed != nil || conn.Control(func(fd uintptr) { err = use(int(fd)) }) != nil {
		return ErrEnded
	}
	return err
}
