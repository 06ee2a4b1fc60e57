package tui

import (
	tea "charm.land/bubbletea/v2"

	"moot/node/api"
	"moot/node/team"
	"moot/ui/tui/async"
	"moot/ui/tui/dialog"
)

func (m *model) key(k tea.KeyPressMsg) tea.Cmd {
	key := k.String()
	switch {
	case m.dialog != nil:
		m.dialogsKey = key
		return m.dialogKey(k)
	case key == m.dialogsKey:
		return nil
	case m.preview != 0:
		m.dividerKey(key)
		return nil
	}
	m.notice, m.dialogsKey = nil, ""
	switch key {
	case "f6":
		m.onSide = !m.onSide && m.reveal()
	case "shift+f6", "f18": // the second is what terminals without modifiers send
		m.onSide = !m.onSide && m.shown
	case "f7":
		if m.shown {
			m.hide()
		} else if m.reveal() {
			m.onSide = m.screen.layout == overlay
		}
	case "f8":
		return m.run(order{verb: verbInbox})
	case "f1":
		return m.run(order{verb: verbHelp})
	case "ctrl+g":
		return m.ask(dialog.Participants(m.env(), m.team.Threads))
	case "ctrl+l":
		return m.pickLayout()
	default:
		if m.focused().composer == nil {
			if key == "esc" || key == "ctrl+c" {
				m.hide()
			}
			return m.side.take(k)
		}
		if cmd, taken := m.menuKey(key); taken {
			return cmd
		}
		return m.paneKey(k)
	}
	return nil
}

func (m *model) paneKey(k tea.KeyPressMsg) tea.Cmd {
	p, page := m.focused(), max(1, m.focusedFrame().content.Dy()-2)
	switch key := k.String(); {
	case key == "enter":
		return m.submit()
	case key == "esc" && m.onSide:
		// It does not move the focus either, or a second Esc would stop the controller.
		m.notice = &notice{tone: warning, text: "Esc interrupts only from the main composer.", next: "/stop interrupts this participant; F7 hides it"}
	case key == "esc":
		return m.interrupt(team.Parent)
	case key == "pgup":
		p.transcript.Scroll(-page)
	case key == "pgdown":
		p.transcript.Scroll(page)
	case key == "ctrl+home":
		p.transcript.Top()
	case key == "ctrl+end":
		p.transcript.Bottom()
	case key == "ctrl+o":
		p.transcript.ToggleExpanded()
	case key == "ctrl+z":
		return tea.Suspend
	case (key == "ctrl+c" || key == "ctrl+d") && p.composer.Value() == "":
		return tea.Quit
	case key == "ctrl+c":
		p.clearText()
		p.unknown = attempt{}
		return m.tell("Cleared. Up brings it back, and Ctrl+C again quits.")
	case key != "tab":
		cmd := p.composer.Update(k)
		typed := p.composer.Value()
		if typed == "" {
			p.unknown = attempt{}
		}
		if key == "up" || key == "down" { // a recalled command must not trap them in its menu
			m.menu = menu{typed: typed, dismissed: true}
		}
		return cmd
	}
	return nil
}

func (m *model) paste(msg tea.PasteMsg) tea.Cmd {
	switch p := m.focused(); {
	case m.dialog != nil:
		return m.dialog.Update(msg)
	case p.composer != nil:
		m.notice = nil
		return p.composer.Update(msg)
	}
	return nil
}

// interrupt cancels a thread's turn, if it has one. Its transcript says so.
func (m *model) interrupt(handle team.Handle) tea.Cmd {
	if m.team.Name == "" {
		return nil
	}
	return try(m, async.Call(m.client, api.InterruptThread.At(string(m.team.Name), string(handle)), api.None{}))
}

// dividerKey moves the divider's preview. The panes reflow once, on Enter.
func (m *model) dividerKey(key string) {
	switch key {
	case "left", "up":
		m.preview = (m.preview - ratioStep).clamp()
	case "right", "down":
		m.preview = (m.preview + ratioStep).clamp()
	case "enter":
		m.dropDivider()
	case "esc", "ctrl+c":
		m.preview, m.dragging = 0, grip{}
	}
}

func (m *model) dropDivider() {
	*m.arrangement.ratio(), m.preview, m.dragging = m.preview, 0, grip{}
}
