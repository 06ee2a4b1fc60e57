package attestation

import (
	"time"

	"moot/internal/shape"
)

// A Pass is the public part of a ticket. It lets its holder reach the root
// through a relay, and does not reveal the secret that redeems the ticket.
type Pass struct {
	Federation ParticipantID `json:"signer/ref"`
	Root       NodeID        `json:"root"`
	Relays     []string      `json:"relays" minItems:"1" maxItems:"16"`
	Secret     Digest        `json:"secret/digest"`
	Issued     time.Time     `json:"issued-at"`
	Expires    time.Time     `json:"expires-at"`
	Signature  Signature     `json:"signature"`
}

// Signing implements Record.
func (p Pass) Signing() Signing {
	return Signing{Schema: "moot-pass.v1", Signer: string(p.Federation)}
}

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
	Applicant Standing = iota + 1 // holds a ticket: reaches the root, to join
	Lapsed                        // holds an expired passport: reaches the root, to renew
	Member                        // holds a valid passport
)

// Admission is what a credential proved.
type Admission struct {
	Standing Standing
	Root     NodeID    // the root's node, which every standing may reach
	Until    time.Time // when the standing ends, Skew included; zero for Lapsed
}

// Admit judges the credential of a node that has proved its key. The caller
// checks revocation.
func (c Credential) Admit(federation ParticipantID, node NodeID, now time.Time) (Admission, error) {
	if c.Passport.IsZero() {
		pass := c.Pass.Value
		if c.Pass.IsZero() || pass.Federation != federation {
			return Admission{}, ErrStranger
		}
		if err := c.Pass.Verify(); err != nil {
			return Admission{}, err
		}
		if err := CheckLifetime("ticket", pass.Issued, pass.Expires, now); err != nil {
			return Admission{}, err
		}
		return Admission{Applicant, pass.Root, pass.Expires.Add(Skew)}, nil
	}
	if err := CheckPassport(c.Passport, federation, node, CapabilityMember); err != nil {
		return Admission{}, err
	}
	passport := c.Passport.Value
	if passport.Lapsed(now) {
		return Admission{Standing: Lapsed, Root: passport.IssuerNode}, nil
	}
	if err := passport.CheckLifetime(now); err != nil {
		return Admission{}, err
	}
	return Admission{Member, passport.IssuerNode, passport.Expires.Add(Skew)}, nil
}
