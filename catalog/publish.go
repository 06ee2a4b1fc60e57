package catalog

import (
	"cmp"
	"context"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/seeddir"
)

// ErrNoOffer refuses to withdraw what is not on offer.
var ErrNoOffer = refusal.New(refusal.Catalog, refusal.NotFound, "no-offer",
	"the agent has no such offer", "see `moot offer list`")

// ErrRawUnseen refuses terms that contradict each other.
var ErrRawUnseen = refusal.New(refusal.Catalog, refusal.Conflict, "raw-unreviewed",
	"a raw call waits for nobody, so an offer cannot be both raw and reviewed or manual", "do not lend its model (--raw=false), or drop the other term (--lift review,manual)")

// What an offer says of its capacity. The agent's budget is what binds.
const (
	maxSeconds = 600
	maxDepth   = 256
)

// A Restriction is a term that narrows an offer.
type Restriction string

// The restrictions.
const (
	Audience Restriction = "to"
	Review   Restriction = "review"
	Manual   Restriction = "manual"
)

// Publish adds topics to an agent's one offer, or General if it would have
// none, and sets its price and Raw. To, Review and Manual are kept unless given anew or
// lifted, so that adding a topic never widens consent; withdrawing the offer lifts them all.
//
// It returns once a directory has the offer, or with Queued set.
func (c *Catalog) Publish(ctx context.Context, terms Terms, lift ...Restriction) (Listing, error) {
	var listing Listing
	batch, err := store.Write(c.db, func(tx *store.Tx) (seeddir.Batch, error) {
		last, found, err := c.offers.Get(tx, c.self, terms.Agent)
		if err != nil {
			return seeddir.Batch{}, err
		}
		if found && last.Value.Status != statusWithdrawn {
			terms = terms.OnTopOf(last.Value.listing().Terms, lift)
		}
		if terms.Raw != "" && (terms.Review || terms.Manual) {
			return seeddir.Batch{}, ErrRawUnseen
		}
		if len(terms.Topics) == 0 {
			terms.Topics = []Term{General}
		}
		batch, revised, err := c.revise(tx, last.Value, terms, statusActive)
		listing = revised
		return batch, err
	})
	if err != nil {
		return Listing{}, err
	}
	held, err := c.directory.Deliver(ctx, batch)
	listing.Queued = !held
	return listing, err
}

// OnTopOf returns the terms with the topics of earlier ones, and with their restrictions but for those lifted.
func (t Terms) OnTopOf(earlier Terms, lift []Restriction) Terms {
	t.Topics = slices.Concat(earlier.Topics, t.Topics)
	t.Review = t.Review || earlier.Review && !slices.Contains(lift, Review)
	t.Manual = t.Manual || earlier.Manual && !slices.Contains(lift, Manual)
	if len(t.To) == 0 && !slices.Contains(lift, Audience) {
		t.To = earlier.To
	}
	return t
}

// Withdraw takes one topic off an agent's offer, or all of them if topic is "".
// It returns once a directory has heard, or reports that the news is queued.
// Either way this node stops serving at once.
func (c *Catalog) Withdraw(ctx context.Context, agent string, topic Term) (queued bool, err error) {
	return c.amend(ctx, agent, func(_ *store.Tx, terms *Terms) (bool, error) {
		if topic != "" && !slices.Contains(terms.Topics, topic) {
			return false, ErrNoOffer.Because("agent %.64q is not offered on %.64q", agent, topic)
		}
		if topic == "" || len(terms.Topics) == 1 {
			return false, nil
		}
		terms.Topics = slices.DeleteFunc(terms.Topics, func(t Term) bool { return t == topic })
		return true, nil
	})
}

// MarkDisabled has an agent's offer say whether the agent is disabled. It asks
// that in the transaction that revises the offer, so the last mark is the true one.
func (c *Catalog) MarkDisabled(ctx context.Context, agent string, disabled func(*store.Tx) (bool, error)) error {
	_, err := c.amend(ctx, agent, func(tx *store.Tx, terms *Terms) (_ bool, err error) {
		terms.Disabled, err = disabled(tx)
		return true, err
	})
	return err
}

