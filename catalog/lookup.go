package catalog

import (
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/seeddir"
)

// active returns an offer's listing if neither it nor its provider's passport has ended.
func (c *Catalog) active(tx *store.Tx, o Offer) (Listing, bool, error) {
	now, l := c.now(), o.listing()
	if o.Status == statusWithdrawn || attestation.CheckLifetime("offer", o.Published, o.Expires, now) != nil {
		return Listing{}, false, nil
	}
	passport, found, err := c.directory.Passport(tx, l.Node, attestation.CapabilityProvider)
	if !found || passport.Value.CheckLifetime(now) != nil {
		return Listing{}, false, err
	}
	l.Provider = passport.Value.Scope.Name
	return l, true, nil
}

// Own returns the active offer of one of this node's agents.
func (c *Catalog) Own(tx *store.Tx, agent string) (Listing, bool, error) {
	return c.Offered(tx, c.self, agent)
}

// Offered returns the active offer of a node's agent.
func (c *Catalog) Offered(tx *store.Tx, node attestation.NodeID, agent string) (Listing, bool, error) {
	offer, found, err := c.offers.Get(tx, node, agent)
	if !found {
		return Listing{}, false, err
	}
	return c.active(tx, offer.Value)
}

// Lookup returns up to limit active offers that are open to this node, cheapest
// first: those on term, or else those on its nearest ancestor that has any.
func (c *Catalog) Lookup(tx *store.Tx, term Term, limit int) ([]Listing, error) {
	taxonomy, err := c.taxonomy(tx)
	if err != nil {
		return nil, err
	}
	if err := taxonomy.check(term); err != nil || limit <= 0 {
		return nil, err
	}
	var listings []Listing
	for _, term := range taxonomy.parents.path(term) {
		if err := c.find(tx, byTopic(term), func(l Listing) bool {
			listings = append(listings, l)
			return len(listings) < limit
		}); err != nil || len(listings) > 0 {
			return listings, err
		}
	}
	return nil, nil
}

// List returns the active offers on term, or all if it is "", by provider and agent.
func (c *Catalog) List(tx *store.Tx, term Term) ([]Listing, error) {
	taxonomy, err := c.taxonomy(tx)
	if err == nil && term != "" {
		err = taxonomy.check(term)
	}
	if err != nil {
		return nil, err
	}
	var listings []Listing
	err = c.find(tx, "all ", func(l Listing) bool {
		if term == "" || slices.Contains(l.Topics, term) {
			listings = append(listings, l)
		}
		return true
	})
	return listings, err
}

// From returns the active offers of the member with a name, if there is one, by
// agent. It reads no others.
func (c *Catalog) From(tx *store.Tx, provider string) ([]Listing, error) {
	member, err := c.directory.Named(tx, provider)
	if errors.Is(err, seeddir.ErrUnknown) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	offers, err := c.offers.Of(tx, member.Node)
	if err != nil {
		return nil, err
	}
	var listings []Listing
	for _, offer := range offers {
		if l, ok, err := c.active(tx, offer.Value); err != nil {
			return nil, err
		} else if ok {
			listings = append(listings, l)
		}
	}
	return listings, nil
}

func (c *Catalog) find(tx *store.Tx, prefix string, visit func(Listing) (more bool)) error {
	return c.offers.Find(tx, prefix, func(offer attestation.Signed[Offer]) (bool, error) {
		l, ok, err := c.active(tx, offer.Value)
		return !ok || visit(l), err
	})
}

// Serves reports whether a listing is on term or on one of its ancestors.
func (c *Catalog) Serves(tx *store.Tx, l Listing, term Term) (bool, error) {
	taxonomy, err := c.taxonomy(tx)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(taxonomy.parents.path(term), func(t Term) bool { return slices.Contains(l.Topics, t) }), nil
}
