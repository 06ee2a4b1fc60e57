package mailbox

import (
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/room"
)

// What a node that was restored from a backup asks of each peer.
const (
	SharedRoute link.Route[sharedRequest, sharedRooms] = "mail/shared"
	RecallRoute link.Route[pageRequest, page]          = "mail/recall"
)

const (
	sharedPerPage = 1024
	// maxShared bounds what one peer can have a restored node ask it about.
	maxShared = 64 * sharedPerPage

	reasonRestored = "uncertain: the node was restored from a backup, and may have dealt with it since; `moot mail retry` tries again"
)

// doubted holds the rooms whose next records may be ones that this node has
// handed to its agents already, in the time that its backup lacks.
var doubted = store.NewTable[attestation.RoomID, struct{}]("mail-doubted")

type sharedRequest struct {
	After attestation.RoomID `json:"after,omitzero"`
}

type sharedRooms struct {
	Rooms []notice `json:"rooms" maxItems:"1024"`
}

// serveShared lists the rooms that the peer hosts, and those here that it is in.
func (s *Service) serveShared(_ context.Context, from attestation.NodeID, req sharedRequest) (shared sharedRooms, err error) {
	err = s.o.DB.View(func(tx *store.Tx) error {
		return charters.Scan(tx, store.Range[attestation.RoomID]{From: req.After}, func(id attestation.RoomID, c charter) (bool, error) {
			if id == req.After || c.Host != from && (c.Host != s.self || !c.reads(from)) {
				return true, nil
			}
			last, err := head(tx, id)
			if last > 0 {
				shared.Rooms = append(shared.Rooms, notice{Room: id, Name: c.Name, Head: last, Closed: c.Closed})
			}
			return len(shared.Rooms) < sharedPerPage, err
		})
	})
	return shared, err
}

func (s *Service) serveRecall(_ context.Context, from attestation.NodeID, req pageRequest) (page, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (p page, err error) {
		if c, _, err := charters.Get(tx, req.Room); err != nil || c.Host != from {
			return p, errors.Join(ErrUnknownRoom, err)
		}
		if p.Head, err = head(tx, req.Room); err == nil {
			p.After = req.After
			p.Records, err = read(tx, req.Room, req.After, p.Head, pageRecords, pageBytes)
		}
		return p, err
	})
}

// Doubt ends as uncertain every hand-over and receipt that was open at the
// time of the backup, and has the same done to the mail that came since.
func (s *Service) Doubt(ctx context.Context) error {
	return errors.Join(
		charters.Purge(ctx, s.o.DB, "", func(tx *store.Tx, id attestation.RoomID, _ charter) (bool, error) {
			return false, doubted.Put(tx, id, struct{}{})
		}),
		openItems.Purge(ctx, s.o.DB, "", func(tx *store.Tx, _ string, id ItemID) (bool, error) {
			return false, s.Mark(tx, id, Failed, reasonRestored)
		}),
		// The addressees' reports may have come and gone. A retry asks for them anew.
		receipts.Purge(ctx, s.o.DB, "", func(tx *store.Tx, _ string, r receipt) (bool, error) {
			return false, s.presume(tx, r.Message, r.Member, Failed, reasonRestored)
		}))
}

// Recall takes back what a peer has of the rooms that this node hosts, and
// catches up with those that the peer hosts. It comes before Run.
func (s *Service) Recall(ctx context.Context, peer attestation.NodeID) error {
	var spoilt error // one room does not hold up the rest
	for req, asked := (sharedRequest{}), 0; asked < maxShared; asked += sharedPerPage {
		shared, err := link.Call(ctx, s.o.Link, peer, SharedRoute, req)
		if err != nil {
			return err
		}
		for _, n := range shared.Rooms {
			if req.After = n.Room; n.Room.Authority() == s.o.Identity.Owner.Participant() {
				err = s.recallHosted(ctx, peer, n)
			} else {
				err = s.rejoin(ctx, peer, n)
			}
			if ctx.Err() != nil {
				return err
			}
			if spoilt == nil && !errors.Is(err, ErrDeleted) {
				spoilt = err
			}
		}
		if len(shared.Rooms) < sharedPerPage {
			break
		}
	}
	return spoilt
}

func (s *Service) rejoin(ctx context.Context, host attestation.NodeID, n notice) error {
	if err := s.o.DB.Update(func(tx *store.Tx) error {
		_, known, err := charters.Get(tx, n.Room)
		if err == nil && !known {
			err = doubted.Put(tx, n.Room, struct{}{})
		}
		return errors.Join(err, s.receiveNotice(tx, host, n))
	}); err != nil {
		return err
	}
	return s.catchUp(ctx, n.Room)
}

