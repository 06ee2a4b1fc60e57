package tui

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/sensorium"
	"moot/node/team"
	"moot/ui/tui/composer"
	"moot/ui/tui/grid/gridtest"
)

// script echoes, except that it works on "hold" until it is interrupted.
func script(turn *teamtest.Turn) string {
	if turn.Message == "hold" {
		turn.Say(string(turn.Handle) + " is thinking")
		turn.Await(nil)
	}
	return teamtest.Echo(turn)
}

func TestWorkspace(t *testing.T) {
	n := nodetest.New(t, "ana", "").Start()
	t.Run("a newcomer", func(t *testing.T) { newcomer(t, n) })
	for i, story := range []struct {
		name string
		play func(*testing.T, *user, *teamtest.Kit)
	}{
		{"input is queued, then sent, and Esc interrupts only the controller", interrupting},
		{"commands reach participants, and nobody else", commanding},
		{"completion", completing},
		{"each command opens its dialog", dialogs},
		{"a clashing role is kept", clashing},
		{"focus, hiding and subscriptions", switching},
		{"layouts and the divider", arranging},
		{"clicks and drags", clicking},
		{"input that fails stays a draft, and never arrives twice", failing},
		{"any size and any text", fitting},
		{"themes", theming},
		{"a colleague's terminal, and an approval", watching},
		{"quitting", quitting},
		{"a restart of the node", restarting},
	} {
		t.Run(story.name, func(t *testing.T) {
			k := teamtest.On(t, n, agent.Name(fmt.Sprint("lead", i)), script)
			story.play(t, sit(t, newWire(t, n), Options{Controller: string(k.Controller), Background: Auto, Dir: t.TempDir()}), k)
		})
	}
}

func newcomer(t *testing.T, n *nodetest.Node) {
	w := newWire(t, n)
	if err := Run(t.Context(), Options{Home: w.home, Controller: "nobody"}); !errors.Is(err, agent.ErrUnknown) {
		t.Errorf("an unknown controller gave %v", err)
	}
	u := sit(t, w, Options{}).sees("Type /connect").press("f6").sees("no participant yet")
	findNothing(t)
	u.enter("my first task").sees("─ Connect").misses("Esc stop").answer("esc").press("f1").sees("─ Keys").answer("f1")
	u = u.again().drafts("parent", "my first task")
	teamtest.On(t, n, "first", script)
	u.sees("first · controller").drafts("parent", "my first task").press("enter").sees("echo: my first task")
	nodetest.Must(n, api.RemoveAgent.At("first"), api.None{})
	u.sees("Type /connect").again().drafts("parent", "")
}

func interrupting(t *testing.T, u *user, k *teamtest.Kit) {
	u.enter("/self hold").sees("ash is thinking").enter("hold").sees("hold  sent", "parent is thinking", "● 1 running")
	u.write("next").press("ctrl+j").write("line").press("enter").sees("line  queued")
	u.press("f6", "esc", "esc").sees("only from the main composer").drafts("ash", "")
	k.Saying(team.Parent, "parent is thinking")
	u.press("f6", "esc").sees("line  sent", "echo: next", "ash is thinking", "scripted", "context ")
	u.press("f6").enter("/stop").sees("● 0 running")
	if got := len(k.Prompts(team.Parent)); got != 2 {
		t.Errorf("the controller had %d turns", got)
	}
}

func commanding(t *testing.T, u *user, k *teamtest.Kit) {
	u.enter("/self one").sees("ash · ", "echo: one", "✓ 1 done").drafts("parent", "")
	u.enter("/review the signs").sees("birch · ", "reviewer", "✓ 2 done")
	u.enter("/ash two").sees("echo: two").enter("/self(ash) three").sees("echo: three").answered()
	u.enter("/birch").drafts("birch", "").enter("why?").sees("echo: why?")
	u.enter("/nobody hello").sees("no command, role or participant").drafts("birch", "/nobody hello")
	u.press("ctrl+c").enter("/zenith think").drafts("birch", "/zenith think").sees("✗")
	if lines := k.Lines(team.Parent); len(lines) != 0 {
		t.Errorf("the controller was told %+v", lines)
	}
	var picture bytes.Buffer
	testkit.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
	u.press("ctrl+c", "f6").look(func(m *model) { m.main.composer.Attach(composer.Image{Name: "shot.png", Data: picture.Bytes()}) })
	u.enter("/help").answer("esc").enter("/etc/hosts is odd").sees("+ shot.png", "echo: /etc/hosts is odd")
}

