package store

import (
	"strconv"

	"moot/internal/wake"
)

// A Cursor is a position in a log. Entries count from 1; 0 is before the first.
type Cursor uint64

// An Entry is a value at its position.
type Entry[V any] struct {
	Cursor Cursor `json:"cursor"`
	Value  V      `json:"value"`
}

// A Log is a family of append-only streams, each read by cursor. It carries
// every replicated feed of signed records: the directory, room facts, ledgers.
// The owner verifies a record before appending it. Stream names hold no NUL.
type Log[S ~string, V any] struct {
	entries Table[string, V]
	heads   Table[S, Cursor]
}

// NewLog declares a log. It takes the table names name and name+"-entry".
func NewLog[S ~string, V any](name string) Log[S, V] {
	return Log[S, V]{NewTable[string, V](name + "-entry"), NewTable[S, Cursor](name)}
}

// Topic is announced when the stream grows.
func (l Log[S, V]) Topic(stream S) wake.Topic { return l.heads.Row(stream) }

func entryKey[S ~string](stream S, at Cursor) string {
	return Numbered(string(stream)+"\x00", uint64(at))
}

// Head returns the cursor of the last entry ever appended.
func (l Log[S, V]) Head(tx *Tx, stream S) (Cursor, error) {
	head, _, err := l.heads.Get(tx, stream)
	return head, err
}

// Append adds value at the end and returns its cursor.
func (l Log[S, V]) Append(tx *Tx, stream S, value V) (Cursor, error) {
	head, err := l.Head(tx, stream)
	if err != nil {
		return 0, err
	}
	head++
	if err := l.entries.Put(tx, entryKey(stream, head), value); err != nil {
		return 0, err
	}
	return head, l.heads.Put(tx, stream, head)
}

// At returns the entry at a cursor.
func (l Log[S, V]) At(tx *Tx, stream S, at Cursor) (value V, found bool, err error) {
	return l.entries.Get(tx, entryKey(stream, at))
}

// Replace puts another value in an entry's place. The stream has not grown, so its topic is not announced.
func (l Log[S, V]) Replace(tx *Tx, stream S, at Cursor, value V) error {
	return l.entries.Put(tx, entryKey(stream, at), value)
}

// Drop removes an entry that a later one supersedes. Cursors are not reused.
func (l Log[S, V]) Drop(tx *Tx, stream S, at Cursor) error {
	return l.entries.Delete(tx, entryKey(stream, at))
}

// Pop removes the last entry, whose cursor the next one takes.
func (l Log[S, V]) Pop(tx *Tx, stream S) error {
	head, err := l.Head(tx, stream)
	if err != nil || head == 0 {
		return err
	}
	if err := l.Drop(tx, stream, head); err != nil {
		return err
	}
	return l.heads.Put(tx, stream, head-1)
}

// Remove deletes a whole stream, whose name is then as good as new.
func (l Log[S, V]) Remove(tx *Tx, stream S) error {
	head, err := l.Head(tx, stream)
	for at := head; err == nil && at > 0; at-- {
		err = l.Drop(tx, stream, at)
	}
	if err != nil {
		return err
	}
	return l.heads.Delete(tx, stream)
}

// After returns up to limit entries that follow the cursor, oldest first.
func (l Log[S, V]) After(tx *Tx, stream S, after Cursor, limit int) ([]Entry[V], error) {
	var entries []Entry[V]
	err := l.scan(tx, Range[string]{Prefix: string(stream) + "\x00", From: entryKey(stream, after+1)}, func(at Cursor, value V) bool {
		entries = append(entries, Entry[V]{at, value})
		return len(entries) < limit
	})
	return entries, err
}

// Sift visits the entries that pass a Range's Sieve, newest first, until visit returns false.
func (l Log[S, V]) Sift(tx *Tx, stream S, sieve func(stored []byte) bool, visit func(Cursor, V) (more bool)) error {
	return l.scan(tx, Range[string]{Prefix: string(stream) + "\x00", Reverse: true, Sieve: sieve}, visit)
}

func (l Log[S, V]) scan(tx *Tx, r Range[string], visit func(Cursor, V) bool) error {
	return l.entries.Scan(tx, r, func(key string, value V) (bool, error) {
		at, err := strconv.ParseUint(key[len(r.Prefix):], 16, 64)
		return visit(Cursor(at), value), err
	})
}
