package catalog

import (
	"moot/attestation"
	"moot/internal/store"
)

// OfferIDOf lets tests make offers in other nodes' names.
var OfferIDOf = offerID

// Stored returns the record behind one of the node's own listings.
func (c *Catalog) Stored(agent string) (attestation.Signed[Offer], error) {
	return store.Read(c.db, func(tx *store.Tx) (attestation.Signed[Offer], error) {
		offer, _, err := c.offers.Get(tx, c.self, agent)
		return offer, err
	})
}
