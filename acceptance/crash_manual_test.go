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

// A manualRound takes a round's steps through the API. Each waits for what it
// needs and no longer, so a kill after it often catches facts in flight.
type manualRound struct {
	market
	t        *testing.T
	question string
	id       string
	overlays map[*cluster.Node]corpus.OverlayID
}

var manualSteps = []struct {
	name string
	take func(*manualRound)
}{
	{"query", func(r *manualRound) {
		r.id = string(clustertest.Call(r.t, r.A, api.CreateQuery, round.Request{
			Key: r.question, Question: r.question, Chair: "editor", MaxPrice: new(price), BidWindowMS: testkit.Patience.Milliseconds(),
		}).Query)
	}},
	{"dispatch", func(r *manualRound) {
		r.awaitReach(r.t)
		clustertest.Call(r.t, r.A, api.DispatchQuery, api.QueryRef{Query: corpus.QueryID(r.id)})
	}},
	{"select", func(r *manualRound) { clustertest.Call(r.t, r.A, api.SelectPanel.At(r.id), round.Selection{}) }},
	{"room", func(r *manualRound) { r.step(api.OpenRoom) }},
	{"activate", func(r *manualRound) { r.step(api.ActivateRelay) }},
	{"invite", func(r *manualRound) { r.step(api.InvitePanel) }},
	{"join", func(r *manualRound) {
		for _, n := range r.providers() {
			clustertest.Call(r.t, n, api.JoinRoom.At(string(r.invite(n).Invite)), none)
		}
	}},
	{"ready", func(r *manualRound) {
		for _, n := range r.providers() {
			clustertest.Call(r.t, n, api.ReadyInRoom.At(string(r.invite(n).Invite)), none)
		}
	}},
	{"propose-role", func(r *manualRound) {
		for _, seat := range r.view().Panel {
			clustertest.Call(r.t, r.A, api.ProposeRole.At(r.id), round.RoleProposal{Participant: seat.Participant, Role: corpus.RoleReviewer})
		}
	}},
	{"decide-role", func(r *manualRound) {
		for _, n := range r.providers() {
			role := r.awaitInvite(n, "the role", func(v round.InviteView) bool { return v.Assignment != "" }).Assignment
			clustertest.Call(r.t, n, api.DecideRole.At(r.id, string(role)), accept)
		}
	}},
	{"propose-overlay", func(r *manualRound) {
		for _, n := range r.providers() {
			v := await(r.t, r.A, api.GetRound.At(r.id), "consent to the role", func(v round.View) bool { return seatOf(v, n).RoleStatus == corpus.Accepted })
			clustertest.Call(r.t, r.A, api.ProposeOverlay.At(r.id), round.OverlayProposal{Assignment: seatOf(v, n).Assignment, Kind: corpus.OverlayTask, Text: "Be brief."})
		}
	}},
	{"decide-overlay", func(r *manualRound) {
		for _, n := range r.providers() {
			if r.overlays[n] == "" { // on a repeat, a provider that was interrupted lists the round no more
				r.overlays[n] = r.awaitInvite(n, "the overlay", func(v round.InviteView) bool { return len(v.Turns) > 0 }).Turns[0].Overlay
			}
			clustertest.Call(r.t, n, api.DecideOverlay.At(r.id, string(r.overlays[n])), accept)
		}
	}},
	{"think", func(r *manualRound) {
		for _, n := range r.providers() {
			r.proposed(n)
		}
	}},
	{"send", func(r *manualRound) {
		for _, n := range r.providers() {
			if v, ok := r.proposed(n); ok {
				clustertest.Call(r.t, n, api.SendTurn.At(string(v.Invite)), api.TurnRef{Overlay: v.Turns[0].Overlay})
			}
		}
	}},
	{"draft", func(r *manualRound) { r.step(api.DraftAnswer) }},
	{"accept", func(r *manualRound) { clustertest.Call(r.t, r.A, api.AcceptDraft.At(r.id), r.draft()) }},
	{"publish", func(r *manualRound) { clustertest.Call(r.t, r.A, api.PublishDraft.At(r.id), r.draft()) }},
	{"settle", func(r *manualRound) { r.step(api.Settle) }},
	{"satisfy", func(r *manualRound) { r.step(api.Satisfy) }},
}

var accept = api.Decision{Status: string(corpus.Accepted)}

func (r *manualRound) step(e api.Endpoint[api.None, round.View]) round.View {
	r.t.Helper()
	return clustertest.Call(r.t, r.A, e.At(r.id), none)
}

func (r *manualRound) view() round.View { return r.step(api.GetRound) }

func (r *manualRound) draft() api.DraftRef { return api.DraftRef{Digest: r.view().Digest} }

func (r *manualRound) invite(n *cluster.Node) round.InviteView {
	return r.awaitInvite(n, "the invite", func(round.InviteView) bool { return true })
}

func (r *manualRound) awaitInvite(n *cluster.Node, what string, wanted func(round.InviteView) bool) round.InviteView {
	r.t.Helper()
	ours := func(v round.InviteView) bool { return string(v.Query) == r.id && wanted(v) }
	all := await(r.t, n, api.ListInvites, what, func(all api.Invites) bool { return slices.ContainsFunc(all.Invites, ours) })
	return all.Invites[slices.IndexFunc(all.Invites, ours)]
}

// proposed waits until a provider holds its turn, or a knows that it will not come.
func (r *manualRound) proposed(n *cluster.Node) (invite round.InviteView, ok bool) {
	r.t.Helper()
	testkit.Eventually(r.t, "the turn of "+n.Name, func() bool {
		for _, v := range clustertest.Call(r.t, n, api.ListInvites, none).Invites {
			if string(v.Query) == r.id && v.Turns[0].Text != "" {
				invite, ok = v, true
			}
		}
		return ok || seatOf(r.view(), n).Outcome != corpus.OutcomeWorking
	})
	return invite, ok
}

func TestAManualRoundSurvivesAKillAfterEachStep(t *testing.T) {
	t.Parallel()
	for role, victim := range victims {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			m := newMarket(t, true)
			for _, fatal := range manualSteps {
				if !t.Run(fatal.name, func(t *testing.T) { m.killManualRound(t, victim(m), fatal.name) }) {
					return // the market may be in any state
				}
			}
		})
	}
}

func (m market) killManualRound(t *testing.T, victim *cluster.Node, after string) {
	r := &manualRound{market: m, t: t, question: fmt.Sprintf("What survives a kill after %s?", after), overlays: map[*cluster.Node]corpus.OverlayID{}}
	for _, step := range manualSteps {
		if step.take(r); step.name == after {
			testkit.Must(t, victim.Restart(testkit.Context(t)))
			step.take(r) // as a caller would who never saw the reply
		}
	}
	v, report := m.audit(t, r.question)
	// A turn's text is in its speaker's memory alone until it is sent.
	mayLose := victim == m.B && (after == "decide-overlay" || after == "think")
	if lost := len(report.Missing); len(v.Panel) != 2 || len(report.Turns)+lost != 2 || lost > 0 && !mayLose {
		t.Errorf("want a turn from each of two panelists, got %+v and missing %+v", report.Turns, report.Missing)
	}
	if calls := m.calls(m.A, r.question); calls != 1 {
		t.Errorf("the chair was called %d times", calls)
	}
}
