package wake

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"

	"moot/internal/refusal"
)

// A Retry says when work that failed is tried again: after a pause that doubles
// each time it runs out and is no shorter than a refusal's hint, or at a wake-up.
type Retry struct {
	// What names the work, as in "cannot <What>". If it is set, an unexpected error
	// is one of the Hub's Faults for as long as attempts end in one.
	What string
	Hub  *Hub

	// First and Limit bound the pauses.
	First, Limit time.Duration
	// Every, if set, is how often Keep repeats work that succeeded.
	Every time.Duration

	// Topics of the Hub, and Signal, are the wake-ups.
	Topics []Topic
	Signal <-chan struct{}
	// Pace, if set, puts off wake-ups that come too fast, as they do when a failed
	// attempt causes one itself. None is lost.
	Pace *rate.Limiter

	// GiveUp, if set, makes Run return the error instead of pausing.
	GiveUp func(err error, pause time.Duration) bool
	// Adjust, if set, may change a pause, and add a wake-up for it alone.
	Adjust func(err error, pause time.Duration) (time.Duration, Signal)
}

// IfFinal is the GiveUp for a refusal that no retry can change.
func IfFinal(err error, _ time.Duration) bool { return refusal.Final(err) }

// Run repeats attempt until it succeeds, GiveUp says so or ctx ends, and returns
// its last error.
func (r Retry) Run(ctx context.Context, attempt func() error) error {
	changed, cancel := r.subscribe()
	defer cancel()
	return r.run(ctx, changed, attempt)
}

// Keep is Run now and again after each wake-up, until ctx ends.
func (r Retry) Keep(ctx context.Context, attempt func() error) {
	changed, cancel := r.subscribe()
	defer cancel()
	if r.Every == 0 {
		r.Every = never
	}
	for ctx.Err() == nil {
		_ = r.run(ctx, changed, attempt) // reported by run
		r.rest(ctx, r.Every, changed, nil)
	}
}

// never is a pause that only a wake-up ends.
const never = 100 * 365 * 24 * time.Hour

func (r Retry) subscribe() (<-chan struct{}, func()) {
	if len(r.Topics) == 0 {
		return nil, func() {}
	}
	return r.Hub.Subscribe(r.Topics...)
}

func (r Retry) run(ctx context.Context, changed <-chan struct{}, attempt func() error) error {
	report := reporter{hub: r.Hub, what: r.What}
	defer report.clear()
	for ceiling := r.First; ; {
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return err
		}
		pause := max(Jitter(ceiling), refusal.Spread(refusal.Hint(err)))
		if r.GiveUp != nil && r.GiveUp(err, pause) {
			return err
		}
		report.failed(err)
		var also Signal
		if r.Adjust != nil {
			pause, also = r.Adjust(err, pause)
		}
		if r.rest(ctx, pause, changed, also) {
			ceiling = min(2*ceiling, r.Limit)
		}
		if ctx.Err() != nil {
			return err
		}
	}
}

// rest reports whether the pause ran out.
func (r Retry) rest(ctx context.Context, pause time.Duration, changed, also <-chan struct{}) bool {
	due := time.Now().Add(pause)
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	case <-changed:
	case <-r.Signal:
	case <-also:
	}
	if r.Pace != nil {
		slot := r.Pace.Reserve()
		delay, left := slot.Delay(), time.Until(due)
		if delay > left {
			slot.Cancel()
		}
		Sleep(ctx, min(delay, left), nil)
	}
	return !time.Now().Before(due)
}

// Jitter returns between half of d and d, so that those who failed together do
// not return together.
func Jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) }

// Sleep waits for a time or a wake-up, and reports whether the time ran out
// before that came or ctx ended.
func Sleep(ctx context.Context, d time.Duration, woken <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-woken:
	case <-ctx.Done():
	}
	return false
}

// Outlasts reports whether ctx's deadline comes before a pause is over.
func Outlasts(ctx context.Context, pause time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= pause
}

// Obey calls try again after each hint, for as long as it is refused with
// limit. It returns that refusal if the wait would outlast patience or ctx.
func Obey[T any](ctx context.Context, limit *refusal.Refusal, patience time.Duration, try func() (T, error)) (value T, err error) {
	const unhinted = 200 * time.Millisecond
	end := time.Now().Add(patience)
	err = Retry{First: unhinted, Limit: unhinted, GiveUp: func(err error, pause time.Duration) bool {
		return !errors.Is(err, limit) || pause >= time.Until(end) || Outlasts(ctx, pause)
	}}.Run(ctx, func() (err error) {
		value, err = try()
		return err
	})
	if errors.Is(err, limit) && ctx.Err() != nil {
		err = ctx.Err()
	}
	return value, err
}
