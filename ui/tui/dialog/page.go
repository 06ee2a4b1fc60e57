package dialog

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/internal/text"
	"moot/ui/tui/grid"
	"moot/ui/tui/theme"
)

// A page is what a screen shows. Only the body scrolls.
type page struct {
	title    string
	body     []grid.Row
	controls [][]button // below the body, each group on rows of its own
	note     []grid.Row // about what is selected; the first to go in a small window
	keys     []hint
	ownsEsc  bool // the screen, not the box, handles that key

	view   *viewport
	menu   *menu  // if the body has items to choose from
	cursor *int   // a row of the body to keep in sight
	drawn  func() // called when the body is legibly on the screen
}

// A hint names a key. A click on it presses the key.
type hint struct{ key, does string }

// A button is text that can be clicked, if it has an act.
type button struct {
	spans []grid.Span
	act   func() tea.Cmd
}

// A viewport is the part of a body that is shown.
type viewport struct {
	top, last int  // last is the greatest top, as of the latest drawing
	tail      bool // it stays at the end as the body grows
	grows     bool // tail comes back when the end is reached
}

func (v *viewport) scroll(rows int) {
	v.top = min(max(v.top+rows, 0), v.last)
	v.tail = v.grows && v.top == v.last
}

// far is more rows than any body has.
const far = 1 << 30

// move handles the keys that go through a body, a screenful being so many rows.
func (p page) move(key string, screenful int) bool {
	rows, moves := map[string]int{"up": -1, "down": 1, "pgup": -screenful, "pgdown": screenful, "home": -far, "end": far}[key]
	switch {
	case !moves:
	case p.menu != nil:
		p.menu.step(rows)
	default:
		p.view.scroll(rows)
	}
	return moves
}

func (p page) wheel(rows int) {
	if p.menu != nil {
		p.menu.step(rows / wheelRows)
	} else {
		p.view.scroll(rows)
	}
}

// A menu is a cursor over items. It stays on its item when the list changes.
type menu struct {
	viewport
	chosen string // an item's id
	at     int
	items  []item
}

type item struct {
	id  string
	row int // in the body
}

func (m *menu) step(by int) {
	if len(m.items) > 0 {
		m.at = min(max(m.at+by, 0), len(m.items)-1)
		m.chosen = m.items[m.at].id
	}
}

// An entry is an item's columns or, without an id, a heading.
type entry struct {
	id    string
	cells []grid.Span
}

func (k ink) heading(s string) entry { return entry{cells: []grid.Span{span(s, k.Faint)}} }

// lay aligns the entries as a page with this menu.
func (m *menu) lay(k ink, width int, entries []entry) page {
	p := page{view: &m.viewport, menu: m}
	columns := map[int]int{}
	var ids []string
	for _, e := range entries {
		if e.id == "" {
			continue
		}
		ids = append(ids, e.id)
		for i, cell := range e.cells[:len(e.cells)-1] {
			columns[i] = max(columns[i], min(grid.Width(cell.Text), width*2/5))
		}
	}
	if at := slices.Index(ids, m.chosen); at >= 0 {
		m.at = at
	}
	m.at, m.items = max(min(m.at, len(ids)-1), 0), nil
	for _, e := range entries {
		if e.id == "" {
			if len(p.body) > 0 {
				p.body = append(p.body, grid.Row{})
			}
			p.body = append(p.body, grid.Wrap(width, e.cells...)...)
			continue
		}
		p.body = append(p.body, k.item(e, columns, width, len(m.items) == m.at))
		m.items = append(m.items, item{e.id, len(p.body) - 1})
	}
	if m.step(0); len(m.items) > 0 {
		p.cursor = &m.items[m.at].row
	}
	return p
}

func (k ink) item(e entry, columns map[int]int, width int, chosen bool) grid.Row {
	row := grid.Row{Spans: []grid.Span{{Text: "  "}}}
	for i, cell := range e.cells {
		if i == len(e.cells)-1 {
			cell.Text = fit(cell.Text, width-row.Width())
		} else {
			cell.Text = fit(cell.Text, columns[i]) + "  "
		}
		row.Spans = append(row.Spans, cell)
	}
	if chosen {
		row.Spans[0].Text = "› "
		for i := range row.Spans {
			row.Spans[i].Style = k.Selected
		}
	}
	return row
}

// fit pads or shortens s to so many cells.
func fit(s string, cells int) string {
	if spare := cells - grid.Width(s); spare >= 0 {
		return s + strings.Repeat(" ", spare)
	}
	used := 0
	for at, g := range grid.Glyphs(s) {
		if used+g.Width >= cells {
			return s[:at] + "…" + strings.Repeat(" ", max(cells-used-1, 0))
		}
		used += g.Width
	}
	return s
}

// ink is a theme, with the ways in which dialogs write in it.
type ink theme.Theme

// maxLine bounds a name, a reason or a notice, in characters.
const maxLine = 2000

func oneLine(s string) string { return text.Line(s, maxLine) }

func span(s string, style grid.Style) grid.Span { return grid.Span{Text: oneLine(s), Style: style} }

// say wraps one line of the dialog's own, which may quote others.
func say(width int, s string, style grid.Style) []grid.Row { return grid.Wrap(width, span(s, style)) }

// quote puts someone else's rows behind a gutter, so that they cannot pass for the dialog's.
func (k ink) quote(width int, body func(width int) []grid.Row) []grid.Row {
	return grid.Bar(width, grid.Span{Text: "▏ ", Style: k.Faint}, body)
}

// verbatim quotes a text that is to be approved, with nothing left out or interpreted.
func (k ink) verbatim(width int, s string) []grid.Row {
	return k.quote(width, func(width int) []grid.Row {
		return grid.Wrap(width, grid.Span{Text: strings.TrimRight(text.Inert(s), "\n")})
	})
}

// diff is verbatim for the lines of a change.
func (k ink) diff(width int, lines []string) []grid.Row {
	return k.quote(width, func(width int) (rows []grid.Row) {
		for _, line := range lines {
			style := map[string]grid.Style{"+": k.Good, "-": k.Bad, "@": k.Faint}[line[:min(len(line), 1)]]
			rows = append(rows, grid.Wrap(width, grid.Span{Text: text.Inert(line), Style: style})...)
		}
		return rows
	})
}

// A layout keeps a long body's rows from one keystroke to the next.
type layout struct {
	width int
	rows  []grid.Row
}

func (l *layout) at(width int, lay func() []grid.Row) []grid.Row {
	if l.width != width {
		l.width, l.rows = width, lay()
	}
	return l.rows
}
