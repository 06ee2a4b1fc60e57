package throttle

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestBuckets(t *testing.T) {
	b := New[string](2, 4)
	for i, step := range []struct {
		key      string
		n        int
		at, wait time.Duration
	}{
		{"ana", 3, 0, 0},
		{"ana", 3, 0, time.Second}, // a refusal takes nothing
		{"ana", 1, 0, 0},
		{"bob", 99, 0, 0},
		{"bob", 1, 0, time.Second / 2},
		{"ana", 2, time.Second, 0},
		{"ana", 1, -time.Hour, time.Second / 2}, // the hint holds when the clock is set back
		{"ana", 1, -time.Hour + time.Second/2, 0},
	} {
		if wait := b.Take(step.key, step.n, noon.Add(step.at)); wait != step.wait {
			t.Fatalf("step %d: told to wait %s, want %s", i, wait, step.wait)
		}
	}
}

func TestFreshKeysNeitherGrowTheTableNorFreeABusyKey(t *testing.T) {
	b := New[int](1, 1)
	b.Take(-1, 1, noon)
	for key := range 3 * generation {
		if b.Take(key, 1, noon); key%1000 == 0 && b.Wait(-1, noon) == 0 {
			t.Fatalf("the busy key was forgotten after %d others", key)
		}
	}
	if held := len(b.newer) + len(b.older); held > 2*generation {
		t.Fatalf("%d keys are held", held)
	}
}

func TestAFloodCannotFillTheLog(t *testing.T) {
	var out strings.Builder
	log := Log(slog.NewTextHandler(&out, nil))
	write := func(at time.Time, level slog.Level, message string) {
		derived := log.WithAttrs([]slog.Attr{slog.String("peer", "eve")})
		if err := derived.Handle(t.Context(), slog.NewRecord(at, level, message, 0)); err != nil {
			t.Fatal(err)
		}
	}
	for range linesAtOnce + 900 {
		write(noon, slog.LevelWarn, "flood")
		write(noon, slog.LevelInfo, "audit")
	}
	write(noon, slog.LevelError, "rare")
	write(noon.Add(lineEvery), slog.LevelWarn, "flood")
	for part, want := range map[string]int{"flood": linesAtOnce + 1, "audit": linesAtOnce + 900, "rare": 1, "skipped=900": 1} {
		if got := strings.Count(out.String(), part); got != want {
			t.Errorf("%d lines with %q, want %d", got, part, want)
		}
	}
}
