package mailbox

import (
	"cmp"
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/permit/approval"
)

var (
	// deleted holds the rooms that the owner deleted, for good. Were the node to
	// read such a ledger anew, its agents would be handed the old mail again.
	deleted = store.NewTable[attestation.RoomID, deletion]("mail-deleted")
	// purges holds those whose rows are still to be removed.
	purges = store.NewTable[attestation.RoomID, attestation.RoomID](string(PurgeTopic))
)

type deletion struct {
	Guest bool `json:"guest,omitzero"` // the node was not the host, so the room goes on
}

// absence says why a node that is taken for a room's host has no such room.
func absence(tx *store.Tx, id attestation.RoomID, ifItsOwn error) error {
	switch d, found, err := deleted.Get(tx, id); {
	case !found:
		return cmp.Or(err, error(ErrUnknownRoom))
	case d.Guest:
		return ErrMoved
	}
	return ifItsOwn
}

func checkNotDeleted(tx *store.Tx, id attestation.RoomID) error {
	_, found, err := deleted.Get(tx, id)
	if found {
		return ErrDeleted
	}
	return err
}

// Delete removes all that this node holds of a room, and gives peers back the
// quota that it took. A host closes the room for everyone, and the others keep
// their copies; any other node leaves it.
func (s *Admin) Delete(ctx context.Context, id attestation.RoomID) (Room, error) {
	was, err := store.Write(s.o.DB, func(tx *store.Tx) (Room, error) {
		tx.Urgent() // it is one way to make space
		rs, err := load(tx, id)
		if err != nil {
			return Room{}, err
		}
		was, err := s.rooms.view(s.namer(tx), rs)
		if err != nil {
			return was, err
		}
		return was, errors.Join(backlogs.Delete(tx, id), s.reconsider(tx, id), s.forgetRequest(tx, requestKey(id, dutyHost)), s.forgetRequest(tx, requestKey(id, dutyStandby)),
			s.memberships.announceLeaving(tx, rs), s.ledger.closeRoom(tx, rs), s.o.Agents.ForgetRoom(tx, id),
			s.o.Inbox.MarkRead(tx, approval.Reading{Place: approval.Place(id)}), fronts.Delete(tx, id),
			roomStates.Delete(tx, id), deleted.Put(tx, id, deletion{Guest: !rs.writtenBy(s.self)}), purges.Put(tx, id, id))
	})
	if err != nil {
		return was, err
	}
	return was, s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		_, due, err := purges.Get(tx, id)
		return !due, err
	}, purges.Row(id))
}

// purge ends the mail of members who left, and removes the rows of deleted rooms. It bears being cut short.
func (s *Admin) purge(ctx context.Context) error {
	due, err := store.Read(s.o.DB, func(tx *store.Tx) ([]attestation.RoomID, error) { return purges.List(tx, "") })
	err = errors.Join(err, s.mailboxes.dropLeftovers(ctx))
	for i := 0; err == nil && i < len(due); i++ {
		err = s.purgeRoom(ctx, due[i])
	}
	return err
}

func (s *Admin) purgeRoom(ctx context.Context, id attestation.RoomID) error {
	db, prefix := s.o.DB, string(id)+" "
	// Items go first, since listing one reads its text from the copies or the ledger.
	err := items.Purge(ctx, db, "", func(tx *store.Tx, _ ItemID, it item) (bool, error) {
		if it.Room != id {
			return false, nil
		}
		return true, mailboxes.Delete(tx, it.boxKey())
	})
	if err != nil {
		return err
	}
	if err := errors.Join(
		s.index.Purge(ctx, id),
		purgeWhere(ctx, db, copies, "", func(m signed) bool { return m.Value.Room == id }),
		purgeWhere(ctx, db, returns, "", func(p envelope) bool { return p.Message.Value.Room == id }),
		purgeWhere(ctx, db, receipts, "", func(r receipt) bool { return r.Room == id }),
		purgeWhere(ctx, db, dispatches, "", func(d dispatch) bool { return d.Room == id }),
		keyed.Purge(ctx, db, "", func(tx *store.Tx, _ attestation.Digest, k keyedLetter) (bool, error) {
			_, found, err := dispatches.Get(tx, k.Message)
			return !found, err
		}),
		queued.Purge(ctx, db, id, func(*store.Tx, signed) error { return nil }),
		blinds.Purge(ctx, db, id, func(*store.Tx, envelope) error { return nil }),
		tails.Purge(ctx, db, prefix, func(tx *store.Tx, _ string, c carried) (bool, error) {
			return true, tailKeys.Delete(tx, c.Message.Value.id())
		}),
		purgeWhere(ctx, db, unheard, prefix, always),
		purgeWhere(ctx, db, pledges, prefix, always),
		purgeWhere(ctx, db, claims, prefix, always),
		purgeWhere(ctx, db, citations, prefix, always),
		purgeWhere(ctx, db, awaited, prefix, always),
		purgeWhere(ctx, db, consents, prefix, always),
		purgeWhere(ctx, db, departures, prefix, always),
		purgeWhere(ctx, db, uncollected, prefix, always),
		blobs.Purge(ctx, db, prefix, func(tx *store.Tx, key string, _ blob) (bool, error) { return true, dropChunks(tx, key) }),
		ledgers.Purge(ctx, db, id, func(tx *store.Tx, r record) error {
			if r.Event != nil {
				return nil
			}
			return posted.Delete(tx, r.Message.Value.id())
		}),
		charges.Purge(ctx, db, prefix, func(tx *store.Tx, _ string, c charge) (bool, error) { return true, s.refund(tx, c) }),
	); err != nil {
		return err
	}
	return db.Update(func(tx *store.Tx) error { return purges.Delete(tx, id) })
}

func always[V any](V) bool { return true }

func purgeWhere[K ~string, V any](ctx context.Context, db *store.DB, table store.Table[K, V], prefix K, doomed func(V) bool) error {
	return table.Purge(ctx, db, prefix, func(_ *store.Tx, _ K, value V) (bool, error) { return doomed(value), nil })
}
