package search_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/internal/search"
)

func TestWordsMatchHoweverTheyAreWrittenOrStored(t *testing.T) {
	long := strings.Repeat("before ", 100) + "the NEEDLE" + strings.Repeat(" after", 100)
	for _, c := range []struct{ typed, text, want string }{
		{"index REBUILT", "Rebuilt the\nindexes", "Rebuilt the indexes"},
		{"zoe\u0308", "ZO\u00cb", "ZO\u00cb"},
		{`"a\b" <c>`, `say "a\b" to <c>`, `say "a\b" to <c>`},
		{"ΟΔΟΣ", "οδος", "οδος"},
		{"needle", long, "before the NEEDLE after"},
		{"index missing", "Rebuilt the indexes", ""},
		{"nb", "a\nb", ""},
	} {
		q, err := search.New(c.typed, time.Time{})
		stored, errStored := json.Marshal(c.text)
		if err := errors.Join(err, errStored); err != nil {
			t.Fatal(err)
		}
		found := q.Add(nil, search.Result{Text: c.text})
		if c.want == "" && len(found) > 0 || c.want != "" && (len(found) != 1 || !strings.Contains(found[0].Text, c.want) || len(found[0].Text) > 320 || !q.MayMatch(stored)) {
			t.Errorf("%q in %.40q: %+v", c.typed, c.text, found)
		}
	}
	for _, typed := range []string{" ", strings.Repeat("a ", 17)} {
		if _, err := search.New(typed, time.Time{}); !errors.Is(err, search.ErrWords) {
			t.Errorf("%q gives %v", typed, err)
		}
	}
}
