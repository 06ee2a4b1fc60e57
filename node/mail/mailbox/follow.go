package mailbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/room"
	"moot/relay"
)

const (
	pageType = "application/vnd.moot.ledger+json"
	// A page fits a reply and a transaction. One of up to frameBytes also fits a
	// room's frame, quoted; of a larger one, members hear only the head.
	pageRecords = 256
	pageBytes   = 512 << 10
	frameBytes  = 128 << 10

	freshFor = 3 * time.Second
)

var (
	pageRoute  = link.Route[pageRequest, page]("mail/page")
	noticeFact = link.Fact[notice]("mail/notice")
	// departures holds the record that took a node's last member out.
	departures = store.NewTable[string, uint64]("mail-departure")
)

type pageRequest struct {
	Room   attestation.RoomID `json:"room"`
	After  uint64             `json:"after"`
	Tip    tip                `json:"tip,omitzero"`    // from a member, to its host
	Pledge signedPledge       `json:"pledge,omitzero"` // to a successor
	One    bool               `json:"one,omitzero"`    // only one record
}

type page struct {
	After   uint64    `json:"after"`
	Records []record  `json:"records" maxItems:"256"`
	Head    uint64    `json:"head"`
	Said    time.Time `json:"said,omitzero"` // in a frame
	// Rejoin tells a member that the room's facts, as it has them, are not the host's.
	// They only say who is on which relay, so it can drop them and fetch them anew.
	Rejoin bool   `json:"rejoin,omitzero"`
	Term   string `json:"term,omitzero" maxLength:"86"` // the latest in the sender's copy
	Moved  bool   `json:"moved,omitzero"`               // the sender follows another host

	host   attestation.NodeID // whom it came from, as the host
	fellow bool               // it came from a member instead
}

// A notice tells a node what the room's frames cannot, since it does not get
// them yet or any more: that it is in, that it is out, or that there will be no
// room, or is none any more, or that the room has moved.
type notice struct {
	Room     attestation.RoomID `json:"room"`
	Name     roomName           `json:"name"`
	Head     uint64             `json:"head"`
	Declined bool               `json:"declined,omitzero"`
	Out      bool               `json:"out,omitzero"`
	Closed   bool               `json:"closed,omitzero"`
	// Moved has the node ask where the sender stands. A successor adds the rest, for one that never heard of the room.
	Moved bool               `json:"moved,omitzero"`
	Line  lineage            `json:"line,omitzero"`
	Host  attestation.NodeID `json:"host,omitzero"` // in a list for a restored node
}

func (rs roomState) notice(head uint64) notice {
	return notice{Room: rs.ID, Name: rs.Name, Head: head, Line: rs.lineage()}
}

// A trouble is why a ledger is not being followed.
type trouble struct {
	words   string
	revoked bool
}

func (s *base) troubleOf(id attestation.RoomID) trouble {
	held, _ := s.troubles.Load(id)
	t, _ := held.(trouble)
	return t
}

// checkStanding refuses a revoked node, whose messages to another's room would wait for ever.
func (s *base) checkStanding(tx *store.Tx, rs roomState) error {
	if rs.Host == s.self {
		return nil
	}
	revoked, err := s.o.Directory.Revoked(tx, s.self)
	if revoked || s.troubleOf(rs.ID).revoked || s.o.Relays != nil && s.o.Relays.Banned() {
		return attestation.ErrRevoked.Because("this node's membership was revoked, so nothing that you write can reach the room")
	}
	return err
}

// A Follower keeps this node's copies of other hosts' ledgers whole.
type Follower struct {
	*base
	mailboxes *Mailboxes
	ledger    *ledgerWriter
	nudge     wake.Hub // announces a room's id when its host is known to be ahead
}

func (s *Follower) hearPage(_ context.Context, heard room.Heard) error {
	if heard.From != heard.Room.Authority() {
		return room.ErrNotAuthority
	}
	if heard.Authority {
		return nil
	}
	id, err := store.Read(s.o.DB, func(tx *store.Tx) (attestation.RoomID, error) { return RoomOf(tx, heard.Room) })
	if err != nil {
		return err
	}
	p, err := shape.Decode[page]([]byte(heard.Content))
	var last uint64
	if p.host = heard.Node; err == nil && s.isFresh(id, p) {
		last, err = s.storePage(id, p)
	}
	// A head alone is how a host begins, and it may have begun on an old copy.
	if err != nil || last < p.Head || len(p.Records) == 0 {
		s.nudge.Announce(wake.Topic(id))
	}
	return err
}

