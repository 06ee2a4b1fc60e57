package composer

import tea "charm.land/bubbletea/v2"

func (m *Model) key(k tea.KeyPressMsg) tea.Cmd {
	d := &m.draft
	switch k.String() {
	case "ctrl+v":
		return m.readClipboard
	case "shift+enter", "alt+enter", "ctrl+j":
		m.write("\n")
	case "up", "ctrl+p":
		m.vertical(-1)
	case "down", "ctrl+n":
		m.vertical(1)
	case "left", "ctrl+b":
		m.moveTo(d.left())
	case "right", "ctrl+f":
		m.moveTo(d.right())
	case "alt+left", "ctrl+left", "alt+b":
		m.moveTo(d.wordLeft())
	case "alt+right", "ctrl+right", "alt+f":
		m.moveTo(d.wordRight())
	case "home", "ctrl+a":
		m.moveTo(d.lineStart(d.cursor))
	case "end", "ctrl+e":
		m.moveTo(d.lineEnd())
	case "backspace", "shift+backspace", "ctrl+h":
		if d.cursor == 0 && len(m.images) > 0 {
			m.images = m.images[:len(m.images)-1]
		}
		m.erase(d.left())
	case "delete", "ctrl+d":
		m.erase(d.right())
	case "ctrl+w", "alt+backspace", "ctrl+backspace":
		m.kill(d.wordLeft())
	case "alt+d", "ctrl+delete":
		m.kill(d.wordRight())
	case "ctrl+u":
		m.kill(min(d.lineStart(d.cursor), d.left()))
	case "ctrl+k":
		m.kill(max(d.lineEnd(), d.right()))
	case "ctrl+y":
		m.paste(m.killed)
	default:
		if k.Text != "" {
			m.write(clean(k.Text))
		}
	}
	return nil
}

func (m *Model) write(s string) {
	m.draft.insert(s)
	m.changed()
}

func (m *Model) moveTo(at int) { m.draft.cursor, m.column, m.selection = at, -1, selection{} }

// erase removes what lies between the cursor and an offset.
func (m *Model) erase(at int) {
	m.draft.replace(min(at, m.draft.cursor), max(at, m.draft.cursor), "")
	m.changed()
}

// kill erases, and keeps the text for Ctrl+Y.
func (m *Model) kill(at int) {
	if d := m.draft; at != d.cursor {
		m.killed = d.text(min(at, d.cursor), max(at, d.cursor))
		m.erase(at)
	}
}

// vertical moves a row up or down, and from the first or last row through the history.
func (m *Model) vertical(step int) {
	x, y := m.locate(m.draft.cursor)
	if y += step; y < 0 || y >= len(m.layout()) {
		m.recall(m.recalled - step)
		return
	}
	if m.column >= 0 {
		x = m.column
	}
	at, after := m.draft.around(m.offsetAt(x, y))
	if step > 0 && at < m.layout()[y].from { // a placeholder that began on the row above
		at = after
	}
	m.moveTo(at)
	m.column = x
}

func (m *Model) recall(back int) {
	if back < 0 || back > len(m.history) {
		return
	}
	// An entry that was edited is the new draft, unless one is put aside already.
	if m.recalled == 0 || m.stash.shown == "" && m.draft.shown != m.history[len(m.history)-m.recalled].shown {
		m.stash = m.draft
	}
	if m.recalled = back; back == 0 {
		m.draft, m.stash = m.stash, draft{}
	} else {
		m.draft = m.history[len(m.history)-back]
		m.draft.cursor = len(m.draft.shown)
	}
	m.changed()
}
