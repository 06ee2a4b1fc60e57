package cluster

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/home"
	"moot/internal/refusal"
)

// A Spec describes a node or a relay.
type Spec struct {
	Name   string   // also the name of its home
	Host   string   // the address to listen at, on a free port; a node without one only dials out
	Env    []string // KEY=VALUE, on top of the parent's environment
	Prefix []string // a command that execs the rest of its arguments, such as `ip netns exec NAME`
	// PublicURL is where members reach a relay, if not at its own address.
	PublicURL string
}

// A Process is a node or a relay across its restarts. Its methods are not for
// concurrent use.
type Process struct {
	Spec
	Home home.Home

	cluster *Cluster
	process *os.Process   // of the last start
	exited  chan struct{} // closed once that process has been waited for
}

// PID returns the process id of the last start.
func (p *Process) PID() int { return p.process.Pid }

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	if p.process != nil {
		_ = p.process.Kill() // it may have ended already
		<-p.exited
	}
}

// Terminate is SIGTERM. It returns once the process is gone, or ctx has ended.
func (p *Process) Terminate(ctx context.Context) error {
	if err := p.process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Freeze is SIGSTOP. The process's sockets stay open and the kernel goes on
// accepting connections for it, but nothing is answered.
func (p *Process) Freeze() error { return p.process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() error { return p.process.Signal(syscall.SIGCONT) }

// start runs a command that stays in the foreground, and reads into ready the
// JSON value that it prints once it serves.
func (p *Process) start(ctx context.Context, ready any, args ...string) error {
	stdout, err := p.spawn(slices.Concat(p.Prefix, []string{p.cluster.binary}, args, []string{"--home", string(p.Home), "--json"}))
	if err != nil {
		return ErrStart.Because("cannot start %s: %v", p.Name, err)
	}
	defer stdout.Close()
	defer context.AfterFunc(ctx, func() { stdout.Close() })()

	var refused refusal.Body
	value, err := jsontext.NewDecoder(stdout).ReadValue()
	if err == nil {
		err = json.Unmarshal(value, &refused)
	}
	if err == nil && refused.Error == nil {
		if err = json.Unmarshal(value, ready); err == nil {
			return nil
		}
	}
	p.Kill()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case refused.Error != nil:
		return refused.Error.Because("%s did not start: %s", p.Name, refused.Error.Message)
	}
	return ErrStart.Because("%s did not say that it was ready: %v", p.Name, err)
}

// spawn starts the process with its stderr in the home's log, and returns its stdout.
func (p *Process) spawn(argv []string) (*os.File, error) {
	log, err := os.OpenFile(p.Home.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()

	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), p.Env...), theirs, log
	if sweeper := p.cluster.sweeper; sweeper != nil {
		cmd.SysProcAttr, cmd.ExtraFiles = tethered(), []*os.File{sweeper.hold}
	} else {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		// The tether is to a thread, which therefore must last as long as the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // it usually ends by Kill
		}
	}()
	if err := <-started; err != nil {
		stdout.Close()
		return nil, err
	}
	p.process, p.exited = cmd.Process, exited
	return stdout, nil
}
