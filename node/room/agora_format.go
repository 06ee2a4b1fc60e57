package room

import (
	"time"

	"github.com/danielgtaylor/huma/v2"

	"moot/attestation"
	"moot/internal/shape"
)

// This file holds the parts of the envelope whose shape moot checks and
// that it never writes.

type recordTag string

func (recordTag) Schema(huma.Registry) *huma.Schema { return shape.Text(`^\S(.*\S)?$`, 64) }

type resourceRef struct {
	_    struct{} `additionalProperties:"true"`
	Kind string   `json:"resource/kind" pattern:"^[a-z][a-z0-9-]*$" maxLength:"64"`
	ID   string   `json:"resource/id" pattern:"^\\S(.*\\S)?$" maxLength:"2048"`
}

type recordSignature struct {
	_          struct{}      `additionalProperties:"true"`
	Alg        string        `json:"alg" enum:"ed25519"`
	Value      string        `json:"value" minLength:"1"`
	Key        string        `json:"key/public" minLength:"1"`
	Delegation keyDelegation `json:"key/delegation,omitzero"`
}

type keyDelegation struct {
	_         struct{}     `additionalProperties:"true"`
	ID        string       `json:"delegation_id" pattern:"^delegation:key:"`
	Proxy     string       `json:"proxy_key" pattern:"^did:key:"`
	Principal string       `json:"principal_key" pattern:"^did:key:"`
	Grants    shape.Object `json:"grants"`
	Expires   time.Time    `json:"expires_at"`
	Signature string       `json:"principal_signature" minLength:"1"`
}

type nymProof struct {
	_            struct{}       `additionalProperties:"true"`
	Schema       string         `json:"schema" enum:"nym-authorship-proof.v1"`
	Version      int            `json:"schema/v" enum:"1"`
	Suite        string         `json:"proof/suite" enum:"orbiplex.nym-ed25519-cert.v1"`
	Mode         string         `json:"proof/mode" enum:"inline-certificate"`
	Audience     string         `json:"proof/audience" enum:"agora-ingest"`
	Context      nymContext     `json:"proof/context"`
	Certificate  nymCertificate `json:"nym/certificate"`
	Request      shape.Object   `json:"scoped-claim/request,omitzero"`
	Presentation shape.Object   `json:"scoped-claim/presentation,omitzero"`
}

func (nymProof) Rules() []shape.Rule {
	claim := []string{"scoped-claim/request", "scoped-claim/presentation"}
	return []shape.Rule{shape.One(shape.Has(claim...), shape.Lacks(claim...))}
}

type nymContext struct {
	_          struct{} `additionalProperties:"true"`
	Topic      string   `json:"topic/key" minLength:"1" maxLength:"512"`
	Kind       string   `json:"record/kind" minLength:"1" maxLength:"64"`
	Schema     string   `json:"content/schema" minLength:"3" maxLength:"128"`
	Disclosure string   `json:"disclosure/scope,omitzero" minLength:"1" maxLength:"128"`
	Federation string   `json:"federation/id,omitzero" minLength:"1" maxLength:"256"`
}

type nymCertificate struct {
	_           struct{}          `additionalProperties:"true"`
	Version     int               `json:"schema/v" enum:"1"`
	Nym         attestation.NymID `json:"nym/id"`
	Epoch       uint64            `json:"epoch" minimum:"1"`
	Issued      time.Time         `json:"issued-at"`
	Expires     time.Time         `json:"expires-at"`
	Leniency    time.Time         `json:"leniency-until"`
	Issuer      string            `json:"issuer/id" pattern:"^council:did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	Federation  string            `json:"scope/federation-id,omitzero" minLength:"1" maxLength:"256"`
	Topics      []nymScope        `json:"scope/topic-patterns,omitzero" minItems:"1" uniqueItems:"true"`
	Kinds       []nymScope        `json:"scope/record-kinds,omitzero" minItems:"1" uniqueItems:"true"`
	Schemas     []nymScope        `json:"scope/content-schemas,omitzero" minItems:"1" uniqueItems:"true"`
	Disclosures []nymScope        `json:"scope/disclosure-scopes,omitzero" minItems:"1" uniqueItems:"true"`
	Grades      []nymScope        `json:"scope/signal-grades,omitzero" minItems:"1" uniqueItems:"true"`
	Validity    uint64            `json:"scope/max-validity-seconds,omitzero" minimum:"1"`
	Linkability string            `json:"privacy/linkability,omitzero" minLength:"1" maxLength:"128"`
	Domain      string            `json:"privacy/context-domain,omitzero" minLength:"1" maxLength:"256"`
	RateClass   string            `json:"abuse/rate-class,omitzero" minLength:"1" maxLength:"128"`
	Revocation  string            `json:"revocation/ref,omitzero" minLength:"1" maxLength:"512"`
	Signature   nymSignature      `json:"signature"`
}

type nymScope string

func (nymScope) Schema(huma.Registry) *huma.Schema { return shape.Text(`(?s).`, shape.MaxBytes) }

type nymSignature struct {
	_     struct{} `additionalProperties:"true"`
	Alg   string   `json:"alg" enum:"ed25519"`
	Value string   `json:"value" minLength:"1"`
}
