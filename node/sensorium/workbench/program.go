package workbench

import (
	"cmp"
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
	cmd      *exec.Cmd
	pty      *os.File
	guard    *exec.Cmd
	lifeline io.WriteCloser
	launch   sandbox.Launch // zero unless confined
}

func startProgram(spec Spec) (_ *program, err error) {
	if info, err := os.Stat(cmp.Or(spec.Dir, ".")); err != nil || !info.IsDir() {
		return nil, ErrStart.Because("%q is not a directory", spec.Dir)
	}
	env := environment(spec.Env)
	path, err := find(spec, env)
	if err != nil {
		return nil, err
	}
	p := &program{
		cmd:   &exec.Cmd{Path: path, Args: spec.Command, Dir: spec.Dir, Env: env},
		guard: exec.Command("/bin/sh", "-c", guardScript),
	}
	if spec.Confine != nil {
		if err := p.confine(*spec.Confine); err != nil {
			return nil, err
		}
		defer func() {
			if err != nil {
				_ = p.launch.Close()
			}
		}()
	}
	p.guard.Env, p.guard.Dir = []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}, "/"
	p.guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if p.lifeline, err = p.guard.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.guard.Start(); err != nil {
		return nil, err
	}
	blocking, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: uint16(spec.Rows), Cols: uint16(spec.Cols)})
	if err != nil {
		p.dismissGuard()
		return nil, ErrStart.Because("%q cannot be started: %v", spec.Command[0], err)
	}
	defer blocking.Close()
	_, _ = io.WriteString(p.lifeline, strconv.Itoa(p.cmd.Process.Pid)+"\n")
	if p.pty, err = interruptible(blocking); err != nil {
		_ = p.cmd.Process.Kill()
		p.wait()
		return nil, err
	}
	return p, nil
}

// confine starts the program under a policy, with a home of its own in place of the one it cannot read.
func (p *program) confine(policy sandbox.Policy) (err error) {
	if sandbox.Available() == sandbox.None {
		return sandbox.ErrNoIsolation
	}
	path := p.cmd.Path
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.cmd.Dir, path)
	}
	env := slices.DeleteFunc(p.cmd.Env, func(entry string) bool {
		return strings.HasPrefix(entry, "HOME=") || strings.HasPrefix(entry, "TMPDIR=") || strings.HasPrefix(entry, "XDG_")
	})
	if p.launch, err = sandbox.Prepare(policy, append([]string{path}, p.cmd.Args[1:]...), env); err == nil {
		p.cmd.Path, p.cmd.Args, p.cmd.Env = p.launch.Command[0], p.launch.Command, p.launch.Env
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
	_ = p.cmd.Wait() // the status says how it ended
	_, _ = io.WriteString(p.lifeline, "now\n")
	p.dismissGuard()
	_ = p.launch.Close() // at worst a temporary folder stays
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *program) dismissGuard() {
	_ = p.lifeline.Close()
	_ = p.guard.Wait()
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
