package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent/credential"
	"moot/node/ops/recovery"
)

// ErrOccupied refuses to restore over a node.
var ErrOccupied = refusal.New(refusal.Node, refusal.Conflict, "home-in-use",
	"the home already holds a node's data", "restore into a new directory with --home, or move this one aside")

// A restore is built in one directory of the home and renamed to another when
// it is whole. From then on it only remains to move its entries up.
const (
	buildingDir = "restoring"
	builtDir    = "restored"
)

var entries = []string{storeDir, credentialsDir, configFile, identityFile}

// CheckVacant refuses a home that holds anything that a restore would write.
func CheckVacant(h home.Home) error {
	for _, name := range append(entries, builtDir) {
		if _, err := os.Lstat(h.Path(name)); err == nil {
			return ErrOccupied.Because("%s already holds %s", h, name)
		}
	}
	return nil
}

// Restore makes h the home of the node in a backup. The node recovers from its
// peers when it starts. A restore that fails leaves nothing behind.
func Restore(ctx context.Context, h home.Home, from io.Reader, key Key) (_ Summary, err error) {
	if err := CheckVacant(h); err != nil {
		return Summary{}, err
	}
	a, err := open(from, key)
	if err != nil {
		return Summary{}, err
	}
	_, absent := os.Lstat(string(h))
	if err := h.Create(); err != nil {
		return Summary{}, err
	}
	release, err := h.Claim(ctx)
	if err != nil {
		return Summary{}, err
	}
	defer func() {
		if err != nil && absent != nil {
			// Neither call removes anything that holds data.
			_, _ = os.Remove(h.Path("node.lock")), os.Remove(string(h))
		}
		err = errors.Join(err, release())
	}()
	// Again, as a node may have come and gone while the passphrase was tried.
	if err := errors.Join(CheckVacant(h), os.RemoveAll(h.Path(buildingDir))); err != nil {
		return Summary{}, err
	}
	defer os.RemoveAll(h.Path(buildingDir))
	if err := a.unpack(ctx, home.Home(h.Path(buildingDir))); err != nil {
		return Summary{}, err
	}
	if err := store.Move(h.Path(buildingDir), h.Path(builtDir)); err != nil {
		return Summary{}, err
	}
	return a.Summary, Complete(h)
}

func (a *archive) unpack(ctx context.Context, h home.Home) error {
	var identity attestation.Identity
	if json.Unmarshal(a.Identity, &identity) != nil || identity.Node == nil || identity.Owner == nil || identity.Nym == nil || identity.Node.Node() != a.Node {
		return ErrDamaged.Because("the backup does not hold its node's keys")
	}
	if err := h.Create(); err != nil {
		return err
	}
	for name, key := range a.Credentials {
		if err := credential.In(h).Put(name, key); refusal.Final(err) {
			return ErrDamaged.Because("the backup holds an API key that moot cannot have stored")
		} else if err != nil {
			return err
		}
	}
	if err := errors.Join(home.WriteFile(h.Path(identityFile), a.Identity), home.WriteFile(h.Config(), a.Config), remember(h, a.Summary)); err != nil {
		return err
	}
	if err := store.Load(h.Path(storeDir), a.Format, whileAlive(ctx, a.rows)); errors.Is(err, store.ErrFormat) {
		return ErrDamaged.Because("the backup does not hold a store: %s", refusal.From(refusal.Store, err).Message)
	} else if err != nil {
		return err
	}
	db, err := store.Open(h.Path(storeDir))
	if err != nil {
		return err
	}
	if err = recovery.Mark(ctx, db, a.Taken); refusal.Final(err) {
		err = ErrDamaged.Because("the backup's store is not a node's")
	}
	return errors.Join(err, db.Close())
}

// Complete finishes a restore that was whole when its process ended. A node
// calls it before it reads its home, or it could start with half of one.
func Complete(h home.Home) error {
	if _, err := os.Lstat(h.Path(builtDir)); err != nil {
		return nil
	}
	for _, name := range append(entries, lastFile) {
		if err := store.Move(h.Path(builtDir, name), h.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return home.ErrUnusable.Because("cannot finish the restore: %v", err)
		}
	}
	return os.RemoveAll(h.Path(builtDir))
}
