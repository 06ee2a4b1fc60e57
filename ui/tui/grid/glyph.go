package grid

import (
	"iter"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"moot/internal/text"
)

const (
	tab     = "    "
	unknown = string(unicode.ReplacementChar)

	// seam changes nothing (it ends blinking), but what follows it cannot
	// join the character before it.
	seam = "\x1b[25m"

	// maxGlyphBytes leaves out the rest of an endless pile of accents.
	maxGlyphBytes = 64
)

// A Glyph is one character, as a reader counts them.
type Glyph struct {
	Text  string // as it was written
	Width int    // in cells
	drawn string
}

// Glyphs yields the characters of s with their byte offsets.
func Glyphs(s string) iter.Seq2[int, Glyph] {
	return func(yield func(int, Glyph) bool) {
		for at := 0; at < len(s); {
			g := first(s[at:])
			if !yield(at, g) {
				return
			}
			at += len(g.Text)
		}
	}
}

// Width returns the cells that s, which holds no styles, is drawn in.
func Width(s string) (cells int) {
	for _, g := range Glyphs(s) {
		cells += g.Width
	}
	return cells
}

// plainWidths remembers the common characters that are drawn as they are.
var plainWidths [1 << 16]atomic.Int32

func first(s string) Glyph {
	switch c := s[0]; {
	case c == '\t':
		return Glyph{s[:1], len(tab), tab}
	case c < ' ' || c == ansi.DEL:
		return Glyph{s[:1], 1, unknown}
	case c < utf8.RuneSelf && (len(s) == 1 || s[1] < utf8.RuneSelf):
		return Glyph{s[:1], 1, s[:1]}
	}
	cluster, _ := ansi.FirstGraphemeCluster(s, ansi.GraphemeWidth)
	r, size := utf8.DecodeRuneInString(cluster)
	common := size == len(cluster) && int(r) < len(plainWidths) && r != utf8.RuneError
	if common {
		if width := plainWidths[r].Load(); width > 0 {
			return Glyph{cluster, int(width), cluster}
		}
	}
	drawn, width := settle(text.Inert(cluster[:min(len(cluster), maxGlyphBytes)]))
	if common && drawn == cluster {
		plainWidths[r].Store(int32(width))
	}
	return Glyph{cluster, width, drawn}
}

// settle returns a form of a character whose width terminals agree on. Some
// measure a whole character and some add up its code points, so "⚠️" or a family
// of emoji would push the next pane aside on one kind or the other. Such a
// character is drawn as its parts, without selectors, joiners and skin tones.
func settle(cluster string) (drawn string, width int) {
	if width, ok := agreed(cluster); ok {
		return cluster, width
	}
	var parts []string
	for i, r := range cluster {
		switch {
		case unicode.In(r, unicode.Variation_Selector, unicode.Cf, unicode.Me), i > 0 && r >= '🏻' && r <= '🏿':
		case ansi.StringWidthWc(string(r)) > 0:
			parts = append(parts, string(r))
		case len(parts) > 0:
			parts[len(parts)-1] += string(r)
		}
	}
	for i, part := range parts {
		cells, ok := agreed(seam + part + seam)
		if !ok {
			parts[i], cells = unknown, 1
		}
		width += cells
	}
	return seam + strings.Join(parts, seam) + seam, width
}

// agreed measures s between two letters, which it must leave alone.
func agreed(s string) (width int, ok bool) {
	width = ansi.StringWidth(s)
	between := "a" + s + "a"
	return width, width > 0 && ansi.StringWidth(between) == width+2 && ansi.StringWidthWc(between) == width+2
}
