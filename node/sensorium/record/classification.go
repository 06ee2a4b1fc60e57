package record

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"moot/internal/shape"
)

// A Tier says how far data may travel.
type Tier string

// The tiers, from least to most restricted.
const (
	Public    Tier = "Public"
	Community Tier = "Community"
	Personal  Tier = "Personal"
)

// Schema implements huma.SchemaProvider.
func (Tier) Schema(huma.Registry) *huma.Schema { return shape.Enum(Public, Community, Personal) }

// Within reports whether data of tier t may go where limit is the most allowed.
func (t Tier) Within(limit Tier) bool {
	return t == limit || t == Public || t == Community && limit == Personal
}

// A Classification is a classification.v1, the label that travels with data.
type Classification struct {
	Schema     nameOf[Classification] `json:"schema"`
	Source     Tier                   `json:"source_tier"`
	Effective  Tier                   `json:"effective_tier"`
	Provenance Origin                 `json:"provenance"`
	Subjects   Subjects               `json:"bound_subjects"`
	Trail      []Declassification     `json:"declassify_trail"`
	Quarantine Quarantine             `json:"quarantine,omitzero"`
}

// SchemaName implements Named.
func (Classification) SchemaName() string { return "classification.v1" }

// Classify returns the label of data that arose on this node, at a tier, and names nobody.
func Classify(tier Tier) Classification {
	label := Classification{Source: tier, Effective: tier, Provenance: Origin{Kind: "local-space", Space: string(tier)}}
	if tier == Public {
		nobody := sha256.Sum256([]byte("[]"))
		label.Subjects.Projection.Hash = hex.EncodeToString(nobody[:])
	} else {
		label.Subjects.Named = []Subject{}
	}
	return label
}

// Rules implements shape.Ruled.
func (Classification) Rules() []shape.Rule {
	return []shape.Rule{
		shape.If(shape.Is("source_tier", "Public"), shape.Is("effective_tier", "Public")),
		shape.If(shape.Is("source_tier", "Community"), shape.Is("effective_tier", "Community", "Public")),
		onlyIf(shape.Is("effective_tier", "Public"), "bound_subjects.public_projection"),
		onlyIf(shape.Is("effective_tier", "Community", "Personal"), "bound_subjects.personal_or_community"),
	}
}

// onlyIf states that all the fields are given when the condition holds, and none otherwise.
func onlyIf(condition shape.Rule, fields ...string) shape.Rule {
	return shape.All(shape.If(condition, shape.Has(fields...)), shape.If(shape.Not(condition), shape.Lacks(fields...)))
}

// An Origin says where data came from.
type Origin struct {
	Kind    string   `json:"kind" enum:"local-space,ingress,derived"`
	Space   string   `json:"space,omitzero" enum:"Personal,Community,Public,Crisis"`
	Surface string   `json:"surface,omitzero" enum:"federation,inac,import,operator-stamp"`
	Peer    string   `json:"peer_ref,omitzero" minLength:"1"`
	Parents []Origin `json:"parents,omitzero" minItems:"2" maxItems:"2"`
}

// Rules implements shape.Ruled.
func (Origin) Rules() []shape.Rule {
	return []shape.Rule{
		onlyIf(shape.Is("kind", "local-space"), "space"),
		onlyIf(shape.Is("kind", "ingress"), "surface"),
		onlyIf(shape.Is("kind", "derived"), "parents"),
		shape.If(shape.Has("peer_ref"), shape.Is("kind", "ingress")),
	}
}

// Subjects are those whom the data is about: named, or for public data only counted.
type Subjects struct {
	Named      []Subject  `json:"personal_or_community,omitzero"`
	Projection Projection `json:"public_projection,omitzero"`
}

// A Subject is someone whom the data is about.
type Subject struct {
	Kind string `json:"kind" enum:"person,nym,group,institution,role"`
	ID   string `json:"id" minLength:"1"`
}

// A Projection stands for subjects without naming them.
type Projection struct {
	Hash     string     `json:"subject_set_hash" pattern:"^[A-Fa-f0-9]{64}$"`
	Count    int64      `json:"count" minimum:"0"`
	Redacted []Redacted `json:"redacted_refs,omitzero"`
}

// A Redacted is what is left of a subject in public.
type Redacted struct {
	Kind string `json:"kind" enum:"person,nym,group,institution,role"`
	Role string `json:"role_hint,omitzero" minLength:"1"`
}

// A Declassification lowers a tier by one step, for one surface and topic.
type Declassification struct {
	ID          string       `json:"fact_id" minLength:"1"`
	From        Tier         `json:"from"`
	To          Tier         `json:"to"`
	Surface     string       `json:"surface" enum:"agora,whisper,inac,export,bus,interface"`
	Topic       string       `json:"topic_class" minLength:"1"`
	Mode        Duration     `json:"mode"`
	Rationale   string       `json:"rationale" minLength:"1"`
	Caller      Declassifier `json:"caller"`
	Correlation string       `json:"correlation_id" minLength:"1"`
	Issued      time.Time    `json:"issued_at"`
	Expires     time.Time    `json:"expires_at,omitzero"`
	Anchor      string       `json:"revocation_anchor,omitzero" minLength:"1"`
	Evidence    string       `json:"evidence_ref,omitzero" minLength:"1"`
}

// Rules implements shape.Ruled.
func (Declassification) Rules() []shape.Rule {
	return []shape.Rule{
		shape.Any(
			shape.All(shape.Is("from", "Personal"), shape.Is("to", "Community")),
			shape.All(shape.Is("from", "Community"), shape.Is("to", "Public")),
		),
		onlyIf(shape.Is("mode.kind", "persistent-for-topic-class"), "expires_at", "mode.ttl_seconds"),
		shape.If(shape.Has("mode.consumed_at"), shape.Is("mode.kind", "one-shot")),
	}
}

// A Duration says whether a declassification holds once or for a time.
type Duration struct {
	Kind     string    `json:"kind" enum:"one-shot,persistent-for-topic-class"`
	Consumed time.Time `json:"consumed_at,omitzero"`
	Seconds  int64     `json:"ttl_seconds,omitzero" minimum:"1"`
}

// A Declassifier is who lowered a tier.
type Declassifier struct {
	Passport string `json:"passport_ref" minLength:"1"`
	Role     string `json:"role" enum:"A0,A1,A2"`
}

// A Quarantine marks data that is held until someone labels it.
type Quarantine struct {
	Reason  string    `json:"reason" enum:"no-label-at-ingress,unknown-provenance,schema-older-than-v-with-classification,operator-hold"`
	Entered time.Time `json:"entered_at"`
	Peer    string    `json:"peer_ref,omitzero" minLength:"1"`
}
