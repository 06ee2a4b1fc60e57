package mailbox

import (
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

// endedAtOnce is how many items, and how many receipts, of one member a transaction ends.
const endedAtOnce = 64

// A leaver is a member who has left a room. Later mail is for its next stay.
type leaver struct {
	Room   attestation.RoomID `json:"room"`
	Member address            `json:"member"`
	Cursor uint64             `json:"cursor"` // the latest item at the time
}

// leftovers holds the leavers whose open mail was too much for one transaction.
var leftovers = store.NewTable[string, leaver]("mail-leftover")

// stopMail drops the open mail of a member who is out as of the given record.
func (s *Mailboxes) stopMail(tx *store.Tx, id attestation.RoomID, who address, seq uint64) error {
	// A consent that is newer than the removal is for the member's next stay.
	given, found, err := consents.Get(tx, memberKey(id, who))
	if found && given.Since < seq {
		err = consents.Delete(tx, memberKey(id, who))
	}
	last, _, errCursor := cursors.Get(tx, "item")
	return errors.Join(err, errCursor, s.dropSome(tx, leaver{id, who, last}, true))
}

// dropSome ends a leaver's items, and its receipts, for its node may never report.
func (s *Mailboxes) dropSome(tx *store.Tx, left leaver, receiptsToo bool) error {
	all, _, err := lanes.Get(tx, lanesRow)
	var open []item
	for _, l := range all {
		if l.Room == left.Room && addressOf(s.self, l.Agent) == left.Member {
			claimed, errClaimed := l.claimed(tx)
			waiting, errWaiting := l.pending(tx, endedAtOnce)
			open, err = slices.Concat(open, claimed, waiting), errors.Join(err, errClaimed, errWaiting)
		}
	}
	open = slices.DeleteFunc(open, func(it item) bool { return it.Cursor > left.Cursor })
	for _, it := range open {
		err = errors.Join(err, s.move(tx, it, Dropped, "", reasonLeft))
	}
	key, ended := memberKey(left.Room, left.Member), 0
	if receiptsToo {
		err = errors.Join(err, awaited.Scan(tx, store.Range[string]{Prefix: key}, func(_ string, id MessageID) (bool, error) {
			ended++
			return ended < endedAtOnce, s.presume(tx, id, left.Member, Dropped, "", reasonLeft)
		}))
	}
	if max(len(open), ended) >= endedAtOnce {
		return errors.Join(err, leftovers.Put(tx, key, left))
	}
	tx.Announce(LaneTopic)
	return errors.Join(err, leftovers.Delete(tx, key))
}

// dropLeftovers ends what stopMail had no room for.
func (s *Mailboxes) dropLeftovers(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more = false
		err = leftovers.Purge(ctx, s.o.DB, "", func(tx *store.Tx, _ string, left leaver) (bool, error) {
			if more {
				return false, nil
			}
			more = true
			rs, _, err := roomStates.Get(tx, left.Room) // one who is back reports for itself
			return false, errors.Join(err, s.dropSome(tx, left, !rs.has(left.Member)))
		})
	}
	return err
}
