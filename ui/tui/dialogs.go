package tui

import (
	"cmp"
	"image"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"moot/node/team"
	"moot/ui/tui/dialog"
)

var shortcuts = []dialog.Shortcut{
	{Keys: "Enter", Does: "send; Shift+Enter or Ctrl+J adds a line"},
	{Keys: "Up", Does: "recall what you sent"},
	{Keys: "Ctrl+V", Does: "attach the clipboard's image"},
	{Keys: "Esc", Does: "interrupt the controller, from the main composer"},
	{Keys: "F6, Shift+F6", Does: "switch pane; F6 opens a hidden one"},
	{Keys: "F7", Does: "show or hide the participant's pane"},
	{Keys: "F8", Does: "decide what waits for your approval"},
	{Keys: "Ctrl+G", Does: "pick a participant or a shared terminal"},
	{Keys: "Ctrl+L", Does: "pick the layout, or move the divider"},
	{Keys: "PgUp, PgDn", Does: "scroll; Ctrl+Home and Ctrl+End go to the ends"},
	{Keys: "Ctrl+O", Does: "expand or collapse long messages"},
	{Keys: "Drag", Does: "copy text, or move the divider"},
	{Keys: "Ctrl+C", Does: "clear the draft, or else quit; the team works on"},
	{Keys: "/", Does: "list the commands; Tab completes"},
	{Keys: "@", Does: "name a file of the repository; Tab completes"},
	{Keys: "/ROLE task", Does: "start a participant"},
	{Keys: "/HANDLE message", Does: "write to a participant alone"},
}

func (m *model) env() dialog.Env {
	return dialog.Env{Ctx: m.ctx, Client: m.client, Home: m.home, Theme: m.theme, Team: m.team.Name}
}

// run carries out a built-in command that sends no input.
func (m *model) run(o order) tea.Cmd {
	switch o.verb {
	case verbQuit:
		return tea.Quit
	case verbStop:
		return m.interrupt(m.focused().handle)
	case verbHelp:
		return m.ask(dialog.Help(m.env(), shortcuts))
	case verbDisconnect:
		return m.ask(dialog.Disconnect(m.env()))
	case verbTeam:
		return m.ask(dialog.Team(m.env()))
	case verbAsk:
		return m.ask(dialog.Ask(m.env(), o.text))
	case verbUnread:
		return m.ask(dialog.Unread(m.env()))
	case verbInbox:
		return m.ask(dialog.Approvals(m.env()))
	}
	switch {
	case o.verb == verbConnect || m.team.Name == "": // without a controller, that is how to get one
		return m.ask(dialog.Connect(m.env()))
	case o.verb == verbModel:
		return m.ask(dialog.Model(m.env()))
	case o.verb == verbNew:
		return m.begin()
	case o.verb == verbCost:
		return m.ask(dialog.Cost(m.env(), m.team.Threads))
	case m.team.Dir == "":
		return m.fail(errCommand.Because("this team has no repository, and so no patches").Then("open the workspace in a git repository"))
	}
	wish := map[verb]dialog.Wish{verbDiff: dialog.Show, verbApply: dialog.Apply, verbUndo: dialog.Undo}[o.verb]
	return m.ask(dialog.Patches(m.env(), m.team, m.focused().handle, wish))
}

func (m *model) ask(d dialog.Dialog) tea.Cmd {
	m.dialog, m.dialogsKey, m.notice, m.dragging = d, "", nil, grip{}
	return d.Init()
}

// pickFrom offers the participants in one state. If there is one, it is opened.
func (m *model) pickFrom(state team.State) tea.Cmd {
	var options []dialog.Option
	found := m.participants(state)
	for _, t := range found {
		about := string(t.Role) + " · " + cmp.Or(t.Reason, modelOf(t))
		options = append(options, dialog.Option{Label: string(t.Handle), About: about, Msg: dialog.Picked{Handle: t.Handle}})
	}
	switch len(found) {
	case 0:
		return m.ask(dialog.Participants(m.env(), m.team.Threads))
	case 1:
		m.visit(found[0].Handle)
		return nil
	}
	return m.ask(dialog.Choice(m.env(), "Participants: "+string(state), "", options, 0))
}

// moveDivider is the layout menu's last answer. The others are layouts.
type moveDivider struct{}

func (m *model) pickLayout() tea.Cmd {
	options := []dialog.Option{
		{Label: "Left and right", About: "the participant beside the controller", Msg: sideBySide},
		{Label: "Up and down", About: "the participant below the controller", Msg: stacked},
		{Label: "Overlay", About: "the participant over the main transcript", Msg: overlay},
	}
	for i, o := range options {
		if l := o.Msg.(layout); (arrangement{Layout: l}).within(m.screen.body) != l {
			options[i].About = "an overlay until the window is larger"
		}
	}
	if m.screen.layout != overlay {
		options = append(options, dialog.Option{Label: "Move the divider", About: "with the arrow keys", Msg: moveDivider{}})
	}
	at := slices.IndexFunc(options, func(o dialog.Option) bool { return o.Msg == m.arrangement.Layout })
	return m.ask(dialog.Choice(m.env(), "Layout", "ctrl+l", options, at))
}

// fromDialog takes a dialog's answers, and reports whether msg was one.
func (m *model) fromDialog(msg tea.Msg) (_ tea.Cmd, taken bool) {
	switch msg := msg.(type) {
	case layout:
		m.arrangement.Layout = msg
	case moveDivider:
		if m.screen.layout != overlay && m.reveal() {
			m.preview = *m.arrangement.ratio()
		}
	case dialog.Picked:
		if msg.Terminal == "" {
			m.visit(msg.Handle)
		} else {
			m.setSide(&pane{feed: msg.Terminal})
			m.onSide = true
		}
	case dialog.Closed:
		m.dialog = nil
		forget := m.after(keyEcho, func() tea.Cmd {
			if m.dialog == nil {
				m.dialogsKey = ""
			}
			return nil
		})
		if msg.Notice != "" {
			return tea.Batch(forget, m.tell(msg.Notice)), true
		}
		return tea.Batch(forget, m.changed()), true
	default:
		return nil, false
	}
	return m.changed(), true
}

// dialogBox draws the dialog, and centres it.
func (m *model) dialogBox() (rows []string, at image.Point) {
	room := m.screen.body.Size()
	rows = strings.Split(m.dialog.View(room.X, room.Y), "\n")
	return rows, image.Pt(max(0, m.window.X-ansi.StringWidth(rows[0]))/2, max(0, room.Y-len(rows))/2)
}

func (m *model) dialogKey(k tea.KeyPressMsg) tea.Cmd {
	if k.String() == "ctrl+c" {
		k = tea.KeyPressMsg{Code: tea.KeyEscape}
	}
	return m.dialog.Update(k)
}

func (m *model) dialogMouse(msg tea.MouseMsg) tea.Cmd {
	if click, ok := msg.(tea.MouseClickMsg); ok {
		_, at := m.dialogBox()
		click.X, click.Y = click.X-at.X, click.Y-at.Y
		msg = click
	}
	return m.dialog.Update(msg)
}
