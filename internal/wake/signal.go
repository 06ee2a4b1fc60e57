package wake

import "context"

// A Signal is a wake-up for one goroutine, which receives from it. Those that
// pile up count as one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Lower forgets the wake-ups so far, for one who is about to do what they ask.
func (s Signal) Lower() {
	select {
	case <-s:
	default:
	}
}

// Await waits for a wake-up, and reports whether ctx is still going.
func Await(ctx context.Context, woken <-chan struct{}) bool {
	select {
	case <-woken:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
