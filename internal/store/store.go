// Package store is the node's one database: typed tables and logs on Badger.
//
// Writers run one at a time, so a transaction sees no conflicts and no
// phantoms, and whatever it commits (a fact, its idempotency record, its
// outbox entry) is on disk together before Update returns. Every row written
// is then announced on the store's hub as "table/key". Below a reserve of disk
// space, writes are refused and reads go on.
package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"moot/internal/refusal"
	"moot/internal/wake"
)

// Refusals of the store.
var (
	ErrLocked = refusal.New(refusal.Store, refusal.Conflict, "locked",
		"another process has this home's store open", "stop it with `moot down`, or use another --home")
	ErrClosed = refusal.New(refusal.Store, refusal.Unavailable, "closed",
		"the node is shutting down", "start it with `moot up` and try again")
	ErrUnflushed = refusal.New(refusal.Store, refusal.Unavailable, "not-flushed",
		"the store could not be closed in time, as happens when the home is deleted or unwritable",
		"check the home and its disk; if the home is intact, the next start finds every acknowledged write")
)

// closeTime bounds Close, since Badger retries a failing flush for ever.
const closeTime = 10 * time.Second

// Sized for a laptop. A transaction may hold 15% of a memtable, which leaves
// room for two records of the largest size.
const (
	memTableBytes = 16 << 20
	valueLogBytes = 16 << 20
)

// A DB is an open store.
type DB struct {
	// Hub announces committed rows. In-memory state may announce on it too.
	Hub *wake.Hub

	kv        *badger.DB
	dir       string     // empty in memory
	collector sync.Mutex // taken before writer
	writer    sync.Mutex
	compactor sync.Mutex // taken after writer
	closed    bool       // guarded by writer
	// syncDrive, if set, makes durable a commit that Badger calls synced.
	syncDrive func(dir string) error
}

// Open opens or creates the store in dir, and migrates one of an older format.
func Open(dir string) (*DB, error) {
	if err := upgrade(filepath.Clean(dir), migrations[:]); err != nil {
		return nil, err
	}
	return openAsIs(dir)
}

// openAsIs opens the store in dir in the format that it has.
func openAsIs(dir string) (db *DB, err error) {
	// A program that the last holder was just starting shares its lock until it has begun to run.
	patience, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	err = wake.Retry{
		First: 10 * time.Millisecond, Limit: 200 * time.Millisecond,
		GiveUp: func(err error, _ time.Duration) bool { return !errors.Is(err, ErrLocked) },
	}.Run(patience, func() (err error) {
		db, err = tryOpen(dir)
		return err
	})
	return db, err
}

func badgerOptions(dir string) badger.Options {
	return badger.DefaultOptions(dir).
		WithSyncWrites(true).
		WithLogger(nil).
		WithMetricsEnabled(false).
		WithDetectConflicts(false).
		WithMemTableSize(memTableBytes).
		WithNumMemtables(2).
		WithNumLevelZeroTables(2).
		WithNumCompactors(0).
		WithNumLevelZeroTablesStall(math.MaxInt32). // keepCompact does both
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithValueLogFileSize(valueLogBytes)
}

func tryOpen(dir string) (*DB, error) {
	if err := CheckSpace(dir); err != nil {
		return nil, err
	}
	if err := dropEmptyLogs(dir); err != nil {
		return nil, err
	}
	kv, err := badger.Open(badgerOptions(dir))
	if err != nil {
		// Badger flattens the errno into text, so the text is all there is.
		if strings.Contains(err.Error(), "Cannot acquire directory lock") {
			return nil, ErrLocked
		}
		return nil, fmt.Errorf("open store: %w", err)
	}
	db := Over(kv)
	if runtime.GOOS == "darwin" {
		// Badger syncs with msync, which there leaves the data in the drive's cache.
		// File.Sync is F_FULLFSYNC there, which empties that cache for every file.
		db.syncDrive = syncDir
	}
	return db, nil
}

// Over makes a store of an open Badger database, such as one in memory, and
// takes over closing it.
func Over(kv *badger.DB) *DB {
	return &DB{Hub: new(wake.Hub), kv: kv, dir: kv.Opts().Dir}
}

