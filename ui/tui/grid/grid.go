// Package grid fits anybody's text to a terminal's cells. Spans of text are
// wrapped into rows, and a row is drawn in an exact width, inert. A row keeps
// its text as it was written, which is what a selection copies.
package grid

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// A Style is the codes that begin a look. Styles combine with +.
type Style string

// Looks that need no colour.
const (
	Bold      Style = "\x1b[1m"
	Faint     Style = "\x1b[2m"
	Italic    Style = "\x1b[3m"
	Underline Style = "\x1b[4m"
	Reverse   Style = "\x1b[7m"
	Struck    Style = "\x1b[9m"
)

// A Span is text in one style.
type Span struct {
	Text  string
	Style Style
	Decor bool // it is drawn but never copied, like a margin
}

// A Row is one line of the screen.
type Row struct {
	Spans   []Span
	Wrapped bool // it continues the row above
}

// Width returns the cells that the row's text takes.
func (r Row) Width() (cells int) {
	for _, s := range r.Spans {
		cells += Width(s.Text)
	}
	return cells
}

// A Range is the cells of a row from From up to, but not including, To.
type Range struct{ From, To int }

func (r Range) touches(x, width int) bool { return x < r.To && x+max(width, 1) > r.From }

// Text returns what is written in some cells, without decoration.
func (r Row) Text(cells Range) string {
	var b strings.Builder
	x := 0
	for _, s := range r.Spans {
		for _, g := range Glyphs(s.Text) {
			if !s.Decor && cells.touches(x, g.Width) {
				b.WriteString(g.Text)
			}
			x += g.Width
		}
	}
	return b.String()
}

// Draw returns the row in exactly width cells.
func (r Row) Draw(width int) string { return r.Highlight(width, Range{}, "") }

// Highlight is Draw, with the text in some cells in another style.
func (r Row) Highlight(width int, cells Range, highlight Style) string {
	var b strings.Builder
	b.Grow(width + 32)
	var current Style
	use := func(next Style) {
		if next == current {
			return
		}
		if current != "" {
			b.WriteString(ansi.ResetStyle)
		}
		b.WriteString(string(next))
		current = next
	}
	x := 0
	for _, s := range r.Spans {
		if s.Text != "" && s.Text[0] >= utf8.RuneSelf && s.Style == current && x > 0 {
			b.WriteString(seam)
		}
		for _, g := range Glyphs(s.Text) {
			if x >= width {
				break
			}
			if x+g.Width > width {
				g = clipped(g, width-x)
			}
			if !s.Decor && cells.touches(x, g.Width) {
				use(highlight)
			} else {
				use(s.Style)
			}
			b.WriteString(g.drawn)
			x += g.Width
		}
	}
	use("")
	b.WriteString(strings.Repeat(" ", max(0, width-x)))
	return b.String()
}

// clipped stands in for a glyph that is wider than the room that is left.
func clipped(g Glyph, room int) Glyph {
	if g.Text == "\t" {
		return Glyph{Width: room, drawn: tab[:room]}
	}
	return Glyph{Width: room, drawn: "…" + strings.Repeat(" ", room-1)}
}
