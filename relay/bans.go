package relay

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"moot/attestation"
	"moot/internal/refusal"
)

// A BanStore keeps the revocations that a relay has accepted. Add may be called
// from several goroutines.
type BanStore interface {
	Load() ([]attestation.Signed[attestation.Revocation], error)
	Add(attestation.Signed[attestation.Revocation]) error
}

// ErrBanStore keeps a relay from starting without the bans that it once knew.
var ErrBanStore = refusal.New(refusal.Relay, refusal.Internal, "bans-unreadable",
	"the relay's bans cannot be read", "repair or delete the file named; members forward revocations again when they connect")

// BanDir is a BanStore with one file for each revocation, in a directory that
// it creates when needed.
type BanDir string

// Load implements BanStore.
func (dir BanDir) Load() ([]attestation.Signed[attestation.Revocation], error) {
	entries, err := os.ReadDir(string(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, ErrBanStore.Because("%v", err)
	}
	var revocations []attestation.Signed[attestation.Revocation]
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue // left by an interrupted Add
		}
		path := filepath.Join(string(dir), entry.Name())
		raw, err := os.ReadFile(path)
		if err != nil {
			return nil, ErrBanStore.Because("%v", err)
		}
		revocation, err := attestation.Parse[attestation.Revocation](raw)
		if err != nil {
			return nil, ErrBanStore.Because("%s: %v", path, err)
		}
		revocations = append(revocations, revocation)
	}
	return revocations, nil
}

// Add implements BanStore.
func (dir BanDir) Add(revocation attestation.Signed[attestation.Revocation]) error {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	path := filepath.Join(string(dir), fmt.Sprintf("%x.json", sha256.Sum256(revocation.Raw())))
	return renameio.WriteFile(path, revocation.Raw(), 0o600, renameio.WithTempDir(string(dir)))
}

func banOf(r attestation.Revocation) (ban, error) {
	key, err := keyOf(r.Node)
	if r.Issuer == "" {
		return leave(key, r.Passport), err
	}
	return ban{key: key, by: r.Issuer}, err
}

func (s *Server) loadBans() error {
	if s.options.Bans == nil {
		return nil
	}
	revocations, err := s.options.Bans.Load()
	if err != nil {
		return err
	}
	for _, revocation := range revocations {
		b, err := banOf(revocation.Value)
		if err == nil {
			_, _, err = s.roster.ban(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) onRevoke(payload fields, now time.Time) error {
	server := s.server
	if s.standing.Load().at(now) < attestation.Lapsed {
		return ErrStanding
	}
	// Every member repeats every revocation whenever it connects. The key in
	// front spares the relay from parsing the root's bans that it knows.
	if server.roster.banned(payload.key()) {
		return nil
	}
	s.pace()
	revocation, err := attestation.Parse[attestation.Revocation](payload)
	if err != nil {
		return err
	}
	if err := attestation.CheckRevocation(revocation, server.roster.serves()); err != nil {
		return err
	}
	b, err := banOf(revocation.Value)
	if err != nil {
		return err
	}
	added, banned, err := server.roster.ban(b)
	if !added {
		return err
	}
	if banned != nil {
		banned.refuse(attestation.ErrRevoked)
	}
	server.options.Log.Info("relay banned a node", "node", revocation.Value.Node)
	if server.options.Bans != nil {
		if err := server.options.Bans.Add(revocation); err != nil {
			server.options.Log.Error("a ban was not saved, and holds only until the relay restarts", "err", err)
		}
	}
	return nil
}
