package composer

import (
	"slices"

	"moot/internal/text"
	"moot/ui/tui/grid"
)

type selection struct {
	held     bool
	x, y     int // where the button went down
	anchor   int // the offset there
	from, to int // what is selected
}

func (m *Model) selectedCells(r row) grid.Range {
	from, to := max(m.selection.from, r.from), min(m.selection.to, r.to)
	if from >= to {
		return grid.Range{}
	}
	return grid.Range{From: grid.Width(m.draft.shown[r.from:from]), To: grid.Width(m.draft.shown[r.from:to])}
}

// point puts the cursor at a cell of the view. Beyond the view it scrolls.
func (m *Model) point(x, y int) {
	f := m.frame()
	y = m.top + max(-1, min(y-f.above(), f.text))
	switch {
	case y < 0:
		m.draft.cursor = 0
	case y >= len(m.rows):
		m.draft.cursor = len(m.draft.shown)
	default:
		m.draft.cursor, _ = m.draft.around(m.offsetAt(max(0, x-m.margin()), y))
	}
	m.column = -1
}

// Press places the cursor, or removes the image whose mark it hits.
func (m *Model) Press(x, y int) {
	m.selection = selection{}
	f := m.frame()
	if y >= f.above() {
		m.point(x, y)
		m.selection = selection{held: true, x: x, y: y, anchor: m.draft.cursor}
	} else if y >= len(f.notice) && x < grid.Width(removeMark) {
		i := len(m.images) - (f.above() - y)
		m.images = slices.Delete(m.images, i, i+1)
	}
}

// Drag selects up to a cell.
func (m *Model) Drag(x, y int) {
	s := &m.selection
	if !s.held || s.from == s.to && x == s.x && y == s.y {
		return
	}
	m.point(x, y)
	s.from = min(s.anchor, m.draft.cursor)
	_, s.to = m.draft.around(max(s.anchor, m.draft.cursor))
}

// Release ends a click, or a drag, whose text it returns to be copied.
func (m *Model) Release(x, y int) string {
	if !m.selection.held {
		return ""
	}
	m.Drag(x, y)
	m.selection.held = false
	return text.Inert(m.draft.text(m.selection.from, m.selection.to))
}
