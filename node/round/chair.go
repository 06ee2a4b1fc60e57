package round

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/inquirium"
	"moot/node/round/review"
)

// minChairTime is the least that the chair gets, however late the turns came.
const minChairTime = time.Minute

const blindNotice = "\n\n[the chair could not see the attached images, and relied on the panel for them]"

func chairBinding(r *corpus.Round) agent.BindingID {
	return agent.BindingID(fmt.Sprintf("%s/chair/%d", r.Query.ID, r.Chairing.Attempts))
}

// Draft makes the answer from the turns, unless the draft is current. A chair
// that fails leaves the turns as they are, and an earlier draft too.
func (s *Requester) Draft(ctx context.Context, id corpus.QueryID) error {
	done := func(r *corpus.Round) bool { return r.DraftIsCurrent() || !r.Answer.IsZero() }
	if r, err := s.round(id); err != nil || done(r) {
		return err
	}
	return s.drivers.alone(ctx, string(id), "draft", func(ctx context.Context) error {
		if err := s.sift(ctx, id); err != nil {
			return err
		}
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
		written, failure := s.write(ctx, begun)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if failure != nil && begun.Review != nil { // no remark could take it further
			return failure
		}
		return s.update(id, func(tx *store.Tx, r *corpus.Round) error {
			if r.Review != nil {
				return cmp.Or(r.Judged(written.findings), review.Remember(tx, r))
			}
			if r.Fix != nil {
				r.Chairing.Spent = r.Chairing.Spent.Plus(written.spent)
				return r.Chose(written.chosen, written.diff)
			}
			for _, turn := range r.Turns {
				if slices.Contains(written.lost, turn.Digest.Value.Content) {
					r.Drop(r.Seat(turn.Speaker()), corpus.Absence{
						Outcome: corpus.OutcomeLost,
						Reason:  fmt.Sprintf("no node still held the text of turn %d, so the chair did not read it", turn.Overlay.Turn),
					})
				}
			}
			if r.Chairing.Spent = r.Chairing.Spent.Plus(written.spent); failure != nil {
				r.Chairing.Failure = stalled(r, failure)
				return nil
			}
			return written.record(r)
		})
	})
}

// A writing is the text for a draft, and how it came about.
type writing struct {
	text  string
	asked inquirium.Request    // of the chair, if it was called
	lost  []attestation.Digest // the turns that it could not be shown
	spent corpus.Spent

	findings []finding.Finding // of a review, in place of all that
	chosen   corpus.PatchID    // of a fix
	diff     []byte
}

// record makes the text the round's draft, or the chair's comparison.
func (w writing) record(r *corpus.Round) error {
	if w.asked.Purpose != inquirium.Compare {
		return r.EndDraft(w.withNames(r, w.text))
	}
	comparison, draft := r.ReadComparison(w.text)
	for i, c := range comparison.Contradictions {
		// A point goes to its parties unapproved, and the chair may know more than they should.
		if len(attachment.ExamineWords("", c.Point).Secrets) > 0 {
			comparison.Contradictions[i].Parties = nil
		}
	}
	return r.Compared(comparison, w.withNames(r, draft))
}

// withNames gives a chair's text the panelists' names, unless their numbers may
// be a quotation from what the round is about.
func (w writing) withNames(r *corpus.Round, text string) string {
	quotable := func(m inquirium.Material) bool { return m.Kind != inquirium.Turn && corpus.HasAlias(m.Content) }
	named := r.WithNames(text)
	if w.asked.Purpose == "" || corpus.HasAlias([]byte(w.asked.Question)) || slices.ContainsFunc(w.asked.Material, quotable) ||
		utf8.RuneCountInString(named) > corpus.MaxAnswerChars {
		return text
	}
	return named
}

