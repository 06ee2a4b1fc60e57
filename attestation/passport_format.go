package attestation

import (
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"moot/internal/shape"
)

// The parts of a Passport in this file belong to the format. moot checks their
// shape, but neither issues them nor acts on them.

// A CapabilityProfile describes a capability to people.
type CapabilityProfile struct {
	_           struct{} `additionalProperties:"true"`
	Compatible  string   `json:"compatible_with,omitzero" minLength:"1"`
	Name        string   `json:"display/name,omitzero" minLength:"1"`
	Description string   `json:"description,omitzero" minLength:"1"`
	Language    string   `json:"lang,omitzero" pattern:"^[A-Za-z]{2,8}(-[A-Za-z0-9]{1,8})*$"`
	DocRef      string   `json:"doc/ref,omitzero" pattern:"^orbiplex:blob:sha256:[A-Za-z0-9_-]+$"`
	DocURL      string   `json:"doc/url,omitzero" format:"uri"`
	SchemaID    string   `json:"schema/id,omitzero" minLength:"1"`
	SchemaRef   string   `json:"schema/ref,omitzero" pattern:"^orbiplex:blob:sha256:[A-Za-z0-9_-]+$"`
	MediaType   string   `json:"schema/media-type,omitzero" minLength:"1"`
}

// A Delegation lets a proxy key sign for its principal. A record that carries
// one never verifies.
type Delegation struct {
	ID        string             `json:"delegation_id" pattern:"^delegation:key:"`
	Proxy     string             `json:"proxy_key" pattern:"^did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	Principal string             `json:"principal_key" pattern:"^did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	Grants    map[string]targets `json:"grants" minProperties:"1"`
	Expires   time.Time          `json:"expires_at"`
	Signature string             `json:"principal_signature" minLength:"1"`
}

// targets are what one kind of grant applies to. A map's values take no tags.
type targets []string

// TransformSchema implements huma.SchemaTransformer.
func (targets) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	s.MinItems, s.Items.MinLength = new(1), new(1)
	return s
}

