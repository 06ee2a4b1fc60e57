package mailbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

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

// doubtedUntil holds for each node, by its own clock, when the restored node heard from it. What it
// sent before may have been handed over too, though no ledger that came back has it yet.
var doubtedUntil = store.NewTable[attestation.NodeID, time.Time]("mail-doubted-until")

// passedOver holds for each peer the rooms that have had several hosts, and of which this node took
// back none of its own records, since it did not know itself as their host when that peer answered.
var passedOver = store.NewTable[attestation.NodeID, []attestation.RoomID]("mail-passed-over")

type sharedRequest struct {
	After attestation.RoomID `json:"after,omitzero"`
}

type sharedRooms struct {
	Rooms []notice  `json:"rooms" maxItems:"1024"`
	Now   time.Time `json:"now"`
}

// Recovery brings the rooms of a restored node up to date, and helps a peer to do so.
type Recovery struct {
	*base
	mailboxes   *Mailboxes
	host        *roomHost
	follower    *Follower
	memberships *memberships
	successions *successions
}

// serveShared lists the rooms that the peer hosts, has hosted or is in.
func (s *Recovery) serveShared(_ context.Context, from attestation.NodeID, req sharedRequest) (shared sharedRooms, err error) {
	shared.Now = s.o.Now()
	var asking []attestation.RoomID
	err = s.o.DB.View(func(tx *store.Tx) error {
		return roomStates.Scan(tx, store.Range[attestation.RoomID]{From: req.After}, func(id attestation.RoomID, rs roomState) (bool, error) {
			if rs.Asked[dutyHost].Node == from || rs.Asked[dutyStandby].Node == from {
				asking = append(asking, id)
			}
			if id == req.After || !rs.reads(from) && !slices.Contains(rs.hosts(), from) {
				return true, nil
			}
			_, last, err := readable(tx, id, from)
			if n := rs.notice(last); last > 0 {
				n.Host, n.Out, n.Closed = rs.Host, !rs.reads(from), rs.Closed && !rs.Orphaned
				shared.Rooms = append(shared.Rooms, n)
			} else if errors.Is(err, ErrUnknownRoom) {
				err = nil
			}
			return len(shared.Rooms) < sharedPerPage, err
		})
	})
	for _, n := range shared.Rooms {
		if err == nil && n.Host == from {
			err = s.o.DB.Update(func(tx *store.Tx) error { return s.sendAgain(tx, n.Room, from) })
		}
	}
	for _, id := range asking {
		if err == nil {
			err = s.o.DB.Update(func(tx *store.Tx) error { return s.askAgain(tx, id, from) })
		}
	}
	return shared, err
}

// askAgain repeats the requests that a node which recovers may have lost, or its answers to them.
func (s *Recovery) askAgain(tx *store.Tx, id attestation.RoomID, node attestation.NodeID) error {
	rs, _, err := roomStates.Get(tx, id)
	for _, d := range []duty{dutyHost, dutyStandby} {
		if err == nil && rs.writtenBy(s.self) && rs.Asked[d].Node == node {
			err = s.host.sendRequest(tx, rs, d, false)
		}
	}
	return err
}

func (s *Recovery) serveRecall(_ context.Context, from attestation.NodeID, req pageRequest) (page, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (p page, err error) {
		rs, until, err := readable(tx, req.Room, from)
		if err != nil || rs.Host != from {
			return p, cmp.Or(err, error(ErrUnknownRoom))
		}
		return req.answer(tx, until)
	})
}

