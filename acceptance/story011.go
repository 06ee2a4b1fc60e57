package acceptance

import (
	"reflect"
	"slices"
	"strings"

	"moot/acceptance/cluster"
	"moot/acceptance/demo"
	"moot/attestation"
	"moot/catalog"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/api/broker"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/federation"
	"moot/node/inquirium/notes"
	"moot/node/round"
)

func init() {
	stories = append(stories, Story{
		Name:    "story-011",
		Summary: "A round taken step by step, with restarts, refusals and replays",
		steps: func(stage *stage) []step {
			s := &story011{stage: stage}
			return []step{
				{"b hosts a directory, which a and c see endorsed by the signed root", s.hostDirectory},
				{"b and c publish offers under biology, while the root is away", s.publishOffers},
				{"a asks whether fish drink water; both bid, and b is cheaper and is selected", s.selectCheaper},
				{"a opens the room on the relay and invites b, who joins and is ready", s.openRoom},
				{"c gets no authority in the room, and is refused as a participant", s.refuseOutsider},
				{"a and b are killed; the invite and the binding are kept, and a stale cursor is refused", s.restartBound},
				{"b's agent proposes a turn, which is not sent without approval", s.proposeTurn},
				{"b's owner approves; a sees the turn through a broker watch", s.sendTurn},
				{"a accepts the chair's draft; no answer exists yet", s.acceptDraft},
				{"a is killed; the draft is kept", s.restartDrafted},
				{"a publishes, settles and marks the round satisfied", s.publish},
				{"every request is replayed, and nothing is duplicated", s.replay},
				{"the answer verifies offline, and covers fresh water and the sea", s.verify},
			}
		},
	})
}

const (
	biology = "biology"
	bPrice  = int64(2)
	cPrice  = int64(5)
)

// story011 is what the steps learn and pass on.
type story011 struct {
	*stage
	outsider attestation.ParticipantID // c's agent
	seat     round.PanelistView        // b's
	turn     api.TurnRef
	draft    api.DraftRef
	requests []func() // to replay
}

// once makes a call that the story will later replay.
func once[In, Out any](s *story011, n *cluster.Node, e api.Endpoint[In, Out], in In) Out {
	s.requests = append(s.requests, func() { call(s.stage, n, e, in) })
	return call(s.stage, n, e, in)
}

// awaitInvite waits for the round as b sees it.
func (s *story011) awaitInvite(what string, wanted func(round.InviteView) bool) round.InviteView {
	all := await(s.stage, s.B, api.ListInvites, what, func(all api.Invites) bool { return slices.ContainsFunc(all.Invites, wanted) })
	return only(s.stage, "invite", all.Invites)
}

func (s *story011) invite() string { return string(s.seat.Invite) }

func (s *story011) hostDirectory() {
	call(s.stage, s.A, api.AddDirectory, api.MemberName{Name: s.B.Name})
	for _, n := range []*cluster.Node{s.A, s.C} {
		endorsed := slices.ContainsFunc(bare(s.stage, n, api.GetStatus).Directories, func(d federation.DirectoryStatus) bool {
			return d.Node == s.B.Status.Node && d.Trust == attestation.Endorsed
		})
		s.check(endorsed, "%s does not see b as a %s directory", n.Name, attestation.Endorsed)
	}
}

// publishOffers stops the root, the only other directory, so that c can learn
// of b's offer through b's alone.
func (s *story011) publishOffers() {
	var pages []notes.Page
	s.try("read the notes", func() (err error) {
		pages, err = demo.BuiltIn()
		return err
	})
	offer := func(n *cluster.Node, terms api.NewOffer) catalog.Listing {
		s.try("add an agent on "+n.Name, func() error { return demo.AddReader(s.ctx, n, pages) })
		terms.Agent, terms.Topics = demo.Agent, []string{biology}
		return call(s.stage, n, api.PublishOffer, terms)
	}
	seesBoth := func(n *cluster.Node) {
		offers := call(s.stage, n, api.ListOffers, api.TopicQuery{Topic: biology}).Offers
		s.check(len(offers) == 2, "%s sees %d offers, not 2", n.Name, len(offers))
	}
	s.A.Kill()
	offer(s.B, api.NewOffer{Price: new(bPrice), Manual: true, Review: true})
	s.outsider = offer(s.C, api.NewOffer{Price: new(cPrice)}).Participant
	seesBoth(s.C)
	s.restart(s.A)
	seesBoth(s.A)
	s.check(bare(s.stage, s.B, api.ListTopics).Digest == bare(s.stage, s.C, api.ListTopics).Digest, "b and c have different taxonomies")
}

