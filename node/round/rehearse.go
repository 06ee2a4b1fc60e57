package round

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
)

// A rehearsal plays both sides of a trial in memory, by the rules of any round.
// It needs no bids, room or commits. Its clock stands still, so no phase is
// left out for lack of time.
type rehearsal struct {
	*corpus.Round
	trial   Trial
	key     *attestation.Key
	texts   map[attestation.Digest]string
	answers []Reply // by seat
	given   bool    // the answers are known already
}

// rehearse plays a trial. If its first phase's answers are given, they are not called for.
func (s *Requester) rehearse(t Trial, answers []Reply) (Tried, error) {
	now, owner := s.o.Now(), s.o.Identity.Owner.Participant()
	query, err := corpus.NewQuery(s.o.Identity, corpus.Problem{
		Correlation: t.Seed, Federation: owner, Text: t.Question, Method: t.Method, Topic: "general",
		Taxonomy: attestation.DigestOf(t.Seed), Candidates: len(t.Lineup.Panel), Timeout: time.Hour,
	}, now)
	if err != nil {
		return Tried{}, err
	}
	r := &rehearsal{
		Round: &corpus.Round{Query: query, Selected: now, Terms: corpus.Terms{Chair: string(t.Lineup.Chair)}},
		trial: t, key: s.o.Identity.Node, texts: map[attestation.Digest]string{}, answers: answers, given: answers != nil,
	}
	if !r.given {
		r.answers = make([]Reply, len(t.Lineup.Panel))
	}
	for i, sp := range t.Lineup.Panel {
		key, err := r.key.Derive(fmt.Sprint("trial seat ", i))
		if err != nil {
			return Tried{}, err
		}
		sp.Node, sp.Participant = s.self, key.Participant()
		r.Panel = append(r.Panel, corpus.Seat{Speaker: sp})
	}
	room := attestation.RoomID(fmt.Sprintf("room:%s:%.32s", attestation.Bare(owner), string(query.ID[len("query:"):])))
	if err := r.OpenRoom(room, owner, "passport:capability:trial", now); err != nil {
		return Tried{}, err
	}
	draft, err := r.play()
	return Tried{r.answers, draft, r.Spent()}, err
}

func (r *rehearsal) play() (Reply, error) {
	for r.Draft.Revision == 0 {
		if phase, uncalled, ok := r.Upcoming(r.Selected); ok {
			if err := r.hear(phase, uncalled); err != nil {
				return Reply{}, err
			}
			continue
		}
		if r.trial.Method.Votes() {
			return r.count()
		}
		if err := r.BeginDraft(); unanswered(err) {
			return Reply{Failure: corpus.ErrNoTurns.Message, Spent: r.Spent()}, nil
		} else if err != nil {
			return Reply{}, err
		}
		if failure, err := r.write(); failure != "" || err != nil {
			return Reply{Failure: failure, Spent: r.Spent()}, err
		}
	}
	return Reply{Text: r.Draft.Text, Spent: r.Spent()}, nil
}

// count returns a vote's result, and then hears those whom it did not need.
func (r *rehearsal) count() (Reply, error) {
	result := Reply{Text: string(r.Count().Choice), Spent: r.Spent()}
	var spare []*corpus.Seat
	for i := range r.Panel {
		if r.Spare(&r.Panel[i]) {
			spare = append(spare, &r.Panel[i])
		}
	}
	return result, r.hear(r.trial.Method.Phases[0], spare)
}

func (r *rehearsal) read(inputs []corpus.Input) (read []inquirium.Material) {
	for _, input := range inputs {
		read = append(read, material(input, []byte(r.texts[input.Digest])))
	}
	return read
}

// hear calls some panelists at once, and admits their turns.
func (r *rehearsal) hear(phase corpus.Phase, seats []*corpus.Seat) error {
	now, first := r.Selected, phase.Name == corpus.PhaseAnswer
	sides, duties, requests := make([]corpus.Engagement, len(seats)), make([]corpus.Duty, len(seats)), make([]inquirium.Request, len(seats))
	for i, seat := range seats {
		turn, err := r.CallOn(seat, phase, now)
		if err != nil {
			return err
		}
		sides[i] = corpus.Engagement{Speaker: seat.Speaker, Query: r.Query, Panel: r.Participants(), Assignment: seat.Assignment}
		sides[i].Invite.Value.Room, duties[i].Call = r.Policy.Room, turn.Call
		if err := cmp.Or(sides[i].DecideRole(true, true, now), sides[i].DecideOverlay(&duties[i], true, now)); err != nil {
			return err
		}
		if requests[i], err = turnRequest(r.Query, &duties[i]); err != nil {
			return err
		}
		requests[i].Material = r.read(turn.Inputs)
	}
	replies := make([]Reply, len(seats))
	var calls errgroup.Group
	for i, seat := range seats {
		calls.Go(func() (err error) {
			place := slices.Index(r.Participants(), seat.Participant)
			if first && r.given {
				replies[i] = r.answers[place]
				return nil
			}
			if replies[i], err = r.trial.Call(fmt.Sprint(phase.Name, " ", place), agent.Name(seat.Agent), requests[i]); first {
				r.answers[place] = replies[i]
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	for i, seat := range seats {
		if err := r.admit(seat, &sides[i], &duties[i], replies[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *rehearsal) admit(seat *corpus.Seat, side *corpus.Engagement, duty *corpus.Duty, reply Reply) error {
	if reply.Failure != "" {
		r.Excused(seat, duty.Overlay.Turn, corpus.Absence{Outcome: corpus.OutcomeFailed, Reason: reply.Failure}, reply.Spent)
		return nil
	}
	duty.Content, duty.Choice, duty.Spent = attestation.DigestOf(reply.Text), r.trial.Method.ReadChoice(reply.Text), reply.Spent
	r.texts[duty.Content] = reply.Text
	if err := side.Sign(r.key, duty, r.Selected); err != nil {
		return err
	}
	speech, err := duty.Speech(reply.Text)
	if err != nil {
		return err
	}
	return r.Admit(seat.Node, seat.Participant, speech, r.Selected)
}

// write makes the draft that has been begun, or says why the chair made none.
func (r *rehearsal) write() (failure string, _ error) {
	how := r.Drafting()
	w := writing{text: cmp.Or(how.Text, r.texts[how.Turn.Digest])}
	if how.Chair.Task != "" {
		w.asked = chairRequest(r.Query, how.Chair)
		w.asked.Material = r.read(r.Reading(how.Chair, nil))
		reply, err := r.trial.Call(fmt.Sprint("chair ", r.Chairing.Attempts), r.trial.Lineup.Chair, w.asked)
		if w.text, r.Chairing.Spent = reply.Text, r.Chairing.Spent.Plus(reply.Spent); reply.Failure != "" || err != nil {
			return "the chair made no draft: " + reply.Failure, err
		}
	}
	return "", w.record(r.Round)
}
