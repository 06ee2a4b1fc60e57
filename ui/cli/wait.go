package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"moot/internal/home"
	"moot/internal/wake"
	"moot/node/api"
)

// restartWait bounds the wait for a node that someone else is starting.
const restartWait = 30 * time.Second

// longPoll is how long one request waits for news.
const longPoll = 30 * time.Second

// await waits for another process to start or stop, which nothing announces.
func await(ctx context.Context, happened func() bool) error {
	notYet := errors.New("not yet")
	if err := (wake.Retry{First: time.Millisecond, Limit: 100 * time.Millisecond}).Run(ctx, func() error {
		if !happened() {
			return notYet
		}
		return nil
	}); err != nil {
		return ctx.Err()
	}
	return nil
}

func nodeLost(err error) bool {
	return errors.Is(err, api.ErrLost) || errors.Is(err, home.ErrNotRunning)
}

// outlast repeats a request for as long as the node is away.
func (s *session) outlast(ctx context.Context, request func() error) (err error) {
	warned := false
	interrupted := await(ctx, func() bool {
		if err = request(); nodeLost(err) && !warned {
			s.progress.warn("Lost the node. Waiting for it to come back.")
			warned = true
		}
		return !nodeLost(err)
	})
	return cmp.Or(interrupted, err)
}

// within is context.WithTimeout, where 0 is no limit.
func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}
