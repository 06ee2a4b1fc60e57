package provider

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"moot/node/inquirium"
)

// callWithin makes one call in turn, and returns how it failed.
func callWithin(limit time.Duration, s Server, request func() error) *inquirium.Failure {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	usage, err := Settle(inquirium.Usage{}, s.InTurn(ctx, inquirium.Unobserved{}, request))
	if failure, ok := errors.AsType[*inquirium.Failure](err); ok && usage == inquirium.Unspent {
		return failure
	} else if err != nil {
		return inquirium.Fail(inquirium.Crashed, "%v, with usage %+v", err, usage)
	}
	return nil
}

// busyFor is a server that refuses at first, and then takes a minute to reply.
func busyFor(d time.Duration, refusal Problem, refused *atomic.Int64) func() error {
	start := time.Now()
	return func() error {
		if time.Since(start) < d {
			refused.Add(1)
			return new(refusal)
		}
		time.Sleep(time.Minute)
		return nil
	}
}

func TestHowLongABusyServerIsWaitedFor(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		refusal     Problem
		busy, limit time.Duration
		class       inquirium.Class
		least, most time.Duration
		mostRefused int64
	}{
		"loading":              {Problem{Status: 503}, 10 * second, 300 * second, "", 70 * second, 75 * second, 8},
		"limited for a minute": {Problem{Status: 429}, 60 * second, 300 * second, "", 120 * second, 125 * second, 21},
		"told when":            {Problem{Status: 429, retryAfter: 40 * second}, second, 300 * second, "", 100 * second, 100 * second, 1},
		"for good":             {Problem{Status: 503}, time.Hour, 300 * second, inquirium.Unavailable, 75 * second, 80 * second, 26},
		"beyond the call":      {Problem{Status: 429}, time.Hour, 20 * second, inquirium.RateLimited, 15 * second, 15 * second, 9},
		"told to come later":   {Problem{Status: 429, retryAfter: 40 * second}, time.Hour, 20 * second, inquirium.RateLimited, 0, 0, 1},
		"an empty account":     {Problem{Status: 429, Body: "insufficient_quota"}, time.Hour, 300 * second, inquirium.OutOfQuota, 0, 0, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var refused atomic.Int64
			start := time.Now()
			failure := callWithin(c.limit, Server{host: name}, busyFor(c.busy, c.refusal, &refused))
			if took := time.Since(start); (failure == nil) != (c.class == "") || failure != nil && failure.Class != c.class ||
				took < c.least || took > c.most || refused.Load() > c.mostRefused {
				t.Errorf("%s: %#v after %v and %d refusals", name, failure, took, refused.Load())
			}
		})
	}
}

func together(t *testing.T, calls int, s Server, request func() error) {
	var all sync.WaitGroup
	for range calls {
		all.Go(func() {
			if failure := callWithin(time.Hour, s, request); failure != nil {
				t.Errorf("a call failed: %#v", failure)
			}
		})
	}
	all.Wait()
}

func TestOneCallAtATimeTriesABusyServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused atomic.Int64
		start := time.Now()
		together(t, 20, Server{host: "herd"}, busyFor(30*time.Second, Problem{Status: 503}, &refused))
		// Each may be refused once before it knows. Afterwards their replies come side by side.
		if took := time.Since(start); refused.Load() > 20+12 || took > 110*time.Second {
			t.Errorf("%d refusals in %v", refused.Load(), took)
		}
		if len(queues.byHost) > 0 {
			t.Errorf("left %v", queues.byHost)
		}
	})
}

func TestCallsWaitForTheOneSlotThatOthersFill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slot sync.Mutex
		start := time.Now()
		together(t, 5, Server{host: "slot"}, func() error {
			if !slot.TryLock() {
				return &Problem{Status: http.StatusTooManyRequests}
			}
			defer slot.Unlock()
			time.Sleep(100 * time.Second)
			return nil
		})
		if took := time.Since(start); took != 500*time.Second {
			t.Errorf("the slot stood empty: %v", took)
		}
	})
}

func TestARetryAfterHoldsOnlyItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all sync.WaitGroup
		limited := Server{host: "keys", key: "limited"}
		all.Go(func() {
			together(t, 1, limited, busyFor(time.Second, Problem{Status: 429, retryAfter: time.Minute}, new(atomic.Int64)))
		})
		synctest.Wait()
		start := time.Now()
		together(t, 1, Server{host: "keys", key: "other"}, func() error { return nil })
		other := time.Since(start)
		together(t, 1, limited, func() error { return nil })
		if same := time.Since(start); other > time.Second || same < time.Minute {
			t.Errorf("another key waited %v, and the same key %v", other, same)
		}
		all.Wait()
	})
}
