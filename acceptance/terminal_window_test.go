package acceptance_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/guide"
	"moot/node/api"
)

// A tmux is a server of the test's own, whose windows are real terminals.
type tmux struct {
	program, socket, dir string
	env                  []string
}

func startTmux(t *testing.T) tmux {
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	testkit.Must(t, err)
	testkit.Must(t, os.Symlink(clustertest.Binary(t), filepath.Join(dir, "moot")))
	m := tmux{testkit.Program(t, "tmux"), filepath.Join(dir, "socket"), dir, []string{
		"PATH=" + dir + ":" + os.Getenv("PATH"), "HOME=" + dir, "SHELL=/bin/sh", "LC_ALL=C.UTF-8", "PS1=$ ",
	}}
	m.run(t, "start-server", ";", "set", "-g", "exit-empty", "off", ";", "set", "-g", "status", "off")
	t.Cleanup(func() {
		m.run(t, "kill-server")
		testkit.Must(t, os.RemoveAll(dir))
	})
	return m
}

func (m tmux) run(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command(m.program, append([]string{"-u", "-f", os.DevNull, "-S", m.socket}, args...)...)
	cmd.Dir, cmd.Env = m.dir, m.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// A pane is a shell on one node's machine, in a window of 80 by 24.
type pane struct {
	tmux
	t  *testing.T
	id string
}

func (m tmux) open(t *testing.T, n *cluster.Node, command string) pane {
	p := pane{m, t, m.run(t, "new-session", "-dP", "-F", "#{pane_id}", "-x", "80", "-y", "24", "-e", "MOOT_HOME="+string(n.Home), "/bin/sh")}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s$ %s\n%s", n.Name, command, p.capture("-S", "-"))
		}
		m.run(t, "kill-session", "-t", p.id)
	})
	return p.enter(command)
}

func (p pane) press(keys ...string) pane {
	p.run(p.t, append([]string{"send-keys", "-t", p.id}, keys...)...)
	return p
}

func (p pane) enter(line string) pane { return p.press("-l", line+"\r") }

func (p pane) resize(cols, rows int) pane {
	p.run(p.t, "resize-window", "-t", p.id, "-x", strconv.Itoa(cols), "-y", strconv.Itoa(rows))
	return p
}

func (p pane) capture(flags ...string) string {
	return p.run(p.t, append([]string{"capture-pane", "-p", "-t", p.id}, flags...)...)
}

// shows waits for a text, which must not be in what was typed or was shown before.
func (p pane) shows(text string) pane {
	p.t.Helper()
	testkit.Eventually(p.t, text, func() bool { return strings.Contains(p.capture(), text) })
	return p
}

// has waits for tmux to describe the pane so.
func (p pane) has(format, want string) pane {
	p.t.Helper()
	testkit.Eventually(p.t, format+" = "+want, func() bool { return p.run(p.t, "display", "-p", "-t", p.id, format) == want })
	return p
}

// mirrors waits for the same characters and colours above the status line.
func (p pane) mirrors(owner pane) pane {
	p.t.Helper()
	testkit.Eventually(p.t, "the owner's picture", func() bool {
		want := strings.Split(owner.capture("-e"), "\n")
		got := strings.Split(p.capture("-e"), "\n")
		return len(got) >= len(want) && slices.Equal(got[:len(want)-1], want[:len(want)-1])
	})
	return p
}

