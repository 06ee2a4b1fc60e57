package catalog

import (
	"time"

	"moot/attestation"
	"moot/internal/shape"
)

// Currency is the unit of every price.
const Currency = "ORC"

const (
	serviceType     = "corpus.provider"
	statusActive    = "active"
	statusWithdrawn = "withdrawn"
)

// OfferID names an offer across its revisions.
type OfferID string

// An Offer is a provider's standing consent to serve. Per id, the highest
// Sequence wins.
type Offer struct {
	_              struct{}                  `additionalProperties:"true"`
	Version        int                       `json:"schema/v" enum:"1"`
	ID             OfferID                   `json:"offer/id" pattern:"^offer:[A-Za-z0-9][A-Za-z0-9:-]*$"`
	Status         string                    `json:"offer/status,omitzero" enum:"active,withdrawn"`
	Created        time.Time                 `json:"created-at"`
	Published      time.Time                 `json:"published-at"`
	Expires        time.Time                 `json:"expires-at"`
	Sequence       uint64                    `json:"sequence/no"`
	Node           string                    `json:"provider/node-id" minLength:"1"`
	Provider       string                    `json:"provider/participant-id" minLength:"1"`
	Service        string                    `json:"service/type" minLength:"1"`
	Description    string                    `json:"service/description" minLength:"1"`
	Price          int64                     `json:"pricing/amount" minimum:"0"`
	Currency       string                    `json:"pricing/currency" minLength:"2" maxLength:"16"`
	Unit           string                    `json:"pricing/unit" minLength:"1"`
	UnitKind       string                    `json:"pricing/unit-kind" enum:"per-item,per-character-block,per-request,per-task,flat"`
	MaxSeconds     int64                     `json:"delivery/max-duration-sec" minimum:"1"`
	AutoAccept     bool                      `json:"queue/auto-accept"`
	MaxDepth       int                       `json:"queue/max-depth" minimum:"0"`
	Depth          int                       `json:"queue/current-depth,omitzero" minimum:"0"`
	Input          shape.Object              `json:"constraints/input,omitzero"`
	Output         shape.Object              `json:"constraints/output,omitzero"`
	Hybrid         bool                      `json:"hybrid"`
	ModelFirst     bool                      `json:"model-first,omitzero"`
	Confirmation   string                    `json:"confirmation/mode,omitzero" enum:"arbiter-confirmed,self-confirmed,manual-review-only"`
	Topics         []Term                    `json:"corpus/topics,omitzero" minItems:"1" maxItems:"64" uniqueItems:"true"`
	Taxonomy       attestation.Digest        `json:"corpus/taxonomy-digest,omitzero"`
	TaxonomyIssuer string                    `json:"corpus/taxonomy-issuer,omitzero" pattern:"^(nym|participant|organization):did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	ModelClass     string                    `json:"corpus/model-class,omitzero" enum:"local-llm,remote-llm,human-curated,hybrid-llm-curated"`
	Reasoning      *Reasoning                `json:"corpus/reasoning,omitzero"`
	Annotations    Annotations               `json:"policy_annotations,omitzero"`
	Signature      attestation.OpenSignature `json:"signature"`
}

// Reasoning describes how a provider reasons. moot does not act on it.
type Reasoning struct {
	MaxSteps  int      `json:"max-steps,omitzero" minimum:"1" maximum:"128"`
	Languages []string `json:"languages,omitzero" minItems:"1" maxItems:"16" uniqueItems:"true" minLength:"2" maxLength:"16"`
}

// Annotations are an offer's particulars. moot's name the agent and whom it serves.
type Annotations struct {
	_           struct{}                  `additionalProperties:"true"`
	Agent       string                    `json:"moot/agent,omitzero" pattern:"^[a-z0-9][a-z0-9._-]*$" maxLength:"64"`
	Participant attestation.ParticipantID `json:"moot/participant,omitzero"`
	To          []attestation.NodeID      `json:"moot/to,omitzero" maxItems:"64"`
	Passport    attestation.PassportID    `json:"moot/passport,omitzero"` // ends the offer with the membership it was made in
	Review      bool                      `json:"moot/review,omitzero"`
	Raw         string                    `json:"moot/raw,omitzero" pattern:"^[a-z/]+$" maxLength:"32"`
	Disabled    bool                      `json:"moot/disabled,omitzero"`
}

// Rules implements shape.Ruled.
func (Offer) Rules() []shape.Rule {
	return []shape.Rule{
		shape.If(shape.Is("hybrid", false), shape.Not(shape.Is("model-first", true))),
		shape.If(shape.Is("service/type", serviceType),
			shape.Has("corpus/topics", "corpus/taxonomy-digest", "corpus/taxonomy-issuer", "corpus/model-class")),
	}
}

// Signing implements attestation.Record.
func (o Offer) Signing() attestation.Signing {
	return attestation.Signing{Schema: "service-offer.v1", Signer: o.Provider, Input: attestation.Plain}
}
