package harness

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"moot/internal/home"
	"moot/internal/text"
	"moot/node/inquirium"
)

// OwnerDir returns the directory that a variable names, or else the usual one
// in the owner's home.
func OwnerDir(variable, usual string) string {
	return filepath.Clean(cmp.Or(os.Getenv(variable), filepath.Join(os.Getenv("HOME"), usual)))
}

// ReadOwner parses one of the owner's configuration files, if it is there. One
// that cannot be read fails the turn: it may name the only endpoint that the
// owner lets prompts go to.
func ReadOwner(path string, parse func([]byte) error) error {
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		saved, err = text.Decode(saved)
	}
	if err != nil {
		return inquirium.Fail(inquirium.Misconfigured, "cannot read %s: %v", path, err)
	}
	// A parser's error may quote a key.
	if len(bytes.TrimSpace(saved)) > 0 && parse(saved) != nil {
		return inquirium.Fail(inquirium.Misconfigured, "cannot parse %s; run the harness yourself to see why", path)
	}
	return nil
}

// JSON is a parser for ReadOwner that takes what JavaScript writes and reads.
func JSON[T any](into *T) func([]byte) error {
	return func(saved []byte) error { return json.Unmarshal(saved, into, lenient) }
}

// StoredLogin names the fact of who is logged in to a harness.
const StoredLogin = "the account that the harness is logged in to"

// Borrow puts the owner's file of tokens at path for this turn, if there
// is one. It is a link and no copy: a refresh may void the old
// token, so the new one must reach the owner even if the node is killed. Where
// a harness replaces the link instead of writing through it, the new file goes
// back to the owner afterwards, unless theirs has changed meanwhile.
func (t *Invocation) Borrow(owners, path string) error {
	if err := t.Remove(path); err != nil {
		return err
	}
	owners, err := filepath.EvalSymlinks(owners)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	before, err := os.ReadFile(owners)
	if err != nil {
		return err
	}
	t.Share(owners)
	name := t.local(path)
	t.Defer(func() {
		defer func() { _ = t.root.Remove(name) }()
		if info, err := t.root.Lstat(name); err != nil || !info.Mode().IsRegular() {
			return
		}
		refreshed, _ := t.root.ReadFile(name)
		if now, err := os.ReadFile(owners); err == nil && len(refreshed) > 0 && bytes.Equal(now, before) {
			_ = home.WriteFile(owners, refreshed) // on failure the owner still has the login as it was
		}
	})
	return errors.Join(t.root.MkdirAll(filepath.Dir(name), 0o700), t.root.Symlink(owners, name))
}
