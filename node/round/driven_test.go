package round_test

import (
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/permit/approval"
	"moot/node/round"
)

func TestInADebatePanelistsAnswerAloneThenReadEachOther(t *testing.T) {
	t.Parallel()
	a, _, _, one, two := panelOfTwo(t)
	diff := strings.Repeat("+ a line of the change\n", 30_000) // more than one chunk
	request := round.Request{Key: "k", Question: "Review this", Method: corpus.MethodDebate, Yes: true, Transcript: true, Attachments: []round.Attachment{declared("change.diff", diff)}}
	var last round.View
	testkit.Must(t, api.Follow(testkit.Context(t), a.Client, api.Ask, request, func(v round.View) (bool, error) {
		if last = v; len(v.Unsupplied) > 0 {
			nodetest.Must(a, api.Attach.At(string(v.Query)), api.Bytes(diff))
		}
		return !v.State.Final(), nil
	}))
	if last.State != corpus.StateSatisfied || len(last.Turns) != 4 || slices.ContainsFunc(last.Turns, func(turn round.TurnView) bool { return turn.Text == "" }) {
		t.Fatalf("%+v", last)
	}
	for _, pair := range [][2]script{{one, two}, {two, one}} {
		prompts, others := pair[0].prompts(), pair[1].reply+" 1"
		if len(prompts) != 2 || !strings.Contains(prompts[0], diff) || strings.Contains(prompts[0], others) || !strings.Contains(prompts[1], others) {
			t.Errorf("%s: wrong prompts (%d)", pair[0].reply, len(prompts))
		}
	}
	id := string(last.Query)
	report, err := bundle.Verify(nodetest.Must(a, api.GetBundle.At(id), none), bundle.Options{
		Federation: nodetest.Must(a, api.GetStatus, none).Federation, Transcript: nodetest.Must(a, api.GetTranscript.At(id), none),
	})
	if err != nil || report.Approval != corpus.ApprovalBeforehand || len(report.Turns) != 4 {
		t.Fatalf("%+v, %v", report, err)
	}

	followUp := start(a, round.Request{Continue: id, Yes: true})
	if v := awaitState(t, a, followUp, corpus.StateSatisfied); len(v.Panel) != 2 || !strings.Contains(one.prompts()[2], "Earlier answer") {
		t.Errorf("the follow-up lacks the panel or the earlier answer: %+v", v)
	}
	nodetest.Await(a, api.GetRound.At(followUp), "the text to leave memory", func(v round.View) bool { return v.Turns[0].Text == "" })
	nodetest.Refused(a, api.GetTranscript.At(followUp), none, corpus.ErrUnknown)
}

func TestAloneWithoutARelay(t *testing.T) {
	t.Parallel()
	a := nodetest.New(t, "a", "listen = ''\n").Start()
	nodetest.Refused(a, api.CreateQuery, round.Request{Key: "k", Question: "Anyone?"}, round.ErrNoProviders)
	a.AddCommand("mine", newScript(t, "my view").line())
	nodetest.Refused(a, api.CreateQuery, round.Request{Key: "k", Question: "Anyone?", Topic: "no-such"}, round.ErrUnknownTopic)
	nodetest.Refused(a, api.CreateQuery, round.Request{Key: "k", Question: "Anyone?", With: []string{"nobody"}}, round.ErrUnknownPanelist)
	nodetest.Refused(a, api.CreateQuery, round.Request{Key: "k", Question: "Anyone?", Chair: "nobody"}, agent.ErrUnknown)
	nodetest.Refused(a, api.CreateQuery, round.Request{Key: "k", Question: strings.Repeat("é", corpus.MaxQuestionChars+1)}, corpus.ErrLimit)
	if all := nodetest.Must(a, api.ListRounds, none); len(all.Rounds) != 0 {
		t.Fatalf("refused requests left rounds: %+v", all)
	}

	// The owner's own agent needs no offer and no confirmation, and may chair too.
	id := start(a, round.Request{Chair: "mine", Attachments: []round.Attachment{declared("a.txt", "text")}})
	nodetest.Refused(a, api.Attach.At(id), api.Bytes("other text"), corpus.ErrBinding)
	nodetest.Must(a, api.Attach.At(id), api.Bytes("text"))
	v := awaitState(t, a, id, corpus.StateDraft)
	nodetest.Must(a, api.Approve.At(string(v.Inbox)), none)
	awaitState(t, a, id, corpus.StateSatisfied)
	if report := verified(t, a, id); report.Answer != "my view 2" {
		t.Errorf("answer %q", report.Answer)
	}
}

