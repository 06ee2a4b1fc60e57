package store

import (
	"errors"
	"fmt"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/go-json-experiment/json"

	"moot/internal/wake"
)

// A Table maps keys to JSON values, in key order. Its name is part of the
// stored format, holds no slash, and is unique in the program.
type Table[K ~string, V any] struct{ name string }

// NewTable declares a table.
func NewTable[K ~string, V any](name string) Table[K, V] { return Table[K, V]{name} }

// Topic is announced when any row changes.
func (t Table[K, V]) Topic() wake.Topic { return wake.Topic(t.name) }

// Row is announced when the row at key changes.
func (t Table[K, V]) Row(key K) wake.Topic { return wake.Topic(t.name + "/" + string(key)) }

func (t Table[K, V]) key(key K) []byte { return []byte(t.Row(key)) }

// Get returns the value at key, and whether there is one.
func (t Table[K, V]) Get(tx *Tx, key K) (value V, found bool, err error) {
	item, err := tx.kv.Get(t.key(key))
	if errors.Is(err, badger.ErrKeyNotFound) {
		return value, false, nil
	}
	if err != nil {
		return value, false, fmt.Errorf("read %s: %w", t.name, err)
	}
	value, err = t.decode(item)
	return value, err == nil, err
}

// Read is Get in a snapshot of its own.
func (t Table[K, V]) Read(db *DB, key K) (value V, found bool, err error) {
	err = db.View(func(tx *Tx) (err error) {
		value, found, err = t.Get(tx, key)
		return err
	})
	return value, found, err
}

func (t Table[K, V]) decode(item *badger.Item) (value V, err error) {
	if err := item.Value(func(b []byte) error { return json.Unmarshal(b, &value) }); err != nil {
		return value, fmt.Errorf("decode %s: %w", item.Key(), err)
	}
	return value, nil
}

// Put stores value at key.
func (t Table[K, V]) Put(tx *Tx, key K, value V) error { return t.PutFor(tx, key, value, 0) }

// PutFor stores value at key and forgets it, unannounced, after ttl by the
// machine's clock. It is for housekeeping; no rule may depend on it.
func (t Table[K, V]) PutFor(tx *Tx, key K, value V, ttl time.Duration) error {
	b, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", t.name, err)
	}
	entry := badger.NewEntry(t.key(key), b)
	if ttl > 0 {
		entry = entry.WithTTL(ttl)
	}
	tx.Announce(t.Row(key))
	tx.putBytes += int64(len(entry.Key) + len(b))
	return tx.kv.SetEntry(entry)
}

// Delete removes the row at key, if there is one.
func (t Table[K, V]) Delete(tx *Tx, key K) error {
	tx.Announce(t.Row(key))
	tx.deletes = true
	return tx.kv.Delete(t.key(key))
}

// A Range selects rows: those whose key starts with Prefix, from From on
// (inclusive; the edge of the prefix if empty), backward if Reverse.
type Range[K ~string] struct {
	Prefix, From K
	Reverse      bool
	// Sieve, if set, passes over the rows whose JSON it refuses, which saves decoding them.
	Sieve func(stored []byte) bool
}

// Scan calls visit on each row in the range until it returns false or fails.
func (t Table[K, V]) Scan(tx *Tx, r Range[K], visit func(K, V) (more bool, err error)) error {
	it := tx.kv.NewIterator(badger.IteratorOptions{Prefix: t.key(r.Prefix), Reverse: r.Reverse})
	defer it.Close()
	start := t.key(r.From)
	if r.From == "" {
		start = t.key(r.Prefix)
		if r.Reverse {
			start = append(start, 0xff)
		}
	}
	wanted := true
	sift := func(stored []byte) error { wanted = r.Sieve(stored); return nil }
	for it.Seek(start); it.Valid(); it.Next() {
		if r.Sieve != nil {
			if err := it.Item().Value(sift); err != nil {
				return err
			} else if !wanted {
				continue
			}
		}
		value, err := t.decode(it.Item())
		if err != nil {
			return err
		}
		if more, err := visit(K(it.Item().Key()[len(t.name)+1:]), value); !more || err != nil {
			return err
		}
	}
	return nil
}

// List returns the values of all rows whose key starts with prefix.
func (t Table[K, V]) List(tx *Tx, prefix K) ([]V, error) {
	var values []V
	err := t.Scan(tx, Range[K]{Prefix: prefix}, func(_ K, value V) (bool, error) {
		values = append(values, value)
		return true, nil
	})
	return values, err
}