func (s *Service) recallHosted(ctx context.Context, peer attestation.NodeID, n notice) error {
	last, err := store.Read(s.o.DB, func(tx *store.Tx) (uint64, error) { return head(tx, n.Room) })
	if last == 0 && n.Closed {
		return err // made and deleted since the backup
	}
	for err == nil && last < n.Head {
		var p page
		if p, err = link.Call(ctx, s.o.Link, peer, RecallRoute, pageRequest{n.Room, last}); err != nil {
			return err
		}
		if p.After != last || len(p.Records) == 0 {
			return ErrRecord.Because("the member sent another page than was asked for")
		}
		if last == 0 {
			if err := s.o.DB.Update(func(tx *store.Tx) error { return s.refound(tx, n, p.Records[0]) }); err != nil {
				return err
			}
		}
		last, err = s.absorb(n.Room, p)
	}
	if err != nil || last == 0 {
		return err
	}
	return s.o.Rooms.Recall(ctx, peer, specOf(n.Room))
}

// refound takes on a room that was made after the backup. The seal of its first
// record proves that this node made it, under that name.
func (s *Service) refound(tx *store.Tx, n notice, first record) error {
	if _, known, err := charters.Get(tx, n.Room); known || err != nil {
		return err
	}
	if err := checkNotDeleted(tx, n.Room); err != nil {
		return err
	}
	c := charter{ID: n.Room, Name: n.Name, Host: s.self}
	if err := errors.Join(charters.Put(tx, c.ID, c), doubted.Put(tx, c.ID, struct{}{}),
		proposals.Delete(tx, c.ID), s.o.Inbox.Withdraw(tx, KindHost, string(c.ID))); err != nil {
		return err
	}
	_, err := s.store(tx, c.ID, page{Records: []record{first}})
	return err
}

// caughtUp ends the doubt about a room: what comes next is new to this node.
func (s *Service) caughtUp(id attestation.RoomID) error {
	doubt, err := store.Read(s.o.DB, func(tx *store.Tx) (bool, error) { return inDoubt(tx, id) })
	if !doubt {
		return err
	}
	return s.o.DB.Update(func(tx *store.Tx) error { return doubted.Delete(tx, id) })
}

func inDoubt(tx *store.Tx, id attestation.RoomID) (bool, error) {
	_, doubt, err := doubted.Get(tx, id)
	return doubt, err
}

// Resume readies the hosted rooms for new records, once no more will be recalled.
func (s *Service) Resume() error {
	all, err := store.Read(s.o.DB, func(tx *store.Tx) ([]charter, error) { return charters.List(tx, "") })
	for _, c := range all {
		if err == nil && c.Host == s.self && !c.Closed {
			err = s.o.DB.Update(func(tx *store.Tx) error {
				// The revoked go now: a room hands its key to its seats as soon as it runs.
				return errors.Join(s.reseat(tx, c), s.tendNodes(tx, c.ID))
			})
		}
	}
	return err
}

// reseat makes a roster and the seats on the relay agree. The host wrote them
// together, but they reach members by different ways, so either may have come
// back without its last changes. Whoever one of them has removed stays out.
func (s *Service) reseat(tx *store.Tx, c charter) error {
	if err := errors.Join(doubted.Delete(tx, c.ID), s.o.Rooms.Open(tx, specOf(c.ID))); err != nil {
		return err
	}
	view, err := s.o.Rooms.View(tx, c.ID)
	if err != nil {
		return err
	}
	last, err := head(tx, c.ID)
	seated := []attestation.NodeID{s.self}
	for who, member := range view.Members {
		if seated = append(seated, member.Node); !c.reads(member.Node) {
			err = errors.Join(err, s.o.Rooms.Revoke(tx, c.ID, who))
		}
	}
	for _, held := range c.Seats {
		node := held.Address.node()
		if err != nil || held.Invited || slices.Contains(seated, node) {
			continue
		}
		seated = append(seated, node)
		owner, gone := s.o.Directory.Member(tx, node)
		if _, departed := view.Departed[node]; departed || gone != nil {
			err = s.expel(tx, &c, node, "it had left before the host was restored from a backup")
		} else {
			err = s.grant(tx, c, owner, last)
		}
	}
	return err
}

// payer returns whose quota a record counts against: on a member its host's, and
// on a host that takes it back its cause's, as when it was first entered.
func (s *Service) payer(c charter, r record) attestation.NodeID {
	switch {
	case c.Host != s.self:
		return c.Host
	case r.Event != nil:
		return s.self // some events pass any quota, and none may hold up a recovery
	}
	return r.Message.Value.From.node()
}

// retake appends a record that came from another node. If that is this node's
// own, it notes a departure again, so that one who was away still learns of it.
func (s *Service) retake(tx *store.Tx, c *charter, r record) (uint64, error) {
	before := *c
	seq, err := s.extend(tx, c, r)
	if err != nil || c.Host != s.self || r.Event == nil {
		return seq, err
	}
	if node := r.Event.Member.node(); before.reads(node) && !c.reads(node) {
		err = departures.Put(tx, seatKey(c.ID, addressOf(node, "")), seq)
	}
	return seq, err
}

func specOf(id attestation.RoomID) room.Spec { return room.Spec{ID: id, MaxMembers: MaxMembers} }
