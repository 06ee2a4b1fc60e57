package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"moot/internal/refusal"
)

// Format is the version of the layout of keys and values. Whoever changes the
// meaning or the shape of a stored row raises it, appends to migrations, and
// adds a stored home with `make fixture`.
const Format = 2

// A migration takes a store to the next format. It works on a copy, in as many
// transactions as it likes, and declares the tables that it needs with the
// types that they had then.
type migration func(*DB) error

// migrations[i] leads from format i+1 to i+2.
var migrations = [Format - 1]migration{toFormat2}

// Refusals of a store's format.
var (
	ErrNewer = refusal.New(refusal.Store, refusal.Conflict, "newer-format",
		"the store was written by a newer moot", "upgrade moot")
	ErrFormat = refusal.New(refusal.Store, refusal.Conflict, "unknown-format",
		"the store's format cannot be told", "restore a backup into another home with `moot restore`")
)

// formatFile is beside the database and not in it, because merely opening a
// database rewrites its files.
const formatFile = "FORMAT"

// formatOf returns the format of the store in dir, or 0 if it names none yet.
func formatOf(dir string, known int) (int, error) {
	path := filepath.Join(dir, formatFile)
	raw, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, fmt.Errorf("read the store's format: %w", err)
	}
	format, err := strconv.Atoi(strings.TrimSpace(string(raw)))
	if err != nil {
		return 0, ErrFormat.Because("%s does not hold a number", path)
	}
	return format, checkFormat(format, known)
}

func checkFormat(format, known int) error {
	switch {
	case format < 1:
		return ErrFormat.Because("%d is not a format of the store", format)
	case format > known:
		return ErrNewer.Because("the store has format %d and this moot reads up to %d", format, known)
	}
	return nil
}

// create readies dir for a new store.
func create(dir string, format int) error {
	if err := CheckSpace(dir); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, formatFile), fmt.Appendf(nil, "%d\n", format), 0o600, renameio.WithTempDir(dir))
}

// upgrade brings the store in dir to the format that the steps end in. The old
// store is only read, and stays beside the new one as its backup:
//
//	store ─ copy ─▶ store.migrating ─ steps ─▶ store.migrated
//	store ─▶ store.format-N, and then store.migrated ─▶ store
//
// After a crash it is begun again, unless the old store has moved: while that is
// in place, the older moot may have written to it since.
func upgrade(dir string, steps []migration) error {
	latest, migrated := len(steps)+1, dir+".migrated"
	format, err := formatOf(dir, latest)
	if err != nil || format == latest {
		return err
	}
	if format == 0 {
		if _, err := os.Stat(migrated); err != nil {
			return create(dir, latest)
		}
		_ = os.Remove(dir) // made anew, and so empty, if it is there
		return Move(migrated, dir)
	}
	if err := migrate(dir, migrated, format, steps[format-1:]); err != nil {
		return fmt.Errorf("migrate the store from format %d, which is unchanged: %w", format, err)
	}
	if err := Move(dir, unused(fmt.Sprintf("%s.format-%d", dir, format))); err != nil {
		return err
	}
	return Move(migrated, dir)
}

func migrate(dir, to string, format int, steps []migration) error {
	work := dir + ".migrating"
	if err := errors.Join(os.RemoveAll(work), os.RemoveAll(to)); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	old, err := openAsIs(dir)
	if err != nil {
		return err
	}
	if err := errors.Join(load(work, format+len(steps), old.Dump), old.Close()); err != nil {
		return err
	}
	db, err := openAsIs(work)
	if err != nil {
		return err
	}
	for i := 0; err == nil && i < len(steps); i++ {
		err = steps[i](db)
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return Move(work, to)
}

// unused numbers a path that is taken, so that no backup replaces another.
func unused(path string) string {
	for n, free := 2, path; ; n++ {
		if _, err := os.Lstat(free); err != nil {
			return free
		}
		free = fmt.Sprintf("%s.%d", path, n)
	}
}

// Move renames a file or a directory, and returns once that is on disk.
func Move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
