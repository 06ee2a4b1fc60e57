package store

import (
	"errors"
	"fmt"

	"github.com/dgraph-io/badger/v4"
)

// A Row is a row of any table, as it is stored.
type Row struct {
	Key     []byte `json:"key"`
	Value   []byte `json:"value"`
	Expires uint64 `json:"expires,omitzero"` // in Unix seconds, for a row from PutFor
}

// Rows is a whole store. It calls visit with one batch after another, each of
// which fits a transaction, and stops at the first error.
type Rows func(visit func([]Row) error) error

// A batch ends before the row that would take it past either bound.
const (
	dumpRows  = 1024
	dumpBytes = 512 << 10
)

// Dump is the Rows of one moment. Writers go on meanwhile.
func (db *DB) Dump(visit func([]Row) error) error {
	return db.View(func(tx *Tx) error {
		it := tx.kv.NewIterator(badger.IteratorOptions{})
		defer it.Close()
		var batch []Row
		size := 0
		for it.Rewind(); it.Valid(); it.Next() {
			item := it.Item()
			value, err := item.ValueCopy(nil)
			if err != nil {
				return fmt.Errorf("read the store: %w", err)
			}
			weight := len(item.Key()) + len(value)
			if len(batch) == dumpRows || len(batch) > 0 && size+weight > dumpBytes {
				if err := visit(batch); err != nil {
					return err
				}
				batch, size = nil, 0
			}
			batch, size = append(batch, Row{item.KeyCopy(nil), value, item.ExpiresAt()}), size+weight
		}
		if len(batch) == 0 {
			return nil
		}
		return visit(batch)
	})
}

// Inspect gives use the store in dir, which nobody has open, in the format that
// it has: backing a store up does not migrate it.
func Inspect(dir string, use func(format int, rows Rows) error) error {
	format, err := formatOf(dir, Format)
	if err == nil && format == 0 {
		err = ErrFormat.Because("%s is missing from %s", formatFile, dir).Then("run `moot up` once, and try again")
	}
	if err != nil {
		return err
	}
	db, err := openAsIs(dir)
	if err != nil {
		return err
	}
	return errors.Join(use(format, db.Dump), db.Close())
}

// Load makes a store in a new directory from rows of the given format. If it
// fails, the directory is the caller's to remove.
func Load(dir string, format int, rows Rows) error {
	if err := checkFormat(format, Format); err != nil {
		return err
	}
	return load(dir, format, rows)
}

func load(dir string, format int, rows Rows) error {
	if err := create(dir, format); err != nil {
		return err
	}
	db, err := openAsIs(dir)
	if err != nil {
		return err
	}
	return errors.Join(rows(db.putRows), db.Close())
}

func (db *DB) putRows(batch []Row) error {
	return db.Update(func(tx *Tx) error {
		for _, row := range batch {
			tx.putBytes += int64(len(row.Key) + len(row.Value))
			if err := tx.kv.SetEntry(&badger.Entry{Key: row.Key, Value: row.Value, ExpiresAt: row.Expires}); err != nil {
				// Badger's own words may quote the row.
				return ErrFormat.Because("a row is not one that a store can hold")
			}
		}
		return nil
	})
}
