package wake_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"moot/internal/refusal"
	"moot/internal/wake"
)

var errAway = refusal.New(refusal.Link, refusal.Unavailable, "away", "the peer is away", "wait")

func TestPausesDoubleToTheLimitAndObeyAHint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := time.Second
		want := [][2]time.Duration{{0, 0}, {s / 2, s}, {s, 2 * s}, {2 * s, 4 * s}, {2 * s, 4 * s}, {60 * s, 75 * s}}
		last := time.Now()
		err := wake.Retry{First: s, Limit: 4 * s}.Run(t.Context(), func() error {
			if d := time.Since(last); d < want[0][0] || d > want[0][1] {
				t.Errorf("paused %v, want %v", d, want[0])
			}
			switch last, want = time.Now(), want[1:]; len(want) {
			case 0:
				return nil
			case 1:
				return errAway.After(time.Minute)
			}
			return errAway
		})
		if err != nil || len(want) > 0 {
			t.Fatalf("ended with %v, %d attempts early", err, len(want))
		}
	})
}

func TestAWakeUpThatAnAttemptCausesIsPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10500*time.Millisecond)
		defer cancel()
		hub, attempts := new(wake.Hub), 0
		retry := wake.Retry{Hub: hub, First: time.Hour, Limit: time.Hour, Topics: []wake.Topic{"peer"}, Pace: rate.NewLimiter(1, 1)}
		err := retry.Run(ctx, func() error {
			attempts++
			hub.Announce("peer/a")
			return errAway
		})
		if !errors.Is(err, errAway) || attempts != 12 {
			t.Fatalf("%d attempts ended with %v", attempts, err)
		}
	})
}

func TestOnlyAnUnexpectedErrorIsAFaultAndOnlyWhileItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		hub := &wake.Hub{Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))}
		results := make(chan error, 1)
		results <- nil
		go wake.Retry{What: "sweep", Hub: hub, First: time.Hour, Limit: time.Hour, Topics: []wake.Topic{"go"}}.
			Keep(t.Context(), func() error { return <-results })
		synctest.Wait()
		broken := errors.New("bad row")
		for i, step := range []struct {
			err              error
			attempts, logged int
		}{
			{errAway, 0, 0},
			{fmt.Errorf("call: %w", context.DeadlineExceeded), 0, 0},
			{refusal.From(refusal.Link, broken).Inert(refusal.Internal, 100), 0, 0}, // a peer's word
			{broken, 1, 1},
			{broken, 2, 1},
			{errors.Join(errAway, broken), 3, 2},
			{refusal.From(refusal.Link, broken), 4, 3},
			{nil, 0, 3},
		} {
			results <- step.err
			hub.Announce("go")
			synctest.Wait()
			attempts := 0
			for _, f := range hub.Faults() {
				if attempts += f.Attempts; f.What != "sweep" || f.Err != step.err.Error() {
					t.Errorf("step %d: %+v", i, f)
				}
			}
			if logged := strings.Count(log.String(), "\n"); attempts != step.attempts || logged != step.logged {
				t.Errorf("step %d: %d attempts and %d lines, want %+v", i, attempts, logged, step)
			}
		}
	})
}
