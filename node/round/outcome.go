package round

import (
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/permit/approval"
)

// tellOutcome tells the owner of a round that has come to rest without their hand in it.
func (s *Requester) tellOutcome(tx *store.Tx, was corpus.State, r *corpus.Round) error {
	state, place := r.State(), approval.Place(r.Query.ID)
	if state == was || r.Terms.Trial || r.Terms.Quiet || r.Terms.Manual {
		return nil
	}
	if was == corpus.StateStalled {
		if err := s.o.Inbox.MarkRead(tx, approval.Reading{Place: place}); err != nil {
			return err
		}
	}
	var what string
	switch {
	case state == corpus.StateSatisfied && r.Terms.Beforehand:
		what = "The answer is ready: "
	case state == corpus.StateFailed:
		what = "The round failed: "
	case state == corpus.StateStalled:
		what = "The chair failed, and the round waits: "
	default:
		return nil
	}
	return s.o.Inbox.Tell(tx, approval.Notice{Kind: approval.Finished, Place: place, Query: string(r.Query.ID), Summary: what + text.Line(r.Query.Text(), 120)})
}
