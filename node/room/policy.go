package room

import (
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"moot/attestation"
	"moot/internal/shape"
)

// MaxMembers bounds the seats of any room.
const MaxMembers = 256

// Exposure is how widely a room may be known.
type Exposure string

// The exposures, from least to most. moot opens only private rooms.
const (
	Private         Exposure = "private-to-swarm"
	FederationLocal Exposure = "federation-local"
	CrossFederation Exposure = "cross-federation"
	Global          Exposure = "global"
)

// Schema implements huma.SchemaProvider.
func (Exposure) Schema(huma.Registry) *huma.Schema {
	return shape.Enum(Private, FederationLocal, CrossFederation, Global)
}

// attestationLifetime is how long a membership attestation lasts in a private room.
const attestationLifetime = time.Minute

// A PolicyID names a room's policy.
type PolicyID string

// Schema implements huma.SchemaProvider.
func (PolicyID) Schema(huma.Registry) *huma.Schema {
	return shape.Text(`^room-policy:[A-Za-z0-9._:/=-]+$`, 1024)
}

// A Policy is a room-policy.v1. It stays on the authority, which enforces it.
type Policy struct {
	Version    int                   `json:"schema/v" enum:"1"`
	ID         PolicyID              `json:"policy/id"`
	Closed     bool                  `json:"access/closed"`
	Access     []attestation.Subject `json:"access/list" uniqueItems:"true"`
	Exposure   Exposure              `json:"exposure"`
	Profile    string                `json:"policy/profile" enum:"none,mediated-only,direct-live-allowed"`
	Linked     string                `json:"human/linked-messages" enum:"denied,allowed-via-node-mediation,allowed"`
	Live       string                `json:"human/live-participation" enum:"denied,allowed"`
	Retention  string                `json:"live/retention" enum:"non-retained,member-local-capture-only,public-policy-defined"`
	MaxBytes   uint64                `json:"max/live-message-bytes,omitzero" minimum:"1"`
	Created    time.Time             `json:"created-at"`
	Expires    time.Time             `json:"expires-at,omitzero"`
	Extensions policyExtensions      `json:"extensions,omitzero"`
}

type policyExtensions struct {
	_          struct{} `additionalProperties:"true"`
	MaxMembers int      `json:"moot/max-members,omitzero" minimum:"1" maximum:"256"`
}

// Rules implements shape.Ruled.
func (Policy) Rules() []shape.Rule {
	profile := func(name, linked, live string) shape.Rule {
		return shape.If(shape.Is("policy/profile", name),
			shape.Is("human/linked-messages", linked), shape.Is("human/live-participation", live))
	}
	return []shape.Rule{
		profile("none", "denied", "denied"),
		profile("mediated-only", "allowed-via-node-mediation", "denied"),
		profile("direct-live-allowed", "allowed", "allowed"),
	}
}

// admit refuses a new seat for which the policy has no place.
func (p Policy) admit(who attestation.ParticipantID, taken int) error {
	listed := slices.ContainsFunc(p.Access, func(s attestation.Subject) bool { return s.Ref() == string(who) })
	switch {
	case p.Closed && !listed:
		return ErrNotListed
	case taken >= p.Extensions.MaxMembers:
		return ErrFull.Because("the room's %d seats are taken", p.Extensions.MaxMembers)
	}
	return nil
}
