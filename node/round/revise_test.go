package round_test

import (
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
)

func TestADraftOutlastsAFailedRevision(t *testing.T) {
	t.Parallel()
	a := nodetest.New(t, "a", "").Start()
	a.AddCommand("mine", "echo a view")
	a.AddCommand("editor", "echo the draft")
	a.AddCommand("broken", "exit 1")
	for author, req := range map[string]round.Request{"a/editor": {Chair: "editor"}, "": {}} {
		req.With = []string{"mine"}
		id := start(a, req)
		first := awaitState(t, a, id, corpus.StateDraft)
		nodetest.Refused(a, api.Remark.At(id), api.RemarkText{Text: "shorter", Chair: "nobody"}, agent.ErrUnknown)
		nodetest.Must(a, api.Remark.At(id), api.RemarkText{Text: "shorter", Chair: "broken"})
		v := awaitState(t, a, id, corpus.StateDraft)
		if v.Unrevised == nil || v.Digest != first.Digest || len(v.Remarks) != 1 || v.Remarks[0].Drafted || first.ChairQuotes != (author == "") {
			t.Fatalf("%+v\n%+v", first, v)
		}
		nodetest.Must(a, api.Approve.At(string(v.Inbox)), none)
		if report := verified(t, a, id); report.Answer != first.Answer || report.Chair != author {
			t.Errorf("the answer is %q, by %q", report.Answer, report.Chair)
		}
	}
}

func TestAnotherChairTakesUpTheSameRemark(t *testing.T) {
	t.Parallel()
	a, chair := nodetest.New(t, "a", "").Start(), newScript(t, "revised")
	a.AddCommand("mine", "echo a view")
	a.AddCommand("editor", chair.line())
	id := start(a, round.Request{With: []string{"mine"}})
	v := awaitState(t, a, id, corpus.StateDraft)
	for _, name := range []string{"", "editor", "editor"} { // the last is a repeat
		nodetest.Must(a, api.Remark.At(id), api.RemarkText{Text: "shorter", Chair: name})
		v = awaitState(t, a, id, corpus.StateDraft)
	}
	if v.Answer != "revised 1" || v.Chair != "editor" || v.ChairQuotes {
		t.Errorf("%+v", v)
	}
}

func TestAFollowUpKeepsThePricesAndTheChair(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "a", "b")
	a, price := nodes[0], int64(5)
	nodes[1].Lend(api.NewOffer{Agent: "dear", Price: &price}, "echo a view")
	a.AddCommand("editor", "echo the draft")
	nodes[1].Lend(api.NewOffer{Agent: "free"}, "echo another view")
	id := start(a, round.Request{With: []string{"b/dear", "b/free"}, Chair: "editor", MaxPrice: &price})
	awaitState(t, a, id, corpus.StateDraft)
	nodetest.Must(nodes[1], api.PublishOffer, api.NewOffer{Agent: "free", Price: &price})
	if v := awaitState(t, a, start(a, round.Request{Continue: id}), corpus.StateDraft); len(v.Panel) != 1 || v.Panel[0].Name != "b/dear" || v.Panel[0].Price != price || v.Answer != "the draft" {
		t.Errorf("%+v", v)
	}
	// A limit that is given holds.
	awaitState(t, a, start(a, round.Request{Continue: id, MaxPrice: new(int64)}), corpus.StateFailed)
}
