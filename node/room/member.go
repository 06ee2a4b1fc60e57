package room

import (
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/link"
)

const (
	// maxOffers bounds the numbers that a member signs one step for at a time.
	maxOffers = 64
	// maxRaces bounds how often all of them may turn out to be taken.
	maxRaces = 8
)

// Join takes up the seat that the authority granted to key, and starts this
// node's session in the room. Knowing the room's first facts, up to that grant,
// saves a round trip.
func (s *Service) Join(ctx context.Context, room attestation.RoomID, key *attestation.Key, known ...attestation.Signed[Record]) error {
	return s.take(ctx, room, key, stepJoin, known...)
}

// Ready states that key's holder can hear and speak. Away from the authority's
// node it first waits until that is so.
func (s *Service) Ready(ctx context.Context, room attestation.RoomID, key *attestation.Key) error {
	view, err := store.Read(s.opts.DB, func(tx *store.Tx) (Projection, error) { return s.View(tx, room) })
	if errors.Is(err, ErrUnknown) {
		return ErrNotJoined
	} else if err != nil {
		return err
	}
	if due, err := stepReady.due(view, key.Participant(), s.self); !due {
		return err
	}
	if !s.leads(room) {
		r, err := s.attend(ctx, room)
		if err != nil {
			return err
		}
		if err := r.core().awaitLive(ctx); err != nil {
			return err
		}
	}
	return s.take(ctx, room, key, stepReady)
}

// A step is one of the facts that a member signs itself.
type step int

const (
	stepJoin step = iota
	stepReady
	stepLeave
)

// due reports whether the step is still to be taken, or why it cannot be.
func (st step) due(view Projection, who attestation.ParticipantID, node attestation.NodeID) (bool, error) {
	member, seated := view.Members[who]
	switch {
	case st == stepLeave && view.Room != "" && (!seated || !view.Open()):
		return false, nil
	case !view.Open():
		return false, view.checkOpen()
	case !seated:
		return false, ErrNoSeat
	case member.Node != node:
		return false, ErrSeated
	case st == stepJoin:
		return !member.Joined, nil
	case st == stepReady && !member.Joined:
		return false, ErrNotJoined
	}
	return st == stepLeave || !member.Ready, nil
}

func (st step) content(view Projection, member Member, seq uint64, now time.Time) Content {
	switch st {
	case stepJoin:
		join := view.membership(OpJoin, member.Participant, seq, now)
		join.Grants = member.Grants
		return join
	case stepLeave:
		return view.membership(OpLeave, member.Participant, seq, now)
	}
	ready := view.event(EventReady, seq, now)
	ready.Subject = member.Participant.Subject()
	return ready
}

// offers signs the step once for each of the next numbers.
//
// A member signs the number of its fact, yet only the authority knows which is
// free. If each member offered just one, sixteen who join at once would need
// up to sixteen round trips; if the authority reserved numbers, one slow member
// would hold up the room. So the member offers as many as other members can
// be expected to take meanwhile, and the authority picks. The rest are inert:
// each names the grant that made the seat, and a seat takes each step once.
func (st step) offers(view Projection, key *attestation.Key, races int, now time.Time) ([]shape.Object, error) {
	rivals := 2
	for _, member := range view.Members {
		if !member.Joined {
			rivals++
		}
		if !member.Ready {
			rivals++
		}
	}
	member := view.Members[key.Participant()]
	offers := make([]shape.Object, min(rivals<<races, maxOffers))
	for i := range offers {
		record, err := envelop(key, st.content(view, member, view.next()+uint64(i), now), member.Origin)
		if err != nil {
			return nil, err
		}
		offers[i] = record.Raw()
	}
	return offers, nil
}

func (s *Service) take(ctx context.Context, room attestation.RoomID, key *attestation.Key, st step, known ...attestation.Signed[Record]) error {
	if err := s.awaitStart(ctx); err != nil {
		return err
	}
	if !s.leads(room) {
		return s.petition(ctx, room, key, st, known)
	}
	return s.opts.DB.Update(func(tx *store.Tx) error {
		held, err := load(tx, room)
		if err != nil {
			return err
		}
		if due, err := st.due(s.present(held.View), key.Participant(), s.self); !due {
			return err
		}
		member := held.View.Members[key.Participant()]
		return s.state(tx, held, key, st.content(held.View, member, held.View.next(), s.opts.Now()), member.Origin)
	})
}

// petition has the authority number a step. A first join that knows no facts takes
// two round trips, and any other step one. The facts learnt on the way are folded in
// memory and stored in one commit at the end.
func (s *Service) petition(ctx context.Context, room attestation.RoomID, key *attestation.Key, st step, known []attestation.Signed[Record]) error {
	held, err := s.locate(ctx, room)
	if err != nil {
		return err
	}
	defer s.markJoining(room)()
	var (
		view    = held.View
		learnt  []Fact
		last    = update{Room: room}
		current = view.Room != "" && !view.Open() // view has all that the authority last had
	)
	learn := func(u update) error {
		page, err := u.read(room)
		for i := 0; err == nil && i < len(page); i++ {
			view, err = view.Apply(page[i])
		}
		learnt = append(learnt, page...)
		return s.count(err)
	}
	if view.Room == "" {
		if err := learn(update{Room: room, Facts: known}); err != nil {
			return err
		}
	}
	for races := 0; ; {
		due, refused := st.due(s.present(view), key.Participant(), s.self)
		if !due && (refused == nil || current) {
			if err := s.apply(held.Host, last, learnt); err != nil {
				return err
			}
			return refused
		}
		request := syncRequest{Room: room, Next: view.next()}
		if due {
			if races == maxRaces {
				return ErrBusy
			}
			if request.Offers, err = st.offers(view, key, races, s.opts.Now()); err != nil {
				return err
			}
			races++
		}
		if last, err = link.Call(ctx, s.opts.Link, held.Host, syncRoute, request); err != nil {
			return err
		}
		if err := learn(last); err != nil {
			return err
		}
		current = !last.More
		if len(learnt) >= pageFacts || last.More {
			if err := s.absorb(room, held.Host, learnt); err != nil {
				return err
			}
			learnt = nil
		}
	}
}

// locate returns what is stored of a room or, for a new one, just its host.
func (s *Service) locate(ctx context.Context, room attestation.RoomID) (ledger, error) {
	find := func(tx *store.Tx) (ledger, error) {
		held, found, err := ledgers.Get(tx, room)
		if found || err != nil {
			return held, err
		}
		host, err := s.opts.Directory.Owner(tx, room.Authority())
		return ledger{Host: host.Node}, err
	}
	held, err := store.Read(s.opts.DB, find)
	// The authority may have joined the federation since our copy was made.
	if refusal.Final(err) {
		s.opts.Directory.Refresh(ctx)
		return store.Read(s.opts.DB, find)
	}
	return held, err
}

// markJoining makes pushes for a room that is not stored yet wait until done
// is called. The authority starts pushing when it numbers our join, and its
// push may overtake its reply.
func (s *Service) markJoining(room attestation.RoomID) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.joining[room]++
	return func() {
		s.mu.Lock()
		if s.joining[room]--; s.joining[room] == 0 {
			delete(s.joining, room)
		}
		s.mu.Unlock()
		s.opts.DB.Hub.Announce(Topic(room))
	}
}

func (s *Service) isJoining(room attestation.RoomID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.joining[room] > 0
}