// dropEmptyLogs removes log files of length zero. A kill between creating one
// and sizing it leaves them behind; they hold nothing, yet Badger refuses to
// start over them.
func dropEmptyLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("read store: %w", err)
	}
	for _, entry := range entries {
		if ext := filepath.Ext(entry.Name()); ext != ".mem" && ext != ".vlog" {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Size() == 0 {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return fmt.Errorf("repair store: %w", err)
			}
		}
	}
	return nil
}

// Close flushes and closes the store. On a disk with no room for the flush it
// only stops writing: every commit is in the log, from which the next Open
// recovers as after a kill, and the store stays locked until the process ends.
// The same holds when it gives up with ErrUnflushed.
func (db *DB) Close() error {
	done := make(chan error, 1)
	go func() { done <- db.close() }() // nothing can cancel it
	select {
	case err := <-done:
		return err
	case <-time.After(closeTime):
		return ErrUnflushed
	}
}

func (db *DB) close() error {
	db.collector.Lock()
	defer db.collector.Unlock()
	db.writer.Lock()
	defer db.writer.Unlock()
	db.compactor.Lock()
	defer db.compactor.Unlock()
	db.closed = true
	if errors.Is(checkSpace(db.dir, 0), ErrFull) {
		return nil
	}
	return db.kv.Close()
}

// A Tx is one transaction. It is valid only inside the function it is given to.
type Tx struct {
	kv        *badger.Txn
	topics    []wake.Topic
	committed []func()
	refused   []func()

	putBytes        int64
	deletes, urgent bool
}

func (tx *Tx) writes() bool { return tx.putBytes > 0 || tx.deletes }

// Announce adds topics to those announced when the transaction commits.
func (tx *Tx) Announce(topics ...wake.Topic) { tx.topics = append(tx.topics, topics...) }

// OnCommit runs fn once the transaction is on disk, before sleepers wake and
// before the next writer starts. So fn must be quick and must not call Update.
func (tx *Tx) OnCommit(fn func()) { tx.committed = append(tx.committed, fn) }

// View runs fn on a consistent snapshot.
func (db *DB) View(fn func(*Tx) error) error {
	return closed(db.kv.View(func(kv *badger.Txn) error { return fn(&Tx{kv: kv}) }))
}

// Update runs fn and commits what it wrote, or nothing if it fails. fn holds
// the only write lock: it must not use the network or call Update.
func (db *DB) Update(fn func(*Tx) error) error {
	db.writer.Lock()
	defer db.writer.Unlock()
	if db.closed {
		return ErrClosed
	}
	tx := new(Tx)
	err := db.kv.Update(func(kv *badger.Txn) error {
		tx.kv = kv
		if err := fn(tx); err != nil {
			return err
		}
		if err := db.admit(tx); err != nil || !tx.writes() {
			return err
		}
		return db.keepCompact()
	})
	if errors.Is(err, ErrFull) {
		for _, fn := range tx.refused {
			fn()
		}
	}
	if err != nil {
		return closed(err)
	}
	if db.syncDrive != nil && tx.writes() {
		err = db.syncDrive(db.dir)
	}
	// Also after a failed flush, since readers see the rows.
	for _, fn := range tx.committed {
		fn()
	}
	db.Hub.Announce(tx.topics...)
	return err
}

// Until checks done on a fresh snapshot now and after each announcement of
// the topics, until it reports true, fails, or ctx ends.
func (db *DB) Until(ctx context.Context, done func(*Tx) (bool, error), topics ...wake.Topic) error {
	return db.Hub.Until(ctx, func() (bool, error) { return Read(db, done) }, topics...)
}

// Read is View for a function with a result.
func Read[T any](db *DB, fn func(*Tx) (T, error)) (T, error) { return result(db.View, fn) }

// Write is Update for a function with a result.
func Write[T any](db *DB, fn func(*Tx) (T, error)) (T, error) { return result(db.Update, fn) }

func result[T any](run func(func(*Tx) error) error, fn func(*Tx) (T, error)) (T, error) {
	var out T
	err := run(func(tx *Tx) (err error) {
		out, err = fn(tx)
		return err
	})
	return out, err
}

func closed(err error) error {
	if errors.Is(err, badger.ErrDBClosed) || errors.Is(err, badger.ErrBlockedWrites) {
		return ErrClosed
	}
	return err
}