// isFresh is false of a frame that was kept for this node while it was away. That may hold
// what has since been retracted, so the host is asked instead.
func (s *Follower) isFresh(id attestation.RoomID, p page) bool {
	last, _ := s.troubles.Load(id)
	return last == trouble{} && s.o.Now().Add(s.o.Link.Peer(p.host).ClockOffset).Sub(p.Said) < freshFor
}

// follow keeps this node's copy of a ledger whole, whatever frames it misses.
func (s *Follower) follow(ctx context.Context, id, channel attestation.RoomID) {
	session, cancel := s.o.DB.Hub.Subscribe(room.Topic(channel))
	defer cancel()
	nudged, cancelNudges := s.nudge.Subscribe(wake.Topic(id))
	defer cancelNudges()
	defer s.troubles.Delete(id)
	retry := wake.Retry{
		What: "follow room " + string(id), Hub: s.o.DB.Hub, First: firstPause, Limit: longestPause, Signal: nudged,
		// A host that is back hears at once how far this copy goes.
		Topics: []wake.Topic{link.Topic, relay.Topic}, Pace: rate.NewLimiter(2, 8),
		GiveUp: func(err error, _ time.Duration) bool { return errors.Is(err, ErrDiverged) && s.isSplit(id) },
	}
	for ctx.Err() == nil {
		// A failed join announces the room's topic itself, so only a success waits for it.
		_ = retry.Run(ctx, func() error { // its failure is the trouble
			err, now := s.catchUpAndJoin(ctx, id), trouble{}
			if err != nil {
				now = trouble{refusal.From(refusal.Mail, err).Message, errors.Is(err, attestation.ErrRevoked)}
			}
			if before, _ := s.troubles.Swap(id, now); before != now {
				s.o.DB.Hub.Announce(TroubleTopic)
			}
			return err
		})
		select {
		case <-session:
		case <-nudged:
		case <-ctx.Done():
		}
	}
}

// catchUpAndJoin catches up, and takes this node's place on the room's relay. Joining
// announces the room's topic, so what came in between is fetched next.
func (s *Follower) catchUpAndJoin(ctx context.Context, id attestation.RoomID) error {
	if err := s.catchUp(ctx, id); err != nil {
		return err
	}
	var channel attestation.RoomID
	due, err := store.Read(s.o.DB, func(tx *store.Tx) (bool, error) {
		rs, _, err := roomStates.Get(tx, id)
		channel = rs.channel()
		view, _ := s.o.Rooms.View(tx, channel) // empty until the first join
		return channel != "" && rs.Host != s.self && rs.reads(s.self) && !view.Members[s.o.Identity.Owner.Participant()].Joined, err
	})
	if !due {
		return err
	}
	return s.o.Rooms.Join(ctx, channel, s.o.Identity.Owner)
}

// Refresh catches up with a host that answers promptly. Its absence is no
// error: the copy serves without it.
func (s *Follower) Refresh(ctx context.Context, id attestation.RoomID) {
	ctx, cancel := context.WithTimeout(ctx, grace/2)
	defer cancel()
	_ = s.catchUp(ctx, id)
}

// catchUp fetches what this node lacks of a ledger that it may read.
func (s *Follower) catchUp(ctx context.Context, id attestation.RoomID) error {
	rs, last, err := s.read(id)
	if errors.Is(err, ErrUnknownRoom) || err == nil && !rs.reads(s.self) && last >= rs.Wanted {
		return nil
	}
	for more := true; more && err == nil; {
		switch {
		case rs.Closed || rs.Host == s.self:
			return nil
		case rs.Cutting:
			return ErrMoved
		case rs.splitFrom(rs.Host):
			return ErrDiverged
		}
		rs, last, more, err = s.advance(ctx, rs, last)
	}
	return err
}

