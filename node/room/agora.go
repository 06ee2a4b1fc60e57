package room

import (
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"moot/attestation"
	"moot/internal/shape"
)

// A RecordID is the digest of an Agora record without its id and signature.
type RecordID string

// Schema implements huma.SchemaProvider.
func (RecordID) Schema(huma.Registry) *huma.Schema {
	return shape.Text(`^sha256:[A-Za-z0-9_-]{9,}$`, 128)
}

// A Record is an agora-record.v1: the signed envelope of a room fact.
type Record struct {
	_             struct{}        `additionalProperties:"true"`
	Schema        string          `json:"schema" enum:"agora-record.v1"`
	ID            RecordID        `json:"record/id"`
	Kind          string          `json:"record/kind" pattern:"^[a-z][a-z0-9-]*$" maxLength:"64"`
	Topic         string          `json:"topic/key" pattern:"^\\S(.*\\S)?$" maxLength:"512"`
	Author        string          `json:"author/participant-id" pattern:"^(participant|nym):did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	NymProof      nymProof        `json:"author/nym-proof,omitzero"`
	Authored      time.Time       `json:"authored/at"`
	ContentSchema string          `json:"content/schema" pattern:"^[a-z][a-z0-9-]*\\.v[0-9]+$" maxLength:"128"`
	Content       shape.Object    `json:"content"`
	About         []resourceRef   `json:"record/about,omitzero" minItems:"1" uniqueItems:"true"`
	Parent        RecordID        `json:"record/parent,omitzero"`
	Supersedes    RecordID        `json:"record/supersedes,omitzero"`
	Policy        RecordID        `json:"record/policy,omitzero"`
	Tags          []recordTag     `json:"record/tags,omitzero" maxItems:"32" uniqueItems:"true"`
	Language      string          `json:"record/lang,omitzero" pattern:"^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*$" maxLength:"35"`
	Received      time.Time       `json:"relay/received-at,omitzero"`
	Relay         string          `json:"relay/id,omitzero" minLength:"1" maxLength:"256"`
	Hops          uint64          `json:"relay/hops,omitzero"`
	Signature     recordSignature `json:"signature"`
}

// Rules implements shape.Ruled.
func (Record) Rules() []shape.Rule {
	byNym := shape.Where("author/participant-id", "is a nym", func(id string) bool { return strings.HasPrefix(id, "nym:") })
	return []shape.Rule{shape.If(byNym, shape.Has("author/nym-proof"))}
}

// Signing implements attestation.Record.
func (r Record) Signing() attestation.Signing {
	return attestation.Signing{
		Schema:    "agora-record.v1",
		Signer:    r.Author,
		Input:     attestation.Wrapped("agora.record.v1"),
		WithKey:   true,
		Omit:      []string{"relay/received-at", "relay/id", "relay/hops"},
		Delegated: r.Signature.Delegation.ID != "",
	}
}

// recordID computes the id of a Record, or of the bytes of a signed one.
func recordID(record any) (RecordID, error) {
	digest, err := attestation.DigestJSON(record, append(Record{}.Signing().Omit, "record/id", "signature")...)
	return RecordID(digest), err
}
