package cli

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"moot/internal/refusal"
	"moot/relay"
)

func TestRelayLogsItsCountsOnlyWhenTheyChange(t *testing.T) {
	var out bytes.Buffer
	strangers := refusal.Counts{{Layer: refusal.Federation, Code: "not-a-member", Count: 2}}
	readings := []refusal.Counts{nil, strangers, strangers}
	stats := func() (s relay.Stats) {
		s.Refusals, readings = readings[0], readings[1:]
		return s
	}
	ctx, stop := context.WithCancel(t.Context())
	ticks := make(chan time.Time)
	var counting sync.WaitGroup
	counting.Go(func() { logCounts(ctx, slog.New(slog.NewJSONHandler(&out, nil)), stats, ticks) })
	for range 3 {
		ticks <- time.Time{}
	}
	stop()
	counting.Wait()
	if log := out.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, `{"layer":"federation","code":"not-a-member","count":2}`) {
		t.Errorf("logged:\n%s", log)
	}
}
