package mention

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Resembles reports whether an unknown mention looks like a slip for one of the
// names: a letter or two off, cut short, or an agent that a named node lacks.
func Resembles(typed string, names []string) bool {
	typed = Key(typed)
	node, _, _ := strings.Cut(typed, "/")
	return slices.ContainsFunc(names, func(name string) bool {
		name = Key(name)
		return node == name || len(typed) >= minStart && strings.HasPrefix(name, typed) || isSlip([]rune(typed), []rune(name))
	})
}

const (
	minStart = 3 // bytes of a name that was cut short
	longName = 8 // letters; from here on, two may be wrong
)

func isSlip(typed, name []rune) bool {
	allowed := 1
	if len(name) >= longName {
		allowed = 2
	}
	if len(typed) > len(name)+allowed || len(name) > len(typed)+allowed {
		return false
	}
	distance := levenshtein.ComputeDistance(string(typed), string(name))
	slices.Sort(typed)
	slices.Sort(name)
	return distance <= allowed || distance == 2 && slices.Equal(typed, name) // two letters swapped
}

// Opening returns the mentions that a text starts with, as in "@ana, @bo: look".
func Opening(text string) (names []string) {
	for word := range strings.FieldsSeq(text) {
		name, is := strings.CutPrefix(word, "@")
		if !is {
			break
		}
		names = append(names, Key(name[:wordLength(name)]))
	}
	return names
}
