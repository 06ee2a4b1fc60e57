package federation

import (
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/link"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/relay"
	"moot/seeddir"
)

// Refusals of a peer whose credential does not reach this far. A lapsed
// member's can be retried, so what it has queued arrives after its renewal.
var (
	ErrApplicant = refusal.New(refusal.Federation, refusal.Denied, "join-only",
		"a ticket reaches only the root, and only to join", "finish `moot join` first")
	ErrLapsed = refusal.New(refusal.Federation, refusal.Unavailable, "passport-lapsed",
		"the passport has expired and is good only for renewal", "bring the root online; the node then renews it by itself")
)

// lastPassport outlives the directory's, which a ban removes: a banned node
// must still know where it stands, in order to say so and to leave.
var lastPassport = store.NewTable[string, attestation.Signed[attestation.Passport]]("federation-passport")

// trialPool serves one command. Its failures go to whoever gave that, not to the log.
func (f *Federation) trialPool(credential func() attestation.Credential, hub *wake.Hub) *relay.Pool {
	return relay.NewPool(relay.PoolOptions{Key: f.opts.Identity.Node, Credential: credential, Now: f.opts.Now, Hub: hub, Dial: f.opts.Network.DialRelay})
}

func (f *Federation) credential() attestation.Credential {
	f.noticeClock()
	return attestation.Credential{Passport: *f.passport.Load()}
}

// admit decides whether a peer that has proved its key may use a route.
func (f *Federation) admit(peer attestation.NodeID, shown attestation.Credential, route string) error {
	f.noticeClock()
	admission, err := shown.Admit(f.ID(), peer, f.opts.Now())
	if err != nil {
		return err
	}
	if admission.Standing == attestation.Applicant {
		if !f.IsRoot() || route != string(joinRoute) {
			return ErrApplicant
		}
		return f.checkRecovered(peer, route)
	}
	if err := f.checkRemembered(peer); err != nil {
		return err
	}
	if err := f.Directory.Recognize(shown.Passport); err != nil {
		return err
	}
	if admission.Standing == attestation.Lapsed && (!f.IsRoot() || route != string(renewRoute)) {
		return ErrLapsed
	}
	return f.checkRecovered(peer, route)
}

func (f *Federation) keepAligned(ctx context.Context) error {
	changed, cancel := f.db.Hub.Subscribe(seeddir.MemberTopic, seeddir.RevocationTopic, seeddir.AdvertisementTopic, seeddir.RelayTopic)
	defer cancel()
	for {
		if err := store.Insist(ctx, f.align); err != nil && ctx.Err() == nil {
			f.opts.Log.Warn("could not apply the directory's relays", "err", err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// align brings the passport that we show, the hosted relay and the pool in line with the directory.
func (f *Federation) align() error {
	if err := f.db.Update(f.announce); err != nil {
		return err
	}
	f.aligning.Lock()
	defer f.aligning.Unlock()
	var passport attestation.Signed[attestation.Passport]
	var urls []relay.URL
	if err := f.db.View(func(tx *store.Tx) (err error) {
		if passport, _, err = f.Directory.Passport(tx, f.self, attestation.CapabilityMember); err != nil {
			return err
		}
		urls, err = f.reachableAt(tx)
		return err
	}); err != nil {
		return err
	}
	if shown := f.passport.Load().Value; !passport.IsZero() && passport.Value.Signature != shown.Signature {
		f.passport.Store(&passport)
		if passport.Value.Issuer != shown.Issuer {
			f.Relays.Set(nil)
			if f.host != nil {
				f.host.relay.SetFederation(passport.Value.Issuer)
			}
		}
		f.Relays.Reauthenticate()
	}
	f.Relays.Set(append(urls, f.ticketed...))
	return nil
}

// farewell is how long a member that leaves keeps its connections, so that it
// hears who took note. Its requests are refused meanwhile.
const farewell = 2 * time.Second

// enforceRevocations tells the relays of each revocation and ends the node's connections.
func (f *Federation) enforceRevocations(ctx context.Context) error {
	changed, cancel := f.db.Hub.Subscribe(seeddir.RevocationTopic)
	defer cancel()
	enforced := map[string]bool{}
	var farewellOver <-chan time.Time
	for leaves := true; ; {
		revocations, err := store.Read(f.db, f.Directory.Revocations)
		if err != nil {
			return err
		}
		for _, revocation := range revocations {
			switch r := revocation.Value; {
			case enforced[r.Signature.Value]:
			case r.SignedBy == "issuer" || leaves:
				enforced[r.Signature.Value] = true
				f.Relays.Revoke(revocation)
				f.Link.Drop(r.Node)
			case farewellOver == nil:
				farewellOver = time.After(farewell)
			}
		}
		select {
		case <-changed:
			leaves = false
		case <-farewellOver:
			leaves, farewellOver = true, nil
		case <-ctx.Done():
			return nil
		}
	}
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
			cause = r.Because("%s: %s", hostname(s.URL), r.Message)
		}
	}
	return cause
}
