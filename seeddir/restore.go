package seeddir

import (
	"cmp"

	"moot/attestation"
	"moot/internal/store"
)

// FeedRoute is the request by which one node reads another's copy.
const FeedRoute = string(feedRoute)

// aliases holds the name under which followers know a copy that was restored.
var aliases = store.NewTable[logID, logID]("directory-alias")

// Restored gives the copy in use a new name in its feed. A restored log uses
// its lost cursors again, and a follower that kept its bookmark would skip
// whatever comes to stand before it.
func Restored(tx *store.Tx) error {
	r, err := current(tx)
	if err != nil {
		return err
	}
	last, err := entries.Head(tx, r.Log)
	return cmp.Or(err, changeHandover(tx, func(h *handover) { h.BackedUp = last }), aliases.Put(tx, r.Log, logID(attestation.Nonce()[:16])))
}

func (r replica) feedName(tx *store.Tx) (logID, error) {
	alias, _, err := aliases.Get(tx, r.Log)
	return cmp.Or(alias, r.Log), err
}
