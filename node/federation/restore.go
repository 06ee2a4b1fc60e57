package federation

import (
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/relay"
	"moot/seeddir"
)

// Refusals of a node that was restored from a backup.
var (
	ErrRecovering = refusal.New(refusal.Federation, refusal.Unavailable, "recovering",
		"the node started from a backup or a copy of its home, and is recovering what happened since", "its owner sees whom it waits for with `moot recover`")
	ErrForgotten = refusal.New(refusal.Federation, refusal.Denied, "membership-lost",
		"the keeper was restored from a backup, and has no record of this membership", "run `moot leave`, and join with a new ticket")
)

// KnockTopic is announced when a recovering node turns a member away, which
// shows that the member can be reached.
const KnockTopic wake.Topic = "federation-knock"

// restored has a row if the store came from a backup: true until it has recovered.
var restored = store.NewTable[string, bool]("federation-restored")

// MarkRestored readies a store that came from a backup. Its tickets are void,
// since any may have been used. Until Recovered, the node admits nobody, holds
// its outbox, and does not republish its offers or relays: with today's date,
// they would supersede the later ones that it has lost.
func MarkRestored(ctx context.Context, db *store.DB) error {
	return errors.Join(
		invitations.Purge(ctx, db, "", func(*store.Tx, attestation.Digest, invitation) (bool, error) { return true, nil }),
		db.Update(func(tx *store.Tx) error {
			return errors.Join(seeddir.Restored(tx), restored.Put(tx, "recovering", true))
		}))
}

func (f *Federation) loadRestored(tx *store.Tx) error {
	recovering, found, err := restored.Get(tx, "recovering")
	f.wasRestored.Store(found)
	f.recovering.Store(recovering)
	return err
}

// Recovering reports whether the node came from a backup and has yet to recover, or may have to.
func (f *Federation) Recovering() bool { return f.Unsure() || f.recovering.Load() }

// Unsure reports whether the node has yet to find out if it must recover.
func (f *Federation) Unsure() bool { return f.unsure.Load() }

// Decide ends that. The node stays closed if MarkRestored has been called meanwhile.
func (f *Federation) Decide() error {
	if err := f.db.View(f.loadRestored); err != nil {
		return err
	}
	f.unsure.Store(false)
	for _, topic := range []wake.Topic{restored.Topic(), relay.Topic, seeddir.RelayTopic} {
		f.db.Hub.Announce(topic)
	}
	return nil
}

// AwaitRecovery returns once the node is not recovering.
func (f *Federation) AwaitRecovery(ctx context.Context) error {
	if !f.Recovering() {
		return nil
	}
	return f.db.Hub.Until(ctx, func() (bool, error) { return !f.Recovering(), nil }, restored.Topic())
}

// Recovered opens the node to its peers again, and publishes what is due.
func (f *Federation) Recovered(tx *store.Tx) error {
	tx.OnCommit(func() { f.recovering.Store(false) })
	tx.Announce(relay.Topic, seeddir.RelayTopic) // for keepUp and keepAligned
	return errors.Join(f.Directory.TakeUpRemoval(tx, f.owner), f.circulateAgain(tx), restored.Put(tx, "recovering", false))
}

// Secluded reports whether no other machine could have reached this node.
func (f *Federation) Secluded(tx *store.Tx) (bool, error) {
	relays, err := f.reachableAt(tx)
	return !slices.ContainsFunc(relays, func(url relay.URL) bool { return !url.Loopback() }), err
}

// reachableAt returns the announced relays. A recovering node announces
// nothing, and may be on another machine by now, so its own comes first.
func (f *Federation) reachableAt(tx *store.Tx) (urls []relay.URL, _ error) {
	keeper, err := f.keeps(tx)
	if err != nil {
		return nil, err
	}
	if f.Recovering() && f.host != nil && keeper {
		urls = append(urls, f.host.url)
	}
	relays, err := f.Directory.Relays(tx)
	for _, r := range relays {
		if !slices.Contains(urls, r.URL) {
			urls = append(urls, r.URL)
		}
	}
	return urls, err
}

// checkRemembered keeps a keeper that has recovered from taking its own passport's
// word for a membership. If it lost the one, it may have lost its revocation too.
func (f *Federation) checkRemembered(shown attestation.Passport) error {
	if !f.wasRestored.Load() || f.Recovering() || shown.Issuer != f.owner {
		return nil
	}
	_, err := store.Read(f.db, func(tx *store.Tx) (seeddir.Member, error) { return f.Directory.Member(tx, shown.Node) })
	if errors.Is(err, seeddir.ErrUnknown) {
		return ErrForgotten
	}
	return nil
}

// checkRecovered turns a member away while this node recovers: it may have been
// revoked since the backup. So that two restored nodes need not wait for each
// other, a peer may take back what is its own, and a keeper the directory.
func (f *Federation) checkRecovered(keepers attestation.Keepers, peer attestation.NodeID, route string) error {
	if !f.Recovering() || slices.Contains(f.opts.RecallRoutes, route) ||
		route == seeddir.FeedRoute && keepers.HasNode(peer) {
		return nil
	}
	f.db.Hub.Announce(KnockTopic)
	return ErrRecovering
}
