package store

import "moot/internal/refusal"

// Format is the version of the layout of keys and values.
const Format = 1

// ErrNewer refuses a store that this moot cannot read.
var ErrNewer = refusal.New(refusal.Store, refusal.Conflict, "newer-format",
	"the store was written by a newer moot", "upgrade moot")

var formats = NewTable[string, int]("format")

func checkFormat(tx *Tx) error {
	found, ok, err := formats.Get(tx, "store")
	switch {
	case err != nil:
		return err
	case !ok:
		tx.Urgent()
		return formats.Put(tx, "store", Format)
	case found > Format:
		return ErrNewer.Because("the store has format %d and this moot reads up to %d", found, Format)
	}
	return nil
}
