// Package async does a model's slow work as Bubble Tea commands. A result comes
// back as a message that only the Runner which asked will take, so the late
// answer to a closed dialog cannot act on the next one.
package async

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"moot/internal/wake"
)

// Nothing announces that a node is back, so a lost stream is tried again after a growing pause.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// A Runner owns calls, which end with it.
type Runner struct {
	ctx  context.Context
	stop context.CancelFunc
	root *Runner // which takes its results
}

// New returns a runner that lasts until Stop, or the end of ctx.
func New(ctx context.Context) *Runner {
	ctx, stop := context.WithCancel(ctx)
	r := &Runner{ctx: ctx, stop: stop}
	r.root = r
	return r
}

// Part returns a runner for some of r's calls, which can be stopped alone. Their results go to r.
func (r *Runner) Part() *Runner {
	part := New(r.ctx)
	part.root = r.root
	return part
}

// Stop cancels the calls, and drops their results.
func (r *Runner) Stop() { r.stop() }

type result struct {
	runner *Runner
	apply  func() tea.Cmd
}

// Take applies msg, if it is the result of one of r's calls.
func (r *Runner) Take(msg tea.Msg) tea.Cmd {
	if res, ok := msg.(result); ok && res.runner.root == r && res.runner.ctx.Err() == nil {
		return res.apply()
	}
	return nil
}

// Do runs work, which must not touch the model. Then runs within Take, and may.
func Do[T any](r *Runner, work func(context.Context) (T, error), then func(T, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		value, err := work(r.ctx)
		return result{r, func() tea.Cmd { return then(value, err) }}
	}
}

// A Source emits the successive states of something, until there will be no more.
type Source[T any] func(ctx context.Context, emit func(T)) error

// Follow calls each, within Take, with a source's latest state or its failure.
// A slow screen skips states. After a failure that may pass the source starts anew.
func Follow[T any](r *Runner, source Source[T], each func(T, error) tea.Cmd) tea.Cmd {
	type state struct {
		value T
		err   error
	}
	latest := make(chan state, 1)
	var next tea.Cmd
	next = func() tea.Msg {
		s, open := <-latest
		if !open {
			return nil
		}
		return result{r, func() tea.Cmd { return tea.Batch(each(s.value, s.err), next) }}
	}
	return tea.Batch(next, func() tea.Msg {
		defer close(latest)
		// A source that gave anything earns fresh pauses.
		pause := firstPause
		retry := wake.Retry{GiveUp: wake.IfFinal, Adjust: func(_ error, hinted time.Duration) (time.Duration, wake.Signal) {
			now := max(pause, hinted)
			pause = min(2*pause, longestPause)
			return now, nil
		}}
		_ = retry.Run(r.ctx, func() error { // each has the error
			err := source(r.ctx, func(value T) {
				select {
				case <-latest:
				default:
				}
				latest <- state{value: value}
				pause = firstPause
			})
			if err != nil {
				select {
				case latest <- state{err: err}:
				case <-r.ctx.Done():
				}
			}
			return err
		})
		return nil
	})
}
