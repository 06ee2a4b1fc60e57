package attestation_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/shape"
)

// Characters that encoders disagree on, and a pair whose order in UTF-16 is
// the reverse of their order in UTF-8.
var awkward = []rune("aB1 \"\\/<&\x00\n\x7f\u00e9\u0301\u2028\ufb33\U0001f600")

func randomText(r *rand.Rand) string {
	runes := make([]rune, r.IntN(4))
	for i := range runes {
		runes[i] = awkward[r.IntN(len(awkward))]
	}
	return string(runes)
}

func randomValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(7); {
	case kind == 0 && depth > 0:
		items := make([]any, r.IntN(4))
		for i := range items {
			items[i] = randomValue(r, depth-1)
		}
		return items
	case kind == 1 && depth > 0:
		return randomObject(r, depth-1)
	case kind == 2:
		return r.NormFloat64() * []float64{1e-9, 1, 1e25}[r.IntN(3)]
	case kind == 3:
		return float64(r.Int64N(1 << 53))
	case kind == 4:
		return []any{nil, true, false}[r.IntN(3)]
	}
	return randomText(r)
}

func randomObject(r *rand.Rand, depth int) map[string]any {
	object := map[string]any{}
	for range r.IntN(6) {
		object[randomText(r)] = randomValue(r, depth)
	}
	return object
}

// spell writes value as JSON in one of its many spellings.
func spell(r *rand.Rand, value any) string {
	space := []string{"", " ", "\r\n\t"}[r.IntN(3)]
	var parts []string
	switch v := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, spell(r, name)+space+":"+spell(r, v[name]))
		}
		r.Shuffle(len(parts), reflect.Swapper(parts))
		return "{" + space + strings.Join(parts, ","+space) + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, spell(r, item))
		}
		return "[" + strings.Join(parts, space+",") + space + "]"
	case string:
		for _, c := range v {
			if c >= ' ' && c != '"' && c != '\\' && r.IntN(2) == 0 {
				parts = append(parts, string(c))
				continue
			}
			for _, unit := range utf16.AppendRune(nil, c) {
				parts = append(parts, fmt.Sprintf(`\u%04X`, unit))
			}
		}
		return `"` + strings.Join(parts, "") + `"`
	case float64:
		return strconv.FormatFloat(v, "eEf"[r.IntN(3)], -1, 64)
	case nil:
		return "null"
	}
	return fmt.Sprint(value)
}

func TestEverySpellingHasOneCanonicalForm(t *testing.T) {
	r := rand.New(rand.NewPCG(8785, 1))
	canonical := func(raw string, omit ...string) []byte {
		out, err := attestation.Canonical([]byte(raw), omit...)
		testkit.Must(t, err)
		return out
	}
	for range 500 {
		object := randomObject(r, 3)
		want := canonical(spell(r, object))
		var back any
		if err := json.Unmarshal(want, &back); err != nil || !reflect.DeepEqual(back, object) {
			t.Fatalf("%s does not mean %v: %v", want, object, err)
		}
		signed, err := attestation.With([]byte(spell(r, object)), "signature", "x")
		testkit.Must(t, err)
		for way, got := range map[string][]byte{
			"spelled otherwise":          canonical(spell(r, object)),
			"canonicalised twice":        canonical(string(want)),
			"with a member set, omitted": canonical(string(signed), "signature"),
		} {
			if !bytes.Equal(got, want) {
				t.Fatalf("%s: got %s, want %s", way, got, want)
			}
		}
	}
}

func TestCanonicalForm(t *testing.T) {
	const written = `{"\ufb33":[1E21,1e-7,100.0,-0],"\ud83d\ude00":"\u003c\u2028\u000a\u001F\/","e\u0301":1,"\u00e9":2}`
	const want = "{\"e\u0301\":1,\"\u00e9\":2,\"\U0001f600\":\"<\u2028\\n\\u001f/\",\"\ufb33\":[1e+21,1e-7,100,0]}"
	raw := []byte(written)
	if got, err := attestation.Canonical(raw); err != nil || string(got) != want || string(raw) != written {
		t.Errorf("got %s, %v from %s; want %s", got, err, raw, want)
	}
}

func TestAmbiguousJSONHasNoCanonicalForm(t *testing.T) {
	for _, raw := range []string{`{"a":1,"\u0061":2}`, `{"x":{"a":1,"a":1}}`, `{"a":"\ud800"}`, "{\"a\":\"\xff\"}", `{} {}`, ``} {
		for _, omit := range [][]string{nil, {"x"}} {
			if _, err := attestation.Canonical([]byte(raw), omit...); !errors.Is(err, shape.ErrSyntax) {
				t.Errorf("%q without %v: got %v", raw, omit, err)
			}
		}
	}
}

// An integer keeps its value or is refused, so no two share a signature.
func TestNoIntegerIsRounded(t *testing.T) {
	r, refused := rand.New(rand.NewPCG(8785, 2)), 0
	for range 5000 {
		n := (int64(1)<<r.IntN(63) + r.Int64N(5) - 2) * (1 - 2*r.Int64N(2))
		raw := fmt.Sprintf(`{"a":["%d",{"b":%d}]}`, n, n)
		switch got, err := attestation.Canonical([]byte(raw)); {
		case err == nil && string(got) == raw:
		case errors.Is(err, shape.ErrShape) && max(n, -n) > 1<<53:
			refused++
		default:
			t.Fatalf("%s became %s, %v", raw, got, err)
		}
	}
	if refused == 0 {
		t.Error("no integer was too large")
	}
}

// The form is held to RFC 8785's rules for order, strings and spacing, as
// written out here without the library.
func TestCanonicalFormFollowsTheRules(t *testing.T) {
	escapes := strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", `\n`, "\x00", `\u0000`)
	var write func(value any) string
	write = func(value any) string {
		var parts []string
		switch v := value.(type) {
		case map[string]any:
			inUTF16 := func(a, b string) int { return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))) }
			for _, name := range slices.SortedFunc(maps.Keys(v), inUTF16) {
				parts = append(parts, write(name)+":"+write(v[name]))
			}
			return "{" + strings.Join(parts, ",") + "}"
		case []any:
			for _, item := range v {
				parts = append(parts, write(item))
			}
			return "[" + strings.Join(parts, ",") + "]"
		case string:
			return `"` + escapes.Replace(v) + `"`
		case float64:
			if size := max(v, -v); size == 0 || 1e-6 <= size && size < 1e21 {
				return strconv.FormatFloat(v, 'f', -1, 64)
			}
			return strings.Replace(strconv.FormatFloat(v, 'e', -1, 64), "e-0", "e-", 1)
		case nil:
			return "null"
		}
		return fmt.Sprint(value)
	}
	r := rand.New(rand.NewPCG(8785, 3))
	for range 2000 {
		object := randomObject(r, 3)
		if got, err := attestation.Canonical([]byte(spell(r, object))); err != nil || string(got) != write(object) {
			t.Fatalf("got %s, %v; want %s", got, err, write(object))
		}
	}
}
