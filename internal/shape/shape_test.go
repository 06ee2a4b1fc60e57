package shape_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"moot/internal/shape"
)

type order struct {
	Name    string          `json:"name" minLength:"1" maxLength:"3"`
	Kind    string          `json:"kind,omitzero" enum:"now,later"`
	Due     time.Time       `json:"due,omitzero"`
	Low     int             `json:"low,omitzero"`
	High    int             `json:"high,omitzero"`
	Lines   []line          `json:"lines,omitzero" uniqueItems:"true"`
	Log     []line          `json:"log,omitzero"`
	Tags    []string        `json:"tags,omitzero" uniqueItems:"true"`
	Pair    []int           `json:"pair,omitzero" maxItems:"2"`
	ByName  map[string]line `json:"by-name,omitzero"`
	Comment *string         `json:"comment,omitzero" nullable:"true"`
	Extra   shape.Object    `json:"extra,omitzero"`
}

func (order) Rules() []shape.Rule {
	return []shape.Rule{shape.If(shape.Is("kind", "later"), shape.Has("due")), shape.AtMost("low", "high")}
}

type line struct {
	_    struct{} `additionalProperties:"true"`
	Item int      `json:"item,omitzero"`
	Text string   `json:"text,omitzero"`
}

func (line) Rules() []shape.Rule {
	return []shape.Rule{shape.One(shape.Has("item"), shape.Has("text"))}
}

func withMember(member string) []byte { return []byte(`{"name":"x",` + member + `}`) }

// list returns a JSON array of n items, each format applied to its index.
func list(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestDecodeAccepts(t *testing.T) {
	for _, raw := range [][]byte{
		[]byte(`{"name":"żół"}`), // characters are counted, not bytes
		withMember(`"kind":"later","due":"2026-03-01T12:00:00+01:00"`),
		withMember(`"low":2,"high":2`),
		withMember(`"low":2`),
		withMember(`"comment":null`),
		withMember(`"lines":[{"item":1,"unknown":null}]`),
		withMember(`"lines":` + list(512, `{"item":%d}`)),
		withMember(`"log":` + list(600, `{"item":%d}`)),
		withMember(`"tags":` + list(600, `"%d"`)),
	} {
		if _, err := shape.Decode[order](raw); err != nil {
			t.Errorf("%.80s: %v", raw, err)
		}
	}
}

func TestRefusalsNameTheField(t *testing.T) {
	for member, want := range map[string]string{
		`"Name":"y"`:                          "Name: unexpected",
		`"kind":"never"`:                      "kind: ",
		`"kind":null`:                         "kind: expected string, not null",
		`"kind":"later"`:                      "due is given when kind is later",
		`"due":"soon"`:                        "due: ",
		`"low":1.5`:                           "low: ",
		`"low":1e30`:                          "low",
		`"low":2,"high":1`:                    "low is at most high",
		`"pair":[1,2,3]`:                      "pair: expected at most 2 items",
		`"extra":[]`:                          "extra: ",
		`"lines":[{"item":1},{"item":1}]`:     "lines: ",
		`"lines":[{"item":1},{}]`:             "lines[1]: required: either",
		`"by-name":{"a":{}}`:                  "by-name.a: required: either",
		`"extra":{"a.b[":1},"pair":[1,2,3]`:   "record: pair: ",
		`"lines":` + list(513, `{"item":%d}`): "lines: expected at most 512 items",
		`"tags":` + list(90_000, `[%d]`):      "tags: expected at most 512 items",
		`"log":` + list(600, `{"text":%d}`):   "log[0].text: ",
	} {
		if _, err := shape.Decode[order](withMember(member)); !errors.Is(err, shape.ErrShape) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", member, err, want)
		}
	}
}

func TestWhatIsNotOneJSONValue(t *testing.T) {
	for _, raw := range []string{
		``, `{"name":"x"`, `{"name":"x"}{}`, `{"name":"x","n\u0061me":"y"}`,
		`{"name":"x","extra":{"a":1,"a":1}}`, "{\"name\":\"\xff\"}", `{"name":"\ud800"}`,
	} {
		if _, err := shape.Decode[order]([]byte(raw)); !errors.Is(err, shape.ErrSyntax) {
			t.Errorf("%q: got %v", raw, err)
		}
	}
}

func TestLimitsAreExact(t *testing.T) {
	sized := func(n int) []byte {
		return fmt.Appendf(nil, `{"name":"x"}%s`, strings.Repeat(" ", n-len(`{"name":"x"}`)))
	}
	nested := func(n int) []byte {
		return withMember(`"extra":{"a":` + strings.Repeat("[", n-2) + strings.Repeat("]", n-2) + `}`)
	}
	for name, c := range map[string]struct {
		raw  []byte
		want error
	}{
		"at the size limit":  {sized(shape.MaxBytes), nil},
		"one byte over":      {sized(shape.MaxBytes + 1), shape.ErrTooLarge},
		"at the depth limit": {nested(shape.MaxDepth), nil},
		"one level over":     {nested(shape.MaxDepth + 1), shape.ErrTooDeep},
	} {
		if _, err := shape.Decode[order](c.raw); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if _, err := shape.DecodeLarge[order](sized(shape.MaxBytes + 1)); err != nil {
		t.Errorf("DecodeLarge: %v", err)
	}
}

func TestRefusalsAreShortAndQuoteNoValue(t *testing.T) {
	if _, err := shape.Decode[order]([]byte(`{"name":"a secret"}`)); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
	if _, err := shape.Decode[order](withMember(`"` + strings.Repeat("k", 100_000) + `":1`)); err == nil || len(err.Error()) > 700 {
		t.Errorf("got %.800v", err)
	}
}
