package sandbox

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

// A Result is how a run ended.
type Result struct {
	Exit           int // 128+N after signal N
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

// Run runs a program until it ends or its time is up, and keeps maxBytes of each output stream.
func Run(ctx context.Context, spec Spec, timeout time.Duration, maxBytes int) (Result, error) {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	result := Result{Stdout: Output{limit: maxBytes}, Stderr: Output{limit: maxBytes}, Isolation: spec.Isolation()}
	spec.Stdout, spec.Stderr = &result.Stdout, &result.Stderr
	p, err := Start(running, spec)
	if err != nil {
		return result, err
	}
	defer time.AfterFunc(timeout, cancel).Stop()
	if failed, ok := errors.AsType[*exec.ExitError](p.Wait()); ok {
		result.Exit, result.TimedOut = failed.ExitCode(), running.Err() != nil
	}
	return result, ctx.Err()
}
