package round

import (
	"errors"
	"math"

	"github.com/go-json-experiment/json"

	"moot/internal/shape"
	"moot/internal/store"
	"moot/node/corpus"
	"moot/node/room"
)

// A Record is one of a round's records, with the name of its schema.
type Record struct {
	Schema string       `json:"schema"`
	Record shape.Object `json:"record"`
}

// A recordList collects records, and the first error in encoding one.
type recordList struct {
	all []Record
	err error
}

func (l *recordList) add(present bool, schema string, record any) {
	if present && l.err == nil {
		var raw []byte
		raw, l.err = json.Marshal(record)
		l.all = append(l.all, Record{schema, raw})
	}
}

// Records returns every durable record of a round, for an audit.
func (s *Requester) Records(id corpus.QueryID) ([]Record, error) {
	return store.Read(s.db, func(tx *store.Tx) ([]Record, error) {
		r, err := loadRound(tx, id)
		if err != nil {
			return nil, err
		}
		var l recordList
		for _, passport := range r.Passports {
			l.add(true, "capability-passport.v1", passport)
		}
		l.add(true, "corpus-reasoning-query.v1", r.Query)
		for _, c := range r.Candidates {
			l.add(!c.Bid.IsZero(), "corpus-reasoning-bid.v1", c.Bid)
		}
		l.add(true, "corpus-reasoning-bid-state.v1", r.BidState())
		if r.Policy.Room != "" {
			l.add(true, "corpus-reasoning-room-policy.v1", r.Policy)
			facts, err := s.o.Rooms.Facts(tx, r.Policy.Room, 0, math.MaxInt)
			if err != nil && !errors.Is(err, room.ErrUnknown) { // once it is pruned
				return nil, err
			}
			for _, fact := range facts {
				l.add(true, "agora-record.v1", fact)
			}
		}
		for _, seat := range r.Panel {
			l.add(!seat.Invite.IsZero(), "corpus-reasoning-room-invite.v1", seat.Invite)
			for _, former := range seat.Former {
				l.add(true, "corpus-reasoning-role-assignment.v1", former)
			}
			l.add(seat.Assignment.ID != "", "corpus-reasoning-role-assignment.v1", seat.Assignment)
			l.add(seat.Deal.State() != corpus.DealNone, "procurement-contract.v1", seat.Deal.Contract)
			l.add(!seat.Deal.Receipt.IsZero(), "procurement-receipt.v1", seat.Deal.Receipt)
		}
		for _, turn := range r.Turns {
			l.add(true, "corpus-reasoning-instruction-overlay.v1", turn.Overlay)
			l.add(turn.Spoken(), "moot-turn-digest.v1", turn.Digest)
		}
		l.add(!r.Answer.IsZero(), "corpus-reasoning-answer.v1", r.Answer)
		return l.all, l.err
	})
}
