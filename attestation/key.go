// Package attestation holds what every other part trusts: keys and their ids,
// canonical JSON, digests and signatures, and the credentials built from them
// (root records, passports, revocations, join passes, membership attestations).
//
// A good signature proves a key, never authority. Check a record's shape
// (shape.Decode), then its signature (Signed.Verify), then who the signer is.
package attestation

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/mr-tron/base58"

	"moot/internal/refusal"
	"moot/internal/shape"
)

// A key id is a role prefix, "did:key:" and a multibase Ed25519 public key.
type (
	// NodeID names a node or a relay.
	NodeID string
	// ParticipantID names a person or an agent. A federation's id is its founder's.
	ParticipantID string
	// NymID names a pseudonym; taxonomies are issued by one.
	NymID string
)

const (
	didKey       = "did:key:"
	keyPattern   = `did:key:z[1-9A-HJ-NP-Za-km-z]+$`
	maxKeyIDSize = 512
)

var ed25519Multicodec = []byte{0xed, 0x01}

// Schema implements huma.SchemaProvider.
func (NodeID) Schema(huma.Registry) *huma.Schema {
	return shape.Text("^node:"+keyPattern, maxKeyIDSize)
}

// Schema implements huma.SchemaProvider.
func (ParticipantID) Schema(huma.Registry) *huma.Schema {
	return shape.Text("^participant:"+keyPattern, maxKeyIDSize)
}

// Schema implements huma.SchemaProvider.
func (NymID) Schema(huma.Registry) *huma.Schema {
	return shape.Text("^nym:"+keyPattern, maxKeyIDSize)
}

// ErrBadKey refuses an id that holds no Ed25519 key.
var ErrBadKey = refusal.New(refusal.Record, refusal.Invalid, "bad-key",
	"the id holds no Ed25519 key", "copy the whole id, as `moot status` prints it")

// Multibase returns the bare "z…" form of a public key.
func Multibase(public ed25519.PublicKey) string {
	return "z" + base58.Encode(append(bytes.Clone(ed25519Multicodec), public...))
}

// NodeOf returns the node id of a public key.
func NodeOf(public ed25519.PublicKey) NodeID { return NodeID("node:" + didKey + Multibase(public)) }

// ParticipantOf returns the participant id of a public key.
func ParticipantOf(public ed25519.PublicKey) ParticipantID {
	return ParticipantID("participant:" + didKey + Multibase(public))
}

// Bare strips the role and "did:key:" from a key id, leaving the "z…" form.
func Bare[ID ~string](id ID) string { return string(id)[strings.LastIndexByte(string(id), ':')+1:] }

// PublicKey returns the key in an id of any role, or in a bare "z…" string.
func PublicKey[ID ~string](id ID) (ed25519.PublicKey, error) {
	// Base58 decoding is quadratic, so the length comes first.
	if digits, ok := strings.CutPrefix(Bare(id), "z"); ok && len(digits) <= 64 {
		raw, _ := base58.Decode(digits)
		if public, ok := bytes.CutPrefix(raw, ed25519Multicodec); ok && len(public) == ed25519.PublicKeySize {
			return public, nil
		}
	}
	return nil, ErrBadKey.Because("%.80q holds no Ed25519 key", string(id))
}

// A Key is a private Ed25519 key. It marshals as its seed, so it belongs only
// in the home; it prints as its public half.
type Key struct{ private ed25519.PrivateKey }

// NewKey generates a key.
func NewKey() *Key { return &Key{ed25519.NewKeyFromSeed(Random(ed25519.SeedSize))} }

// Derive returns another key, which only this one and the label determine.
func (k *Key) Derive(label string) (*Key, error) {
	seed, err := hkdf.Key(sha256.New, k.private.Seed(), nil, "moot derived key: "+label, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	return &Key{ed25519.NewKeyFromSeed(seed)}, nil
}

// Private returns the key for use with crypto/tls.
func (k *Key) Private() ed25519.PrivateKey { return k.private }

// Public returns the public half.
func (k *Key) Public() ed25519.PublicKey { return ed25519.PublicKey(k.private[ed25519.SeedSize:]) }

// Node returns the key's id as a node.
func (k *Key) Node() NodeID { return NodeOf(k.Public()) }

// Participant returns the key's id as a participant.
func (k *Key) Participant() ParticipantID { return ParticipantOf(k.Public()) }

// Nym returns the key's id as a pseudonym.
func (k *Key) Nym() NymID { return NymID("nym:" + didKey + k.String()) }

// String returns the public key in its bare "z…" form.
func (k *Key) String() string { return Multibase(k.Public()) }

// MarshalJSON writes the seed.
func (k *Key) MarshalJSON() ([]byte, error) {
	return []byte(`"` + base64.RawURLEncoding.EncodeToString(k.private.Seed()) + `"`), nil
}

// UnmarshalJSON reads a seed.
func (k *Key) UnmarshalJSON(raw []byte) error {
	seed, err := base64.RawURLEncoding.DecodeString(strings.Trim(string(raw), `"`))
	if err != nil || len(seed) != ed25519.SeedSize {
		return ErrBadKey.Because("the stored private key is damaged").Then("restore the home from a backup")
	}
	k.private = ed25519.NewKeyFromSeed(seed)
	return nil
}

// An Identity is the keys that a home is created with.
type Identity struct {
	Node  *Key `json:"node"`  // authenticates connections; signs bids, invites and answers
	Owner *Key `json:"owner"` // the person; signs questions, offers, room facts and, on a keeper, passports
	Nym   *Key `json:"nym"`   // issues the taxonomy of a federation that this node founds
}

// NewIdentity generates an identity.
func NewIdentity() Identity { return Identity{NewKey(), NewKey(), NewKey()} }

// Nonce returns 128 random bits in hex, which every id pattern accepts.
func Nonce() string { return hex.EncodeToString(Random(16)) }

// Random returns n bytes that are fit for a secret.
func Random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // documented never to fail
	return b
}
