// Package record has the Sensorium records: what a node says of a shared
// terminal, the frames that show it, and the requests, leases and receipts by
// which it is controlled. They are shapes only, unsigned, and travel inside
// something that proves their sender. The members "schema" and "schema/v" fill
// themselves in.
package record

import (
	"bytes"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/shape"
)

// A Named type is the shape of one schema.
type Named interface{ SchemaName() string }

// A Header opens a record of type T. Its zero value is complete.
type Header[T Named] struct {
	Schema  nameOf[T] `json:"schema"`
	Version version1  `json:"schema/v"`
}

// nameOf and version1 have one value each, which shape.Decode has checked by
// the time they are read.
type (
	nameOf[T Named] struct{}
	version1        struct{}
)

func (nameOf[T]) name() string                        { var record T; return record.SchemaName() }
func (n nameOf[T]) Schema(huma.Registry) *huma.Schema { return shape.Enum(n.name()) }
func (n nameOf[T]) MarshalJSON() ([]byte, error)      { return json.Marshal(n.name()) }
func (*nameOf[T]) UnmarshalJSON([]byte) error         { return nil }

func (version1) MarshalJSON() ([]byte, error) { return []byte("1"), nil }
func (*version1) UnmarshalJSON([]byte) error  { return nil }
func (version1) Schema(huma.Registry) *huma.Schema {
	s := &huma.Schema{Type: huma.TypeInteger, Enum: []any{1.0}}
	s.PrecomputeMessages()
	return s
}

// The ids that records hold.
type (
	// A Ref names anything: a caller, a grant, a generation, a schema.
	Ref string
	// An InterfaceID names one publication.
	InterfaceID string
	// A ClaimID names one request for control.
	ClaimID string
	// A LeaseID names one tenure of control.
	LeaseID string
	// An OperationID names one invocation.
	OperationID string
	// A NodeRef names a node.
	NodeRef string
	// A Method names something that can be done to an interface.
	Method string
	// A Digest is an attestation.Digest within these records' bounds.
	Digest string
)

const (
	interfacePrefix = "sensorium-interface:"
	claimPrefix     = "sensorium-control-claim:"
	leasePrefix     = "sensorium-control-lease:"
	operationPrefix = "sensorium-operation:"
)

func ref(prefix string) *huma.Schema { return shape.Text("^"+prefix+`\S+$`, 512) }

// Schema implements huma.SchemaProvider.
func (Ref) Schema(huma.Registry) *huma.Schema { return ref("") }

// Schema implements huma.SchemaProvider.
func (InterfaceID) Schema(huma.Registry) *huma.Schema { return ref(interfacePrefix) }

// Schema implements huma.SchemaProvider.
func (ClaimID) Schema(huma.Registry) *huma.Schema { return ref(claimPrefix) }

// Schema implements huma.SchemaProvider.
func (LeaseID) Schema(huma.Registry) *huma.Schema { return ref(leasePrefix) }

// Schema implements huma.SchemaProvider.
func (OperationID) Schema(huma.Registry) *huma.Schema { return ref(operationPrefix) }

// Schema implements huma.SchemaProvider.
func (NodeRef) Schema(huma.Registry) *huma.Schema { return ref("node:") }

// Schema implements huma.SchemaProvider.
func (Method) Schema(huma.Registry) *huma.Schema { return shape.Text(`^[a-z][a-z0-9.-]*$`, 128) }

// Schema implements huma.SchemaProvider.
func (Digest) Schema(huma.Registry) *huma.Schema {
	return shape.Text(`^sha256:[A-Za-z0-9_-]{32,}$`, 128)
}

// NewInterfaceID returns a fresh id.
func NewInterfaceID() InterfaceID { return InterfaceID(interfacePrefix + attestation.Nonce()) }

// NewClaimID returns a fresh id.
func NewClaimID() ClaimID { return ClaimID(claimPrefix + attestation.Nonce()) }

// NewOperationID returns a fresh id.
func NewOperationID() OperationID { return OperationID(operationPrefix + attestation.Nonce()) }

// SchemaRef returns how a descriptor, frame or request names the schema of a payload.
func SchemaRef(payload Named) Ref {
	name, version, _ := strings.Cut(payload.SchemaName(), ".")
	return Ref("urn:orbiplex:schema:" + name + ":" + version)
}

// A Payload is any JSON value, as json.Marshal gave it. Whoever reads one
// passes it to shape.Decode as the type that its schema ref names.
type Payload []byte

// Schema implements huma.SchemaProvider.
func (Payload) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

// MarshalJSON returns the payload's bytes.
func (p Payload) MarshalJSON() ([]byte, error) { return p, nil }

// UnmarshalJSON keeps the payload's bytes.
func (p *Payload) UnmarshalJSON(raw []byte) error {
	*p = bytes.Clone(raw)
	return nil
}

// A Cause is a causal-context.v1: who started an operation, and in answer to what.
type Cause struct {
	Header[Cause]
	ID          string    `json:"context/id" pattern:"^causal-context:[A-Za-z0-9:_-]+$" maxLength:"180"`
	Correlation string    `json:"correlation/id" minLength:"1" maxLength:"180"`
	Operation   string    `json:"operation/id" pattern:"^operation:[A-Za-z0-9:_-]+$" maxLength:"180"`
	Parent      string    `json:"parent/operation-id,omitzero" pattern:"^operation:[A-Za-z0-9:_-]+$" maxLength:"180"`
	Because     []Ref     `json:"causation/refs" maxItems:"16" uniqueItems:"true"`
	Actor       Ref       `json:"origin/actor-ref"`
	Idempotency Digest    `json:"diagnostic/idempotency-digest,omitzero"`
	Class       Ref       `json:"classification/ref,omitzero"`
	Created     time.Time `json:"created/at"`
}

// SchemaName implements Named.
func (Cause) SchemaName() string { return "causal-context.v1" }

// NewCause returns the context of an operation that actor starts now.
func NewCause[ID ~string](actor ID, now time.Time) Cause {
	id := attestation.Nonce()
	return Cause{ID: "causal-context:" + id, Correlation: id, Operation: "operation:" + id, Actor: Ref(actor), Created: now}
}