func completing(_ *testing.T, u *user, k *teamtest.Kit) {
	k.Assign(role.Self, "work")
	u.sees("1 done").write("/").sees("/connect", "/review", "list the keys").press("down", "down", "up", "tab").drafts("parent", "/connect")
	u.press("ctrl+u").write("/as").sees("/ask", "/ash").press("down", "enter").drafts("parent", "/ash ")
	u.press("ctrl+u").write("/self(").press("tab").drafts("parent", "/self(ash) ")
	u.press("ctrl+u").write("/re").sees("[instructions]").press("esc").misses("[instructions]").drafts("parent", "/re")
	u.press("ctrl+u").write("/z").click("/zenith").drafts("parent", "/zenith ")
	u.press("ctrl+u").enter("older").enter("/he").sees("─ Keys").answer("esc")
	u.press("up").drafts("parent", "/help").press("up").drafts("parent", "older")
}

// findNothing keeps /connect from this machine's harnesses and model servers.
func findNothing(t *testing.T) {
	t.Setenv("MOOT_CONNECT_FROM", "claude-code")
	t.Setenv("PATH", t.TempDir())
}

func dialogs(t *testing.T, u *user, _ *teamtest.Kit) {
	findNothing(t)
	for command, title := range map[string]string{
		"/connect": "Connect", "/disconnect": "Disconnect", "/model": "Model", "/team": "Team", "/subagent": "Team", "/inbox": "Approvals", "/help": "Keys",
	} {
		u.enter(command).until(title, func(m *model) bool {
			return m.dialog != nil && strings.Contains(strings.ToLower(strings.SplitN(m.dialog.View(80, 24), "\n", 2)[0]), strings.ToLower(title))
		})
		u.misses("Esc stop").answer("ctrl+c")
	}
	u.enter("/help").sees("Keys").answer("q").press("q").write("a").drafts("parent", "a")
}

func clashing(_ *testing.T, u *user, k *teamtest.Kit) {
	k.Assign(role.Self, "work")
	for _, name := range []role.Name{"model", "ash"} {
		nodetest.Must(k.Node, api.DefineRole, role.Definition{Name: name, Description: "Has a name that is taken."})
		defer nodetest.Must(k.Node, api.RemoveRole.At(string(name)), api.None{})
	}
	u.until("both roles", func(m *model) bool { return m.directory().takesTasks("ash") })
	u.sees("start the role model with /model() TASK").enter("/model() sketch").sees("birch · ", "echo: sketch")
	u.enter("/ash anew").sees("cedar · ", "echo: anew").enter("/self(ash) again").sees("echo: work", "echo: again")
}

func switching(t *testing.T, u *user, k *teamtest.Kit) {
	k.Play(func(*teamtest.Turn) string { return "- the top\n" + strings.Repeat("- more\n", 60) + "- the end" })
	k.Assign(role.Self, "one")
	k.Assign(role.Self, "two")
	u.sees("2 done").follows("parent").write("for parent").press("shift+f6").drafts("parent", "for parent")
	u.press("f6").follows("birch", "parent").sees("the end").write("for birch").press("ctrl+home").sees("the top")
	u.press("ctrl+g").sees("Participants").answer("enter").follows("ash", "parent").drafts("ash", "").sees("the end")
	u.press("pgup").misses("the end").press("pgdown").sees("the end")
	u.press("ctrl+g").answer("down", "enter").drafts("birch", "for birch").sees("the top")
	u.press("shift+f6").drafts("parent", "for parent").press("shift+f6").drafts("birch", "for birch")
	u.press("f7").follows("parent").misses("the top").drafts("parent", "for parent")
	k.Play(teamtest.Echo)
	k.Tell("birch", "meanwhile")
	k.Settle()
	u.press("f7").follows("birch", "parent").sees("the top").press("f6", "ctrl+end").sees("echo: meanwhile")

	u = u.again().sees("echo: meanwhile").drafts("parent", "for parent").press("f6").drafts("birch", "for birch")
	info, err := os.Stat(u.home.Path(memoryFile))
	if testkit.Must(t, err); info.Mode().Perm() != 0o600 {
		t.Errorf("the drafts have mode %v", info.Mode())
	}
}

