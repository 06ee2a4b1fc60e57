package attestation

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"moot/internal/shape"
)

const rootSchema = "federation-root.v1"

// MaxDirectories bounds the directories of a federation: every node follows each.
const MaxDirectories = 8

// A Root says whose keys are a federation's authority, and which nodes serve its
// directory. Its versions form a Chain.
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
	Node            NodeID       `json:"node_id"`
	Endpoint        string       `json:"endpoint" format:"uri"`
	Certificate     string       `json:"tls_certificate_sha256,omitzero" pattern:"^sha256:[A-Za-z0-9_-]{43}$"`
	Passport        string       `json:"passport,omitzero" minLength:"1"`
	Trust           TrustLevel   `json:"trust_level" enum:"personal,community,federation-endorsed"`
	Weight          int          `json:"weight" minimum:"1"`
	PassportRef     string       `json:"passport_ref,omitzero" pattern:"^passport:capability:"`
	Policy          string       `json:"policy_ref,omitzero" minLength:"1"`
	EndorsementRefs []string     `json:"endorsement_refs,omitzero" minLength:"1"`
	Reputation      string       `json:"reputation_ref,omitzero" minLength:"1"`
	Enabled         bool         `json:"enabled"`
	Endorsement     *Endorsement `json:"endorsement,omitzero"`
}

// Endorse returns the entry for a directory. It is reached by key over the
// peer link, so its id is its endpoint.
func Endorse(node NodeID) Source {
	return Source{Node: node, Endpoint: string(node), Trust: Endorsed, Weight: 1, Enabled: true}
}

// A RootSignature is one authority's signature.
type RootSignature struct {
	Alg   string `json:"alg" enum:"ed25519"`
	Key   string `json:"key_public" pattern:"^z[1-9A-HJ-NP-Za-km-z]+$"`
	Value string `json:"value" minLength:"1"`
}

// Signing implements Record.
func (r Root) Signing() Signing {
	signing := Signing{Schema: rootSchema, Verify: r.verify}
	if len(r.Authorities) > 0 {
		signing.Signer = r.Authorities[0].ID
	}
	return signing
}

func rootMessage(raw []byte) ([]byte, error) {
	payload, err := Canonical(raw, "signatures")
	return append([]byte(rootSchema+"\x00"), payload...), err
}

func orgOf(federation string) string { return "org:" + didKey + Bare(federation) }

// heldByKeepers reports whether the root has the form that every version after the first has.
func (r Root) heldByKeepers() bool {
	return len(r.Authorities) == 1 && r.Authorities[0].ID == orgOf(r.Federation) && len(r.Custody) == 1 && len(r.Custody[0].Rules) == 1
}

// keepers pairs the root's keys with its first directories.
func (r Root) keepers() []Keeper {
	owners := []ParticipantID{ParticipantID(r.Federation)}
	if r.heldByKeepers() {
		owners = r.Custody[0].Rules[0].Participants
	}
	keepers := make([]Keeper, len(owners))
	for i, owner := range owners {
		if keepers[i].Owner = owner; i < len(r.Directories) {
			keepers[i].Node = r.Directories[i].Node
		}
	}
	return keepers
}

// verify requires a good signature from every authority, and no other. Of a
// version that keepers hold, it takes the Chain to say whose signatures count.
func (r Root) verify(raw []byte) error {
	message, err := rootMessage(raw)
	if err != nil {
		return err
	}
	if r.heldByKeepers() && len(r.Signatures) <= MaxKeepers {
		for _, s := range r.Signatures {
			if VerifyBytes(s.Key, message, s.Value) != nil {
				return ErrSignature.Because("the %s was not signed as it stands by %.80s", rootSchema, s.Key)
			}
		}
		return nil
	}
	if slices.ContainsFunc(r.Authorities, func(a Authority) bool { return a.Kind != "participant" }) {
		return ErrDelegated.Because("a root held by an organisation is not accepted")
	}
	if len(r.Authorities) == 0 || len(r.Signatures) != len(r.Authorities) {
		return ErrSignature.Because("the %s needs one signature from each of its roots", rootSchema)
	}
	for _, authority := range r.Authorities {
		i := slices.IndexFunc(r.Signatures, func(s RootSignature) bool { return s.Key == Bare(authority.ID) })
		if i < 0 || VerifyBytes(authority.ID, message, r.Signatures[i].Value) != nil {
			return ErrSignature.Because("the %s was not signed as it stands by %.80s", rootSchema, authority.ID)
		}
	}
	return nil
}

// SignRoot issues the first root of the federation that key founds. It endorses
// the directories, the founder's first, and the pseudonym that issues the taxonomy.
func SignRoot(key *Key, curator NymID, version uint64, directories []Source, now time.Time) (none Signed[Root], _ error) {
	id := string(key.Participant())
	raw, err := json.Marshal(Root{
		Schema: rootSchema, Federation: id, Version: version, Issued: now,
		Authorities: []Authority{{ID: id, Kind: "participant"}}, Directories: directories,
		EndorsementRefs: []string{string(curator)},
	})
	if err != nil {
		return none, err
	}
	signature, err := signRoot(key, raw)
	if err != nil {
		return none, err
	}
	return withSignatures(raw, []RootSignature{signature})
}

func signRoot(key *Key, raw []byte) (RootSignature, error) {
	message, err := rootMessage(raw)
	return RootSignature{AlgEd25519, key.String(), key.SignBytes(message)}, err
}

func withSignatures(raw []byte, signatures []RootSignature) (Signed[Root], error) {
	raw, err := With(raw, "signatures", signatures)
	if err != nil {
		return Signed[Root]{}, err
	}
	return Parse[Root](raw)
}

// CheckRoot checks that root is the given federation's first, signed by its key alone.
func CheckRoot(root Signed[Root], federation ParticipantID) error {
	r := root.Value
	if r.Federation != string(federation) || r.heldByKeepers() || len(r.Authorities) != 1 || r.Authorities[0].ID != r.Federation {
		return ErrStranger.Because("the root record is another federation's")
	}
	if len(r.Directories) > MaxDirectories {
		return ErrChain.Because("a federation has at most %d directories", MaxDirectories)
	}
	return root.Verify()
}
