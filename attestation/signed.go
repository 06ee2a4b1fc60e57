package attestation

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"moot/internal/refusal"
	"moot/internal/shape"
)

// Signature algorithms. Both are plain Ed25519; the second marks records that
// upstream defines with a domain.
const (
	AlgEd25519 = "ed25519"
	AlgDomain  = "ed25519+domain-v1"
)

// Refusals of signatures.
var (
	ErrSignature = refusal.New(refusal.Record, refusal.Denied, "bad-signature",
		"the signature does not match the record", "get the record again from whoever signed it")
	ErrDelegated = refusal.New(refusal.Record, refusal.Denied, "delegated-signature",
		"signatures by a proxy key are not accepted", "have the issuer sign with its own key")
)

// Signature is the usual form of a record's "signature" member.
type Signature struct {
	Alg   string `json:"alg" enum:"ed25519,ed25519+domain-v1"`
	Value string `json:"value" minLength:"1"`
	Key   string `json:"key/public,omitzero" minLength:"1"`
}

// A Record is a struct that says how it is signed.
type Record interface{ Signing() Signing }

// Signing describes the signature of one record.
type Signing struct {
	// Schema is the record's name with its version, such as "room.v1".
	Schema string
	// Signer is the key id that the record itself names as its signer.
	Signer string
	// Input turns the canonical payload into the bytes that are signed.
	// Nil means Wrapped(Schema).
	Input Input
	// Alg is the signature's "alg"; empty means AlgEd25519.
	Alg string
	// WithKey puts the signer's key in the signature, and requires it there.
	WithKey bool
	// Omit lists members left out of the payload besides "signature".
	Omit []string
	// Delegated is set when the record carries a proxy-key proof.
	Delegated bool
	// Verify replaces the usual check, for records with several signatures.
	// Such records are built with Canonical, With and Parse instead of Sign.
	Verify func(raw []byte) error
}

// An Input turns a canonical payload into the bytes that are signed.
type Input func(payload []byte) ([]byte, error)

// Plain signs the payload itself.
func Plain(payload []byte) ([]byte, error) { return payload, nil }

// Wrapped signs a hash that binds the payload to a domain, so that a
// signature for one kind of record is worthless on another.
func Wrapped(domain string) Input {
	return func(payload []byte) ([]byte, error) {
		b := binary.BigEndian.AppendUint32([]byte("orbiplex-sig-v1\x00"), uint32(len(domain)))
		b = binary.BigEndian.AppendUint64(append(b, domain...), uint64(len(payload)))
		sum := sha256.Sum256(append(b, payload...))
		return sum[:], nil
	}
}

// Message returns the bytes that the signature of raw covers.
func (s Signing) Message(raw []byte) ([]byte, error) {
	payload, err := Canonical(raw, append([]string{"signature"}, s.Omit...)...)
	if err != nil {
		return nil, err
	}
	if s.Input == nil {
		return Wrapped(s.Schema)(payload)
	}
	return s.Input(payload)
}

func (s Signing) alg() string { return cmp.Or(s.Alg, AlgEd25519) }

// SignBytes signs message and returns the signature in unpadded base64url.
func (k *Key) SignBytes(message []byte) string {
	return base64.RawURLEncoding.EncodeToString(ed25519.Sign(k.private, message))
}

// VerifyBytes checks a signature made by SignBytes.
func VerifyBytes[ID ~string](signer ID, message []byte, signature string) error {
	public, err := PublicKey(signer)
	if err != nil {
		return err
	}
	// Only one spelling is accepted, so that no character can change unnoticed.
	raw, err := base64.RawURLEncoding.DecodeString(signature)
	if err != nil || base64.RawURLEncoding.EncodeToString(raw) != signature || !ed25519.Verify(public, message, raw) {
		return ErrSignature
	}
	return nil
}

