package cli

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWrapLosesNothingAndNeverSpills(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{" ", "a", "word", "界", "e\u0301", "🙂"}
	for range 2000 {
		var line string
		for range random.IntN(40) {
			line += pieces[random.IntN(len(pieces))]
		}
		limit := 2 + random.IntN(20)
		parts := wrap(line, limit)
		if strings.Join(parts, "") != line || slices.ContainsFunc(parts, func(part string) bool { return cells(part) > limit }) {
			t.Fatalf("wrap(%q, %d) = %q", line, limit, parts)
		}
	}
}

func TestTableAlignsWideTextAndKeepsARowOnOneLine(t *testing.T) {
	var rows table
	rows.add("世界", 1)
	rows.add("a\nb\x1b", 22)
	rows.add("c", "")
	if got, want := rows.lines(), []string{"世界  1", "a b\ufffd  22", "c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
