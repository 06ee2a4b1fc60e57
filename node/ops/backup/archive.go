// Package backup writes a home to one encrypted file, and makes a home of such
// a file again.
//
// The file is an age file. Inside is a sequence of CBOR items, so that neither
// end holds more than one at a time:
//
//	manifest   whose it is, the store's format, and the home's few small files
//	[]Row …    the store at one moment, a batch to an item
//
// age authenticates every part and the end, so a file that was cut or changed
// does not decrypt. What does decrypt is still checked: it names no paths.
package backup

import (
	"errors"
	"io"
	"runtime/debug"
	"time"

	"filippo.io/age"
	"github.com/fxamacker/cbor/v2"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
)

// Refusals of a backup file.
var (
	ErrPassphrase = refusal.New(refusal.Node, refusal.Denied, "wrong-passphrase",
		"the passphrase does not open the backup", "give the passphrase that the backup was made with")
	ErrNotBackup = refusal.New(refusal.Node, refusal.Invalid, "not-a-backup",
		"the file is not a backup of a moot node", "give a file that `moot backup` wrote")
	ErrDamaged = refusal.New(refusal.Node, refusal.Invalid, "backup-damaged",
		"the backup is cut short or damaged", "copy it again from where it is kept, or use an earlier one")
)

const schema = "moot-backup.v1"

// maxItem bounds an item of the file. A batch is far smaller, unless it is one
// row, and no row is longer than the store's value log.
const maxItem = 32 << 20

// A Summary says what a backup is of.
type Summary struct {
	Name   string             `json:"name"`
	Node   attestation.NodeID `json:"node"`
	Taken  time.Time          `json:"taken"`
	Format int                `json:"format"` // of the store
}

type manifest struct {
	Schema string `json:"schema"`
	Summary
	Identity    []byte            `json:"identity"`
	Config      []byte            `json:"config"`
	Credentials map[string]string `json:"credentials"`
}

// workFactor is age's default for scrypt, which takes 256 MiB. A file that asks
// for more is refused, since it could ask for all the machine's memory.
const workFactor = 18

// A Key locks and unlocks backups.
type Key struct {
	Lock   age.Recipient
	Unlock age.Identity
}

// Passphrase returns the key for a passphrase that is not empty.
func Passphrase(words string) (Key, error) {
	lock, err := age.NewScryptRecipient(words)
	if err != nil {
		return Key{}, err
	}
	unlock, err := age.NewScryptIdentity(words)
	if err != nil {
		return Key{}, err
	}
	lock.SetWorkFactor(workFactor)
	unlock.SetMaxWorkFactor(workFactor)
	return Key{lock, unlock}, nil
}

func write(w io.Writer, key Key, m manifest, rows store.Rows) error {
	sealed, err := age.Encrypt(w, key.Lock)
	if err != nil {
		return err
	}
	debug.FreeOSMemory() // scrypt's, or the collector would let as much garbage pile up
	items := cbor.NewEncoder(sealed)
	if err := items.Encode(m); err != nil {
		return err
	}
	if err := rows(func(batch []store.Row) error { return items.Encode(batch) }); err != nil {
		return err
	}
	return sealed.Close()
}

// An archive is a backup being read.
type archive struct {
	manifest
	plain *io.LimitedReader
	items *cbor.Decoder
}

func open(r io.Reader, key Key) (*archive, error) {
	plain, err := age.Decrypt(r, key.Unlock)
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, ErrPassphrase
	} else if err != nil {
		// age's own words would quote the file.
		return nil, ErrNotBackup.Because("the file is not a backup of a moot node, or its beginning is damaged")
	}
	debug.FreeOSMemory() // as in write
	a := &archive{plain: &io.LimitedReader{R: damageReader{plain}}}
	a.items = cbor.NewDecoder(a.plain)
	if err := a.next(&a.manifest); errors.Is(err, errUndecrypted) {
		return nil, ErrDamaged
	} else if err != nil || a.Schema != schema {
		return nil, ErrNotBackup
	}
	return a, nil
}

var errUndecrypted = errors.New("the file does not decrypt to its end")

// A damageReader tells age's errors from those of what is read through it.
type damageReader struct{ io.Reader }

func (r damageReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF { // exactly: only the true end of the file is no damage
		err = errUndecrypted
	}
	return n, err
}

// next reads an item, or gives io.EOF after the last.
func (a *archive) next(item any) error {
	a.plain.N = maxItem
	return a.items.Decode(item)
}

func (a *archive) rows(visit func([]store.Row) error) error {
	for {
		var batch []store.Row
		if err := a.next(&batch); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return ErrDamaged
		}
		if err := visit(batch); err != nil {
			return err
		}
	}
}
