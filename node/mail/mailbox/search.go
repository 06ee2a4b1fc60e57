package mailbox

import (
	"bytes"
	"errors"

	"moot/attestation"
	"moot/internal/search"
	"moot/internal/store"
)

// lateAtMost is how many matches in a row may be too old before a ledger is left. One that was
// queued for long stands among newer ones.
const lateAtMost = 1000

// storedText returns a stored message's text, still escaped. Every message has the same
// members and much the same ids, so a word among those would have each one decoded.
func storedText(stored []byte) []byte {
	_, rest, _ := bytes.Cut(stored, []byte(`"text":"`))
	for end := 0; ; end++ {
		mark := bytes.IndexByte(rest[end:], '"')
		if mark < 0 {
			return nil
		}
		if end += mark; (end-len(bytes.TrimRight(rest[:end], `\`)))%2 == 0 { // it is not escaped
			return rest[:end]
		}
	}
}

// Search finds the latest messages that the owner can read, in one room or in all.
func (s *Rooms) Search(tx *store.Tx, q *search.Query, only attestation.RoomID) (found []search.Result, _ error) {
	const enough = search.MaxResults + 1 // of each room, which shows whether there are more
	names, rooms, listed := s.namer(tx), map[attestation.RoomID]roomName{}, map[MessageID]bool{}
	sieve := func(stored []byte) bool { return q.MayMatch(storedText(stored)) }
	add := func(m message, seq uint64) bool {
		before := len(found)
		if name, wanted := rooms[m.Room]; wanted && !listed[m.id()] {
			listed[m.id()] = true
			found = q.Add(found, search.Result{
				Kind: search.Message, ID: string(m.id()), Text: m.Text, At: m.Sent, From: names.name(m.From), Room: string(name), RoomID: string(m.Room), Seq: seq,
			})
		}
		return len(found) > before
	}
	all, err := roomStates.List(tx, only)
	for _, rs := range all {
		rooms[rs.ID] = rs.Name
		hits, old := 0, 0
		err = errors.Join(err, ledgers.Sift(tx, rs.ID, sieve, func(at store.Cursor, r record) bool {
			if add(r.Message.Value, uint64(at)) {
				hits, old = hits+1, 0
			} else if r.Message.Value.Sent.Before(q.Since) {
				old++
			}
			return hits < enough && old < lateAtMost
		}), queued.Sift(tx, rs.ID, sieve, func(_ store.Cursor, m signed) bool {
			add(m.Value, 0)
			return true
		}), blinds.Sift(tx, rs.ID, sieve, func(_ store.Cursor, p envelope) bool {
			if !p.Message.Value.From.isAgent() {
				add(p.Message.Value, 0)
			}
			return true
		}), eachUnposted(tx, rs.ID, func(m signed) bool {
			add(m.Value, 0)
			return true
		}))
	}
	errCopies := copies.Scan(tx, store.Range[MessageID]{Sieve: sieve}, func(id MessageID, m signed) (bool, error) {
		_, owners, err := items.Get(tx, itemID(id, ""))
		if owners {
			add(m.Value, 0)
		}
		return true, err
	})
	return found, errors.Join(err, errCopies)
}