func (s *story011) selectCheaper() {
	v := once(s, s.A, api.CreateQuery, round.Request{
		Key: "story-011", Question: demo.Question, Panel: 1, MaxPrice: new(cPrice), BidWindowMS: patience.Milliseconds(),
	})
	s.id = string(v.Query)
	s.check(v.Topic == biology, "the question was filed under %q", v.Topic)
	bids := map[string]int64{}
	for _, bid := range once(s, s.A, api.DispatchQuery, api.QueryRef{Query: v.Query}).Bids {
		s.check(bid.State == corpus.CandidateBidReceived, "%s is %s: %s", bid.Provider, bid.State, bid.Reason)
		bids[bid.Provider] = bid.Price
	}
	s.check(bids[s.B.Name] == bPrice && bids[s.C.Name] == cPrice, "the bids are %v", bids)
	selected := only(s.stage, "panelist", once(s, s.A, api.SelectPanel.At(s.id), round.Selection{}).Panel)
	s.check(selected.Provider == s.B.Name, "%s was selected", selected.Provider)
}

func (s *story011) openRoom() {
	once(s, s.A, api.OpenRoom.At(s.id), api.None{})
	v := once(s, s.A, api.ActivateRelay.At(s.id), api.None{})
	s.check(v.Relay == s.Relay.URL && v.Epoch == 1, "the room is on %q in epoch %d", v.Relay, v.Epoch)
	s.seat = only(s.stage, "panelist", once(s, s.A, api.InvitePanel.At(s.id), api.None{}).Panel)
	s.check(!s.awaitInvite("the invite", func(v round.InviteView) bool { return v.Invite == s.seat.Invite }).Joined, "b joined by itself")
	once(s, s.B, api.JoinRoom.At(s.invite()), api.None{})
	once(s, s.B, api.ReadyInRoom.At(s.invite()), api.None{})
	s.check(only(s.stage, "panelist", s.view().Panel).Ready, "a does not see b as ready")
}

func (s *story011) refuseOutsider() {
	s.check(len(bare(s.stage, s.C, api.ListInvites).Invites) == 0, "c has an invite")
	facts := 0
	for _, r := range bare(s.stage, s.A, api.GetRecords.At(s.id)).Records {
		if r.Schema == "agora-record.v1" || r.Schema == "corpus-reasoning-room-policy.v1" {
			facts++
			s.check(!strings.Contains(string(r.Record), string(s.outsider)), "a %s of the room names c's agent", r.Schema)
		}
	}
	s.check(facts > 1, "the room has no records")
	refused(s.stage, s.C, api.JoinRoom.At(s.invite()), api.None{}, corpus.ErrUnknown)
	refused(s.stage, s.A, api.ProposeRole.At(s.id), round.RoleProposal{Participant: s.outsider, Role: corpus.RoleReviewer}, corpus.ErrBinding)
}

// watchFromNow returns a watch for the next change of a's round.
func (s *story011) watchFromNow() api.WatchQuery {
	watch := api.WatchQuery{Topics: "round/" + s.id, WaitMS: api.Count(patience.Milliseconds())}
	watch.Cursor = call(s.stage, s.A, api.Watch, watch).Cursor
	return watch
}

// restartBound shows that the binding was made once. That it still serves shows
// in the next step: an agent without one is not called.
func (s *story011) restartBound() {
	stale := s.watchFromNow()
	s.restart(s.A, s.B)
	seat := only(s.stage, "panelist", s.view().Panel)
	s.check(seat.Invite == s.seat.Invite && seat.Ready, "a's view of b changed to %+v", seat)
	kept := only(s.stage, "invite", bare(s.stage, s.B, api.ListInvites).Invites)
	s.check(kept.Invite == s.seat.Invite && kept.Joined && kept.Ready, "b's invite changed to %+v", kept)
	s.check(len(s.traced(s.B, demo.Agent, agent.EventBound)) == 1, "b's agent was not bound exactly once")
	refused(s.stage, s.A, api.Watch, stale, broker.ErrCursor)
}

