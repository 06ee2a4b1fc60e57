package secrets

import (
	"slices"
	"strings"
)

// A keywordTable has the rules' keywords under their first two bytes,
// so that one pass over a text finds all of them.
type keywordTable struct {
	starts [1 << 16]bool
	lists  map[uint16][]string
}

func pairAt(s string, at int) uint16 { return uint16(s[at])<<8 | uint16(s[at+1]) }

// add takes a keyword of at least two bytes.
func (t *keywordTable) add(keyword string) {
	pair := pairAt(keyword, 0)
	if t.lists == nil {
		t.lists = map[uint16][]string{}
	}
	if t.starts[pair] = true; !slices.Contains(t.lists[pair], keyword) {
		t.lists[pair] = append(t.lists[pair], keyword)
	}
}

// find returns the offsets of each keyword, in order.
func (t *keywordTable) find(lower string) map[string][]int {
	found := map[string][]int{}
	for at := range len(lower) - 1 {
		if pair := pairAt(lower, at); t.starts[pair] {
			for _, keyword := range t.lists[pair] {
				if strings.HasPrefix(lower[at:], keyword) {
					found[keyword] = append(found[keyword], at)
				}
			}
		}
	}
	return found
}
