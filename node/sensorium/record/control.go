package record

import (
	"time"

	"moot/internal/shape"
)

// ExclusiveLease is the coordination of a terminal: one holder at a time.
const ExclusiveLease = "exclusive-lease"

// An ActuationDescriptor is a sensorium-interface-actuation-descriptor.v1: a source that can be acted on.
type ActuationDescriptor struct {
	Header[ActuationDescriptor]
	Publication
	Kind         string          `json:"interface/kind" enum:"actuation"`
	Methods      []MethodSpec    `json:"methods" minItems:"1" maxItems:"32"`
	Receipt      Ref             `json:"receipt/schema-ref"`
	Coordination string          `json:"coordination/mode" enum:"shared,exclusive-lease"`
	Redaction    Ref             `json:"redaction/profile-ref,omitzero"`
	Limits       ActuationLimits `json:"limits"`
}

// SchemaName implements Named.
func (ActuationDescriptor) SchemaName() string { return "sensorium-interface-actuation-descriptor.v1" }

// Rules implements shape.Ruled.
func (ActuationDescriptor) Rules() []shape.Rule {
	return []shape.Rule{onlyIf(shape.Is("coordination/mode", ExclusiveLease),
		"limits.claim/queue-max", "limits.claim/wait-max-ms", "limits.lease/quantum-max-ms", "limits.lease/cumulative-max-ms")}
}

// A MethodSpec describes one method of an interface.
type MethodSpec struct {
	Name           Method `json:"method/name"`
	Input          Ref    `json:"input/schema-ref"`
	Reconciliation string `json:"reconciliation/mode" enum:"none,state-readback,operation-status,native-idempotent-retry"`
	Effect         string `json:"effect/kind" enum:"convergent-state,irreversible-stream"`
}

// ActuationLimits bound what all callers together may do.
type ActuationLimits struct {
	PayloadBytes     int   `json:"payload/max-bytes" minimum:"1" maximum:"1048576"`
	PerMinute        int   `json:"rate/max-per-minute" minimum:"1" maximum:"10000"`
	Outstanding      int   `json:"outstanding/caller-max" minimum:"1" maximum:"64"`
	OutstandingInAll int   `json:"outstanding/interface-max" minimum:"1" maximum:"64"`
	DeadlineMS       int64 `json:"deadline/max-ms" minimum:"1" maximum:"60000"`
	RetentionSeconds int   `json:"idempotency/retention-seconds" minimum:"1" maximum:"604800"`
	Queue            int   `json:"claim/queue-max,omitzero" minimum:"1" maximum:"16"`
	WaitMS           int64 `json:"claim/wait-max-ms,omitzero" minimum:"1" maximum:"3600000"`
	QuantumMS        int64 `json:"lease/quantum-max-ms,omitzero" minimum:"1" maximum:"900000"`
	CumulativeMS     int64 `json:"lease/cumulative-max-ms,omitzero" minimum:"1" maximum:"86400000"`
}

// A GrantScope is a sensorium-interface-actuation-grant-scope.v1: what a caller may ask for.
type GrantScope struct {
	Header[GrantScope]
	Interface InterfaceID `json:"interface/id"`
	Methods   []Method    `json:"methods" minItems:"1" maxItems:"32" uniqueItems:"true"`
	Nodes     []NodeRef   `json:"remote/node-ids" maxItems:"32" uniqueItems:"true"` // none means local only
	MaxTier   Tier        `json:"classification/max-tier"`
	Limits    GrantLimits `json:"limits"`
}

// SchemaName implements Named.
func (GrantScope) SchemaName() string { return "sensorium-interface-actuation-grant-scope.v1" }

// GrantLimits bound what one caller may do.
type GrantLimits struct {
	PayloadBytes int   `json:"payload/max-bytes" minimum:"1" maximum:"1048576"`
	PerMinute    int   `json:"rate/max-per-minute" minimum:"1" maximum:"10000"`
	Outstanding  int   `json:"outstanding/caller-max" minimum:"1" maximum:"64"`
	DeadlineMS   int64 `json:"deadline/max-ms" minimum:"1" maximum:"60000"`
	WaitMS       int64 `json:"claim/wait-max-ms" minimum:"1" maximum:"3600000"`
	QuantumMS    int64 `json:"lease/quantum-max-ms" minimum:"1" maximum:"900000"`
	CumulativeMS int64 `json:"lease/cumulative-max-ms" minimum:"1" maximum:"86400000"`
}

// An Action is what a control request asks.
type Action string

// The actions of a control request.
const (
	Claim   Action = "claim"
	Cancel  Action = "cancel"
	Renew   Action = "renew"
	Release Action = "release"
	Handoff Action = "handoff"
)

