package dialog_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/team"
	"moot/ui/tui/dialog"
	"moot/ui/tui/theme"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var none = api.None{}

// hostile is text that would clear a terminal, and set its title.
const hostile = "\x1b[2J\x1b]0;owned\a"

// A world is ana, whose workspace is tested, and her colleague bo.
type world struct {
	ana, bo *nodetest.Node
	team    team.Name
}

func TestDialogs(t *testing.T) {
	nodes := nodetest.Federation(t, "ana", "bo")
	w := world{ana: nodes[0], bo: nodes[1]}
	url := modelServer(t, "")
	for _, p := range []agent.Profile{
		{Name: "lead", Runtime: inquirium.Config{Runtime: "openai", URL: url, Model: "alpha", Effort: "medium", Fast: true}},
		{Name: "plain", Runtime: inquirium.Config{Runtime: "openai", URL: url, Model: "alpha"}},
		{Name: "quick", Runtime: inquirium.Config{Runtime: "openai", URL: url, Model: "alpha", Fast: true}},
	} {
		nodetest.Must(w.ana, api.AddAgent, api.NewAgent{Profile: p})
	}
	w.team = nodetest.Must(w.ana, api.OpenTeam, team.Opening{Controller: "lead"}).Name
	w.bo.Lend(api.NewOffer{Agent: "sage"}, `cat >/dev/null; printf '**wise** 漢字 \033[2J\033]0;owned\a'`)
	w.bo.Lend(api.NewOffer{Agent: "dear", Price: new(int64(7))}, `echo costly`)
	nodetest.Await(w.ana, api.ListModels, "bo's offers", func(all api.Models) bool { return strings.Contains(fmt.Sprint(all), "bo/dear") })

	t.Run("model", w.model)
	t.Run("roles", w.roles)
	t.Run("sets", w.sets)
	t.Run("ask", w.ask)
	t.Run("approvals", w.approvals)
	t.Run("participants and terminals", w.participants)
	t.Run("connect and disconnect", w.connect)
	t.Run("restart", w.restart)
}

