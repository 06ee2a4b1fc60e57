// Package process runs a runtime's program so that it sees little and leaves
// nothing: an empty private working directory, an allow-listed environment,
// and a process group that ends with the call, or with the node. Send and Lines
// hold a conversation with it, a line at a time.
//
// Without Spec.Confine that is only hygiene: the program runs as the node's
// user, and one that starts a session of its own leaves the group.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"moot/internal/sandbox"
)

// Shell is the POSIX shell, on Linux and macOS alike.
const Shell = "/bin/sh"

// Quote makes s one word of a line for the shell.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Pasteable quotes s, if need be, for a command that a reader may paste.
func Pasteable(s string) string {
	if needsNoQuotes.MatchString(s) {
		return s
	}
	return Quote(s)
}

// guardScript leads the group, and kills it when its input ends. Only the node
// holds that pipe, so the kernel ends it however the node dies. A parent-death
// signal would reach one process of the group, and only on Linux.
const guardScript = `trap '' HUP INT TERM; read line; kill -s KILL 0`

// lastWords is how long standard error is still read once the program has been
// killed. The pipe ends sooner, unless a process that left the group holds it.
const lastWords = time.Second

// A Spec says what to run.
type Spec struct {
	Argv    []string
	Dir     string   // the working directory, which is left as it is
	Scratch string   // without Dir: where an empty one is made for this run
	Pass    []string // names of further variables to take from the node's environment
	Set     []string // NAME=value, overriding the node's
	Confine *sandbox.Policy
}

// A Process is a running program with everything that it starts.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.Reader

	ctx     context.Context
	cancel  context.CancelFunc
	dir     string        // to remove, if we made it
	sent    chan struct{} // closed once all that was sent so far is written
	files   []*os.File    // our ends of the pipes
	guard   *exec.Cmd
	workers sync.WaitGroup
	exited  chan struct{}
	exit    error // set before exited closes
	drained chan struct{}
	stderr  tail // complete once drained closes
}

// Start runs a program until it exits or ctx ends. The caller must Close it.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	p := &Process{exited: make(chan struct{}), drained: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancel(ctx)
	if err := p.start(spec); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", spec.Argv[0], err), p.Close())
	}
	return p, nil
}

func (p *Process) start(spec Spec) (err error) {
	if spec.Dir == "" {
		if p.dir, err = os.MkdirTemp(spec.Scratch, "run-"); err != nil {
			return err
		}
		spec.Dir = p.dir
	}
	// The pipes are ours and not exec's, whose Wait would go on for as long as
	// any stray child holds one open.
	var theirs [4]*os.File // lifeline, stdin, stdout, stderr
	for i := range theirs {
		read, write, err := os.Pipe()
		if err != nil {
			return err
		}
		ours := read
		if theirs[i] = write; i < 2 {
			ours, theirs[i] = write, read
		}
		defer theirs[i].Close()
		p.files = append(p.files, ours)
	}
	wait, err := p.launch(spec, theirs[0], theirs[1], theirs[2], theirs[3])
	if err != nil {
		return err
	}
	p.Stdin, p.Stdout = p.files[1], p.files[2]
	p.workers.Go(func() {
		p.exit = wait()
		close(p.exited)
	})
	p.workers.Go(func() {
		_, _ = io.Copy(&p.stderr, p.files[3]) // ends with the pipe, either way
		close(p.drained)
	})
	p.workers.Go(func() {
		<-p.ctx.Done()
		closeAll(p.files[:3])
		_ = p.files[3].SetReadDeadline(time.Now().Add(lastWords))
	})
	return nil
}

// launch starts the program, which is killed when p.ctx ends.
func (p *Process) launch(spec Spec, lifeline, stdin, stdout, stderr *os.File) (wait func() error, err error) {
	if spec.Confine != nil {
		confined, err := sandbox.Start(p.ctx, sandbox.Spec{
			Policy: *spec.Confine, Command: spec.Argv, Dir: spec.Dir, Stdin: stdin, Stdout: stdout, Stderr: stderr,
			Env: slices.Concat(sandbox.ToolchainEnv(), sandbox.Inherit(inherited(spec)), spec.Set),
		})
		return confined.Wait, err
	}
	guard := exec.Command(Shell, "-c", guardScript)
	guard.Stdin, guard.Env, guard.Dir = lifeline, []string{}, "/"
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	p.guard = guard

	cmd := exec.Command(spec.Argv[0], spec.Argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Dir = stdin, stdout, stderr, spec.Dir
	cmd.Env = append(inherited(spec), spec.Set...) // exec keeps the last value of a name
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	return func() error {
		defer p.killGroup()
		defer context.AfterFunc(p.ctx, func() { _ = cmd.Process.Kill() })()
		return cmd.Wait()
	}, cmd.Start()
}

// killGroup cannot hit a stranger: the group's id is the guard's, which stays
// taken until Close has reaped it.
func (p *Process) killGroup() { _ = syscall.Kill(-p.guard.Process.Pid, syscall.SIGKILL) }

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// Send queues data for standard input and returns at once, so the caller can go
// on reading: a program may fill its output pipe before it reads a long prompt.
// What the program does not read is dropped; its output and exit say why.
// Send and EndInput are for one goroutine.
func (p *Process) Send(data []byte) { p.enqueue(func() { _, _ = p.Stdin.Write(data) }) }

// EndInput closes standard input after all that was sent.
func (p *Process) EndInput() { p.enqueue(func() { _ = p.Stdin.Close() }) }

func (p *Process) enqueue(write func()) {
	earlier, done := p.sent, make(chan struct{})
	p.sent = done
	p.workers.Go(func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		write()
	})
}

// Wait waits for the program to exit, and returns the end of what it wrote to
// standard error. A failure is an *exec.ExitError.
func (p *Process) Wait() (stderr string, err error) {
	<-p.exited
	if p.exit == nil {
		return "", nil
	}
	<-p.drained
	return strings.ToValidUTF8(string(p.stderr), ""), p.exit
}

// Close kills whatever still runs, waits for it and removes a working directory
// that Start made.
func (p *Process) Close() error {
	p.cancel()
	p.workers.Wait()
	closeAll(p.files)
	if p.guard != nil {
		p.killGroup()
		_ = p.guard.Wait() // always "killed"
	}
	return os.RemoveAll(p.dir)
}

// A tail keeps the last bytes written to it, where a program says why it fails.
type tail []byte

const tailBytes = 800

func (t *tail) Write(b []byte) (int, error) {
	*t = append(*t, b[max(0, len(b)-tailBytes):]...)
	*t = (*t)[max(0, len(*t)-tailBytes):]
	return len(b), nil
}
