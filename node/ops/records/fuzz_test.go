package records_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/ops/records"
)

type sample struct {
	Schema string         `json:"schema"`
	Record jsontext.Value `json:"record"`
}

// samples returns the records in testdata. Those in drills.jsonl were made by
// nodes playing the drills, and their keys are gone.
func samples(f *testing.F) (all []sample) {
	lines, err := os.ReadFile("testdata/drills.jsonl")
	testkit.Must(f, err)
	for line := range bytes.Lines(lines) {
		var s sample
		testkit.Must(f, json.Unmarshal(line, &s))
		all = append(all, s)
	}
	files, err := filepath.Glob("testdata/*.v1.json")
	testkit.Must(f, err)
	for _, file := range files {
		raw, err := os.ReadFile(file)
		testkit.Must(f, err)
		_, schema, _ := strings.Cut(strings.TrimSuffix(file, ".json"), ".")
		all = append(all, sample{schema, raw})
	}
	return all
}

// signedPart returns the digest of what a record's signatures vouch for.
func signedPart(t testing.TB, schema string, raw []byte) attestation.Digest {
	omit := []string{"signature"}
	switch schema {
	case "corpus-reasoning-query.v1":
		var members map[string]jsontext.Value
		testkit.Must(t, json.Unmarshal(raw, &members))
		raw = members["question"]
	case "agora-record.v1":
		omit = append(omit, "relay/received-at", "relay/id", "relay/hops")
	case "federation-root.v1":
		omit = []string{"signatures"}
	case "procurement-receipt.v1":
		omit = []string{"payer/signature", "payee/signature", "arbiter/signatures"}
	}
	digest, err := attestation.DigestJSON(jsontext.Value(raw), omit...)
	testkit.Must(t, err)
	return digest
}

// FuzzRecords checks a changed record against any schema. It must get a final
// verdict that does not depend on its spelling, and can have a good signature
// only if it says what one of the samples says.
func FuzzRecords(f *testing.F) {
	names, vouched := records.Names(), map[attestation.Digest]bool{}
	for _, s := range samples(f) {
		testkit.Must(f, records.Check(s.Schema, s.Record, false))
		if records.Check(s.Schema, s.Record, true) == nil {
			vouched[signedPart(f, s.Schema, s.Record)] = true
		}
		f.Add(uint8(slices.Index(names, s.Schema)), []byte(s.Record), uint16(0), uint16(0), []byte{})
		f.Add(uint8(slices.Index(names, s.Schema)), []byte(s.Record), testkit.Values(s.Record)/2, uint16(0), []byte(`"x"`))
	}
	if len(vouched) < 12 {
		f.Fatalf("only %d samples have a good signature", len(vouched))
	}
	f.Fuzz(func(t *testing.T, kind uint8, record []byte, at, from uint16, scion []byte) {
		schema, saved := names[int(kind)%len(names)], testkit.Graft(record, at, from, scion)
		shaped, signed := records.Check(schema, saved, false), records.Check(schema, saved, true)
		for _, err := range []error{shaped, signed} {
			if err != nil && (!refusal.Final(err) || len(err.Error()) > 4<<10) {
				t.Fatalf("as %s: %v is no short refusal", schema, err)
			}
		}
		if shaped != nil {
			if signed == nil {
				t.Fatalf("a %s verifies although %v", schema, shaped)
			}
			return
		}
		raw, err := text.Decode(saved)
		testkit.Must(t, err)
		if signed == nil && !vouched[signedPart(t, schema, raw)] {
			t.Fatalf("this %s verifies and was never signed: %s", schema, raw)
		}
		respelled, err := jsontext.AppendFormat(nil, raw, jsontext.ReorderRawObjects(true), jsontext.EscapeForHTML(true), jsontext.WithIndent("\t"))
		testkit.Must(t, err)
		if err := records.Check(schema, respelled, signed == nil); err != nil {
			t.Fatalf("this %s passes only as it is spelt: %v\n%s", schema, err, raw)
		}
	})
}
