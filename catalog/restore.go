package catalog

import (
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/seeddir"
)

// Restored withdraws the offers that a node restored from a backup cannot stand
// by: those of agents that it no longer has, and those that have run out. Had
// one of these stood, it would have been renewed; its withdrawal may be forgotten.
// The rest are sent again as they are, since the outbox that had them for some directory is lost.
func (c *Catalog) Restored(tx *store.Tx, has func(Terms) (bool, error)) error {
	own, err := c.offers.Of(tx, c.self)
	if err != nil {
		return err
	}
	for _, offer := range own {
		o, terms := offer.Value, offer.Value.listing().Terms
		stands, err := has(terms)
		if err == nil && o.Status == statusActive && (!stands || !c.now().Before(o.Expires)) {
			_, _, err = c.revise(tx, o, terms, statusWithdrawn)
		} else if err == nil {
			_, err = c.directory.Publish(tx, seeddir.Pack(offer))
			err = refusal.UnlessFinal(err) // it rests on what is gone, and Renew replaces it
		}
		if err != nil {
			return err
		}
	}
	return nil
}
