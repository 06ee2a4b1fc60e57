package records_test

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/ops/records"
)

func examples(t *testing.T) []upstream.Example {
	return append(upstream.Examples(t, "round"), upstream.Examples(t, "terminal")...)
}

func TestEveryExampleGetsItsVerdict(t *testing.T) {
	for _, example := range examples(t) {
		if !slices.Contains(records.Names(), example.Schema) {
			t.Errorf("%s is unknown", example.Schema)
		}
		if example.File == "" {
			continue
		}
		if err := records.Check(example.Schema, upstream.Read(t, example.File), false); (err == nil) != example.Valid {
			t.Errorf("%s: got %v", example.File, err)
		}
	}
}

// eachValidRecord runs test on upstream's valid examples, and on our own in
// testdata, which have the members that upstream's leave out.
func eachValidRecord(t *testing.T, test func(t *testing.T, schema string, raw []byte)) {
	run := func(file, schema string, raw []byte) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			upstream.Validate(t, schema, raw)
			testkit.Must(t, records.Check(schema, raw, false))
			test(t, schema, raw)
		})
	}
	for _, example := range examples(t) {
		if example.Valid {
			run(example.File, example.Schema, upstream.Read(t, example.File))
		}
	}
	files, err := filepath.Glob("testdata/*.v1.json")
	testkit.Must(t, err)
	for _, file := range files {
		raw, err := os.ReadFile(file)
		testkit.Must(t, err)
		_, schema, _ := strings.Cut(strings.TrimSuffix(file, ".json"), ".")
		run(file, schema, raw)
	}
}

// embedded matches a change inside a record that many terminal records carry.
// The first two are mutated as records of their own, and the third in one carrier.
var embedded = regexp.MustCompile(`^(\.frames\[0\])?\.(classification|operational/context|causal/context)\.`)

// compare requires moot's verdict on a mutant to be the schema's, except that
// moot may refuse for one of the stricter reasons.
func compare(t *testing.T, schema, change string, mutant []byte, stricter []string) {
	if strings.HasPrefix(schema, "sensorium-") && schema != "sensorium-interface-control-status.v1" && embedded.MatchString(change) {
		return
	}
	ours, theirs := records.Check(schema, mutant, false), upstream.Verdict(t, schema, mutant)
	switch {
	case ours == nil && theirs != nil:
		t.Errorf("%s: accepted, but upstream says %v", change, theirs)
	case ours != nil && !refusal.Final(ours):
		t.Errorf("%s: %v is no refusal", change, ours)
	case ours != nil && theirs == nil:
		if !slices.ContainsFunc(stricter, func(reason string) bool { return strings.Contains(ours.Error(), reason) }) {
			t.Errorf("%s: valid upstream, but %v", change, ours)
		}
	}
}

func TestDroppedAndRetypedMembers(t *testing.T) {
	eachValidRecord(t, func(t *testing.T, schema string, raw []byte) {
		for change, mutant := range upstream.Mutants(t, raw, dropOrRetype) {
			compare(t, schema, change, mutant, nil)
		}
	})
}

// Each profile goes into a small passport of its own, which keeps the test quick.
func TestScopeProfiles(t *testing.T) {
	const schema = "capability-passport.v1"
	raw, err := os.ReadFile("testdata/scope-profiles.json")
	testkit.Must(t, err)
	var profiles []map[string]any
	testkit.Must(t, json.Unmarshal(raw, &profiles))
	words, key := vocabularyOf(t, schema), attestation.NewKey()
	passport, err := attestation.Sign(key, attestation.Passport{
		Schema: schema, ID: "passport:capability:1", Node: key.Node(), Capability: "archive", Issuer: key.Participant(), IssuerNode: key.Node(),
	})
	testkit.Must(t, err)
	for _, profile := range profiles {
		t.Run(profile["profile"].(string), func(t *testing.T) {
			t.Parallel()
			within := func(profile []byte) []byte {
				raw, err := attestation.With(passport.Raw(), "scope", map[string][]jsontext.Value{"profiles": {profile}})
				testkit.Must(t, err)
				return raw
			}
			raw, err := json.Marshal(profile)
			testkit.Must(t, err)
			testkit.Must(t, records.Check(schema, within(raw), false))
			for _, replace := range []func(any) []any{dropOrRetype, words.bounds, words.additions} {
				for change, mutant := range upstream.Mutants(t, raw, replace) {
					compare(t, schema, change, within(mutant), nil)
				}
			}
		})
	}
}

