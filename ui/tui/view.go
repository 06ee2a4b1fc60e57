package tui

import (
	"cmp"
	"image"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"moot/node/team"
	"moot/ui/tui/grid"
)

func span(text string, style grid.Style) grid.Span { return grid.Span{Text: text, Style: style} }
func row(spans ...grid.Span) grid.Row              { return grid.Row{Spans: spans} }
func paint(text string, style grid.Style) string {
	return row(span(text, style)).Draw(grid.Width(text))
}

func (m *model) View() tea.View {
	v := tea.View{AltScreen: true, MouseMode: tea.MouseModeCellMotion, WindowTitle: "moot"}
	if m.window.X <= 0 || m.window.Y <= 0 {
		return v
	}
	s := m.screen
	rows, side := m.draw(s.main), m.draw(s.side)
	switch {
	case s.side.floats:
		place(rows, side, s.side.box.Min, m.window.X)
	case s.layout == sideBySide && m.shown:
		divider := paint("│", m.theme.Border)
		for y := range rows {
			rows[y] += divider + side[y]
		}
	default:
		rows = append(rows, side...)
	}
	if m.preview != 0 {
		m.drawPreview(rows)
	}
	if s.body.Max.Y < m.window.Y {
		rows = append(rows, drawFooter(s.footer, m.window.X))
	}
	if m.dialog != nil {
		for y, r := range rows[:s.body.Max.Y] { // the panes step back
			rows[y] = row(span(ansi.Strip(r), m.theme.Border)).Draw(m.window.X)
		}
		box, at := m.dialogBox()
		place(rows, box, at, m.window.X)
	} else if m.preview == 0 {
		v.Cursor = m.cursor()
	}
	v.Content = strings.Join(rows, "\n")
	return v
}

func (m *model) focusedFrame() frame {
	if m.onSide {
		return m.screen.side
	}
	return m.screen.main
}

func (m *model) cursor() *tea.Cursor {
	f := m.focusedFrame()
	if f.pane.composer == nil {
		return nil
	}
	c := f.pane.composer.Cursor()
	if c != nil {
		c.X, c.Y = c.X+f.composer.Min.X, c.Y+f.composer.Min.Y
	}
	return c
}

// draw returns the rows of a frame's box.
func (m *model) draw(f frame) (rows []string) {
	if f.box.Empty() {
		return nil
	}
	edge := m.theme.Border
	if f.focused {
		edge = m.theme.FocusedBorder
	}
	rule := func(left, right string) {
		if f.boxed {
			rows = append(rows, paint(left+strings.Repeat("─", f.box.Dx()-2)+right, edge))
		}
	}
	add := func(lines []string, walled bool) {
		var left, right string
		if f.boxed && walled {
			left, right = paint("│ ", edge), paint(" │", edge)
		} else if f.boxed {
			left, right = "  ", "  "
		}
		for _, line := range lines {
			rows = append(rows, left+line+right)
		}
	}
	if f.titled {
		rows = append(rows, m.title(f, edge).Draw(f.box.Dx()))
	}
	switch {
	case f.content.Empty():
	case f.pane.terminal != nil:
		add(strings.Split(f.pane.terminal.View(f.content.Dx(), f.content.Dy()), "\n"), f.floats)
	default:
		add(strings.Split(f.pane.transcript.View(), "\n"), f.floats)
	}
	for _, r := range f.asideRows {
		add([]string{r.Draw(f.aside.Dx())}, f.floats)
	}
	switch {
	case f.pane.composer != nil && f.floats:
		rule("├", "┤")
	case f.pane.composer != nil:
		rule("╭", "╮")
	case !f.floats:
		return rows
	}
	if f.pane.composer != nil {
		add(strings.Split(f.pane.composer.View(), "\n"), true)
	}
	rule("╰", "╯")
	return rows
}

// title names a pane's agent. Where it does not fit, the least needed goes first.
func (m *model) title(f frame, edge grid.Style) grid.Row {
	name, details, state := m.describe(f.pane)
	left, right, nameStyle := "─", "─", m.theme.Title
	if f.floats && f.boxed {
		left, right = "╭─", "─╮"
	}
	if f.focused {
		nameStyle = m.theme.FocusedTitle
	}
	if !f.floats {
		edge = m.theme.Border
	}
	for {
		head := row(span(left, edge), span(" "+name+" ", nameStyle))
		for _, detail := range details {
			head.Spans = append(head.Spans, span("· "+detail+" ", m.theme.Faint))
		}
		tail := row(state, span(right, edge))
		switch gap := f.box.Dx() - head.Width() - tail.Width(); {
		case gap < 1 && len(details) > 1:
			details = details[:len(details)-1]
		case gap < 1 && grid.Width(state.Text) > 3:
			state.Text = string([]rune(state.Text)[:3]) // its glyph
		case gap < 1 && len(details) > 0:
			details = nil
		default:
			return row(append(append(head.Spans, span(strings.Repeat("─", max(gap, 0)), edge)), tail.Spans...)...)
		}
	}
}

func (m *model) describe(p *pane) (name string, details []string, state grid.Span) {
	if p.feed != "" {
		return p.feed, []string{"terminal"}, grid.Span{}
	}
	t, ok := m.directory().thread(p.handle)
	if !ok {
		return "moot", nil, grid.Span{}
	}
	switch {
	case t.State == team.Running:
		state = span(" ● running ", m.theme.Accent)
	case t.State == team.Failed:
		state = span(" ✗ failed ", m.theme.Bad)
	case t.Handle != team.Parent:
		state = span(" ✓ done ", m.theme.Good)
	}
	if t.Handle == team.Parent {
		return t.Agent, []string{"controller"}, state
	}
	details = []string{string(t.Role) + " on " + cmp.Or(t.Binding.Offer, t.Binding.Agent, t.Agent)}
	if t.Binding.Model != "" {
		details = append(details, t.Binding.Model)
	}
	return string(t.Handle), details, state
}

// drawPreview shows where the divider would go. The panes stay as they are.
func (m *model) drawPreview(rows []string) {
	_, at, _ := split(m.screen.body, m.screen.layout, m.preview)
	line := paint("┃", m.theme.Accent)
	if m.screen.layout == stacked {
		line = paint(strings.Repeat("━", at.Dx()), m.theme.Accent)
	}
	for y := range at.Dy() {
		place(rows, []string{line}, at.Min.Add(image.Pt(0, y)), m.window.X)
	}
}

// place draws a block over rows of some width. Half of a wide character becomes a space.
func place(rows, block []string, at image.Point, width int) {
	for i, line := range block {
		y := at.Y + i
		if y >= len(rows) {
			return
		}
		line = ansi.Truncate(line, width-at.X, "")
		end := at.X + ansi.StringWidth(line)
		left, right := ansi.Truncate(rows[y], at.X, ""), ansi.TruncateLeft(rows[y], end, "")
		if ansi.StringWidth(right) > width-end {
			right = ansi.TruncateLeft(rows[y], end+1, "")
		}
		rows[y] = left + ansi.ResetStyle + strings.Repeat(" ", max(0, at.X-ansi.StringWidth(left))) +
			line + ansi.ResetStyle + strings.Repeat(" ", max(0, width-end-ansi.StringWidth(right))) + right
	}
}
