package acceptance_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/api"
)

func TestTheGuideToStandingRooms(t *testing.T) {
	t.Parallel()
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
	reader{homes: map[string]home.Home{"ana": ana.Home, "bo": bo.Home}, dir: t.TempDir(), before: before, copied: copied}.
		follow(t, "docs/guides/standing-rooms.md", "│ An outline.", "Invited bo/reviewer", "ana/writer  delivered", "Saved 16 B", `"text":"Build 412 passed."`)
}
