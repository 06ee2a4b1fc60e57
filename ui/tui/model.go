package tui

import (
	"context"
	"errors"
	"image"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/permit/approval"
	"moot/node/team"
	"moot/ui/tui/async"
	"moot/ui/tui/composer"
	"moot/ui/tui/dialog"
	"moot/ui/tui/theme"
)

const (
	saveDelay  = 300 * time.Millisecond // gathers a burst of keys into one write
	keyEcho    = time.Second            // for which a closed dialog keeps its last key
	noticeLife = 5 * time.Second        // of good news; the rest stays until the next key
)

// A model is the whole workspace. Only the program's event loop touches it.
type model struct {
	ctx        context.Context
	client     *api.Client
	runner     *async.Runner
	home       home.Home
	starting   tea.Cmd
	dir        string
	background Background
	noColor    bool
	theme      theme.Theme

	// What the node has said.
	team       team.Team // without a name while there is no controller
	teamRunner *async.Runner
	roles      []role.Role
	clashes    []string
	inbox      api.Inbox
	heard      bool // of the inbox
	away       bool

	panes  map[team.Handle]*pane
	main   *pane
	side   *pane // the chosen participant or terminal, if any
	shown  bool  // the side pane is wanted on the screen
	onSide bool  // and has the focus
	outbox []*letter

	window      image.Point
	arrangement arrangement
	preview     ratio // while the divider is being moved
	dragging    grip
	screen      screen

	dialog dialog.Dialog
	// dialogsKey is the last that a dialog got. Pressed again just as that has closed, it does nothing.
	dialogsKey string
	menu       menu
	paths      paths
	notice     *notice
	trouble    *notice // about the node, which goes when it answers again

	memory     *memory
	remembered remembered
	version    int
	saveDue    bool
}

// A notice is a few words above the focused composer.
type notice struct {
	tone       tone
	text, next string
	cause      error // of a failure
}

type tone int

const (
	news tone = iota
	warning
	failure
)

func newModel(ctx context.Context, client *api.Client, o Options, first team.Team) *model {
	m := &model{ctx: ctx, client: client, runner: async.New(ctx), home: o.Home, dir: o.Dir, background: o.Background, noColor: o.NoColor}
	m.setTheme(o.Background != Light)
	var err error
	m.memory, m.remembered, err = recall(o.Home)
	m.fail(err)
	m.arrangement = m.remembered.Arrangement
	m.teamRunner = async.New(ctx)
	m.resetPanes()
	m.starting = m.switchTeam(first)
	m.arrange()
	return m
}

func (m *model) setTheme(dark bool) {
	m.theme = theme.New(dark, m.noColor)
	for _, p := range m.panes {
		p.transcript.SetTheme(m.theme)
		p.composer.SetTheme(m.theme)
	}
	if m.side != nil && m.side.terminal != nil {
		m.side.terminal.SetTheme(m.theme)
	}
}

func (m *model) Init() tea.Cmd {
	cmds := []tea.Cmd{m.starting, m.followNode()}
	if m.background == Auto && !m.noColor {
		cmds = append(cmds, tea.RequestBackgroundColor)
	}
	return tea.Batch(cmds...)
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd := m.update(msg)
	m.arrange()
	return m, tea.Batch(cmd, m.subscribe(), m.listPaths())
}

func (m *model) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.window, m.preview, m.dragging = image.Pt(msg.Width, msg.Height), 0, grip{}
	case tea.BackgroundColorMsg:
		if m.background == Auto {
			m.setTheme(msg.IsDark())
		}
	case tea.KeyPressMsg:
		return tea.Batch(m.key(msg), m.changed())
	case tea.PasteMsg:
		return tea.Batch(m.paste(msg), m.changed())
	case tea.MouseMsg:
		return tea.Batch(m.mouse(msg), m.changed())
	case composer.Clipboard:
		msg.Deliver()
		return m.changed()
	default:
		if cmd, taken := m.fromDialog(msg); taken {
			return cmd
		}
		return m.deliver(msg)
	}
	return nil
}

// deliver offers a message to all that run calls. Each takes only its own.
func (m *model) deliver(msg tea.Msg) tea.Cmd {
	cmds := []tea.Cmd{m.runner.Take(msg), m.teamRunner.Take(msg), m.main.take(msg), m.side.take(msg)}
	if m.dialog != nil {
		cmds = append(cmds, m.dialog.Update(msg))
	}
	return tea.Batch(cmds...)
}

