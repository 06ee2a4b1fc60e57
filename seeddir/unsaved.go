package seeddir

import (
	"context"

	"moot/attestation"
	"moot/internal/store"
)

// A ban must not wait for disk space. It may use the store's reserve, and when
// even that is gone it holds from memory until it can be stored. A restart
// meanwhile loses nothing: whoever sent it was refused, and sends it again.

type ban = attestation.Signed[attestation.Revocation]

func (d *Directory) storedRevocation(tx *store.Tx, revocation ban) error {
	tx.Urgent()
	if revocation.Value.SignedBy == "issuer" {
		tx.OnFull(func() {
			if _, known := d.unsaved.LoadOrStore(revocation.Value.Node, revocation); !known {
				d.db.Hub.Announce(RevocationTopic)
			}
		})
	}
	return d.forward(tx, revocation)
}

func (d *Directory) unsavedBans() (bans []ban) {
	for _, held := range d.unsaved.Range {
		bans = append(bans, held.(ban))
	}
	return bans
}

// saveBans stores the bans in memory as soon as there is space.
func (d *Directory) saveBans(ctx context.Context) {
	_ = d.db.Hub.Until(ctx, func() (bool, error) { // it ends with ctx
		for _, b := range d.unsavedBans() {
			if err := d.db.Insist(ctx, d.Putting(Pack(b))); err == nil {
				d.unsaved.Delete(b.Value.Node)
			} else if ctx.Err() == nil {
				d.log.Warn("a ban holds only until the node stops", "node", b.Value.Node, "err", err)
			}
		}
		return false, nil
	}, RevocationTopic)
}

// acceptRevocations gives each revocation among records that the disk had no
// room for a transaction of its own, so that none waits behind the others.
func (d *Directory) acceptRevocations(records []Record) {
	for _, record := range records {
		if record.Schema == d.revocations.schema {
			_ = d.db.Update(d.Putting(record)) // the sender is refused anyway
		}
	}
}
