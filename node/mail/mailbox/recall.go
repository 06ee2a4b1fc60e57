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
	TipRoute    link.Route[tipRequest, tip]            = "mail/tip"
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

// Recovery brings the rooms of a restored node up to date, and helps a peer to do so.
type Recovery struct {
	*base
	mailboxes   *Mailboxes
	host        *roomHost
	follower    *Follower
	memberships *memberships
}

// serveShared lists the rooms that the peer hosts, and those here that it is in.
func (s *Recovery) serveShared(_ context.Context, from attestation.NodeID, req sharedRequest) (shared sharedRooms, err error) {
	err = s.o.DB.View(func(tx *store.Tx) error {
		return roomStates.Scan(tx, store.Range[attestation.RoomID]{From: req.After}, func(id attestation.RoomID, rs roomState) (bool, error) {
			if id == req.After || rs.Host != from && (rs.Host != s.self || !rs.reads(from)) {
				return true, nil
			}
			last, err := head(tx, id)
			if last > 0 {
				shared.Rooms = append(shared.Rooms, notice{Room: id, Name: rs.Name, Head: last, Closed: rs.Closed})
			}
			return len(shared.Rooms) < sharedPerPage, err
		})
	})
	return shared, err
}

func (s *Recovery) serveRecall(_ context.Context, from attestation.NodeID, req pageRequest) (page, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (p page, err error) {
		if rs, _, err := roomStates.Get(tx, req.Room); err != nil || rs.Host != from {
			return p, errors.Join(ErrUnknownRoom, err)
		}
		return req.answer(tx, latest)
	})
}

// Doubt ends as uncertain every hand-over and receipt that was open at the
// time of the backup, and has the same done to the mail that came since.
func (s *Recovery) Doubt(ctx context.Context) error {
	doubt := func(tx *store.Tx, id ItemID) error {
		return s.mailboxes.Mark(tx, id, Failed, CodeUncertain, reasonRestored)
	}
	return errors.Join(
		roomStates.Purge(ctx, s.o.DB, "", func(tx *store.Tx, id attestation.RoomID, _ roomState) (bool, error) {
			return false, doubted.Put(tx, id, struct{}{})
		}),
		lanes.Purge(ctx, s.o.DB, "", func(tx *store.Tx, _ string, all []Lane) (_ bool, err error) {
			for _, l := range all {
				for _, id := range l.Claimed {
					err = errors.Join(err, doubt(tx, id))
				}
			}
			return false, err
		}),
		pending.Purge(ctx, s.o.DB, "", func(tx *store.Tx, _ string, id ItemID) (bool, error) { return false, doubt(tx, id) }),
		// The addressees' reports may have come and gone. A retry asks for them anew.
		receipts.Purge(ctx, s.o.DB, "", func(tx *store.Tx, _ string, r receipt) (bool, error) {
			return false, s.mailboxes.presume(tx, r.Message, r.Member, Failed, CodeUncertain, reasonRestored)
		}))
}

// Recall takes back what a peer has of the rooms that this node hosts, and
// catches up with those that the peer hosts. It comes before Run.
func (s *Recovery) Recall(ctx context.Context, peer attestation.NodeID) error {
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
			// A copy with another history has nothing to give. It is named once the rooms run.
			if spoilt == nil && !errors.Is(err, ErrDeleted) && !errors.Is(err, ErrDiverged) {
				spoilt = err
			}
		}
		if len(shared.Rooms) < sharedPerPage {
			break
		}
	}
	return spoilt
}

func (s *Recovery) rejoin(ctx context.Context, host attestation.NodeID, n notice) error {
	if err := s.o.DB.Update(func(tx *store.Tx) error {
		_, known, err := roomStates.Get(tx, n.Room)
		if err == nil && !known {
			err = doubted.Put(tx, n.Room, struct{}{})
		}
		return errors.Join(err, s.follower.receiveNotice(tx, host, n))
	}); err != nil {
		return err
	}
	return s.follower.catchUp(ctx, n.Room)
}

