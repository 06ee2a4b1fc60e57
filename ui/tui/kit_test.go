package tui

import (
	"context"
	"fmt"
	"image"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/ui/tui/grid/gridtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A wire stands between a workspace and its node. It sees which transcripts are
// followed, and can lose input or the answer to it.
type wire struct {
	home home.Home

	mu       sync.Mutex
	followed map[*http.Request]string
	loses    loss
}

type loss int

const (
	nothing loss = iota
	request
	answer
)

func newWire(t *testing.T, n *nodetest.Node) *wire {
	w := &wire{home: home.Home(t.TempDir()), followed: map[*http.Request]string{}}
	hangUp := func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		loses := w.loses
		if strings.Contains(r.URL.Path, "/threads/") && path.Base(r.URL.Path) == "watch" {
			w.followed[r] = path.Base(path.Dir(r.URL.Path))
		}
		w.mu.Unlock()
		defer w.with(func() { delete(w.followed, r) })
		if path.Base(r.URL.Path) != "input" {
			loses = nothing
		}
		run, err := n.Home.Running()
		if err != nil || loses == request {
			hangUp(out, r, err)
		}
		proxy := httputil.ReverseProxy{
			Transport: &http.Transport{DisableKeepAlives: true}, ErrorHandler: hangUp, ErrorLog: log.New(io.Discard, "", 0),
			Rewrite: func(p *httputil.ProxyRequest) {
				p.Out.URL.Scheme, p.Out.URL.Host, p.Out.Host = "http", strings.TrimPrefix(run.API, "http://"), ""
				p.Out.Header.Set("Authorization", "Bearer "+run.Token)
			},
		}
		if loses == answer {
			proxy.ModifyResponse = func(*http.Response) error { return io.EOF }
		}
		proxy.ServeHTTP(out, r)
	}))
	t.Cleanup(server.Close)
	testkit.Must(t, w.home.Create())
	release, err := w.home.Claim(t.Context())
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, release()) })
	testkit.Must(t, w.home.Announce(home.Run{PID: 1, API: server.URL, Token: "wire"}))
	return w
}

func (w *wire) with(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *wire) lose(l loss) { w.with(func() { w.loses = l }) }

// A user sits at a running workspace.
type user struct {
	*wire
	t       *testing.T
	options Options
	program *tea.Program
	ended   chan struct{}
	quit    func()
	copied  string // only the event loop touches it
}

// A probe runs in the event loop, after all that was sent before it.
type probe func(*model)

func sit(t *testing.T, w *wire, o Options) *user {
	o.Home = w.home
	u := &user{wire: w, t: t, options: o, ended: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	made := make(chan *tea.Program, 1)
	go func() {
		defer close(u.ended)
		defer close(made)
		var program *tea.Program
		running := sync.OnceFunc(func() { made <- program })
		err := run(ctx, o, func(p *tea.Program) { program = p },
			tea.WithInput(nil), tea.WithOutput(io.Discard), tea.WithoutRenderer(), tea.WithWindowSize(100, 30),
			tea.WithFilter(func(m tea.Model, msg tea.Msg) tea.Msg {
				running()
				if look, ok := msg.(probe); ok {
					look(m.(*model))
					return nil
				}
				if fmt.Sprintf("%T", msg) == fmt.Sprintf("%T", tea.SetClipboard("")()) {
					u.copied = fmt.Sprint(msg)
				}
				return msg
			}))
		if err != nil {
			t.Errorf("the workspace ended with %v", err)
		}
	}()
	u.quit = func() { cancel(); <-u.ended }
	t.Cleanup(u.quit)
	if u.program = <-made; u.program == nil {
		t.FailNow()
	}
	return u.until("the node's state", func(m *model) bool { return m.window.X > 0 && len(m.roles) > 0 })
}

// again closes the workspace, and opens it anew.
func (u *user) again() *user {
	u.quit()
	return sit(u.t, u.wire, u.options)
}

func (u *user) look(at func(*model)) {
	u.t.Helper()
	done := make(chan struct{})
	u.program.Send(probe(func(m *model) { at(m); close(done) }))
	select {
	case <-done:
	case <-u.ended:
		u.t.Fatal("the workspace has ended")
	}
}

func (u *user) view() (v tea.View) {
	u.look(func(m *model) { v = m.View() })
	return v
}

func (u *user) screen() string { return gridtest.Plain(u.view().Content) }

func (u *user) until(what string, holds func(*model) bool) *user {
	u.t.Helper()
	var (
		held bool
		last string
	)
	defer func() {
		if !held {
			u.t.Logf("the screen:\n%s", gridtest.Plain(last))
		}
	}()
	testkit.Eventually(u.t, what, func() bool {
		u.look(func(m *model) { held, last = holds(m), m.View().Content })
		return held
	})
	return u
}

func (u *user) sees(texts ...string) *user {
	u.t.Helper()
	return u.until(fmt.Sprintf("%q", texts), func(m *model) bool {
		screen := ansi.Strip(m.View().Content)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) })
	})
}

