package transcript

import (
	"cmp"
	"strings"

	"moot/internal/text"
	"moot/node/team"
	"moot/ui/tui/grid"
)

// An Action is what a click or a drag asks of the workspace. It may be nothing.
type Action struct {
	Open team.Handle // show this peer's pane
	Copy string      // put this on the clipboard
}

// A point is a cell. It moves with its text.
type point struct {
	place
	x int
}

type selection struct {
	from, to point // both are selected
	held     bool  // the button is down
	dragged  bool
	x, y     int  // where it went down
	onText   bool // and not below the last line
}

func (s selection) ordered() (first, last point) {
	if cmp.Or(s.from.compare(s.to.place), cmp.Compare(s.from.x, s.to.x)) > 0 {
		return s.to, s.from
	}
	return s.from, s.to
}

// cells returns what is selected of a row.
func (s selection) cells(p place) grid.Range {
	first, last := s.ordered()
	if !s.dragged || p.compare(first.place) < 0 || p.compare(last.place) > 0 {
		return grid.Range{}
	}
	cells := grid.Range{To: endOfLine}
	if p == first.place {
		cells.From = first.x
	}
	if p == last.place {
		cells.To = last.x + 1
	}
	return cells
}

func pointAt(shown []place, x, y int) point {
	if y >= len(shown) {
		return point{shown[len(shown)-1], endOfLine}
	}
	return point{shown[max(y, 0)], max(x, 0)}
}

// Press begins a click or a drag at a cell of the view.
func (m *Model) Press(x, y int) {
	m.selection = selection{}
	switch shown, more := m.visible(); {
	case more && y == len(shown):
		m.Bottom()
	case len(shown) > 0:
		at := pointAt(shown, x, y)
		m.selection = selection{from: at, to: at, held: true, x: x, y: y, onText: y >= 0 && y < len(shown)}
	}
}

// Drag selects up to a cell. Above or below the view, it scrolls.
func (m *Model) Drag(x, y int) {
	switch {
	case !m.selection.held:
	case y < 0:
		m.Scroll(-1)
	case y >= m.height:
		m.Scroll(1)
	}
	m.extend(x, y)
}

func (m *Model) extend(x, y int) {
	s := &m.selection
	if shown, _ := m.visible(); s.held && len(shown) > 0 && (s.dragged || x != s.x || y != s.y) {
		s.to, s.dragged = pointAt(shown, x, y), true
	}
}

// Release ends a drag, which copies, or a click, which opens the peer whose
// label it hit and otherwise expands or collapses a long message.
func (m *Model) Release(x, y int) Action {
	m.extend(x, y)
	s := m.selection
	m.selection.held = false
	if s.held && s.dragged {
		return Action{Copy: m.selected()}
	}
	i, known := m.find(s.from.seq)
	if !s.held || !s.onText || !known || s.from.row == 0 {
		return Action{}
	}
	b := m.block(i)
	if s.from.row <= b.label && s.from.x < b.rows[s.from.row].Width() {
		return Action{Open: m.lines[i].Peer}
	}
	if b.long {
		m.toggle(s.from.seq)
	}
	return Action{}
}

// selected returns the selection without margins, and with wrapped rows joined.
func (m *Model) selected() string {
	first, last := m.selection.ordered()
	var b strings.Builder
	for p := m.move(first.place, 0); p.compare(last.place) <= 0; {
		row := m.row(p)
		if !row.Wrapped {
			b.WriteByte('\n')
		}
		b.WriteString(row.Text(m.selection.cells(p)))
		next := m.move(p, 1)
		if next == p {
			break
		}
		p = next
	}
	return text.Inert(strings.Trim(b.String(), "\n"))
}