func (s *Recovery) recallHosted(ctx context.Context, peer attestation.NodeID, n notice) error {
	last, err := store.Read(s.o.DB, func(tx *store.Tx) (uint64, error) { return head(tx, n.Room) })
	if last == 0 && n.Closed {
		return err // made and deleted since the backup
	}
	for err == nil && last < n.Head {
		var p page
		if p, err = link.Call(ctx, s.o.Link, peer, RecallRoute, pageRequest{Room: n.Room, After: last}); err != nil {
			return err
		}
		if p.After != last || len(p.Records) == 0 {
			return ErrRecord.Because("the member sent another page than was asked for")
		}
		if last == 0 {
			if err := s.recreate(n, page{Records: p.Records[:1]}); err != nil {
				return err
			}
		}
		last, err = s.follower.storePage(n.Room, p)
	}
	if err != nil || last == 0 {
		return err
	}
	return s.o.Rooms.Recall(ctx, peer, specOf(n.Room))
}

// recreate takes on a room that was made after the backup. The seal of its first
// record proves that this node made it, under that name.
func (s *Recovery) recreate(n notice, first page) error {
	rs := roomState{ID: n.Room, Name: n.Name, Host: s.self}
	if err := s.o.DB.View(func(tx *store.Tx) error { return verifyAhead(tx, rs, 0, first) }); err != nil {
		return err
	}
	return s.o.DB.Update(func(tx *store.Tx) error {
		if _, known, err := roomStates.Get(tx, rs.ID); known || err != nil {
			return err
		}
		if err := errors.Join(checkNotDeleted(tx, rs.ID), roomStates.Put(tx, rs.ID, rs), doubted.Put(tx, rs.ID, struct{}{}),
			proposals.Delete(tx, rs.ID), s.o.Inbox.Withdraw(tx, KindHost, string(rs.ID))); err != nil {
			return err
		}
		_, err := s.follower.store(tx, rs.ID, first)
		return err
	})
}

func inDoubt(tx *store.Tx, id attestation.RoomID) (bool, error) {
	_, doubt, err := doubted.Get(tx, id)
	return doubt, err
}

// Resume readies the hosted rooms for new records, once no more will be recalled.
func (s *Recovery) Resume() error {
	if err := s.o.DB.Update(s.beginEra); err != nil {
		return err
	}
	all, err := store.Read(s.o.DB, func(tx *store.Tx) ([]roomState, error) { return roomStates.List(tx, "") })
	for _, rs := range all {
		if err == nil && rs.Host == s.self && !rs.Closed {
			err = s.o.DB.Update(func(tx *store.Tx) error {
				// The revoked go now: a room hands its key to its seats as soon as it runs.
				return errors.Join(s.matchRelay(tx, rs), s.memberships.reconcileNodes(tx, rs.ID))
			})
		}
	}
	return err
}

// matchRelay makes a roster and the seats on the relay agree. The host wrote them
// together, but they reach members by different ways, so either may have come
// back without its last changes. Whoever one of them has removed stays out.
func (s *Recovery) matchRelay(tx *store.Tx, rs roomState) error {
	if err := errors.Join(doubted.Delete(tx, rs.ID), s.o.Rooms.Open(tx, specOf(rs.ID))); err != nil {
		return err
	}
	view, err := s.o.Rooms.View(tx, rs.ID)
	if err != nil {
		return err
	}
	last, err := head(tx, rs.ID)
	listed := []attestation.NodeID{s.self}
	for who, member := range view.Members {
		if listed = append(listed, member.Node); !rs.reads(member.Node) {
			err = errors.Join(err, s.o.Rooms.Revoke(tx, rs.ID, who))
		}
	}
	for _, held := range rs.Members {
		node := held.Address.node()
		if err != nil || held.Invited || slices.Contains(listed, node) {
			continue
		}
		listed = append(listed, node)
		owner, gone := s.o.Directory.Member(tx, node)
		if _, departed := view.Departed[node]; departed || gone != nil {
			err = s.host.removeNode(tx, &rs, node, "it had left before the host was restored from a backup")
		} else {
			err = s.host.grant(tx, rs, owner, last)
		}
	}
	return err
}

func specOf(id attestation.RoomID) room.Spec { return room.Spec{ID: id, MaxMembers: MaxMembers} }
