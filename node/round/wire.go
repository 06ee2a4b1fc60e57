package round

import (
	"context"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/link"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/permit/approval"
	"moot/node/room"
)

// What the two sides of a round say to each other over the peer link.
var (
	queryRoute = link.Route[inquiry, bids]("corpus/query")
	fetchRoute = link.Route[fetch, link.Bytes]("corpus/content")
	toolRoute  = link.Route[toolUse, toolResult]("corpus/tool")
	liveRoute  = link.Route[unfinished, struct{}]("corpus/live")

	// From the requester.
	inviteFact = link.Fact[invitation]("corpus/invite")
	roleFact   = link.Fact[corpus.Assignment]("corpus/role")
	callFact   = link.Fact[calling]("corpus/call")
	settleFact = link.Fact[settlement]("corpus/settle")
	endFact    = link.Fact[ending]("corpus/end")

	// From a provider.
	roleDecidedFact    = link.Fact[corpus.Assignment]("corpus/role-decided")
	overlayDecidedFact = link.Fact[corpus.Overlay]("corpus/overlay-decided")
	inReviewFact       = link.Fact[inReview]("corpus/in-review")
	excuseFact         = link.Fact[excuse]("corpus/excuse")
	receiptFact        = link.Fact[attestation.Signed[corpus.Receipt]]("corpus/receipt")
)

// speechType is the content type of a turn in the room.
const speechType = "application/vnd.moot.turn+json"

type inquiry struct {
	Query  corpus.Query    `json:"query"`
	Need   attachment.Need `json:"need,omitzero"`
	Agents []string        `json:"agents" minItems:"1" maxItems:"64" minLength:"1" maxLength:"128"` // once for each seat
}

// bids holds one bid for each agent asked, in order.
type bids struct {
	Bids []attestation.Signed[corpus.Bid] `json:"bids" maxItems:"64"`
}

const maxInvitationFacts = 32

type invitation struct {
	Invite   attestation.Signed[corpus.Invite] `json:"invite"`
	Panel    []attestation.ParticipantID       `json:"panel" minItems:"1" maxItems:"16" uniqueItems:"true"`
	Terminal *corpus.Terminal                  `json:"terminal,omitzero"`
	Facts    []attestation.Signed[room.Record] `json:"facts,omitzero" maxItems:"32"` // the room's, which saves asking for them
}

type calling struct {
	corpus.Call
	Role *corpus.Assignment `json:"role,omitzero"` // proposed with it
}

type unfinished struct {
	Query       corpus.QueryID            `json:"query"`
	Participant attestation.ParticipantID `json:"participant"`
	Turn        int                       `json:"turn" minimum:"1"`
	agent.SoFar
}

type settlement struct {
	Contract corpus.Contract     `json:"contract"`
	Receipt  corpus.ReceiptDraft `json:"receipt"`
}

type ending struct {
	Query       corpus.QueryID            `json:"query"`
	Participant attestation.ParticipantID `json:"participant"`
	// Why is set if the panelist was dropped. A step that its node refused was
	// rolled back there, so this is how that node comes to keep the refusal.
	Why *corpus.Absence `json:"why,omitzero"`
}

// inReview says that a turn is written, and waits for its owner's approval.
type inReview struct {
	Query       corpus.QueryID            `json:"query"`
	Participant attestation.ParticipantID `json:"participant"`
	Turn        int                       `json:"turn" minimum:"1"`
}

type excuse struct {
	Query       corpus.QueryID            `json:"query"`
	Participant attestation.ParticipantID `json:"participant"`
	Turn        int                       `json:"turn" minimum:"0"`
	Why         corpus.Absence            `json:"why"`
	Spent       corpus.Spent              `json:"spent,omitzero"`
}

// post queues a fact in the round's lane, until the round's room would end.
func post[T any](tx *store.Tx, l *link.Link, to attestation.NodeID, q corpus.Query, fact link.Fact[T], body T) error {
	return link.Send(tx, l, to, fact, body, link.Post{Lane: string(q.ID), Expires: q.Expires()})
}

func participantOf(subject attestation.Subject) attestation.ParticipantID {
	return attestation.ParticipantID(subject.Ref())
}

// fromRequester applies a transition to an engagement whose requester sent it.
func fromRequester(tx *store.Tx, from attestation.NodeID, key engagementKey, transition func(*corpus.Engagement) error) error {
	return engage(tx, key, func(e *corpus.Engagement) error {
		if e.Query.Node != from {
			return corpus.ErrBinding.Because("only the round's requester may send this")
		}
		return transition(e)
	})
}

func (s *Service) listen() {
	link.Handle(s.link, fetchRoute, s.serveContent)
	s.o.Rooms.Hear(speechType, func(_ context.Context, heard room.Heard) error {
		speech, err := shape.Decode[corpus.Speech]([]byte(heard.Content))
		if err != nil {
			return err
		}
		if heard.Room != speech.Turn.Room {
			return corpus.ErrBinding.Because("the turn is for another room")
		}
		if heard.Authority {
			return s.Requester.hear(heard, speech)
		}
		return s.Provider.overhear(heard, speech)
	})
}

