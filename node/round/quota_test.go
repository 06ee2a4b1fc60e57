package round_test

import (
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/api"
	"moot/node/round"
)

func TestAMemberThatSpendsItsQueriesLeavesOthersTheirs(t *testing.T) {
	t.Parallel()
	provider, eve := nodetest.New(t, "p", "[provider]\nqueries_per_day = 2\n").Start(), nodetest.New(t, "eve", "").Start()
	ana := nodetest.New(t, "ana", "").Start()
	provider.Lend(api.NewOffer{Agent: "one"}, newScript(t, "a view").line())
	provider.Admit(eve, ana)
	for i, c := range []struct {
		from    *nodetest.Node
		refused bool
	}{{eve, false}, {eve, false}, {eve, true}, {ana, false}} {
		request := round.Request{Key: attestation.Nonce(), Question: "What holds?", BidWindowMS: testkit.Patience.Milliseconds()}
		v := nodetest.Must(c.from, api.DispatchQuery, api.QueryRef{Query: nodetest.Must(c.from, api.CreateQuery, request).Query})
		if bid := v.Bids[0]; (bid.Bid == "") != c.refused || strings.Contains(bid.Reason, "2 queries a day") != c.refused {
			t.Errorf("query %d, from %s: %+v", i, c.from.Name, bid)
		}
	}
}
