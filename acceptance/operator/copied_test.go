package operator_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/ops/doctor"
)

const foundStale = "the home is out of date"

// gather starts the root ana, whose room design has bo and cy in it.
func gather(t *testing.T) (ana, bo, cy *cluster.Node) {
	ctx := testkit.Context(t)
	nodes, err := clustertest.New(t).StartNodes(ctx, cluster.Spec{Name: "ana", Host: "127.0.0.1"}, cluster.Spec{Name: "bo"}, cluster.Spec{Name: "cy"})
	testkit.Must(t, err)
	ana, bo, cy = nodes[0], nodes[1], nodes[2]
	testkit.Must(t, ana.Admit(ctx, bo, cy))
	clustertest.Call(t, ana, api.CreateRoom, mailbox.NewRoom{Name: "design"})
	for _, n := range nodes[1:] {
		clustertest.Call(t, ana, api.AddToRoom.At("design"), api.MemberName{Name: n.Name})
		awaitEpoch(t, ana, n)
	}
	say(t, ana, "in the copy", bo, cy)
	return ana, bo, cy
}

// awaitEpoch returns once the members have followed the host to its relay.
func awaitEpoch(t *testing.T, host *cluster.Node, members ...*cluster.Node) {
	t.Helper()
	for _, n := range members {
		testkit.Eventually(t, n.Name+" to be in the host's epoch", func() bool {
			own, err := api.Call(t.Context(), n.Client, api.GetRoom.At("design"), none)
			return err == nil && own.Epoch > 0 && own.Trouble == "" && own.Epoch == clustertest.Call(t, host, api.GetRoom.At("design"), none).Epoch
		})
	}
}

