package round_test

import (
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/ops/doctor"
	"moot/node/round"
)

func TestPruningKeepsAnswersAndLedgersAndALateSettlement(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "a", "b")
	a, b, none := nodes[0], nodes[1], api.None{}
	b.Lend(api.NewOffer{Agent: "one"}, "echo a view")
	closed, open := start(a, round.Request{Yes: true}), start(a, round.Request{})
	awaitState(t, a, closed, corpus.StateSatisfied)
	draft := awaitState(t, a, open, corpus.StateDraft)
	settled := func(want int) {
		t.Helper()
		for _, n := range nodes {
			nodetest.Await(n, api.GetLedger, "settlement", func(l round.Ledger) bool {
				return len(l.Entries) == want && l.Entries[0].State == corpus.DealSettled && l.Entries[want-1].State == corpus.DealSettled
			})
		}
	}
	settled(1)
	later := func(days int) {
		a.Stop()
		b.Stop()
		for _, n := range nodes {
			n.SetClock(time.Duration(days) * 24 * time.Hour)
			n.Start()
		}
	}
	later(1)
	testkit.Eventually(t, "the open round's room to expire", func() bool {
		rows := b.Rows()
		return rows["engagement-open"]+rows["room-attended"] == 0
	})
	later(32) // past the passports that the draft was made with
	testkit.Eventually(t, "the provider's pruning", func() bool {
		rows := b.Rows()
		return rows["room"]+rows["room-fact-entry"]+rows["engagement-invite"]+rows["engagement-ended"] == 0
	})
	nodetest.Must(a, api.PublishDraft.At(open), api.DraftRef{Digest: draft.Digest})
	settled(2)
	awaitState(t, a, open, corpus.StateSatisfied)
	verified(t, a, open)

	later(64)
	testkit.Eventually(t, "the requester's pruning", func() bool { return a.Rows()["room"] == 0 })
	settled(2)
	verified(t, a, closed)
	nodetest.Must(a, api.GetRecords.At(closed), none)
	for _, n := range nodes {
		nodetest.Must(n, api.Diagnose, doctor.Request{Query: closed})
	}
}
