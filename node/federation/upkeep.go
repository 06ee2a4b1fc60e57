package federation

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"moot/internal/store"
	"moot/link"
	"moot/relay"
)

// Timers stand still while a machine sleeps, so none is set for the day that
// something falls due. Upkeep runs hourly, when the network changes, and when
// a request finds that the clock has jumped.
const (
	upkeepEvery = time.Hour
	firstRetry  = time.Second
	renewalWait = 15 * time.Second
)

func (f *Federation) noticeClock() {
	if f.opts.Now().Sub(time.Unix(f.keptUp.Load(), 0)).Abs() > upkeepEvery {
		f.jumped.Raise()
	}
}

func (f *Federation) keepUp(ctx context.Context) {
	changed, cancel := f.db.Hub.Subscribe(relay.Topic, link.Topic)
	defer cancel()
	pace := rate.NewLimiter(2, 8) // the network may change all the time
	for retry := firstRetry; pace.Wait(ctx) == nil; {
		pause := upkeepEvery
		if err := f.upkeep(ctx); err == nil {
			retry = firstRetry
		} else if ctx.Err() == nil {
			if retry == firstRetry {
				f.opts.Log.Info("renewal has to wait", "err", err)
			}
			pause, retry = retry, min(2*retry, upkeepEvery)
			if errors.Is(err, store.ErrFull) {
				pause = min(pause, renewalWait) // nothing announces space
			}
		}
		select {
		case <-changed:
		case <-f.jumped:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// upkeep renews what is due: passports, the advertisement and offers.
func (f *Federation) upkeep(ctx context.Context) error {
	f.keptUp.Store(f.opts.Now().Unix())
	var renewal error
	if f.due(f.passport.Load().Value) {
		ctx, cancel := context.WithTimeout(ctx, renewalWait)
		defer cancel()
		renewal = f.fetchPapers(ctx)
	}
	if f.Recovering() {
		return renewal
	}
	return errors.Join(renewal, f.db.Update(f.advertise), f.Catalog.Renew())
}
