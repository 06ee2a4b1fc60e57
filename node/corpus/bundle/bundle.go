// Package bundle writes and verifies the file that a round leaves behind: the
// signed answer, and the evidence of who took part.
//
//	evidence := Gather(parts)      the requester collects the signed records
//	answer.Evidence = Refs()       and signs the answer over their digests
//	New(answer, evidence).Encode() one JSON file
//	Verify(file, options)          anyone, with no node and no network
//
// The answer's signature fixes every byte of the evidence. The evidence in
// turn is signed by others, so the requester cannot invent a panel or a turn.
package bundle

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/text"
	"moot/node/corpus"
)

// Schema names the format of a bundle.
const Schema = "moot-answer-bundle.v1"

// The schemas of evidence.
const (
	rootSchema     = "federation-root.v1"
	passportSchema = "capability-passport.v1"
	querySchema    = "corpus-reasoning-query.v1"
	bidSchema      = "corpus-reasoning-bid.v1"
	turnSchema     = "moot-turn-digest.v1"
)

const (
	// MaxBytes bounds a bundle or a transcript as saved. A transcript of a
	// full panel's longest turns takes a few MiB.
	MaxBytes = 16 << 20
	// maxEntries is as many evidence refs as an answer may carry.
	maxEntries = 128
)

// ErrTooLarge refuses what no round can have produced.
var ErrTooLarge = refusal.New(refusal.Record, refusal.TooLarge, "bundle-too-large",
	"the file is larger than 16 MiB", "give the file that `moot ask` wrote")

// A Bundle is an answer with its evidence.
type Bundle struct {
	Schema   string                            `json:"schema" enum:"moot-answer-bundle.v1"`
	Answer   attestation.Signed[corpus.Answer] `json:"answer"`
	Evidence Evidence                          `json:"evidence" maxItems:"128"`
}

// New returns the bundle of an answer that was signed over evidence.Refs().
func New(answer attestation.Signed[corpus.Answer], evidence Evidence) Bundle {
	return Bundle{Schema, answer, evidence}
}

// Decode checks the shape of a saved bundle and of each record in it, but no
// signature.
func Decode(saved []byte) (Bundle, error) {
	bundle, err := decode[Bundle]("bundle", saved)
	if err != nil {
		return Bundle{}, err
	}
	_, err = bundle.Evidence.parts()
	return bundle, err
}

// Encode returns the bundle as an indented file.
func (b Bundle) Encode() ([]byte, error) { return encode(b) }

// Evidence is the records that an answer rests on, in the order of its refs.
type Evidence []Entry

// An Entry is one record with the name of its schema.
type Entry struct {
	Schema string       `json:"schema" enum:"federation-root.v1,capability-passport.v1,corpus-reasoning-query.v1,corpus-reasoning-bid.v1,moot-turn-digest.v1"`
	Record shape.Object `json:"record"`
}

// Refs returns the answer's `evidence/refs`: the digest of each entry.
func (e Evidence) Refs() []string {
	refs := make([]string, len(e))
	for i, entry := range e {
		digest, _ := attestation.DigestJSON(entry) // an entry was gathered or decoded, so it is valid JSON
		refs[i] = string(digest)
	}
	return refs
}

// Parts are the records of a round that go into its evidence.
type Parts struct {
	attestation.Chain
	// Passports must cover each moment at which a node signed: a member
	// passport for every node, and a provider passport for each bid from
	// another node. Repeated and zero ones are left out.
	Passports []attestation.Signed[attestation.Passport]
	Query     corpus.Query
	Bids      []attestation.Signed[corpus.Bid] // one for each panelist
	Turns     []attestation.Signed[corpus.TurnDigest]
}

// Gather lays the parts out as evidence: root records, passports, query, bids, then
// the turns by number. It judges nothing; Verify does.
func Gather(parts Parts) (Evidence, error) {
	query, err := json.Marshal(parts.Query)
	if err != nil {
		return nil, err
	}
	var evidence Evidence
	for _, root := range parts.Roots {
		evidence = append(evidence, Entry{rootSchema, root.Raw()})
	}
	seen := map[attestation.Digest]bool{}
	for _, passport := range parts.Passports {
		if digest := passport.Digest(); !passport.IsZero() && !seen[digest] {
			seen[digest] = true
			evidence = append(evidence, Entry{passportSchema, passport.Raw()})
		}
	}
	evidence = append(evidence, Entry{querySchema, query})
	for _, bid := range parts.Bids {
		evidence = append(evidence, Entry{bidSchema, bid.Raw()})
	}
	for _, turn := range byNumber(parts.Turns) {
		evidence = append(evidence, Entry{turnSchema, turn.Raw()})
	}
	if len(evidence) > maxEntries {
		return nil, ErrTooLarge.Because("the round has %d pieces of evidence and an answer can cite %d", len(evidence), maxEntries).
			Then("ask again with a smaller panel")
	}
	return evidence, nil
}

// parts is the inverse of Gather. It checks each record's shape.
func (e Evidence) parts() (Parts, error) {
	var parts Parts
	count := map[string]int{}
	for i, entry := range e {
		count[entry.Schema]++
		var err error
		switch entry.Schema {
		case rootSchema:
			parts.Roots, err = appendParsed(parts.Roots, entry.Record)
		case passportSchema:
			parts.Passports, err = appendParsed(parts.Passports, entry.Record)
		case querySchema:
			parts.Query, err = shape.Decode[corpus.Query](entry.Record)
		case bidSchema:
			parts.Bids, err = appendParsed(parts.Bids, entry.Record)
		case turnSchema:
			parts.Turns, err = appendParsed(parts.Turns, entry.Record)
		}
		if err != nil {
			cause := refusal.From(refusal.Record, err)
			return Parts{}, cause.Because("evidence[%d], a %s: %s", i, entry.Schema, cause.Message)
		}
	}
	if count[rootSchema] == 0 || count[querySchema] != 1 {
		return Parts{}, ErrUnsupported.Because("the evidence must hold the federation's root and one query")
	}
	parts.Turns = byNumber(parts.Turns)
	return parts, nil
}

func appendParsed[T attestation.Record](records []attestation.Signed[T], raw []byte) ([]attestation.Signed[T], error) {
	record, err := attestation.Parse[T](raw)
	return append(records, record), err
}

func byNumber(turns []attestation.Signed[corpus.TurnDigest]) []attestation.Signed[corpus.TurnDigest] {
	return slices.SortedFunc(slices.Values(turns), func(a, b attestation.Signed[corpus.TurnDigest]) int {
		return cmp.Compare(a.Value.Turn, b.Value.Turn)
	})
}

func encode(file any) ([]byte, error) {
	raw, err := json.Marshal(file, jsontext.WithIndent("  "))
	if err != nil {
		return nil, err
	}
	return append(raw, '\n'), nil
}

// decode reads a file as an editor or a shell may have saved it. what names
// the file in a refusal.
func decode[T any](what string, saved []byte) (T, error) {
	var none T
	if len(saved) > MaxBytes {
		return none, ErrTooLarge.Because("the %s is larger than 16 MiB", what)
	}
	raw, err := text.Decode(saved)
	if err != nil {
		return none, shape.ErrSyntax.Because("the %s is not text: %v", what, err)
	}
	file, err := shape.DecodeLarge[T](raw)
	if err != nil {
		cause := refusal.From(refusal.Record, err)
		return none, cause.Because("not a moot %s: %s", what, cause.Message).Then("give the %s as `moot ask` wrote it", what)
	}
	return file, nil
}
