package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/internal/text"
	"moot/ui/tui/grid"
)

const (
	maxMenuRows   = 8
	maxNoticeRows = 5
)

// A menu is the completions of the focused draft.
type menu struct {
	typed     string
	items     []completion
	at, top   int
	dismissed bool // until the draft changes
}

func (m *model) complete() {
	var typed string
	if p := m.focused(); p.composer != nil {
		typed = p.composer.Value()
	}
	if typed != m.menu.typed {
		m.menu = menu{typed: typed}
	}
	if m.menu.items = nil; !m.menu.dismissed && m.dialog == nil {
		m.menu.items = slices.Concat(m.directory().complete(typed), m.paths.complete(typed))
	}
	m.menu.at = max(0, min(m.menu.at, len(m.menu.items)-1))
}

// menuKey gives an open menu a key, and reports whether it took it.
func (m *model) menuKey(key string) (_ tea.Cmd, taken bool) {
	n := len(m.menu.items)
	switch {
	case n == 0:
		return nil, false
	case key == "up" || key == "shift+tab":
		m.menu.at = (m.menu.at + n - 1) % n
	case key == "down":
		m.menu.at = (m.menu.at + 1) % n
	case key == "esc":
		m.menu.dismissed = true
	case key == "enter" && strings.HasSuffix(m.menu.typed, m.menu.items[m.menu.at].command) && m.menu.items[m.menu.at].isPath():
		return nil, false
	case key == "tab", key == "enter" && m.menu.items[m.menu.at].isPath():
		m.fill(m.menu.items[m.menu.at])
	case key == "enter":
		return m.choose(m.menu.items[m.menu.at]), true
	default:
		return nil, false
	}
	return nil, true
}

func (m *model) fill(c completion) {
	if c.isPath() {
		c.command = strings.TrimSuffix(m.menu.typed, lastWord(m.menu.typed)) + c.command + " "
	} else if c.args != "" {
		c.command += " "
	}
	m.focused().composer.SetValue(c.command)
}

// choose runs a completion that is whole, and otherwise only fills it in.
func (m *model) choose(c completion) tea.Cmd {
	if !strings.EqualFold(c.command, m.menu.typed) {
		if m.fill(c); c.args != "" {
			return nil
		}
	}
	return m.submit()
}

// aside returns the rows above the focused composer: a notice, or the menu.
func (m *model) aside(width, room int) (rows []grid.Row) {
	if n := m.notice; n != nil {
		mark := [...]grid.Span{news: span("✓ ", m.theme.Good), warning: span("! ", m.theme.Warn), failure: span("✗ ", m.theme.Bad)}[n.tone]
		rows = grid.Hang(width, mark, func(width int) []grid.Row {
			rows := grid.Wrap(width, span(text.Line(n.text, 500), mark.Style))
			if n.next != "" {
				rows = append(rows, grid.Wrap(width, span(text.Line(n.next, 500), m.theme.Faint))...)
			}
			return rows
		})
		if rows = rows[:min(len(rows), room, maxNoticeRows)]; room > 2*maxNoticeRows {
			rows = append([]grid.Row{{}}, rows...) // sets it apart from the transcript
		}
		return rows
	}
	u := &m.menu
	count := min(len(u.items), room, maxMenuRows)
	u.top = max(0, min(max(u.top, u.at-count+1), u.at, len(u.items)-count))
	column := 0
	for _, c := range u.items {
		column = max(column, len(c.command)+1+len(c.args))
	}
	for i, c := range u.items[u.top : u.top+count] {
		mark, name, rest := "  ", m.theme.Accent, m.theme.Faint
		switch {
		case u.top+i == u.at:
			mark, name, rest = "› ", m.theme.Selected, m.theme.Selected
		case i == 0 && u.top > 0:
			mark = "↑ "
		case i == count-1 && u.top+count < len(u.items):
			mark = "↓ "
		}
		about := fmt.Sprintf(" %-*s %s", column-len(c.command), c.args, text.Line(c.about, max(2, width-column-4)))
		rows = append(rows, row(span(mark, rest), span(c.command, name), span(about+strings.Repeat(" ", width), rest)))
	}
	return rows
}
