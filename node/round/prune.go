package round

import (
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/corpus"
	"moot/node/room"
)

// retention is how long the workings of a round outlast it, for `moot doctor`
// and for whoever exports its records. Rounds, answers and deals stay for good.
const retention = 30 * 24 * time.Hour

var (
	closedRounds     = store.NewAgenda[corpus.QueryID]("round-closed")
	trialRooms       = store.NewAgenda[attestation.RoomID]("round-trial-room") // whose rounds are gone
	endedEngagements = store.NewAgenda[engagementKey]("engagement-ended")
)

// pruneAt is never before a query has expired, so no step can still be taken in it.
func (s *common) pruneAt(q corpus.Query) time.Time {
	now := s.o.Now()
	return now.Add(max(q.Expires().Sub(now), 0) + retention)
}

// Prune forgets the rooms of rounds long over, and what was asked of this node's agents in them.
func (s *Service) Prune(ctx context.Context) error {
	return errors.Join(
		closedRounds.Prune(ctx, s.db, s.o.Now(), s.Requester.pruneRound),
		trialRooms.Prune(ctx, s.db, s.o.Now(), s.o.Rooms.Forget),
		endedEngagements.Prune(ctx, s.db, s.o.Now(), s.Provider.pruneEngagement))
}

func (s *Requester) pruneRound(tx *store.Tx, id corpus.QueryID) error {
	r, found, err := rounds.Get(tx, id)
	if !found {
		return err
	}
	return s.o.Rooms.Forget(tx, r.Policy.Room)
}

func (s *Provider) pruneEngagement(tx *store.Tx, key engagementKey) error {
	e, found, err := engagements.Get(tx, key)
	switch {
	case !found:
		return err
	case e.Invite.IsZero() && e.Deal.State() == corpus.DealNone:
		return engagements.Delete(tx, key)
	}
	// Our own round may still be open. A peer's invite may have named a room that is in use.
	view, err := s.o.Rooms.View(tx, e.Room())
	if errors.Is(err, room.ErrUnknown) {
		err = nil
	} else if err == nil && e.Query.Node != s.self && !view.Open() {
		err = s.o.Rooms.Forget(tx, e.Room())
	}
	return errors.Join(err, invites.Delete(tx, e.Invite.Value.ID), engagements.Put(tx, key, e.Claim()))
}
