package attestation

import (
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"moot/internal/refusal"
	"moot/internal/shape"
)

// A RoomID is "room:", the bare key of the room's authority, ":" and a nonce.
// With the key in the id, a relay needs no other state to know whose
// attestations count.
type RoomID string

// Schema implements huma.SchemaProvider.
func (RoomID) Schema(huma.Registry) *huma.Schema { return shape.Text(`^room:[A-Za-z0-9._:=-]+$`, 512) }

// NewRoomID returns a fresh id for a room of the given authority.
func NewRoomID(authority ParticipantID) RoomID {
	return RoomID("room:" + Bare(authority) + ":" + Nonce())
}

// Authority returns the participant whose key is in the id.
func (id RoomID) Authority() ParticipantID {
	key, _, _ := strings.Cut(strings.TrimPrefix(string(id), "room:"), ":")
	return participantOfKey(key)
}

// A Subject is someone who can be in a room.
type Subject struct {
	Kind string `json:"kind" enum:"nym,participant,node,routing-subject,organization"`
	ID   string `json:"id" minLength:"1" maxLength:"4096"`
}

// Subject returns the participant as a room subject.
func (id ParticipantID) Subject() Subject { return Subject{"participant", string(id)} }

// Ref returns the subject's id with its kind as prefix, whichever way it was
// written. Compare subjects by Ref.
func (s Subject) Ref() string { return s.Kind + ":" + strings.TrimPrefix(s.ID, s.Kind+":") }

// A Grant is a right within a room.
type Grant string

// The grants.
const (
	GrantSpeak    Grant = "speak"
	GrantVote     Grant = "vote"
	GrantAnswer   Grant = "answer"
	GrantObserve  Grant = "observe"
	GrantActuate  Grant = "actuate"
	GrantModerate Grant = "moderate"
	GrantDelegate Grant = "delegate"
)

// Schema implements huma.SchemaProvider.
func (Grant) Schema(huma.Registry) *huma.Schema {
	return shape.Enum(GrantSpeak, GrantVote, GrantAnswer, GrantObserve, GrantActuate, GrantModerate, GrantDelegate)
}

// MaxMembershipLifetime bounds a membership attestation of any room.
const MaxMembershipLifetime = 900 * time.Second

// ErrNotAttested refuses an attestation that does not put its holder in the room.
var ErrNotAttested = refusal.New(refusal.Room, refusal.Denied, "not-attested",
	"the room's authority has not attested this membership", "ask the room's authority for a fresh attestation")

// A Membership is a room authority's short-lived statement that a subject is
// in the room. The authority's current projection overrules it.
type Membership struct {
	Version    int                 `json:"schema/v" enum:"1"`
	Room       RoomID              `json:"room/id"`
	Subject    Subject             `json:"subject"`
	Member     bool                `json:"member"`
	Grants     []Grant             `json:"grants" uniqueItems:"true"`
	HighWater  uint64              `json:"high-water/seq-no"`
	Sources    []string            `json:"source/refs" minLength:"1"`
	Attested   time.Time           `json:"attested-at"`
	Expires    time.Time           `json:"expires-at"`
	Signer     string              `json:"signer/ref" maxLength:"512" pattern:"^(nym|participant|node|routing-subject|organization):did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	Signature  membershipSignature `json:"signature"`
	Extensions MembershipSeat      `json:"extensions,omitzero"`
}

type membershipSignature struct {
	Alg   string `json:"alg" enum:"ed25519"`
	Value string `json:"value" minLength:"1" maxLength:"256"`
}

// MembershipSeat names the node that acts for the subject. A relay knows its
// clients only by node key.
type MembershipSeat struct {
	_    struct{} `additionalProperties:"true"`
	Node NodeID   `json:"moot/node,omitzero"`
}

// Signing implements Record.
func (m Membership) Signing() Signing {
	return Signing{Schema: "room-membership-attestation.v1", Signer: m.Signer}
}

// Has reports whether the attestation holds the grant.
func (m Membership) Has(grant Grant) bool { return slices.Contains(m.Grants, grant) }

// CheckMembership checks that the authority named in the room's id attested,
// recently, a member that the node acts for.
func CheckMembership(attested Signed[Membership], room RoomID, node NodeID, now time.Time) error {
	m := attested.Value
	switch {
	case m.Room != room || !m.Member:
		return ErrNotAttested.Because("the attestation is not for membership of this room")
	case m.Signer != string(room.Authority()):
		return ErrNotAttested.Because("the attestation was not signed by the room's authority")
	case m.Extensions.Node != node:
		return ErrNotAttested.Because("the attestation is for another node")
	case m.Expires.Sub(m.Attested) > MaxMembershipLifetime:
		return ErrNotAttested.Because("the attestation lasts longer than %s", MaxMembershipLifetime)
	}
	if err := attested.Verify(); err != nil {
		return err
	}
	return CheckLifetime("membership attestation", m.Attested, m.Expires, now)
}
