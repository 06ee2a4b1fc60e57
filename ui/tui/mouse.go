package tui

import (
	"image"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize/english"

	"moot/ui/tui/grid"
)

const wheelRows = 3

// A grip is what the button went down on, which gets the rest of the drag.
type grip struct {
	divider  bool
	pane     *pane
	composer bool        // and not the pane's transcript
	origin   image.Point // of that part; or where the divider was taken
}

func (m *model) mouse(msg tea.MouseMsg) tea.Cmd {
	if m.dialog != nil {
		return m.dialogMouse(msg)
	}
	e := msg.Mouse()
	at := image.Pt(e.X, e.Y)
	switch msg.(type) {
	case tea.MouseWheelMsg:
		return m.frameAt(at).pane.wheel(msg)
	case tea.MouseClickMsg:
		if e.Button == tea.MouseLeft {
			return m.press(at)
		}
	case tea.MouseMotionMsg:
		m.drag(at)
	case tea.MouseReleaseMsg:
		return m.release(at)
	}
	return nil
}

// frameAt returns the uppermost frame at a cell.
func (m *model) frameAt(at image.Point) frame {
	if at.In(m.screen.side.box) {
		return m.screen.side
	}
	return m.screen.main
}

func (p *pane) wheel(msg tea.MouseMsg) tea.Cmd {
	switch button := msg.Mouse().Button; {
	case p.transcript == nil:
		return p.take(msg)
	case button == tea.MouseWheelUp:
		p.transcript.Scroll(-wheelRows)
	case button == tea.MouseWheelDown:
		p.transcript.Scroll(wheelRows)
	}
	return nil
}

func (m *model) press(at image.Point) tea.Cmd {
	m.preview, m.dragging = 0, grip{}
	f := m.frameAt(at)
	switch {
	case at.In(m.screen.divider):
		m.preview, m.dragging = *m.arrangement.ratio(), grip{divider: true, origin: at}
		return nil
	case !at.In(m.screen.body):
		for _, s := range m.screen.footer {
			if s.click != nil && at.X >= s.x && at.X < s.x+grid.Width(s.Text) {
				return s.click()
			}
		}
		return nil
	case at.In(f.aside) && m.notice == nil:
		return m.choose(m.menu.items[m.menu.top+at.Y-f.aside.Min.Y])
	case at.In(f.composer):
		m.dragging = grip{pane: f.pane, composer: true, origin: f.composer.Min}
		f.pane.composer.Press(at.X-f.composer.Min.X, at.Y-f.composer.Min.Y)
	case at.In(f.content) && f.pane.transcript != nil:
		m.dragging = grip{pane: f.pane, origin: f.content.Min}
		f.pane.transcript.Press(at.X-f.content.Min.X, at.Y-f.content.Min.Y)
	}
	m.onSide = f.pane != m.main
	return nil
}

func (m *model) drag(at image.Point) {
	g, body := m.dragging, m.screen.body
	switch in := at.Sub(g.origin); {
	case g.divider && in == image.Point{}:
		m.preview = *m.arrangement.ratio()
	case g.divider && m.screen.layout == stacked:
		m.preview = ratioAt(at.Y, body.Dy())
	case g.divider:
		m.preview = ratioAt(at.X, body.Dx())
	case g.composer:
		g.pane.composer.Drag(in.X, in.Y)
	case g.pane != nil:
		g.pane.transcript.Drag(in.X, in.Y)
	}
}

func (m *model) release(at image.Point) tea.Cmd {
	g := m.dragging
	in := at.Sub(g.origin)
	var copied string
	switch {
	case g.divider:
		m.drag(at)
		m.dropDivider()
	case g.composer:
		copied = g.pane.composer.Release(in.X, in.Y)
	case g.pane != nil:
		action := g.pane.transcript.Release(in.X, in.Y)
		if copied = action.Copy; action.Open != "" {
			m.visit(action.Open)
		}
	}
	if m.dragging = (grip{}); copied == "" {
		return nil
	}
	// OSC 52 reaches the clipboard of the machine that the owner sits at, also through ssh.
	return tea.Batch(tea.SetClipboard(copied), m.tell("Copied "+english.Plural(utf8.RuneCountInString(copied), "character", "")+"."))
}
