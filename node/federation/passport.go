package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/seeddir"
)

// papers are what a member needs in order to reach the directory, and so
// cannot get from it.
type papers struct {
	Chain    seeddir.Chain                            `json:"chain"`
	Passport attestation.Signed[attestation.Passport] `json:"passport"`
	Provider attestation.Signed[attestation.Passport] `json:"provider"`
	Relays   attestation.Signed[seeddir.Announcement] `json:"relays,omitzero"`
}

const renewRoute link.Route[struct{}, papers] = "federation/renew"

// ErrOrphan refuses to renew a passport that only a removed keeper vouches for.
var ErrOrphan = refusal.New(refusal.Federation, refusal.Denied, "admitted-by-removed-keeper",
	"the passport is from a keeper that was removed, and the others had not heard of this member", "run `moot leave`, and join with a new ticket")

// Disowned reports whether a keeper has refused this node's present passport with ErrOrphan.
func (f *Federation) Disowned() bool { return f.disowned.Load() == f.passport.Load() }

// lastPassport outlives the directory's, which a ban removes: a banned node
// must still know where it stands, in order to say so and to leave.
var lastPassport = store.NewTable[string, attestation.Signed[attestation.Passport]]("federation-passport")

// ownPassport returns the passport to show. One from a keeper whose version of the root lost
// to a rival is worth nothing, but the first of this membership still reaches the keepers.
func (f *Federation) ownPassport(tx *store.Tx) (attestation.Signed[attestation.Passport], error) {
	passport, found, errHeld := f.Directory.Passport(tx, f.self, attestation.CapabilityMember)
	keepers, err := f.Directory.Keepers(tx)
	if err = cmp.Or(errHeld, err); !found && err == nil {
		passport, _, err = lastPassport.Get(tx, "own")
	}
	if p := passport.Value; err == nil && errors.Is(keepers.Check("passport", p.Federation(), p.Issuer), attestation.ErrUnknownKeeper) {
		passport, _, err = lastPassport.Get(tx, "first")
	}
	return passport, err
}

func keepOwn(tx *store.Tx, passport attestation.Signed[attestation.Passport]) error {
	first, _, err := lastPassport.Get(tx, "first")
	if err == nil && first.Value.ID != passport.Value.ID {
		err = lastPassport.Put(tx, "first", passport)
	}
	return cmp.Or(err, lastPassport.Put(tx, "own", passport))
}

// found makes this node the keeper of its own federation, as it was when it
// last had one. Keeping that copy keeps its bans.
func (f *Federation) found(tx *store.Tx) error {
	owner := f.opts.Identity.Owner
	if err := f.Directory.Switch(tx, owner.Participant(), false); err != nil {
		return err
	}
	_, err := f.Directory.Chain(tx)
	if errors.Is(err, seeddir.ErrNoCopy) {
		if err = f.publishRoot(tx); err == nil {
			err = f.Catalog.Found(tx)
		}
	}
	if err != nil {
		return err
	}
	if err := f.issue(tx, f.self, newMembership(), attestation.Scope{Name: f.opts.Name, Owner: f.owner}); err != nil {
		return err
	}
	passport, err := f.ownPassport(tx)
	return cmp.Or(err, keepOwn(tx, passport))
}

func (f *Federation) publishRoot(tx *store.Tx) error {
	now, identity := f.opts.Now(), f.opts.Identity
	root, err := attestation.SignRoot(identity.Owner, identity.Nym.Nym(), seeddir.NextVersion(0, now), []attestation.Source{attestation.Endorse(f.self)}, now)
	if err == nil {
		_, err = f.Directory.Publish(tx, seeddir.Pack(root))
	}
	return err
}

func newMembership() seeddir.Membership { return seeddir.Membership(attestation.Nonce()) }

