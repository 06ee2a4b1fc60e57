package store

import (
	"errors"
	"slices"
	"testing"
)

// This runs the path of macOS on any system. It shows the order, not what a drive does.
func TestACommitIsFlushedBeforeAnyoneIsTold(t *testing.T) {
	db, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var steps []string
	var failure error
	db.syncDrive = func(dir string) error {
		steps = append(steps, "flush")
		return errors.Join(syncDir(dir), failure)
	}
	write := func(tx *Tx) error {
		tx.OnCommit(func() { steps = append(steps, "tell") })
		return flushes.Put(tx, "row", true)
	}
	err = errors.Join(db.Update(func(*Tx) error { return nil }), db.Update(write))
	if err != nil || !slices.Equal(steps, []string{"flush", "tell"}) {
		t.Fatalf("got %v, %v", steps, err)
	}
	failure = errors.New("the drive is gone")
	if err := db.Update(write); !errors.Is(err, failure) {
		t.Fatalf("a commit that was not flushed returned %v", err)
	}
}
