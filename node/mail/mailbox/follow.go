package mailbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// departures holds, on the host, the record that took a node's last member out.
	departures = store.NewTable[string, uint64]("mail-departure")
)

type pageRequest struct {
	Room  attestation.RoomID `json:"room"`
	After uint64             `json:"after"`
	Tip   tip                `json:"tip,omitzero"` // from a member
}

type page struct {
	After   uint64    `json:"after"`
	Records []record  `json:"records" maxItems:"256"`
	Head    uint64    `json:"head"`
	Said    time.Time `json:"said,omitzero"` // in a frame
	// Rejoin tells a member that the room's facts, as it has them, are not the host's.
	// They only say who is on which relay, so it can drop them and fetch them anew.
	Rejoin bool `json:"rejoin,omitzero"`
}

// A notice tells a node what the room's frames cannot, since it does not get
// them yet or any more: that it is in, that it is out, or that there will be no
// room, or is none any more.
type notice struct {
	Room     attestation.RoomID `json:"room"`
	Name     roomName           `json:"name"`
	Head     uint64             `json:"head"`
	Declined bool               `json:"declined,omitzero"`
	Out      bool               `json:"out,omitzero"`
	Closed   bool               `json:"closed,omitzero"`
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
	p, err := shape.Decode[page]([]byte(heard.Content))
	var last uint64
	if err == nil && s.isFresh(heard, p) {
		last, err = s.storePage(heard.Room, p)
	}
	// A head alone is how a host begins, and it may have begun on an old copy.
	if err != nil || last < p.Head || len(p.Records) == 0 {
		s.nudge.Announce(wake.Topic(heard.Room))
	}
	return err
}

// isFresh is false of a frame that was kept for this node while it was away. That may hold
// what has since been retracted, so the host is asked instead.
func (s *Follower) isFresh(heard room.Heard, p page) bool {
	last, _ := s.troubles.Load(heard.Room)
	return last == trouble{} && s.o.Now().Add(s.o.Link.Peer(heard.Node).ClockOffset).Sub(p.Said) < freshFor
}

// follow keeps this node's copy of a ledger whole, whatever frames it misses.
func (s *Follower) follow(ctx context.Context, id attestation.RoomID) {
	session, cancel := s.o.DB.Hub.Subscribe(room.Topic(id))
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
	due, err := store.Read(s.o.DB, func(tx *store.Tx) (bool, error) {
		rs, _, err := roomStates.Get(tx, id)
		view, _ := s.o.Rooms.View(tx, id) // empty until the first join
		return rs.reads(s.self) && !view.Members[s.o.Identity.Owner.Participant()].Joined, err
	})
	if !due {
		return err
	}
	return s.o.Rooms.Join(ctx, id, s.o.Identity.Owner)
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
	var rs roomState
	var last uint64
	err := s.o.DB.View(func(tx *store.Tx) (err error) {
		if rs, _, err = roomStates.Get(tx, id); err == nil {
			last, err = head(tx, id)
		}
		return err
	})
	switch {
	case err != nil || rs.Closed || rs.Host == s.self || !rs.reads(s.self) && last >= rs.Wanted:
		return err
	case rs.splitFrom(rs.Host):
		return ErrDiverged
	}
	for {
		p, err := s.fetch(ctx, rs, last)
		if err != nil {
			return err
		}
		if len(p.Records) > 0 && p.After != last {
			return ErrRecord.Because("the host sent another page than was asked for")
		}
		if p.Head < last && rs.reads(s.self) {
			return ErrDiverged
		}
		if last, err = s.storePage(id, p); err != nil {
			return err
		}
		if last >= p.Head || len(p.Records) == 0 {
			return s.caughtUp(id)
		}
	}
}

