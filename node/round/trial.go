package round

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
)

// A Lineup is who sits in a series of trials.
type Lineup struct {
	Panel    []corpus.Speaker
	Chair    agent.Name
	Method   corpus.MethodName // for a question without choices
	Lent     []string          // those on the panel who are colleagues' agents
	Readers  []string          // they, and those who lend their models to the others and the chair
	Self     attestation.NodeID
	maxPrice int64
}

// Lineup resolves the panel, chair, method and price of a request, as a round would.
func (s *Requester) Lineup(ctx context.Context, req Request) (Lineup, error) {
	req.Key, req.Question, req.Drive = "lineup", "Who sits?", true
	r, err := s.plan(ctx, req)
	if err != nil {
		return Lineup{}, err
	}
	l := Lineup{Chair: agent.Name(r.Terms.Chair), Method: r.Query.Method().Name, Lent: r.Others(r.Candidates), Self: s.self, maxPrice: r.Query.MaxPrice}
	for _, outsider := range r.Outsiders(r.Candidates) {
		l.Readers = append(l.Readers, outsider.Name())
	}
	return l, s.db.View(func(tx *store.Tx) error {
		for _, c := range r.Candidates {
			l.Panel = append(l.Panel, c.Speaker)
			if offer, _, err := s.o.Federation.Catalog.Offered(tx, c.Node, c.Agent); err != nil {
				return err
			} else if c.Node != s.self && offer.Price > l.maxPrice {
				return corpus.ErrNoBids.Because("the price of %s is %d, and %d is allowed", c.Name(), offer.Price, l.maxPrice).Then("add --max-price %d", offer.Price)
			}
		}
		return nil
	})
}

// A Trial is a round that measures its panel. Everyone answers, and nothing is
// published or kept.
type Trial struct {
	Lineup   Lineup
	Seed     string // trials with one seed number their panelists alike
	Question string
	Method   corpus.Method
	// Call has one of this node's agents reply. Step is unique within the trial.
	Call func(step string, name agent.Name, req inquirium.Request) (Reply, error)
}

// A Reply is what a call gave, or why it gave nothing.
type Reply struct {
	Text    string       `json:"text,omitzero"`
	Failure string       `json:"failure,omitzero"`
	Spent   corpus.Spent `json:"spent"`
}

// Tried is what came of a trial.
type Tried struct {
	Answers []Reply      `json:"answers"` // by seat
	Draft   Reply        `json:"draft"`   // of a vote, the letter; with what the method needed, which may be less than all
	Spent   corpus.Spent `json:"spent"`   // by all
}

// ErrTrial stops a trial that says nothing about its panel.
var ErrTrial = refusal.New(refusal.Round, refusal.Conflict, "trial-stopped",
	"a panelist could not take part", "see to that")

// ownFault reports whether a failure is the model's answer to this question. Any
// other, such as a spent budget or a server that is away, would fail the next too.
func ownFault(code refusal.Code) bool {
	return slices.Contains([]inquirium.Class{
		inquirium.ContextTooLarge, inquirium.Declined, inquirium.Crashed, inquirium.Incomplete,
		inquirium.TokenLimit, inquirium.Empty, inquirium.Malformed, inquirium.Timeout,
	}, inquirium.Class(code))
}

// ReplyOf makes a reply of a job's end. It returns an error that is not the model's own fault.
func ReplyOf(outcome agent.Outcome, err error) (Reply, error) {
	switch {
	case err == nil:
		return Reply{Text: outcome.Text, Spent: SpentOn(outcome)}, nil
	case ownFault(refusal.From(refusal.Agent, err).Code) && !agent.CutByBudget(err):
		return Reply{Failure: agent.Reason(err), Spent: SpentOn(outcome)}, nil
	}
	return Reply{}, err
}

// Try holds a trial. With a colleague's agent that takes a real round, which ctx can end.
func (s *Requester) Try(ctx context.Context, t Trial) (Tried, error) {
	if len(t.Lineup.Lent) == 0 {
		return s.rehearse(t, nil)
	}
	tried, err := s.tryForReal(ctx, t)
	if err != nil || !t.Method.Votes() {
		return tried, err
	}
	return s.rehearse(t, tried.Answers) // which finds how few of them the vote needed
}

