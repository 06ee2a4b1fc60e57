package cli

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"
)

// A table is rows of cells to align.
type table [][]string

// add appends a row.
func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = oneLine("%v", cell)
	}
	*t = append(*t, row)
}

// addIf appends a label and its value, unless the value is empty.
func (t *table) addIf(label, value string) {
	if value != "" {
		t.add(label, value)
	}
}

// lines returns the rows with their columns aligned.
func (t table) lines() []string {
	widths := map[int]int{}
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], cells(cell))
		}
	}
	lines := make([]string, len(t))
	for n, row := range t {
		var b strings.Builder
		for i, cell := range row {
			b.WriteString(cell + strings.Repeat(" ", widths[i]-cells(cell)+2))
		}
		lines[n] = strings.TrimRight(b.String(), " ")
	}
	return lines
}

// table prints rows under a header.
func (p *printer) table(rows table, header ...string) {
	lines := append(table{header}, rows...).lines()
	p.faint("%s", lines[0])
	for _, line := range lines[1:] {
		p.line("%s", line)
	}
}

// fields prints indented rows that each start with a label.
func (p *printer) fields(rows table) {
	for _, line := range rows.lines() {
		p.line("  %s", line)
	}
}

// list prints a table, or says on stderr that there is nothing to put in one.
func (s *session) list(rows table, none string, header ...string) {
	if len(rows) == 0 {
		s.hint("%s", none)
		return
	}
	s.out.table(rows, header...)
}

// cells returns how wide a terminal shows s.
func cells(s string) (n int) {
	for _, r := range s {
		n += runeCells(r)
	}
	return n
}

func runeCells(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

// wrap breaks a line into parts of at most limit cells, after a space where
// there is one. A limit too small for a wide character leaves the line whole.
func wrap(line string, limit int) []string {
	if limit < 2 {
		return []string{line}
	}
	var parts []string
	start, space, used := 0, 0, 0
	for i, r := range line {
		for used+runeCells(r) > limit {
			if space <= start {
				space = i
			}
			parts, start = append(parts, line[start:space]), space
			used = cells(line[start:i])
		}
		if used += runeCells(r); r == ' ' {
			space = i + 1
		}
	}
	return append(parts, line[start:])
}

// count returns "1 turn" or "2 turns".
func count[N ~int | ~int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func joined[S ~string](items []S) string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = string(item)
	}
	return strings.Join(all, ", ")
}

func day(t time.Time) string { return t.Local().Format(time.DateOnly) }

func minute(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }
