package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/room"
)

const (
	pageType = "application/vnd.moot.ledger+json"
	// A page fits a reply and a transaction. One of up to frameBytes also fits a
	// room's frame, quoted; of a larger one, members hear only the head.
	pageRecords = 256
	pageBytes   = 512 << 10
	frameBytes  = 128 << 10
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
}

type page struct {
	After   uint64   `json:"after"`
	Records []record `json:"records" maxItems:"256"`
	Head    uint64   `json:"head"`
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

// herald says a hosted room's new records over its relay. It begins with the
// head alone, which sends members to fetch what a crash kept it from saying.
func (s *Service) herald(ctx context.Context, id attestation.RoomID) {
	var said uint64
	s.keep(ctx, "announce a ledger", func() error {
		for {
			var p page
			heard := false
			err := s.o.DB.View(func(tx *store.Tx) error {
				view, err := s.o.Rooms.View(tx, id)
				if err != nil {
					return err
				}
				p.Head, err = head(tx, id)
				if heard = len(view.Members) > 0 && p.Head > said; err != nil || !heard || said == 0 {
					return err
				}
				p.After = said
				p.Records, err = read(tx, id, said, p.Head, pageRecords, frameBytes)
				return err
			})
			if err == nil && heard {
				err = s.say(ctx, id, p)
			}
			if err != nil {
				return err
			}
			// Members fetch whatever lies between the page and the head.
			if said = p.Head; !heard {
				return nil
			}
		}
	}, LedgerTopic(id))
}

func (s *Service) say(ctx context.Context, id attestation.RoomID, p page) error {
	if len(p.Records) > 0 && p.Records[0].weight() > frameBytes {
		p.Records = nil
	}
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return s.o.Rooms.Say(ctx, room.Message{
		Room: id, From: s.o.Identity.Owner, Ref: room.NewMessageRef(), Seq: p.Head, Type: pageType, Content: string(content),
	})
}

func (s *Service) hearPage(_ context.Context, heard room.Heard) error {
	if heard.From != heard.Room.Authority() {
		return room.ErrNotAuthority
	}
	if heard.Authority {
		return nil
	}
	p, err := shape.Decode[page]([]byte(heard.Content))
	var last uint64
	if err == nil {
		last, err = s.absorb(heard.Room, p)
	}
	if err != nil || last < p.Head {
		s.nudge.Announce(wake.Topic(heard.Room))
	}
	return err
}

// follow keeps this node's copy of a ledger whole, whatever frames it misses.
func (s *Service) follow(ctx context.Context, id attestation.RoomID) {
	session, cancel := s.o.DB.Hub.Subscribe(room.Topic(id))
	defer cancel()
	nudged, cancelNudges := s.nudge.Subscribe(wake.Topic(id))
	defer cancelNudges()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.troubles, id)
	}()
	var wait backoff
	for ctx.Err() == nil {
		err := s.attend(ctx, id)
		changed, trouble := session, ""
		if err != nil {
			// A failed join announces the room's topic itself.
			changed, trouble = nil, refusal.From(refusal.Mail, err).Message
		}
		s.mu.Lock()
		before := s.troubles[id]
		s.troubles[id] = trouble
		s.mu.Unlock()
		if trouble != before {
			s.o.DB.Hub.Announce(TroubleTopic)
		}
		select {
		case <-changed:
		case <-nudged:
		case <-wait.after(err):
		case <-ctx.Done():
		}
	}
}

// attend catches up, and takes this node's place on the room's relay. Joining
// announces the room's topic, so what came in between is fetched next.
func (s *Service) attend(ctx context.Context, id attestation.RoomID) error {
	if err := s.catchUp(ctx, id); err != nil {
		return err
	}
	due, err := store.Read(s.o.DB, func(tx *store.Tx) (bool, error) {
		c, _, err := charters.Get(tx, id)
		view, _ := s.o.Rooms.View(tx, id) // empty until the first join
		return c.reads(s.self) && !view.Members[s.o.Identity.Owner.Participant()].Joined, err
	})
	if !due {
		return err
	}
	return s.o.Rooms.Join(ctx, id, s.o.Identity.Owner)
}

// Refresh catches up with a host that answers promptly. Its absence is no
// error: the copy serves without it.
func (s *Service) Refresh(ctx context.Context, id attestation.RoomID) {
	ctx, cancel := context.WithTimeout(ctx, grace/2)
	defer cancel()
	_ = s.catchUp(ctx, id)
}

