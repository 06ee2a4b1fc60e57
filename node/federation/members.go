package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/relay"
	"moot/seeddir"
)

// ErrSelf refuses a keeper that would revoke or replace itself.
var ErrSelf = refusal.New(refusal.Federation, refusal.Conflict, "root-itself",
	"a keeper cannot revoke or replace itself", "name another member; see `moot member list`")

const relayConfirmWait = 2 * time.Second

// other returns a member that this keeper may ban.
func (f *Federation) other(tx *store.Tx, name string) (seeddir.Member, error) {
	member, err := f.Directory.Named(tx, name)
	keepers, errKeepers := f.Directory.Keepers(tx)
	switch err := cmp.Or(err, errKeepers); {
	case err != nil:
		return member, err
	case member.Node == f.self:
		return member, ErrSelf
	case keepers.HasNode(member.Node):
		return member, attestation.ErrIsKeeper.Because("%s is a keeper", name).Then("first run `moot keeper remove %s`, and have enough keepers approve", name)
	}
	return member, nil
}

func (f *Federation) revocationOf(node attestation.NodeID, passport attestation.PassportID, signedBy string) attestation.Revocation {
	return attestation.Revocation{
		Schema: "capability-passport-revocation.v1", ID: "passport-revocation:" + attestation.Nonce(), Passport: passport,
		Node: node, Capability: attestation.CapabilityMember, Revoked: f.opts.Now(), SignedBy: signedBy,
	}
}

func (f *Federation) signBan(tx *store.Tx, node attestation.NodeID, passport attestation.PassportID) (attestation.Signed[attestation.Revocation], error) {
	keepers, errKeepers := f.Directory.Keepers(tx)
	r := f.revocationOf(node, passport, "issuer")
	r.Issuer, r.For = f.owner, keepers.Naming(f.owner)
	revocation, err := attestation.Sign(f.opts.Identity.Owner, r)
	return revocation, cmp.Or(errKeepers, err)
}

// ban revokes a node's key for good. It returns zero if that was done before.
func (f *Federation) ban(tx *store.Tx, node attestation.NodeID) (none attestation.Signed[attestation.Revocation], err error) {
	passport, found, err := f.Directory.Passport(tx, node, attestation.CapabilityMember)
	if !found {
		return none, err
	}
	revocation, err := f.signBan(tx, node, passport.Value.ID)
	if err != nil {
		return none, err
	}
	if err := f.Directory.Putting(seeddir.Pack(revocation))(tx); err != nil {
		return none, err
	}
	if f.Recovering() {
		return revocation, nil // readers skip its relay
	}
	// Its relay goes too, even if it was added by hand.
	return revocation, f.reannounce(tx, func(next *seeddir.Announcement) error {
		next.Relays = slices.DeleteFunc(next.Relays, hasKey(node))
		return nil
	})
}

// Revoked is the result of Revoke. Those who have not confirmed hear of it when they are back.
type Revoked struct {
	Name              string             `json:"name"`
	Node              attestation.NodeID `json:"node"`
	Unconfirmed       []string           `json:"unconfirmed"` // members, by name
	UnconfirmedRelays []relay.URL        `json:"unconfirmed_relays"`
}

// Revoke bans a member's key, and tells every member and relay that answers.
func (f *Federation) Revoke(ctx context.Context, name string) (Revoked, error) {
	if f.db.View(func(tx *store.Tx) error { _, err := f.other(tx, name); return err }) != nil {
		f.Directory.Refresh(ctx) // another keeper may have just admitted it, or removed it as a keeper
	}
	var revocation attestation.Signed[attestation.Revocation]
	if err := f.asKeeper("member revoke", func(tx *store.Tx) error {
		member, err := f.other(tx, name)
		if err == nil {
			revocation, err = f.ban(tx, member.Node)
		}
		return err
	}); errors.Is(err, store.ErrFull) {
		return Revoked{}, store.ErrFull.Because("the node's disk is full: %.64s is shut out, but the ban is not stored yet", name).
			Then("free space before the node stops, and it stores the ban by itself; after a restart, check `moot member list`")
	} else if err != nil {
		return Revoked{}, err
	}
	result := Revoked{Name: name, Node: revocation.Value.Node}
	f.opts.Log.Info("member revoked", "name", name, "node", result.Node)
	f.Relays.Revoke(revocation)
	f.Link.Drop(result.Node)
	if err := f.align(); err != nil {
		return result, err
	}
	var relays sync.WaitGroup
	relays.Go(func() { result.UnconfirmedRelays = f.silentRelays(ctx) })
	answers, err := f.tell(ctx, seeddir.Pack(revocation))
	relays.Wait()
	for _, a := range answers {
		if a.err != nil {
			result.Unconfirmed = append(result.Unconfirmed, a.member.Name)
		}
	}
	return result, err
}

// silentRelays returns those that do not answer a ping. A relay reads in
// order, so one that answers has dealt with all that we sent before.
func (f *Federation) silentRelays(ctx context.Context) []relay.URL {
	ctx, cancel := context.WithTimeout(ctx, relayConfirmWait)
	defer cancel()
	statuses := f.Relays.Status()
	urls := make([]relay.URL, len(statuses))
	var probes sync.WaitGroup
	for i, s := range statuses {
		probes.Go(func() {
			if conn := f.Relays.Conn(s.URL); conn == nil || conn.Probe(ctx) != nil {
				urls[i] = s.URL
			}
		})
	}
	probes.Wait()
	return slices.DeleteFunc(urls, func(url relay.URL) bool { return url == "" })
}

type answer struct {
	member seeddir.Member
	err    error // nil if it holds the record, or a later one
}

// tell hands a record to every other member now, ahead of the feed, and behind
// the root records that make its signer a keeper.
func (f *Federation) tell(ctx context.Context, record seeddir.Record) ([]answer, error) {
	members, err := store.Read(f.db, f.Directory.Members)
	if err != nil {
		return nil, err
	}
	members = slices.DeleteFunc(members, func(m seeddir.Member) bool { return m.Node == f.self })
	batch := seeddir.Batch{Records: []seeddir.Record{record}}
	if chain := f.shownChain(); len(chain.Value.Roots) > 1 {
		batch.Records = slices.Compact([]seeddir.Record{seeddir.PackChain(chain), record})
	}
	nodes, answers := make([]attestation.NodeID, len(members)), make([]answer, len(members))
	for i, m := range members {
		nodes[i], answers[i].member = m.Node, m
	}
	for i, err := range f.Directory.Push(ctx, nodes, batch) {
		if !errors.Is(err, seeddir.ErrStale) {
			answers[i].err = err
		}
	}
	return answers, nil
}