// Doubt ends as uncertain every hand-over and receipt that was open at the
// time of the backup, and has the same done to the mail that came since.
func (s *Recovery) Doubt(ctx context.Context) error {
	doubt := func(tx *store.Tx, id ItemID) error {
		return s.mailboxes.Mark(tx, id, Failed, CodeUncertain, reasonRestored)
	}
	return errors.Join(
		purgeWhere(ctx, s.o.DB, doubtedUntil, "", always),
		purgeWhere(ctx, s.o.DB, passedOver, "", always),
		s.doubtUntil(s.self, s.o.Now()),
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

func (s *Recovery) doubtUntil(sender attestation.NodeID, at time.Time) error {
	if latest := s.o.Now().Add(attestation.Skew); at.After(latest) {
		at = latest
	}
	return s.o.DB.Update(func(tx *store.Tx) error { return doubtedUntil.Put(tx, sender, at) })
}

// Recall takes back what a peer has of the rooms that this node hosts, and
// catches up with those that the peer hosts. It comes before Run.
func (s *Recovery) Recall(ctx context.Context, peer attestation.NodeID) error {
	var spoilt error // one room does not hold up the rest
	var passed []attestation.RoomID
	for req, asked := (sharedRequest{}), 0; asked < maxShared; asked += sharedPerPage {
		shared, err := link.Call(ctx, s.o.Link, peer, SharedRoute, req)
		if err == nil {
			err = s.doubtUntil(peer, shared.Now)
		}
		if err != nil {
			return err
		}
		for _, n := range shared.Rooms {
			if rs, _, _ := s.read(n.Room); n.Line.Start > 0 && n.Host != s.self && rs.Host != s.self {
				passed = append(passed, n.Room)
			}
			switch req.After = n.Room; {
			case n.Host == s.self:
				err = s.recallHosted(ctx, peer, n)
			case n.Host == peer && !n.Out:
				err = s.rejoin(ctx, peer, n)
			default:
				err = s.overhear(ctx, peer, n)
			}
			if ctx.Err() != nil {
				return err
			}
			// A copy with another history has nothing to give. It is named once the rooms run.
			if spoilt == nil && !errors.Is(err, ErrDeleted) && !errors.Is(err, ErrDiverged) && (n.Host == s.self || !errors.Is(err, ErrMoved)) {
				spoilt = err
			}
		}
		if len(shared.Rooms) < sharedPerPage {
			break
		}
	}
	if spoilt != nil {
		return spoilt
	}
	return s.o.DB.Update(func(tx *store.Tx) error { return passedOver.Put(tx, peer, passed) })
}

// Outdated reports whether a peer must be asked again. Another's copy has since shown
// that this node hosted a room, and this one's may have more of what it sealed there.
func (s *Recovery) Outdated(tx *store.Tx, peer attestation.NodeID) (bool, error) {
	passed, _, err := passedOver.Get(tx, peer)
	for _, id := range passed {
		if rs, _, err := roomStates.Get(tx, id); err != nil || rs.Host == s.self {
			return err == nil, err
		}
	}
	return false, err
}

func (s *Recovery) rejoin(ctx context.Context, host attestation.NodeID, n notice) error {
	if err := s.recallFormer(ctx, host, n); err != nil {
		return err
	}
	if err := s.o.DB.Update(func(tx *store.Tx) error {
		_, known, err := roomStates.Get(tx, n.Room)
		if err == nil && !known {
			err = doubted.Put(tx, n.Room, struct{}{})
		}
		return errors.Join(err, s.follower.receiveNotice(tx, host, n))
	}); err != nil {
		return err
	}
	s.successions.examineNow(ctx, n.Room, host) // if the room has moved since the backup
	err := s.follower.catchUp(ctx, n.Room)
	if rs, _, _ := s.read(n.Room); rs.Host == s.self { // it was handed here since the backup, and has gone back
		return s.overhear(ctx, host, n)
	}
	return err
}

// overhear takes a member's word that a room has another host than the backup knew, so that
// a node which has handed it over does not write again while that one is away.
func (s *Recovery) overhear(ctx context.Context, peer attestation.NodeID, n notice) error {
	rs, _, err := s.read(n.Room)
	if errors.Is(err, ErrUnknownRoom) || rs.Host == n.Host {
		return nil
	} else if err != nil {
		return err
	}
	if err := cmp.Or(s.recallFormer(ctx, peer, n), s.suspect(n.Room, n.Host)); err != nil {
		return err
	}
	s.successions.examineNow(ctx, n.Room, n.Host)
	return nil
}

// recallFormer takes back what this node sealed of a room that has another host by the peer's word.
// It may write again before that is settled, and must then give out no number twice.
func (s *Recovery) recallFormer(ctx context.Context, peer attestation.NodeID, n notice) error {
	rs, _, err := roomStates.Read(s.o.DB, n.Room)
	if err != nil || rs.Host != s.self {
		return err
	}
	// It ends in a refusal at an adopter's first record, or where the copies part.
	if err := s.successions.pull(ctx, source{peer, pageRoute}, n.Room, n.Head); link.Unanswered(err) {
		return err
	}
	return nil
}

func (s *Recovery) recallHosted(ctx context.Context, peer attestation.NodeID, n notice) error {
	src := source{peer, RecallRoute}
	rs, last, err := s.read(n.Room)
	if errors.Is(err, ErrUnknownRoom) {
		rs, err = n.Line.newCopy(n.Room, n.Name, s.self), nil
	}
	if err != nil || last == 0 && n.Closed { // made and deleted since the backup
		return err
	}
	if last == 0 || n.Line.Term != rs.term().Seal {
		// Only its own seals show that this node made the room since, under that name, or took it over.
		b, err := s.successions.compare(ctx, src, rs, last, n.Head, max(n.Line.Start, 1))
		if err != nil || b.end.sealer() != s.self || len(b.mine) > 0 { // the peer is behind
			return err
		}
		if last == 0 {
			err = s.recreate(rs, n)
		} else {
			err = s.successions.takeBranch(ctx, src, b, n.Head)
		}
		if err != nil {
			return err
		}
	} else if rs.Host != s.self {
		return nil // it has given way, and the peer has yet to hear
	}
	if err := s.successions.pull(ctx, src, n.Room, n.Head); err != nil {
		return err
	}
	if rs, _, err = s.read(n.Room); err != nil || !rs.writtenBy(s.self) {
		return err
	}
	return s.o.Rooms.Recall(ctx, peer, specOf(rs.channel()))
}

// recreate takes on a room of which the backup has no record.
func (s *Recovery) recreate(rs roomState, n notice) error {
	return s.o.DB.Update(func(tx *store.Tx) error {
		if last, err := head(tx, rs.ID); last > 0 || err != nil {
			return err
		}
		rs.First, rs.Host, rs.Accepted, rs.Waiting = rs.first(), s.self, max(n.Line.Start, 1), false
		return errors.Join(checkNotDeleted(tx, rs.ID), s.checkLineage(tx, s.self, rs.ID, n.Line), roomStates.Put(tx, rs.ID, rs), s.holdBack(tx, rs),
			doubted.Put(tx, rs.ID, struct{}{}), proposals.Delete(tx, rs.ID), s.o.Inbox.Withdraw(tx, KindHost, string(rs.ID)))
	})
}

func inDoubt(tx *store.Tx, id attestation.RoomID) (bool, error) {
	_, doubt, err := doubted.Get(tx, id)
	return doubt, err
}

// mayHaveHandled reports whether this node's agents may have had a message in the time that its backup lacks.
func mayHaveHandled(tx *store.Tx, m message) (bool, error) {
	doubt, errRoom := inDoubt(tx, m.Room)
	until, _, err := doubtedUntil.Get(tx, m.From.node())
	return doubt || m.Sent.Before(until), errors.Join(errRoom, err)
}

// Resume readies the hosted rooms for new records, once no more will be recalled.
func (s *Recovery) Resume() error {
	if err := s.o.DB.Update(func(tx *store.Tx) error { return beginEra(tx, s.o.Now()) }); err != nil {
		return err
	}
	all, err := store.Read(s.o.DB, func(tx *store.Tx) ([]roomState, error) { return roomStates.List(tx, "") })
	for _, rs := range all {
		for _, node := range rs.nodes() {
			if _, heard, errHeard := doubtedUntil.Read(s.o.DB, node); err == nil && !heard {
				err = cmp.Or(errHeard, s.doubtUntil(node, s.o.Now()))
			}
		}
		if err == nil && rs.Host == s.self && rs.vacant() && !rs.Closed {
			err = s.o.DB.Update(func(tx *store.Tx) error { return s.agreeAgain(tx, rs) })
		}
		if err == nil && rs.Host != s.self {
			// The host passes over a fact that it has had before, so it would not say that the message has since been retracted.
			err = s.o.DB.Update(func(tx *store.Tx) error { return s.sendQueuedAgain(tx, rs) })
		}
		if err == nil && rs.writtenBy(s.self) {
			err = s.o.DB.Update(func(tx *store.Tx) error {
				// The revoked go now: a room hands its key to its seats as soon as it runs.
				err := errors.Join(s.matchRelay(tx, rs), s.memberships.reconcileNodes(tx, rs.ID))
				if len(rs.Line) > 0 { // some may have yet to hear
					err = errors.Join(err, s.prompt(tx, rs, rs.nodes()...))
				}
				return err
			})
		}
	}
	return err
}

// agreeAgain has this node take up a room that was handed to it. That took its owner's approval, which the backup may lack.
func (s *Recovery) agreeAgain(tx *store.Tx, rs roomState) error {
	key, t := requestKey(rs.ID, dutyHost), rs.term()
	agreed := heldRequest{Request: request{Room: rs.ID, Name: rs.Name, Line: rs.lineage(), Duty: dutyHost, By: t.Before, Seq: t.Seq}, Host: t.Before, Approved: true}
	return errors.Join(s.forgetRequest(tx, key), requests.Put(tx, key, agreed))
}

// matchRelay makes a roster and the seats on the relay agree. The host wrote them
// together, but they reach members by different ways, so either may have come
// back without its last changes. Whoever one of them has removed stays out.
func (s *Recovery) matchRelay(tx *store.Tx, rs roomState) error {
	if err := errors.Join(doubted.Delete(tx, rs.ID), s.o.Rooms.Open(tx, specOf(rs.channel()))); err != nil {
		return err
	}
	view, err := s.o.Rooms.View(tx, rs.channel())
	if err != nil {
		return err
	}
	last, err := head(tx, rs.ID)
	listed := []attestation.NodeID{s.self}
	for who, member := range view.Members {
		if listed = append(listed, member.Node); !rs.reads(member.Node) {
			err = errors.Join(err, s.o.Rooms.Revoke(tx, rs.channel(), who))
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
