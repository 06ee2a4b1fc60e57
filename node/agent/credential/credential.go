// Package credential keeps providers' API keys, one private file each. They
// stay out of the database, so that removing a key leaves no old version of it,
// and no record, trace or export can hold one.
package credential

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"moot/internal/home"
	"moot/internal/refusal"
)

// Refusals of the store. None repeats its input, which may be a misplaced key.
var (
	ErrName = refusal.New(refusal.Agent, refusal.Invalid, "bad-credential-name",
		"that is not the name of a stored key", "give a name such as anthropic, not the key itself; `moot connect keys` lists them")
	ErrKey = refusal.New(refusal.Agent, refusal.Invalid, "bad-key",
		"that is not an API key", "give the key alone: one word of up to 4096 printable characters")
	ErrUnknown = refusal.New(refusal.Agent, refusal.NotFound, "unknown-credential",
		"no key of that name is stored", "see `moot connect keys`; `moot connect anthropic` or `moot connect openai` stores one")
)

// MaxKey is the longest key, in bytes.
const MaxKey = 4096

var (
	namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,31}$`) // takes every name of an agent
	keyPattern  = regexp.MustCompile(`^[!-~]+$`)                    // safe in a header
)

// A Store is a directory of keys.
type Store struct{ dir string }

// In returns the store of a home.
func In(h home.Home) Store { return Store{h.Path("credentials")} }

func (s Store) path(name string) (string, error) {
	if !namePattern.MatchString(name) {
		return "", ErrName
	}
	return filepath.Join(s.dir, name), nil
}

// Put stores a key, in place of any other of that name.
func (s Store) Put(name, key string) error {
	path, err := s.path(name)
	if err != nil {
		return err
	}
	if key = strings.TrimSpace(key); len(key) > MaxKey || !keyPattern.MatchString(key) {
		return ErrKey
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	return home.WriteFile(path, []byte(key))
}

// Get returns a key.
func (s Store) Get(name string) (string, error) {
	path, err := s.path(name)
	if err != nil {
		return "", err
	}
	key, err := os.ReadFile(path)
	return strings.TrimSpace(string(key)), unknownIfMissing(err)
}

// Remove deletes a key.
func (s Store) Remove(name string) error {
	path, err := s.path(name)
	if err != nil {
		return err
	}
	return unknownIfMissing(os.Remove(path))
}

// Names lists the stored keys.
func (s Store) Names() ([]string, error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if namePattern.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func unknownIfMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return ErrUnknown
	}
	return err
}
