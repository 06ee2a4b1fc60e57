package acceptance_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"moot/internal/cluster"
	"moot/internal/cluster/clustertest"
	"moot/internal/testkit"
	"moot/internal/testkit/guide"
	"moot/node/api"
)

func TestTheGuideToStandingRooms(t *testing.T) {
	t.Parallel()
	bin, dir := t.TempDir(), t.TempDir()
	testkit.Must(t, os.Symlink(clustertest.Binary(t), filepath.Join(bin, "moot")))
	nodes := clustertest.Nodes(t, "ana", "bo")
	ana, bo := nodes[0], nodes[1]
	testkit.Must(t, ana.Admit(testkit.Context(t), bo))
	on(ana).Must(t, "agent", "add", "writer", "--runtime", "command", "--command",
		`case $(cat) in *"this plan"*) echo Tests.;; *"draft it"*) echo "@reviewer a draft";; *) echo An outline.;; esac`)
	on(bo).Must(t, "agent", "add", "reviewer", "--runtime", "command", "--command", "echo Looks right.")
	o := office{t: t, ana: ana, bo: bo, room: "design"}

	// What a reader sees happen before typing a command.
	before := map[string]func(){
		"moot inbox": func() {
			testkit.Eventually(t, "the invitation", func() bool { return len(clustertest.Call(t, bo, api.GetInbox, none).Items) > 0 })
		},
		"moot room show": func() {
			testkit.Eventually(t, "the reviewer to join", func() bool {
				return slices.Contains(clustertest.Call(t, ana, api.GetRoom.At(o.room), none).Members, "bo/reviewer")
			})
		},
		"moot mail receipts": func() {
			o.requireLog(ana, "ana: @writer outline the release notes", "ana/writer: An outline.",
				"ana: @writer draft it, then ask reviewer to check it", "ana/writer: @reviewer a draft", "bo/reviewer: Looks right.")
		},
		"moot mail list": func() {
			o.messages(bo, 7)
			testkit.Eventually(t, "the blind copy", func() bool { return strings.Contains(on(bo).Must(t, "mail", "list").Stdout, "will slip") })
		},
	}
	copied := map[string]*regexp.Regexp{
		"ID": regexp.MustCompile(`(?m)^(\S+)  room-agent`), "MESSAGE": regexp.MustCompile(`Queued (\S+)\.`), "DIGEST": regexp.MustCompile(`(sha256:\S+)`),
	}
	pasted := map[string]string{}
	var shown strings.Builder
	for _, step := range guide.Read(t, "docs/guides/standing-rooms.md") {
		for command, wait := range before {
			if strings.HasPrefix(step.Command, command) {
				wait()
			}
		}
		cmd := exec.CommandContext(testkit.Context(t), "sh", "-c", step.Fill(pasted))
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"),
			"MOOT_HOME="+string(map[string]*cluster.Node{"ana": ana, "bo": bo}[step.On].Home))
		output, err := cmd.CombinedOutput()
		if shown.WriteString(step.On + "$ " + step.Command + "\n" + string(output)); err != nil {
			t.Fatalf("line %d: %v\n%s", step.Line, err, &shown)
		}
		for word, pattern := range copied {
			if found := pattern.FindSubmatch(output); found != nil {
				pasted[word] = string(found[1])
			}
		}
	}

	for _, part := range []string{"│ An outline.", "Invited bo/reviewer", "ana/writer  delivered", "Saved 16 B", `"text":"Build 412 passed."`} {
		if !strings.Contains(shown.String(), part) {
			t.Fatalf("no %q in:\n%s", part, &shown)
		}
	}
}
