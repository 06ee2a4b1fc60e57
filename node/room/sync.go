package room

import (
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/link"
	"moot/node/room/seal"
)

// Neither route is durable. Keys must not reach an outbox, and a push is
// repeated until it arrives or the authority restarts, which pushes anew.
var (
	syncRoute = link.Route[syncRequest, update]("room/sync")
	pushRoute = link.Route[update, struct{}]("room/push")
)

// A syncRequest tells the authority how far a member's node has got.
type syncRequest struct {
	Room attestation.RoomID `json:"room"`
	// Next is the number of the first fact that the node lacks.
	Next uint64 `json:"next"`
	// Offers are one step, signed for the numbers from Next on. Only the one
	// that is used gets parsed.
	Offers []shape.Object `json:"offers,omitzero" maxItems:"64"`
	// Report comes from a running session.
	Report *report `json:"report,omitzero"`
}

// A report is the live state of a follower.
type report struct {
	Heard  position             `json:"heard"`
	Relays []attestation.NodeID `json:"relays" maxItems:"64"` // those that work for the node, by key
	// Stranded asks for a move: it is an epoch whose relay does not.
	Stranded uint64 `json:"stranded,omitzero"`
	// Needed keeps the room from resting.
	Needed bool `json:"needed,omitzero"`
}

// An update is what a member's node lacks. Only readers get more than facts.
type update struct {
	Room        attestation.RoomID                         `json:"room"`
	Facts       []attestation.Signed[Record]               `json:"facts" maxItems:"256"`
	Prior       RecordID                                   `json:"prior,omitzero"` // the fact that they follow
	More        bool                                       `json:"more,omitzero"`  // facts follow, and the rest comes with the last
	Key         *seal.Key                                  `json:"key,omitzero"`
	Attestation attestation.Signed[attestation.Membership] `json:"attestation,omitzero"`
	Backlog     *backlog                                   `json:"backlog,omitzero"`
	Resting     bool                                       `json:"resting,omitzero"` // in the answer to a report
	Nudge       bool                                       `json:"nudge,omitzero"`   // in a push: Resting has changed
}

func (u update) read(room attestation.RoomID) ([]Fact, error) {
	if u.Room != room || u.More && len(u.Facts) == 0 {
		return nil, ErrFact.Because("the authority did not answer with facts of this room")
	}
	return readFacts(room, u.Facts)
}

// serveSync answers a member's node, on the authority.
func (s *Service) serveSync(_ context.Context, from attestation.NodeID, req syncRequest) (update, error) {
	if !s.leads(req.Room) {
		return update{}, ErrNotAuthority
	}
	if len(req.Offers) > 0 {
		if err := s.number(from, req); err != nil {
			return update{}, err
		}
	}
	if l, ok := s.role(req.Room).(*leader); ok {
		return l.answer(from, req)
	}
	held, err := store.Read(s.opts.DB, func(tx *store.Tx) (ledger, error) { return s.shared(tx, req.Room, from) })
	if err != nil {
		return update{}, err
	}
	return s.page(held.View, from, req.Next)
}

// shared loads a room for a peer. A stranger cannot tell whether it exists.
func (s *Service) shared(tx *store.Tx, room attestation.RoomID, peer attestation.NodeID) (ledger, error) {
	held, _, err := ledgers.Get(tx, room)
	if err == nil && held.View.visible(peer) == 0 {
		err = ErrNoSeat
	}
	return held, err
}

// number appends the offer that was signed for the room's next number, if
// there is one.
func (s *Service) number(from attestation.NodeID, req syncRequest) error {
	held, err := store.Read(s.opts.DB, func(tx *store.Tx) (ledger, error) { return s.shared(tx, req.Room, from) })
	if err != nil {
		return err
	}
	next := held.View.next()
	if next < req.Next {
		return ErrGap.Because("the member has facts that the authority has not")
	}
	behind := next - req.Next
	if behind >= uint64(len(req.Offers)) || !held.View.Open() {
		return nil
	}
	if err := s.present(held.View).checkOpen(); err != nil {
		return err
	}
	record, err := attestation.Parse[Record](req.Offers[behind])
	if err != nil {
		return err
	}
	fact, err := ReadFact(req.Room, record)
	if err != nil {
		return err
	}
	overtaken := false
	err = s.opts.DB.Update(func(tx *store.Tx) error {
		held, err := s.shared(tx, req.Room, from)
		if overtaken = err == nil && held.View.next() != next; overtaken || err != nil {
			return err
		}
		if member := held.View.Members[attestation.ParticipantID(fact.Signer)]; member.Node != from || fact.Signer == string(s.owner) {
			err = ErrNoSeat
		} else if err = held.extend(tx, fact); err == nil {
			return s.save(tx, held)
		}
		if behind > 0 && refusal.Final(err) {
			return nil // the facts that the member lacks will tell it why
		}
		return err
	})
	if overtaken {
		return s.number(from, req) // with a later offer, until they run out
	}
	return err
}

// servePush takes news from the authority, on a member's node.
func (s *Service) servePush(ctx context.Context, from attestation.NodeID, u update) (struct{}, error) {
	var held ledger
	err := s.opts.DB.Hub.Until(ctx, func() (found bool, err error) {
		joining := s.isJoining(u.Room) // first, as the mark outlasts the commit
		held, err = store.Read(s.opts.DB, func(tx *store.Tx) (ledger, error) { return load(tx, u.Room) })
		if joining && errors.Is(err, ErrUnknown) {
			return false, nil
		}
		return true, err
	}, Topic(u.Room))
	if err != nil {
		return struct{}{}, err
	}
	if from != held.Host {
		return struct{}{}, ErrNotAuthority.Because("only the authority's node may send the room's facts")
	}
	received, err := u.read(u.Room)
	if err != nil {
		return struct{}{}, err
	}
	err = s.apply(from, u, received)
	if f := s.follower(u.Room); f != nil {
		f.pushed.Raise()
		// Any push may come from an authority that has restarted, and so is awake.
		if u.Nudge || f.status().Resting {
			f.stale.Raise()
		}
		if errors.Is(err, ErrGap) {
			f.stale.Raise()
			return struct{}{}, nil
		}
	}
	return struct{}{}, err
}

// apply stores an update's facts and gives the rest to the room's session.
func (s *Service) apply(host attestation.NodeID, u update, received []Fact) error {
	// The key goes first: a node that knows of a revocation must not seal
	// under the key that the revoked node holds.
	if f := s.follower(u.Room); f != nil {
		if err := f.install(u.Key); err != nil {
			return err
		}
	}
	if err := s.checkPrior(u, received); err != nil {
		return err
	}
	if err := s.absorb(u.Room, host, received); err != nil {
		return err
	}
	if f := s.follower(u.Room); f != nil {
		return f.take(u)
	}
	return nil
}