// A ControlRequest is a sensorium-interface-control-request.v1.
type ControlRequest struct {
	Header[ControlRequest]
	Action        Action      `json:"action" enum:"claim,cancel,renew,release,handoff"`
	Interface     InterfaceID `json:"interface/id"`
	Caller        Ref         `json:"caller/ref"`
	Grant         Ref         `json:"grant/id"`
	Generation    Ref         `json:"source/generation-ref"`
	Claim         ClaimID     `json:"claim/id,omitzero"`
	AcceptHandoff *bool       `json:"handoff/accept,omitzero" nullable:"false"` // a claim must say
	Target        ClaimID     `json:"target/claim-id,omitzero"`
	Lease         LeaseID     `json:"lease/id,omitzero"`
	Epoch         uint64      `json:"lease/epoch,omitzero" minimum:"1"`
	RequestedMS   int64       `json:"lease/requested-ms,omitzero" minimum:"1" maximum:"900000"`
	Deadline      time.Time   `json:"deadline/at"`
	Cause         Cause       `json:"causal/context"`
}

// SchemaName implements Named.
func (ControlRequest) SchemaName() string { return "sensorium-interface-control-request.v1" }

// Rules implements shape.Ruled.
func (ControlRequest) Rules() []shape.Rule {
	return []shape.Rule{
		onlyIf(shape.Is("action", "renew", "release", "handoff"), "lease/id", "lease/epoch"),
		shape.If(shape.Is("action", "claim", "cancel"), shape.Has("claim/id"), shape.Lacks("target/claim-id")),
		shape.If(shape.Is("action", "claim"), shape.Has("handoff/accept", "lease/requested-ms")),
		shape.If(shape.Is("action", "cancel"), shape.Lacks("lease/requested-ms")),
		shape.If(shape.Is("action", "renew"), shape.Has("lease/requested-ms")),
		shape.If(shape.Is("action", "handoff"), shape.Has("target/claim-id")),
	}
}

// A ControlOutcome is what became of a control request.
type ControlOutcome string

// The outcomes that this node gives. It reports the others as refusals.
const (
	Acquired  ControlOutcome = "acquired"
	Queued    ControlOutcome = "queued"
	Cancelled ControlOutcome = "cancelled"
	Renewed   ControlOutcome = "renewed"
	Released  ControlOutcome = "released"
	HandedOff ControlOutcome = "handed-off"
)

// A ControlStatus is a sensorium-interface-control-status.v1: the answer to a control request.
type ControlStatus struct {
	Header[ControlStatus]
	Interface  InterfaceID    `json:"interface/id"`
	Caller     Ref            `json:"caller/ref"`
	Generation Ref            `json:"source/generation-ref"`
	Outcome    ControlOutcome `json:"outcome" enum:"acquired,queued,cancelled,renewed,released,handed-off,refused,expired,preempted"`
	Claim      ClaimID        `json:"claim/id,omitzero"`
	Position   int            `json:"queue/position,omitzero" minimum:"1" maximum:"16"`
	Lease      Lease          `json:"lease,omitzero"`
	Reason     string         `json:"reason,omitzero" minLength:"1" maxLength:"256"`
	At         time.Time      `json:"status/at"`
	Cause      Cause          `json:"causal/context"`
}

// SchemaName implements Named.
func (ControlStatus) SchemaName() string { return "sensorium-interface-control-status.v1" }

// Rules implements shape.Ruled.
func (ControlStatus) Rules() []shape.Rule {
	return []shape.Rule{
		shape.If(shape.Is("outcome", "acquired", "renewed", "handed-off"), shape.Has("lease")),
		shape.If(shape.Is("outcome", "queued"), shape.Has("claim/id", "queue/position")),
		shape.If(shape.Is("outcome", "refused", "expired", "preempted"), shape.Has("reason")),
	}
}

// A Lease is a sensorium-interface-control-lease.v1: one holder's tenure.
type Lease struct {
	Header[Lease]
	Interface    InterfaceID `json:"interface/id"`
	Holder       Ref         `json:"holder/ref"`
	Grant        Ref         `json:"grant/id"`
	Generation   Ref         `json:"source/generation-ref"`
	ID           LeaseID     `json:"lease/id"`
	Epoch        uint64      `json:"lease/epoch" minimum:"1"`
	Issued       time.Time   `json:"issued/at"`
	Expires      time.Time   `json:"expires/at"`
	CumulativeMS int64       `json:"hold/cumulative-ms" minimum:"1" maximum:"86400000"`
	Methods      []Method    `json:"methods" minItems:"1" maxItems:"32" uniqueItems:"true"`
	Limits       GrantLimits `json:"limits"`
	Authority    []Ref       `json:"authority/refs" minItems:"1" maxItems:"16" uniqueItems:"true"`
	LastSequence uint64      `json:"caller/last-sequence,omitzero"`
	Operator     bool        `json:"operator/held,omitzero"`
}

// SchemaName implements Named.
func (Lease) SchemaName() string { return "sensorium-interface-control-lease.v1" }
