package round

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/inquirium"
)

// minChairTime is the least that the chair gets, however late the turns came.
const minChairTime = time.Minute

const blindNotice = "\n\n[the chair could not see the attached images, and relied on the panel for them]"

func chairBinding(r *corpus.Round) agent.BindingID {
	return agent.BindingID(fmt.Sprintf("%s/chair/%d", r.Query.ID, r.Chairing.Attempts))
}

// Draft has the chair write the answer from the turns, unless its draft is
// current. A chair that fails leaves the round stalled, with its turns kept.
func (s *Requester) Draft(ctx context.Context, id corpus.QueryID) error {
	done := func(r *corpus.Round) bool { return r.DraftIsCurrent() || !r.Answer.IsZero() }
	if r, err := s.round(id); err != nil || done(r) {
		return err
	}
	return s.drivers.alone(ctx, string(id), "draft", func(ctx context.Context) error {
		var begun *corpus.Round
		err := s.update(id, func(tx *store.Tx, r *corpus.Round) error {
			if done(r) {
				return nil
			}
			begun = r
			return s.beginDraft(tx, r)
		})
		if err != nil || begun == nil {
			return err
		}
		text, lost, failure := s.runChair(ctx, begun)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return s.update(id, func(_ *store.Tx, r *corpus.Round) error {
			for _, turn := range r.Turns {
				if slices.Contains(lost, turn.Digest.Value.Content) {
					r.Drop(r.Seat(turn.Speaker()), corpus.Absence{
						Outcome: corpus.OutcomeLost,
						Reason:  fmt.Sprintf("no node still held the text of turn %d, so the chair did not read it", turn.Overlay.Turn),
					})
				}
			}
			if failure != nil {
				r.Chairing.Failure = stalled(r, failure)
				return nil
			}
			return r.EndDraft(text)
		})
	})
}

func stalled(r *corpus.Round, failure error) *refusal.Refusal {
	cause := refusal.From(refusal.Agent, failure)
	if unfit := attachment.Explain(r.Attachments, cause.Code, cause.Message); unfit != nil {
		cause = cause.Because("%s", unfit.Message).Then("%s", unfit.Next)
	}
	return cause.Because("the chair %s made no draft: %s", r.Terms.Chair, cause.Message).
		Then("%s; the turns are kept, and `moot round say %s \"try again\"` calls the chair once more", cause.Next, r.Query.ID)
}

// beginDraft binds the chair afresh for each call, since a draft may be revised
// long after the round's deadline.
func (s *Requester) beginDraft(tx *store.Tx, r *corpus.Round) error {
	if r.Chairing.Attempts > 0 {
		if err := s.o.Agents.Release(tx, chairBinding(r)); err != nil {
			return err
		}
	}
	if err := r.BeginDraft(); err != nil {
		return err
	}
	policy, err := r.Policy.DeriveDigest()
	if err != nil {
		return err
	}
	err = s.o.Agents.Bind(tx, agent.Binding{
		ID: chairBinding(r), Agent: agent.Name(r.Terms.Chair), Consumer: agent.ChairConsumer, Room: r.Policy.Room,
		Attestation: policy, Grants: []agent.Capability{agent.CapInfer, agent.CapDraft}, Expires: s.o.Now().Add(s.chairTime(r)),
		Observation: s.chairObservation(r),
	})
	if refusal.Final(err) { // a chair that was removed or disabled; runChair reports it
		return nil
	}
	return err
}

func (s *Requester) chairTime(r *corpus.Round) time.Duration {
	whole := r.Query.Deadline.Sub(r.Query.Created)
	if r.Draft.Revision > 0 || r.Chairing.Attempts > 1 {
		return whole
	}
	return max(r.Query.Deadline.Sub(s.o.Now()), min(whole, minChairTime))
}

// runChair returns the chair's text, and the turns that it could not be shown.
func (s *Requester) runChair(ctx context.Context, r *corpus.Round) (text string, lost []attestation.Digest, err error) {
	if err := s.db.View(func(tx *store.Tx) error { return s.o.Agents.Available(tx, agent.Name(r.Terms.Chair), "") }); err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.chairTime(r))
	defer cancel()
	req := inquirium.Request{Purpose: inquirium.Draft, Question: r.Query.Text(), MaxChars: corpus.MaxAnswerChars}
	var notice string
	// The built-in chair only quotes the turns.
	if attachment.NeedOf(r.Attachments).Images && agent.Name(r.Terms.Chair) != agent.Chair {
		req.MaxChars -= len(blindNotice)
		req.Blind = func() bool { notice = blindNotice; return true }
	}
	if r.Draft.Revision > 0 {
		earlier := strings.TrimSuffix(r.Draft.Text, blindNotice)
		req.Material = append(req.Material, inquirium.Material{Kind: inquirium.EarlierAnswer, Label: "your earlier draft", Content: []byte(earlier)})
	}
	readable := r.Draft.Revision > 0
	for _, input := range r.Reading(corpus.PhaseAnswer, corpus.PhaseCritique) {
		content, err := s.content(ctx, r, input)
		switch {
		case err == nil:
			req.Material = append(req.Material, material(input, content))
			readable = readable || input.Kind == corpus.InputTurn
		case !errors.Is(err, ErrContentLost):
			return "", nil, err
		case r.Draft.Revision > 0: // the earlier draft has taken it in
		case input.Kind == corpus.InputTurn:
			lost = append(lost, input.Digest)
		default:
			return "", nil, err
		}
	}
	if !readable {
		return "", lost, ErrContentLost.Because("no node still holds the text of any turn")
	}
	if r.Terms.Verbatim && r.Draft.Revision == 0 {
		turn := slices.IndexFunc(req.Material, func(m inquirium.Material) bool { return m.Kind == inquirium.Turn })
		return string(req.Material[turn].Content), lost, nil
	}
	look := s.look(s.chairObservation(r), attestation.ParticipantID(r.Policy.Chair), r.Policy.Room)
	outcome, err := s.o.Agents.Do(ctx, agent.Job{
		Origin: answerOrigin(r), Permit: s.o.Permit, Task: agent.RoundTurn{Binding: chairBinding(r), Step: "draft", Request: req, Look: look},
	})
	return outcome.Text + notice, lost, err
}

func material(input corpus.Input, content []byte) inquirium.Material {
	kind := map[corpus.InputKind]inquirium.Kind{
		corpus.InputAttachment: inquirium.Attachment, corpus.InputEarlier: inquirium.EarlierAnswer,
		corpus.InputRemark: inquirium.Remark, corpus.InputTurn: inquirium.Turn,
	}[input.Kind]
	return inquirium.Material{Kind: kind, Label: input.Label, Content: content}
}
