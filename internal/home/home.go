// Package home is the layout of the directory that holds one node or relay.
package home

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"moot/attestation"
	"moot/internal/refusal"
)

// Refusals about a home.
var (
	ErrNotRunning = refusal.New(refusal.Node, refusal.Unavailable, "not-running",
		"the node is not running", "start it with `moot up`")
	ErrRunning = refusal.New(refusal.Node, refusal.Conflict, "already-running",
		"a node is already running in this home", "stop it with `moot down`, or use another --home")
	ErrUnusable = refusal.New(refusal.Node, refusal.Invalid, "bad-home",
		"the home cannot be used", "pass --home with a directory that you can write to")
)

// A Home is an absolute path.
type Home string

// Find returns the home given by the flag, else MOOT_HOME, else the user's
// state directory.
func Find(flag string) (Home, error) {
	dir := cmp.Or(flag, os.Getenv("MOOT_HOME"))
	if state := os.Getenv("XDG_STATE_HOME"); dir == "" && filepath.IsAbs(state) {
		dir = filepath.Join(state, "moot")
	}
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", ErrUnusable.Because("%v", err)
		}
		dir = filepath.Join(user, ".local", "state", "moot")
		if runtime.GOOS == "darwin" {
			dir = filepath.Join(user, "Library", "Application Support", "moot")
		}
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Path returns the path of an entry in the home.
func (h Home) Path(names ...string) string {
	return filepath.Join(append([]string{string(h)}, names...)...)
}

// Config is the path of the settings.
func (h Home) Config() string { return h.Path("config.toml") }

// Log is the path of a background node's log.
func (h Home) Log() string { return h.Path("node.log") }

// RelayLog is the path of the log of a relay that keeps one.
func (h Home) RelayLog() string { return h.Path("relay.log") }

func (h Home) run() string        { return h.Path("run.json") }
func (h Home) lock() *flock.Flock { return flock.New(h.Path("node.lock")) }

// Create makes the home if it is missing, and private to its user.
func (h Home) Create() error {
	err := os.MkdirAll(string(h), 0o700)
	if err == nil {
		err = os.Chmod(string(h), 0o700)
	}
	if err != nil {
		return ErrUnusable.Because("%v", err)
	}
	return nil
}

// WriteFile replaces a private file in one step, so a crash leaves the old
// content or the new.
func WriteFile(path string, content []byte) error {
	return renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// Keep returns the JSON value in the named file, first storing a new one if
// the file is missing. It is for keys, which are made once.
func Keep[T any](h Home, name string, create func() T) (T, error) {
	var value T
	raw, err := os.ReadFile(h.Path(name))
	if errors.Is(err, os.ErrNotExist) {
		value = create()
		if raw, err = json.Marshal(value); err == nil {
			err = WriteFile(h.Path(name), raw)
		}
		return value, err
	}
	if err == nil {
		err = json.Unmarshal(raw, &value)
	}
	if err != nil {
		return value, ErrUnusable.Because("cannot read %s: %v", h.Path(name), err).Then("restore the file from a backup")
	}
	return value, nil
}

// Identity returns the node's keys.
func (h Home) Identity() (attestation.Identity, error) {
	return Keep(h, "identity.json", attestation.NewIdentity)
}

// Run is how clients find a running node. The token is new for each run, so
// one that reaches a stranger on a port that the node has left is worthless.
type Run struct {
	PID   int    `json:"pid"`
	API   string `json:"api"`
	Token string `json:"token"`
}

// Claim takes the home for one node until release is called or the process ends.
func (h Home) Claim(ctx context.Context) (release func() error, err error) {
	// A client that asks Claimed holds the lock for an instant, so try a while.
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	lock := h.lock()
	if ok, err := lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrRunning
	} else if !ok {
		return nil, ErrUnusable.Because("cannot lock the home: %v", err)
	}
	_ = os.Remove(h.run()) // left by a node that was killed
	return func() error {
		_ = os.Remove(h.run()) // absent if the node never got ready
		return lock.Unlock()
	}, nil
}

// Claimed reports whether a node holds the home, ready or not.
func (h Home) Claimed() bool {
	lock := h.lock()
	if _, err := os.Stat(lock.Path()); err != nil {
		return false
	}
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Touched returns when the lock file last changed in any way, which no copy preserves.
func (h Home) Touched() (time.Time, error) {
	var stat unix.Stat_t
	err := unix.Stat(h.lock().Path(), &stat)
	return time.Unix(stat.Ctim.Unix()).UTC(), err
}

// Touch changes the lock file's times for good, and returns Touched.
func (h Home) Touch() (time.Time, error) {
	file, err := os.Open(h.lock().Path())
	if err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	if err := errors.Join(os.Chtimes(file.Name(), now, now), file.Sync(), file.Close()); err != nil {
		return time.Time{}, err
	}
	return h.Touched()
}

// Announce tells clients that the node is ready.
func (h Home) Announce(run Run) error {
	raw, err := json.Marshal(run)
	if err != nil {
		return err
	}
	return WriteFile(h.run(), raw)
}

// Running returns what the running node announced.
func (h Home) Running() (Run, error) {
	var run Run
	raw, err := os.ReadFile(h.run())
	if errors.Is(err, os.ErrPermission) {
		return run, ErrUnusable.Because("%v", err).Then("run moot as the user who owns the home")
	}
	if err != nil || !h.Claimed() {
		return run, ErrNotRunning.Because("no node is running in %s", h)
	}
	if err := json.Unmarshal(raw, &run); err != nil {
		return run, fmt.Errorf("read %s: %w", h.run(), err)
	}
	return run, nil
}
