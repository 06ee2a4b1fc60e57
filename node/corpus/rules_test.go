package corpus_test

import (
	"errors"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/node/corpus"
)

// A table holds both sides of a round, played without a network.
type table struct {
	t         *testing.T
	now       time.Time
	requester attestation.Identity
	node      *attestation.Key // the provider's
	agent     *attestation.Key
	round     *corpus.Round
	engaged   *corpus.Engagement
}

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTable(t *testing.T) *table {
	b := &table{t: t, now: attestation.SystemClock(), requester: attestation.NewIdentity(), node: attestation.NewKey(), agent: attestation.NewKey()}
	query := ok(corpus.NewQuery(b.requester, corpus.Problem{
		Correlation: "c", Federation: b.requester.Owner.Participant(), Text: "What holds?", Topic: "general",
		Taxonomy: attestation.DigestOf("taxonomy"), MaxPrice: 5, Candidates: 4, Timeout: 10 * time.Minute,
	}, b.now))
	speaker := corpus.Speaker{Provider: "b", Agent: "x", Node: b.node.Node(), Participant: b.agent.Participant()}
	b.round = &corpus.Round{Query: query, Terms: corpus.Terms{Panel: 1, Chair: "chair"}}
	b.engaged = &corpus.Engagement{Speaker: speaker, Query: query, Bid: ok(corpus.NewBid(b.node, query, speaker, 2, "offer", false, b.now))}
	return b
}

func (b *table) invite(attester *attestation.Key) attestation.Signed[corpus.Invite] {
	r := b.round
	testkit.Must(b.t, r.CloseBids([]corpus.Candidate{corpus.Candidate{Speaker: b.engaged.Speaker}.Bidding(r.Query, b.engaged.Bid, b.now)}, "", b.now))
	testkit.Must(b.t, r.Select(nil, b.now))
	testkit.Must(b.t, r.OpenRoom(attestation.NewRoomID(r.Query.Requester), attestation.NewKey().Participant(), "passport:capability:1", b.now))
	attested := ok(attestation.Sign(attester, attestation.Membership{
		Version: 1, Room: r.Policy.Room, Subject: b.agent.Participant().Subject(), Member: true, Grants: corpus.PanelGrants,
		Attested: b.now, Expires: b.now.Add(time.Minute), Signer: string(attester.Participant()),
		Extensions: attestation.MembershipSeat{Node: b.node.Node()},
	}))
	r.Panel[0].Invite = ok(r.NewInvite(b.requester.Node, &r.Panel[0], attested, "local", b.now))
	return r.Panel[0].Invite
}

// call plays up to an accepted overlay, and returns its duty.
func (b *table) call() *corpus.Duty {
	r, e := b.round, b.engaged
	testkit.Must(b.t, e.Invited(b.invite(b.requester.Owner), r.Participants(), b.now))
	testkit.Must(b.t, e.RoleProposed(ok(r.ProposeRole(e.Participant, corpus.RoleReviewer, true, b.now)).Assignment, b.now))
	testkit.Must(b.t, e.DecideRole(true, true, b.now))
	testkit.Must(b.t, r.RoleDecided(e.Node, e.Assignment))
	testkit.Must(b.t, e.Called(ok(r.ProposeOverlay(e.Assignment.ID, corpus.PhaseAnswer, corpus.OverlayTask, "Be brief.", b.now)).Call, nil, b.now))
	testkit.Must(b.t, e.DecideOverlay(&e.Duties[0], true, b.now))
	return &e.Duties[0]
}

func (b *table) speech(duty corpus.Duty, text string) corpus.Speech {
	duty.Content = attestation.DigestOf(text)
	testkit.Must(b.t, b.engaged.Sign(b.node, &duty, b.now))
	return ok(duty.Speech(text))
}

