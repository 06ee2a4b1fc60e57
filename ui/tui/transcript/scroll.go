package transcript

import (
	"cmp"

	"moot/ui/tui/grid"
)

// A place is a row of a line.
type place struct {
	seq uint64
	row int
}

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.seq, q.seq), cmp.Compare(p.row, q.row))
}

func (m *Model) row(p place) grid.Row { return m.block(m.index(p.seq)).rows[p.row] }

// move returns the place some rows below p, or above it, stopping at the ends.
// It also brings back a place whose line has shrunk or gone.
func (m *Model) move(p place, rows int) place {
	i := m.index(p.seq)
	last := len(m.block(i).rows) - 1
	if m.lines[i].Seq != p.seq {
		p.row = last
	}
	row := min(p.row, last) + rows
	for row < 0 && i > 0 {
		i--
		row += len(m.block(i).rows)
	}
	for row >= len(m.block(i).rows) && i < len(m.lines)-1 {
		row -= len(m.block(i).rows)
		i++
	}
	return place{m.lines[i].Seq, max(0, min(row, len(m.block(i).rows)-1))}
}

// from returns up to limit places, beginning with p.
func (m *Model) from(p place, limit int) []place {
	places := []place{m.move(p, 0)}
	for len(places) < limit {
		last := places[len(places)-1]
		next := m.move(last, 1)
		if next == last {
			break
		}
		places = append(places, next)
	}
	return places
}

// visible returns the rows in view, and whether the view's last row is kept for
// saying that there are more. A view that has reached the end follows it again.
func (m *Model) visible() (shown []place, more bool) {
	if len(m.lines) == 0 || m.height == 0 || m.width == 0 {
		return nil, false
	}
	if m.scrolled {
		if shown = m.from(m.top, m.height+1); len(shown) > m.height {
			return shown[:max(1, m.height-1)], m.height > 1
		}
		m.scrolled = false
	}
	return m.from(m.move(place{liveSeq, endOfLine}, 1-m.height), m.height), false
}

// endOfLine is beyond the last row of any line, and the last cell of any row.
const endOfLine = 1 << 30

// hold stops following the end, with top as the first row.
func (m *Model) hold(top place) {
	m.unseen = m.unseen && m.scrolled
	m.scrolled, m.top = true, top
	m.topInk = m.block(m.index(top.seq)).inkAbove(top.row)
	m.visible() // which lets go again if the end is in view
}

// Scroll moves the view down by some rows, or up if they are negative.
func (m *Model) Scroll(rows int) {
	if shown, _ := m.visible(); len(shown) > 0 {
		m.hold(m.move(shown[0], rows))
	}
}

// Top goes to the first line.
func (m *Model) Top() {
	if len(m.lines) > 0 {
		m.hold(place{seq: m.lines[0].Seq})
	}
}

// Bottom goes to the end, and follows it.
func (m *Model) Bottom() { m.scrolled = false }

// ToggleExpanded expands all long messages, or collapses them again. It is
// what Ctrl+O does, which a collapsed message says.
func (m *Model) ToggleExpanded() {
	m.allOpen, m.selection = !m.allOpen, selection{}
	clear(m.flipped)
	clear(m.laid)
	if m.scrolled {
		m.hold(m.move(m.top, 0))
	}
}

// toggle expands or collapses one line, which stays where it is.
func (m *Model) toggle(seq uint64) {
	shown, _ := m.visible()
	if len(shown) == 0 {
		return
	}
	top := shown[0]
	if top.seq == seq && m.expanded(seq) {
		top.row = 0
	}
	m.flipped[seq] = !m.flipped[seq]
	delete(m.laid, seq)
	m.hold(m.move(top, 0))
}

func (m *Model) expanded(seq uint64) bool { return m.allOpen != m.flipped[seq] }
