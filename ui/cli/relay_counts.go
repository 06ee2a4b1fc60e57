package cli

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"moot/relay"
)

// countsPace keeps a flood of strangers from flooding the log.
const countsPace = time.Minute

// logCounts logs a relay's counters at each tick by which its refusals have
// changed, until ctx ends.
func logCounts(ctx context.Context, log *slog.Logger, stats func() relay.Stats, ticks <-chan time.Time) {
	var logged relay.Stats
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if now := stats(); !slices.Equal(now.Refusals, logged.Refusals) {
			log.Info("relay counts", "counts", now)
			logged = now
		}
	}
}
