package seeddir

import (
	"moot/attestation"
	"moot/internal/store"
)

// SpendRecords leaves a member about so many records of its burst.
func (d *Directory) SpendRecords(tx *store.Tx, author attestation.NodeID, left int) error {
	_, err := recordMeter.Spend(tx, author, recordBurst-left, d.now())
	return err
}
