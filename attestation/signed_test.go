package attestation_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/shape"
)

type note struct {
	_         struct{}              `additionalProperties:"true"`
	Signer    attestation.NodeID    `json:"signer/ref"`
	Text      string                `json:"text" minLength:"1"`
	Urgent    bool                  `json:"urgent,omitzero"`
	Due       time.Time             `json:"due,omitzero"`
	Extra     shape.Object          `json:"extra,omitzero"`
	Signature attestation.Signature `json:"signature"`
}

func (n note) Signing() attestation.Signing {
	return attestation.Signing{Schema: "moot-note.v1", Signer: string(n.Signer)}
}

func (note) Rules() []shape.Rule {
	return []shape.Rule{shape.If(shape.Is("urgent", true), shape.Has("due"))}
}

type parcel struct {
	Notes []attestation.Signed[note] `json:"notes"`
	Top   attestation.Signed[note]   `json:"top,omitzero"`
}

func signedNote(t *testing.T) attestation.Signed[note] {
	t.Helper()
	key := attestation.NewKey()
	signed, err := attestation.Sign(key, note{Signer: key.Node(), Text: "a <b> & \u2028", Extra: shape.Object(`{"k":1}`)})
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

func TestSignatureCoversTheBytesReceived(t *testing.T) {
	signed := signedNote(t)
	if err := signed.Verify(); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]any{"text": "other", "unknown": 1, "signer/ref": attestation.NewKey().Node()} {
		raw, err := attestation.With(signed.Raw(), name, value)
		if err != nil {
			t.Fatal(err)
		}
		changed, err := attestation.Parse[note](raw)
		if err != nil {
			t.Fatal(err)
		}
		if err := changed.Verify(); !errors.Is(err, attestation.ErrSignature) {
			t.Errorf("with %s changed: got %v", name, err)
		}
	}
}

func TestNestedRecordsAreCheckedAndSurviveForwarding(t *testing.T) {
	raw, err := json.Marshal(parcel{Notes: []attestation.Signed[note]{signedNote(t)}})
	if err != nil {
		t.Fatal(err)
	}
	got, err := shape.Decode[parcel](raw)
	if err != nil {
		t.Fatal(err)
	}
	if err := got.Notes[0].Verify(); err != nil {
		t.Fatal(err)
	}
	for insert, want := range map[string]error{
		`"urgent":true,`: shape.ErrShape,
		`"urgent":null,`: shape.ErrShape,
		`"due":"soon",`:  shape.ErrShape,
		`"text":"dup",`:  shape.ErrSyntax,
	} {
		bad := bytes.Replace(raw, []byte(`"text"`), []byte(insert+`"text"`), 1)
		if _, err := shape.Decode[parcel](bad); !errors.Is(err, want) {
			t.Errorf("with %s: got %v, want %v", insert, err, want)
		}
	}
}

func TestCanonicalDigest(t *testing.T) {
	got, err := attestation.DigestJSON(shape.Object(`{"z":[3,2,1], "n":1.0, "a":{"b":true,"a":"\u0105"}, "x":0}`), "x")
	if want := attestation.Digest("sha256:r2bAYdhk5FfM2FDmWq2HlGY4jDKM2Dcg6SG84tw7g7o"); err != nil || got != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
}
