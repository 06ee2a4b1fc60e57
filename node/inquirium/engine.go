package inquirium

import (
	"context"
	"errors"
	"time"

	"moot/internal/wake"
)

// Bounds on retrying one call, which let it fail soon if its server is not there.
// One that answers that it is busy is waited for in package provider.
const (
	maxAttempts  = 3
	firstBackoff = 200 * time.Millisecond
	maxPause     = 30 * time.Second // a round is better off without us than waiting longer
)

// An Engine is a runtime under the host's policy.
type Engine struct {
	runtime    Runtime
	extractive bool
	images     bool
	login      func() (Login, error)
}

// Runtime returns the runtime itself, for a call that is not under the host's policy.
func (e *Engine) Runtime() Runtime { return e.runtime }

// Prepare turns a request into a call.
func (e *Engine) Prepare(req Request) Call {
	if e.extractive {
		return Call{Request: req}
	}
	if e.images {
		return Call{Request: req, Prompt: compose(req, MaxImages)}
	}
	return Call{Request: req, Prompt: Compose(req)}
}

// Run makes the call. It returns a finished reply, or a *Failure with what the
// call consumed. Turns and history that overflow the model's window are shortened.
func (e *Engine) Run(ctx context.Context, call Call) (Reply, error) {
	if call.Observer == nil {
		call.Observer = Unobserved{}
	}
	if err := call.CheckLogin(e.login); err != nil {
		return Reply{Usage: Unspent}, FailureOf(ctx, err)
	}
	whole, notice, spent := call.Request, "", Unspent
	for {
		reply, err := e.try(ctx, call, notice)
		// A server may show only by its reply that the window is too small. One
		// such reply is paid for and set aside, unless a tool would run twice.
		failure, _ := errors.AsType[*Failure](err)
		again := failure != nil && failure.LacksRoom() && (reply.Usage == Unspent || failure.NoToolRan && spent == Unspent)
		spent = spent.Plus(reply.Usage)
		if reply.Usage = spent; !again {
			return reply, err
		}
		shorter, ok := shorten(whole, call, failure.Window)
		if !ok {
			return reply, err
		}
		if spent != Unspent {
			call.Observer.Text("\n\n")
		}
		call.Request, call.Prompt, notice = shorter, e.Prepare(shorter).Prompt, shortenedNotice(whole, shorter)
	}
}

// try makes a call, again if its server is away, and ends the reply with a notice.
func (e *Engine) try(ctx context.Context, call Call, notice string) (Reply, error) {
	var reply Reply
	var failure *Failure
	attempts := 0
	err := wake.Retry{First: firstBackoff, Limit: maxPause, GiveUp: func(_ error, pause time.Duration) bool {
		pause = max(pause, failure.RetryAfter)
		// One reservation pays for one generation, so an attempt that may
		// have consumed anything is the last.
		return attempts == maxAttempts || reply.Usage != Unspent || !failure.Class.retryable() || failure.Waited ||
			pause > maxPause || wake.Outlasts(ctx, pause)
	}, Adjust: func(_ error, pause time.Duration) (time.Duration, wake.Signal) {
		return max(pause, failure.RetryAfter), nil
	}}.Run(ctx, func() (err error) {
		attempts++
		if reply, err = e.runtime.Generate(ctx, call); err != nil {
			failure = FailureOf(ctx, err)
			return failure
		}
		return nil
	})
	if err != nil {
		return Reply{Usage: reply.Usage}, err
	}
	if reply.Text, err = finish(reply.Text, call.Limit()-len(notice), !e.extractive); err == nil {
		reply.Text += notice
	}
	if call.Purpose == Mail && errors.Is(err, Empty.Refusal()) {
		return reply, nil // mail may be passed over in silence
	}
	return reply, err
}

// FailureOf returns the failure that a call's error stands for.
func FailureOf(ctx context.Context, err error) *Failure {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return Fail(Timeout, "")
	case ctx.Err() != nil:
		return Fail(Cancelled, "")
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return Fail(Crashed, "%v", err)
}
