package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	// slack is the garbage that is never worth a rewrite: one memtable.
	slack = memTableBytes
	// rowOverhead is about what Badger adds to a key and its value.
	rowOverhead = 24
)

// A Tally is what one table holds.
type Tally struct {
	Table    string `json:"table"`
	Rows     int64  `json:"rows"`
	Bytes    int64  `json:"bytes"`
	Expiring int64  `json:"expiring_rows" doc:"Of the rows, those that go by themselves."`
}

// Tallies counts the live rows of each table, in time that grows with the store.
func (db *DB) Tallies(ctx context.Context) (tallies []Tally, err error) {
	err = db.View(func(tx *Tx) error {
		it := tx.kv.NewIterator(badger.IteratorOptions{})
		defer it.Close()
		for it.Rewind(); it.Valid() && ctx.Err() == nil; it.Next() {
			item := it.Item()
			table, _, _ := bytes.Cut(item.Key(), []byte("/"))
			if len(tallies) == 0 || tallies[len(tallies)-1].Table != string(table) {
				tallies = append(tallies, Tally{Table: string(table)})
			}
			tally := &tallies[len(tallies)-1]
			tally.Rows++
			tally.Bytes += item.EstimatedSize() + rowOverhead
			if item.ExpiresAt() != 0 {
				tally.Expiring++
			}
		}
		return ctx.Err()
	})
	return tallies, err
}

// Collect gives the disk back what deleted and expired rows take. Badger drops
// them only where new writes happen to make it compact, and never collects its
// value log unasked. Collect rewrites the store once garbage outweighs live
// rows, so its cost stays in proportion to what was written.
func (db *DB) Collect(ctx context.Context) error {
	db.collector.Lock()
	defer db.collector.Unlock()
	tallies, err := db.Tallies(ctx)
	if err != nil {
		return err
	}
	var live int64
	for _, tally := range tallies {
		live += tally.Bytes
	}
	space, err := db.Space()
	tolerated := live + slack
	if space.Err() != nil {
		tolerated /= 16 // the space is wanted more than the time
	}
	if err != nil || space.Used-live <= tolerated {
		return err
	}
	if err := db.flush(); err != nil {
		return fmt.Errorf("flush the store: %w", err)
	}
	err = db.compact()
	for err == nil && ctx.Err() == nil {
		if err = checkSpace(db.dir, valueLogBytes); err == nil {
			err = db.kv.RunValueLogGC(0.5)
		}
	}
	if errors.Is(err, badger.ErrNoRewrite) {
		return nil
	}
	return err
}

var flushes = NewTable[string, bool]("store-flush")

// flush sends the memtable, and so the latest deletions, down the levels.
// Badger does that on demand only as a part of dropping a prefix.
func (db *DB) flush() error {
	err := db.Update(func(tx *Tx) error {
		tx.Urgent()
		// A compaction reads only the tables that its keys span. These two span all.
		return errors.Join(tx.kv.Delete([]byte{0}), tx.kv.Delete([]byte{0xff}), flushes.PutFor(tx, "now", true, time.Hour))
	})
	if err != nil {
		return err
	}
	db.writer.Lock() // Badger would refuse a write meanwhile
	defer db.writer.Unlock()
	db.compactor.Lock()
	defer db.compactor.Unlock()
	if err := checkSpace(db.dir, 0); err != nil {
		return err
	}
	return db.kv.DropPrefix(flushes.key(""))
}
