package recovery_test

import (
	"fmt"
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/attestation"
	"moot/node/api"
	"moot/node/round"
)

// A throw-away CI runner starts from one backup for as long as it is a member.
func TestABackupWhosePassportHasLapsedAsksAtOnceAndAgain(t *testing.T) {
	t.Parallel()
	nodes := team(t, "ci", "away")
	root, runner, away := nodes[0], nodes[1], nodes[2]
	restore := save(t, runner)
	for _, n := range nodes {
		n.Stop()
		if n != away {
			n.SetClock(attestation.PassportLifetime + 10*24*time.Hour)
		}
	}
	root.Start().Lend(api.NewOffer{Agent: "critic"}, "echo a view")

	for job := range 2 {
		restore()
		nodetest.Must(runner.Start(), api.Recover, api.Recovering{Finish: true})
		asked := nodetest.Must(runner, api.CreateQuery, round.Request{
			Key: fmt.Sprint(job), Question: "Is it sound?", With: []string{"root/critic"}, BidWindowMS: time.Minute.Milliseconds(), Drive: true, Yes: true,
		})
		v := nodetest.Await(runner, api.GetRound.At(string(asked.Query)), "the round to end", func(v round.View) bool { return v.State.Final() })
		if v.Answer != "a view" {
			t.Fatalf("job %d: the round is %s: %v", job, v.State, v.Failure)
		}
	}
}
