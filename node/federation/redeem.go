package federation

import (
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/seeddir"
)

// An application is the owner's request that a node be admitted in their name.
// Without it, an applicant could claim another person's key as its owner.
type application struct {
	Owner     attestation.ParticipantID `json:"signer/ref"`
	Node      attestation.NodeID        `json:"node"`
	Name      string                    `json:"name"`
	Issued    time.Time                 `json:"issued-at"`
	Signature attestation.Signature     `json:"signature"`
}

func (a application) Signing() attestation.Signing {
	return attestation.Signing{Schema: "moot-application.v1", Signer: string(a.Owner)}
}

type joinRequest struct {
	Secret      []byte                          `json:"secret"`
	Application attestation.Signed[application] `json:"application"`
}

const joinRoute link.Route[joinRequest, papers] = "federation/join"

func (f *Federation) serveJoin(_ context.Context, from attestation.NodeID, req joinRequest) (p papers, err error) {
	a := req.Application.Value
	if a.Node != from {
		return p, attestation.ErrStranger.Because("the application is for another node")
	}
	if err := req.Application.Verify(); err != nil {
		return p, err
	}
	// Worded for the applicant, who reads it.
	if err := attestation.CheckClock("the keeper", f.opts.Now(), a.Issued); err != nil {
		return p, err
	}
	err = f.asKeeper("invite", func(tx *store.Tx) error {
		if err := f.redeem(tx, attestation.DigestOf(req.Secret), a); err != nil {
			return err
		}
		p, err = f.papersOf(tx, from)
		return err
	})
	return p, err
}

func (f *Federation) redeem(tx *store.Tx, secret attestation.Digest, a application) error {
	kept, found, err := invitations.Get(tx, secret)
	switch {
	case err != nil:
		return err
	case !found:
		return ErrTicketUnknown
	case kept.Redeemed != "":
		// The same node again has lost our reply.
		if member, err := f.Directory.Member(tx, a.Node); err == nil && seeddir.MembershipOf(member.Passport.Value.ID) == kept.Redeemed {
			return nil
		}
		return ErrTicketUsed
	case f.opts.Now().After(kept.Expires):
		return ErrTicketExpired
	}
	scope := attestation.Scope{Owner: a.Owner, Since: f.opts.Now().UnixMilli()}
	if kept.Replaces != "" {
		old, found, err := f.Directory.Passport(tx, kept.Replaces, attestation.CapabilityMember)
		if err != nil {
			return err
		}
		if a.Name = kept.Name; found {
			scope.Since = old.Value.Scope.Since - 1
		}
	}
	if err := seeddir.CheckName(a.Name); err != nil {
		return err
	}
	if kept.Replaces != "" && kept.Replaces != a.Node {
		if _, err := f.ban(tx, kept.Replaces); err != nil {
			return err
		}
	}
	if holder, err := f.Directory.Named(tx, a.Name); err == nil && holder.Node != a.Node {
		return ErrNameTaken.Because("the federation has a member named %s", a.Name)
	} else if err != nil && !errors.Is(err, seeddir.ErrUnknown) {
		return err
	}
	kept.Redeemed, scope.Name = newMembership(), a.Name
	if err := f.issue(tx, a.Node, kept.Redeemed, scope); err != nil {
		return err
	}
	tx.OnCommit(func() { f.opts.Log.Info("member joined", "name", a.Name, "node", a.Node) })
	return invitations.PutFor(tx, secret, kept, invitationMemory)
}
