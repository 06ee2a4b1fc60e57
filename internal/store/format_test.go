package store

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	metres      = NewTable[string, int]("length")
	millimetres = NewTable[string, string]("length")
)

// toMillimetres is a migration that is wrong if it runs twice.
func toMillimetres(db *DB) error {
	return db.Update(func(tx *Tx) error {
		return metres.Scan(tx, Range[string]{}, func(key string, m int) (bool, error) {
			return true, millimetres.Put(tx, key, fmt.Sprint(m*1000, " mm"))
		})
	})
}

// next is this moot's migrations, and one more.
func next(step migration) []migration { return append(migrations[:], step) }

func storeOfToday(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "store")
	db, err := Open(dir)
	must(t, err)
	must(t, db.Update(func(tx *Tx) error { return metres.Put(tx, "rope", 3) }))
	must(t, db.Close())
	return dir
}

func wantRope[V comparable](t *testing.T, dir string, table Table[string, V], want V) {
	t.Helper()
	db, err := openAsIs(dir)
	must(t, err)
	got, err := Read(db, func(tx *Tx) ([]V, error) { return table.List(tx, "") })
	if must(t, errors.Join(err, db.Close())); !slices.Equal(got, []V{want}) {
		t.Fatalf("%s holds %v, want %v", dir, got, want)
	}
}

func TestAMigrationKeepsTheOldStoreAndSurvivesACrashAtEachStep(t *testing.T) {
	kept := fmt.Sprintf(".format-%d", Format)
	migrated := func(dir string) error { return migrate(dir, dir+".migrated", Format, []migration{toMillimetres}) }
	for name, crash := range map[string]func(dir string) error{
		"none":          func(string) error { return nil },
		"while copying": func(dir string) error { return create(dir+".migrating", Format+1) },
		"once migrated": migrated,
		"between moves": func(dir string) error { return errors.Join(migrated(dir), os.Rename(dir, dir+kept), CheckSpace(dir)) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := storeOfToday(t)
			must(t, crash(dir))
			for range 2 {
				must(t, upgrade(dir, next(toMillimetres)))
			}
			wantRope(t, dir, millimetres, "3000 mm")
			wantRope(t, dir+kept, metres, 3)
			if left, _ := filepath.Glob(dir + "*"); !slices.Equal(left, []string{dir, dir + kept}) {
				t.Errorf("the home holds %v", left)
			}
		})
	}
}

func TestWhatIsWrittenAfterAKilledMigrationIsMigratedToo(t *testing.T) {
	dir := storeOfToday(t)
	must(t, migrate(dir, dir+".migrated", Format, []migration{toMillimetres}))
	db, err := Open(dir) // as the older moot does
	must(t, err)
	must(t, errors.Join(db.Update(func(tx *Tx) error { return metres.Put(tx, "rope", 4) }), db.Close()))
	must(t, upgrade(dir, next(toMillimetres)))
	wantRope(t, dir, millimetres, "4000 mm")
}

func TestAFailedMigrationChangesNothing(t *testing.T) {
	dir, halfway := storeOfToday(t), errors.New("halfway")
	if err := upgrade(dir, next(func(db *DB) error { return errors.Join(toMillimetres(db), halfway) })); !errors.Is(err, halfway) {
		t.Fatalf("got %v", err)
	}
	wantRope(t, dir, metres, 3)
	format, err := formatOf(dir, Format)
	if left, _ := filepath.Glob(dir + "*"); err != nil || format != Format || len(left) != 1 {
		t.Errorf("format %d (%v), and the home holds %v", format, err, left)
	}
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	dir := storeOfToday(t)
	must(t, upgrade(dir, next(toMillimetres)))
	files := func() map[string]time.Time {
		entries, err := os.ReadDir(dir)
		must(t, err)
		modified := map[string]time.Time{}
		for _, entry := range entries {
			info, err := entry.Info()
			must(t, err)
			modified[entry.Name()] = info.ModTime()
		}
		return modified
	}
	before := files()
	_, opening := Open(dir)
	for _, err := range []error{opening, Inspect(dir, nil), Load(dir, Format+1, nil)} {
		if !errors.Is(err, ErrNewer) {
			t.Errorf("got %v", err)
		}
	}
	if after := files(); !maps.Equal(before, after) {
		t.Errorf("the store was touched:\n%v\n%v", before, after)
	}
}

func TestADumpIsOfOneMomentAndLoadsWhole(t *testing.T) {
	db, err := Open(t.TempDir())
	must(t, err)
	defer db.Close()
	sizes := map[string]int{"a": dumpBytes, "b": 1, "c": 3 << 20, "d": 1}
	for key, size := range sizes {
		must(t, db.Update(func(tx *Tx) error { return millimetres.PutFor(tx, key, strings.Repeat("x", size), time.Hour) }))
	}
	dir := t.TempDir()
	must(t, Load(dir, Format, func(put func([]Row) error) error {
		return db.Dump(func(batch []Row) error {
			return errors.Join(put(batch), db.Update(func(tx *Tx) error {
				return errors.Join(millimetres.Delete(tx, "d"), millimetres.Put(tx, "e", "later"))
			}))
		})
	}))
	got := map[string]int{}
	must(t, Inspect(dir, func(_ int, rows Rows) error {
		return rows(func(batch []Row) error {
			for _, row := range batch {
				if got[strings.TrimPrefix(string(row.Key), "length/")] = len(row.Value) - len(`""`); row.Expires == 0 {
					t.Errorf("%s has lost its expiry", row.Key)
				}
			}
			return nil
		})
	}))
	if !maps.Equal(got, sizes) {
		t.Errorf("got %v, want %v", got, sizes)
	}
}