// advance stores the host's next page, and returns the room after it.
func (s *Follower) advance(ctx context.Context, before roomState, after uint64) (rs roomState, last uint64, more bool, _ error) {
	p, err := s.fetch(ctx, before, after)
	switch {
	case err != nil:
		return rs, 0, false, err
	case len(p.Records) > 0 && p.After != after:
		return rs, 0, false, ErrRecord.Because("the host sent another page than was asked for")
	case p.Head < after && before.reads(s.self):
		err = ErrDiverged
	default:
		p.host = before.Host
		_, err = s.storePage(before.ID, p)
	}
	rs, last, errRead := s.read(before.ID)
	switch {
	case errRead != nil:
		return rs, last, false, errRead
	case rs.Host != before.Host, err == nil && last < p.Head && len(p.Records) > 0:
		return rs, last, true, nil
	case err != nil && !errors.Is(err, ErrDiverged) && !errors.Is(err, ErrMoved):
	case (p.Moved || p.Term != rs.term().Seal) && (rs.reads(s.self) || last < rs.Wanted):
		err = cmp.Or(s.suspect(rs.ID, rs.Host), error(ErrMoved))
	case err == nil:
		err = s.caughtUp(rs.ID)
	}
	return rs, last, false, err
}

// fetch shows the host how this copy ends, and returns the page that follows.
func (s *Follower) fetch(ctx context.Context, rs roomState, last uint64) (page, error) {
	req := pageRequest{Room: rs.ID, After: last}
	err := s.o.DB.View(func(tx *store.Tx) (err error) {
		req.Tip, err = s.tipAt(tx, rs, last)
		return err
	})
	if t := rs.term(); err == nil && t.Host == rs.Host {
		req.Pledge, err = attestation.Sign(s.o.Identity.Node, pledge{Room: rs.ID, Term: t.Seal, Node: s.self, Newcomer: t.Seq <= rs.Trusted})
	}
	if err != nil {
		return page{}, err
	}
	p, err := link.Call(ctx, s.o.Link, rs.Host, pageRoute, req)
	switch {
	case errors.Is(err, ErrDiverged):
		err = cmp.Or(s.o.DB.Update(func(tx *store.Tx) error { return s.splitOff(tx, rs.ID) }), error(ErrDiverged))
	case errors.Is(err, ErrDeleted):
		err = cmp.Or(s.o.DB.Update(func(tx *store.Tx) error {
			return s.receiveNotice(tx, rs.Host, notice{Room: rs.ID, Name: rs.Name, Closed: true})
		}), err)
	case err == nil && p.Rejoin:
		err = s.o.DB.Update(func(tx *store.Tx) error { return s.o.Rooms.Forget(tx, rs.channel()) })
	}
	return p, err
}

// storePage stores what is new in a page that leaves no gap, and returns the ledger's head.
func (s *Follower) storePage(id attestation.RoomID, p page) (uint64, error) {
	last, err := store.Read(s.o.DB, func(tx *store.Tx) (uint64, error) {
		rs, last, err := loadWithHead(tx, id)
		if err == nil && p.After <= last {
			err = verifyAhead(tx, rs, last, p)
		}
		return last, err
	})
	if err != nil || p.After > last {
		return last, err
	}
	last, err = store.Write(s.o.DB, func(tx *store.Tx) (uint64, error) { return s.store(tx, id, p) })
	if err == nil || len(p.Records) <= 1 {
		return last, err
	}
	// The page may be too much for one transaction, or be good up to a point.
	for i := range p.Records {
		if last, err = s.storePage(id, page{After: p.After + uint64(i), Records: p.Records[i : i+1], host: p.host, fellow: p.fellow}); err != nil {
			break
		}
	}
	return last, err
}

func (s *Follower) store(tx *store.Tx, id attestation.RoomID, p page) (uint64, error) {
	rs, last, err := loadWithHead(tx, id)
	if err != nil || p.After > last || last-p.After >= uint64(len(p.Records)) {
		return last, err
	}
	if rs.Cutting || rs.Closed && (!rs.Orphaned || !p.fellow) || rs.Host != cmp.Or(p.host, rs.Host) {
		return last, nil
	}
	prior, _, err := ledgers.At(tx, id, store.Cursor(last))
	if err != nil {
		return 0, err
	}
	for _, r := range p.Records[last-p.After:] {
		// verifyAhead must have found the host to put the record next in this ledger.
		if message, err := sealed(tx, rs, r); err != nil || !bytes.Equal(message, r.sealedOver) {
			return 0, cmp.Or(err, error(ErrDiverged))
		}
		if rs.needsConsent(last+1, r) {
			return 0, ErrMoved
		}
		if r.Event == nil {
			if err := r.Message.Verify(); err != nil {
				return 0, err
			}
		}
		if p.fellow && r.Message.Value.retracted() && !r.Bound {
			return 0, ErrRecord.Because("nothing shows that the retraction is by the message's sender")
		}
		if err := s.charge(tx, rs.ID, s.payer(rs, r), ofBytes(r.weight())); err != nil {
			return 0, err
		}
		if last, err = s.ledger.extend(tx, &rs, r); err != nil {
			return 0, err
		}
	}
	if rs.Host != s.self && p.Records[len(p.Records)-1].Era > prior.Era { // the host has recovered, perhaps without hearing this node
		return last, s.sendQueuedAgain(tx, rs)
	}
	return last, nil
}

