package throttle

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// After linesAtOnce, a warning or error is logged once in lineEvery.
const (
	linesAtOnce = 100
	lineEvery   = time.Minute
)

// Log returns a handler that thins out a warning or error which keeps coming,
// since a peer can cause many of them at will. The next line that passes counts
// those left out. Messages must be constants: each has a bucket.
func Log(next slog.Handler) slog.Handler {
	return thinned{next, &repeats{buckets: New[string](rate.Every(lineEvery), linesAtOnce), skipped: map[string]int{}}}
}

type thinned struct {
	slog.Handler
	*repeats
}

type repeats struct {
	buckets *Buckets[string]

	mu      sync.Mutex
	skipped map[string]int
}

func (r *repeats) pass(message string, now time.Time) (skipped int, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buckets.Take(message, 1, now) > 0 {
		r.skipped[message]++
		return 0, false
	}
	defer delete(r.skipped, message)
	return r.skipped[message], true
}

func (h thinned) Handle(ctx context.Context, line slog.Record) error {
	if line.Level < slog.LevelWarn {
		return h.Handler.Handle(ctx, line)
	}
	skipped, ok := h.pass(line.Message, line.Time)
	if !ok {
		return nil
	}
	if skipped > 0 {
		line = line.Clone()
		line.AddAttrs(slog.Int("skipped", skipped))
	}
	return h.Handler.Handle(ctx, line)
}

func (h thinned) WithAttrs(attrs []slog.Attr) slog.Handler {
	return thinned{h.Handler.WithAttrs(attrs), h.repeats}
}

func (h thinned) WithGroup(name string) slog.Handler {
	return thinned{h.Handler.WithGroup(name), h.repeats}
}
