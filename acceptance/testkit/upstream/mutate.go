package upstream

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
)

// Dropped, as a replacement, removes the member or item.
type Dropped struct{}

// Mutants yields copies of a JSON document with one change each, and says what
// changed. Every value at every depth is replaced in turn by each result of
// replace. Values are plain: nil, bool, float64, string, []any or map[string]any.
func Mutants(t testing.TB, raw []byte, replace func(value any) []any) iter.Seq2[string, []byte] {
	t.Helper()
	var document any
	testkit.Must(t, json.Unmarshal(raw, &document))
	return func(yield func(string, []byte) bool) {
		for change, mutant := range variants(document, "", replace) {
			if mutant == (Dropped{}) {
				continue
			}
			encoded, err := json.Marshal(mutant)
			testkit.Must(t, err)
			if !yield(change, encoded) {
				return
			}
		}
	}
}

func variants(value any, at string, replace func(any) []any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for _, other := range replace(value) {
			if !yield(fmt.Sprintf("%s → %T %.40s", at, other, fmt.Sprint(other)), other) {
				return
			}
		}
		switch parent := value.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(parent)) {
				for change, member := range variants(parent[name], at+"."+name, replace) {
					changed := maps.Clone(parent)
					if changed[name] = member; member == (Dropped{}) {
						delete(changed, name)
					}
					if !yield(change, changed) {
						return
					}
				}
			}
		case []any:
			for i := range parent {
				for change, item := range variants(parent[i], fmt.Sprintf("%s[%d]", at, i), replace) {
					changed := slices.Clone(parent)
					if changed[i] = item; item == (Dropped{}) {
						changed = slices.Delete(changed, i, i+1)
					}
					if !yield(change, changed) {
						return
					}
				}
			}
		}
	}
}

// WithMember returns a copy of object with one member set.
func WithMember(object map[string]any, name string, value any) map[string]any {
	changed := maps.Clone(object)
	changed[name] = value
	return changed
}
