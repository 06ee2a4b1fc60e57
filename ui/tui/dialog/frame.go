package dialog

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/ui/tui/grid"
)

const (
	maxWidth = 100 // longer lines are hard to read
	// A smaller window has no cells to spare for a border.
	borderWidth, borderHeight = 30, 8
	// In a narrower one nothing counts as having been read.
	legibleWidth = 12
	// The rows that a body keeps, whatever else wants them.
	leastBody = 3
)

// A frame is a page as it was drawn.
type frame struct {
	screen      screen
	width, rows int // of the body
	height      int // within the border; it does not shrink, so that a centred box stays still
	spots       []spot
}

// A spot is where a click does something.
type spot struct {
	x, y, width int
	act         func() tea.Cmd
}

// A block is rows, with spots that count from its first.
type block struct {
	rows  []grid.Row
	spots []spot
}

// add appends at most limit rows of another block.
func (to *block) add(from block, limit int) {
	for _, s := range from.spots {
		if s.y < limit {
			s.y += len(to.rows)
			to.spots = append(to.spots, s)
		}
	}
	to.rows = append(to.rows, from.rows[:min(limit, len(from.rows))]...)
}

// flow lays buttons side by side, on as many rows as they need.
func flow(width int, buttons []button) (out block) {
	for _, b := range buttons {
		x, cells := 0, grid.Row{Spans: b.spans}.Width()
		if y := len(out.rows) - 1; y >= 0 && out.rows[y].Width()+2+cells <= width {
			out.rows[y].Spans = append(out.rows[y].Spans, grid.Span{Text: "  "})
			x = out.rows[y].Width()
		} else {
			out.rows = append(out.rows, grid.Row{})
		}
		y := len(out.rows) - 1
		out.rows[y].Spans = append(out.rows[y].Spans, b.spans...)
		if b.act != nil {
			out.spots = append(out.spots, spot{x, y, cells, b.act})
		}
	}
	return out
}

func (b *box) View(w, h int) string {
	if w < 1 || h < 1 {
		return ""
	}
	w = min(w, maxWidth)
	bordered := w >= borderWidth && h >= borderHeight
	width, height, left, above := w, h, 0, min(h/3, 1)
	if bordered {
		width, height, left = w-4, h-1, 2
	}
	p := b.top().page(width)
	inside := b.arrange(p, width, height-above)
	for _, s := range inside.spots {
		b.frame.spots = append(b.frame.spots, spot{s.x + left, s.y + above, s.width, s.act})
	}

	var lines []string
	title, more, side := span(p.title, b.FocusedTitle), span(p.view.more(), b.Warn), ""
	if bordered {
		lines = append(lines, b.rule(w, "╭", title, "╮"))
		side = grid.Row{Spans: []grid.Span{{Text: "│", Style: b.FocusedBorder}}}.Draw(1)
	} else if above > 0 {
		title.Text = fit(title.Text, max(w-grid.Width(more.Text), 1))
		lines = append(lines, grid.Row{Spans: []grid.Span{title, more}}.Draw(w))
	}
	for _, row := range inside.rows {
		if bordered {
			lines = append(lines, side+" "+row.Draw(width)+" "+side)
		} else {
			lines = append(lines, row.Draw(width))
		}
	}
	if bordered {
		lines = append(lines, b.rule(w, "╰", more, "╯"))
	}
	return strings.Join(lines, "\n")
}

// more says how much of the body is out of sight.
func (v *viewport) more() string {
	var parts []string
	if v.top > 0 {
		parts = append(parts, fmt.Sprintf("↑ %d more", v.top))
	}
	if v.top < v.last {
		parts = append(parts, fmt.Sprintf("↓ %d more", v.last-v.top))
	}
	return strings.Join(parts, " ")
}

func (b *box) rule(w int, left string, label grid.Span, right string) string {
	if label.Text != "" {
		label.Text = " " + fit(label.Text, min(grid.Width(label.Text), w-6)) + " "
	}
	rest := strings.Repeat("─", w-3-grid.Width(label.Text)) + right
	return grid.Row{Spans: []grid.Span{{Text: left + "─", Style: b.FocusedBorder}, label, {Text: rest, Style: b.FocusedBorder}}}.Draw(w)
}

