package seeddir

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/shape"
)

const rootSchema = "federation-root.v1"

// A Root is a federation's founding statement: whose key is its authority, and
// which nodes serve its directory. The highest Version wins.
type Root struct {
	Schema          string                  `json:"schema" enum:"federation-root.v1"`
	Federation      string                  `json:"federation_id" minLength:"1"`
	Version         uint64                  `json:"pack_version"`
	Issued          time.Time               `json:"issued_at,omitzero"`
	Authorities     []Authority             `json:"attestation_roots" minItems:"1"`
	Peers           []SeedPeer              `json:"bootstrap_seed_peers,omitzero"`
	Directories     []Source                `json:"seed_directory_bootstrap,omitzero"`
	Unendorsed      []EndorsementRevocation `json:"federation_service_endorsement_revocations,omitzero"`
	Custody         []CustodyPolicy         `json:"custody_policies,omitzero"`
	Policy          string                  `json:"policy_ref,omitzero" minLength:"1"`
	EndorsementRefs []string                `json:"endorsement_refs,omitzero" minLength:"1"`
	Signatures      []RootSignature         `json:"signatures" minItems:"1"`
}

// An Authority is a key that speaks for the federation.
type Authority struct {
	ID            string    `json:"id" minLength:"1"`
	Kind          string    `json:"kind" enum:"participant,org"`
	CustodyMode   string    `json:"custody_mode,omitzero" enum:"any-authorized,threshold"`
	CustodyPolicy string    `json:"custody_policy_ref,omitzero" minLength:"1"`
	Purposes      []string  `json:"purposes,omitzero" minLength:"1"`
	From          time.Time `json:"valid_from,omitzero"`
	Until         time.Time `json:"valid_until,omitzero"`
}

// Rules implements shape.Ruled.
func (Authority) Rules() []shape.Rule {
	return []shape.Rule{
		shape.If(shape.Is("kind", "participant"), isKeyID("participant"), shape.Lacks("custody_mode", "custody_policy_ref")),
		shape.If(shape.Is("kind", "org"), isKeyID("org"), shape.Has("custody_mode", "custody_policy_ref")),
	}
}

// TrustLevel says why a directory is listened to.
type TrustLevel string

// Endorsed is the level of a directory that the signed root lists.
const Endorsed TrustLevel = "federation-endorsed"

// A Source is a node that serves the directory.
type Source struct {
	Node            attestation.NodeID `json:"node_id"`
	Endpoint        string             `json:"endpoint" format:"uri"`
	Certificate     string             `json:"tls_certificate_sha256,omitzero" pattern:"^sha256:[A-Za-z0-9_-]{43}$"`
	Passport        string             `json:"passport,omitzero" minLength:"1"`
	Trust           TrustLevel         `json:"trust_level" enum:"personal,community,federation-endorsed"`
	Weight          int                `json:"weight" minimum:"1"`
	PassportRef     string             `json:"passport_ref,omitzero" pattern:"^passport:capability:"`
	Policy          string             `json:"policy_ref,omitzero" minLength:"1"`
	EndorsementRefs []string           `json:"endorsement_refs,omitzero" minLength:"1"`
	Reputation      string             `json:"reputation_ref,omitzero" minLength:"1"`
	Enabled         bool               `json:"enabled"`
	Endorsement     *Endorsement       `json:"endorsement,omitzero"`
}

// Endorse returns the entry for a directory. It is reached by key over the
// peer link, so its id is its endpoint.
func Endorse(node attestation.NodeID) Source {
	return Source{Node: node, Endpoint: string(node), Trust: Endorsed, Weight: 1, Enabled: true}
}

// A RootSignature is one authority's signature.
type RootSignature struct {
	Alg   string `json:"alg" enum:"ed25519"`
	Key   string `json:"key_public" pattern:"^z[1-9A-HJ-NP-Za-km-z]+$"`
	Value string `json:"value" minLength:"1"`
}

// Signing implements attestation.Record.
func (r Root) Signing() attestation.Signing {
	signing := attestation.Signing{Schema: rootSchema, Verify: r.verify}
	if len(r.Authorities) > 0 {
		signing.Signer = r.Authorities[0].ID
	}
	return signing
}

func rootMessage(raw []byte) ([]byte, error) {
	payload, err := attestation.Canonical(raw, "signatures")
	return append([]byte(rootSchema+"\x00"), payload...), err
}

// verify requires a good signature from every authority, and no other.
func (r Root) verify(raw []byte) error {
	if slices.ContainsFunc(r.Authorities, func(a Authority) bool { return a.Kind != "participant" }) {
		return attestation.ErrDelegated.Because("a root held by an organisation is not accepted")
	}
	if len(r.Authorities) == 0 || len(r.Signatures) != len(r.Authorities) {
		return attestation.ErrSignature.Because("the %s needs one signature from each of its roots", rootSchema)
	}
	message, err := rootMessage(raw)
	if err != nil {
		return err
	}
	for _, authority := range r.Authorities {
		i := slices.IndexFunc(r.Signatures, func(s RootSignature) bool { return s.Key == attestation.Bare(authority.ID) })
		if i < 0 || attestation.VerifyBytes(authority.ID, message, r.Signatures[i].Value) != nil {
			return attestation.ErrSignature.Because("the %s was not signed as it stands by %.80s", rootSchema, authority.ID)
		}
	}
	return nil
}

// SignRoot issues a version of the root of the federation that key founds. It
// endorses the directories, and the pseudonym that issues the taxonomy.
func SignRoot(key *attestation.Key, curator attestation.NymID, version uint64, directories []Source, now time.Time) (attestation.Signed[Root], error) {
	var none attestation.Signed[Root]
	id := string(key.Participant())
	raw, err := json.Marshal(Root{
		Schema: rootSchema, Federation: id, Version: version, Issued: now,
		Authorities: []Authority{{ID: id, Kind: "participant"}}, Directories: directories,
		EndorsementRefs: []string{string(curator)},
	})
	if err != nil {
		return none, err
	}
	message, err := rootMessage(raw)
	if err != nil {
		return none, err
	}
	signature := RootSignature{attestation.AlgEd25519, key.String(), key.SignBytes(message)}
	if raw, err = attestation.With(raw, "signatures", []RootSignature{signature}); err != nil {
		return none, err
	}
	return attestation.Parse[Root](raw)
}

// CheckRoot checks that root is the given federation's, signed by its key alone.
func CheckRoot(root attestation.Signed[Root], federation attestation.ParticipantID) error {
	r := root.Value
	if r.Federation != string(federation) || len(r.Authorities) != 1 || r.Authorities[0].ID != r.Federation {
		return attestation.ErrStranger.Because("the root record is another federation's")
	}
	return root.Verify()
}
