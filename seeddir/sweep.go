package seeddir

import (
	"context"
	"errors"
	"time"

	"moot/internal/store"
	"moot/internal/wake"
)

// sweepEvery is how long spent records may linger. Readers skip them meanwhile.
const sweepEvery = time.Hour

func (d *Directory) sweepLoop(ctx context.Context) {
	wake.Retry{
		What: "sweep the directory", Hub: d.db.Hub, First: time.Minute, Limit: sweepEvery, Every: sweepEvery, Topics: []wake.Topic{discarded.Topic()},
	}.Keep(ctx, func() error { return d.sweep(ctx) })
}

// sweep drops the spent records of the copy in use, and all of a discarded one.
func (d *Directory) sweep(ctx context.Context) error {
	gone, err := store.Read(d.db, func(tx *store.Tx) ([]logID, error) { return discarded.List(tx, "") })
	if err != nil {
		return err
	}
	for _, log := range gone {
		if err := d.dropWhere(ctx, log, func(slot) bool { return true }); err != nil {
			return err
		}
		if err := d.db.Update(func(tx *store.Tx) error {
			if err := errors.Join(bookmarks.Delete(tx, log), handovers.Delete(tx, log), rivals.Delete(tx, log)); err != nil {
				return err
			}
			return discarded.Delete(tx, log)
		}); err != nil {
			return err
		}
	}
	r, err := store.Read(d.db, current)
	if err != nil {
		return err
	}
	return d.dropWhere(ctx, r.Log, func(s slot) bool { return s.spent(d.now()) })
}

// dropWhere searches outside the write lock, and drops a few slots at a time.
func (d *Directory) dropWhere(ctx context.Context, log logID, doomed func(slot) bool) error {
	for rest := (store.Range[string]{Prefix: log.key("")}); ; {
		var keys []string
		if err := d.db.View(func(tx *store.Tx) error {
			return slots.Scan(tx, rest, func(key string, s slot) (bool, error) {
				if doomed(s) {
					keys = append(keys, key)
				}
				return len(keys) < recordsPerWrite, ctx.Err()
			})
		}); err != nil || len(keys) == 0 {
			return err
		}
		rest.From = keys[len(keys)-1]
		if err := d.db.Update(func(tx *store.Tx) error {
			for _, key := range keys {
				s, found, err := slots.Get(tx, key)
				if found && doomed(s) { // it may have been renewed since the search
					err = d.drop(tx, log, s)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
}