// catchUp fetches what this node lacks of a ledger that it may read.
func (s *Service) catchUp(ctx context.Context, id attestation.RoomID) error {
	var c charter
	var last uint64
	err := s.o.DB.View(func(tx *store.Tx) (err error) {
		if c, _, err = charters.Get(tx, id); err == nil {
			last, err = head(tx, id)
		}
		return err
	})
	if err != nil || c.Closed || c.Host == s.self || !c.reads(s.self) && last >= c.Wanted {
		return err
	}
	for {
		p, err := link.Call(ctx, s.o.Link, c.Host, pageRoute, pageRequest{id, last})
		if err != nil {
			return err
		}
		if len(p.Records) > 0 && p.After != last {
			return ErrRecord.Because("the host sent another page than was asked for")
		}
		if p.Head < last && c.reads(s.self) {
			return ErrDiverged
		}
		if last, err = s.absorb(id, p); err != nil {
			return err
		}
		if last >= p.Head || len(p.Records) == 0 {
			return s.caughtUp(id)
		}
	}
}

// absorb stores what is new in a page that leaves no gap, and returns the ledger's head.
func (s *Service) absorb(id attestation.RoomID, p page) (uint64, error) {
	last, err := store.Write(s.o.DB, func(tx *store.Tx) (uint64, error) { return s.store(tx, id, p) })
	if err == nil || len(p.Records) <= 1 {
		return last, err
	}
	// The page may be too much for one transaction, or be good up to a point.
	for i := range p.Records {
		if last, err = s.absorb(id, page{After: p.After + uint64(i), Records: p.Records[i : i+1]}); err != nil {
			break
		}
	}
	return last, err
}

func (s *Service) store(tx *store.Tx, id attestation.RoomID, p page) (uint64, error) {
	c, err := load(tx, id)
	if err != nil {
		return 0, err
	}
	last, err := head(tx, id)
	if err != nil || c.Closed || p.After > last || last-p.After >= uint64(len(p.Records)) {
		return last, err
	}
	for _, r := range p.Records[last-p.After:] {
		if err := checkSeal(tx, c, r); err != nil {
			return 0, err
		}
		if r.Event == nil {
			if err := r.Message.Verify(); err != nil {
				return 0, err
			}
		}
		if err := s.charge(tx, c.ID, s.payer(c, r), ofBytes(r.weight())); err != nil {
			return 0, err
		}
		if last, err = s.retake(tx, &c, r); err != nil {
			return 0, err
		}
	}
	return last, nil
}

func (s *Service) servePage(_ context.Context, from attestation.NodeID, req pageRequest) (page, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (page, error) {
		p := page{After: req.After}
		c, err := s.hosted(tx, req.Room)
		if err != nil {
			return p, err
		}
		if c.reads(from) {
			p.Head, err = head(tx, c.ID)
		} else if p.Head, _, err = departures.Get(tx, seatKey(c.ID, addressOf(from, ""))); err == nil && p.Head == 0 {
			err = ErrUnknownRoom
		}
		if err == nil {
			p.Records, err = read(tx, c.ID, req.After, p.Head, pageRecords, pageBytes)
		}
		return p, err
	})
}

func (s *Service) receiveNotice(tx *store.Tx, from attestation.NodeID, n notice) error {
	if err := s.checkHost(tx, from, n.Room); err != nil {
		return err
	}
	switch c, found, err := charters.Get(tx, n.Room); {
	case err != nil:
		return err
	case n.Declined:
		return s.giveUpRoom(tx, n.Room, "its owner declined")
	case (n.Out || n.Closed) && (!found || c.Closed):
		return nil
	case n.Closed:
		return errors.Join(s.shut(tx, c), s.regret(tx, c, "", fmt.Sprintf(
			"%s has deleted the room %s. Your copy stays readable until you run `moot room delete`.", s.namer(tx).node(from), c.Name)))
	}
	return s.expect(tx, charter{ID: n.Room, Name: n.Name, Host: from}, n.Head)
}

// checkHost refuses a node whose owner's key is not the one in the room's id.
func (s *Service) checkHost(tx *store.Tx, node attestation.NodeID, id attestation.RoomID) error {
	member, err := s.o.Directory.Member(tx, node)
	if err == nil && (member.Owner != id.Authority() || node == s.self) {
		err = room.ErrNotAuthority
	}
	return err
}

// expect notes that a ledger reaches a number, and takes the room on if it is new.
func (s *Service) expect(tx *store.Tx, fresh charter, seq uint64) error {
	c, err := load(tx, fresh.ID)
	if errors.Is(err, ErrUnknownRoom) {
		c, err = fresh, cmp.Or(checkNotDeleted(tx, fresh.ID), s.charge(tx, fresh.ID, fresh.Host, usage{Rooms: 1}))
	}
	if err != nil {
		return err
	}
	if c.Closed {
		c.Closed, c.Seats, c.LastSeats = false, c.LastSeats, nil
	}
	c.Wanted = max(c.Wanted, seq)
	tx.OnCommit(func() { s.nudge.Announce(wake.Topic(c.ID)) })
	return charters.Put(tx, c.ID, c)
}