// fetch shows the host how this copy ends, and returns the page that follows.
func (s *Follower) fetch(ctx context.Context, rs roomState, last uint64) (page, error) {
	end, err := store.Read(s.o.DB, func(tx *store.Tx) (tip, error) { return s.tipAt(tx, rs, last) })
	if err != nil {
		return page{}, err
	}
	p, err := link.Call(ctx, s.o.Link, rs.Host, pageRoute, pageRequest{rs.ID, last, end})
	switch {
	case errors.Is(err, ErrDiverged):
		err = cmp.Or(s.o.DB.Update(func(tx *store.Tx) error { return s.splitOff(tx, rs.ID) }), error(ErrDiverged))
	case err == nil && p.Rejoin:
		err = s.o.DB.Update(func(tx *store.Tx) error { return s.o.Rooms.Forget(tx, rs.ID) })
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
		if last, err = s.storePage(id, page{After: p.After + uint64(i), Records: p.Records[i : i+1]}); err != nil {
			break
		}
	}
	return last, err
}

func (s *Follower) store(tx *store.Tx, id attestation.RoomID, p page) (uint64, error) {
	rs, last, err := loadWithHead(tx, id)
	if err != nil || rs.Closed || p.After > last || last-p.After >= uint64(len(p.Records)) {
		return last, err
	}
	for _, r := range p.Records[last-p.After:] {
		// verifyAhead must have found the host to put the record next in this ledger.
		if message, err := sealed(tx, rs, r); err != nil || !bytes.Equal(message, r.sealedOver) {
			return 0, cmp.Or(err, error(ErrDiverged))
		}
		if r.Event == nil {
			if err := r.Message.Verify(); err != nil {
				return 0, err
			}
		}
		if rs.Host == s.self && r.Message.Value.retracted() && !r.Bound {
			return 0, ErrRecord.Because("nothing shows that the retraction is by the message's sender")
		}
		if err := s.charge(tx, rs.ID, s.payer(rs, r), ofBytes(r.weight())); err != nil {
			return 0, err
		}
		if last, err = s.appendFetched(tx, &rs, r); err != nil {
			return 0, err
		}
	}
	return last, nil
}

func (s *Follower) receiveNotice(tx *store.Tx, from attestation.NodeID, n notice) error {
	if err := s.checkHost(tx, from, n.Room); err != nil {
		return err
	}
	switch rs, found, err := roomStates.Get(tx, n.Room); {
	case err != nil:
		return err
	case n.Declined:
		return s.giveUpRoom(tx, n.Room, "its owner declined")
	case (n.Out || n.Closed) && (!found || rs.Closed):
		return nil
	case n.Closed:
		return errors.Join(s.ledger.closeRoom(tx, rs), s.mailboxes.informFailure(tx, rs, "", fmt.Sprintf(
			"%s has deleted the room %s. Your copy stays readable until you run `moot room delete`.", s.namer(tx).node(from), rs.Name)))
	}
	return s.expect(tx, roomState{ID: n.Room, Name: n.Name, Host: from}, n.Head)
}

// checkHost refuses a node whose owner's key is not the one in the room's id.
func (s *base) checkHost(tx *store.Tx, node attestation.NodeID, id attestation.RoomID) error {
	member, err := s.o.Directory.Member(tx, node)
	if err == nil && (member.Owner != id.Authority() || node == s.self) {
		err = room.ErrNotAuthority
	}
	return err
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
	if rs.Closed {
		rs.Closed, rs.Members, rs.LastMembers = false, rs.LastMembers, nil
	}
	rs.Wanted = max(rs.Wanted, seq)
	tx.OnCommit(func() { s.nudge.Announce(wake.Topic(rs.ID)) })
	return roomStates.Put(tx, rs.ID, rs)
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

// appendFetched appends a record that came from another node. If that is this node's
// own, it notes a departure again, so that one who was away still learns of it.
func (s *Follower) appendFetched(tx *store.Tx, rs *roomState, r record) (uint64, error) {
	before := *rs
	seq, err := s.ledger.extend(tx, rs, r)
	if err != nil || rs.Host != s.self || r.Event == nil {
		return seq, err
	}
	if node := r.Event.Member.node(); before.reads(node) && !rs.reads(node) {
		err = departures.Put(tx, memberKey(rs.ID, addressOf(node, "")), seq)
	}
	return seq, err
}
