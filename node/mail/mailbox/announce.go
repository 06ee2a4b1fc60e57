package mailbox

import (
	"context"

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
		What: "announce the ledger of " + string(id), Hub: s.db.Hub, First: firstPause, Limit: longestPause,
		Topics: []wake.Topic{LedgerTopic(id)},
	}.Keep(ctx, func() error {
		for {
			var p page
			heard := false
			err := s.db.View(func(tx *store.Tx) error {
				view, err := s.live.View(tx, id)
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
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return s.live.Say(ctx, room.Message{
		Room: id, From: s.identity.Owner, Ref: room.NewMessageRef(), Seq: p.Head, Type: pageType, Content: string(content),
	})
}

func (s *roomHost) servePage(_ context.Context, from attestation.NodeID, req pageRequest) (page, error) {
	return store.Read(s.db, func(tx *store.Tx) (page, error) {
		p := page{After: req.After}
		rs, err := s.hosted(tx, req.Room)
		if err != nil {
			return p, err
		}
		if rs.reads(from) {
			p.Head, err = head(tx, rs.ID)
		} else if p.Head, _, err = departures.Get(tx, memberKey(rs.ID, addressOf(from, ""))); err == nil && p.Head == 0 {
			err = ErrUnknownRoom
		}
		if err == nil {
			p.Records, err = read(tx, rs.ID, req.After, p.Head, pageRecords, pageBytes)
		}
		return p, err
	})
}
