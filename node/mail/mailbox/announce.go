package mailbox

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/room"
)

// announce says a hosted room's new records over its relay. It begins with the
// head alone, which sends members to fetch what a crash kept it from saying.
func (s *roomHost) announce(ctx context.Context, id, channel attestation.RoomID) {
	var said uint64
	wake.Retry{
		What: "announce the ledger of " + string(id), Hub: s.o.DB.Hub, First: firstPause, Limit: longestPause,
		Topics: []wake.Topic{LedgerTopic(id)},
	}.Keep(ctx, func() error {
		for {
			var p page
			heard := false
			err := s.o.DB.View(func(tx *store.Tx) error {
				view, err := s.o.Rooms.View(tx, channel)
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
				err = s.say(ctx, channel, p)
			}
			if err != nil {
				return err
			}
			// Members fetch whatever lies between the page and the head.
			if said = p.Head; !heard {
				return nil
			}
		}
	})
}

func (s *roomHost) say(ctx context.Context, channel attestation.RoomID, p page) error {
	if len(p.Records) > 0 && p.Records[0].weight() > frameBytes {
		p.Records = nil
	}
	p.Said = s.o.Now()
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return s.o.Rooms.Say(ctx, room.Message{
		Room: channel, From: s.o.Identity.Owner, Ref: room.NewMessageRef(), Seq: p.Head, Type: pageType, Content: string(content),
	})
}

// servePage answers on any node that has a copy, since a successor may need it.
func (s *roomHost) servePage(_ context.Context, from attestation.NodeID, req pageRequest) (page, error) {
	rejoin, err := s.checkTip(from, req.Room, req.Tip)
	if err == nil && !req.Pledge.IsZero() {
		if err = s.notePledge(from, req.Pledge); errors.Is(err, store.ErrFull) {
			err = nil // it comes again
		}
	}
	if err != nil {
		return page{}, err
	}
	p, err := store.Read(s.o.DB, func(tx *store.Tx) (page, error) {
		rs, until, err := readable(tx, req.Room, from)
		if err != nil {
			return page{}, err
		}
		p, err := req.answer(tx, until)
		p.Term, p.Moved = rs.term().Seal, rs.Host != s.self
		return p, err
	})
	p.Rejoin = rejoin
	return p, err
}

// readable returns a room, and how far another node may read this copy of it.
func readable(tx *store.Tx, id attestation.RoomID, from attestation.NodeID) (roomState, uint64, error) {
	rs, last, err := loadWithHead(tx, id)
	if errors.Is(err, ErrUnknownRoom) {
		err = absence(tx, id, ErrDeleted)
	}
	if err != nil {
		return rs, 0, err
	}
	if rs.Deleted {
		rs.Members = rs.LastMembers
	}
	if rs.Cutting {
		last = rs.cutAt()
	}
	if rs.reads(from) {
		return rs, last, nil
	}
	until, _, err := departures.Get(tx, nodeKey(id, from))
	for _, t := range rs.Line {
		if t.Before == from { // a host needs no member in its room
			until = max(until, t.Seq)
		}
	}
	if from == rs.Host {
		until = last
	}
	if until == 0 {
		return rs, 0, cmp.Or(err, error(ErrUnknownRoom))
	}
	return rs, min(last, until), err
}

// answer returns the page, for a node that may read as far as until.
func (req pageRequest) answer(tx *store.Tx, until uint64) (page, error) {
	count := pageRecords
	if req.One {
		count = 1
	}
	records, err := read(tx, req.Room, req.After, until, count, pageBytes)
	return page{After: req.After, Records: records, Head: until}, err
}
