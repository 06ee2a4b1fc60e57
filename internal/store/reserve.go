package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"moot/internal/refusal"
	"moot/internal/wake"
)

// Badger writes through memory maps of sparse files, so it meets a full disk as
// SIGBUS and not as an error. The store therefore asks the file system before
// every write, and keeps two marks:
//
//	floor    what Badger may need for a flush and the compactions that follow it
//	reserve  the floor and a margin, which only urgent writes may use
const (
	// Badger's work at most copies the store twice, and at a time touches no
	// more than its memtables, level 0 and a few tables below.
	minFloor = 4 << 20
	maxFloor = 128 << 20
	margin   = 32 << 20
	// minFiles is for a file system that runs out of inodes first.
	minFiles  = 128
	boundless = 1 << 50
	// Recheck is how often a full disk is looked at: no system announces space.
	Recheck = 500 * time.Millisecond
)

// ErrFull refuses a write that would eat into the reserve. Nothing was written.
var ErrFull = refusal.New(refusal.Store, refusal.Unavailable, "disk-full",
	"the node's disk is full", "free space on the disk that holds its home, and try again; a running node goes on by itself")

// Space is how the store stands on its disk, in bytes.
type Space struct {
	Used    int64 `json:"used_bytes"`
	Free    int64 `json:"free_bytes"`
	Reserve int64 `json:"reserve_bytes" doc:"With less than this free, writes are refused."`
}

// Err returns the refusal that a write would meet, if any.
func (s Space) Err() error { return shortOf(s.Free, s.Reserve) }

func shortOf(free, need int64) error {
	if free >= need {
		return nil
	}
	return ErrFull.Because("the node's disk is full: it has %d MiB free, and the store needs %d", free>>20, (need+1<<20-1)>>20)
}

// Space measures the store and its disk.
func (db *DB) Space() (Space, error) {
	free, errFree := freeBytes(db.dir)
	used, errUsed := usedBytes(db.dir)
	return Space{used, free, floorFor(used) + margin}, errors.Join(errFree, errUsed)
}

func floorFor(used int64) int64 { return min(minFloor+2*used, maxFloor) }

// checkSpace refuses unless the floor and so many bytes more are free.
func checkSpace(dir string, more int64) error {
	free, err := freeBytes(dir)
	if err != nil || free >= maxFloor+more {
		return err
	}
	used, err := usedBytes(dir)
	if err != nil {
		return err
	}
	return shortOf(free, floorFor(used)+more)
}

// CheckSpace refuses if the disk is too full for the store in dir to open. It
// makes dir if that is missing.
func CheckSpace(dir string) error {
	if err := os.MkdirAll(dir, 0o700); errors.Is(err, syscall.ENOSPC) {
		return ErrFull
	} else if err != nil {
		return fmt.Errorf("create store: %w", err)
	}
	return checkSpace(dir, 0)
}

func freeBytes(dir string) (int64, error) {
	if dir == "" {
		return boundless, nil
	}
	var fs syscall.Statfs_t
	if err := syscall.Statfs(dir, &fs); err != nil {
		return 0, fmt.Errorf("measure the store's disk: %w", err)
	}
	switch {
	case fs.Blocks == 0: // it has no size, as ramfs
		return boundless, nil
	case fs.Files > 0 && fs.Ffree < minFiles:
		return 0, nil
	}
	return int64(fs.Bavail * uint64(fs.Bsize)), nil
}

// usedBytes counts blocks, since Badger's logs are far longer than what they hold.
func usedBytes(dir string) (used int64, err error) {
	if dir == "" {
		return 0, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return 0, fmt.Errorf("measure the store: %w", err)
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // or a compaction has just removed it
			used += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
	}
	return used, nil
}

// Urgent lets the transaction use the reserve, as one that only deletes may.
// It is for the few small writes that a node needs to start and to stay safe.
func (tx *Tx) Urgent() { tx.urgent = true }

// OnFull runs fn, under the same terms as OnCommit, if the transaction is
// refused for want of space.
func (tx *Tx) OnFull(fn func()) { tx.refused = append(tx.refused, fn) }

// admit decides whether a finished transaction may go to disk.
func (db *DB) admit(tx *Tx) error {
	switch {
	case !tx.writes():
		return nil
	case tx.putBytes == 0 || tx.urgent:
		return checkSpace(db.dir, tx.putBytes)
	}
	return checkSpace(db.dir, tx.putBytes+margin)
}

// Insist is Update that waits for space until ctx ends, so it may run fn many
// times. It is for work that has no caller to refuse.
func (db *DB) Insist(ctx context.Context, fn func(*Tx) error) error {
	return wake.Retry{
		First: Recheck, Limit: Recheck,
		GiveUp: func(err error, _ time.Duration) bool { return !errors.Is(err, ErrFull) },
	}.Run(ctx, func() error { return db.Update(fn) })
}
