package federation

import (
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/seeddir"
)

// Refusals of a peer whose credential does not reach this far. A lapsed
// member's can be retried, so what it has queued arrives after its renewal.
var (
	ErrApplicant = refusal.New(refusal.Federation, refusal.Denied, "join-only",
		"a ticket reaches only its keeper, and only to join", "finish `moot join` first")
	ErrLapsed = refusal.New(refusal.Federation, refusal.Unavailable, "passport-lapsed",
		"the passport has expired, or its keeper was removed, so it is good only for renewal", "bring a keeper online; the node then renews it by itself")
)

func (f *Federation) credential() attestation.Credential {
	f.noticeClock()
	return attestation.Credential{Passport: *f.passport.Load()}
}

// isMember reports whether the directory holds a passport of the peer's that is in force.
func (f *Federation) isMember(peer attestation.NodeID) bool {
	member, err := store.Read(f.db, func(tx *store.Tx) (seeddir.Member, error) { return f.Directory.Member(tx, peer) })
	return err == nil && member.Passport.Value.Expires.After(f.opts.Now())
}

// admit decides whether a peer that has proved its key may use a route.
func (f *Federation) admit(peer attestation.NodeID, shown attestation.Credential, route string) error {
	f.noticeClock()
	keepers, err := store.Read(f.db, f.Directory.Keepers)
	if err != nil {
		return err
	}
	admission, err := shown.Admit(keepers, peer, f.opts.Now())
	if err != nil {
		return err
	}
	if admission.Standing == attestation.Applicant {
		if !keepers.HasOwner(f.owner) || route != string(joinRoute) {
			return ErrApplicant
		}
		return f.checkRecovered(keepers, peer, route)
	}
	if err := f.recognize(shown.Passport, admission); err != nil {
		return err
	}
	if admission.Standing == attestation.Lapsed && (!keepers.HasOwner(f.owner) || route != string(renewRoute)) {
		return ErrLapsed
	}
	return f.checkRecovered(keepers, peer, route)
}

// recognize takes a passport's word for a membership, unless its issuer has been removed.
func (f *Federation) recognize(passport attestation.Signed[attestation.Passport], admission attestation.Admission) error {
	if !admission.Orphan {
		if err := f.checkRemembered(passport.Value); err != nil {
			return err
		}
		return f.Directory.Recognize(passport)
	}
	revoked, err := store.Read(f.db, func(tx *store.Tx) (bool, error) { return f.Directory.Revoked(tx, passport.Value.Node) })
	if revoked {
		return attestation.ErrRevoked
	}
	return err
}