func arranging(t *testing.T, u *user, _ *teamtest.Kit) {
	beside := func(x int) image.Rectangle { return image.Rect(x+1, 0, 100, 29) }
	below := func(y int) image.Rectangle { return image.Rect(0, y, 100, 29) }
	u.enter("/self work").sideIs(beside(50))
	u.send(tea.MouseClickMsg(left(image.Pt(50, 5))), tea.MouseMotionMsg(left(image.Pt(5, 5)))).sees("Divider at 30%").sideIs(beside(50))
	if at := u.find("┃"); at.X != 30 {
		t.Errorf("the preview is at %v", at)
	}
	u.send(tea.MouseReleaseMsg(left(image.Pt(99, 5)))).sideIs(beside(70)).misses("┃")
	u.press("ctrl+l").answer("4").press("right", "left", "left").sees("Divider at 60%").sideIs(beside(70)).press("esc").misses("┃").sideIs(beside(70))
	u.press("ctrl+l").answer("4").press("left", "enter").sideIs(beside(65))

	u.press("ctrl+l").answer("ctrl+l", "enter").sideIs(below(15)).drag(image.Pt(40, 15), image.Pt(40, 0)).sideIs(below(9))
	u.press("ctrl+l").answer("4").press("down", "down", "enter").sideIs(below(12))
	u = u.again().sideIs(below(12)).resize(100, 19).sees("╭─ ash").resize(100, 30).sideIs(below(12))
	u.press("ctrl+l").click("Left and right").answer().sideIs(beside(65)).resize(60, 30).sees("╭─ ash", "echo: work")
	u.resize(60, 8).follows("parent").press("f6").sees("echo: work").follows("ash").resize(100, 30).sideIs(beside(65))
	u.press("ctrl+l").answer("3").sees("╭─ ash").press("f6").enter("hello").sees("echo: hello").misses("╭─ ash")
}

func clicking(t *testing.T, u *user, k *teamtest.Kit) {
	k.Play(func(turn *teamtest.Turn) string {
		if turn.Handle != team.Parent {
			return script(turn)
		}
		turn.Call("StartThread", `{"role":"self","task":"1\n\n2\n\n3\n\n4\n\nthe fifth"}`)
		turn.Call("WaitThread", `{}`)
		return "finished"
	})
	u.enter("go").sees("finished").misses("the fifth").press("ctrl+o").sees("the fifth").press("ctrl+o").misses("the fifth")
	u.click("to ash").drafts("ash", "").click("from parent").drafts("parent", "")
	k.Assign(role.Self, "hold")
	k.Assign(role.Self, "quick")
	u.sees("2 done").click("1 running").drafts("birch", "").click("2 done").click("cedar").drafts("cedar", "").sees("echo: quick")

	at := u.find("finished")
	u.drag(at, at.Add(image.Pt(5, 0))).sees("Copied 6 characters").until("the copy", func(*model) bool { return u.copied == "finish" })
	at = u.write("alpha gamma").find("alpha gamma")
	u.drag(at, at.Add(image.Pt(4, 0))).until("the copy", func(*model) bool { return u.copied == "alpha" })
	u.click("gamma").write("beta ").drafts("parent", "alpha beta gamma")
	if got, want := u.view().Cursor.Position, u.find("gamma"); got.X != want.X || got.Y != want.Y {
		t.Errorf("the cursor is at %v, want %v", got, want)
	}
	u.resize(100, 10).sees("finished").send(tea.MouseWheelMsg{X: 5, Y: 2, Button: tea.MouseWheelUp}).misses("finished")
	u.press("f6").enter("/birch").enter("/stop").sees("0 running")
}

