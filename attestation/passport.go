package attestation

import (
	"cmp"
	"time"

	"moot/internal/refusal"
	"moot/internal/shape"
)

// A Capability is what a passport allows.
type Capability string

// The capabilities that a keeper grants.
const (
	CapabilityMember   Capability = "federation-member"
	CapabilityProvider Capability = "corpus-provider"
)

// PassportLifetime is how long a passport lasts before it is renewed.
const PassportLifetime = 30 * 24 * time.Hour

// ErrStranger refuses a credential that the federation did not issue
// to the node that shows it.
var ErrStranger = refusal.New(refusal.Federation, refusal.Denied, "not-a-member",
	"the node is not a member of this federation", "ask one of its keepers for a ticket, then run `moot join`")

// PassportID names a passport.
type PassportID string

// A Passport is a keeper's statement that a node has a capability.
type Passport struct {
	_             struct{}      `additionalProperties:"true"`
	Schema        string        `json:"schema" enum:"capability-passport.v1"`
	ID            PassportID    `json:"passport_id" pattern:"^passport:capability:"`
	Node          NodeID        `json:"node_id"`
	Capability    Capability    `json:"capability_id" pattern:"^~?[a-z0-9][a-z0-9_/-]*(@(participant|node|org):did:key:z[1-9A-HJ-NP-Za-km-z]+)?$"`
	Scope         Scope         `json:"scope"`
	Issued        time.Time     `json:"issued_at"`
	Expires       *time.Time    `json:"expires_at,omitzero" nullable:"true"`
	Issuer        ParticipantID `json:"issuer/participant_id"`
	IssuerNode    NodeID        `json:"issuer/node_id"`
	RevocationRef *string       `json:"revocation_ref" nullable:"true" minLength:"1"`
	Signature     OpenSignature `json:"signature"`

	// The format has these; moot sets none of them.
	Profile     *CapabilityProfile `json:"capability_profile,omitzero"`
	Delegation  *Delegation        `json:"issuer_delegation,omitzero"`
	Annotations shape.Object       `json:"policy_annotations,omitzero"`
}

// Rules implements shape.Ruled.
func (Passport) Rules() []shape.Rule {
	ledger := shape.Is("capability_id", "network-ledger")
	return []shape.Rule{
		shape.If(ledger, shape.Has("scope.account_namespaces")),
		shape.If(shape.Not(ledger), shape.Lacks("scope.account_namespaces")),
	}
}

// OpenSignature is the signature of a record whose format lets it carry more members.
type OpenSignature struct {
	_     struct{} `additionalProperties:"true"`
	Alg   string   `json:"alg" enum:"ed25519"`
	Value string   `json:"value" minLength:"1"`
}

// Scope is a passport's particulars. moot's bind the node to its name in the
// federation and to its owner's key.
type Scope struct {
	_      struct{}      `additionalProperties:"true"`
	Name   string        `json:"moot/name,omitzero"`
	Owner  ParticipantID `json:"moot/owner,omitzero"`
	Serial uint64        `json:"moot/serial,omitzero"`     // rises with each renewal, whatever the clock does
	For    ParticipantID `json:"moot/federation,omitzero"` // see Keepers.Naming
	// Since is when the name was given, in Unix milliseconds. Of two members with one
	// name the earlier keeps it, and the other has it as Asked.
	Since int64  `json:"moot/since,omitzero"`
	Asked string `json:"moot/asked,omitzero"`

	// The format has these; moot sets none of them.
	Accounts []string       `json:"account_namespaces,omitzero" minItems:"1" minLength:"1"`
	Callers  []Caller       `json:"allowed_callers,omitzero" minItems:"1"`
	Profiles []ScopeProfile `json:"profiles,omitzero" minItems:"1"`
}

// Signing implements Record.
func (p Passport) Signing() Signing {
	return Signing{Schema: "capability-passport.v1", Signer: string(p.Issuer), Input: Plain, Delegated: p.Delegation != nil}
}

// Federation returns the federation that the passport was issued for.
func (p Passport) Federation() ParticipantID { return cmp.Or(p.Scope.For, p.Issuer) }

// Lapsed reports whether the passport has expired, allowing for Skew.
func (p Passport) Lapsed(now time.Time) bool { return p.Expires != nil && now.Sub(*p.Expires) > Skew }

// CheckLifetime refuses a passport that is not valid at the given time. moot
// accepts none without an expiry.
func (p Passport) CheckLifetime(at time.Time) error {
	if p.Expires == nil {
		return ErrExpired.Because("the passport has no expiry")
	}
	return CheckLifetime("passport", p.Issued, *p.Expires, at)
}
