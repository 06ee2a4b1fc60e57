package grid

import (
	"slices"
	"strings"
)

// Wrap breaks text into at least one row, at line feeds and, where it can,
// between words. Nothing but the line feeds is left out: the space at a break
// stays on its row, even if it hangs one cell beyond width.
func Wrap(width int, spans ...Span) []Row {
	c := cutter{rest: slices.Clone(spans)}
	var base, x, gap, gapX int // gap is the last offset at which the row may break
	for _, s := range spans {
		for i, g := range Glyphs(s.Text) {
			at := base + i
			if g.Text == "\n" {
				c.cut(at, false)
				c.take(at + 1)
				x = 0
				continue
			}
			if hangs := g.Text == " " && x <= width; !hangs {
				if x+g.Width > width && gap > c.at {
					c.cut(gap, true)
					x -= gapX
				}
				if x+g.Width > width && x > 0 {
					c.cut(at, true)
					x = 0
				}
			}
			x += g.Width
			// Chinese and Japanese have no spaces, and break anywhere.
			if g.Text == " " || g.Text == "\t" || g.Width == 2 && g.drawn == g.Text {
				gap, gapX = at+len(g.Text), x
			}
		}
		base += len(s.Text)
	}
	c.cut(base, false)
	return c.rows
}

// A cutter deals spans out to rows, by offsets in their joined text.
type cutter struct {
	rest    []Span
	at      int // the offset of rest
	rows    []Row
	wrapped bool // the next row continues the last
}

func (c *cutter) cut(end int, wrapped bool) {
	c.rows = append(c.rows, Row{Spans: c.take(end), Wrapped: c.wrapped})
	c.wrapped = wrapped
}

func (c *cutter) take(end int) (taken []Span) {
	for c.at < end {
		s := c.rest[0]
		n := min(len(s.Text), end-c.at)
		s.Text, c.rest[0].Text = s.Text[:n], s.Text[n:]
		if c.rest[0].Text == "" {
			c.rest = c.rest[1:]
		}
		taken = append(taken, s)
		c.at += n
	}
	return taken
}

// minBody is the fewest cells that a margin must leave for the text beside it.
const minBody = 8

// Hang lays out a body to the right of a mark, such as a bullet.
func Hang(width int, mark Span, body func(width int) []Row) []Row {
	return beside(width, mark, Span{Text: strings.Repeat(" ", Width(mark.Text)), Decor: mark.Decor}, body)
}

// Bar lays out a body with a mark before every row.
func Bar(width int, mark Span, body func(width int) []Row) []Row {
	return beside(width, mark, mark, body)
}

func beside(width int, first, rest Span, body func(width int) []Row) []Row {
	room := width - Width(first.Text)
	if room < minBody {
		if first.Decor {
			return body(width)
		}
		return append(Wrap(width, first), body(width)...)
	}
	rows := body(room)
	if len(rows) == 0 {
		rows = []Row{{}}
	}
	for i, row := range rows {
		margin := rest
		if i == 0 {
			margin = first
		}
		margin.Decor = margin.Decor || row.Wrapped
		rows[i].Spans = slices.Insert(row.Spans, 0, margin)
	}
	return rows
}
