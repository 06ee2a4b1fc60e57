package catalog

import (
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/seeddir"
)

// An OwnOffer is the last word on one of this node's agents, for its owner.
type OwnOffer struct {
	Listing
	Audience  []string `json:"audience,omitzero" doc:"The names of the only members who may ask."`
	Withdrawn bool     `json:"withdrawn,omitzero" doc:"These were its terms. They are remembered for 7 days."`
}

// OwnOffers returns this node's offers, with those that it has withdrawn. It asks no directory.
func (c *Catalog) OwnOffers(tx *store.Tx) ([]OwnOffer, error) {
	offers, err := c.offers.Of(tx, c.self)
	if err != nil {
		return nil, err
	}
	unheard, err := c.directory.Unheard(tx)
	if err != nil {
		return nil, err
	}
	var all []OwnOffer
	for _, offer := range offers {
		own := OwnOffer{Listing: offer.Value.listing(), Withdrawn: offer.Value.Status == statusWithdrawn}
		own.Queued = unheard(seeddir.Pack(offer))
		if own.Provider, err = c.nameOf(tx, own.Node); err != nil {
			return nil, err
		}
		for _, node := range own.To {
			name, err := c.nameOf(tx, node)
			if err != nil {
				return nil, err
			}
			own.Audience = append(own.Audience, name)
		}
		all = append(all, own)
	}
	return all, nil
}

func (c *Catalog) nameOf(tx *store.Tx, node attestation.NodeID) (string, error) {
	member, err := c.directory.Member(tx, node)
	if refusal.Final(err) {
		return "a former member", nil
	}
	return member.Name, err
}