// said is empty while the node restarts its parts.
func said(t *testing.T, n *cluster.Node) (texts []string) {
	page, _ := api.Call(t.Context(), n.Client, api.ReadLog.At("design"), api.Reading{Paging: api.Paging{After: 1}})
	for _, e := range page.Entries {
		if e.Event == "" {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

// say speaks as soon as the node lets it, and returns once the readers have heard.
func say(t *testing.T, from *cluster.Node, text string, readers ...*cluster.Node) {
	t.Helper()
	testkit.Eventually(t, from.Name+" to say "+text, func() bool {
		_, err := api.Call(t.Context(), from.Client, api.Say.At("design"), mailbox.Letter{Key: text, Text: text})
		return err == nil
	})
	for _, n := range readers {
		testkit.Eventually(t, n.Name+" to hear "+text, func() bool { return slices.Contains(said(t, n), text) })
	}
}

func awaitSaid(t *testing.T, n *cluster.Node, want ...string) {
	t.Helper()
	testkit.Eventually(t, n.Name+" to have "+strings.Join(want, ", "), func() bool { return slices.Equal(said(t, n), want) })
}

// keep copies a folder, and returns what puts the copy in its place.
func keep(t *testing.T, dir string) (putBack func()) {
	kept := filepath.Join(t.TempDir(), "copy")
	testkit.Must(t, exec.Command("cp", "-a", dir, kept).Run())
	return func() {
		testkit.Must(t, os.RemoveAll(dir))
		testkit.Must(t, exec.Command("cp", "-a", kept, dir).Run())
	}
}

// snapshot is keep as a virtual machine's is: after the rollback, no file shows that it was copied.
func snapshot(t *testing.T, n *cluster.Node) (rollBack func()) {
	testkit.Must(t, n.Freeze())
	defer func() { testkit.Must(t, n.Thaw()) }()
	return keep(t, n.Home.Path("store"))
}

func restart(t *testing.T, nodes ...*cluster.Node) {
	t.Helper()
	for _, n := range nodes {
		testkit.Must(t, n.Restart(testkit.Context(t)))
	}
}

// awaitFailure returns the cause and the next step of a check that fails.
func awaitFailure(t *testing.T, n *cluster.Node, check string) (words string) {
	t.Helper()
	testkit.Eventually(t, "the "+check+" check to fail on "+n.Name, func() bool {
		report, _ := api.Call(t.Context(), n.Client, api.Diagnose, doctor.Request{}) // empty while the node restarts its parts
		return slices.ContainsFunc(report.Checks, func(f doctor.Finding) bool {
			words = string(f.Code) + ": " + f.Message + "; " + f.Next
			return f.Check == check && f.Verdict == doctor.Fail
		})
	})
	return words
}

func wantRecoveries(t *testing.T, n *cluster.Node, want int) {
	t.Helper()
	if got := strings.Count(content(n.Home.Log()), foundStale); got != want {
		t.Errorf("%s began %d recoveries, not %d", n.Name, got, want)
	}
}

func TestAHomeThatWasCopiedBackRecoversBeforeItSigns(t *testing.T) {
	t.Parallel()
	ana, bo, cy := gather(t)
	testkit.Must(t, ana.Terminate(testkit.Context(t)))
	putBack := keep(t, string(ana.Home))

	// A copy that is the latest just goes on.
	putBack()
	restart(t, ana)
	say(t, ana, "since the copy", bo, cy)
	wantRecoveries(t, ana, 0)

	ana.Kill()
	putBack()
	restart(t, ana)
	say(t, ana, "at once", bo, cy)
	say(t, bo, "and on", ana, cy)
	for _, n := range []*cluster.Node{ana, bo, cy} {
		awaitSaid(t, n, "in the copy", "since the copy", "at once", "and on")
	}
	awaitEpoch(t, ana, bo, cy)
	wantRecoveries(t, ana, 1)
}

func TestAHostThatWasRolledBackRecoversWhileItRuns(t *testing.T) {
	t.Parallel()
	ana, bo, cy := gather(t)
	rollBack := snapshot(t, ana)
	clustertest.Call(t, ana, api.MoveRoom.At("design"), none)
	awaitEpoch(t, ana, bo, cy)
	say(t, cy, "since the snapshot", ana, bo, cy)

	ana.Kill()
	say(t, bo, "queued")
	wantAll(t, awaitFailure(t, bo, "rooms"), "host-away", "ana/design", "(1 in all)", "have ana run `moot up`")
	bo.Kill()
	cy.Kill()

	// Alone, the host takes a new epoch under a number that its members have seen used.
	rollBack()
	restart(t, ana)
	clustertest.Call(t, ana, api.MoveRoom.At("design"), none)
	restart(t, bo)
	wantAll(t, awaitFailure(t, ana, "recovery"), "old copy", "bo has more of the room design", "cy")
	testkit.Eventually(t, "bo's doctor to name the recovery", func() bool { return strings.Contains(awaitFailure(t, bo, "rooms"), "have ana run `moot recover`") })
	restart(t, cy)
	say(t, ana, "whole again", bo, cy)
	for _, n := range []*cluster.Node{ana, bo, cy} {
		testkit.Eventually(t, n.Name+" to have every message", func() bool {
			return slices.Equal(slices.Sorted(slices.Values(said(t, n))), []string{"in the copy", "queued", "since the snapshot", "whole again"})
		})
	}
	clustertest.Call(t, ana, api.MoveRoom.At("design"), none)
	awaitEpoch(t, ana, bo, cy)
	wantRecoveries(t, ana, 1)
}

func TestARoomThatSplitIsNamedOnBothSides(t *testing.T) {
	t.Parallel()
	ana, bo, cy := gather(t)
	rollBack := snapshot(t, ana)
	cy.Kill()
	say(t, bo, "only bo keeps this", bo)
	ana.Kill()
	bo.Kill()

	rollBack()
	restart(t, ana)
	say(t, ana, "in its place")
	restart(t, cy, bo)
	wantAll(t, awaitFailure(t, bo, "rooms"), "ledger-diverged", "ana/design has split", "old copy", "new room")
	wantAll(t, awaitFailure(t, ana, "rooms"), "ledger-diverged", "ana/design has split", "held by bo", "new room")
	wantRefused(t, clustertest.CLI{Home: bo.Home}, mailbox.ErrDiverged.Code, "room", "say", "design", "to nobody")
	for _, n := range []*cluster.Node{ana, bo} {
		wantAll(t, words(clustertest.CLI{Home: n.Home}.Must(t, "mail", "list", "--json")), "The room design has split")
	}

	// Each side keeps its own, and those who agree with the host go on.
	say(t, cy, "without bo", ana)
	awaitSaid(t, bo, "in the copy", "only bo keeps this")
	awaitSaid(t, cy, "in the copy", "in its place", "without bo")
	if members := clustertest.Call(t, cy, api.GetRoom.At("design"), none).Members; slices.Contains(members, "bo") {
		t.Errorf("cy still writes to %q", members)
	}
	wantRecoveries(t, ana, 1)
}