func TestApprovingOneDraftNeverPublishesAnother(t *testing.T) {
	t.Parallel()
	a, chair := nodetest.New(t, "a", "").Start(), newScript(t, "draft")
	a.AddCommand("mine", "echo a view")
	a.AddCommand("editor", chair.line())
	id := start(a, round.Request{Chair: "editor"})
	first := awaitState(t, a, id, corpus.StateDraft)
	nodetest.Must(a, api.MarkShown.At(id), api.DraftRef{Digest: first.Digest})

	nodetest.Must(a, api.Remark.At(id), api.RemarkText{Text: "shorter, please"})
	second := awaitState(t, a, id, corpus.StateDraft)
	if second.Answer != "draft 2" || second.Shown || len(second.Panel) != 1 || !strings.Contains(chair.prompts()[1], "shorter, please") {
		t.Fatalf("%+v", second)
	}
	nodetest.Refused(a, api.Approve.At(string(first.Inbox)), none, approval.ErrUnknown)
	nodetest.Refused(a, api.PublishDraft.At(id), api.DraftRef{Digest: first.Digest}, corpus.ErrStaleDraft)
	nodetest.Must(a, api.Deny.At(string(second.Inbox)), none)
	nodetest.Refused(a, api.PublishDraft.At(id), api.DraftRef{Digest: second.Digest}, corpus.ErrClosed)
	nodetest.Refused(a, api.GetBundle.At(id), none, corpus.ErrOutOfOrder)
}

func TestAttachmentsWaitForAConfirmedPanel(t *testing.T) {
	t.Parallel()
	a, b, _, one, _ := panelOfTwo(t)
	id := start(a, round.Request{Attachments: []round.Attachment{declared("secret.txt", "the secret")}})
	nodetest.Must(a, api.Attach.At(id), api.Bytes("the secret"))
	v := awaitState(t, a, id, corpus.StateConfirming)
	nodetest.Refused(a, api.SelectPanel.At(id), round.Selection{}, corpus.ErrUnconfirmed)
	if slices.Sort(v.Confirm); !slices.Equal(v.Confirm, []string{"b/one", "c/two"}) || len(nodetest.Must(b, api.ListInvites, none).Invites) != 0 {
		t.Fatalf("%+v", v)
	}
	nodetest.Must(a, api.Approve.At(string(v.Inbox)), none)
	awaitState(t, a, id, corpus.StateDraft)
	if !strings.Contains(one.prompts()[0], "the secret") {
		t.Error("the confirmed panel did not get the attachment")
	}
}

func TestACounterBidNeedsConsent(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "a", "b")
	a, price := nodes[0], int64(5)
	nodes[1].Lend(api.NewOffer{Agent: "dear", Price: &price}, "echo a view")
	if v := awaitState(t, a, start(a, round.Request{Yes: true}), corpus.StateFailed); !strings.Contains(v.Failure.Next, "--max-price 5") {
		t.Errorf("%+v", v.Failure)
	}

	query := nodetest.Must(a, api.CreateQuery, round.Request{Key: "k", Question: "What holds?"}).Query
	bid := nodetest.Must(a, api.DispatchQuery, api.QueryRef{Query: query}).Bids[0]
	nodetest.Refused(a, api.SelectPanel.At(string(query)), round.Selection{}, corpus.ErrNoBids)
	v := nodetest.Must(a, api.SelectPanel.At(string(query)), round.Selection{Consent: []corpus.BidID{bid.Bid}})
	if bid.State != corpus.CandidateCountered || v.Panel[0].Price != price {
		t.Errorf("%+v", v)
	}
}

