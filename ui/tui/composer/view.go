package composer

import (
	"fmt"
	"sort"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/internal/text"
	"moot/ui/tui/grid"
)

const (
	prompt = "› "

	minPromptWidth = 8 // a narrower composer has no room for its prompt
	maxName        = 32
)

// A row is a part of the draft's shown text, as wrapped.
type row struct {
	grid.Row
	from, to int
}

func (m *Model) margin() int {
	if m.width < minPromptWidth {
		return 0
	}
	return grid.Width(prompt)
}

func (m *Model) layout() []row {
	if m.rows != nil {
		return m.rows
	}
	at := 0
	// The last cell is kept for the cursor.
	for i, r := range grid.Wrap(max(1, m.width-m.margin()-1), m.draft.spans(m.theme.Accent)...) {
		if i > 0 && !r.Wrapped {
			at++ // the line feed
		}
		from := at
		for _, s := range r.Spans {
			at += len(s.Text)
		}
		m.rows = append(m.rows, row{r, from, at})
	}
	return m.rows
}

// locate returns the cell and the row of an offset.
func (m *Model) locate(at int) (x, y int) {
	rows := m.layout()
	y = sort.Search(len(rows), func(i int) bool { return rows[i].from > at }) - 1
	return grid.Width(m.draft.shown[rows[y].from:at]), y
}

// offsetAt is the reverse of locate, for the nearest cell that holds text.
func (m *Model) offsetAt(x, y int) int {
	rows := m.layout()
	r := rows[y]
	continued := y+1 < len(rows) && rows[y+1].Wrapped // so r.to is on the next row
	for i, g := range grid.Glyphs(m.draft.shown[r.from:r.to]) {
		if x -= g.Width; x < 0 || continued && r.from+i+len(g.Text) == r.to {
			return r.from + i
		}
	}
	return r.to
}

// A frame is how the composer's rows are shared out, from the top.
type frame struct {
	notice []grid.Row
	images int // rows: the newest images, one each
	text   int
}

// frame also scrolls the text to the cursor. The text always gets a row, and a
// notice or the images all the others only if the text does not need them.
func (m *Model) frame() (f frame) {
	rows := len(m.layout())
	spare := m.limit - 1
	if m.notice != "" {
		f.notice = grid.Wrap(m.width, grid.Span{Text: m.notice, Style: m.theme.Warn})
		f.notice = f.notice[:min(len(f.notice), spare)]
		spare -= len(f.notice)
	}
	f.images = min(len(m.images), max(spare+1-rows, (spare+1)/2))
	f.text = min(rows, 1+spare-f.images)
	_, y := m.locate(m.draft.cursor)
	m.top = min(max(m.top, y-f.text+1), y, rows-f.text)
	return f
}

func (f frame) above() int { return len(f.notice) + f.images }

// Height returns the rows that View has from now on: what the composer needs,
// but no more than limit, and at least one.
func (m *Model) Height(limit int) int {
	m.limit = max(limit, 1)
	f := m.frame()
	return f.above() + f.text
}

// View returns Height rows of the set width.
func (m *Model) View() string {
	f := m.frame()
	var drawn []string
	for _, r := range f.notice {
		drawn = append(drawn, r.Draw(m.width))
	}
	for i := range f.images {
		drawn = append(drawn, m.imageRow(f, i).Draw(m.width))
	}
	margin := m.margin()
	for y := m.top; y < m.top+f.text; y++ {
		r, mark := m.rows[y], grid.Span{Style: m.theme.Faint}
		switch {
		case y == 0 && m.focused:
			mark = grid.Span{Text: prompt, Style: m.theme.Accent}
		case y == 0:
			mark.Text = prompt
		case y == m.top:
			mark.Text = "↑"
		case y == m.top+f.text-1 && y < len(m.rows)-1:
			mark.Text = "↓"
		}
		if m.draft.shown == "" {
			r.Spans = []grid.Span{{Text: m.placeholder, Style: m.theme.Faint}}
		}
		drawn = append(drawn, grid.Row{Spans: []grid.Span{mark}}.Draw(margin)+r.Highlight(m.width-margin, m.selectedCells(r), m.theme.Selected))
	}
	return strings.Join(drawn, "\n")
}

// removeMark leads an image's row, where no width cuts it off.
const removeMark = "✕ "

func (m *Model) imageRow(f frame, i int) grid.Row {
	hidden := len(m.images) - f.images
	image := m.images[hidden+i]
	detail := " " + image.report.Summary
	if i == 0 && hidden > 0 {
		detail += fmt.Sprintf(", and %d more", hidden)
	}
	if i == f.images-1 && m.draft.cursor == 0 && m.focused {
		detail += " · Backspace removes it"
	}
	return grid.Row{Spans: []grid.Span{
		{Text: removeMark, Style: m.theme.Faint},
		{Text: text.Line(image.Name, maxName), Style: m.theme.Accent},
		{Text: detail, Style: m.theme.Faint},
	}}
}

// Cursor returns where in View the terminal's cursor belongs, or nil without the focus.
func (m *Model) Cursor() *tea.Cursor {
	if !m.focused || m.width == 0 {
		return nil
	}
	f := m.frame()
	x, y := m.locate(m.draft.cursor)
	return tea.NewCursor(min(m.margin()+x, m.width-1), f.above()+y-m.top)
}
