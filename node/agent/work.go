package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"moot/attestation"
)

// A Work is what its owner's decisions change about a running turn: its clock, and
// whether it may read unasked. A nil one is of a call that has neither.
type Work struct {
	room    attestation.RoomID // of its mail
	patient bool               // its time stands still while it waits for its owner

	mu      sync.Mutex
	timer   *time.Timer
	ends    time.Time
	waiting int // requests
	since   time.Time
	waited  time.Duration
	reader  *Origin // whose words it had read when its reads were allowed
}

// limit returns the context of a call that may take so long.
func (w *Work) limit(ctx context.Context, allowed time.Duration) (context.Context, context.CancelFunc) {
	if !w.patient {
		return context.WithTimeout(ctx, allowed)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	timer := time.AfterFunc(allowed, func() { cancel(context.DeadlineExceeded) })
	w.ends, w.timer = time.Now().Add(allowed), timer
	return timed{ctx, w}, func() { timer.Stop(); cancel(nil) }
}

// timed is a context whose deadline moves back with each wait for the owner.
type timed struct {
	context.Context
	w *Work
}

func (t timed) Deadline() (time.Time, bool) {
	t.w.mu.Lock()
	defer t.w.mu.Unlock()
	if t.w.waiting > 0 {
		return t.Context.Deadline()
	}
	return t.w.ends, true
}

func (t timed) Err() error {
	if errors.Is(context.Cause(t.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return t.Context.Err()
}

// Room returns the standing room that the turn is in, if it is in one.
func (w *Work) Room() attestation.RoomID {
	if w == nil {
		return ""
	}
	return w.room
}

// Pause stops the call's clock, if it is one that waits for its owner, until resume is called.
func (w *Work) Pause() (resume func()) {
	if w == nil {
		return func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		return func() {}
	}
	if w.waiting++; w.waiting == 1 {
		w.since = time.Now()
		w.timer.Stop()
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.waiting--; w.waiting == 0 {
			stood := time.Since(w.since)
			w.ends, w.waited = w.ends.Add(stood), w.waited+stood
			w.timer.Reset(time.Until(w.ends))
		}
	}
}

// Waited returns how long the clock has stood still.
func (w *Work) Waited() time.Duration {
	if w == nil {
		return 0
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting > 0 {
		return w.waited + time.Since(w.since)
	}
	return w.waited
}

// AllowReads lets the turn read its folder unasked, until it has the words of anyone beyond that origin.
func (w *Work) AllowReads(after Origin) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reader = &after
}

// MayRead reports whether AllowReads holds for a turn with that origin.
func (w *Work) MayRead(now Origin) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reader != nil && (now.Known || !w.reader.Known) && slices.Equal(w.reader.With(now).Peers, w.reader.Peers)
}
