package round

import (
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/corpus"
	"moot/node/room"
)

// An Inspection is all that this node knows of some rounds, on both sides.
type Inspection struct {
	Asked  []Asked
	Served []Served
}

// Asked is a round that this node started.
type Asked struct {
	*corpus.Round
	Ready      map[attestation.ParticipantID]bool
	Session    room.SessionStatus
	Unsupplied int // attachments that are not in memory
}

// Served is the part of one of this node's agents in a round.
type Served struct {
	*corpus.Engagement
	Session room.SessionStatus
}

// Inspect returns the round whose id starts with what a person typed. Given
// nothing, it returns the open rounds and the latest one of each side.
func (s *Service) Inspect(typed string) (Inspection, error) {
	var found Inspection
	prefix := prefixOf(typed)
	named := typed != ""
	err := s.db.View(func(tx *store.Tx) error {
		asked, err := pick(tx, rounds, prefix, func(r *corpus.Round) (corpus.Query, bool) { return r.Query, named || !r.Closed() })
		if err != nil {
			return err
		}
		for _, r := range asked {
			view, err := s.Requester.roomOf(tx, r)
			if err != nil {
				return err
			}
			a := Asked{Round: r, Ready: map[attestation.ParticipantID]bool{}, Unsupplied: len(s.Requester.unsupplied(r))}
			for _, seat := range r.Panel {
				a.Ready[seat.Participant] = isReady(view, seat.Participant)
			}
			if r.Activated {
				a.Session = s.o.Rooms.Status(r.Policy.Room)
			}
			found.Asked = append(found.Asked, a)
		}
		served, err := pick(tx, engagements, engagementKey(prefix), func(e *corpus.Engagement) (corpus.Query, bool) {
			return e.Query, named || !e.Ended && !e.Invite.IsZero()
		})
		for _, e := range served {
			part := Served{Engagement: e}
			if e.Joined {
				part.Session = s.o.Rooms.Status(e.Room())
			}
			found.Served = append(found.Served, part)
		}
		return err
	})
	if err != nil || !named {
		return found, err
	}
	return found, found.checkOne(typed)
}

// pick returns the rows under a prefix that are wanted or of the latest query.
func pick[K ~string, V any](tx *store.Tx, table store.Table[K, V], prefix K, judge func(V) (q corpus.Query, wanted bool)) ([]V, error) {
	var picked, latest []V
	var newest corpus.Query
	err := table.Scan(tx, store.Range[K]{Prefix: prefix}, func(_ K, row V) (bool, error) {
		q, wanted := judge(row)
		if q.Created.After(newest.Created) {
			newest, latest = q, nil
		}
		if wanted {
			picked = append(picked, row)
		} else if q.ID == newest.ID {
			latest = append(latest, row)
		}
		return true, nil
	})
	return append(latest, picked...), err
}

func (i Inspection) checkOne(typed string) error {
	var ids []corpus.QueryID
	for _, a := range i.Asked {
		ids = append(ids, a.Query.ID)
	}
	for _, e := range i.Served {
		ids = append(ids, e.Query.ID)
	}
	return checkFound(typed, slices.Compact(ids))
}

// checkFound refuses unless what a person typed names exactly one round.
func checkFound(typed string, found []corpus.QueryID) error {
	switch {
	case len(found) == 0 || prefixOf(typed) == prefixOf(""):
		return corpus.ErrUnknown.Because("there is no round %.80q on this node", typed)
	case len(found) > 1:
		return corpus.ErrUnknown.Because("several rounds start with %.80q", typed).Then("give more of the id")
	}
	return nil
}