// issue gives a node passports that begin now.
func (f *Federation) issue(tx *store.Tx, node attestation.NodeID, membership seeddir.Membership, scope attestation.Scope) error {
	last, _, errLast := f.Directory.Passport(tx, node, attestation.CapabilityMember)
	custody, err := f.Directory.Custody(tx, f.Directory.PassportRef(node, attestation.CapabilityMember))
	if err := cmp.Or(errLast, err); err != nil {
		return err
	}
	now := f.opts.Now()
	if scope.Serial = seeddir.NextVersion(last.Value.Scope.Serial, now); custody.Orphan || node == f.self && last.Value.Issuer != f.owner {
		scope.Serial = seeddir.NextVersion(0, now)
	}
	return f.signPassports(tx, attestation.Passport{
		ID: membership.Passport(attestation.CapabilityMember), Node: node, Scope: scope, Issued: now, Expires: new(now.Add(attestation.PassportLifetime)),
	})
}

// signPassports publishes both passports of a member, with the node, scope and dates of like.
func (f *Federation) signPassports(tx *store.Tx, like attestation.Passport) error {
	keepers, err := f.Directory.Keepers(tx)
	if err != nil {
		return err
	}
	was := like.Scope
	scope := attestation.Scope{Name: was.Name, Owner: was.Owner, Serial: was.Serial, For: keepers.Naming(f.owner), Since: was.Since, Asked: was.Asked}
	for _, capability := range []attestation.Capability{attestation.CapabilityMember, attestation.CapabilityProvider} {
		passport, err := attestation.Sign(f.opts.Identity.Owner, attestation.Passport{
			Schema: "capability-passport.v1", ID: seeddir.MembershipOf(like.ID).Passport(capability), Node: like.Node, Capability: capability, Scope: scope,
			Issued: like.Issued, Expires: like.Expires, Issuer: f.owner, IssuerNode: f.self,
		})
		if err != nil {
			return err
		}
		if _, err := f.Directory.Publish(tx, seeddir.Pack(passport)); err != nil {
			return err
		}
	}
	return nil
}

func (f *Federation) due(p attestation.Passport) bool {
	return seeddir.Due(p.Issued, *p.Expires, f.opts.Now())
}

// renew issues a member's passports again if they are due. One from a removed keeper
// proves nothing, so it must be among those that this keeper inherits.
func (f *Federation) renew(tx *store.Tx, node attestation.NodeID) error {
	if err := f.inheritPassport(tx, node); refusal.UnlessFinal(err) != nil {
		return err
	}
	member, errMember := f.Directory.Member(tx, node)
	custody, errCustody := f.Directory.Custody(tx, f.Directory.PassportRef(node, attestation.CapabilityMember))
	settled, err := f.Directory.Settled(tx)
	stranger := custody.Orphan || errors.Is(errMember, seeddir.ErrUnknown)
	switch p := member.Passport.Value; {
	case errCustody != nil || err != nil:
		return cmp.Or(errCustody, err)
	case stranger && settled:
		return ErrOrphan
	case stranger:
		return ErrLapsed.Because("the keeper has yet to hear which members stay after the last removal of a keeper")
	case errMember != nil || !f.due(p) && !member.Provider.IsZero():
		return errMember
	default:
		return f.issue(tx, node, seeddir.MembershipOf(p.ID), p.Scope)
	}
}

// renewOwn renews a keeper's passports, which need nobody else's word. While it is alone, it also takes a new name.
func (f *Federation) renewOwn(tx *store.Tx) error {
	own, errOwn := f.ownPassport(tx)
	keepers, errKeepers := f.Directory.Keepers(tx)
	self, err := f.Directory.Member(tx, f.self)
	if err := cmp.Or(errOwn, errKeepers, refusal.UnlessFinal(err)); err != nil {
		return err
	}
	p, membership := own.Value, seeddir.MembershipOf(own.Value.ID)
	switch {
	case errors.Is(err, attestation.ErrRevoked):
		return nil
	case p.Scope.Name != f.opts.Name && keepers.Federation == f.owner && f.checkAlone(tx) == nil:
		p.Scope.Name = f.opts.Name
	case !f.due(p) && !self.Provider.IsZero() && keepers.HasOwner(p.Issuer) && p.Scope.Owner == f.owner:
		return nil
	}
	p.Scope.Owner = f.owner
	return f.issue(tx, f.self, membership, p.Scope)
}

