package transcript

import (
	"strings"
	"unicode"

	"moot/internal/text"
	"moot/node/team"
	"moot/ui/tui/grid"
	"moot/ui/tui/markdown"
)

const (
	// The rows that a collapsed message shows.
	mailRows  = 3
	inputRows = 12

	// bytesPerCell is generous: a collapsed message lays out only as much
	// of its text as could fill its rows.
	bytesPerCell = 8

	maxLaid = 1024 // blocks that are remembered; more than any screen shows
	maxName = 64   // characters of a handle or an attachment's name
)

// A block is a line, laid out. Its first row is blank, to set it apart, except within a run of tool calls.
type block struct {
	rows  []grid.Row
	label int  // the rows after the first that name a peer
	long  bool // it can be collapsed
}

func (m *Model) block(i int) *block {
	line := m.lines[i]
	if b := m.laid[line.Seq]; b != nil {
		return b
	}
	if len(m.laid) >= maxLaid {
		clear(m.laid)
	}
	b := &block{rows: []grid.Row{{}}}
	m.laid[line.Seq] = b
	width := max(m.width, 1)
	mark := func(s string, style grid.Style) grid.Span { return grid.Span{Text: s, Style: style, Decor: true} }
	prose := func(source string, width int, whole bool) []grid.Row {
		if whole {
			return markdown.Rows(source, width, m.theme)
		}
		return markdown.Unfinished(source, width, m.theme)
	}
	var rows []grid.Row
	switch line.Kind {
	case team.Input:
		rows = grid.Hang(width, mark("› ", m.theme.Accent), func(width int) []grid.Row {
			rows := m.body(b, line, width, inputRows, func(source string, width int, _ bool) []grid.Row {
				return grid.Wrap(width, grid.Span{Text: text.Inert(source), Style: m.theme.User})
			})
			return m.withDelivery(rows, line.Delivery, width)
		})
	case team.Reply:
		rows = grid.Hang(width, mark("● ", m.theme.Faint), func(width int) []grid.Row {
			return append(prose(line.Text, width, line.Seq != liveSeq), m.attachments(line, width)...)
		})
	case team.Incoming, team.Outgoing:
		way := "← from "
		if line.Kind == team.Outgoing {
			way = "→ to "
		}
		rows = grid.Wrap(width, grid.Span{Text: way, Style: m.theme.Faint},
			grid.Span{Text: text.Line(string(line.Peer), maxName), Style: m.theme.Peer})
		b.label = len(rows)
		// The bar keeps a peer's text from passing for a line of its own.
		rows = append(rows, grid.Bar(width, mark("│ ", m.theme.Border), func(width int) []grid.Row {
			return m.body(b, line, width, mailRows, prose)
		})...)
	case team.Used:
		if i > 0 && m.lines[i-1].Kind == team.Used {
			b.rows = nil
		}
		rows = grid.Hang(width, mark("  · ", m.theme.Faint), func(width int) []grid.Row {
			return grid.Wrap(width, grid.Span{Text: text.Inert(line.Text), Style: m.theme.Faint})
		})
	case team.Changed:
		rows = grid.Hang(width, mark("± ", m.theme.Accent), func(width int) []grid.Row {
			return grid.Wrap(width, grid.Span{Text: text.Inert(line.Text), Style: m.theme.Accent})
		})
	default:
		rows = grid.Hang(width, mark("! ", m.theme.Warn), func(width int) []grid.Row {
			return grid.Wrap(width, grid.Span{Text: text.Inert(line.Text), Style: m.theme.Warn})
		})
	}
	b.rows = append(b.rows, rows...)
	return b
}

// body lays out a text that collapses to keep rows, and notes in b if it does.
func (m *Model) body(b *block, line team.Line, width, keep int, layOut func(source string, width int, whole bool) []grid.Row) []grid.Row {
	source, open := line.Text, m.expanded(line.Seq)
	most := (keep + 1) * max(width, 80) * bytesPerCell
	b.long = len(source) > most
	if b.long && !open {
		source = strings.ToValidUTF8(source[:most], "")
	}
	rows := layOut(source, width, len(source) == len(line.Text))
	b.long = b.long || len(rows) > keep+1
	if b.long && !open {
		hint := "… click or Ctrl+O to expand"
		if grid.Width(hint) > width {
			hint = "…"
		}
		rows = append(rows[:min(keep, len(rows))], grid.Row{Spans: []grid.Span{{Text: hint, Style: m.theme.Faint, Decor: true}}})
	}
	return append(rows, m.attachments(line, width)...)
}

func (m *Model) attachments(line team.Line, width int) (rows []grid.Row) {
	for _, name := range line.Attachments {
		rows = append(rows, grid.Wrap(width, grid.Span{Text: "+ " + text.Line(name, maxName), Style: m.theme.Faint})...)
	}
	return rows
}

// withDelivery says how far an input has come, on its last row if there is room.
func (m *Model) withDelivery(rows []grid.Row, d team.Delivery, width int) []grid.Row {
	status := grid.Span{Text: string(d), Style: m.theme.Faint, Decor: true}
	switch d {
	case "":
		return rows
	case team.Queued:
		status.Style = m.theme.Accent
	case team.Uncertain:
		status.Text, status.Style = "uncertain: it may have arrived, so it is not sent again", m.theme.Warn
	case team.Unsent:
		status.Style = m.theme.Bad
	}
	// "sent" is given the room of "queued", so that no row goes when it comes.
	const gap = "  "
	if last := &rows[len(rows)-1]; last.Width()+len(gap)+max(len(status.Text), len(team.Queued)) <= width {
		last.Spans = append(last.Spans, grid.Span{Text: gap, Decor: true}, status)
		return rows
	}
	return append(rows, grid.Wrap(width, status)...)
}

// ink counts the characters of a row that are there at any width.
func ink(row grid.Row) (n int) {
	for _, r := range row.Text(grid.Range{To: endOfLine}) {
		if !unicode.IsSpace(r) && r != '─' {
			n++
		}
	}
	return n
}

func (b *block) inkAbove(row int) (n int) {
	for _, r := range b.rows[:row] {
		n += ink(r)
	}
	return n
}

// rowAt returns the row of the character that has so much ink before it.
func (b *block) rowAt(before int) int {
	for i, row := range b.rows {
		if before -= ink(row); before < 0 {
			return i
		}
	}
	return len(b.rows) - 1
}
