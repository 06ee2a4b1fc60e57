// Package gridtest makes awkward text, and checks that a view keeps to its cells.
package gridtest

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"moot/internal/text"
)

var pieces = []string{
	"word", "a", " ", " ", "  ", "\n", "\n", "\n\n", "\r\n", "\r", "\t", "unbreakable-unbreakable-unbreakable",
	"漢字", "한", "\u1100", "\u1161", "ｗ", "e\u0301", "\u0301", "स्ते", "का", "\u093e", "น้ำ", "\u0600", "שלום",
	"🙂", "👍🏽", "🏽", "👨‍👩‍👧", "\u200d", "⚠️", "\ufe0f", "1️⃣", "🇵🇱", "🇵", "\u200b", "\u00ad", "\u2028", "\ufeff",
	"\u202e", "\u2066", "\x1b[2J", "\x1b[8m", "\x1b]52;c;aGk=\a", "\x1bP", "\u009b", "\x00", "\b", "\x7f", "\xff", "\xe6\xbc",
	"&#27;[2J", "&#x202e;", "&#10;", "&#13;", "*", "**", "_", "~~", "`", "\n```", "\n# ", "\n> ", "\n- ", "\n  - ", "\n1. ", "\n---\n",
	"[", "](", ")", "![", `\`, "|", "\n\n| a | b |\n|:-:|--:|\n| ", " | ",
}

// Awkward returns up to n pieces of Markdown, wide and joined characters,
// control codes and broken UTF-8, and now and then any character at all.
func Awkward(r *rand.Rand, n int) string {
	var b strings.Builder
	for range r.IntN(n + 1) {
		if r.IntN(12) == 0 {
			b.WriteRune(r.Int32N(0x20000))
		} else {
			b.WriteString(pieces[r.IntN(len(pieces))])
		}
	}
	return b.String()
}

// ownStyles are the codes that the workspace draws with. Conceal, 8, is not one.
var ownStyles = regexp.MustCompile(`\x1b\[(|[1-79]|[0-9;]{2,})m`)

// Check fails unless view is inert and has exactly so many rows and cells, by
// both of the ways in which terminals measure.
func Check(t testing.TB, view string, width, height int) {
	t.Helper()
	rows := strings.Split(view, "\n")
	if len(rows) != height {
		t.Fatalf("%d rows, want %d:\n%q", len(rows), height, view)
	}
	for _, row := range rows {
		if whole, summed := ansi.StringWidth(row), ansi.StringWidthWc(row); whole != width || summed != width {
			t.Fatalf("%d cells by character and %d by code point, want %d: %+q", whole, summed, width, row)
		}
		if bare := ownStyles.ReplaceAllString(row, ""); text.Inert(bare) != bare || strings.Contains(bare, "\t") {
			t.Fatalf("not inert: %+q", row)
		}
	}
}

// Plain returns a view without its styles and the spaces that end its rows.
func Plain(view string) string {
	rows := strings.Split(ansi.Strip(view), "\n")
	for i, row := range rows {
		rows[i] = strings.TrimRight(row, " ")
	}
	return strings.Join(rows, "\n")
}
