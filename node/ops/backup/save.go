package backup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"moot/attestation"
	"moot/internal/config"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent/credential"
)

// Refusals to take a backup.
var (
	ErrNoNode = refusal.New(refusal.Node, refusal.NotFound, "no-node",
		"the home holds no node", "check --home and MOOT_HOME")
	ErrTaken = refusal.New(refusal.Node, refusal.Conflict, "file-exists",
		"the file exists, and is not a backup of this node under this passphrase", "choose another name, or remove the file")
	ErrUnwritable = refusal.New(refusal.Node, refusal.Invalid, "cannot-write",
		"the backup cannot be written", "check the path, its permissions and the free space there")
)

// The entries of a home that a backup holds. The rest is made anew.
const (
	identityFile   = "identity.json"
	configFile     = "config.toml"
	credentialsDir = "credentials"
	storeDir       = "store"
)

// CheckNode refuses a home that has nothing to back up.
func CheckNode(h home.Home) error {
	for _, name := range []string{identityFile, storeDir} {
		if _, err := os.Stat(h.Path(name)); errors.Is(err, fs.ErrNotExist) {
			return ErrNoNode.Because("%s holds no node", h)
		} else if err != nil {
			return home.ErrUnusable.Because("%v", err)
		}
	}
	return nil
}

// Save writes a backup of the node in h, running or not. The file appears whole
// or not at all, and replaces only a backup that key opens, of the same node.
func Save(ctx context.Context, h home.Home, running Dump, path string, key Key, now attestation.Clock) (Summary, error) {
	if err := CheckNode(h); err != nil {
		return Summary{}, err
	}
	m, err := describe(h)
	if err != nil {
		return Summary{}, err
	}
	if err := checkReplaceable(path, key, m.Node); err != nil {
		return Summary{}, err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return Summary{}, unwritable(path, err)
	}
	defer func() { _ = file.Cleanup() }()
	err = snapshot(ctx, h, running, func(format int, rows store.Rows) error {
		m.Format, m.Taken = format, now().UTC().Truncate(time.Second)
		return write(file, key, m, whileAlive(ctx, rows))
	})
	if err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == file.Name() {
		err = unwritable(path, failed)
	}
	if err == nil {
		_ = remember(h, m.Summary) // a home on a full disk has its backup all the same
	}
	return m.Summary, err
}

func unwritable(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return ErrUnwritable.Because("cannot write %s: %v", path, err)
}

func whileAlive(ctx context.Context, rows store.Rows) store.Rows {
	return func(visit func([]store.Row) error) error {
		return rows(func(batch []store.Row) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(batch)
		})
	}
}

// describe reads the home's files. Providers' keys never pass through the API.
func describe(h home.Home) (m manifest, err error) {
	m.Schema, m.Credentials = schema, map[string]string{}
	identity, err := h.Identity()
	if err != nil {
		return m, err
	}
	m.Node = identity.Node.Node()
	if m.Identity, err = json.Marshal(identity); err != nil {
		return m, err
	}
	if m.Config, err = os.ReadFile(h.Config()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	// A mistake in the config is no reason to go without a backup.
	settings, _ := config.Load(h.Config())
	m.Name = settings.Name
	keys := credential.In(h)
	names, err := keys.Names()
	for i := 0; err == nil && i < len(names); i++ {
		m.Credentials[names[i]], err = keys.Get(names[i])
	}
	return m, err
}

func checkReplaceable(path string, key Key, node attestation.NodeID) error {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return nil // if the path is at fault, writing says how
	}
	taken := ErrTaken.Because("%s exists, and is not a backup of this node under this passphrase", path)
	if !info.Mode().IsRegular() {
		return taken.Because("%s exists, and is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return taken
	}
	defer file.Close()
	if earlier, err := open(file, key); err != nil || earlier.Node != node {
		return taken
	}
	return nil
}

// A Dump gives use the store of a running node.
type Dump func(ctx context.Context, use func(format int, rows store.Rows) error) error

// snapshot gives use the store: through its node, or directly if none runs.
func snapshot(ctx context.Context, h home.Home, running Dump, use func(format int, rows store.Rows) error) error {
	if _, err := h.Running(); errors.Is(err, home.ErrNotRunning) {
		release, err := h.Claim(ctx)
		if errors.Is(err, home.ErrRunning) {
			return home.ErrRunning.Because("the node is starting or stopping").Then("try again in a moment")
		} else if err != nil {
			return err
		}
		return errors.Join(store.Inspect(h.Path(storeDir), use), release())
	}
	return running(ctx, use)
}
