package acceptance_test

import (
	"slices"
	"testing"

	"moot/acceptance"
	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
)

func TestEveryStoryPasses(t *testing.T) {
	t.Parallel()
	for _, story := range acceptance.Stories() {
		for profile, flags := range map[cluster.Profile][]string{cluster.MultiAddress: nil, cluster.SingleAddress: {"--single-address"}} {
			if story.Name == "succession" && profile == cluster.MultiAddress {
				continue // it is played across namespaces too
			}
			t.Run(story.Name+"/"+string(profile), func(t *testing.T) {
				t.Parallel()
				args := append([]string{"drill", story.Name, "--json"}, flags...)
				if profile.Check() != nil {
					requireRefusal(t, clustertest.CLI{}.Run(t, args...), cluster.ErrAddresses)
					return
				}
				s := newScratch(t)
				report := clustertest.JSON[acceptance.Report](t, s.cli().Must(t, args...))
				failed := func(step acceptance.Outcome) bool { return !step.OK || step.Name == "" }
				if !report.OK || report.Network != profile || len(report.Steps) == 0 || slices.ContainsFunc(report.Steps, failed) {
					t.Errorf("%+v", report)
				}
				s.requireClean()
			})
		}
	}
}

func TestAFailedStepIsNamedAndTheRestAreSkipped(t *testing.T) {
	t.Parallel()
	trio := clustertest.Trio(t)
	trio.Relay.Kill() // the room will land on a node's own relay, which story-011 notices

	var shown []acceptance.Outcome
	report, err := acceptance.Stories()[0].Run(testkit.Context(t), trio, func(o acceptance.Outcome) { shown = append(shown, o) })
	testkit.Must(t, err)
	if report.OK || len(shown) != len(report.Steps) {
		t.Fatalf("%+v", report)
	}
	const openRoom = 3
	for i, step := range report.Steps {
		if step.OK != (i < openRoom) || (step.Error != "") != (i == openRoom) || step.Skipped != (i > openRoom) {
			t.Errorf("step %d: %+v", i, step)
		}
	}
}
