package sandbox

import (
	"context"
	"errors"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"moot/internal/refusal"
)

// ErrStart refuses a program that cannot be started.
var ErrStart = refusal.New(refusal.Workbench, refusal.Unavailable, "command-not-started",
	"the command could not be started", "its owner can check it with `moot profile list`")

// A Job is one run of a command, without input.
type Job struct {
	Policy
	Command  []string
	Dir      string
	Env      []string
	Timeout  time.Duration
	MaxBytes int // of each stream
}

// A Result is how a job ended.
type Result struct {
	Exit           int // -1 if a signal ended it
	TimedOut       bool
	Stdout, Stderr Output
	Isolation      Isolation
}

// An Output is the start of a stream.
type Output struct {
	Kept    []byte
	Dropped int64
	limit   int
}

// Write keeps what fits and counts the rest.
func (o *Output) Write(p []byte) (int, error) {
	n := min(len(p), o.limit-len(o.Kept))
	o.Kept, o.Dropped = append(o.Kept, p[:n]...), o.Dropped+int64(len(p)-n)
	return len(p), nil
}

// pipeGrace is how long output is awaited from what a command has left running.
const pipeGrace = time.Second

// Run runs a job until it ends or its time is up, and then ends its process group.
func Run(ctx context.Context, job Job) (result Result, err error) {
	launch, err := Prepare(job.Policy, job.Command, job.Env)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, launch.Close()) }()
	limited, cancel := context.WithTimeout(ctx, job.Timeout)
	defer cancel()
	result = Result{Stdout: Output{limit: job.MaxBytes}, Stderr: Output{limit: job.MaxBytes}, Isolation: launch.Isolation}
	cmd := exec.CommandContext(limited, launch.Command[0], launch.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = job.Dir, launch.Env, &result.Stdout, &result.Stderr
	cmd.SysProcAttr, cmd.WaitDelay = ownSession(), pipeGrace
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// On Linux the child is killed when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return result, ErrStart.Because("%s could not be started: %v", job.Command[0], err)
	}
	_ = cmd.Wait()   // the process's state says how it ended
	_ = cmd.Cancel() // fails if nothing is left
	result.Exit = cmd.ProcessState.ExitCode()
	result.TimedOut = result.Exit < 0 && limited.Err() != nil
	return result, ctx.Err()
}
