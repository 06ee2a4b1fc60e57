package catalog

import (
	"moot/internal/store"
)

// Restored withdraws the offers that a node restored from a backup cannot stand
// by: those of agents that it no longer has, and those that have run out. Had
// one of these stood, it would have been renewed; its withdrawal may be forgotten.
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
		}
		if err != nil {
			return err
		}
	}
	return nil
}
