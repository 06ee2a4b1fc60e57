package attestation

import (
	"cmp"
	"errors"
	"time"

	"moot/internal/shape"
)

// A Pass is the public part of a ticket. It lets its holder reach the keeper that made it
// through a relay, and does not reveal the secret that redeems the ticket.
type Pass struct {
	Issuer    ParticipantID `json:"signer/ref"`
	For       ParticipantID `json:"federation,omitzero"` // see Keepers.Naming
	Root      NodeID        `json:"root"`
	Relays    []string      `json:"relays" minItems:"1" maxItems:"16"`
	Secret    Digest        `json:"secret/digest"`
	Issued    time.Time     `json:"issued-at"`
	Expires   time.Time     `json:"expires-at"`
	Signature Signature     `json:"signature"`
}

// Signing implements Record.
func (p Pass) Signing() Signing {
	return Signing{Schema: "moot-pass.v1", Signer: string(p.Issuer)}
}

// Federation returns the federation that the pass leads to.
func (p Pass) Federation() ParticipantID { return cmp.Or(p.For, p.Issuer) }

// A Credential is what a node shows to a relay or a peer after proving its key.
type Credential struct {
	Passport Signed[Passport] `json:"passport,omitzero"`
	Pass     Signed[Pass]     `json:"pass,omitzero"`
}

// Rules implements shape.Ruled.
func (Credential) Rules() []shape.Rule {
	return []shape.Rule{shape.One(shape.Has("passport"), shape.Has("pass"))}
}

// Standing is how far a credential reaches.
type Standing int

// The standings, from least to most.
const (
	Applicant Standing = iota + 1 // holds a ticket: reaches its keeper, to join
	Lapsed                        // holds an expired passport, or a removed keeper's: reaches the keepers, to renew
	Member                        // holds a valid passport
)

// Admission is what a credential proved.
type Admission struct {
	Standing Standing
	Issuer   ParticipantID
	Root     NodeID    // the issuer's node, by the issuer's word
	Orphan   bool      // the issuer is a keeper no more, so the passport proves no membership
	Until    time.Time // when the standing ends, Skew included; zero for Lapsed
}

// Admit judges the credential of a node that has proved its key. The caller
// checks revocation.
func (c Credential) Admit(keepers Keepers, node NodeID, now time.Time) (Admission, error) {
	if c.Passport.IsZero() {
		pass := c.Pass.Value
		if c.Pass.IsZero() || pass.Federation() != keepers.Federation {
			return Admission{}, ErrStranger
		}
		if err := cmp.Or(c.Pass.Verify(), keepers.Check("ticket", pass.Federation(), pass.Issuer), CheckLifetime("ticket", pass.Issued, pass.Expires, now)); err != nil {
			return Admission{}, err
		}
		return Admission{Standing: Applicant, Issuer: pass.Issuer, Root: pass.Root, Until: pass.Expires.Add(Skew)}, nil
	}
	passport := c.Passport.Value
	issued := keepers.Check("passport", passport.Federation(), passport.Issuer)
	admission := Admission{Standing: Lapsed, Issuer: passport.Issuer, Root: passport.IssuerNode, Orphan: errors.Is(issued, ErrFormerKeeper)}
	switch {
	case issued != nil && !admission.Orphan:
		return Admission{}, issued
	case passport.Node != node:
		return Admission{}, ErrStranger.Because("the passport belongs to another node")
	case passport.Capability != CapabilityMember:
		return Admission{}, ErrStranger.Because("the passport is not a %s passport", CapabilityMember)
	}
	if err := c.Passport.Verify(); err != nil {
		return Admission{}, err
	}
	if admission.Orphan || passport.Lapsed(now) {
		return admission, nil
	}
	if err := passport.CheckLifetime(now); err != nil {
		return Admission{}, err
	}
	admission.Standing, admission.Until = Member, passport.Expires.Add(Skew)
	return admission, nil
}
