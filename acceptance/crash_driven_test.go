package acceptance_test

import (
	"fmt"
	"slices"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
)

// A moment is a state of a driven round that can be seen from outside. The
// round does not wait, so a kill lands at that moment or a little after it.
type moment struct {
	name    string
	reached func(m market, v round.View) bool
}

var moments = []moment{
	{"asked", func(market, round.View) bool { return true }},
	{"selected", func(_ market, v round.View) bool { return len(v.Panel) > 0 }},
	{"ready", func(m market, v round.View) bool { return seatOf(v, m.B).Ready }},
	{"answering", func(m market, v round.View) bool { return m.calls(m.B, v.Question) > 0 }},
	{"answered", func(m market, v round.View) bool { return seatOf(v, m.B).Turns > 0 }},
	{"criticising", func(m market, v round.View) bool { return m.calls(m.B, v.Question) > 1 }},
	{"drafting", func(m market, v round.View) bool { return m.calls(m.A, v.Question) > 0 }},
	{"published", func(_ market, v round.View) bool { return v.Published }},
}

func TestADrivenRoundSurvivesAKill(t *testing.T) {
	t.Parallel()
	for role, victim := range victims {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			m := newMarket(t, false, "MOCK_DELAY_MS=100") // long enough to be caught at work
			for _, at := range moments {
				if !t.Run(at.name, func(t *testing.T) { m.killDrivenRound(t, victim(m), at) }) {
					return // the market may be in any state
				}
			}
		})
	}
}

// askUntil starts `moot ask`, and returns once its round has come to a moment.
func (m market) askUntil(t *testing.T, question string, at moment) (ask *clustertest.Running, v round.View) {
	t.Helper()
	m.awaitReach(t)
	ask = on(m.A).Start(t, "ask", question, "--method", "debate", "--yes", "--chair", "editor", "--max-price", fmt.Sprint(price),
		"--bid-window", testkit.Patience.String(), "--json")
	testkit.Eventually(t, "the round to be "+at.name, func() bool {
		return slices.ContainsFunc(m.roundsAbout(t, question), func(r round.Summary) bool {
			v = clustertest.Call(t, m.A, api.GetRound.At(string(r.Query)), none)
			return at.reached(m, v)
		})
	})
	return ask, v
}

func (m market) killDrivenRound(t *testing.T, victim *cluster.Node, at moment) {
	question := fmt.Sprintf("What survives a kill once %s?", at.name)
	ask, _ := m.askUntil(t, question, at)
	testkit.Must(t, victim.Restart(testkit.Context(t)))

	result := ask.Wait()
	r := clustertest.JSON[askResult](t, result)
	if result.Code != 0 || r.State != corpus.StateSatisfied {
		t.Fatalf("ask did not see the round through: %+v", result)
	}
	v, report := m.audit(t, question)
	if report.Answer != r.Answer || len(v.Panel)+len(v.Skipped) != 2 {
		t.Errorf("ask printed %+v, and the bundle holds %+v", r, report)
	}
	// A provider's death may cost its bid or one turn. The requester's costs
	// nothing but a draft that the chair was writing.
	chairCalls := m.calls(m.A, question)
	t.Logf("b: %q, %d turns, %d skipped, %d calls of the chair", seatOf(v, m.B).Outcome, len(report.Turns), len(v.Skipped), chairCalls)
	if victim == m.A && (len(report.Turns) != 4 || chairCalls > 2) {
		t.Errorf("%d turns and %d calls of the chair: %+v", len(report.Turns), chairCalls, v)
	}
	if victim == m.B && (len(report.Missing) > 1 || seatOf(v, m.C).Outcome != corpus.OutcomeAnswered || chairCalls != 1) {
		t.Errorf("%d calls of the chair, missing %+v: %+v", chairCalls, report.Missing, v)
	}
}
