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
		"a ticket reaches only the root, and only to join", "finish `moot join` first")
	ErrLapsed = refusal.New(refusal.Federation, refusal.Unavailable, "passport-lapsed",
		"the passport has expired and is good only for renewal", "bring the root online; the node then renews it by itself")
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