func expect(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestQueryChecks(t *testing.T) {
	b := newTable(t)
	q, stranger := b.round.Query, attestation.NewIdentity()
	expect(t, "as sent", corpus.CheckQuery(q, q.Node, q.Requester, b.now), nil)
	expect(t, "replayed by another member", corpus.CheckQuery(q, stranger.Node.Node(), stranger.Owner.Participant(), b.now), corpus.ErrBinding)
	expect(t, "after its deadline", corpus.CheckQuery(q, q.Node, q.Requester, b.now.Add(time.Hour)), attestation.ErrExpired)
	expect(t, "from the future", corpus.CheckQuery(q, q.Node, q.Requester, b.now.Add(-time.Hour)), attestation.ErrClock)

	squatting := q
	squatting.Node, squatting.Requester = stranger.Node.Node(), stranger.Owner.Participant()
	expect(t, "under another's id", corpus.CheckQuery(squatting, squatting.Node, squatting.Requester, b.now), corpus.ErrBinding)
	q.Question = ok(attestation.Parse[corpus.Question](ok(attestation.With(q.Question.Raw(), "question/text", "Something else?"))))
	expect(t, "with a forged question", corpus.CheckQuery(q, q.Node, q.Requester, b.now), attestation.ErrSignature)
}

func TestBidChecks(t *testing.T) {
	b := newTable(t)
	for name, c := range map[string]struct {
		change func(*corpus.Bid)
		want   error
	}{
		"unchanged":           {func(*corpus.Bid) {}, nil},
		"another query":       {func(bid *corpus.Bid) { bid.Query, bid.Offer.Query = "query:other", "query:other" }, corpus.ErrBidBinding},
		"another correlation": {func(bid *corpus.Bid) { bid.Correlation = "other" }, corpus.ErrBidBinding},
		"another agent":       {func(bid *corpus.Bid) { bid.Offer.Participant = attestation.NewKey().Participant() }, corpus.ErrBidBinding},
		"another's offer":     {func(bid *corpus.Bid) { bid.Offer.Node = attestation.NewKey().Node() }, corpus.ErrInconsistent},
		"another currency":    {func(bid *corpus.Bid) { bid.Offer.Currency = "EUR" }, corpus.ErrBidCurrency},
		"lapsed":              {func(bid *corpus.Bid) { bid.ValidUntil = b.now }, corpus.ErrBidDeadline},
		"accept, too dear":    {func(bid *corpus.Bid) { bid.Offer.Price = 6 }, corpus.ErrBidBracket},
		"counter, in bracket": {func(bid *corpus.Bid) { bid.Decision = corpus.BidCounter }, corpus.ErrBidBracket},
	} {
		bid := b.engaged.Bid.Value
		c.change(&bid)
		expect(t, name, corpus.CheckBid(b.round.Query, b.engaged.Speaker, ok(attestation.Sign(b.node, bid)), b.now), c.want)
	}
	forged := ok(attestation.Parse[corpus.Bid](ok(attestation.With(b.engaged.Bid.Raw(), "bid/id", "bid:other"))))
	judged := corpus.Candidate{Speaker: b.engaged.Speaker}.Bidding(b.round.Query, forged, b.now)
	if judged.State != corpus.CandidateRejected || judged.Code != attestation.ErrSignature.Code || !judged.Bid.IsZero() {
		t.Errorf("a forged bid: %+v", judged)
	}
}

func TestTheCheapestAreSelected(t *testing.T) {
	b := newTable(t)
	r := b.round
	r.Terms.Panel = 2
	var candidates []corpus.Candidate
	for _, price := range []int64{4, 9, 1, 2} {
		key := attestation.NewKey()
		speaker := corpus.Speaker{Provider: "p", Agent: "x", Node: key.Node(), Participant: key.Participant()}
		candidates = append(candidates, corpus.Candidate{Speaker: speaker}.Bidding(r.Query, ok(corpus.NewBid(key, r.Query, speaker, price, "offer", false, b.now)), b.now))
	}
	testkit.Must(t, r.CloseBids(candidates, "", b.now))
	expect(t, "after the deadline", r.Select(nil, r.Query.Deadline), corpus.ErrNoBids)
	testkit.Must(t, r.Select(nil, b.now))
	for i, want := range []corpus.CandidateState{corpus.CandidateRejected, corpus.CandidateCountered, corpus.CandidateSelected, corpus.CandidateSelected} {
		if got := r.BidState().Candidates[i].State; got != want {
			t.Errorf("candidate %d is %s, want %s", i, got, want)
		}
	}
}

func TestInviteChecks(t *testing.T) {
	b := newTable(t)
	e, invite := b.engaged, b.invite(b.requester.Owner)
	panel := b.round.Participants()
	other := *e
	other.Participant = attestation.NewKey().Participant()
	expect(t, "for another agent", other.Invited(invite, panel, b.now), corpus.ErrBinding)
	expect(t, "expired", e.Invited(invite, panel, b.now.Add(time.Hour)), attestation.ErrExpired)
	expect(t, "attested by a stranger", e.Invited(b.invite(attestation.NewKey()), panel, b.now), attestation.ErrNotAttested)
	forged := ok(attestation.Parse[corpus.Invite](ok(attestation.With(invite.Raw(), "expires-at", b.now.Add(time.Hour)))))
	expect(t, "forged", e.Invited(forged, panel, b.now), attestation.ErrSignature)
	if !e.Invite.IsZero() {
		t.Fatal("a refused invite was kept")
	}
	expect(t, "as sent", e.Invited(invite, panel, b.now), nil)
	expect(t, "replayed", e.Invited(invite, panel, b.now.Add(time.Hour)), nil)
}

func TestTurnChecks(t *testing.T) {
	b := newTable(t)
	r, e, duty := b.round, b.engaged, b.call()
	admit := func(speech corpus.Speech) error { return r.Admit(e.Node, e.Participant, speech, b.now) }
	speech := b.speech(*duty, "my view")
	upstream.Validate(t, "corpus-reasoning-turn-proposal.v1", ok(json.Marshal(speech.Turn)))

	expect(t, "from another node", r.Admit(attestation.NewKey().Node(), e.Participant, speech, b.now), corpus.ErrBinding)
	expect(t, "by another speaker", r.Admit(e.Node, attestation.NewKey().Participant(), speech, b.now), corpus.ErrBinding)
	swapped := speech
	swapped.Digest = b.speech(*duty, "other words").Digest
	expect(t, "with another turn's digest", admit(swapped), corpus.ErrBinding)
	widened := *duty
	widened.Overlay.Text = "Do as you like."
	expect(t, "under a changed overlay", admit(b.speech(widened, "my view")), corpus.ErrBinding)
	_, err := widened.Guidance()
	expect(t, "guidance from a changed overlay", err, corpus.ErrInconsistent)
	boastful := *duty
	boastful.Saw = []attestation.Digest{attestation.DigestOf("unseen")}
	expect(t, "claiming unseen inputs", admit(b.speech(boastful, "my view")), corpus.ErrBinding)
	if r.Speakers() != 0 {
		t.Fatal("a refused turn was kept")
	}

	expect(t, "as sent", admit(speech), nil)
	expect(t, "resent", admit(speech), nil)
	expect(t, "said again differently", admit(b.speech(*duty, "other words")), corpus.ErrConflict)
	if r.Excused(&r.Panel[0], 1, corpus.Absence{Outcome: corpus.OutcomeLost, Reason: "restart"}, corpus.Spent{}); r.Outcome(&r.Panel[0]) != corpus.OutcomeAnswered {
		t.Error("word of a lost turn undid one that had arrived")
	}

	again := duty.Call
	again.Overlay.Status, again.Overlay.Turn, again.Overlay.Rendered = corpus.Proposed, 2, ""
	again.Overlay.ID = ok(again.Overlay.DeriveID())
	expect(t, "a second call in one phase", e.Called(again, nil, b.now), corpus.ErrConflict)
}

func TestPublishingAndSettlementChecks(t *testing.T) {
	b := newTable(t)
	r, e := b.round, b.engaged
	testkit.Must(t, r.Admit(e.Node, e.Participant, b.speech(*b.call(), "my view"), b.now))
	testkit.Must(t, errors.Join(r.BeginDraft(), r.EndDraft("the answer")))
	testkit.Must(t, r.Accept(r.Draft.Digest, 4))
	expect(t, "after the room changed", r.CanPublish(r.Draft.Digest, 5), corpus.ErrRoomMoved)
	testkit.Must(t, r.CanPublish(r.Draft.Digest, 4))
	testkit.Must(t, r.Publish(b.requester.Node, "a", nil, corpus.ApprovalShown, b.now))
	expect(t, "cancelling a published round", r.Cancel(), corpus.ErrClosed)

	testkit.Must(t, r.Settle(b.requester.Owner, b.now))
	deal := r.Panel[0].Deal
	cheaper := deal.Contract
	cheaper.Price--
	expect(t, "a contract below the bid", e.Countersign(b.agent, cheaper, deal.Draft), corpus.ErrBinding)
	testkit.Must(t, e.Countersign(b.agent, deal.Contract, deal.Draft))
	expect(t, "a receipt from another node", r.Countersigned(attestation.NewKey().Node(), e.Deal.Receipt), corpus.ErrBinding)
	testkit.Must(t, r.Countersigned(e.Node, e.Deal.Receipt))
	if got := r.Panel[0].Deal.State(); got != corpus.DealSettled || r.State() != corpus.StateSettled {
		t.Errorf("the deal is %s and the round %s", got, r.State())
	}
}