func (s *story011) proposeTurn() {
	accept := api.Decision{Status: string(corpus.Accepted)}
	role := once(s, s.A, api.ProposeRole.At(s.id), round.RoleProposal{Participant: s.seat.Participant, Role: corpus.RoleImplementer}).ID
	s.awaitInvite("the role", func(v round.InviteView) bool { return v.Assignment == role })
	refused(s.stage, s.C, api.DecideRole.At(s.id, string(role)), accept, corpus.ErrUnknown)
	once(s, s.B, api.DecideRole.At(s.id, string(role)), accept)
	s.awaitView("b's consent to the role", func(v round.View) bool { return v.Panel[0].RoleStatus == corpus.Accepted })

	s.turn.Overlay = once(s, s.A, api.ProposeOverlay.At(s.id), round.OverlayProposal{
		Assignment: role, Kind: corpus.OverlayTask, Text: "Answer for fresh water and for the sea.",
	}).ID
	s.awaitInvite("the overlay", func(v round.InviteView) bool { return len(v.Turns) > 0 })
	once(s, s.B, api.DecideOverlay.At(s.id, string(s.turn.Overlay)), accept)
	s.awaitInvite("the agent's turn", func(v round.InviteView) bool { return v.Turns[0].Digest != "" })
	refused(s.stage, s.B, api.SendTurn.At(s.invite()), s.turn, round.ErrAwaitsReview)
	v := s.awaitView("b's consent to the overlay", func(v round.View) bool { return v.Turns[0].OverlayStatus == corpus.Accepted })
	s.check(only(s.stage, "turn", v.Turns).Digest == "", "the turn reached a without approval")
}

func (s *story011) sendTurn() {
	watch := s.watchFromNow()
	item := only(s.stage, "inbox item", bare(s.stage, s.B, api.GetInbox).Items)
	s.check(item.Kind == round.KindTurn && item.Detail != "", "b's inbox does not show the turn")
	bare(s.stage, s.B, api.Approve.At(string(item.ID)))
	once(s, s.B, api.SendTurn.At(s.invite()), s.turn)
	s.check(len(call(s.stage, s.A, api.Watch, watch).Changed) > 0, "the watch reported no change")
	s.check(only(s.stage, "turn", s.view().Turns).Text == item.Detail, "a does not have the text that was approved")
}

func (s *story011) acceptDraft() {
	s.draft.Digest = once(s, s.A, api.DraftAnswer.At(s.id), api.None{}).Digest
	once(s, s.A, api.AcceptDraft.At(s.id), s.draft)
	s.checkUnpublished()
}

func (s *story011) checkUnpublished() {
	v := s.view()
	s.check(v.State == corpus.StateDraft && v.Accepted && !v.Published, "the round is %s, accepted: %t", v.State, v.Accepted)
	s.check(attestation.DigestOf(v.Answer) == s.draft.Digest && v.Revision == 1, "the draft is not the one that was accepted")
	refused(s.stage, s.A, api.GetBundle.At(s.id), api.None{}, corpus.ErrOutOfOrder)
}

func (s *story011) restartDrafted() {
	s.restart(s.A)
	s.checkUnpublished()
}

func (s *story011) publish() {
	once(s, s.A, api.PublishDraft.At(s.id), s.draft)
	once(s, s.A, api.Settle.At(s.id), api.None{})
	v := s.awaitView("b's signature on the receipt", func(v round.View) bool { return v.Panel[0].Settlement == corpus.DealSettled })
	s.check(v.State == corpus.StateSettled, "the round is %s before anyone said it was satisfied", v.State)
	v = once(s, s.A, api.Satisfy.At(s.id), api.None{})
	s.check(v.State == corpus.StateSatisfied, "the round is %s", v.State)
}

func (s *story011) replay() {
	before := bare(s.stage, s.A, api.GetRecords.At(s.id))
	for _, request := range s.requests {
		request()
	}
	s.check(reflect.DeepEqual(before, bare(s.stage, s.A, api.GetRecords.At(s.id))), "the round's records changed")
	only(s.stage, "round", bare(s.stage, s.A, api.ListRounds).Rounds)
	calls := bare(s.stage, s.B, api.ShowAgent.At(string(demo.Agent))).Spent.Calls
	s.check(calls == 1, "b's agent was called %d times", calls)
	paid := only(s.stage, "contract on a", bare(s.stage, s.A, api.GetLedger).Entries)
	earned := only(s.stage, "contract on b", bare(s.stage, s.B, api.GetLedger).Entries)
	s.check(paid.Price == bPrice && paid.Receipt.Digest() == earned.Receipt.Digest(), "a and b hold different receipts")
	s.check(len(bare(s.stage, s.C, api.GetLedger).Entries) == 0, "c has a contract")
}

func (s *story011) verify() {
	raw := bare(s.stage, s.A, api.GetBundle.At(s.id))
	var report bundle.Report
	s.try("verify the bundle", func() (err error) {
		report, err = bundle.Verify(raw, bundle.Options{Federation: s.A.Status.Federation})
		return err
	})
	only(s.stage, "signed turn", report.Turns)
	s.check(attestation.DigestOf(report.Answer) == s.draft.Digest, "the answer is not the draft that was accepted")
	for _, fact := range []string{"hardly drink", "osmosis", "excrete the salt"} {
		s.check(strings.Contains(report.Answer, fact), "the answer does not say %q", fact)
	}
}
