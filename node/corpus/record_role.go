package corpus

import (
	"time"

	"github.com/danielgtaylor/huma/v2"

	"moot/attestation"
	"moot/internal/shape"
)

// A Role is a panelist's part in a round. It grants nothing.
type Role string

// The roles.
const (
	RoleImplementer Role = "implementer"
	RoleReviewer    Role = "reviewer"
	RoleCritic      Role = "adversarial-critic"
	RoleSummarizer  Role = "summarizer"
)

// Schema implements huma.SchemaProvider.
func (Role) Schema(huma.Registry) *huma.Schema {
	return shape.Enum(RoleImplementer, RoleReviewer, RoleCritic, RoleSummarizer)
}

// A ProposalStatus is where an assignment or overlay stands: proposed in
// revision 1, decided by the participant's side in revision 2.
type ProposalStatus string

// The statuses.
const (
	Proposed ProposalStatus = "proposed"
	Accepted ProposalStatus = "accepted"
	Declined ProposalStatus = "declined"
)

// Schema implements huma.SchemaProvider.
func (ProposalStatus) Schema(huma.Registry) *huma.Schema {
	return shape.Enum(Proposed, Accepted, Declined)
}

// A Class says how far content may travel.
type Class string

// The classes, from widest to narrowest.
const (
	ClassPublic    Class = "Public"
	ClassCommunity Class = "Community"
	ClassPersonal  Class = "Personal"
)

// Schema implements huma.SchemaProvider.
func (Class) Schema(huma.Registry) *huma.Schema {
	return shape.Enum(ClassPublic, ClassCommunity, ClassPersonal)
}

// An Assignment is a corpus-reasoning-role-assignment.v1.
type Assignment struct {
	Version     int                 `json:"schema/v" enum:"1"`
	ID          AssignmentID        `json:"assignment/id"`
	Query       QueryID             `json:"query/id" pattern:"^query:\\S+$"`
	Room        attestation.RoomID  `json:"room/id" pattern:"^room:\\S+$"`
	Participant attestation.Subject `json:"participant"`
	Role        Role                `json:"role"`
	Status      ProposalStatus      `json:"status"`
	Revision    int                 `json:"revision/no" minimum:"1" maximum:"4294967295"`
	ProposedBy  string              `json:"proposed/by" minLength:"1" maxLength:"512"`
	Proposed    time.Time           `json:"proposed-at"`
	DecidedBy   string              `json:"decision/by,omitzero" minLength:"1" maxLength:"512"`
	Decided     time.Time           `json:"decided-at,omitzero"`
	Mode        string              `json:"acceptance/mode,omitzero" enum:"local-participant,local-policy"`
	Expires     time.Time           `json:"expires-at"`
	Key         string              `json:"idempotency/key" minLength:"1" maxLength:"256"`
}

// Rules implements shape.Ruled.
func (Assignment) Rules() []shape.Rule {
	return decisionRules("decision/by", "decided-at", "acceptance/mode")
}

// decisionRules states that the fields are given exactly once a proposal is decided.
func decisionRules(fields ...string) []shape.Rule {
	return []shape.Rule{
		shape.If(shape.Is("status", "proposed"), shape.Lacks(fields...)),
		shape.If(shape.Is("status", "accepted", "declined"), shape.Has(fields...)),
	}
}

// DeriveID returns the id of the assignment's first revision, so a decision
// that changed any proposed term no longer matches its id.
func (a Assignment) DeriveID() (AssignmentID, error) {
	a.Status, a.Revision = Proposed, 1
	return deriveID[AssignmentID](assignmentPrefix, a, "assignment/id", "decision/by", "decided-at", "acceptance/mode")
}

// An OverlayKind is what an overlay's text is for.
type OverlayKind string

// The kinds of overlay.
const (
	OverlayTask        OverlayKind = "task-guidance"
	OverlayReview      OverlayKind = "review-criteria"
	OverlayAdversarial OverlayKind = "adversarial-check"
	OverlaySummary     OverlayKind = "summary-criteria"
)

// Schema implements huma.SchemaProvider.
func (OverlayKind) Schema(huma.Registry) *huma.Schema {
	return shape.Enum(OverlayTask, OverlayReview, OverlayAdversarial, OverlaySummary)
}

// An Overlay is a corpus-reasoning-instruction-overlay.v1: guidance for one
// turn, which the participant's host quotes as data into Rendered.
type Overlay struct {
	Version     int                 `json:"schema/v" enum:"1"`
	ID          OverlayID           `json:"overlay/id"`
	Assignment  AssignmentID        `json:"assignment/id"`
	Query       QueryID             `json:"query/id" pattern:"^query:\\S+$"`
	Room        attestation.RoomID  `json:"room/id" pattern:"^room:\\S+$"`
	Participant attestation.Subject `json:"participant"`
	Role        Role                `json:"role"`
	Turn        int                 `json:"turn/no" minimum:"1" maximum:"4294967295"`
	Kind        OverlayKind         `json:"kind"`
	Position    string              `json:"position" enum:"preamble,postamble"`
	Text        string              `json:"instruction/text" minLength:"1" maxLength:"8192"`
	Rendered    string              `json:"instruction/rendered,omitzero" minLength:"1" maxLength:"10240"`
	Class       Class               `json:"class/key"`
	Status      ProposalStatus      `json:"status"`
	Revision    int                 `json:"revision/no" minimum:"1" maximum:"4294967295"`
	ProposedBy  string              `json:"proposed/by" minLength:"1" maxLength:"512"`
	Proposed    time.Time           `json:"proposed-at"`
	DecidedBy   string              `json:"decision/by,omitzero" minLength:"1" maxLength:"512"`
	Decided     time.Time           `json:"decided-at,omitzero"`
	Policy      string              `json:"policy/ref,omitzero" maxLength:"512" pattern:"^prompt-policy:\\S+$"`
	Expires     time.Time           `json:"expires-at"`
	Key         string              `json:"idempotency/key" minLength:"1" maxLength:"256"`
}

// Rules implements shape.Ruled.
func (Overlay) Rules() []shape.Rule {
	return append(decisionRules("decision/by", "decided-at", "policy/ref"),
		shape.If(shape.Is("status", "accepted"), shape.Has("instruction/rendered")),
		shape.If(shape.Is("status", "proposed", "declined"), shape.Lacks("instruction/rendered")))
}

// DeriveID returns the id of the overlay's first revision.
func (o Overlay) DeriveID() (OverlayID, error) {
	o.Status, o.Revision = Proposed, 1
	return deriveID[OverlayID](overlayPrefix, o, "overlay/id", "decision/by", "decided-at", "policy/ref", "instruction/rendered")
}
