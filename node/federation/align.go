package federation

import (
	"bytes"
	"context"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/relay"
	"moot/seeddir"
)

func (f *Federation) keepAligned(ctx context.Context) error {
	wake.Retry{
		What: "apply the directory's relays", Hub: f.db.Hub, First: store.Recheck, Limit: store.Recheck,
		Topics: []wake.Topic{seeddir.RootTopic, seeddir.MemberTopic, seeddir.RevocationTopic, seeddir.AdvertisementTopic, seeddir.RelayTopic},
	}.Keep(ctx, f.align)
	return nil
}

// align brings the passport and root records that we show, the hosted relay and the pool in line with the directory.
func (f *Federation) align() error {
	if err := f.db.Update(f.announce); err != nil {
		return err
	}
	f.aligning.Lock()
	defer f.aligning.Unlock()
	var passport attestation.Signed[attestation.Passport]
	var chain seeddir.Chain
	var urls []relay.URL
	if err := f.db.View(func(tx *store.Tx) (err error) {
		if passport, err = f.ownPassport(tx); err != nil {
			return err
		}
		if chain, err = f.Directory.Chain(tx); err != nil {
			return err
		}
		urls, err = f.reachableAt(tx)
		return err
	}); err != nil {
		return err
	}
	changed := !bytes.Equal(f.chain.Swap(&chain).Raw(), chain.Raw())
	if shown := f.passport.Load().Value; passport.Value.Signature != shown.Signature {
		changed = true
		f.passport.Store(&passport)
		if passport.Value.Federation() != shown.Federation() {
			f.Relays.Set(nil)
			if f.host != nil {
				f.host.relay.SetFederation(passport.Value.Federation())
			}
		}
	}
	if changed {
		f.Relays.Reauthenticate()
		f.stirred.Raise() // the passport may be a removed keeper's now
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
