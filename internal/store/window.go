package store

import (
	"fmt"
	"slices"
	"strconv"
)

// A Window selects part of a numbered list. Its zero value is the whole.
type Window struct {
	After  uint64 // entries after this number
	Before uint64 // if not 0, entries before this number
	Last   int    // if not 0, only the last so many of those
}

// Numbered returns the key of an entry of the list under prefix.
func Numbered(prefix string, n uint64) string { return fmt.Sprintf("%s%016x", prefix, n) }

// Page returns a window of the list under prefix, oldest first.
func Page[V any](tx *Tx, t Table[string, V], prefix string, w Window) (page []Entry[V], err error) {
	// A Before of 0 wraps round to the highest number.
	err = t.Scan(tx, Range[string]{Prefix: prefix, From: Numbered(prefix, w.Before-1), Reverse: true}, func(key string, value V) (bool, error) {
		n, err := strconv.ParseUint(key[len(prefix):], 16, 64)
		if n <= w.After {
			return false, err
		}
		page = append(page, Entry[V]{Cursor(n), value})
		return len(page) != w.Last, err
	})
	slices.Reverse(page)
	return page, err
}

// Page returns a window of a stream, oldest first.
func (l Log[S, V]) Page(tx *Tx, stream S, w Window) ([]Entry[V], error) {
	return Page(tx, l.entries, string(stream)+"\x00", w)
}
