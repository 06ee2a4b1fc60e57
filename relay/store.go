package relay

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"moot/attestation"
	"moot/internal/refusal"
)

// A Store keeps the revocations and the root records that a relay has accepted.
// Add may be called from several goroutines.
type Store interface {
	Load() ([]attestation.Signed[attestation.Revocation], error)
	Add(attestation.Signed[attestation.Revocation]) error
	// Chain is zero while none has been kept.
	Chain() (attestation.Signed[attestation.Chain], error)
	KeepChain(attestation.Signed[attestation.Chain]) error
}

// ErrStore keeps a relay from starting without the bans and keepers that it once knew.
var ErrStore = refusal.New(refusal.Relay, refusal.Internal, "bans-unreadable",
	"the relay's bans or root records cannot be read", "repair or delete the file named; members bring both again when they connect")

// StoreDir is a Store with one file for each revocation and one for the chain, in a
// directory that it creates when needed.
type StoreDir string

const chainFile = "root-chain"

// Load implements Store.
func (dir StoreDir) Load() ([]attestation.Signed[attestation.Revocation], error) {
	entries, err := os.ReadDir(string(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, ErrStore.Because("%v", err)
	}
	var revocations []attestation.Signed[attestation.Revocation]
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue // the chain, or left by an interrupted write
		}
		revocation, err := readRecord[attestation.Revocation](dir, entry.Name())
		if err != nil {
			return nil, err
		}
		revocations = append(revocations, revocation)
	}
	return revocations, nil
}

// Add implements Store.
func (dir StoreDir) Add(revocation attestation.Signed[attestation.Revocation]) error {
	return dir.write(fmt.Sprintf("%x.json", sha256.Sum256(revocation.Raw())), revocation.Raw())
}

// Chain implements Store.
func (dir StoreDir) Chain() (none attestation.Signed[attestation.Chain], _ error) {
	if _, err := os.Stat(filepath.Join(string(dir), chainFile)); errors.Is(err, fs.ErrNotExist) {
		return none, nil
	}
	return readRecord[attestation.Chain](dir, chainFile)
}

// KeepChain implements Store.
func (dir StoreDir) KeepChain(chain attestation.Signed[attestation.Chain]) error {
	return dir.write(chainFile, chain.Raw())
}

func readRecord[T attestation.Record](dir StoreDir, name string) (record attestation.Signed[T], _ error) {
	path := filepath.Join(string(dir), name)
	raw, err := os.ReadFile(path)
	if err != nil {
		return record, ErrStore.Because("%v", err)
	}
	if record, err = attestation.Parse[T](raw); err != nil {
		return record, ErrStore.Because("%s: %v", path, err)
	}
	return record, nil
}

func (dir StoreDir) write(name string, content []byte) error {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(string(dir), name), content, 0o600, renameio.WithTempDir(string(dir)))
}
