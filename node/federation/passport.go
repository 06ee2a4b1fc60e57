package federation

import (
	"cmp"
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/seeddir"
)

// papers are what a member needs in order to reach the directory, and so
// cannot get from it.
type papers struct {
	Root     attestation.Signed[seeddir.Root]         `json:"root"`
	Passport attestation.Signed[attestation.Passport] `json:"passport"`
	Provider attestation.Signed[attestation.Passport] `json:"provider"`
	Relays   attestation.Signed[seeddir.Announcement] `json:"relays,omitzero"`
}

const renewRoute link.Route[struct{}, papers] = "federation/renew"

// lastPassport outlives the directory's, which a ban removes: a banned node
// must still know where it stands, in order to say so and to leave.
var lastPassport = store.NewTable[string, attestation.Signed[attestation.Passport]]("federation-passport")

// found makes this node the root of its own federation, as it was when it
// last had one. Keeping that copy keeps its bans.
func (f *Federation) found(tx *store.Tx) error {
	owner := f.opts.Identity.Owner
	if err := f.Directory.Switch(tx, owner.Participant(), false); err != nil {
		return err
	}
	_, err := f.Directory.Root(tx)
	if errors.Is(err, seeddir.ErrNoCopy) {
		if err = f.publishRoot(tx, 0, []seeddir.Source{seeddir.Endorse(f.self)}); err == nil {
			err = f.Catalog.Found(tx)
		}
	}
	if err != nil {
		return err
	}
	return f.issue(tx, f.self, newMembership(), attestation.Scope{Name: f.opts.Name, Owner: owner.Participant()})
}

func (f *Federation) publishRoot(tx *store.Tx, last uint64, directories []seeddir.Source) error {
	now, identity := f.opts.Now(), f.opts.Identity
	root, err := seeddir.SignRoot(identity.Owner, identity.Nym.Nym(), seeddir.NextVersion(last, now), directories, now)
	if err == nil {
		_, err = f.Directory.Publish(tx, seeddir.Pack(root))
	}
	return err
}

func newMembership() seeddir.Membership { return seeddir.Membership(attestation.Nonce()) }

// issue gives a node both its passports.
func (f *Federation) issue(tx *store.Tx, node attestation.NodeID, membership seeddir.Membership, scope attestation.Scope) error {
	last, _, err := f.Directory.Passport(tx, node, attestation.CapabilityMember)
	if err != nil {
		return err
	}
	now, owner := f.opts.Now(), f.opts.Identity.Owner
	scope.Serial = seeddir.NextVersion(last.Value.Scope.Serial, now)
	for _, capability := range []attestation.Capability{attestation.CapabilityMember, attestation.CapabilityProvider} {
		passport, err := attestation.Sign(owner, attestation.Passport{
			Schema: "capability-passport.v1", ID: membership.Passport(capability), Node: node, Capability: capability, Scope: scope,
			Issued: now, Expires: new(now.Add(attestation.PassportLifetime)), Issuer: owner.Participant(), IssuerNode: f.self,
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

// renew reissues a member's passports if they are due.
func (f *Federation) renew(tx *store.Tx, member seeddir.Member) error {
	p := member.Passport.Value
	if !f.due(p) && !member.Provider.IsZero() {
		return nil
	}
	return f.issue(tx, p.Node, seeddir.MembershipOf(p.ID), p.Scope)
}

// renewOwn renews the root's passports. While it is alone, it also takes a new name.
func (f *Federation) renewOwn(tx *store.Tx) error {
	self, err := f.Directory.Member(tx, f.self)
	if err != nil {
		return err
	}
	if p := self.Passport.Value; self.Name != f.opts.Name && f.checkAlone(tx) == nil {
		p.Scope.Name = f.opts.Name
		return f.issue(tx, f.self, seeddir.MembershipOf(p.ID), p.Scope)
	}
	return f.renew(tx, self)
}

func (f *Federation) serveRenewal(_ context.Context, from attestation.NodeID, _ struct{}) (p papers, err error) {
	err = f.db.Update(func(tx *store.Tx) error {
		if root, err := f.rooted(tx); !root {
			return cmp.Or[error](err, ErrNotRoot)
		}
		member, err := f.Directory.Member(tx, from)
		if err == nil {
			err = f.renew(tx, member)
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
	if p.Root, err = f.Directory.Root(tx); err == nil {
		p.Relays, err = f.Directory.Announcement(tx)
	}
	return p, err
}

// filing verifies our papers now. What it returns stores them, the root first:
// it vouches for the rest.
func (f *Federation) filing(p papers) func(*store.Tx) error {
	d := f.Directory
	puts := []func(*store.Tx) error{d.Putting(seeddir.Pack(p.Root)), d.Putting(seeddir.Pack(p.Passport)), d.Putting(seeddir.Pack(p.Provider))}
	if !p.Relays.IsZero() {
		puts = append(puts, d.Putting(seeddir.Pack(p.Relays)))
	}
	return func(tx *store.Tx) error {
		if v := p.Passport.Value; v.Node != f.self || v.Capability != attestation.CapabilityMember || v.Scope.Owner != f.opts.Identity.Owner.Participant() {
			return attestation.ErrStranger.Because("the root sent a passport that is not this node's")
		}
		for _, put := range puts {
			if err := put(tx); err != nil && !errors.Is(err, seeddir.ErrStale) {
				return err
			}
		}
		return lastPassport.Put(tx, "own", p.Passport)
	}
}

// fetchPapers asks the root, which may be this node, for current papers.
func (f *Federation) fetchPapers(ctx context.Context) error {
	p, err := link.Call(ctx, f.Link, f.passport.Load().Value.IssuerNode, renewRoute, struct{}{})
	if err != nil {
		return err
	}
	file := f.filing(p)
	if err := f.db.Update(func(tx *store.Tx) error {
		if federation, err := f.Directory.Federation(tx); err != nil || federation != p.Passport.Value.Issuer {
			return err // we have moved meanwhile
		}
		return file(tx)
	}); err != nil {
		return err
	}
	return f.align()
}
