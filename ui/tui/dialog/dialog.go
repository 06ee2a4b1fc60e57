// Package dialog has the workspace's overlays: roles and models, connecting, a
// round, the approval queue and the participant picker.
//
// A dialog is a stack of screens in one box. A screen describes itself as a page;
// the box fits that to the window, scrolls it, moves its menu's cursor, and turns
// clicks into keys. Calls to the node are asynchronous, and their results come back through
// Update. All text is drawn by package grid, which makes it inert.
package dialog

import (
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"moot/internal/home"
	"moot/node/api"
	"moot/node/team"
	"moot/ui/tui/async"
	"moot/ui/tui/theme"
)

// A Dialog is given the keys, the mouse in its box's coordinates, and every
// message that its caller does not know.
type Dialog interface {
	Init() tea.Cmd
	Update(tea.Msg) tea.Cmd
	// View returns a box of at most w×h cells.
	View(w, h int) string
}

// An Env is what a dialog works with. Its work ends when it closes, or with Ctx.
type Env struct {
	Ctx    context.Context
	Client *api.Client
	Home   home.Home // where answers' bundles go
	Theme  theme.Theme
	Team   team.Name
}

// Closed is a dialog's last message. Its notice is one inert line, or empty.
type Closed struct{ Notice string }

// A screen is one step of a dialog.
type screen interface {
	page(width int) page
	// press handles a key that the box has no use for.
	press(key string) tea.Cmd
}

// An editor is a screen that takes text. It gets keys and pastes in place of press.
type editor interface{ edit(tea.Msg) tea.Cmd }

// A box is a Dialog.
type box struct {
	Env
	ink
	runner  *async.Runner
	start   func() tea.Cmd
	screens []screen
	closed  bool

	busy    string             // what is being done; keys wait meanwhile
	abandon context.CancelFunc // of that
	done    string             // what was done, until the next key
	refused error              // or why it was not
	offline error              // why what is shown may be out of date

	frame frame // as last drawn
}

func newBox(env Env) *box {
	return &box{Env: env, ink: ink(env.Theme), runner: async.New(env.Ctx)}
}

// open gives a box its first screen, and what it does at the start.
func (b *box) open(first screen, start func() tea.Cmd) Dialog {
	b.screens, b.start = []screen{first}, start
	return b
}

func (b *box) Init() tea.Cmd { return b.start() }

func (b *box) top() screen { return b.screens[len(b.screens)-1] }

func (b *box) push(s screen) tea.Cmd {
	b.screens = append(b.screens, s)
	return nil
}

// back leaves the top screen. Leaving the first one closes the dialog.
func (b *box) back(notice string) tea.Cmd {
	if len(b.screens) == 1 {
		return b.close(notice)
	}
	b.screens, b.done = b.screens[:len(b.screens)-1], notice
	return nil
}

func (b *box) close(notice string) tea.Cmd {
	b.runner.Stop()
	b.closed = true
	return func() tea.Msg { return Closed{oneLine(notice)} }
}

func (b *box) Update(msg tea.Msg) tea.Cmd {
	if b.closed {
		return nil
	}
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		return b.input(msg, msg.String())
	case tea.PasteMsg:
		return b.input(msg, "")
	case tea.MouseClickMsg:
		if msg.Button == tea.MouseLeft && b.busy == "" && b.frame.screen == b.top() {
			return b.click(msg.X, msg.Y)
		}
	case tea.MouseWheelMsg:
		if rows := map[tea.MouseButton]int{tea.MouseWheelUp: -wheelRows, tea.MouseWheelDown: wheelRows}[msg.Button]; rows != 0 {
			b.current().wheel(rows)
		}
	}
	return b.runner.Take(msg)
}

const wheelRows = 3

// current is the top screen's page, which may be newer than what is drawn.
func (b *box) current() page { return b.top().page(max(b.frame.width, 1)) }

func (b *box) input(msg tea.Msg, key string) tea.Cmd {
	if b.busy != "" {
		// The dialog stays until the call has cleaned up after itself.
		if key == "esc" {
			b.abandon()
		}
		return nil
	}
	b.done, b.refused = "", nil
	p := b.current()
	if e, ok := b.top().(editor); ok && key != "esc" {
		return e.edit(msg)
	}
	switch {
	case key == "esc" && !p.ownsEsc:
		return b.back("")
	case key == "" || p.move(key, max(b.frame.rows-1, 1)):
		return nil
	}
	return b.top().press(key)
}

func (b *box) click(x, y int) tea.Cmd {
	for _, s := range b.frame.spots {
		if s.y == y && s.x <= x && x < s.x+s.width {
			b.done, b.refused = "", nil
			return s.act()
		}
	}
	return nil
}

// perform runs what the user asked for. Esc abandons it. A refusal is shown, and
// leaves the screen as it is.
func perform[T any](b *box, doing string, work func(context.Context) (T, error), then func(T) tea.Cmd) tea.Cmd {
	abandoned, abandon := context.WithCancel(context.Background())
	b.busy, b.abandon = doing, abandon
	return async.Do(b.runner, func(ctx context.Context) (T, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(abandoned, cancel)()
		return work(ctx)
	}, func(value T, err error) tea.Cmd {
		abandon()
		b.busy = ""
		switch {
		case err == nil:
			return then(value)
		case !errors.Is(err, context.Canceled):
			b.refused = err
		}
		return nil
	})
}

// watched reads an endpoint now, and again whenever one of the topics changes.
func watched[T any](b *box, topics string, e api.Endpoint[api.None, T]) async.Source[T] {
	return async.Watch(b.Client, topics, async.Call(b.Client, e, api.None{}))
}

// teamStates follows the workspace's team.
func (b *box) teamStates() async.Source[team.Team] {
	return async.Stream(b.Client, api.FollowTeam.At(string(b.Team)))
}

// controller returns the controller's thread as it is now. Without a team it is zero.
func (b *box) controller(ctx context.Context) (team.Thread, error) {
	if b.Team == "" {
		return team.Thread{}, nil
	}
	t, err := api.Call(ctx, b.Client, api.GetTeam.At(string(b.Team)), api.None{})
	if err != nil {
		return team.Thread{}, err
	}
	return t.Threads[0], nil
}

// follow keeps a screen up to date, and says so while it cannot.
func follow[T any](b *box, source async.Source[T], each func(T) tea.Cmd) tea.Cmd {
	return async.Follow(b.runner, source, func(value T, err error) tea.Cmd {
		if b.offline = err; err != nil {
			return nil
		}
		return each(value)
	})
}