func (f *Federation) serveRenewal(_ context.Context, from attestation.NodeID, _ struct{}) (p papers, err error) {
	err = f.asKeeper("join", func(tx *store.Tx) error {
		if from == f.self {
			err = f.renewOwn(tx)
		} else {
			err = f.renew(tx, from)
		}
		if err == nil {
			p, err = f.papersOf(tx, from)
		}
		return err
	})
	return p, err
}

func (f *Federation) papersOf(tx *store.Tx, node attestation.NodeID) (papers, error) {
	member, err := f.Directory.Member(tx, node)
	if err != nil {
		return papers{}, err
	}
	p := papers{Passport: member.Passport, Provider: member.Provider}
	if p.Chain, err = f.Directory.Chain(tx); err != nil {
		return p, err
	}
	if custody, err := f.Directory.Custody(tx, f.Directory.AnnouncementRef()); err != nil || custody.Orphan {
		return p, err // the next is on its way
	}
	p.Relays, err = f.Directory.Announcement(tx)
	return p, err
}

// filing verifies our papers now. What it returns stores them, the root records
// first, and any later ones that were heard: they vouch for the rest.
func (f *Federation) filing(p papers, heard ...seeddir.Chain) func(*store.Tx) error {
	d := f.Directory
	puts := []func(*store.Tx) error{d.Putting(seeddir.PackChain(p.Chain))}
	for _, chain := range heard {
		put := d.Putting(seeddir.PackChain(chain))
		puts = append(puts, func(tx *store.Tx) error { return refusal.UnlessFinal(put(tx)) })
	}
	puts = append(puts, d.Putting(seeddir.Pack(p.Passport)), d.Putting(seeddir.Pack(p.Provider)))
	if !p.Relays.IsZero() {
		puts = append(puts, d.Putting(seeddir.Pack(p.Relays)))
	}
	return func(tx *store.Tx) error {
		if v := p.Passport.Value; v.Node != f.self || v.Capability != attestation.CapabilityMember || v.Scope.Owner != f.owner {
			return attestation.ErrStranger.Because("the keeper sent a passport that is not this node's")
		}
		for _, put := range puts {
			if err := put(tx); err != nil && !errors.Is(err, seeddir.ErrStale) {
				return err
			}
		}
		return keepOwn(tx, p.Passport)
	}
}

// fetchPapers asks the keepers in turn for current papers: this node if it is
// one, and last those that were away.
func (f *Federation) fetchPapers(ctx context.Context) error {
	keepers, err := store.Read(f.db, f.Directory.Keepers)
	if err != nil {
		return err
	}
	if keepers.HasOwner(f.owner) {
		return f.fetchFrom(ctx, f.self)
	}
	away := func(k attestation.Keeper) bool { return f.Directory.Away(k.Node) != nil }
	present := slices.DeleteFunc(slices.Clone(keepers.Present), away)
	absent := slices.DeleteFunc(slices.Clone(keepers.Present), func(k attestation.Keeper) bool { return slices.Contains(present, k) })
	for _, k := range append(present, absent...) {
		failed := f.fetchFrom(ctx, k.Node)
		if failed == nil {
			return nil
		}
		if err == nil || link.Unanswered(err) { // a keeper's refusal says more
			err = failed
		}
	}
	return err
}

func (f *Federation) fetchFrom(ctx context.Context, keeper attestation.NodeID) error {
	ctx, cancel := context.WithTimeout(ctx, renewalWait)
	defer cancel()
	shown := f.passport.Load()
	p, err := link.Call(ctx, f.Link, keeper, renewRoute, struct{}{})
	if errors.Is(err, ErrOrphan) {
		f.disowned.Store(shown)
	}
	if err != nil {
		return err
	}
	file := f.filing(p)
	if err := f.db.Update(func(tx *store.Tx) error {
		if federation, err := f.Directory.Federation(tx); err != nil || federation != p.Passport.Value.Federation() {
			return err // we have moved meanwhile
		}
		return file(tx)
	}); err != nil {
		return err
	}
	return f.align()
}
