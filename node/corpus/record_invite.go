package corpus

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/attestation"
	"moot/internal/shape"
)

// A RoomPolicy is a corpus-reasoning-room-policy: the terms on which a panel
// meets. moot writes version 1; an invite may also carry version 2, which adds
// a chair control policy.
type RoomPolicy struct {
	Version     int                   `json:"schema/v" enum:"1,2"`
	Query       QueryID               `json:"query/id" pattern:"^query:\\S+$"`
	Room        attestation.RoomID    `json:"room/id" pattern:"^room:\\S+$"`
	Exposure    string                `json:"exposure" enum:"private-to-swarm,federation-local,cross-federation,global"`
	Acceptance  string                `json:"answer/acceptance" enum:"chair-signed,n-of-m,unanimous"`
	ChairMode   string                `json:"chair/mode" enum:"requester-appointed,elected"`
	Chair       string                `json:"chair/nym" minLength:"1" maxLength:"512"`
	Credentials string                `json:"chair/credentials" maxLength:"512" pattern:"^capability-passport:\\S+$"`
	ChairAgent  string                `json:"chair/agent-ref,omitzero" maxLength:"512" pattern:"^agent:\\S+$"`
	Quorum      int                   `json:"quorum/required" minimum:"1" maximum:"16"`
	TieBreak    string                `json:"tie-break" enum:"chair,reject"`
	Revocation  string                `json:"revocation-policy" enum:"chair-or-requester,requester-only"`
	Budget      RoomBudget            `json:"budget"`
	Access      []attestation.Subject `json:"access/list" minItems:"2" maxItems:"16" uniqueItems:"true"`
	Created     time.Time             `json:"created-at"`
	Expires     time.Time             `json:"expires-at"`

	Control       string `json:"chair-control-policy/ref,omitzero" maxLength:"512" pattern:"^corpus-chair-control-policy:\\S+$"`
	ControlDigest string `json:"chair-control-policy/digest,omitzero" maxLength:"128" pattern:"^sha256:[A-Za-z0-9_-]+$"`
}

// A RoomBudget bounds a whole deliberation.
type RoomBudget struct {
	TimeMS int64 `json:"time-ms" minimum:"1" maximum:"86400000"`
	Steps  int   `json:"steps" minimum:"1" maximum:"256"`
	Tokens int   `json:"tokens" minimum:"1" maximum:"10000000"`
}

// Rules implements shape.Ruled.
func (RoomPolicy) Rules() []shape.Rule {
	control := []string{"chair-control-policy/ref", "chair-control-policy/digest"}
	return []shape.Rule{
		shape.If(shape.Is("schema/v", 1.0), shape.Lacks(control...)),
		shape.If(shape.Is("schema/v", 2.0), shape.Has(control...)),
	}
}

// DeriveDigest returns the `policy/digest` of an invite that carries p.
func (p RoomPolicy) DeriveDigest() (attestation.Digest, error) { return attestation.DigestJSON(p) }

// An Invite is a corpus-reasoning-room-invite.v1, signed by the requester's
// node: one seat in the round's room.
type Invite struct {
	Version      int                                        `json:"schema/v" enum:"1"`
	ID           InviteID                                   `json:"invite/id"`
	Query        QueryID                                    `json:"query/id" pattern:"^query:\\S+$"`
	Room         attestation.RoomID                         `json:"room/id" pattern:"^room:\\S+$"`
	Subject      attestation.Subject                        `json:"subject"`
	Transport    Transport                                  `json:"transport"`
	Policy       RoomPolicy                                 `json:"room-policy"`
	Attestation  attestation.Signed[attestation.Membership] `json:"membership-attestation"`
	PolicyDigest attestation.Digest                         `json:"policy/digest" pattern:"^sha256:[A-Za-z0-9_-]{43}$"`
	Access       []attestation.Subject                      `json:"access/list" minItems:"2" maxItems:"16" uniqueItems:"true"`
	Grants       []attestation.Grant                        `json:"grants" minItems:"1" maxItems:"6" uniqueItems:"true" enum:"answer,delegate,moderate,observe,speak,vote"`
	Recipient    attestation.NodeID                         `json:"recipient/node-id"`
	Inviter      attestation.NodeID                         `json:"inviter/node-id"`
	Issued       time.Time                                  `json:"issued-at"`
	Expires      time.Time                                  `json:"expires-at"`
	Signature    inviteSignature                            `json:"signature"`
}

// Transport says where a room's live traffic runs.
type Transport struct {
	Kind     string `json:"transport/kind" enum:"wss-pubsub,matrix-room"`
	Ref      string `json:"transport/ref" maxLength:"512" pattern:"^room-live:\\S+$"`
	Endpoint string `json:"endpoint" maxLength:"2048" pattern:"^\\S+$"`
}

type inviteSignature struct {
	Alg   string `json:"alg" enum:"ed25519+domain-v1"`
	Value string `json:"value" pattern:"^[A-Za-z0-9_-]{86}$"`
	Key   string `json:"key/public" maxLength:"128" pattern:"^z[1-9A-HJ-NP-Za-km-z]+$"`
}

// Signing implements attestation.Record.
func (i Invite) Signing() attestation.Signing {
	return attestation.Signing{Schema: "corpus-reasoning-room-invite.v1", Signer: string(i.Inviter), Alg: attestation.AlgDomain, WithKey: true}
}

// DeriveID returns the invite's id. Fill in everything else first.
func (i Invite) DeriveID() (InviteID, error) { return inviteIDOf(i) }

func inviteIDOf(invite any) (InviteID, error) {
	return deriveID[InviteID](invitePrefix, invite, "invite/id", "signature")
}

// VerifyInvite checks both signatures, the id and the policy digest over the
// bytes received, and that invite, policy and attestation agree. Sender,
// recipient, lifetime and the attester's authority are for the caller.
func VerifyInvite(signed attestation.Signed[Invite]) error {
	i := signed.Value
	if err := signed.Verify(); err != nil {
		return err
	}
	if err := i.Attestation.Verify(); err != nil {
		return err
	}
	id, err := inviteIDOf(signed)
	if err != nil {
		return err
	}
	var received struct {
		Policy jsontext.Value `json:"room-policy"`
	}
	if err := json.Unmarshal(signed.Raw(), &received); err != nil {
		return err
	}
	policyDigest, err := attestation.DigestJSON(received.Policy)
	seat := i.Attestation.Value
	switch {
	case err != nil:
		return err
	case id != i.ID:
		return ErrInconsistent.Because("the invite's id does not match its content")
	case policyDigest != i.PolicyDigest:
		return ErrInconsistent.Because("the invite's policy digest does not match its policy")
	case i.Policy.Query != i.Query || i.Policy.Room != i.Room || !slices.Equal(i.Policy.Access, i.Access):
		return ErrInconsistent.Because("the invite and its policy differ in query, room or access list")
	case !slices.ContainsFunc(i.Access, func(s attestation.Subject) bool { return s.Ref() == i.Subject.Ref() }):
		return ErrInconsistent.Because("the invite's subject is not on its access list")
	case !seat.Member || seat.Room != i.Room || seat.Subject.Ref() != i.Subject.Ref():
		return ErrInconsistent.Because("the invite's attestation is for another room or subject")
	case !slices.Equal(slices.Sorted(slices.Values(seat.Grants)), slices.Sorted(slices.Values(i.Grants))):
		return ErrInconsistent.Because("the invite and its attestation differ in grants")
	}
	return nil
}
