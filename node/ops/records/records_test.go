package records_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/corpus"
	"moot/node/ops/records"
	"moot/node/room"
)

func TestRealUpstreamSignatures(t *testing.T) {
	invite := upstream.Read(t, "valid/expert.corpus-reasoning-room-invite.json")
	var members map[string]jsontext.Value
	testkit.Must(t, json.Unmarshal(invite, &members))
	for schema, raw := range map[string][]byte{
		"corpus-reasoning-room-invite": invite,
		"room-membership-attestation":  members["membership-attestation"],
		"node-advertisement":           upstream.Read(t, "valid/vector-signed.node-advertisement.json"),
	} {
		if err := records.Check(schema, raw, true); err != nil {
			t.Errorf("%s: %v", schema, err)
		}
		changed, err := attestation.With(raw, "expires-at", "2099-01-01T00:00:00Z")
		testkit.Must(t, err)
		testkit.Must(t, records.Check(schema, changed, false))
		if err := records.Check(schema, changed, true); !errors.Is(err, attestation.ErrSignature) {
			t.Errorf("%s, changed: got %v", schema, err)
		}
	}
}

func TestPlaceholderSignaturesAreRefused(t *testing.T) {
	for _, example := range upstream.Examples(t, "round") {
		if !example.Valid || strings.Contains(example.File, "/expert.") || strings.Contains(example.File, "/vector-signed.") {
			continue
		}
		if err := records.Check(example.Schema, upstream.Read(t, example.File), true); !refusal.Final(err) {
			t.Errorf("%s: got %v", example.File, err)
		}
	}
}

func TestAnEnvelopeMustMatchItsID(t *testing.T) {
	key := attestation.NewKey()
	record := room.Record{
		Schema: "agora-record.v1", Kind: "note", Topic: "notes", Author: string(key.Participant()), ContentSchema: "note.v1",
	}
	id, err := attestation.DigestJSON(record, "record/id", "signature")
	testkit.Must(t, err)
	for id, want := range map[attestation.Digest]error{id: nil, attestation.DigestOf("other"): corpus.ErrInconsistent} {
		record.ID = room.RecordID(id)
		signed, err := attestation.Sign(key, record)
		testkit.Must(t, err)
		if err := records.Check("agora-record", signed.Raw(), true); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := upstream.Read(t, "valid/expert.corpus-reasoning-room-invite.json")
	for _, encoding := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		saved, err := encoding.NewEncoder().Bytes(bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n")))
		testkit.Must(t, err)
		if err := records.Check("corpus-reasoning-room-invite.v1", saved, true); err != nil {
			t.Errorf("%v: %v", encoding, err)
		}
	}
}

func TestEverySchemaRefusesWhatIsNoRecord(t *testing.T) {
	for _, name := range records.Names() {
		bare, _, _ := strings.Cut(name, ".")
		for raw, want := range map[string]error{"": shape.ErrSyntax, "{": shape.ErrSyntax, "{}": shape.ErrShape, "null": shape.ErrShape, "[]": shape.ErrShape} {
			if err := records.Check(bare, []byte(raw), false); !errors.Is(err, want) {
				t.Errorf("%q as %s: got %v, want %v", raw, bare, err, want)
			}
		}
	}
}

func TestRequestsThatCannotBeMet(t *testing.T) {
	for _, c := range []struct {
		schema    string
		size      int
		signature bool
		want      error
	}{
		{"rooms", 2, false, records.ErrUnknownSchema},
		{"room.v2", 2, false, records.ErrUnknownSchema},
		{"", 2, false, records.ErrUnknownSchema},
		{"room", 2, true, records.ErrUnsigned},
		{"room", shape.MaxBytes + 1, false, shape.ErrTooLarge},
		{"moot-transcript", records.MaxBytes("moot-transcript") + 1, false, shape.ErrTooLarge},
	} {
		if err := records.Check(c.schema, make([]byte, c.size), c.signature); !errors.Is(err, c.want) {
			t.Errorf("%q: got %v, want %v", c.schema, err, c.want)
		}
	}
}
