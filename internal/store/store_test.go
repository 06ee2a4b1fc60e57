package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/shape"
	"moot/internal/store"
)

var (
	counts = store.NewTable[string, int]("count")
	// Its name begins with the other table's, to show that they stay apart.
	counters = store.NewTable[string, int]("counter")
	lines    = store.NewLog[string, string]("line")
)

func put(t *testing.T, db *store.DB, table store.Table[string, int], rows map[string]int) {
	t.Helper()
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		for key, value := range rows {
			testkit.Must(t, table.Put(tx, key, value))
		}
		return nil
	}))
}

func wantCounts(t *testing.T, db *store.DB, want ...int) {
	t.Helper()
	got, err := store.Read(db, func(tx *store.Tx) ([]int, error) { return counts.List(tx, "") })
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func open(t *testing.T, dir string) *store.DB {
	t.Helper()
	db, err := store.Open(dir)
	testkit.Must(t, err)
	return db
}

func TestScanRanges(t *testing.T) {
	db := testkit.Store(t)
	put(t, db, counts, map[string]int{"a/1": 1, "a/2": 2, "a/ż": 3, "b/1": 4})
	put(t, db, counters, map[string]int{"a/1": 9})
	for r, want := range map[*store.Range[string]]string{
		{}:                            "a/1 a/2 a/ż b/1",
		{Reverse: true}:               "b/1 a/ż a/2 a/1",
		{Prefix: "a/"}:                "a/1 a/2 a/ż",
		{Prefix: "a/", Reverse: true}: "a/ż a/2 a/1",
		{Prefix: "a/", From: "a/2"}:   "a/2 a/ż",
		{Prefix: "a/", From: "a/2", Reverse: true}: "a/2 a/1",
		{Prefix: "c/"}: "",
		{Sieve: func(stored []byte) bool { return string(stored) == "2" }}: "a/2",
	} {
		var keys []string
		testkit.Must(t, db.View(func(tx *store.Tx) error {
			return counts.Scan(tx, *r, func(key string, _ int) (bool, error) {
				keys = append(keys, key)
				return true, nil
			})
		}))
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("%+v: got %q, want %q", r, got, want)
		}
	}
}

func TestATransactionCommitsWholeOrNotAtAll(t *testing.T) {
	db := testkit.Store(t)
	put(t, db, counts, map[string]int{"old": 1})
	commits := 0
	replace := func(outcome error) error {
		return db.Update(func(tx *store.Tx) error {
			tx.OnCommit(func() { commits++ })
			testkit.Must(t, errors.Join(counts.Delete(tx, "old"), counts.Put(tx, "new", 2)))
			if _, found, err := counts.Get(tx, "old"); found || err != nil {
				t.Errorf("the transaction does not see its own delete: %v, %v", found, err)
			}
			return outcome
		})
	}
	failure := errors.New("no")
	if err := replace(failure); !errors.Is(err, failure) || commits != 0 {
		t.Errorf("got %v after %d commits", err, commits)
	}
	wantCounts(t, db, 1)
	if err := replace(nil); err != nil || commits != 1 {
		t.Errorf("got %v after %d commits", err, commits)
	}
	wantCounts(t, db, 2)
}

func TestWritersLoseNoUpdateAndWakeAWaiter(t *testing.T) {
	db := testkit.Store(t)
	const writers = 16
	var group sync.WaitGroup
	defer group.Wait()
	for range writers {
		group.Go(func() {
			if err := db.Update(func(tx *store.Tx) error {
				n, _, err := counts.Get(tx, "n")
				return errors.Join(err, counts.Put(tx, "n", n+1))
			}); err != nil {
				t.Error(err)
			}
		})
	}
	testkit.Must(t, db.Until(testkit.Context(t), func(tx *store.Tx) (bool, error) {
		n, _, err := counts.Get(tx, "n")
		return n == writers, err
	}, counts.Row("n")))
}

func TestLogCursors(t *testing.T) {
	db := testkit.Store(t)
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		for range 17 { // past one hex digit
			_, err := lines.Append(tx, "a", "of a")
			testkit.Must(t, err)
		}
		if at, err := lines.Append(tx, "ab", "of ab"); at != 1 || err != nil {
			t.Errorf("another stream starts at %d, %v", at, err)
		}
		testkit.Must(t, errors.Join(lines.Drop(tx, "a", 15), lines.Drop(tx, "a", 17)))
		if at, err := lines.Append(tx, "a", "of a"); at != 18 || err != nil {
			t.Errorf("after dropping the head, appended at %d, %v", at, err)
		}
		return nil
	}))
	testkit.Must(t, db.View(func(tx *store.Tx) error {
		for after, want := range map[store.Cursor][]store.Cursor{0: {1, 2, 3}, 13: {14, 16, 18}, 17: {18}, 18: nil, 99: nil} {
			entries, err := lines.After(tx, "a", after, 3)
			same := func(e store.Entry[string], at store.Cursor) bool { return e.Cursor == at && e.Value == "of a" }
			if err != nil || !slices.EqualFunc(entries, want, same) {
				t.Errorf("after %d: got %v, %v; want %v", after, entries, err, want)
			}
		}
		if _, found, err := lines.At(tx, "a", 15); found || err != nil {
			t.Errorf("a dropped entry: %v, %v", found, err)
		}
		return nil
	}))
}

func TestTwoRecordsOfTheLargestSizeFitOneTransaction(t *testing.T) {
	db := testkit.Store(t)
	for _, size := range []int{shape.MaxBytes - 64, shape.MaxBytes} { // either side of Badger's value threshold
		record := strings.Repeat("x", size)
		testkit.Must(t, db.Update(func(tx *store.Tx) error {
			_, first := lines.Append(tx, "large", record)
			at, second := lines.Append(tx, "large", record)
			if got, _, err := lines.At(tx, "large", at); got != record || err != nil {
				t.Errorf("read back %d bytes, %v", len(got), err)
			}
			return errors.Join(first, second)
		}))
	}
}

func TestReopenOverEmptyLogFiles(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	put(t, db, counts, map[string]int{"kept": 1})
	if _, err := store.Open(dir); !errors.Is(err, store.ErrLocked) {
		t.Errorf("a second open: got %v", err)
	}
	testkit.Must(t, db.Close())
	for _, use := range []func(func(*store.Tx) error) error{db.View, db.Update} {
		if err := use(func(*store.Tx) error { return nil }); !errors.Is(err, store.ErrClosed) {
			t.Errorf("after Close: got %v", err)
		}
	}

	for _, name := range []string{"00099.mem", "000099.vlog"} {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	db = open(t, dir)
	wantCounts(t, db, 1)
	testkit.Must(t, db.Close())
}
