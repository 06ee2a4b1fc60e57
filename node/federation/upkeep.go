package federation

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/relay"
	"moot/seeddir"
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
		f.stirred.Raise()
	}
}

func (f *Federation) keepUp(ctx context.Context) {
	wake.Retry{
		What: "renew the passport, advertisement and offers", Hub: f.db.Hub, First: firstRetry, Limit: upkeepEvery, Every: upkeepEvery,
		Topics: []wake.Topic{relay.Topic, link.Topic}, Signal: f.stirred, Pace: rate.NewLimiter(2, 8),
		Adjust: func(err error, pause time.Duration) (time.Duration, wake.Signal) {
			if errors.Is(err, store.ErrFull) {
				pause = min(pause, renewalWait) // nothing announces space
			}
			return pause, nil
		},
	}.Keep(ctx, func() error { return f.upkeep(ctx) })
}

// upkeep renews what is due: passports, the advertisement and offers.
func (f *Federation) upkeep(ctx context.Context) error {
	f.keptUp.Store(f.opts.Now().Unix())
	var renewal error
	custody, err := store.Read(f.db, func(tx *store.Tx) (seeddir.Custody, error) {
		return f.Directory.Custody(tx, f.Directory.PassportRef(f.self, attestation.CapabilityMember))
	})
	if err != nil {
		return err
	}
	if p := f.passport.Load().Value; f.due(p) || custody.Orphan || !f.shownChain().Value.Keepers().HasOwner(p.Issuer) {
		renewal = f.fetchPapers(ctx)
	}
	if f.Recovering() {
		return renewal
	}
	return errors.Join(renewal, f.db.Update(f.advertise), f.Catalog.Renew())
}