func failing(t *testing.T, u *user, k *teamtest.Kit) {
	u.lose(request)
	u.enter("first").sees("may have arrived").drafts("parent", "first")
	u.lose(nothing)
	u.press("enter").sees("echo: first").drafts("parent", "")

	// The transcript shows that it arrived.
	u.lose(answer)
	u.enter("second").sees("echo: second").answered().drafts("parent", "")

	// Here nothing does, and the key has to outlast the workspace.
	k.Assign(role.Self, "work")
	u.sees("1 done").enter("/ash third").sees("may have arrived")
	u.lose(nothing)
	u = u.again().drafts("parent", "/ash third").press("enter").sees("echo: third")
	if k.Settle(); len(k.Prompts(team.Parent)) != 2 || len(k.Prompts("ash")) != 2 {
		t.Errorf("the threads hold %+v and %+v", k.Lines(team.Parent), k.Lines("ash"))
	}

	megabyte := strings.Repeat("漢字 word\n", 1<<20/12)
	u.send(tea.PasteMsg{Content: megabyte}).press("enter").sees("65,536").drafts("parent", megabyte)
	gridtest.Check(t, u.view().Content, 100, 30)
	u.again().drafts("parent", megabyte)
}

func fitting(t *testing.T, u *user, k *teamtest.Kit) {
	r := rand.New(rand.NewPCG(9, 9))
	awkward := strings.ReplaceAll(strings.ToValidUTF8(gridtest.Awkward(r, 300), ""), "\x00", "") + strings.Repeat("漢", 400)
	k.Play(func(*teamtest.Turn) string { return awkward })
	u.enter("go").enter("/self go").sees("1 done", "漢漢").send(tea.PasteMsg{Content: gridtest.Awkward(r, 40)})
	k.Settle()
	sizes := []int{1, 2, 3, 4, 6, 7, 13, 16, 21, 31, 73, 101}
	keys := []string{"f6", "f6", "f7", "ctrl+g", "ctrl+l", "ctrl+l", "f1", "esc", "esc", "1", "2", "3", "4", "left", "pgup", "ctrl+j", "ctrl+o"}
	for range 600 {
		width, height := sizes[r.IntN(len(sizes))], sizes[r.IntN(len(sizes)-2)]
		u.resize(width, height).press(keys[r.IntN(len(keys))])
		if r.IntN(4) == 0 { // above the footer, whose dialogs would change the node
			u.drag(image.Pt(r.IntN(width), r.IntN(max(1, height-1))), image.Pt(r.IntN(120), r.IntN(40)))
		}
		v := u.view()
		gridtest.Check(t, v.Content, width, height)
		if v.Cursor != nil && !image.Pt(v.Cursor.X, v.Cursor.Y).In(image.Rect(0, 0, width, height)) {
			t.Fatalf("the cursor is at %v in %d×%d", v.Cursor.Position, width, height)
		}
	}
}

func theming(t *testing.T, u *user, _ *teamtest.Kit) {
	u.sees("controller")
	white := tea.BackgroundColorMsg{Color: color.White}
	dark, light := u.view().Content, u.send(white).view().Content
	u.options.Background = Light
	if u = u.again(); dark == light || u.view().Content != light {
		t.Error("a white terminal and the light theme differ, or both are dark")
	}
	u.options.Background = Dark
	if u = u.again(); u.send(white).view().Content != dark {
		t.Error("the terminal overrode the chosen theme")
	}
	u.options.NoColor = true
	if view := u.again().write("/").view().Content; strings.Contains(view, "38;") || !strings.Contains(dark, "38;") {
		t.Errorf("without colour: %q", view)
	}
}

