package acceptance_test

import (
	"os"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
)

func TestTheGuideToBackups(t *testing.T) {
	t.Parallel()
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
	reader{
		homes: map[string]home.Home{"ana": ana.Home, "spare": ana.Home}, dir: t.TempDir(), env: []string{"MOOT_PASSPHRASE=correct horse"}, before: before,
	}.follow(t, "docs/operating.md#Backups", "Saved ana", "Restored ana", "Recovering from the backup", "ana has recovered", "│ after the backup")
}