// modelServer serves the model alpha on loopback, to those who have the key if one is given.
func modelServer(t *testing.T, key string) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.URL.Path == "/v1/models":
			_, _ = io.WriteString(w, `{"data":[{"id":"alpha"}]}`)
		case r.URL.Path != "/v1/chat/completions":
			http.NotFound(w, r)
		case key == halting:
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"An unfinished thought \u001b]0;owned\u0007"}}]}`+"\n\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case key == mute:
			<-r.Context().Done()
		case key != "" && r.Header.Get("Authorization") != "Bearer "+key:
			http.Error(w, `{"error":{"message":"wrong key"}}`, http.StatusUnauthorized)
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"ready"},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL + "/v1"
}

// As a server's key, mute makes it never answer, and halting never finish.
const mute, halting = "mute", "halting"

func (w world) env(t *testing.T) dialog.Env {
	return dialog.Env{Ctx: t.Context(), Client: w.ana.Client, Home: w.ana.Home, Theme: theme.New(true, false), Team: w.team}
}

// A user sits at a real program that shows one dialog.
type user struct {
	t       *testing.T
	program *tea.Program
	dialog  dialog.Dialog

	// These belong to the program's goroutine.
	w, h   int
	screen string
	picked dialog.Picked
	closed *dialog.Closed
}

func open(t *testing.T, d dialog.Dialog) *user {
	u := &user{t: t, dialog: d, w: 100, h: 40}
	ctx, cancel := context.WithCancel(context.Background())
	u.program = tea.NewProgram(u, tea.WithContext(ctx), tea.WithInput(nil), tea.WithOutput(io.Discard), tea.WithoutRenderer(), tea.WithoutSignalHandler())
	var running sync.WaitGroup
	running.Go(func() { _, _ = u.program.Run() }) // it reports being cancelled
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the screen:\n%s", u.text())
		}
		cancel()
		running.Wait()
	})
	return u
}

func (u *user) Init() tea.Cmd { return u.dialog.Init() }

func (u *user) View() tea.View { return tea.NewView(u.screen) }

func (u *user) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	switch msg := msg.(type) {
	case func():
		msg()
	case dialog.Closed:
		u.closed = &msg
	case dialog.Picked:
		u.picked = msg
	default:
		cmd = u.dialog.Update(msg)
	}
	u.screen = u.dialog.View(u.w, u.h)
	return u, cmd
}

// within runs f in the program, after everything that was sent before.
func (u *user) within(f func()) {
	done := make(chan struct{})
	u.program.Send(func() { f(); close(done) })
	<-done
}

func (u *user) resize(w, h int) *user {
	u.within(func() { u.w, u.h = w, h })
	return u
}

func (u *user) raw() (screen string) {
	u.within(func() { screen = u.screen })
	return screen
}

func (u *user) text() string { return ansi.Strip(u.raw()) }

// words is the screen without its border and alignment.
func (u *user) words() string {
	return strings.Join(strings.Fields(strings.ReplaceAll(u.text(), "│", " ")), " ")
}

func (u *user) sees(texts ...string) *user {
	u.t.Helper()
	for _, text := range texts {
		testkit.Eventually(u.t, "the screen to show "+text, func() bool { return strings.Contains(u.words(), text) })
	}
	return u
}

func (u *user) lacks(text string) *user {
	u.t.Helper()
	if strings.Contains(u.words(), text) {
		u.t.Fatalf("the screen shows %q", text)
	}
	return u
}

var keys = map[string]tea.KeyPressMsg{
	"enter": {Code: tea.KeyEnter}, "esc": {Code: tea.KeyEscape}, "tab": {Code: tea.KeyTab}, "shift+tab": {Code: tea.KeyTab, Mod: tea.ModShift},
	"up": {Code: tea.KeyUp}, "down": {Code: tea.KeyDown}, "left": {Code: tea.KeyLeft}, "right": {Code: tea.KeyRight},
	"home": {Code: tea.KeyHome}, "end": {Code: tea.KeyEnd}, "pgup": {Code: tea.KeyPgUp}, "pgdown": {Code: tea.KeyPgDown},
	"backspace": {Code: tea.KeyBackspace}, "delete": {Code: tea.KeyDelete}, "space": {Code: tea.KeySpace, Text: " "},
	"ctrl+u": {Code: 'u', Mod: tea.ModCtrl}, "ctrl+w": {Code: 'w', Mod: tea.ModCtrl}, "ctrl+g": {Code: 'g', Mod: tea.ModCtrl},
}

// press presses named keys, and types anything else.
func (u *user) press(names ...string) *user {
	for _, name := range names {
		if key, ok := keys[name]; ok {
			u.program.Send(key)
			continue
		}
		for _, r := range name {
			u.program.Send(tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
	return u
}

func (u *user) paste(text string) *user {
	u.program.Send(tea.PasteMsg{Content: text})
	return u
}

func (u *user) click(text string) *user {
	u.t.Helper()
	u.sees(text)
	for y, line := range strings.Split(u.text(), "\n") {
		if before, _, found := strings.Cut(line, text); found {
			u.program.Send(tea.MouseClickMsg{X: ansi.StringWidth(before), Y: y, Button: tea.MouseLeft})
			return u
		}
	}
	u.t.Fatalf("no one row has %q", text)
	return u
}

// goTo moves a menu's cursor to the item that starts with text.
func (u *user) goTo(text string) *user {
	u.t.Helper()
	u.sees(text).press("home")
	for range 32 {
		if strings.Contains(u.words(), "› "+text) {
			return u
		}
		u.press("down")
	}
	u.t.Fatalf("the cursor does not reach %q", text)
	return u
}

func (u *user) closes() (notice string) {
	u.t.Helper()
	testkit.Eventually(u.t, "the dialog to close", func() (closed bool) {
		u.within(func() {
			if closed = u.closed != nil; closed {
				notice = u.closed.Notice
			}
		})
		return closed
	})
	return notice
}

// fits checks the present screen in windows from none to huge.
func (u *user) fits() *user {
	u.t.Helper()
	u.within(func() {
		for _, size := range [][2]int{{300, 90}, {80, 24}, {31, 8}, {29, 7}, {9, 40}, {60, 2}, {2, 3}, {1, 1}} {
			w, h := size[0], size[1]
			view := u.dialog.View(w, h)
			lines := strings.Split(view, "\n")
			if len(lines) > h || strings.Contains(view, "\x1b[2J") || strings.Contains(view, "\x1b]") {
				u.t.Errorf("at %d×%d the dialog is too high, or not inert:\n%q", w, h, view)
			}
			for _, line := range lines {
				if cells := ansi.StringWidth(line); cells > w || cells != ansi.StringWidth(lines[0]) {
					u.t.Errorf("at %d×%d a row has %d cells: %q", w, h, cells, line)
				}
			}
		}
		if view := u.dialog.View(0, 0); view != "" {
			u.t.Errorf("no room holds %q", view)
		}
	})
	if testing.Verbose() {
		var view string
		u.within(func() { view = u.dialog.View(76, 21) })
		u.t.Logf("\n%s", ansi.Strip(view))
	}
	return u
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