func (s *Provider) listen() {
	s.o.Inbox.Register(KindTurn, approval.Handler{Detail: s.turnText, Question: s.turnQuestion, Decide: s.decideTurn})
	link.Handle(s.link, queryRoute, s.bidder.bid)
	link.Receive(s.link, inviteFact, func(tx *store.Tx, from attestation.NodeID, m invitation) error {
		key := keyOf(m.Invite.Value.Query, participantOf(m.Invite.Value.Subject))
		return fromRequester(tx, from, key, func(e *corpus.Engagement) error { return s.invited(tx, key, e, m) })
	})
	link.Receive(s.link, roleFact, func(tx *store.Tx, from attestation.NodeID, a corpus.Assignment) error {
		return fromRequester(tx, from, keyOf(a.Query, participantOf(a.Participant)), func(e *corpus.Engagement) error {
			return e.RoleProposed(a, s.o.Now())
		})
	})
	link.Receive(s.link, callFact, func(tx *store.Tx, from attestation.NodeID, m calling) error {
		return fromRequester(tx, from, keyOf(m.Overlay.Query, m.Speaker()), func(e *corpus.Engagement) error {
			return e.Called(m.Call, m.Role, s.o.Now())
		})
	})
	link.Receive(s.link, settleFact, func(tx *store.Tx, from attestation.NodeID, m settlement) error {
		return fromRequester(tx, from, keyOf(m.Contract.Query, m.Contract.Responder), func(e *corpus.Engagement) error {
			return s.countersign(tx, e, m)
		})
	})
	link.Receive(s.link, endFact, func(tx *store.Tx, from attestation.NodeID, m ending) error {
		return fromRequester(tx, from, keyOf(m.Query, m.Participant), func(e *corpus.Engagement) error {
			// A spare may have been finding its way into the room as that closed.
			if e.Active() == nil || m.Why != nil && m.Why.Outcome == corpus.OutcomeSpare {
				e.Out = m.Why
			}
			return s.end(tx, e)
		})
	})
}

func (s *Requester) listen() {
	link.Handle(s.link, liveRoute, s.hearLive)
	link.Handle(s.link, toolRoute, s.serveTool)
	s.o.Inbox.Register(KindPanel, approval.Handler{Decide: s.decidePanel})
	s.o.Inbox.Register(KindPublish, approval.Handler{Detail: draftText, Decide: s.decideDraft})
	link.Receive(s.link, roleDecidedFact, func(tx *store.Tx, from attestation.NodeID, a corpus.Assignment) error {
		return s.change(tx, a.Query, func(r *corpus.Round) error { return r.RoleDecided(from, a) })
	})
	link.Receive(s.link, overlayDecidedFact, func(tx *store.Tx, from attestation.NodeID, o corpus.Overlay) error {
		return s.change(tx, o.Query, func(r *corpus.Round) error {
			_, err := r.OverlayDecided(from, o)
			return err
		})
	})
	link.Receive(s.link, inReviewFact, func(tx *store.Tx, from attestation.NodeID, m inReview) error {
		return s.change(tx, m.Query, func(r *corpus.Round) error {
			seat, err := r.SeatFrom(from, m.Participant)
			if err == nil && owes(r, seat, m.Turn) {
				r.Pending(seat).InReview = true
			}
			return err
		})
	})
	link.Receive(s.link, excuseFact, func(tx *store.Tx, from attestation.NodeID, m excuse) error {
		return s.change(tx, m.Query, func(r *corpus.Round) error {
			seat, err := r.SeatFrom(from, m.Participant)
			if err == nil {
				r.Excused(seat, m.Turn, m.Why, m.Spent)
			}
			return err
		})
	})
	link.Receive(s.link, receiptFact, func(tx *store.Tx, from attestation.NodeID, receipt attestation.Signed[corpus.Receipt]) error {
		return s.change(tx, receipt.Value.Query, func(r *corpus.Round) error { return r.Countersigned(from, receipt) })
	})

	link.Undelivered(s.link, inviteFact, func(tx *store.Tx, _ attestation.NodeID, m invitation, cause error) error {
		return s.refusedBy(tx, m.Invite.Value.Query, participantOf(m.Invite.Value.Subject), cause)
	})
	link.Undelivered(s.link, roleFact, func(tx *store.Tx, _ attestation.NodeID, a corpus.Assignment, cause error) error {
		return s.refusedBy(tx, a.Query, participantOf(a.Participant), cause)
	})
	link.Undelivered(s.link, callFact, func(tx *store.Tx, _ attestation.NodeID, m calling, cause error) error {
		return s.refusedBy(tx, m.Overlay.Query, m.Speaker(), cause)
	})
	link.Undelivered(s.link, settleFact, func(tx *store.Tx, _ attestation.NodeID, m settlement, cause error) error {
		return s.change(tx, m.Contract.Query, func(r *corpus.Round) error {
			r.Seat(m.Contract.Responder).Deal.Failure = reason(cause)
			return nil
		})
	})
}

// refusedBy drops a panelist whose node would not take a step of the round.
func (s *Requester) refusedBy(tx *store.Tx, id corpus.QueryID, participant attestation.ParticipantID, cause error) error {
	return s.change(tx, id, func(r *corpus.Round) error {
		if seat := r.Seat(participant); r.Awaited(seat) {
			r.Drop(seat, failed(cause))
		}
		return nil
	})
}
