package round_test

import (
	"strings"
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round"
)

func TestAnAgentDeclinesWhatItCouldNotAnswerInTime(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "a", "b")
	a, b, slow := nodes[0], nodes[1], newScript(t, "a view")
	nodetest.Must(b, api.AddAgent, api.NewAgent{Profile: agent.Profile{
		Name: "slow", Runtime: inquirium.Config{Runtime: "command", Command: "sleep 2; " + slow.line()}, Budget: agent.Budget{Concurrent: 1},
	}})
	nodetest.Must(b, api.PublishOffer, api.NewOffer{Agent: "slow"})
	// accepted asks for fourteen seats, of two seconds or more each, and counts the bids.
	accepted := func(timeoutMS int64) (n int) {
		t.Helper()
		request := round.Request{
			Key: attestation.Nonce(), Question: "What holds?", With: strings.Fields(strings.Repeat("slow ", 14)),
			TimeoutMS: timeoutMS, BidWindowMS: testkit.Patience.Milliseconds(),
		}
		for _, bid := range nodetest.Must(a, api.DispatchQuery, api.QueryRef{Query: nodetest.Must(a, api.CreateQuery, request).Query}).Bids {
			if bid.State != corpus.CandidateDeclined {
				n++
			} else if string(bid.Code) != string(corpus.DeclineNoCapacity) || !strings.Contains(bid.Reason, "busy for about") {
				t.Errorf("%+v", bid)
			}
		}
		return n
	}
	if n := accepted(30_000); n < 1 || n > 7 {
		t.Errorf("%d bids for 15 seconds", n)
	}
	if n := accepted(3_600_000); n != 14 {
		t.Errorf("%d bids for half an hour", n)
	}

	// The bids lapse, but a turn under way counts.
	a.SetClock(10 * time.Second)
	b.SetClock(10 * time.Second)
	release := slow.hold(2)
	id := start(a, round.Request{With: []string{"slow"}, Yes: true})
	slow.awaitCall(2)
	if n := accepted(7_000); n != 0 {
		t.Errorf("%d bids while its slot is taken", n)
	}
	release()
	awaitState(t, a, id, corpus.StateSatisfied)
	if n := accepted(7_000); n != 1 {
		t.Errorf("%d bids when idle", n)
	}
}
