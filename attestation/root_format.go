package attestation

import (
	"regexp"
	"time"

	"moot/internal/shape"
)

// The parts of a Root in this file belong to the format. moot checks their
// shape, but acts only on the custody policy, which lists the keepers.

// A SeedPeer is a node to dial first.
type SeedPeer struct {
	Node        NodeID `json:"node_id"`
	URL         string `json:"endpoint_url" format:"uri"`
	Certificate string `json:"tls_certificate_sha256,omitzero" pattern:"^sha256:[A-Za-z0-9_-]{43}$"`
	Route       string `json:"tls_advisory_route_id,omitzero" minLength:"1"`
}

// A CustodyPolicy says who signs for an organisation.
type CustodyPolicy struct {
	Ref   string        `json:"policy/ref" minLength:"1"`
	Org   string        `json:"org/id" pattern:"^org:did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	Rules []CustodyRule `json:"rules" minItems:"1" maxItems:"1"`
}

// A CustodyRule lists an organisation's signers and how many must agree.
type CustodyRule struct {
	Purpose      string          `json:"purpose" enum:"federation-root"`
	Mode         string          `json:"mode" enum:"any-authorized,threshold"`
	MinSigners   int             `json:"threshold/min_signers,omitzero" minimum:"1"`
	Participants []ParticipantID `json:"authorized/participant_ids,omitzero"`
	Keys         []string        `json:"authorized/key_publics,omitzero" pattern:"^z[1-9A-HJ-NP-Za-km-z]+$"`
}

// Rules implements shape.Ruled.
func (CustodyRule) Rules() []shape.Rule {
	return []shape.Rule{
		shape.If(shape.Is("mode", "threshold"), shape.Has("threshold/min_signers")),
		shape.If(shape.Is("mode", "any-authorized"), shape.Lacks("threshold/min_signers")),
		shape.Any(shape.Has("authorized/participant_ids"), shape.Has("authorized/key_publics")),
	}
}

// An Endorsement vouches for a federation's service.
type Endorsement struct {
	Schema        string                 `json:"schema" enum:"federation-service-endorsement.v1"`
	ID            string                 `json:"endorsement_id" pattern:"^federation-service-endorsement:"`
	Federation    string                 `json:"federation_id" minLength:"1"`
	Node          NodeID                 `json:"node_id"`
	Capability    string                 `json:"capability_id" minLength:"1"`
	Endorser      string                 `json:"endorser_subject_ref" pattern:"^(participant|org):did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	Issued        time.Time              `json:"issued_at"`
	Expires       time.Time              `json:"expires_at"`
	Policy        string                 `json:"policy_ref,omitzero" minLength:"1"`
	RevocationRef string                 `json:"revocation_ref,omitzero" minLength:"1"`
	Signatures    []EndorsementSignature `json:"signatures" minItems:"1"`
}

// An EndorsementRevocation ends an Endorsement.
type EndorsementRevocation struct {
	Schema      string                 `json:"schema" enum:"federation-service-endorsement-revocation.v1"`
	ID          string                 `json:"revocation_id" minLength:"1"`
	Endorsement string                 `json:"endorsement_id" minLength:"1"`
	Federation  string                 `json:"federation_id" minLength:"1"`
	Node        NodeID                 `json:"node_id"`
	Capability  string                 `json:"capability_id" minLength:"1"`
	Revoker     string                 `json:"revoker_subject_ref" pattern:"^(participant|org):did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	Revoked     time.Time              `json:"revoked_at"`
	Reason      string                 `json:"reason,omitzero" minLength:"1"`
	Signatures  []EndorsementSignature `json:"signatures" minItems:"1"`
}

// An EndorsementSignature signs an Endorsement or its revocation.
type EndorsementSignature struct {
	Alg   string `json:"alg" enum:"ed25519"`
	Key   string `json:"key_public" pattern:"^z[1-9A-HJ-NP-Za-km-z]+$"`
	Value string `json:"value" pattern:"^[A-Za-z0-9_-]+$"`
}

var keyID = regexp.MustCompile(`^([a-z]+):did:key:z[1-9A-HJ-NP-Za-km-z]+$`)

func isKeyID(role string) shape.Rule {
	return shape.Where("id", "is a key id of kind "+role, func(id string) bool {
		match := keyID.FindStringSubmatch(id)
		return match != nil && match[1] == role
	})
}