func (m *model) learn(s nodeState) (cmd tea.Cmd) {
	if m.notice == m.trouble {
		m.notice = nil
	}
	if m.away && (m.notice == nil || errors.Is(m.notice.cause, errAway)) {
		cmd = m.tell("Connected to the node again.")
	}
	if m.heard && hasNews(m.inbox, s.inbox) {
		cmd = tea.Batch(cmd, tea.Raw("\a"))
	}
	m.away, m.heard, m.inbox, m.roles = false, true, s.inbox, s.roles
	if clashes := m.directory().clashes(); !slices.Equal(clashes, m.clashes) {
		if m.clashes = clashes; len(clashes) > 0 {
			m.notice = &notice{tone: warning, text: strings.Join(clashes, " ")}
		}
	}
	controller, _ := m.directory().thread(team.Parent)
	if !slices.ContainsFunc(s.agents, func(a agent.Agent) bool {
		return string(a.Profile.Name) == controller.Agent && a.State != agent.Stopped
	}) {
		return tea.Batch(cmd, m.open())
	}
	return cmd
}

// hasNews reports whether something that needs the owner has come since the inbox was as before.
func hasNews(before, now api.Inbox) bool {
	return slices.ContainsFunc(now.Notices, func(n approval.Notice) bool { return n.Number > before.Latest }) ||
		slices.ContainsFunc(now.Items, func(item approval.Item) bool {
			return !slices.ContainsFunc(before.Items, func(old approval.Item) bool { return old.ID == item.ID })
		})
}

func (m *model) directory() directory { return directory{m.roles, m.team.Threads} }

// open asks for the team of whichever agent the node finds fit to lead one.
func (m *model) open() tea.Cmd {
	return async.Do(m.runner, async.Call(m.client, api.OpenTeam, team.Opening{Dir: m.dir}), func(t team.Team, err error) tea.Cmd {
		if t.Name == m.team.Name || err != nil && !errors.Is(err, team.ErrNoController) {
			return nil
		}
		return m.switchTeam(t)
	})
}

// begin leaves the conversation for a new one.
func (m *model) begin() tea.Cmd {
	old := m.team.Name
	return async.Do(m.runner, async.Call(m.client, api.OpenTeam, team.Opening{Team: old, New: true}), func(t team.Team, err error) tea.Cmd {
		switch {
		case err != nil:
			return m.fail(err)
		case t.Name == m.team.Name:
			return m.tell("This conversation is new already.")
		}
		return tea.Batch(m.switchTeam(t), m.tell("A new conversation. To go back: moot workspace --team "+string(old)))
	})
}

// switchTeam shows another team, or none. What is being typed comes along.
func (m *model) switchTeam(t team.Team) tea.Cmd {
	typed, images := m.main.composer.Take()
	m.snapshot()
	m.teamRunner.Stop()
	m.team, m.teamRunner, m.paths = t, async.New(m.ctx), paths{}
	m.resetPanes()
	m.main.putBack(typed, images)
	if t.Name == "" {
		return nil
	}
	if _, ok := m.directory().thread(m.remembered.Panes[t.Name]); ok {
		m.showBehind(m.remembered.Panes[t.Name])
	}
	return m.followTeam()
}

// tell shows good news for a while.
func (m *model) tell(text string) tea.Cmd {
	n := &notice{tone: news, text: text}
	m.notice = n
	return m.after(noticeLife, func() tea.Cmd {
		if m.notice == n {
			m.notice = nil
		}
		return nil
	})
}

// fail shows an error, if there is one.
func (m *model) fail(err error) tea.Cmd {
	if err != nil {
		r := refusal.From(refusal.CLI, err)
		m.notice = &notice{failure, r.Message, r.Next, err}
	}
	return nil
}

// after calls then once a delay is over, unless the workspace has ended.
func (m *model) after(delay time.Duration, then func() tea.Cmd) tea.Cmd {
	sleep := func(ctx context.Context) (bool, error) { return wake.Sleep(ctx, delay, nil), nil }
	return async.Do(m.runner, sleep, func(bool, error) tea.Cmd { return then() })
}

// try does work of which only a failure is news.
func try[T any](m *model, work func(context.Context) (T, error)) tea.Cmd {
	return async.Do(m.runner, work, func(_ T, err error) tea.Cmd { return m.fail(err) })
}

// changed has the drafts and the layout saved soon.
func (m *model) changed() tea.Cmd {
	if m.saveDue {
		return nil
	}
	m.saveDue = true
	return m.after(saveDelay, m.save)
}

func (m *model) save() tea.Cmd {
	m.saveDue = false
	memory := m.memory
	version, now := m.snapshot()
	return try(m, func(context.Context) (struct{}, error) { return struct{}{}, memory.save(version, now) })
}

// snapshot brings what is to be remembered up to date, and returns a numbered copy.
func (m *model) snapshot() (version int, _ remembered) {
	m.remembered.Arrangement = m.arrangement
	for handle, p := range m.panes {
		put(m.remembered.Drafts, draftOf(m.team.Name, handle), m.draftIn(p))
	}
	var onShow team.Handle
	if m.shown {
		onShow = m.side.handle
	}
	put(m.remembered.Panes, m.team.Name, onShow)
	m.version++
	return m.version, m.remembered.clone()
}