func TestThoseWhoGiveNoTurnAreNamedAndTheRoundGoesOn(t *testing.T) {
	t.Parallel()
	a, b, c, _, _ := panelOfTwo(t)
	picky := nodetest.New(t, "picky", "[provider]\nroles = []\n").Start()
	full := nodetest.New(t, "full", "[provider]\nqueries_per_day = 0\n").Start()
	gone := nodetest.New(t, "gone", "").Start()
	a.Admit(picky, full, gone)
	for _, n := range []*nodetest.Node{picky, full, gone} {
		n.Lend(api.NewOffer{Agent: "x"}, "echo a view")
	}
	gone.Stop()
	b.Lend(api.NewOffer{Agent: "broken"}, "echo /private/path >&2; exit 3")
	c.Lend(api.NewOffer{Agent: "off"}, "echo a view")
	nodetest.Must(c, api.DisableAgent.At("off"), none)

	id := start(a, round.Request{Yes: true, Panel: 8, BidWindowMS: testkit.Patience.Milliseconds()})
	v := awaitState(t, a, id, corpus.StateSatisfied)
	got := map[string]string{}
	for _, bid := range v.Bids {
		got[bid.Provider+"/"+bid.Agent] = string(bid.State)
	}
	for _, p := range v.Panel {
		got[p.Provider+"/"+p.Agent] = string(p.Outcome)
		if strings.Contains(p.Reason, "private") || (p.Turns == 0) != (p.Settlement == corpus.DealCanceled) {
			t.Errorf("%+v", p)
		}
	}
	for name, want := range map[string]string{
		"b/one": "answered", "c/two": "answered", "b/broken": "failed", "picky/x": "declined",
		"c/off": "declined", "full/x": "delivery-failed", "gone/x": "unreachable",
	} {
		if got[name] != want {
			t.Errorf("%s is %q, want %s", name, got[name], want)
		}
	}
	if report := verified(t, a, id); len(v.Skipped) != 3 || len(report.Missing) != 2 || len(report.Turns) != 2 {
		t.Errorf("skipped %+v, report %+v", v.Skipped, report)
	}
}

func TestAReviewedTurnLeavesOnlyWithApproval(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "a", "b")
	a, b := nodes[0], nodes[1]
	b.Lend(api.NewOffer{Agent: "careful", Review: true}, "echo a careful view")
	waiting := func() (string, approval.Item) {
		id := start(a, round.Request{Yes: true})
		item := nodetest.Await(b, api.GetInbox, "the turn to review", func(in api.Inbox) bool { return len(in.Items) == 1 }).Items[0]
		if v := nodetest.Must(a, api.GetRound.At(id), none); item.Kind != round.KindTurn || item.Detail != "a careful view" || v.Panel[0].Turns != 0 {
			t.Fatalf("%+v\n%+v", item, v)
		}
		v := nodetest.Await(a, api.GetRound.At(id), "word of the review", func(v round.View) bool { return v.Turns[0].Standing == round.TurnInReview })
		if item.Question != v.Question || !item.Lapses.Equal(v.Turns[0].Due) {
			t.Fatalf("%+v\n%+v", item, v.Turns)
		}
		return id, item
	}
	id, item := waiting()
	nodetest.Must(b, api.Deny.At(string(item.ID)), none)
	if v := awaitState(t, a, id, corpus.StateFailed); v.Panel[0].Outcome != corpus.OutcomeDeclined {
		t.Errorf("%+v", v)
	}

	id, item = waiting()
	nodetest.Must(b, api.Approve.At(string(item.ID)), none)
	awaitState(t, a, id, corpus.StateSatisfied)

	id, _ = waiting()
	nodetest.Must(a, api.CancelRound.At(id), none)
	nodetest.Await(b, api.GetInbox, "the item to be withdrawn", func(in api.Inbox) bool { return len(in.Items) == 0 })
}

func TestAFailedChairKeepsTheTurns(t *testing.T) {
	t.Parallel()
	a, mine := nodetest.New(t, "a", "").Start(), newScript(t, "a view")
	a.AddCommand("mine", mine.line())
	a.AddCommand("editor", "m='"+t.TempDir()+"/failed'; [ -e $m ] && echo the answer || { touch $m; exit 1; }")
	id := start(a, round.Request{Chair: "editor", Yes: true})
	if v := awaitState(t, a, id, corpus.StateStalled); v.Answer != "" || v.Failure == nil {
		t.Fatalf("%+v", v)
	}
	nodetest.Must(a, api.Remark.At(id), api.RemarkText{Text: "try again"})
	if v := awaitState(t, a, id, corpus.StateSatisfied); v.Answer != "the answer" || len(mine.prompts()) != 1 {
		t.Errorf("%+v", v)
	}
	verified(t, a, id)
}
