package attestation

import (
	"time"

	"moot/internal/refusal"
	"moot/internal/shape"
)

// ErrRevoked refuses a node whose key is banned.
var ErrRevoked = refusal.New(refusal.Federation, refusal.Denied, "revoked",
	"the node's membership was revoked", "a revoked key stays banned; join with a new home and a new ticket")

// A Revocation ends a passport. Revoking a member passport bans the node key.
type Revocation struct {
	_           struct{}      `additionalProperties:"true"`
	Schema      string        `json:"schema" enum:"capability-passport-revocation.v1"`
	ID          string        `json:"revocation_id" pattern:"^passport-revocation:"`
	Passport    PassportID    `json:"passport_id,omitzero" pattern:"^passport:capability:"`
	Target      string        `json:"target_id,omitzero" pattern:"^delegation:key:"`
	Node        NodeID        `json:"node_id"`
	Capability  Capability    `json:"capability_id" pattern:"^[a-z0-9-]+$"`
	Revoked     time.Time     `json:"revoked_at"`
	SignedBy    string        `json:"signed_by" enum:"issuer,subject"`
	Issuer      ParticipantID `json:"issuer/participant_id,omitzero"`
	Reason      string        `json:"reason,omitzero" minLength:"1"`
	Delegation  *Delegation   `json:"issuer_delegation,omitzero"`
	Annotations shape.Object  `json:"policy_annotations,omitzero"`
	Signature   OpenSignature `json:"signature"`
}

// Rules implements shape.Ruled.
func (Revocation) Rules() []shape.Rule {
	return []shape.Rule{
		shape.One(shape.Has("passport_id"), shape.Has("target_id")),
		shape.If(shape.Is("signed_by", "issuer"), shape.Has("issuer/participant_id")),
		shape.If(shape.Is("signed_by", "subject"), shape.Lacks("issuer/participant_id", "issuer_delegation")),
	}
}

// Signing implements Record.
func (r Revocation) Signing() Signing {
	signer := string(r.Issuer)
	if r.SignedBy == "subject" {
		signer = string(r.Node)
	}
	return Signing{Schema: "capability-passport-revocation.v1", Signer: signer, Input: Plain, Delegated: r.Delegation != nil}
}

// CheckRevocation checks that the federation's root, or the node itself,
// signed the revocation of a membership.
func CheckRevocation(revocation Signed[Revocation], federation ParticipantID) error {
	r := revocation.Value
	if r.Capability != CapabilityMember {
		return ErrStranger.Because("the revocation is not of a membership")
	}
	if r.SignedBy == "issuer" && r.Issuer != federation {
		return ErrStranger.Because("the revocation was issued by another federation")
	}
	return revocation.Verify()
}
