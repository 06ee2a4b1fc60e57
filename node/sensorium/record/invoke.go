package record

import (
	"encoding/base64"
	"time"

	"moot/attestation"
	"moot/internal/shape"
)

// The methods of a terminal.
const (
	MethodInput  Method = "terminal.input"
	MethodResize Method = "terminal.resize"
	MethodSignal Method = "terminal.signal"
)

// An Invocation is what a request and its receipt both say.
type Invocation struct {
	Operation  OperationID    `json:"operation/id"`
	Interface  InterfaceID    `json:"interface/id"`
	Caller     Ref            `json:"caller/ref"`
	Grant      Ref            `json:"grant/id"`
	Generation Ref            `json:"source/generation-ref"`
	Context    Context        `json:"operational/context"`
	Lease      LeaseID        `json:"lease/id,omitzero"`
	Epoch      uint64         `json:"lease/epoch,omitzero" minimum:"1"`
	Method     Method         `json:"method/name"`
	Input      Ref            `json:"input/schema-ref"`
	Class      Classification `json:"classification"`
	Cause      Cause          `json:"causal/context"`
}

// An InvokeRequest is a sensorium-interface-invoke-request.v1.
type InvokeRequest struct {
	Header[InvokeRequest]
	Invocation
	Key          Ref       `json:"idempotency/key" maxLength:"256"`
	Coordination string    `json:"coordination/mode" enum:"shared,exclusive-lease"`
	Sequence     uint64    `json:"caller/sequence,omitzero" minimum:"1"`
	Payload      Payload   `json:"payload"`
	Deadline     time.Time `json:"deadline/at"`
}

// SchemaName implements Named.
func (InvokeRequest) SchemaName() string { return "sensorium-interface-invoke-request.v1" }

// Rules implements shape.Ruled.
func (InvokeRequest) Rules() []shape.Rule {
	return []shape.Rule{onlyIf(shape.Is("coordination/mode", ExclusiveLease), "lease/id", "lease/epoch", "caller/sequence")}
}

// An Outcome is what became of an invocation.
type Outcome string

// The outcomes of an invocation.
const (
	Applied Outcome = "applied"
	Refused Outcome = "refused"
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown"
)

// Evidence returns how a host that writes to the terminal itself knows of the outcome.
func (o Outcome) Evidence() string {
	switch o {
	case Applied, Failed:
		return "provider-ack"
	case Refused:
		return "host-admission"
	default:
		return "none"
	}
}

// A Receipt is a sensorium-interface-invoke-receipt.v1. It has the payload's digest, never its bytes.
type Receipt struct {
	Header[Receipt]
	Invocation
	Digest      Digest    `json:"payload/digest"`
	Sequence    uint64    `json:"accepted/sequence,omitzero" minimum:"1"`
	Outcome     Outcome   `json:"outcome" enum:"applied,refused,failed,unknown"`
	Evidence    string    `json:"evidence/class" enum:"host-admission,provider-ack,operation-status,state-readback,none"`
	EvidenceRef Ref       `json:"evidence/ref,omitzero"`
	Reason      string    `json:"reason,omitzero" minLength:"1" maxLength:"256"`
	Accepted    time.Time `json:"accepted/at"`
	Completed   time.Time `json:"completed/at"`
}

// SchemaName implements Named.
func (Receipt) SchemaName() string { return "sensorium-interface-invoke-receipt.v1" }

// Rules implements shape.Ruled.
func (Receipt) Rules() []shape.Rule {
	evidence := func(classes ...string) shape.Rule { return shape.Is("evidence/class", classes...) }
	return []shape.Rule{
		shape.If(shape.Is("outcome", "refused"), evidence("host-admission"), shape.Has("reason")),
		shape.If(shape.Is("outcome", "unknown"), evidence("none")),
		shape.If(shape.Is("outcome", "failed"), evidence("provider-ack", "operation-status"), shape.Has("reason")),
		shape.If(shape.Is("outcome", "applied"), evidence("provider-ack", "operation-status", "state-readback"), shape.Has("accepted/sequence")),
	}
}

// An Input is a sensorium-interface-terminal-input.v1: typed bytes.
type Input struct {
	Header[Input]
	Session Ref    `json:"terminal/session-ref"`
	Base64  string `json:"bytes/base64" minLength:"1" maxLength:"87384"`
	Digest  Digest `json:"bytes/sha256"`
}

// MaxInput bounds the bytes of one Input.
const MaxInput = 64 << 10

// NewInput returns the input that types the bytes.
func NewInput(session Ref, typed []byte) Input {
	return Input{Session: session, Base64: base64.StdEncoding.EncodeToString(typed), Digest: Digest(attestation.DigestOf(typed))}
}

// SchemaName implements Named.
func (Input) SchemaName() string { return "sensorium-interface-terminal-input.v1" }

// Bytes returns what was typed, if it matches its digest.
func (in Input) Bytes() ([]byte, error) {
	typed, err := base64.StdEncoding.DecodeString(in.Base64)
	if err != nil || len(typed) > MaxInput || Digest(attestation.DigestOf(typed)) != in.Digest {
		return nil, shape.ErrShape.Because("bytes/base64: expected at most 64 KiB in base64, with the digest in bytes/sha256")
	}
	return typed, nil
}

// A Resize is a sensorium-interface-terminal-resize.v1.
type Resize struct {
	Header[Resize]
	Session Ref `json:"terminal/session-ref"`
	Rows    int `json:"rows" minimum:"1" maximum:"200"`
	Cols    int `json:"cols" minimum:"1" maximum:"500"`
}

// SchemaName implements Named.
func (Resize) SchemaName() string { return "sensorium-interface-terminal-resize.v1" }

// A Signal is a sensorium-interface-terminal-signal.v1.
type Signal struct {
	Header[Signal]
	Session Ref    `json:"terminal/session-ref"`
	Signal  string `json:"signal" enum:"TERM,INT,KILL,STOP,CONT"`
}

// SchemaName implements Named.
func (Signal) SchemaName() string { return "sensorium-interface-terminal-signal.v1" }
