package acceptance_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/guide"
	"moot/internal/home"
)

// A reader types a guide's commands into a shell.
type reader struct {
	homes map[string]home.Home // by machine
	dir   string               // the working directory
	env   []string
	// before is what happens ahead of a command, by the command's start.
	before map[string]func()
	// copied finds what a word in capitals stands for, in the latest output that has it.
	copied map[string]*regexp.Regexp
	// pasted is what such words stand for from the start.
	pasted map[string]string
	// fails is the start of a command that the guide says will exit with 1.
	fails string
}

// follow runs the page, whose commands must show all the parts.
func (r reader) follow(t *testing.T, page string, parts ...string) {
	t.Helper()
	bin, pasted := t.TempDir(), map[string]string{}
	maps.Copy(pasted, r.pasted)
	testkit.Must(t, os.Symlink(clustertest.Binary(t), filepath.Join(bin, "moot")))
	var shown strings.Builder
	for _, step := range guide.Read(t, page) {
		for command, happen := range r.before {
			if strings.HasPrefix(step.Command, command) {
				happen()
			}
		}
		h, known := r.homes[step.On]
		if !known {
			t.Fatalf("line %d: %s has no home", step.Line, step.On)
		}
		cmd := exec.CommandContext(testkit.Context(t), "sh", "-c", step.Fill(pasted))
		cmd.Dir, cmd.Env = r.dir, append(append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "MOOT_HOME="+string(h)), r.env...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // no terminal to ask
		output, err := cmd.CombinedOutput()
		shown.WriteString(step.On + "$ " + step.Command + "\n" + string(output))
		want := 0
		if r.fails != "" && strings.HasPrefix(step.Command, r.fails) {
			want = 1
		}
		if cmd.ProcessState.ExitCode() != want {
			t.Fatalf("line %d: %v\n%s", step.Line, err, &shown)
		}
		for word, pattern := range r.copied {
			if found := pattern.FindSubmatch(output); found != nil {
				pasted[word] = string(found[1])
			}
		}
	}
	requireAll(t, shown.String(), parts...)
}

func TestTheGuideToALaptop(t *testing.T) {
	t.Parallel()
	model := clustertest.StartModel(t, "MOCK_REPLY=The model's view.", "MOCK_DELAY_MS=200") // slower than the next command
	laptop := clustertest.CLI{Home: home.Home(filepath.Join(t.TempDir(), "laptop"))}
	defer laptop.Must(t, "down")
	dir := writeTree(t, map[string]string{"docs/release.md": "To roll back a release, run deploy --previous.\n", "main.go": ""})
	change := exec.Command("sh", "-c", `"$0" init -q && "$0" add . && echo CHANGED-LINE >main.go`, testkit.Program(t, "git"))
	change.Dir = dir
	testkit.Must(t, change.Run())

	reader{
		homes: map[string]home.Home{"laptop": laptop.Home}, dir: dir, env: []string{"MOOT_CONNECT_FROM=openai=" + model.URL},
		copied: map[string]*regexp.Regexp{"QUERY": regexp.MustCompile(`(?m)^round +(\w{10})$`)},
	}.follow(t, "docs/guides/alone-on-a-laptop.md", "release.md:1", "Your chair is mock.", "The model's view.", "Added your remark.", "satisfied")
	requireAll(t, strings.Join(model.Prompts(), ""), "+CHANGED-LINE")
}

func TestTheGuideToDrills(t *testing.T) {
	t.Parallel()
	o, err := clustertest.New(t).StartOutbound(testkit.Context(t), 2, "ana", "bo")
	testkit.Must(t, err)
	reader{
		homes: map[string]home.Home{"any": home.Home(t.TempDir()), "member": o.Nodes[0].Home},
		dir:   writeTree(t, map[string]string{"docs/logging.md": "To configure logging, set log_level.\n", "docs/tea.md": "Tea steeps.\n"}),
	}.follow(t, "docs/guides/drills.md", "logging.md:1", "story-011 passed", "no federation test")
}

func TestTheGuideToTroubleshooting(t *testing.T) {
	t.Parallel()
	nodes := clustertest.Nodes(t, "ana", "bo")
	ana, bo := nodes[0], nodes[1]
	testkit.Must(t, ana.Admit(testkit.Context(t), bo))
	// It passes the test that an offer needs, and fails in a round.
	on(bo).Must(t, "agent", "add", "critic", "--runtime", "command", "--command", `[ $MOOT_PURPOSE = probe ] && echo ok || { echo out of tea >&2; exit 1; }`)
	on(bo).Must(t, "offer", "publish", "--agent", "critic")
	testkit.Eventually(t, "the offer", func() bool { return strings.Contains(on(ana).Must(t, "offer", "list").Stdout, "critic") })
	on(ana).Run(t, "ask", "Why?", "--bid-window", testkit.Patience.String())

	reader{homes: map[string]home.Home{"ana": ana.Home, "bo": bo.Home}, dir: t.TempDir(), fails: "moot doctor"}.
		follow(t, "docs/guides/troubleshooting.md", "bo/critic dropped out", "Start with the turn check.", "out of tea")
}