func TestTerminalsInRealWindows(t *testing.T) {
	t.Parallel()
	testkit.Program(t, "vim")
	testkit.Program(t, "top")
	m, nodes := startTmux(t), clustertest.Nodes(t, "ana", "bo")
	ana, bo := nodes[0], nodes[1]
	testkit.Must(t, ana.Admit(testkit.Context(t), bo))
	on(ana).Must(t, "room", "create", "design")
	on(ana).Must(t, "room", "add", "design", "bo")
	testkit.Eventually(t, "bo to join", func() bool { return on(bo).Run(t, "room", "show", "design").Code == 0 })
	share := func(t *testing.T, name string, grant ...string) pane {
		owner := m.open(t, ana, "moot term share "+name+" --room design --impact test; echo status $?").shows("nobody is watching")
		on(ana).Must(t, append([]string{"term", "grant", name, "bo"}, grant...)...)
		return owner
	}

	t.Run("viewers see what the owner sees", func(t *testing.T) {
		const text = "zażółć 日本語 cafe\u0301 🙂 end"
		testkit.Must(t, os.WriteFile(filepath.Join(m.dir, "a.go"), []byte("// "+text+"\npackage a // "+strings.Repeat("界", 50)+"\n"), 0o600))
		owner := share(t, "edit")
		early := m.open(t, bo, "moot term watch ana/edit").shows("ana/edit (test)")
		owner.shows("1 watching: bo").enter("vim -u NONE -N -n -i NONE -c 'syntax on' -c 'set mouse=a ruler' a.go; echo left$?").shows(text)
		owner.has("#{alternate_on} #{keypad_cursor_flag} #{mouse_any_flag}", "1 1 1").press("Down").shows("2,1")
		early.shows(text).mirrors(owner)
		late := m.open(t, bo, "moot term watch ana/edit").mirrors(owner)
		t.Logf("vim, as a late viewer sees it:\n%s", late.capture())

		owner.enter(":q").has("#{alternate_on} #{mouse_any_flag}", "0 0").shows("left0").enter("top -d 600").shows("COMMAND")
		early.mirrors(owner)
		m.open(t, bo, "moot term watch ana/edit").mirrors(owner)
		t.Logf("top, as the owner sees it:\n%s", owner.capture())

		owner.press("C-]", "p").shows("PAUSED")
		if picture := late.shows("PAUSED").capture(); strings.Contains(picture, "COMMAND") {
			t.Fatalf("a pause shows:\n%s", picture)
		}
		owner.press("C-]", "p")
		late.shows("COMMAND").press("q").has("#{alternate_on} #{cursor_flag}", "0 1")
		on(ana).Must(t, "term", "revoke", "edit", "bo")
		early.shows("interface/not-found").has("#{alternate_on}", "0")
	})

	t.Run("only the owner sets the size", func(t *testing.T) {
		owner := share(t, "size")
		viewer := m.open(t, bo, "moot term watch ana/size").shows("ana/size (test)").resize(2, 2)
		owner.enter("stty size").shows("23 80")
		viewer.resize(100, 30).mirrors(owner)
		owner.resize(60, 12)
		testkit.Eventually(t, "the new size", func() bool {
			return clustertest.Call(t, bo, api.ReadFeed.At("ana", "size"), api.Viewing{}).Screen.Cols == 60
		})
		viewer.mirrors(owner.enter("stty size").shows("11 60"))
		owner.enter("exit 7").shows("status 7")
		viewer.shows("ENDED").press("C-c").has("#{alternate_on}", "0")
	})

	t.Run("a plain shell", func(t *testing.T) {
		owner := share(t, "plain").enter("seq 100 299")
		var want strings.Builder
		for n := 100; n < 300; n++ {
			fmt.Fprintln(&want, n)
		}
		testkit.Eventually(t, "every line in the scrollback, and one status line", func() bool {
			history := owner.capture("-S", "-")
			return strings.Contains(history, want.String()) && strings.Count(history, "watching") == 1
		})
		owner.enter("yes").shows("y\ny\ny\n").press("C-c").enter("echo calm$((1+1))").shows("calm2")
		owner.press("C-]", "d").shows("status 0").enter("stty -a").shows(" icanon")
		owner.enter("moot term attach plain").shows("plain (test)").shows("calm2")
		m.open(t, ana, "moot term attach plain").shows("calm2")
		owner.shows("attached-elsewhere")
		m.open(t, ana, "moot term share quick -- sh -c 'echo bye$0; exit 3' 1; echo status $?").shows("bye1\nstatus 3")
	})

	t.Run("the owner takes control back", func(t *testing.T) {
		owner := share(t, "pair", "--control")
		viewer := m.open(t, bo, "moot term watch ana/pair --control").shows("you have control")
		owner.shows("bo has control")
		for _, key := range "echo quick$((6*7))\r" {
			viewer.press("-l", string(key))
		}
		owner.shows("quick42").enter("echo mine$((1+1))").shows("mine2")
		viewer.enter("echo late").shows("NO CONTROL").press("C-]", "d").has("#{alternate_on}", "0")
		if picture := owner.enter("echo over$((1+1))").shows("over2").capture(); strings.Contains(picture, "late") || strings.Contains(picture, "has control") {
			t.Fatalf("after taking control back:\n%s", picture)
		}
	})

	t.Run("the guide", func(t *testing.T) {
		on(ana).Must(t, "agent", "add", "helper", "--runtime", "command", "--command", "echo Sort the paths.")
		for _, step := range guide.Read(t, "docs/guides/sharing-a-terminal.md") {
			node := map[string]*cluster.Node{"ana": ana, "bo": bo}[step.On]
			switch p := m.open(t, node, step.Command+"; echo status $?"); {
			case strings.Contains(step.Command, "term share"):
				p.shows("nobody is watching")
			case strings.Contains(step.Command, "term list"):
				p.shows("ana/build").shows("status 0")
			case strings.Contains(step.Command, "term watch"):
				p.shows("ana/build (production)").press("C-]", "d").shows("status 0")
			case strings.Contains(step.Command, "moot ask"):
				p.shows("[y/N]").enter("y").shows("status 0")
			default:
				p.shows("status 0")
			}
		}
	})

	t.Run("the program ends with the node", func(t *testing.T) {
		owner := m.open(t, ana, `moot term share deaf -- sh -c 'trap "" HUP; echo pid $$.; exec sleep 600'`).shows("nobody is watching")
		var pid int
		testkit.Eventually(t, "its id", func() bool {
			_, err := fmt.Sscanf(owner.capture(), "pid %d.", &pid)
			return err == nil
		})
		ana.Kill()
		owner.shows("connection-lost")
		testkit.Eventually(t, "the program's end", func() bool {
			state, _ := exec.Command(testkit.Program(t, "ps"), "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
			return len(state) == 0 || state[0] == 'Z'
		})
	})
}