func (u *user) misses(text string) *user {
	u.t.Helper()
	return u.until("no "+text, func(m *model) bool { return !strings.Contains(ansi.Strip(m.View().Content), text) })
}

// drafts waits for the focus to be in a thread's composer, which holds a text.
func (u *user) drafts(handle, text string) *user {
	u.t.Helper()
	return u.until(fmt.Sprintf("%.80q for %s", text, handle), func(m *model) bool {
		return m.dialog == nil && string(m.focused().handle) == handle && m.focused().composer.Value() == text
	})
}

// answered waits for the node's answer to all input. It may come after the agent's
// reply has shown, and may change the side pane.
func (u *user) answered() *user {
	u.t.Helper()
	return u.until("no letter", func(m *model) bool { return len(m.outbox) == 0 })
}

func (u *user) follows(handles ...string) *user {
	u.t.Helper()
	return u.until(fmt.Sprint("subscriptions to ", handles), func(*model) (same bool) {
		u.with(func() { same = slices.Equal(slices.Sorted(maps.Values(u.followed)), handles) })
		return same
	})
}

func (u *user) send(msgs ...tea.Msg) *user {
	for _, msg := range msgs {
		u.program.Send(msg)
	}
	return u
}

var keyCodes = map[string]rune{
	"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft,
	"right": tea.KeyRight, "pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown, "home": tea.KeyHome, "end": tea.KeyEnd,
	"f1": tea.KeyF1, "f6": tea.KeyF6, "f7": tea.KeyF7, "f8": tea.KeyF8,
}

func (u *user) press(keys ...string) *user {
	for _, key := range keys {
		var k tea.KeyPressMsg
		if held, rest, ok := strings.Cut(key, "+"); ok {
			k.Mod, key = map[string]tea.KeyMod{"ctrl": tea.ModCtrl, "shift": tea.ModShift}[held], rest
		}
		if k.Code = keyCodes[key]; k.Code == 0 {
			k.Code = rune(key[0])
		}
		u.send(k)
	}
	return u
}

func (u *user) write(text string) *user {
	for _, r := range text {
		u.send(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
	return u
}

func (u *user) enter(line string) *user { return u.write(line).press("enter") }

// answer presses keys in a dialog, which they close.
func (u *user) answer(keys ...string) *user {
	u.t.Helper()
	return u.press(keys...).until("the dialog's end", func(m *model) bool { return m.dialog == nil })
}

func (u *user) resize(width, height int) *user {
	return u.send(tea.WindowSizeMsg{Width: width, Height: height})
}

// find returns the first cell of a text on the screen.
func (u *user) find(text string) image.Point {
	u.t.Helper()
	for y, line := range strings.Split(u.sees(text).screen(), "\n") {
		if before, _, ok := strings.Cut(line, text); ok {
			return image.Pt(ansi.StringWidth(before), y)
		}
	}
	u.t.Fatalf("%q has gone", text)
	return image.Point{}
}

func left(at image.Point) tea.Mouse { return tea.Mouse{X: at.X, Y: at.Y, Button: tea.MouseLeft} }

func (u *user) drag(from, to image.Point) *user {
	return u.send(tea.MouseClickMsg(left(from)), tea.MouseMotionMsg(left(to)), tea.MouseReleaseMsg(left(to)))
}

func (u *user) click(text string) *user {
	u.t.Helper()
	at := left(u.find(text))
	return u.send(tea.MouseClickMsg(at), tea.MouseReleaseMsg(at))
}

func (u *user) sideIs(want image.Rectangle) *user {
	u.t.Helper()
	return u.until(fmt.Sprint("the side pane at ", want), func(m *model) bool { return m.screen.side.box == want })
}
