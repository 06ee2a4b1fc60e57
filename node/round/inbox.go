package round

import (
	"fmt"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/permit/approval"
)

// What a round can ask of its node's owner.
const (
	KindPanel   approval.Kind = "panel"   // may the attachments and the screen go to this panel?
	KindPublish approval.Kind = "publish" // may this draft be signed?
	KindTurn    approval.Kind = "turn"    // may this turn be sent?
)

// ReadersKeep is what an owner is told before a panel is let into a repository.
const ReadersKeep = "Whatever a panelist reads, its owner and its model's server can keep."

// question returns what the round now asks of its owner, if anything. A draft's
// item names its digest, so approving one draft can never publish another.
func (s *Requester) question(r *corpus.Round) approval.Item {
	asked := text.Line(r.Query.Text(), 120)
	switch state := r.State(); {
	case state == corpus.StateConfirming:
		summary := fmt.Sprintf("send %s to %s for: %s", r.Confidential(), strings.Join(proposedPanel(r), ", "), asked)
		if r.Terms.Snapshot != nil {
			summary += " " + ReadersKeep
		}
		if r.Terms.Place != "" {
			summary += " Your tools may then send them more from " + text.Line(r.Terms.Place, 300) + " without asking, until `moot consent withdraw`."
		}
		return approval.Item{Kind: KindPanel, Subject: string(r.Query.ID), Summary: summary}
	case state == corpus.StateDraft && !r.Terms.Beforehand && !r.Terms.Trial && !r.Terms.Quiet:
		return approval.Item{Kind: KindPublish, Subject: string(r.Query.ID) + " " + string(r.Draft.Digest), Summary: "publish the answer to: " + asked}
	}
	return approval.Item{}
}

// Publishes returns the round whose answer is published by approving an item.
func Publishes(item approval.Item) (corpus.QueryID, bool) {
	id, _ := split[corpus.QueryID, attestation.Digest](item.Subject)
	return id, item.Kind == KindPublish
}

// proposedPanel names those whom the bids would seat.
func proposedPanel(r *corpus.Round) []string {
	chosen, _ := r.Choose(nil, r.BidsClosed) // no choice, no names
	var names []string
	for _, c := range chosen {
		names = append(names, c.Label())
	}
	for _, outsider := range r.Outsiders(chosen) {
		if !slices.Contains(names, outsider.Name()) {
			names = append(names, outsider.Name()+" (a lent model)")
		}
	}
	return names
}

func (s *Requester) replaceQuestion(tx *store.Tx, old, current approval.Item) error {
	if old == current {
		return nil
	}
	if old.Kind != "" {
		if err := s.o.Inbox.Withdraw(tx, old.Kind, old.Subject); err != nil {
			return err
		}
	}
	if current.Kind == "" {
		return nil
	}
	return s.o.Inbox.File(tx, current)
}

func turnSubject(e *corpus.Engagement, duty *corpus.Duty) string {
	return string(keyFor(e)) + " " + string(duty.Overlay.ID)
}

func split[A, B ~string](subject string) (A, B) {
	a, b, _ := strings.Cut(subject, " ")
	return A(a), B(b)
}

func (s *Requester) decidePanel(tx *store.Tx, subject string, approved bool) error {
	return s.change(tx, corpus.QueryID(subject), func(r *corpus.Round) error {
		if !approved {
			return r.Cancel()
		}
		// The panel is the one that was shown, even if a bid has lapsed since.
		chosen, _ := r.Choose(nil, r.BidsClosed) // or Select fails
		r.Confirmed = true
		if err := r.Select(nil, r.BidsClosed); err != nil {
			return err
		}
		r.Selected = s.o.Now()
		return s.remember(tx, r, chosen)
	})
}

func draftText(tx *store.Tx, subject string) (string, error) {
	id, _ := split[corpus.QueryID, attestation.Digest](subject)
	r, err := loadRound(tx, id)
	if err != nil {
		return "", err
	}
	return r.Draft.Text, nil
}

func (s *Requester) decideDraft(tx *store.Tx, subject string, approved bool) error {
	id, digest := split[corpus.QueryID, attestation.Digest](subject)
	return s.change(tx, id, func(r *corpus.Round) error {
		if !approved {
			r.Draft.Shown = true // in the inbox
			return r.Cancel()
		}
		if err := s.accept(tx, r, digest); err != nil {
			return err
		}
		return s.publish(tx, r, digest)
	})
}

func (s *Provider) turnText(tx *store.Tx, subject string) (string, error) {
	key, overlay := split[engagementKey, corpus.OverlayID](subject)
	e, err := loadEngagement(tx, key)
	if err != nil {
		return "", err
	}
	content, _ := s.memory.get(e.Query.ID, e.Duty(overlay).Content)
	return string(content), nil
}

// turnQuestion returns all that the requester said for a turn, with the names of the files.
func (s *Provider) turnQuestion(tx *store.Tx, subject string) (string, error) {
	key, overlay := split[engagementKey, corpus.OverlayID](subject)
	e, err := loadEngagement(tx, key)
	if err != nil {
		return "", err
	}
	parts, inputs := []string{e.Query.Asked()}, e.Duty(overlay).Inputs
	if names := corpus.Filenames(inputs); names != "" {
		parts = append(parts, "Attached: "+names)
	}
	for _, in := range inputs {
		if content, held := s.memory.get(e.Query.ID, in.Digest); held && in.Kind == corpus.InputRemark {
			parts = append(parts, "Remark: "+strings.ToValidUTF8(string(content), "\uFFFD"))
		}
	}
	return strings.Join(parts, "\n\n"), nil
}

func (s *Provider) decideTurn(tx *store.Tx, subject string, approved bool) error {
	key, overlay := split[engagementKey, corpus.OverlayID](subject)
	return engage(tx, key, func(e *corpus.Engagement) error {
		duty := e.Duty(overlay)
		if err := s.o.Agents.Decide(tx, agent.EffectID(duty.Effect), approved); err != nil {
			return err
		}
		if duty.Approved = approved; approved {
			return nil
		}
		return s.excused(tx, e, duty, corpus.Absence{Outcome: corpus.OutcomeDeclined, Reason: "its owner did not approve the turn"})
	})
}
