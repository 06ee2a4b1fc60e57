package store

import (
	"context"
	"fmt"
	"time"
)

// batchRows keeps a sweep's transactions short, and within the store's limit.
const batchRows = 64

// sweep visits the rows under a prefix, a few to a transaction, and deletes those
// that judge dooms. judge may write too, and ends the sweep by reporting no
// more. A sweep may use the reserve, since it frees more than it takes.
func (t Table[K, V]) sweep(ctx context.Context, db *DB, prefix K, judge func(*Tx, K, V) (doomed, more bool, err error)) error {
	rest := Range[K]{Prefix: prefix}
	for full := true; full; {
		if err := ctx.Err(); err != nil {
			return err
		}
		seen := 0
		full = false
		if err := db.Update(func(tx *Tx) error {
			tx.Urgent()
			return t.Scan(tx, rest, func(key K, value V) (bool, error) {
				if seen++; seen > batchRows {
					rest.From, full = key, true
					return false, nil
				}
				doomed, more, err := judge(tx, key, value)
				if doomed && err == nil {
					err = t.Delete(tx, key)
				}
				return more, err
			})
		}); err != nil {
			return err
		}
	}
	return nil
}

// Purge deletes the doomed rows under a prefix, a few to a transaction.
func (t Table[K, V]) Purge(ctx context.Context, db *DB, prefix K, doomed func(*Tx, K, V) (bool, error)) error {
	return t.sweep(ctx, db, prefix, func(tx *Tx, key K, value V) (bool, bool, error) {
		gone, err := doomed(tx, key, value)
		return gone, true, err
	})
}

// Purge is Remove for a stream too long for one transaction. Each entry is
// shown to last before it goes.
func (l Log[S, V]) Purge(ctx context.Context, db *DB, stream S, last func(*Tx, V) error) error {
	err := l.entries.Purge(ctx, db, string(stream)+"\x00", func(tx *Tx, _ string, value V) (bool, error) { return true, last(tx, value) })
	if err != nil {
		return err
	}
	return db.Update(func(tx *Tx) error { return l.heads.Delete(tx, stream) })
}

// An Agenda lists what is to be pruned, and when. Unlike PutFor it goes by the
// caller's clock, and lets rows that belong together go together.
type Agenda[K ~string] struct{ rows Table[string, K] }

// NewAgenda declares an agenda. It takes the table name.
func NewAgenda[K ~string](name string) Agenda[K] { return Agenda[K]{NewTable[string, K](name)} }

func agendaKey(at time.Time) string { return fmt.Sprintf("%016x", max(at.Unix(), 0)) }

// Add has key pruned once at has passed.
func (a Agenda[K]) Add(tx *Tx, at time.Time, key K) error {
	return a.rows.Put(tx, agendaKey(at)+" "+string(key), key)
}

// Prune calls prune on each key that is due, in the transaction that strikes it off.
func (a Agenda[K]) Prune(ctx context.Context, db *DB, now time.Time, prune func(*Tx, K) error) error {
	return a.rows.sweep(ctx, db, "", func(tx *Tx, row string, key K) (doomed, more bool, err error) {
		if row >= agendaKey(now) {
			return false, false, nil
		}
		return true, true, prune(tx, key)
	})
}