// arrange fits a page into at most height rows, and starts a new frame.
func (b *box) arrange(p page, width, height int) (out block) {
	var controls block
	for _, group := range p.controls {
		controls.add(flow(width, group), far)
	}
	status, keys, note, gap := block{rows: b.status(width)}, flow(width, b.hints(p)), block{rows: p.note}, block{rows: []grid.Row{{}}}

	// Rows are dealt out in order of need.
	room := height
	deal := func(wanted int) int {
		given := min(wanted, room)
		room -= given
		return given
	}
	rows := deal(1)
	statusRows, controlRows, keyRows := deal(len(status.rows)), deal(len(controls.rows)), deal(min(len(keys.rows), 1))
	rows += deal(max(min(len(p.body), leastBody)-1, 0))
	keyRows += deal(len(keys.rows) - keyRows)
	gapRows := deal(1)
	noteRows := deal(min(len(note.rows), room/3+1))
	rows += deal(max(len(p.body)-rows, 0))
	if b.frame.screen == b.top() {
		rows += deal(max(b.frame.height-(height-room), 0))
	}
	b.frame = frame{screen: b.top(), width: width, rows: rows, height: height - room}

	out = b.body(p, width, rows)
	out.add(gap, gapRows)
	out.add(controls, controlRows)
	out.add(note, noteRows)
	out.add(status, statusRows)
	out.add(keys, keyRows)
	return out
}

// body returns so many rows of the page's body, with its cursor among them.
func (b *box) body(p page, width, rows int) (out block) {
	v := p.view
	v.last = max(len(p.body)-rows, 0)
	if p.cursor != nil { // with the row above it, which may be its heading
		v.top = max(min(v.top, *p.cursor-1), *p.cursor-rows+1, 0)
	}
	if v.tail || v.top > v.last {
		v.top = v.last
	}
	out.rows = make([]grid.Row, rows)
	copy(out.rows, p.body[v.top:])
	if p.drawn != nil && width >= legibleWidth && rows >= min(len(p.body), leastBody) {
		p.drawn()
	}
	if p.menu == nil {
		return out
	}
	for _, it := range p.menu.items {
		if y := it.row - v.top; y >= 0 && y < rows {
			out.spots = append(out.spots, spot{0, y, width, func() tea.Cmd {
				if p.menu.chosen = it.id; b.current().menu.chosen != it.id {
					return nil // it has gone since it was drawn
				}
				return b.top().press("enter")
			}})
		}
	}
	return out
}

func (b *box) status(width int) []grid.Row {
	switch {
	case b.busy != "":
		return say(width, b.busy+" …", b.Accent)
	case b.refused != nil:
		return b.refusal(width, b.refused)
	case b.offline != nil:
		return b.refusal(width, b.offline)
	case b.done != "":
		return say(width, "✓ "+b.done, b.Good)
	}
	return nil
}

// maxCause keeps a long cause from pushing the next step out of the box.
const maxCause = 400

func (k ink) refusal(width int, err error) []grid.Row {
	r := refusal.From(refusal.CLI, err)
	return slices.Concat(say(width, "✗ "+text.Line(r.Message, maxCause), k.Bad), say(width, "Next: "+r.Next, ""))
}

// labels are the keys whose names are not what is printed on them.
var labels = map[string]string{"enter": "Enter", "esc": "Esc", "tab": "Tab", "left": "←", "right": "→"}

func (b *box) hints(p page) (buttons []button) {
	if b.busy != "" {
		return []button{{spans: []grid.Span{{Text: "Esc", Style: b.Accent}, {Text: " stop", Style: b.Faint}}}}
	}
	for _, h := range p.keys {
		label := h.key
		if named, ok := labels[h.key]; ok {
			label = named
		}
		buttons = append(buttons, button{
			[]grid.Span{{Text: label, Style: b.Accent}, {Text: " " + h.does, Style: b.Faint}},
			func() tea.Cmd { return b.input(keyNamed(h.key), h.key) },
		})
	}
	return buttons
}

// keyNamed stands for a key whose hint was clicked.
type keyNamed string

func (k keyNamed) String() string { return string(k) }
