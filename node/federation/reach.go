package federation

import (
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/link"
	"moot/relay"
	"moot/seeddir"
)

// trialPool serves one command. Its failures go to whoever gave that, not to the log.
func (f *Federation) trialPool(credential func() attestation.Credential, learn func(seeddir.Chain), hub *wake.Hub) *relay.Pool {
	return relay.NewPool(relay.PoolOptions{
		Key: f.opts.Identity.Node, Credential: credential, Now: f.opts.Now, Hub: hub, Dial: f.opts.Network.DialRelay,
		Chain: f.shownChain, Learn: learn,
	})
}

// settled reports whether no relay's first dial is still under way.
func settled(statuses []relay.Status) bool {
	return !slices.ContainsFunc(statuses, func(s relay.Status) bool { return !s.Connected && s.Err == nil })
}

// reach runs call as soon as a relay is connected, and again as others
// connect, until its peer answers or every relay has been tried. If none
// connects, it returns the most telling reason.
func reach(ctx context.Context, pool *relay.Pool, hub *wake.Hub, call func() error) error {
	return hub.Until(ctx, func() (bool, error) {
		statuses := pool.Status()
		err := whyUnconnected(statuses)
		if err == nil {
			if err = call(); !errors.Is(err, link.ErrUnreachable) {
				return true, err
			}
		}
		if !settled(statuses) {
			return false, nil
		}
		return true, err
	}, relay.Topic)
}

// whyUnconnected returns nil if any relay is connected. A relay's own refusal
// says more than the silence of another.
func whyUnconnected(statuses []relay.Status) error {
	var cause error = relay.ErrUnreachable
	for _, s := range slices.Backward(statuses) {
		switch {
		case s.Connected:
			return nil
		case s.Err != nil && (refusal.Final(s.Err) || !refusal.Final(cause)):
			r := refusal.From(refusal.Relay, s.Err)
			cause = r.Because("%s: %s", s.URL.Hostname(), r.Message)
		}
	}
	return cause
}
