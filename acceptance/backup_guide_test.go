package acceptance_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"moot/internal/cluster/clustertest"
	"moot/internal/testkit"
	"moot/internal/testkit/guide"
)

func TestTheGuideToBackups(t *testing.T) {
	t.Parallel()
	bin, dir := t.TempDir(), t.TempDir()
	testkit.Must(t, os.Symlink(clustertest.Binary(t), filepath.Join(bin, "moot")))
	nodes := clustertest.Nodes(t, "ana", "bo")
	ana, bo := nodes[0], nodes[1]
	testkit.Must(t, ana.Admit(testkit.Context(t), bo))
	on(ana).Must(t, "room", "create", "design")
	on(ana).Must(t, "room", "add", "design", "bo")
	o := office{t: t, ana: ana, bo: bo, room: "design"}

	before := map[string]func(){
		// The spare machine is ana's with its disk wiped.
		"moot restore": func() {
			on(ana).Must(t, "room", "say", "design", "after the backup")
			testkit.Eventually(t, "bo to know of the room", func() bool { return strings.Contains(on(bo).Must(t, "room", "list").Stdout, "design") })
			o.requireLog(bo, "ana: after the backup")
			on(ana).Must(t, "down")
			testkit.Must(t, os.RemoveAll(string(ana.Home)))
		},
		"moot member list": func() {
			testkit.Eventually(t, "bo's answer", func() bool { return strings.Contains(on(ana).Must(t, "status").Stderr, "it takes two members") })
		},
	}
	defer on(ana).Must(t, "down") // the guide starts it, so the cluster does not know its process
	var shown strings.Builder
	for _, step := range guide.Read(t, "docs/guides/backups.md") {
		for command, wait := range before {
			if strings.HasPrefix(step.Command, command) {
				wait()
			}
		}
		cmd := exec.CommandContext(testkit.Context(t), "sh", "-c", step.Command)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "MOOT_HOME="+string(ana.Home), "MOOT_PASSPHRASE=correct horse")
		output, err := cmd.CombinedOutput()
		if shown.WriteString(step.On + "$ " + step.Command + "\n" + string(output)); err != nil {
			t.Fatalf("line %d: %v\n%s", step.Line, err, &shown)
		}
	}
	for _, part := range []string{"Saved ana", "Restored ana", "Recovering from the backup", "ana has recovered", "│ after the backup"} {
		if !strings.Contains(shown.String(), part) {
			t.Fatalf("no %q in:\n%s", part, &shown)
		}
	}
}
