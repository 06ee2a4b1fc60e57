package store

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/dgraph-io/badger/v4"
)

var pages = NewTable[string, string]("page")

// openSmall opens a store whose memtable is full after about twenty pages.
func openSmall(t *testing.T, dir string) *DB {
	kv, err := badger.Open(badgerOptions(dir).WithMemTableSize(256 << 10).WithValueThreshold(32 << 10).WithSyncWrites(false))
	must(t, err)
	return Over(kv)
}

func page(n int) string { return strings.Repeat(fmt.Sprintf("%10d", n), 1200) }

// turnPage writes page n, and deletes the one before if that is odd.
func turnPage(db *DB, n int) error {
	return db.Update(func(tx *Tx) error {
		if n%2 == 0 {
			return errors.Join(pages.Put(tx, fmt.Sprint(n), page(n)), pages.Delete(tx, fmt.Sprint(n-1)))
		}
		return pages.Put(tx, fmt.Sprint(n), page(n))
	})
}

func wantEvenPages(t *testing.T, db *DB, last int) {
	t.Helper()
	must(t, db.View(func(tx *Tx) error {
		for n := 1; n <= last; n++ {
			got, found, err := pages.Get(tx, fmt.Sprint(n))
			if err != nil || found != (n%2 == 0) || found && got != page(n) {
				t.Fatalf("page %d: found %v with %d bytes, %v", n, found, len(got), err)
			}
		}
		return nil
	}))
}

func TestWritesSetOffCompactionBesideCollect(t *testing.T) {
	const last = 1000 // fifty memtables
	dir := t.TempDir()
	db := openSmall(t, dir)
	var rewrites sync.WaitGroup
	for n := 1; n <= last; n++ {
		must(t, turnPage(db, n))
		if n%400 == 0 {
			rewrites.Go(func() {
				if err := errors.Join(db.flush(), db.compact()); err != nil {
					t.Error(err)
				}
			})
		}
	}
	rewrites.Wait()
	wantEvenPages(t, db, last)
	must(t, db.Close())
	db = openSmall(t, dir)
	defer db.Close()
	wantEvenPages(t, db, last)
}

// Each close flushes a table, however little was written.
func TestRestartsDoNotPileUpTables(t *testing.T) {
	dir := t.TempDir()
	for n := 1; n <= 3*compactAt; n++ {
		db := openSmall(t, dir)
		if tables := db.level0(); tables > compactAt {
			t.Fatalf("start %d found %d tables", n, tables)
		}
		must(t, errors.Join(turnPage(db, n), db.Close()))
	}
}

func TestAWriterCompactsWhatHasPiledUp(t *testing.T) {
	db := openSmall(t, t.TempDir())
	defer db.Close()
	n := 0
	for db.level0() <= stallAt { // past keepCompact, and past where Badger would stall
		n += 2
		must(t, db.kv.Update(func(kv *badger.Txn) error { return pages.Put(&Tx{kv: kv}, fmt.Sprint(n), page(n)) }))
	}
	must(t, turnPage(db, n+2))
	if tables := db.level0(); tables > compactAt {
		t.Errorf("the write left %d tables", tables)
	}
	wantEvenPages(t, db, n+2)
}