func stalled(r *corpus.Round, failure error) *refusal.Refusal {
	cause := refusal.From(refusal.Agent, failure)
	if unfit := attachment.Explain(r.Attachments, cause.Code, cause.Message); unfit != nil {
		cause = cause.Because("%s", unfit.Message).Then("%s", unfit.Next)
	}
	missing := "draft"
	if r.Draft.Revision > 0 {
		missing = "revision"
	}
	return cause.Because("the chair %s made no %s: %s", r.Terms.Chair, missing, cause.Message).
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
	if err := r.BeginDraft(); err != nil || r.Drafting().Chair.Task == "" {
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
	return refusal.UnlessFinal(err) // callChair reports a chair that was removed or disabled
}

func (s *Requester) chairTime(r *corpus.Round) time.Duration {
	whole := r.Query.Deadline.Sub(r.Query.Created)
	if r.Draft.Revision > 0 || r.Chairing.Attempts > r.Comparison.Attempt+1 { // not the method's own call
		return whole
	}
	return max(r.Query.Deadline.Sub(s.o.Now()), min(whole, minChairTime))
}

func (s *Requester) write(ctx context.Context, r *corpus.Round) (writing, error) {
	ctx, cancel := context.WithTimeout(ctx, s.chairTime(r))
	defer cancel()
	switch how := r.Drafting(); {
	case r.Fix != nil:
		return s.pick(ctx, r)
	case how.Findings:
		findings, err := s.judge(ctx, r)
		return writing{findings: findings}, err
	case how.Text != "":
		return writing{text: how.Text}, nil
	case how.Turn.Digest != "":
		content, err := s.content(ctx, r, how.Turn)
		return writing{text: string(content)}, err
	default:
		return s.callChair(ctx, r, how.Chair)
	}
}

func chairRequest(q corpus.Query, phase corpus.Phase) inquirium.Request {
	return inquirium.Request{Purpose: phase.Task, Question: q.Asked(), MaxChars: corpus.MaxAnswerChars}
}

func (s *Requester) callChair(ctx context.Context, r *corpus.Round, phase corpus.Phase) (w writing, err error) {
	if err := s.db.View(func(tx *store.Tx) error { return s.o.Agents.Available(tx, agent.Name(r.Terms.Chair), "") }); err != nil {
		return w, err
	}
	req := chairRequest(r.Query, phase)
	var notice string
	// The built-in chair only quotes the turns.
	if attachment.NeedOf(r.Attachments).Images && agent.Name(r.Terms.Chair) != agent.Chair {
		req.MaxChars -= len(blindNotice)
		req.Blind = func() bool { notice = blindNotice; return true }
	}
	earlier := cmp.Or(r.Draft.Text, r.Comparison.Draft)
	readable, remind := earlier != "", r.Draft.Revision > 0
	for _, input := range r.Reading(phase, nil) {
		content, err := s.content(ctx, r, input)
		switch {
		case err == nil:
			req.Material = append(req.Material, material(input, content))
			readable = readable || input.Kind == corpus.InputTurn
		case !errors.Is(err, ErrContentLost):
			return writing{}, err
		case r.Draft.Revision > 0: // the earlier draft has taken it in
		case earlier != "" && !slices.ContainsFunc(r.Turns, func(t corpus.Turn) bool {
			return t.Digest.Value.Content == input.Digest && t.Phase != corpus.PhaseAnswer
		}):
			remind = true // so has the draft that was held back
		case input.Kind == corpus.InputTurn:
			w.lost = append(w.lost, input.Digest)
		default:
			return writing{}, err
		}
	}
	if remind {
		draft := inquirium.Material{Kind: inquirium.EarlierAnswer, Label: "your earlier draft", Content: []byte(strings.TrimSuffix(earlier, blindNotice))}
		req.Material = slices.Insert(req.Material, 0, draft)
	}
	if !readable {
		return w, ErrContentLost.Because("no node still holds the text of any turn")
	}
	look := s.look(s.chairObservation(r), attestation.ParticipantID(r.Policy.Chair), r.Policy.Room)
	defer s.showDraft(ctx, r, req)()
	outcome, err := s.o.Agents.Do(ctx, agent.Job{
		Origin: answerOrigin(r), Permit: s.o.Permit, Task: agent.RoundTurn{Binding: chairBinding(r), Step: "draft", Request: req, Look: look},
	})
	w.text, w.asked, w.spent = outcome.Text+notice, req, SpentOn(outcome)
	return w, err
}

func material(input corpus.Input, content []byte) inquirium.Material {
	kind := map[corpus.InputKind]inquirium.Kind{
		corpus.InputAttachment: inquirium.Attachment, corpus.InputEarlier: inquirium.EarlierAnswer,
		corpus.InputRemark: inquirium.Remark, corpus.InputTurn: inquirium.Turn,
	}[input.Kind]
	return inquirium.Material{Kind: kind, Label: input.Label, Content: content}
}
