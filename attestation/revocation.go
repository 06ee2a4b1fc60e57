package attestation

import (
	"cmp"
	"time"

	"moot/internal/refusal"
	"moot/internal/shape"
)

// ErrRevoked refuses a node whose key is banned.
var ErrRevoked = refusal.New(refusal.Federation, refusal.Denied, "revoked",
	"the node's membership was revoked", "a revoked key stays banned; join with a new home and a new ticket")

// ErrIsKeeper refuses to end the membership of a keeper.
var ErrIsKeeper = refusal.New(refusal.Federation, refusal.Conflict, "is-a-keeper",
	"the member is a keeper", "first remove it as one, with `moot keeper remove NAME`")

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
	For         ParticipantID `json:"moot/federation,omitzero"` // see Keepers.Naming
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

// CheckRevocation checks that a present keeper, or the node itself, signed the
// revocation of a membership. No keeper can ban another: that takes the threshold.
func CheckRevocation(revocation Signed[Revocation], keepers Keepers) error {
	r := revocation.Value
	if r.Capability != CapabilityMember {
		return ErrStranger.Because("the revocation is not of a membership")
	}
	if r.SignedBy == "issuer" {
		if err := keepers.Check("revocation", cmp.Or(r.For, r.Issuer), r.Issuer); err != nil {
			return err
		}
		if keepers.HasNode(r.Node) {
			return ErrIsKeeper
		}
	}
	return revocation.Verify()
}
