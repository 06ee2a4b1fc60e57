package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/node/team"
	"moot/ui/tui/async"
	"moot/ui/tui/composer"
	"moot/ui/tui/terminal"
	"moot/ui/tui/transcript"
)

const (
	welcome = "Welcome to moot.\n\nThere is no agent to work with yet.\nType /connect to add a model or a coding harness."
	opening = "Give the controller a task.\nIt starts participants as it needs them.\n\n/ lists the commands, and /help the keys."
)

// A pane is a thread's transcript and composer, or else a shared terminal. A
// thread's pane is kept while it is hidden, and with it its draft and its place.
type pane struct {
	handle     team.Handle
	transcript *transcript.Model
	composer   *composer.Model
	cursor     uint64  // where the transcript ends
	unknown    attempt // the input in the composer that may have arrived

	runner *async.Runner // set while the thread is followed

	feed     string          // OWNER/NAME
	terminal *terminal.Model // set while that is watched
}

// pane returns a thread's pane, with its saved draft if it is new.
func (m *model) pane(handle team.Handle) *pane {
	if p := m.panes[handle]; p != nil {
		return p
	}
	saved := m.remembered.Drafts[draftOf(m.team.Name, handle)]
	p := &pane{handle: handle, transcript: transcript.New(m.theme), composer: composer.New(m.theme), unknown: saved.Unknown}
	p.composer.SetValue(saved.Text)
	p.composer.SetPlaceholder("Message " + string(handle) + " directly")
	m.panes[handle] = p
	return p
}

func (m *model) resetPanes() {
	for _, p := range m.panes {
		p.unfollow()
	}
	m.side.unfollow()
	m.panes, m.side, m.shown, m.onSide = map[team.Handle]*pane{}, nil, false, false
	m.main = m.pane(team.Parent)
	hint, placeholder := opening, "Message the controller"
	if m.team.Name == "" {
		hint, placeholder = welcome, "Type /connect"
	}
	m.main.transcript.SetHint(hint)
	m.main.composer.SetPlaceholder(placeholder)
}

// clearText empties the composer into its history, and reports whether images remain.
func (p *pane) clearText() (images bool) {
	_, kept := p.composer.Take()
	for _, image := range kept {
		p.composer.Attach(image)
	}
	return len(kept) > 0
}

// putBack returns input to the composer, ahead of what has been typed since.
func (p *pane) putBack(text string, images []composer.Image) {
	if text != "" {
		p.composer.SetValue(joinDrafts(text, p.composer.Value()))
	}
	for _, image := range images {
		p.composer.Attach(image)
	}
}

func (p *pane) take(msg tea.Msg) tea.Cmd {
	switch {
	case p == nil:
	case p.terminal != nil:
		return p.terminal.Update(msg)
	case p.runner != nil:
		return p.runner.Take(msg)
	}
	return nil
}

func (p *pane) unfollow() {
	switch {
	case p == nil:
	case p.terminal != nil:
		p.terminal.Close()
		p.terminal = nil
	case p.runner != nil:
		p.runner.Stop()
		p.runner = nil
	}
}

// subscribe follows the content of the panes on the screen, and of no other.
func (m *model) subscribe() tea.Cmd {
	var cmds []tea.Cmd
	for _, f := range []frame{m.screen.main, m.screen.side} {
		switch p := f.pane; {
		case f.box.Empty():
			p.unfollow()
		case p.terminal != nil || p.runner != nil:
		case p.feed != "":
			owner, name, _ := strings.Cut(p.feed, "/")
			p.terminal = terminal.New(m.env(), owner, name)
			cmds = append(cmds, p.terminal.Init())
		case m.team.Name != "":
			p.runner = async.New(m.ctx)
			cmds = append(cmds, m.followThread(p))
		}
	}
	return tea.Batch(cmds...)
}

func (m *model) focused() *pane {
	if m.onSide {
		return m.side
	}
	return m.main
}

func (m *model) setSide(p *pane) {
	if m.side != p {
		m.side.unfollow()
	}
	m.side, m.shown = p, true
}

// showBehind puts a participant in the side pane and leaves the focus alone,
// since the owner may be typing by now.
func (m *model) showBehind(handle team.Handle) { m.setSide(m.pane(handle)) }

// visit moves the focus to a thread's pane.
func (m *model) visit(handle team.Handle) {
	if _, ok := m.directory().thread(handle); !ok {
		m.notice = &notice{tone: warning, text: string(handle) + " is not in this team."}
		return
	}
	if m.onSide = handle != team.Parent; m.onSide {
		m.showBehind(handle)
	} else if m.screen.layout == overlay {
		m.hide()
	}
}

func (m *model) hide() { m.shown, m.onSide = false, false }

// reveal shows the side pane, with the newest participant if none was chosen.
func (m *model) reveal() bool {
	switch participants := m.participants(); {
	case m.side != nil:
		m.shown = true
	case len(participants) > 0:
		m.showBehind(participants[len(participants)-1].Handle)
	default:
		m.notice = &notice{tone: warning, text: "There is no participant yet.", next: "start one with /self TASK or /review"}
	}
	return m.shown
}

// participants returns the threads but for the controller's: those in some states, or all.
func (m *model) participants(states ...team.State) []team.Thread {
	return slices.DeleteFunc(slices.Clone(m.team.Threads), func(t team.Thread) bool {
		return t.Handle == team.Parent || len(states) > 0 && !slices.Contains(states, t.State)
	})
}