// stricter lists the ways in which moot refuses more than the schemas do.
// docs/reference/records.md gives the reasons.
var stricter = []string{
	"pricing/min-amount is at most pricing/max-amount",
	"expected at most 512 characters", // ids, which upstream mostly leaves unbounded
	"policy/ref: expected at most 1024 characters",
}

func TestOtherValuesAndAddedMembers(t *testing.T) {
	eachValidRecord(t, func(t *testing.T, schema string, raw []byte) {
		words := vocabularyOf(t, schema)
		for _, replace := range []func(any) []any{words.bounds, words.additions} {
			for change, mutant := range upstream.Mutants(t, raw, replace) {
				compare(t, schema, change, mutant, stricter)
			}
		}
	})
}

var oneOfEachType = []any{nil, true, 7.0, "x", []any{}, map[string]any{}}

func dropOrRetype(value any) []any {
	sameType := func(other any) bool { return reflect.TypeOf(other) == reflect.TypeOf(value) }
	return append(slices.DeleteFunc(slices.Clone(oneOfEachType), sameType), upstream.Dropped{})
}

// bounds returns values of the same type, at and past what the schema allows.
func (w *vocabulary) bounds(value any) []any {
	switch v := value.(type) {
	case bool:
		return []any{!v}
	case float64:
		return append([]any{-1.0, 0.0, 1.5, 2.0, float64(1 << 40)}, w.maxima...)
	case string:
		changed := []any{"", "x", v + " ", v + "_", " " + v}
		for _, length := range w.lengths {
			if padding := length - len([]rune(v)); padding > 0 {
				changed = append(changed, v+strings.Repeat("a", padding))
			}
		}
		return append(changed, w.siblings[v]...)
	case []any:
		return []any{[]any{}, slices.Concat(v, v), slices.Repeat(v[:min(1, len(v))], 129), append(slices.Clone(v), "")}
	}
	return nil
}

// additions returns an object with one more member, known to the schema or not.
func (w *vocabulary) additions(value any) []any {
	object, ok := value.(map[string]any)
	if !ok {
		return nil
	}
	changed := []any{upstream.WithMember(object, "unknown", "x")}
	for _, name := range w.absentFrom(object) {
		for _, member := range append([]any{"", -1.0, "2026-03-01T12:00:00Z", []any{""}, []any{"xx"}}, oneOfEachType...) {
			changed = append(changed, upstream.WithMember(object, name, member))
		}
	}
	return changed
}

// A vocabulary is what a schema file mentions, to aim mutations with.
type vocabulary struct {
	objects  [][]string       // the member names of each object
	siblings map[string][]any // for an enum value, the whole enum
	maxima   []any            // each maximum, and one more
	lengths  []int            // each maxLength, and one more
}

func vocabularyOf(t *testing.T, schema string) *vocabulary {
	var document any
	testkit.Must(t, json.Unmarshal(upstream.Read(t, "schemas/"+schema+".schema.json"), &document))
	words := &vocabulary{siblings: map[string][]any{}}
	words.collect(document)
	return words
}

func (w *vocabulary) collect(node any) {
	if items, ok := node.([]any); ok {
		for _, item := range items {
			w.collect(item)
		}
	}
	keywords, _ := node.(map[string]any)
	for _, value := range keywords {
		w.collect(value)
	}
	if properties, ok := keywords["properties"].(map[string]any); ok {
		w.objects = append(w.objects, slices.Sorted(maps.Keys(properties)))
	}
	enum, _ := keywords["enum"].([]any)
	for _, value := range enum {
		if word, ok := value.(string); ok && len(enum) > len(w.siblings[word]) {
			w.siblings[word] = enum
		}
	}
	if limit, ok := keywords["maximum"].(float64); ok && !slices.Contains(w.maxima, any(limit+1)) {
		w.maxima = append(w.maxima, limit, limit+1)
	}
	if limit, ok := keywords["maxLength"].(float64); ok && !slices.Contains(w.lengths, int(limit)+1) {
		w.lengths = append(w.lengths, int(limit), int(limit)+1)
	}
}

// absentFrom returns the members that object lacks, of those kinds of object
// that share most of its members.
func (w *vocabulary) absentFrom(object map[string]any) []string {
	var absent []string
	for _, names := range w.objects {
		lacking := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, ok := object[name]; return ok })
		if shared := len(names) - len(lacking); 2*shared > len(object) {
			absent = append(absent, lacking...)
		}
	}
	slices.Sort(absent)
	return slices.Compact(absent)
}
