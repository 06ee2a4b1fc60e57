package round

import (
	"cmp"
	"errors"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/corpus"
)

var (
	rounds     = store.NewTable[corpus.QueryID, *corpus.Round]("round")
	openRounds = store.NewTable[corpus.QueryID, bool]("round-open")
	bundles    = store.NewTable[corpus.QueryID, string]("round-bundle")
)

// A Requester holds the rounds that this node asks.
type Requester struct {
	*common
	finder finder
}

func loadRound(tx *store.Tx, id corpus.QueryID) (*corpus.Round, error) {
	r, found, err := rounds.Get(tx, id)
	if err == nil && !found {
		err = corpus.ErrUnknown.Because("there is no round %.80q on this node", string(id))
	}
	return r, err
}

func (s *Requester) round(id corpus.QueryID) (*corpus.Round, error) {
	return store.Read(s.db, func(tx *store.Tx) (*corpus.Round, error) { return loadRound(tx, id) })
}

func prefixOf(typed string) corpus.QueryID {
	return corpus.QueryID("query:" + strings.TrimPrefix(strings.TrimSpace(typed), "query:"))
}

// Find returns the round whose id is, or starts with, what a person typed.
func (s *Requester) Find(typed string) (corpus.QueryID, error) {
	prefix := prefixOf(typed)
	var found []corpus.QueryID
	err := s.db.View(func(tx *store.Tx) error {
		return rounds.Scan(tx, store.Range[corpus.QueryID]{Prefix: prefix}, func(id corpus.QueryID, _ *corpus.Round) (bool, error) {
			found = append(found, id)
			return len(found) < 2, nil
		})
	})
	if err = cmp.Or(err, checkFound(typed, found)); err != nil {
		return "", err
	}
	return found[0], nil
}

// change applies a transition to a round, with all that follows from it.
func (s *Requester) change(tx *store.Tx, id corpus.QueryID, transition func(*corpus.Round) error) error {
	r, err := loadRound(tx, id)
	if err != nil {
		return err
	}
	asked, listed, wasClosed := s.question(r), summary(r), r.Closed()
	told := map[attestation.ParticipantID]bool{} // that its part is over
	for _, seat := range r.Panel {
		told[seat.Participant] = wasClosed || seat.Out != nil
	}
	if err := transition(r); err != nil {
		return err
	}
	if err := errors.Join(s.replaceQuestion(tx, asked, s.question(r)), scoreDraft(tx, listed.State, r), s.tellOutcome(tx, listed.State, r)); err != nil {
		return err
	}
	for _, seat := range r.Panel {
		if !told[seat.Participant] && !seat.Invite.IsZero() && (seat.Out != nil || r.Closed()) {
			if err := post(tx, s.link, seat.Node, r.Query, endFact, ending{id, seat.Participant, seat.Out}); err != nil {
				return err
			}
		}
	}
	if r.Closed() && !wasClosed {
		if err := s.closeRound(tx, r); err != nil {
			return err
		}
	}
	return errors.Join(rounds.Put(tx, id, r), indexRound(tx, listed, r))
}

// update is change in a transaction of its own.
func (s *Requester) update(id corpus.QueryID, transition func(*store.Tx, *corpus.Round) error) error {
	return s.db.Update(func(tx *store.Tx) error {
		return s.change(tx, id, func(r *corpus.Round) error { return transition(tx, r) })
	})
}

func (s *Requester) closeRound(tx *store.Tx, r *corpus.Round) error {
	if r.Policy.Room != "" {
		if err := errors.Join(s.o.Rooms.Close(tx, r.Policy.Room), closedRounds.Add(tx, s.pruneAt(r.Query), r.Query.ID)); err != nil {
			return err
		}
	}
	if r.Chairing.Attempts > 0 {
		if err := s.o.Agents.Release(tx, chairBinding(r)); err != nil {
			return err
		}
	}
	tx.OnCommit(func() { s.drivers.stop(string(r.Query.ID)) })
	return openRounds.Delete(tx, r.Query.ID)
}