// A Caller may present the passport.
type Caller struct {
	Kind  string `json:"kind,omitzero" enum:"http-module,in-process-module,operator,participant,node,org"`
	Label string `json:"label,omitzero" minLength:"1"`
	Key   string `json:"subject_key" pattern:"^did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
}

// A ScopeProfile narrows a passport. Its name decides which other members it
// has; a name that the format does not know may have any.
type ScopeProfile struct {
	_    struct{} `additionalProperties:"true"`
	Name string   `json:"profile" minLength:"1"`
}

var profileShapes = map[string]reflect.Type{
	"sealer-access@v1":                 reflect.TypeFor[sealerAccess](),
	"memarium-space-access@v1":         reflect.TypeFor[spaceAccess](),
	"memarium-declassify@v1":           reflect.TypeFor[declassifyAccess](),
	"community-key-access@v1":          reflect.TypeFor[communityKeyAccess](),
	"sensorium-interface@v1":           reflect.TypeFor[interfaceAccess](),
	"sensorium-interface-actuation@v1": reflect.TypeFor[actuationAccess](),
}

// UnmarshalJSON checks the members that the profile's name calls for.
func (p *ScopeProfile) UnmarshalJSON(raw []byte) error {
	type named ScopeProfile
	if err := json.Unmarshal(raw, (*named)(p)); err != nil {
		return err
	}
	if t, known := profileShapes[p.Name]; known {
		return shape.Check(t, raw)
	}
	return nil
}

type sealerAccess struct {
	_         struct{}           `additionalProperties:"true"`
	Grants    map[string]targets `json:"grants" minProperties:"1"`
	Prefixes  targets            `json:"key_ref_prefixes,omitzero"`
	Suites    targets            `json:"suites,omitzero" pattern:"^[a-z0-9][a-z0-9_-]*@v[0-9]+$"`
	Staleness int64              `json:"max_revocation_staleness_seconds" minimum:"1"`
}

type spaceAccess struct {
	_           struct{}           `additionalProperties:"true"`
	Grants      map[string]targets `json:"grants" minProperties:"1"`
	Spaces      targets            `json:"spaces"`
	Communities targets            `json:"community_ids,omitzero"`
	Kinds       targets            `json:"entry_kinds,omitzero"`
	Staleness   int64              `json:"max_revocation_staleness_seconds" minimum:"1"`
}

type declassifyAccess struct {
	_           struct{}           `additionalProperties:"true"`
	Grants      map[string]targets `json:"grants" minProperties:"1"`
	Spaces      targets            `json:"spaces"`
	Surfaces    targets            `json:"surfaces" enum:"agora,whisper,inac,export,bus,interface"`
	Topics      targets            `json:"topic_classes"`
	Modes       targets            `json:"modes" enum:"one-shot,persistent-for-topic-class"`
	From        targets            `json:"from_tiers" enum:"Personal,Community,Public"`
	To          targets            `json:"to_tiers" enum:"Personal,Community,Public"`
	Communities targets            `json:"community_ids,omitzero"`
	Kinds       targets            `json:"entry_kinds,omitzero"`
	Staleness   int64              `json:"max_revocation_staleness_seconds" minimum:"1"`
}

type communityKeyAccess struct {
	_           struct{}           `additionalProperties:"true"`
	Grants      map[string]targets `json:"grants" minProperties:"1"`
	Communities targets            `json:"community_ids"`
	Domains     targets            `json:"key_domains,omitzero"`
	Epochs      epochRange         `json:"epoch_range,omitzero"`
	Staleness   int64              `json:"max_revocation_staleness_seconds" minimum:"1"`
}

type epochRange struct {
	Min uint64 `json:"min"`
	Max uint64 `json:"max"`
}

type interfaceAccess struct {
	Name       string   `json:"profile"`
	Interfaces targets  `json:"interface_ids" uniqueItems:"true" pattern:"^sensorium-interface:[A-Za-z0-9._:-]+$"`
	Nodes      []NodeID `json:"remote_node_ids" minItems:"1" uniqueItems:"true"`
	Operations targets  `json:"operations" uniqueItems:"true" enum:"read,subscribe"`
	Tier       string   `json:"classification_max_tier" enum:"Public,Community,Personal"`
	Frames     int      `json:"batch_max_frames" minimum:"1" maximum:"1024"`
	Bytes      int      `json:"batch_max_bytes" minimum:"1" maximum:"67108864"`
	Lease      int      `json:"lease_max_seconds" minimum:"1" maximum:"86400"`
	Staleness  int      `json:"max_revocation_staleness_seconds" minimum:"1" maximum:"3600"`
}

type actuationAccess struct {
	Name        string   `json:"profile"`
	Interfaces  targets  `json:"interface_ids" maxItems:"32" uniqueItems:"true" pattern:"^sensorium-interface:[A-Za-z0-9._:-]+$"`
	Nodes       []NodeID `json:"remote_node_ids" minItems:"1" maxItems:"32" uniqueItems:"true"`
	Methods     targets  `json:"methods" maxItems:"32" uniqueItems:"true" pattern:"^[a-z][a-z0-9.-]{0,127}$"`
	Tier        string   `json:"classification_max_tier" enum:"Public,Community,Personal"`
	Bytes       int      `json:"payload_max_bytes" minimum:"1" maximum:"1048576"`
	Rate        int      `json:"rate_max_per_minute" minimum:"1" maximum:"10000"`
	Outstanding int      `json:"outstanding_caller_max" minimum:"1" maximum:"64"`
	Deadline    int      `json:"deadline_max_ms" minimum:"1" maximum:"60000"`
	ClaimWait   int      `json:"claim_wait_max_ms" minimum:"1" maximum:"3600000"`
	Quantum     int      `json:"lease_quantum_max_ms" minimum:"1" maximum:"900000"`
	Cumulative  int      `json:"lease_cumulative_max_ms" minimum:"1" maximum:"86400000"`
	Staleness   int      `json:"max_revocation_staleness_seconds" minimum:"1" maximum:"3600"`
}
