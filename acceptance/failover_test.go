package acceptance_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"moot/acceptance"
	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/federation"
	"moot/node/round"
)

// A team is a market whose nodes only dial out. Its root takes no part in rounds.
type team struct {
	market
	cluster.Outbound
	root *cluster.Node
}

func newTeam(t *testing.T, relays int, manual bool) team {
	t.Helper()
	o, err := clustertest.New(t).StartOutbound(testkit.Context(t), relays, "root", "a", "b", "c")
	testkit.Must(t, err)
	trio := cluster.Trio{A: o.Nodes[1], B: o.Nodes[2], C: o.Nodes[3]}
	return team{openMarket(t, trio, manual, "MOCK_DELAY_MS=50"), o, o.Nodes[0]}
}

// revive restarts a relay, and waits until the team is whole again. Nodes dial
// a relay that keeps dying less and less often; a survey has them dial at once.
func (m team) revive(t *testing.T, r *cluster.Relay) {
	t.Helper()
	testkit.Must(t, r.Restart(testkit.Context(t)))
	for _, n := range m.Nodes {
		clustertest.Call(t, n, api.DrillFederation, none)
	}
	testkit.Must(t, m.AwaitRelays(testkit.Context(t)))
}

// carrier returns the relay of a round's room. Before there is one, any may carry the peer link.
func (m team) carrier(v round.View, random *rand.Rand) *cluster.Relay {
	return cmp.Or(m.RelayAt(v.Relay), m.Relays[random.IntN(len(m.Relays))])
}

// playByHand takes a round's steps, and strikes after one of them.
func (m team) playByHand(t *testing.T, after string, strike func(round.View)) round.View {
	t.Helper()
	r := &manualRound{market: m.market, t: t, question: t.Name() + "?", overlays: map[*cluster.Node]corpus.OverlayID{}}
	for _, step := range manualSteps {
		if step.take(r); step.name == after {
			strike(r.view())
		}
	}
	return m.requireWhole(t, r.question, 1)
}

// playDriven has `moot ask` hold a round, and strikes at a moment of it.
func (m team) playDriven(t *testing.T, at moment, strike func(round.View)) round.View {
	t.Helper()
	question := t.Name() + "?"
	ask, v := m.askUntil(t, question, at)
	strike(v)
	if result := ask.Wait(); result.Code != 0 {
		t.Fatalf("ask did not see the round through: %+v", result)
	}
	return m.requireWhole(t, question, 2)
}

// requireWhole checks that each provider's model was called once per turn, and each turn signed once.
func (m team) requireWhole(t *testing.T, question string, turnsEach int) round.View {
	t.Helper()
	v, report := m.audit(t, question)
	if len(v.Panel) != 2 || len(report.Turns) != 2*turnsEach || len(report.Missing) > 0 || m.calls(m.A, question) != 1 {
		t.Errorf("want %d turns of each provider and one draft, got %d in all, missing %+v: %+v", turnsEach, len(report.Turns), report.Missing, v)
	}
	t.Logf("%d turns, ending in epoch %d", len(report.Turns), v.Epoch)
	return v
}

func TestKillingTheActiveRelayCostsNoTurn(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("MOOT_TEST_SEEDS"), "4"))
	testkit.Must(t, err)
	for parity, how := range []string{"driven", "by-hand"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			m := newTeam(t, 2, how == "by-hand")
			// Each step and moment has its turn before any has a second.
			steps, times := rand.New(rand.NewPCG(0, 0)).Perm(len(manualSteps)), rand.New(rand.NewPCG(0, 1)).Perm(len(moments))
			for seed := 1 + parity; seed <= seeds; seed += 2 {
				step, at := manualSteps[steps[seed/2%len(steps)]], moments[times[seed/2%len(times)]]
				var victim *cluster.Relay
				kill := func(v round.View) {
					victim = m.carrier(v, rand.New(rand.NewPCG(uint64(seed), 0)))
					victim.Kill()
				}
				name, play := step.name, func(t *testing.T) { m.playByHand(t, step.name, kill) }
				if how == "driven" {
					name, play = at.name, func(t *testing.T) { m.playDriven(t, at, kill) }
				}
				if !t.Run(fmt.Sprintf("seed-%d-%s", seed, name), play) {
					return // the team may be in any state
				}
				if victim != nil { // nil if -run left this seed out
					m.revive(t, victim)
				}
			}
		})
	}
}

func momentNamed(name string) moment {
	return moments[slices.IndexFunc(moments, func(at moment) bool { return at.name == name })]
}

func TestRoundsOnASingleRelay(t *testing.T) {
	t.Parallel()
	m := newTeam(t, 1, true)
	relay := m.Relays[0]
	requireNewEpoch := func(t *testing.T, v round.View) {
		t.Helper()
		if v.Epoch < 2 {
			t.Errorf("the relay lost its ring, and the room stayed in epoch %d", v.Epoch)
		}
	}
	t.Run("restarted within an epoch", func(t *testing.T) {
		requireNewEpoch(t, m.playByHand(t, "think", func(round.View) { testkit.Must(t, relay.Restart(testkit.Context(t))) }))
	})
	t.Run("restarted between accepting and publishing", func(t *testing.T) {
		requireNewEpoch(t, m.playByHand(t, "accept", func(before round.View) {
			m.revive(t, relay)
			testkit.Eventually(t, "a new epoch", func() bool {
				return clustertest.Call(t, m.A, api.GetRound.At(string(before.Query)), none).Epoch > before.Epoch
			})
		}))
	})
	t.Run("while the root is away", func(t *testing.T) {
		m.root.Kill()
		m.playByHand(t, "", nil)
	})
}

func TestARoundResumesWhenARelayReturns(t *testing.T) {
	t.Parallel()
	m := newTeam(t, 1, false)
	m.playDriven(t, momentNamed("answering"), func(v round.View) {
		m.Relays[0].Kill()
		for _, n := range m.Nodes {
			await(t, n, api.GetStatus, "the loss of the last relay", func(s api.Status) bool { return !s.Relays[0].Connected })
		}
		if v = clustertest.Call(t, m.A, api.GetRound.At(string(v.Query)), none); v.Failure != nil {
			t.Errorf("without a relay the round is %s: %v", v.State, v.Failure)
		}
		testkit.Must(t, m.Relays[0].Restart(testkit.Context(t)))
	})
}

// The frozen relay's kernel still accepts TCP. The first round's room is on it
// when it falls mute, and the second's may be sent there.
func TestRoundsGoRoundAMuteRelay(t *testing.T) {
	t.Parallel()
	m := newTeam(t, 2, true)
	var mute *cluster.Relay
	for _, name := range []string{"falling mute", "mute from the start"} {
		t.Run(name, func(t *testing.T) {
			v := m.playByHand(t, "think", func(v round.View) {
				if mute == nil {
					mute = m.RelayAt(v.Relay)
					testkit.Must(t, acceptance.Blackhole.Inflict(mute))
				}
			})
			if v.Relay == mute.URL {
				t.Error("the room is on the mute relay")
			}
		})
	}
	t.Run("a dial times out", func(t *testing.T) {
		testkit.Must(t, m.B.Restart(testkit.Context(t)))
		await(t, m.B, api.GetStatus, "the mute relay to be named", func(s api.Status) bool {
			return slices.ContainsFunc(s.Relays, func(r federation.RelayStatus) bool {
				return string(r.URL) == mute.URL && !r.Connected && r.Error != nil
			})
		})
	})
}
