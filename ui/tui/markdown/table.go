package markdown

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"

	"moot/internal/text"
	"moot/ui/tui/grid"
)

const (
	columnGap = 2
	minColumn = 8  // a table whose columns would be squeezed further is stacked
	maxLabel  = 32 // characters of a heading that a stacked table repeats
)

type cell []grid.Span

func (l *layout) table(t *extast.Table, width int) (rows []grid.Row) {
	var records [][]cell
	widths := make([]int, len(t.Alignments))
	for r := t.FirstChild(); r != nil; r = r.NextSibling() {
		record := l.record(r)
		for i, c := range record {
			widths[i] = max(widths[i], grid.Row{Spans: c}.Width(), 1)
		}
		records = append(records, record)
	}
	gaps := columnGap * (len(widths) - 1)
	total, fits := squeeze(widths, width-gaps)
	if !fits {
		return l.stacked(records, width)
	}
	for i, record := range records {
		rows = append(rows, sideBySide(record, widths, t.Alignments)...)
		if i == 0 {
			rows = append(rows, l.rule(total+gaps))
		}
	}
	return rows
}

func (l *layout) record(row ast.Node) (cells []cell) {
	var style grid.Style
	if row.Kind() == extast.KindTableHeader {
		style = grid.Bold
	}
	for c := row.FirstChild(); c != nil; c = c.NextSibling() {
		cells = append(cells, l.inline(c, style))
	}
	// Markdown drops the cells beyond the header's, and so hides what follows
	// a stray bar. They are shown in the last column.
	if lines := row.LastChild().Lines(); lines.Len() > 0 {
		rest, _, _ := bytes.Cut(l.source[lines.At(0).Stop:], []byte("\n"))
		if rest = bytes.Trim(rest, "| \t"); len(rest) > 0 {
			cells[len(cells)-1] = append(cells[len(cells)-1], grid.Span{Text: " | " + string(rest)})
		}
	}
	return cells
}

// squeeze narrows the widest columns until all fit in room.
func squeeze(widths []int, room int) (total int, fits bool) {
	if len(widths) > room {
		return 0, false
	}
	for limit := max(room, minColumn); limit >= minColumn; limit-- {
		total = 0
		for i := range widths {
			widths[i] = min(widths[i], limit)
			total += widths[i]
		}
		if total <= room {
			return total, true
		}
	}
	return 0, false
}

func sideBySide(record []cell, widths []int, alignments []extast.Alignment) (rows []grid.Row) {
	var ends []int // how far each row is filled
	left := 0
	for i, c := range record {
		for y, part := range grid.Wrap(widths[i], c...) {
			if y == len(rows) {
				rows, ends = append(rows, grid.Row{}), append(ends, 0)
			}
			x, used := left, part.Width()
			switch spare := max(0, widths[i]-used); alignments[i] {
			case extast.AlignRight:
				x += spare
			case extast.AlignCenter:
				x += spare / 2
			}
			rows[y].Spans = append(rows[y].Spans, grid.Span{Text: strings.Repeat(" ", max(0, x-ends[y]))})
			rows[y].Spans = append(rows[y].Spans, part.Spans...)
			ends[y] = max(x, ends[y]) + used
		}
		left += widths[i] + columnGap
	}
	return rows
}

// stacked lays a table out with a line for each cell, after its heading.
func (l *layout) stacked(records [][]cell, width int) (rows []grid.Row) {
	var labels []string
	whole := len(records) > 1 // the labels say all that the header does
	for _, heading := range records[0] {
		var b strings.Builder
		for _, s := range heading {
			b.WriteString(s.Text)
		}
		label := text.Line(b.String(), maxLabel)
		labels, whole = append(labels, label), whole && label == b.String()
	}
	if !whole {
		for _, heading := range records[0] {
			rows = append(rows, grid.Wrap(width, heading...)...)
		}
	}
	for _, record := range records[1:] {
		if len(rows) > 0 {
			rows = append(rows, l.rule(min(width, minColumn)))
		}
		for i, c := range record {
			rows = append(rows, grid.Wrap(width, append(cell{{Text: labels[i] + ": ", Style: grid.Bold}}, c...)...)...)
		}
	}
	return rows
}
