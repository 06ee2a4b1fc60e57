package acceptance_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	teams "moot/node/team"
)

// investigate has the controller start two participants, who tell each other what they found.
func investigate() teamtest.Script {
	started := make(chan struct{})
	return func(turn *teamtest.Turn) string {
		switch {
		case turn.Handle == teams.Parent && strings.Contains(turn.Message, "twice"):
			turn.Call("StartThread", `{"role":"self","task":"Read the client's retry loop."}`)
			turn.Call("StartThread", `{"role":"self","task":"Read the server's upload handler."}`)
			close(started)
			turn.Call("WaitThread", `{}`)
			return "**The retry makes a new key.** After a timeout the server sees a second upload, and stores it.\n\n" +
				"1. Move `newKey()` above the loop in `client.go`.\n2. Add a test that drops the first response."
		case turn.Handle == teams.Parent:
			return "Noted: " + turn.Message
		case turn.Handle == "ash" && turn.Peer == teams.Parent:
			turn.Await(started)
			turn.Call("SendMessage", `{"to":["birch"],"text":"The client calls newKey() on every attempt."}`)
			return "Each attempt has a key of its own."
		case turn.Handle == "birch" && turn.Peer == teams.Parent:
			turn.Call("SendMessage", `{"to":["ash"],"text":"The server tells uploads apart by key alone."}`)
			return "The handler stores one file for each key."
		case turn.Peer != "":
			return "That fits what " + string(turn.Peer) + " found."
		case strings.Contains(turn.Message, "How do I") && strings.Contains(turn.Prompt, "return a - b") && strings.Contains(turn.Prompt, "subtracts"):
			return "Write `a + b`."
		}
		return `{"findings":[{"file":"sum.go","line":1,"quote":"return a - b","severity":"high","title":"The sum subtracts","body":"1 and 1 give 0."}]}`
	}
}

func TestTheWorkspaceInARealWindow(t *testing.T) {
	t.Parallel()
	m, ana := startTmux(t), clustertest.Nodes(t, "ana")[0]
	if got := on(ana).Run(t, "workspace"); got.Code != 1 || !strings.Contains(got.Stderr, "needs a terminal") {
		t.Errorf("without a terminal: %+v", got)
	}
	testkit.Must(t, exec.Command(testkit.Program(t, "git"), "init", "-q", filepath.Join(m.dir, "repo")).Run())
	testkit.Must(t, os.WriteFile(filepath.Join(m.dir, "repo", "sum.go"), []byte("return a - b\n"), 0o600))
	m.run(t, "set", "-g", "set-clipboard", "on")

	w := m.open(t, ana, "cd repo; moot workspace; echo status $?").shows("Type /connect").resize(120, 36)
	k := teamtest.In(t, &nodetest.Node{Client: ana.Client}, filepath.Join(m.dir, "repo"), "lead", investigate())
	w.shows("lead · controller").enter("Why are some uploads stored twice?").shows("The retry makes a new key.").shows("2 done")
	w.press("F6").shows("← from ash").shows("calls newKey() on every attempt").shows("→ to ash").press("S-F6")

	w.enter("/review").shows("high: The sum subtracts").shows("sum.go:1").press("F6").enter("How do I mend it?").shows("Write a + b.").shows("3 done")
	if threads := k.Settle().Threads; len(threads) != 4 || len(k.Prompts(teams.Parent)) != 1 {
		t.Errorf("the controller had %d turns, in the team %+v", len(k.Prompts(teams.Parent)), threads)
	}

	w.press("F6").press("-l", "zażółć 日本語").shows("zażółć 日本語")
	before := w.shows("0 running").capture()
	ana.Kill()
	w.shows("Reconnecting").shows("zażółć 日本語").shows("Write a + b.")
	testkit.Must(t, ana.Restart(testkit.Context(t)))
	w.resize(1, 1).resize(120, 36)
	testkit.Eventually(t, "the same screen", func() bool { return w.press("End").capture() == before }) // a key dismisses the notice

	// A drag over the draft's first word, as a terminal reports it.
	w.press("-l", "\x1b[<0;5;34M\x1b[<32;10;34M\x1b[<0;10;34m").has("#{buffer_sample}", "zażółć")
	w.press("C-l").shows("Up and down").press("2").shows("\n─ cedar").has("#{cursor_flag}", "1")
	w.press("F6").enter("/quit").shows("status 0").has("#{alternate_on} #{mouse_any_flag}", "0 0")

	on(ana).Must(t, "down")
	defer on(ana).Must(t, "down") // the workspace starts a node that the cluster does not know
	w.enter("clear; NO_COLOR=1 moot workspace").shows("\n─ cedar").shows("zażółć 日本語").enter("").shows("Noted: zażółć 日本語")
	if picture := w.capture("-e"); strings.Contains(picture, "[38;") || strings.Contains(picture, "[48;") {
		t.Errorf("with NO_COLOR: %q", picture)
	}
	w.press("C-c").has("#{pane_current_command}", "sh") // or it would save into a home that is being removed
}

func TestParticipantsChangeOneFileAtOnce(t *testing.T) {
	t.Parallel()
	m, ana := startTmux(t), clustertest.Nodes(t, "ana")[0]
	r := gittest.New(t, gittest.Files{"colours.txt": "red\norange\nyellow\ngreen\nblue\n"})
	var together sync.WaitGroup
	together.Add(3)
	teamtest.In(t, &nodetest.Node{Client: ana.Client}, r.Dir, "lead", func(turn *teamtest.Turn) string {
		words := strings.Fields(turn.Message)
		turn.Call("ReadFile", `{"path":"`+words[3][1:]+`"}`)
		turn.Call("EditFile", `{"path":"colours.txt","old":"`+words[0]+`","new":"`+words[2]+`"}`)
		together.Done()
		together.Wait()
		return "It is " + words[2] + " now."
	})
	w := m.open(t, ana, "cd "+r.Dir+"; moot workspace").resize(110, 30).shows("lead · controller")
	look := func(text string) { t.Log("\n" + w.shows(text).capture()) }
	leave := func() pane {
		w.press("Escape")
		testkit.Eventually(t, "the dialog to close", func() bool { return !strings.Contains(w.capture(), "Esc close") })
		return w
	}
	w.press("-l", "/self red to crimson @col")
	look("› @colours.txt")
	w.press("Tab").enter("").shows("─ ash").enter("/self blue to navy @colours.txt ").shows("─ birch").enter("/self red to scarlet @colours.txt ")
	w.shows("3 patches").shows("· EditFile colours.txt")
	look("It is scarlet now.")
	w.enter("/diff")
	look("birch  waits")
	leave().enter("/ash ").shows("It is crimson now.").enter("/diff").shows("-red").shows("+crimson").press("y")
	look("Applied: colours.txt.")
	w.press("y")
	leave().enter("/birch ").shows("It is navy now.").enter("/apply")
	look("merged with other changes")
	leave().enter("/cedar ").shows("It is scarlet now.").enter("/apply")
	look("conflicts with the working tree in colours.txt")
	leave().enter("/undo").shows("Took it back")
	if content, _ := os.ReadFile(r.Path("colours.txt")); string(content) != "crimson\norange\nyellow\ngreen\nblue\n" {
		t.Errorf("with the first patch alone: %q", content)
	}
	leave().enter("/cost")
	look("in all")
	leave().enter("/new").shows("A new conversation").shows("0 done").press("C-c").has("#{pane_current_command}", "sh")
}
