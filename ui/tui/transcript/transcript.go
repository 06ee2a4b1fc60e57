// Package transcript shows one thread's lines and its live text in a pane.
//
// Nothing here knows how many rows the whole transcript has. The view is held
// by a place, a row of one line, and only the lines around it are laid out, so
// no key, update or resize costs more in a long transcript than in a short one.
package transcript

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"moot/node/team"
	"moot/ui/tui/grid"
	"moot/ui/tui/theme"
)

// liveSeq numbers the live text, which is kept as a last line.
const liveSeq = math.MaxUint64

// A Model is a transcript and how it is being looked at.
type Model struct {
	theme         theme.Theme
	width, height int
	hint          string

	lines []team.Line // by Seq
	laid  map[uint64]*block

	allOpen bool            // long lines are expanded, except
	flipped map[uint64]bool // those that were clicked since

	scrolled bool  // the view is held at top, and does not follow the end
	top      place // if scrolled
	topInk   int   // finds top again at another width
	unseen   bool  // something has come since the view left the end

	selection selection
}

// New returns an empty transcript, which follows its end.
func New(th theme.Theme) *Model {
	return &Model{theme: th, laid: map[uint64]*block{}, flipped: map[uint64]bool{}}
}

// SetTheme changes the styles.
func (m *Model) SetTheme(th theme.Theme) {
	m.theme = th
	clear(m.laid)
}

// SetHint sets the plain text that an empty transcript shows.
func (m *Model) SetHint(hint string) { m.hint = hint }

// SetSize resizes the view. The words at its top stay there.
func (m *Model) SetSize(width, height int) {
	width, m.height = max(width, 0), max(height, 0)
	if width == m.width {
		return
	}
	m.width, m.selection = width, selection{}
	clear(m.laid)
	if m.scrolled && m.top.row > 0 {
		m.top.row = m.block(m.index(m.top.seq)).rowAt(m.topInk)
	}
}

// Apply takes in new and changed lines, and the live text.
func (m *Model) Apply(u team.Update) {
	var live string
	if last := len(m.lines) - 1; last >= 0 && m.lines[last].Seq == liveSeq {
		live, m.lines = m.lines[last].Text, m.lines[:last]
	}
	for _, line := range u.Lines {
		delete(m.laid, line.Seq)
		i, known := m.find(line.Seq)
		if known {
			m.lines[i] = line
			continue
		}
		m.lines, m.unseen = slices.Insert(m.lines, i, line), true
		if line.Kind == team.Reply {
			// Whoever was reading the live text reads on in the reply.
			for _, p := range []*place{&m.top, &m.selection.from.place, &m.selection.to.place} {
				if p.seq == liveSeq {
					p.seq = line.Seq
				}
			}
		}
	}
	if u.Live != live {
		delete(m.laid, liveSeq)
		m.unseen = m.unseen || u.Live != ""
	}
	if strings.TrimSpace(u.Live) != "" {
		m.lines = append(m.lines, team.Line{Seq: liveSeq, Kind: team.Reply, Text: u.Live})
	}
	if len(m.lines) == 0 {
		m.scrolled, m.selection = false, selection{}
	}
}

func (m *Model) find(seq uint64) (i int, known bool) {
	return slices.BinarySearchFunc(m.lines, seq, func(l team.Line, seq uint64) int { return cmp.Compare(l.Seq, seq) })
}

// index returns where a line is, or the last if it was live text that is gone.
func (m *Model) index(seq uint64) int {
	i, _ := m.find(seq)
	return min(i, len(m.lines)-1)
}

// View returns exactly as many rows and cells as SetSize said.
func (m *Model) View() string {
	drawn := make([]string, 0, m.height)
	shown, more := m.visible()
	for _, p := range shown {
		drawn = append(drawn, m.row(p).Highlight(m.width, m.selection.cells(p), m.theme.Selected))
	}
	if more {
		notice := grid.Span{Text: "↓ more below", Style: m.theme.Faint}
		if m.unseen {
			notice = grid.Span{Text: "↓ more below, and new", Style: m.theme.Accent}
		}
		drawn = append(drawn, m.centred(grid.Row{Spans: []grid.Span{notice}}))
	}
	if len(m.lines) == 0 {
		hint := grid.Wrap(m.width, grid.Span{Text: m.hint, Style: m.theme.Faint})
		for range (m.height - len(hint)) / 2 {
			drawn = append(drawn, grid.Row{}.Draw(m.width))
		}
		for _, row := range hint[:min(len(hint), m.height)] {
			drawn = append(drawn, m.centred(row))
		}
	}
	for len(drawn) < m.height {
		drawn = append(drawn, grid.Row{}.Draw(m.width))
	}
	return strings.Join(drawn, "\n")
}

func (m *Model) centred(row grid.Row) string {
	left := max(0, m.width-row.Width()) / 2
	return strings.Repeat(" ", left) + row.Draw(m.width-left)
}