// amend publishes an active offer as edit leaves it, or withdraws it.
func (c *Catalog) amend(ctx context.Context, agent string, edit func(*store.Tx, *Terms) (stands bool, err error)) (queued bool, err error) {
	batch, err := store.Write(c.db, func(tx *store.Tx) (batch seeddir.Batch, err error) {
		last, found, err := c.offers.Get(tx, c.self, agent)
		if err != nil {
			return batch, err
		}
		if !found || last.Value.Status == statusWithdrawn {
			return batch, ErrNoOffer.Because("agent %.64q has no offer", agent)
		}
		terms, status := last.Value.listing().Terms, statusWithdrawn
		if stands, err := edit(tx, &terms); err != nil {
			return batch, err
		} else if stands {
			status = statusActive
		}
		batch, _, err = c.revise(tx, last.Value, terms, status)
		return batch, err
	})
	if err != nil {
		return false, err
	}
	held, err := c.directory.Deliver(ctx, batch)
	return !held, err
}

// Renew republishes this node's offers that are due, each in a transaction of its own.
func (c *Catalog) Renew() error {
	due := func(o Offer) bool { return o.Status == statusActive && seeddir.Due(o.Published, o.Expires, c.now()) }
	own, err := store.Read(c.db, func(tx *store.Tx) ([]attestation.Signed[Offer], error) { return c.offers.Of(tx, c.self) })
	for i := 0; err == nil && i < len(own); i++ {
		if !due(own[i].Value) {
			continue
		}
		err = c.db.Update(func(tx *store.Tx) error {
			last, _, err := c.offers.Get(tx, c.self, own[i].Value.Annotations.Agent)
			if due(last.Value) { // it may have been withdrawn since the search
				_, _, err = c.revise(tx, last.Value, last.Value.listing().Terms, statusActive)
			}
			return err
		})
	}
	return err
}

// revise signs and publishes the revision that follows last, which may be zero.
func (c *Catalog) revise(tx *store.Tx, last Offer, terms Terms, status string) (seeddir.Batch, Listing, error) {
	self, err := c.directory.Member(tx, c.self)
	if err != nil {
		return seeddir.Batch{}, Listing{}, err
	}
	taxonomy, err := c.taxonomy(tx)
	if err == nil {
		err = taxonomy.check(terms.Topics...)
	}
	if err != nil {
		return seeddir.Batch{}, Listing{}, err
	}
	now := c.now()
	offer, err := attestation.Sign(c.identity.Owner, Offer{
		Version: 1, ID: offerID(c.self, terms.Agent), Status: status, Sequence: seeddir.NextVersion(last.Sequence, now),
		Created: cmp.Or(last.Created, now), Published: now, Expires: now.Add(offerLifetime),
		Node: string(c.self), Provider: string(self.Owner),
		Service: serviceType, Description: "Agent " + terms.Agent + " takes part in rounds.",
		Price: terms.Price, Currency: Currency, Unit: "round", UnitKind: "per-task", Confirmation: "self-confirmed",
		MaxSeconds: maxSeconds, MaxDepth: maxDepth, AutoAccept: !terms.Manual, Hybrid: terms.Review,
		Topics:   slices.Compact(slices.Sorted(slices.Values(terms.Topics))),
		Taxonomy: taxonomy.Value.Digest, TaxonomyIssuer: string(taxonomy.Value.Issuer), ModelClass: cmp.Or(terms.ModelClass, "local-llm"),
		Annotations: Annotations{
			Agent: terms.Agent, Participant: terms.Participant, Review: terms.Review, Raw: terms.Raw, Disabled: terms.Disabled,
			To: slices.Compact(slices.Sorted(slices.Values(terms.To))), Passport: self.Provider.Value.ID,
		},
	})
	if err != nil {
		return seeddir.Batch{}, Listing{}, err
	}
	listing := offer.Value.listing()
	listing.Provider = self.Name
	batch, err := c.directory.Publish(tx, seeddir.Pack(offer))
	return batch, listing, err
}