func (s *Requester) tryForReal(ctx context.Context, t Trial) (_ Tried, err error) {
	req := Request{
		Key: attestation.Nonce(), Question: t.Question, Method: t.Method.Name, Choices: t.Method.Choices,
		Quorum: len(t.Lineup.Panel), MaxPrice: &t.Lineup.maxPrice, Drive: true, Origin: &agent.Origin{}, trial: true,
	}
	if t.Method.Chaired() {
		req.Chair = string(t.Lineup.Chair)
	}
	for _, sp := range t.Lineup.Panel {
		req.With = append(req.With, sp.Name())
	}
	defer s.memory.hold(s.IDFor(req.Key), s.self)()
	id, err := s.Create(ctx, req)
	if err != nil {
		return Tried{}, err
	}
	defer func() { err = cmp.Or(err, s.db.Update(func(tx *store.Tx) error { return s.dropTrial(tx, id) })) }()
	var r *corpus.Round
	if err := s.db.Until(ctx, func(tx *store.Tx) (_ bool, err error) {
		r, err = loadRound(tx, id)
		return err == nil && (r.Closed() || r.DraftIsCurrent() || r.Chairing.Failure != nil), err
	}, rounds.Row(id)); err != nil {
		return Tried{}, err
	}
	return s.tried(r)
}

func (s *Requester) tried(r *corpus.Round) (Tried, error) {
	tried := Tried{Draft: Reply{Text: r.Draft.Text, Spent: r.Spent()}, Spent: r.Spent()}
	for i := range r.Panel {
		seat, answer := &r.Panel[i], Reply{}
		turn := r.TurnOf(seat, corpus.PhaseAnswer)
		if out := seat.Out; out != nil {
			if slow := turn != nil && turn.Overlay.Status == corpus.Accepted && (out.Outcome == corpus.OutcomeSilent || out.Outcome == corpus.OutcomeLate); !slow && !ownFault(out.Code) {
				return Tried{}, ErrTrial.Because("%s is out (%s)", seat.Label(), out)
			}
			answer.Failure = out.Reason
		}
		if turn == nil {
			return Tried{}, cmp.Or(r.Failure, corpus.ErrClosed)
		}
		if answer.Spent = *cmp.Or(turn.Spent, &corpus.Spent{Calls: 1, Uncounted: true, Unpriced: true}); turn.Spoken() {
			content, _ := s.held(r, turn.Digest.Value.Content)
			answer.Text, answer.Failure = string(content), ""
		}
		tried.Answers = append(tried.Answers, answer)
	}
	switch failure := cmp.Or(r.Failure, r.Chairing.Failure); {
	case r.Cancelled:
		return Tried{}, corpus.ErrClosed
	case failure == nil:
	case ownFault(failure.Code), unanswered(failure):
		tried.Draft.Failure = failure.Message
	default:
		return Tried{}, failure.Then("see to that")
	}
	return tried, nil
}

// unanswered reports whether a round has no draft for want of anything to make one of.
func unanswered(err error) bool {
	return errors.Is(err, corpus.ErrNoTurns) || errors.Is(err, corpus.ErrNoChoice)
}

// dropTrial ends a trial's round and deletes it. Its room stays for a while, to tell its members of the end.
func (s *Requester) dropTrial(tx *store.Tx, id corpus.QueryID) error {
	err := s.change(tx, id, func(r *corpus.Round) (err error) {
		if !r.Closed() {
			err = r.Cancel()
		}
		if r.Policy.Room == "" {
			return err
		}
		return errors.Join(err, trialRooms.Add(tx, s.pruneAt(r.Query), r.Policy.Room))
	})
	return errors.Join(err, rounds.Delete(tx, id))
}

// dropTrials ends those that the node's last run left open. Nobody waits for them.
func (s *Requester) dropTrials(ctx context.Context) error {
	return openRounds.Purge(ctx, s.db, "", func(tx *store.Tx, id corpus.QueryID, _ bool) (bool, error) {
		if r, found, err := rounds.Get(tx, id); !found || !r.Terms.Trial {
			return false, err
		}
		return false, s.dropTrial(tx, id)
	})
}
