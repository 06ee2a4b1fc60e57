package attestation

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/shape"
)

// A Digest is "sha256:" and the unpadded base64url of a SHA-256 hash.
type Digest string

// Schema implements huma.SchemaProvider.
func (Digest) Schema(huma.Registry) *huma.Schema {
	return shape.Text(`^sha256:[A-Za-z0-9_-]{16,128}$`, 135)
}

// DigestOf returns the digest of bytes or text.
func DigestOf[B ~string | ~[]byte](content B) Digest {
	sum := sha256.Sum256([]byte(content))
	return Digest("sha256:" + base64.RawURLEncoding.EncodeToString(sum[:]))
}

// DigestJSON returns the digest of value's canonical JSON, without the named
// top-level members. Give it a Signed or raw bytes, not a struct decoded from
// a peer's record: decoding may have dropped members.
func DigestJSON(value any, omit ...string) (Digest, error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return "", shape.ErrSyntax.Because("cannot be written as JSON: %v", err)
	}
	canonical, err := Canonical(raw, omit...)
	return DigestOf(canonical), err
}

// Canonical returns raw in the form of RFC 8785, without the named top-level
// members. It refuses duplicate keys, invalid UTF-8 and integers that the form
// would round.
func Canonical(raw []byte, omit ...string) ([]byte, error) {
	if len(omit) == 0 {
		return canonicalize(bytes.Clone(raw))
	}
	return edit(raw, func(members map[string]jsontext.Value) {
		for _, name := range omit {
			delete(members, name)
		}
	})
}

// With returns the object raw, canonical, with one top-level member set.
func With(raw []byte, name string, value any) ([]byte, error) {
	member, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return edit(raw, func(members map[string]jsontext.Value) { members[name] = member })
}

func edit(raw []byte, change func(map[string]jsontext.Value)) ([]byte, error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(raw, &members); err != nil || members == nil {
		return nil, shape.ErrSyntax.Because("not a JSON object with distinct keys")
	}
	change(members)
	edited, err := json.Marshal(members)
	if err != nil {
		return nil, err
	}
	return canonicalize(edited)
}

func canonicalize(value jsontext.Value) ([]byte, error) {
	if err := checkIntegers(value); err != nil {
		return nil, err
	}
	if err := value.Canonicalize(); err != nil {
		return nil, shape.ErrSyntax.Because("not valid JSON: %.300s", err.Error())
	}
	return value, nil
}

// checkIntegers refuses an integer that is not the canonical name of its
// float64. A signature over 2^53 would otherwise also fit 2^53+1, which an
// int64 field tells apart. Syntax is left for the caller to judge.
func checkIntegers(value jsontext.Value) error {
	const safeDigits = 15
	for dec := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true)); dec.PeekKind() != 0; {
		if dec.PeekKind() != '0' {
			if _, err := dec.ReadToken(); err != nil {
				break
			}
			continue
		}
		number, err := dec.ReadValue()
		if err != nil {
			break
		}
		if len(number) > safeDigits && !bytes.ContainsAny(number, ".eE") {
			if f, _ := strconv.ParseFloat(string(number), 64); strconv.FormatFloat(f, 'f', -1, 64) != string(number) {
				return shape.ErrShape.Because("the number %.40s is too large to be signed exactly", number).Then("use a number of at most 15 digits")
			}
		}
	}
	return nil
}
