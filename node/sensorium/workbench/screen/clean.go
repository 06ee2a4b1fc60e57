package screen

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// MaxCellBytes bounds a character with its combining marks. The longest emoji take 35.
const MaxCellBytes = 48

// Clean returns what a viewer may trust of a peer's screen: exactly Rows lines,
// none wider than Cols, without control characters, and the cursor among them.
func (s Screen) Clean() Screen {
	s.Rows, s.Cols = min(max(s.Rows, 1), MaxRows), min(max(s.Cols, 1), MaxCols)
	lines := make([][]Span, s.Rows)
	for i := range min(len(s.Lines), s.Rows) {
		lines[i] = Clip(s.Lines[i], s.Cols)
	}
	s.Lines = lines
	s.Cursor.Row, s.Cursor.Col = min(max(s.Cursor.Row, 0), s.Rows-1), min(max(s.Cursor.Col, 0), s.Cols-1)
	return s
}

// Clip returns the first cols columns of a line, made of printable
// characters and valid colours alone.
func Clip(line []Span, cols int) []Span {
	var clipped []Span
	at := 0
	for _, span := range line {
		var kept strings.Builder
		for cell, width := range Cells(span.Text) {
			if at += width; at > cols {
				break
			}
			kept.WriteString(cell)
		}
		if kept.Len() > 0 {
			style := Style{span.Style.Fg.valid(), span.Style.Bg.valid(), span.Style.Attrs}
			clipped = append(clipped, Span{kept.String(), style})
		}
		if at >= cols {
			break
		}
	}
	return clipped
}

// Cells yields the visible characters of text, each with its combining marks
// and its width in columns.
func Cells(text string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for rest := strings.Map(printable, text); rest != ""; {
			cell, width := rest[:1], 1
			if rest[0] >= utf8.RuneSelf || len(rest) > 1 && rest[1] >= utf8.RuneSelf {
				cell, width = ansi.FirstGraphemeCluster(rest, ansi.GraphemeWidth)
			}
			rest = rest[len(cell):]
			if len(cell) > MaxCellBytes {
				cell = strings.ToValidUTF8(cell[:MaxCellBytes], "")
			}
			if width > 0 && !yield(cell, width) {
				return
			}
		}
	}
}

// printable drops what would steer a terminal, or reorder what it shows.
func printable(r rune) rune {
	if unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
		return -1
	}
	return r
}

func (c Color) valid() Color {
	if c <= 256 || c>>24 == RGB>>24 {
		return c
	}
	return 0
}
