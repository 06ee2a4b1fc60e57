package doctor_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/ops/doctor"
	"moot/node/round"
)

var none = api.None{}

// expect waits for a finding, "verdict check layer/code", in a report that is ok or not.
func expect(t *testing.T, n *nodetest.Node, req doctor.Request, ok bool, want string) (found doctor.Finding) {
	t.Helper()
	var report doctor.Report
	defer func() {
		if t.Failed() {
			t.Logf("last report of %s: %+v", n.Name, report)
		}
	}()
	testkit.Eventually(t, want, func() bool {
		report = nodetest.Must(n, api.Diagnose, req)
		return report.OK == ok && slices.ContainsFunc(report.Checks, func(f doctor.Finding) bool {
			found = f
			return string(f.Verdict)+" "+f.Check+" "+string(f.Layer)+"/"+string(f.Code) == want
		})
	})
	return found
}

func TestFindsWhatWentWrong(t *testing.T) {
	ana, bob := nodetest.New(t, "ana", "").Start(), nodetest.New(t, "bob", "").Start()
	latest, price, free := doctor.Request{}, int64(7), int64(0)
	ask := func(req round.Request) doctor.Request {
		req.Key, req.Question = attestation.Nonce(), "What holds?"
		return doctor.Request{Query: string(nodetest.Must(ana, api.CreateQuery, req).Query)}
	}
	with := func(name string) round.Request { return round.Request{With: []string{name}, Drive: true} }

	// A fresh node is healthy.
	expect(t, ana, latest, true, "note offers catalog/no-providers")
	expect(t, ana, doctor.Request{Topic: "general"}, false, "fail offers catalog/no-providers")
	expect(t, ana, doctor.Request{Topic: "No Such"}, false, "fail taxonomy catalog/unknown-topic")
	nodetest.Refused(ana, api.Diagnose, doctor.Request{Query: "ffff"}, corpus.ErrUnknown)
	ana.Admit(bob)

	// A price outside the bracket.
	bob.Lend(api.NewOffer{Agent: "dear", Price: &price}, "echo dear")
	cheap := with("dear")
	cheap.MaxPrice = &free
	dear := ask(cheap)
	if f := expect(t, ana, latest, false, "fail bid corpus/over-price"); !strings.Contains(f.Next, "--max-price 7") {
		t.Errorf("advised %q", f.Next)
	}

	// An invite that the provider refuses is kept by both sides.
	bob.Lend(api.NewOffer{Agent: "gone"}, "echo gone")
	gone := ask(round.Request{With: []string{"gone"}})
	nodetest.Must(ana, api.DispatchQuery, api.QueryRef{Query: corpus.QueryID(gone.Query)})
	nodetest.Must(bob, api.DisableAgent.At("gone"), none)
	nodetest.Must(ana, api.SelectPanel.At(gone.Query), round.Selection{})
	for _, step := range []api.Endpoint[api.None, round.View]{api.OpenRoom, api.ActivateRelay, api.InvitePanel} {
		nodetest.Must(ana, step.At(gone.Query), none)
	}
	expect(t, ana, gone, true, "note join corpus/round-closed")
	expect(t, bob, gone, true, "note join corpus/round-closed")
	expect(t, bob, latest, true, "note own-offers agent/agent-suspended")
	nodetest.Must(ana, api.CancelRound.At(gone.Query), none)

	// An agent that fails.
	bob.Lend(api.NewOffer{Agent: "broken"}, "exit 3")
	ask(with("broken"))
	expect(t, ana, latest, false, "fail turn inquirium/runtime-failed")
	expect(t, bob, latest, false, "fail turn inquirium/runtime-failed")

	// A turn held for review, then a draft that nobody has published.
	bob.Lend(api.NewOffer{Agent: "careful", Review: true}, "echo it holds")
	ask(with("careful"))
	expect(t, bob, latest, true, "note turn approval/awaits-owner")
	expect(t, ana, latest, true, "note turn round/awaited")
	nodetest.Must(bob, api.Approve.At(string(nodetest.Must(bob, api.GetInbox, none).Items[0].ID)), none)
	expect(t, ana, latest, true, "note answer approval/awaits-owner")
	expect(t, ana, dear, false, "fail bid corpus/over-price")

	bob.SetClock(3 * time.Minute)
	expect(t, ana, latest, false, "fail clock record/clock-skew")
	expect(t, bob, latest, false, "fail clock record/clock-skew")
	bob.SetClock(0)

	// A colleague who is offline breaks nothing, even the root.
	ana.Stop()
	expect(t, bob, latest, true, "note peers link/unreachable")
	ana.Start()

	nodetest.Must(ana, api.RevokeMember.At("bob"), none)
	expect(t, bob, latest, false, "fail passport federation/revoked")
	expect(t, ana, latest, true, "note refusals node/refusals-counted")
	nodetest.Await(ana, api.GetStatus, "the revoked node to be counted", func(s api.Status) bool {
		return testkit.Counted(s.Refusals.HostedRelay, attestation.ErrRevoked) > 0
	})
}