func (s *Follower) receiveNotice(tx *store.Tx, from attestation.NodeID, n notice) error {
	rs, found, errRoom := roomStates.Get(tx, n.Room)
	last, err := head(tx, n.Room)
	ends := n.Declined || n.Out || n.Closed
	switch err := cmp.Or(errRoom, err); {
	case err != nil:
		return err
	case from == s.self:
		return room.ErrNotAuthority
	case ends && rs.Host != from, !found && n.Head == 0:
		return nil
	case n.Declined:
		return s.giveUpRoom(tx, n.Room, "its owner declined")
	case ends && rs.Closed && (!rs.Orphaned || n.Out):
		return nil
	case n.Closed:
		rs.Deleted = true
		return errors.Join(s.ledger.endRoom(tx, rs), s.mailboxes.informFailure(tx, rs, "", fmt.Sprintf(
			"%s has deleted the room %s. Your copy stays readable until you run `moot room delete`.", s.namer(tx).node(from), rs.Name)))
	case !found, last == 0 && rs.Accepted > 0 && rs.Host != from && n.Head > 0: // so far there was only another's word
		fresh := n.Line.newCopy(n.Room, n.Name, from)
		if err := s.checkLineage(tx, from, n.Room, n.Line); err != nil {
			return err
		}
		if found {
			err = roomStates.Put(tx, n.Room, fresh)
		}
		return errors.Join(err, s.expect(tx, fresh, n.Head))
	case rs.Host == from && !n.Moved:
		return s.expect(tx, rs, n.Head)
	case !n.Moved && !rs.writtenBy(s.self) && slices.Contains(rs.Declined, n.Line.Term): // added again, so the owner is asked again
		rs.Declined = slices.DeleteFunc(rs.Declined, func(term string) bool { return term == n.Line.Term })
		if err := roomStates.Put(tx, rs.ID, rs); err != nil {
			return err
		}
	}
	tx.OnCommit(func() { s.nudge.Announce(wake.Topic(rs.ID)) })
	return s.examineSoon(tx, claim{Room: rs.ID, Node: from})
}

// expect notes that a ledger reaches a number, and takes the room on if it is new.
func (s *Follower) expect(tx *store.Tx, fresh roomState, seq uint64) error {
	rs, err := load(tx, fresh.ID)
	if errors.Is(err, ErrUnknownRoom) {
		rs, err = fresh, cmp.Or(checkNotDeleted(tx, fresh.ID), s.charge(tx, fresh.ID, fresh.Host, usage{Rooms: 1}))
	}
	if err != nil {
		return err
	}
	before := rs
	rs = rs.reopened()
	rs.Wanted = max(rs.Wanted, seq)
	tx.OnCommit(func() { s.nudge.Announce(wake.Topic(rs.ID)) })
	return s.keep(tx, before, &rs)
}

// giveUpRoom forgets a room that its host will not open.
func (s *Follower) giveUpRoom(tx *store.Tx, id attestation.RoomID, reason string) error {
	rs, _, err := roomStates.Get(tx, id)
	if !rs.Waiting {
		return err
	}
	return errors.Join(roomStates.Delete(tx, id),
		s.mailboxes.informFailure(tx, rs, "", fmt.Sprintf("%s will not host the room %s: %s", s.namer(tx).node(rs.Host), rs.Name, reason)))
}

// caughtUp ends the doubt about a room: what comes next is new to this node.
func (s *Follower) caughtUp(id attestation.RoomID) error {
	doubt, err := store.Read(s.o.DB, func(tx *store.Tx) (bool, error) { return inDoubt(tx, id) })
	if !doubt {
		return err
	}
	return s.o.DB.Update(func(tx *store.Tx) error { return doubted.Delete(tx, id) })
}

// payer returns whose quota a record counts against: on a member its host's, and
// on a host that takes it back its cause's, as when it was first entered.
func (s *Follower) payer(rs roomState, r record) attestation.NodeID {
	switch {
	case rs.Host != s.self:
		return rs.Host
	case r.Event != nil:
		return s.self // some events pass any quota, and none may hold up a recovery
	}
	return r.Message.Value.From.node()
}
