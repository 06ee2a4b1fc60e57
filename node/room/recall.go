package room

import (
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
)

// RecallRoute takes a room's facts the other way: from a member back to an
// authority that was restored from a backup.
const RecallRoute link.Route[recallRequest, update] = "room/recall"

type recallRequest struct {
	Room attestation.RoomID `json:"room"`
	Next uint64             `json:"next"`
}

// serveRecall needs no session, so it answers before Run too.
func (s *Service) serveRecall(_ context.Context, from attestation.NodeID, req recallRequest) (update, error) {
	held, err := store.Read(s.opts.DB, func(tx *store.Tx) (ledger, error) { return load(tx, req.Room) })
	if errors.Is(err, ErrUnknown) || err == nil && held.Host != from {
		return update{Room: req.Room}, nil
	} else if err != nil {
		return update{}, err
	}
	return s.page(held.View, s.self, req.Next)
}

// Recall stores the facts that a peer holds, and this node has lost, of a room
// that it opened on these terms. It comes before Run, whose session would sign
// other facts with the same numbers. If that has happened already, the peer's are left.
func (s *Service) Recall(ctx context.Context, peer attestation.NodeID, spec Spec) error {
	if !s.leads(spec.ID) {
		return ErrNotAuthority
	}
	for more := true; more; {
		held, err := store.Read(s.opts.DB, func(tx *store.Tx) (ledger, error) { return load(tx, spec.ID) })
		if err != nil && !errors.Is(err, ErrUnknown) {
			return err
		}
		u, err := link.Call(ctx, s.opts.Link, peer, RecallRoute, recallRequest{spec.ID, held.View.next()})
		if err != nil {
			return err
		}
		received, err := u.read(spec.ID)
		if err != nil || len(received) == 0 || u.Prior != held.View.Head {
			return err
		}
		if received[0].Seq() != held.View.next() {
			return ErrGap.Because("the member sent other facts than were asked for")
		}
		if err := s.opts.DB.Update(func(tx *store.Tx) error { return s.reinstate(tx, spec, received) }); err != nil {
			return err
		}
		more = u.More
	}
	return nil
}

// reinstate is absorb on the authority. A fact that differs from one it holds
// is the peer's fault and refused; it does not end the room.
func (s *Service) reinstate(tx *store.Tx, spec Spec, received []Fact) error {
	held, found, err := ledgers.Get(tx, spec.ID)
	if err == nil && !found {
		held.Host = s.self
		held.Policy, err = spec.policy(received[0].Content.header().at)
	}
	for i := 0; err == nil && i < len(received); i++ {
		err = held.absorb(tx, received[i])
	}
	if err != nil {
		return err
	}
	return s.save(tx, held)
}
