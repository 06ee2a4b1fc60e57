package round_test

import (
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
)

// With the directory away, the requester goes by offers that no longer stand.
func TestAProviderServesOnlyWhatItOffersNow(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "root", "a", "b")
	root, a, b := nodes[0], nodes[1], nodes[2]
	calls := newScript(t, "a view")
	b.Lend(api.NewOffer{Agent: "withdrawn"}, calls.line())
	b.Lend(api.NewOffer{Agent: "narrowed"}, calls.line())
	nodetest.Await(a, api.GetStatus, "the members' relays", func(s api.Status) bool { return len(s.Relays) == len(nodes) })
	testkit.Eventually(t, "both offers", func() bool { return len(nodetest.Must(a, api.ListOffers, api.TopicQuery{}).Offers) == 2 })
	root.Stop()
	nodetest.Must(b, api.WithdrawOffer.At("withdrawn"), api.TopicQuery{})
	nodetest.Must(b, api.PublishOffer, api.NewOffer{Agent: "narrowed", To: []string{"root"}})
	testkit.Eventually(t, "a to reach b", func() bool { _, err := nodetest.Try(a, api.Ping.At("b"), none); return err == nil })

	v := awaitState(t, a, start(a, round.Request{Yes: true, BidWindowMS: testkit.Patience.Milliseconds()}), corpus.StateFailed)
	if len(v.Bids) != 2 || v.Bids[0].State != "declined" || v.Bids[1].State != "declined" || len(calls.prompts()) > 0 {
		t.Errorf("%d calls, after the bids %+v", len(calls.prompts()), v.Bids)
	}
}
