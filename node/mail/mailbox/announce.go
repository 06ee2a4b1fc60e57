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
func (s *roomHost) announce(ctx context.Context, id attestation.RoomID) {
	var said uint64
	wake.Retry{
		What: "announce the ledger of " + string(id), Hub: s.o.DB.Hub, First: firstPause, Limit: longestPause,
		Topics: []wake.Topic{LedgerTopic(id)},
	}.Keep(ctx, func() error {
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
	})
}

func (s *roomHost) say(ctx context.Context, id attestation.RoomID, p page) error {
	if len(p.Records) > 0 && p.Records[0].weight() > frameBytes {
		p.Records = nil
	}
	p.Said = s.o.Now()
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return s.o.Rooms.Say(ctx, room.Message{
		Room: id, From: s.o.Identity.Owner, Ref: room.NewMessageRef(), Seq: p.Head, Type: pageType, Content: string(content),
	})
}

func (s *roomHost) servePage(_ context.Context, from attestation.NodeID, req pageRequest) (page, error) {
	rejoin, err := s.checkTip(from, req.Room, req.Tip)
	if err != nil {
		return page{}, err
	}
	p, err := store.Read(s.o.DB, func(tx *store.Tx) (page, error) {
		rs, err := s.hosted(tx, req.Room)
		if err != nil {
			return page{}, err
		}
		if rs.reads(from) {
			return req.answer(tx, latest)
		}
		left, found, err := departures.Get(tx, memberKey(rs.ID, addressOf(from, "")))
		if !found {
			return page{}, cmp.Or(err, error(ErrUnknownRoom))
		}
		return req.answer(tx, left)
	})
	p.Rejoin = rejoin
	return p, err
}

// answer returns the page, for a node that may read as far as until.
func (req pageRequest) answer(tx *store.Tx, until uint64) (page, error) {
	last, errHead := head(tx, req.Room)
	records, err := read(tx, req.Room, req.After, min(last, until), pageRecords, pageBytes)
	return page{After: req.After, Records: records, Head: min(last, until)}, errors.Join(errHead, err)
}
