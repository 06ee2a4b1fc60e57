package round

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/permit/approval"
	"moot/node/room"
)

// ErrAwaitsReview refuses to send a turn that its owner has yet to approve.
var ErrAwaitsReview = refusal.New(refusal.Round, refusal.Conflict, "awaits-review",
	"the turn waits for the owner's approval", "read it with `moot inbox`, then `moot approve ID`")

// reason returns what may be told to a peer, or kept in an answer, of a failure.
func reason(err error) string { return text.Line(refusal.Public(err), 400) }

// SpentOn leaves out what the agent's budget only estimates.
func SpentOn(outcome agent.Outcome) corpus.Spent {
	c := outcome.Charge
	spent := corpus.Spent{Calls: int(c.Calls), Uncounted: c.Calls > 0 && !c.Counted, Unpriced: c.Calls > 0 && !c.Priced}
	if c.Counted {
		spent.Tokens = c.Tokens
	}
	if c.Priced {
		spent.Cost = c.Cost
	}
	return spent
}

func absence(err error) corpus.Absence {
	switch agent.EndingOf(err) {
	case agent.Interrupted:
		return corpus.Absence{Outcome: corpus.OutcomeInterrupted, Reason: "its node stopped while the agent was working"}
	case agent.Lost:
		return lostTurn
	default:
		return failed(err)
	}
}

// failed keeps which layer refused, and why, for a later diagnosis.
func failed(err error) corpus.Absence {
	refused := refusal.From(refusal.Round, err)
	return corpus.Absence{
		Outcome: corpus.OutcomeFailed, Reason: reason(err),
		Layer: refusal.Layer(text.Line(string(refused.Layer), 60)), Code: refusal.Code(text.Line(string(refused.Code), 60)),
	}
}

var lostTurn = corpus.Absence{Outcome: corpus.OutcomeLost, Reason: "its node restarted before the turn was sent"}

func (s *Provider) propose(tx *store.Tx, e *corpus.Engagement, duty *corpus.Duty) error {
	if err := e.Active(); err != nil {
		return err
	}
	effect, err := s.o.Agents.Propose(tx, bindingOf(e), agent.Proposal{Key: string(duty.Phase), Capability: agent.CapTurn, Digest: duty.Content})
	if duty.Effect = string(effect.ID); err != nil || !e.Review {
		return err
	}
	if err := post(tx, s.link, e.Query.Node, e.Query, inReviewFact, inReview{e.Query.ID, e.Participant, duty.Overlay.Turn}); err != nil {
		return err
	}
	return s.o.Inbox.File(tx, approval.Item{
		Kind: KindTurn, Subject: turnSubject(e, duty), Agent: e.Agent, Peer: s.peerOf(e.Query), Lapses: duty.Overlay.Expires,
		Summary: fmt.Sprintf("%s would send turn %d in %s's round", e.Agent, duty.Overlay.Turn, e.Requester),
	})
}

// Speak admits the turn that the agent proposed for an overlay, and sends it to
// the room. It returns when the requester has acknowledged it.
func (s *Provider) Speak(ctx context.Context, invite corpus.InviteID, overlay corpus.OverlayID) error {
	e, err := s.invitedTo(invite)
	if err != nil {
		return err
	}
	switch duty := e.Duty(overlay); {
	case duty == nil || duty.Content == "" && !duty.Done:
		return corpus.ErrOutOfOrder.Because("the agent has proposed no turn for that overlay").Then("accept the overlay, and wait for the agent")
	case duty.Done && duty.Digest.IsZero():
		return corpus.ErrClosed.Because("that turn was excused and will not be sent").Then("wait for the next query")
	case duty.Done, e.Ended && !duty.Digest.IsZero():
		return nil
	case e.Review && !duty.Approved:
		return ErrAwaitsReview
	}
	key := keyFor(e)
	return s.drivers.alone(ctx, string(key), string(overlay), func(ctx context.Context) error { return s.speak(ctx, key, overlay) })
}

func (s *Provider) speak(ctx context.Context, key engagementKey, overlay corpus.OverlayID) error {
	var message room.Message
	err := s.updateEngagement(key, func(tx *store.Tx, e *corpus.Engagement) (err error) {
		duty := e.Duty(overlay)
		if duty.Digest.IsZero() {
			if err := s.admit(tx, e, duty); err != nil {
				return err
			}
		}
		message, err = s.message(tx, e, duty)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.o.Rooms.Say(ctx, message); err != nil {
		return err
	}
	return s.updateEngagement(key, func(_ *store.Tx, e *corpus.Engagement) error {
		e.Duty(overlay).Done = true
		return nil
	})
}

// admit is the host's decision that the proposed turn may leave. The offer is
// the owner's consent, unless it asks for review.
func (s *Provider) admit(tx *store.Tx, e *corpus.Engagement, duty *corpus.Duty) error {
	effect := agent.EffectID(duty.Effect)
	if !e.Review {
		if err := s.o.Agents.Decide(tx, effect, true); err != nil {
			return err
		}
	}
	if err := s.o.Agents.Dispatch(tx, effect, duty.Content); err != nil {
		return err
	}
	return e.Sign(s.o.Identity.Node, duty, s.o.Now())
}

func (s *Provider) message(tx *store.Tx, e *corpus.Engagement, duty *corpus.Duty) (room.Message, error) {
	content, held := s.memory.get(e.Query.ID, duty.Content)
	if !held {
		return room.Message{}, agent.ErrLost
	}
	key, err := s.agentKey(tx, e)
	if err != nil {
		return room.Message{}, err
	}
	speech, err := duty.Speech(string(content))
	if err != nil {
		return room.Message{}, err
	}
	body, err := json.Marshal(speech)
	return room.Message{
		Room: e.Room(), From: key, Ref: room.MessageRef("room-message:" + speech.Turn.ID), Seq: uint64(duty.Overlay.Turn),
		Type: speechType, Content: string(body),
	}, err
}

// excuse tells the requester that a turn will not come, or without an overlay
// that none will.
func (s *Provider) excuse(key engagementKey, overlay corpus.OverlayID, why corpus.Absence) error {
	return s.updateEngagement(key, func(tx *store.Tx, e *corpus.Engagement) error { return s.excused(tx, e, e.Duty(overlay), why) })
}

func (s *Provider) excused(tx *store.Tx, e *corpus.Engagement, duty *corpus.Duty, why corpus.Absence) error {
	m := excuse{Query: e.Query.ID, Participant: e.Participant, Why: why}
	if duty == nil {
		e.Out = &why
	} else {
		duty.Done, duty.Excuse, m.Turn, m.Spent = true, &why, duty.Overlay.Turn, duty.Spent
		if err := s.o.Inbox.Withdraw(tx, KindTurn, turnSubject(e, duty)); err != nil {
			return err
		}
	}
	return post(tx, s.link, e.Query.Node, e.Query, excuseFact, m)
}

// overhear keeps a fellow panelist's turn, which saves fetching it for a later phase.
func (s *Provider) overhear(heard room.Heard, speech corpus.Speech) error {
	mine, err := store.Read(s.db, func(tx *store.Tx) ([]*corpus.Engagement, error) {
		return engagements.List(tx, keyOf(speech.Turn.Query, ""))
	})
	if err != nil || !slices.ContainsFunc(mine, func(e *corpus.Engagement) bool { return e.Room() == heard.Room }) {
		return err
	}
	return s.memory.overhear(speech.Turn.Query, heard.From, []byte(speech.Turn.Content))
}