func watching(t *testing.T, u *user, k *teamtest.Kit) {
	bo := nodetest.New(t, "bo", "").Start()
	k.Node.Admit(bo)
	nodetest.Must(bo, api.CreateRoom, mailbox.NewRoom{Name: "ops"})
	testkit.Eventually(t, "ana's seat", func() bool {
		_, _ = nodetest.Try(bo, api.AddToRoom.At("ops"), api.MemberName{Name: "ana"}) // until bo has heard of her
		r, _ := nodetest.Try(k.Node, api.GetRoom.At("ops"), api.None{})
		return slices.Contains(r.Members, "ana") // the picker asks once, and only those on her roster
	})
	nodetest.Must(bo, api.ShareTerminal, sensorium.NewTerminal{Name: "build", Room: "ops", Dir: t.TempDir(), Command: []string{"/bin/sh", "-c", "echo compiling; read line"}})
	nodetest.Must(bo, api.GrantTerminal.At("build"), sensorium.NewGrant{Member: "ana"})
	u.write("kept").press("ctrl+g").sees("bo/build").answer("enter").sees("bo/build · terminal", "compiling")
	gridtest.Check(t, ansi.Strip(u.write("ignored").view().Content), 100, 30)
	u.press("f7").misses("compiling").drafts("parent", "kept").press("f6").sees("compiling")
	nodetest.Must(bo, api.RevokeTerminal.At("build"), api.MemberName{Name: "ana"})
	u.misses("compiling").press("esc").drafts("parent", "kept")

	nodetest.Must(bo, api.AddToRoom.At("ops"), api.MemberName{Name: "ana/" + string(k.Controller)})
	u.sees("! 1 approval").write(" y").drafts("parent", "kept y").click("1 approval").sees("Approval 1 of 1").answer("esc")
	u.press("f8").sees("Approval 1 of 1")
	nodetest.Must(k.Node, api.Deny.At(string(nodetest.Must(k.Node, api.GetInbox, api.None{}).Items[0].ID)), api.None{})
	u.misses("! 1 approval").answer("esc")

	before := nodetest.Must(k.Node, api.GetInbox, api.None{})
	nodetest.Must(bo, api.Say.At("ops"), mailbox.Letter{Text: "Thoughts @ana?"})
	u.sees(fmt.Sprint(before.Count+1, " unread"))
	if now := nodetest.Must(k.Node, api.GetInbox, api.None{}); !hasNews(before, now) || hasNews(now, now) {
		t.Error("the bell does not ring once for a mention")
	}
	u.click(" unread").sees("bo wrote to you in ops", "Thoughts @ana?").answer("enter").misses(" unread")
}

func quitting(t *testing.T, u *user, k *teamtest.Kit) {
	u.enter("hold").sees("parent is thinking")
	// The command is not given to the program, which would stop the test's process.
	u.write("kept").look(func(m *model) {
		if cmd := m.key(tea.KeyPressMsg{Code: 'z', Mod: tea.ModCtrl}); cmd == nil || cmd() != (tea.SuspendMsg{}) {
			t.Error("Ctrl+Z does not suspend the workspace")
		}
	})
	u.drafts("parent", "kept").press("ctrl+u")
	for _, leave := range []func(*user){
		func(u *user) { u.enter("/quit") }, func(u *user) { u.enter("/exit") },
		func(u *user) {
			u.write("oops").press("ctrl+c", "up").drafts("parent", "oops").press("ctrl+c", "ctrl+c")
		},
		func(u *user) { // Ctrl+D deletes for as long as there is text
			u.write("ab").press("home", "ctrl+d").drafts("parent", "b").press("ctrl+d").drafts("parent", "").press("ctrl+d")
		},
	} {
		leave(u)
		select {
		case <-u.ended:
		case <-testkit.Context(t).Done():
			t.Fatal("the workspace stays")
		}
		u = u.again().sees("parent is thinking").drafts("parent", "")
	}
	u.press("esc").misses("Esc interrupts")
	k.Settle()
	u.enter("/ask is it so?").until("a round's dialog", func(m *model) bool {
		return m.dialog != nil && strings.Contains(m.dialog.View(80, 24), "is it so?")
	})
}

func restarting(t *testing.T, u *user, k *teamtest.Kit) {
	u.enter("before").enter("/self work").sees("echo: before", "echo: work").write("half a thought")
	k.Settle()
	k.Node.Stop()
	u.sees("Reconnecting", "echo: before", "echo: work").press("enter").sees("your draft is kept").drafts("parent", "half a thought")
	k.Node.Start()
	u.misses("Reconnecting").misses("your draft is kept").follows("ash", "parent").press("enter").sees("echo: half a thought")
	if screen := u.screen(); strings.Count(screen, "echo: before") != 1 {
		t.Errorf("the screen is:\n%s", screen)
	}
}