// Signed is a record together with the bytes it came as. It marshals as those
// bytes, so members that T does not know survive storing and forwarding.
// Having one does not mean that it was verified.
type Signed[T Record] struct {
	Value    T
	raw      []byte
	verified *outcome // of VerifyAhead
}

// Sign signs value, whose own "signature" member is ignored, and checks the
// result's shape.
func Sign[T Record](key *Key, value T) (Signed[T], error) {
	signing := value.Signing()
	if Bare(signing.Signer) != key.String() {
		return Signed[T]{}, ErrSignature.Because("%s names another signer than the key given", signing.Schema)
	}
	raw, err := json.Marshal(value)
	if err != nil {
		return Signed[T]{}, shape.ErrSyntax.Because("%s cannot be written as JSON: %v", signing.Schema, err)
	}
	message, err := signing.Message(raw)
	if err != nil {
		return Signed[T]{}, err
	}
	signature := Signature{Alg: signing.alg(), Value: key.SignBytes(message)}
	if signing.WithKey {
		signature.Key = key.String()
	}
	if raw, err = With(raw, "signature", signature); err != nil {
		return Signed[T]{}, err
	}
	return Parse[T](raw)
}

// Parse checks the shape of raw, but not its signature.
func Parse[T Record](raw []byte) (Signed[T], error) { return shape.Decode[Signed[T]](raw) }

// Verify checks that the key the record names as its signer signed its bytes.
func (s Signed[T]) Verify() error {
	signing := s.Value.Signing()
	switch {
	case signing.Delegated:
		return ErrDelegated
	case s.verified != nil && s.verified.signer == signing.Signer:
		return s.verified.err
	case signing.Verify != nil:
		return signing.Verify(s.raw)
	}
	var signed struct {
		Signature Signature `json:"signature"`
	}
	if err := json.Unmarshal(s.raw, &signed); err != nil {
		return ErrSignature.Because("the %s has no readable signature", signing.Schema)
	}
	signature := signed.Signature
	if signature.Alg != signing.alg() {
		return ErrSignature.Because("the %s must be signed with %s", signing.Schema, signing.alg())
	}
	if (signing.WithKey || signature.Key != "") && signature.Key != Bare(signing.Signer) {
		return ErrSignature.Because("the key in the signature of the %s is not its signer's", signing.Schema)
	}
	message, err := signing.Message(s.raw)
	if err != nil {
		return err
	}
	if err := VerifyBytes(signing.Signer, message, signature.Value); err != nil {
		return refusal.From(refusal.Record, err).Because("the %s was not signed as it stands by %.80s", signing.Schema, signing.Signer)
	}
	return nil
}

// Raw returns the record's bytes. The caller must not change them.
func (s Signed[T]) Raw() []byte { return s.raw }

// Digest returns the digest of the whole canonical record, signature included.
func (s Signed[T]) Digest() Digest {
	canonical, err := Canonical(s.raw)
	if err != nil {
		return DigestOf(s.raw) // no signature fits it, yet it must not share a digest
	}
	return DigestOf(canonical)
}

// IsZero reports whether s holds no record; it makes omitzero work.
func (s Signed[T]) IsZero() bool { return len(s.raw) == 0 }

// MarshalJSON returns the record's bytes.
func (s Signed[T]) MarshalJSON() ([]byte, error) {
	if s.IsZero() {
		return []byte("null"), nil
	}
	return s.raw, nil
}

// UnmarshalJSON decodes the record and keeps its bytes.
func (s *Signed[T]) UnmarshalJSON(raw []byte) error {
	if *s = (Signed[T]{}); string(raw) == "null" {
		return nil
	}
	s.raw = bytes.Clone(raw)
	return json.Unmarshal(raw, &s.Value)
}

// Schema implements huma.SchemaProvider: a Signed has the shape of its record.
func (Signed[T]) Schema(r huma.Registry) *huma.Schema {
	return r.Schema(reflect.TypeFor[T](), true, "")
}
