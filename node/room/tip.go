package room

import (
	"time"

	"moot/attestation"
	"moot/internal/store"
)

// A Tip is how a member's copy of a room's facts ends.
type Tip struct {
	Next uint64   `json:"next"`
	Head RecordID `json:"head"`
	// Signed is the last fact that the authority signed. The rest is the member's word.
	Signed attestation.Signed[Record] `json:"signed"`
	Halted bool                       `json:"halted,omitzero"` // at two facts with one number
}

// Tip returns the end of this node's copy, or nil if it has none.
func (s *Service) Tip(tx *store.Tx, room attestation.RoomID) (*Tip, error) {
	held, found, err := ledgers.Get(tx, room)
	for at := held.View.next(); found && err == nil && at > 0; at-- {
		var record attestation.Signed[Record]
		if record, _, err = facts.At(tx, room, store.Cursor(at)); record.Value.Author == string(room.Authority()) {
			return &Tip{held.View.next(), held.View.Head, record, held.View.State == PendingConflict}, err
		}
	}
	return nil, err
}

// Compare reports, on the authority, whether a member's copy can go on with this
// node's. If it holds a fact that this node signed and has not, lost is its time.
func (s *Service) Compare(tx *store.Tx, room attestation.RoomID, tip Tip) (agrees bool, lost time.Time, err error) {
	if _, err := s.own(tx, room); err != nil {
		return false, lost, err
	}
	head, err := idBefore(tx, room, tip.Next)
	if err != nil || head == tip.Head {
		return !tip.Halted, lost, err
	}
	fact, err := ReadFact(room, tip.Signed)
	if err != nil || fact.Signer != string(s.owner) {
		return false, lost, err
	}
	own, err := idBefore(tx, room, fact.Seq()+1)
	if err == nil && own != fact.ID {
		lost = fact.Content.header().at
	}
	return false, lost, err
}

// idBefore returns the id of the fact before the one numbered next, if it is stored.
func idBefore(tx *store.Tx, room attestation.RoomID, next uint64) (RecordID, error) {
	record, _, err := facts.At(tx, room, store.Cursor(next))
	return record.Value.ID, err
}

// checkPrior keeps an update's facts, the last of those received, from being
// joined to another history than their own.
func (s *Service) checkPrior(u update, received []Fact) error {
	if len(u.Facts) == 0 || len(received) < len(u.Facts) || u.Prior == "" {
		return nil
	}
	first := received[len(received)-len(u.Facts)].Seq()
	own, err := store.Read(s.opts.DB, func(tx *store.Tx) (RecordID, error) { return idBefore(tx, u.Room, first) })
	if err == nil && own != "" && own != u.Prior {
		return ErrForked.Because("the room has two different facts numbered %d", first-1)
	}
	return err
}
