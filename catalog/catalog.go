// Package catalog says who offers to work on which topic. It never picks a winner.
//
// The root signs a taxonomy, and each provider one offer per agent. Both are
// records of the Seed Directory, which carries them to every node; this package
// judges them on arrival and indexes the offers by topic and price. A question's
// keywords resolve to a topic, and Lookup turns the topic into candidates.
package catalog

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/seeddir"
)

// Topics, announced on the store's hub when the catalog changes.
const (
	OfferTopic    wake.Topic = "offer"
	TaxonomyTopic wake.Topic = "taxonomy"
)

// Bounds on what one member can make every node store.
const (
	MaxOffers     = 128 // counting those withdrawn, until they expire
	maxOfferBytes = 16 << 10
	offerLifetime = 7 * 24 * time.Hour
)

// ErrOffer refuses an offer that its signer may not make.
var ErrOffer = refusal.New(refusal.Catalog, refusal.Denied, "bad-offer",
	"the offer cannot be admitted", "publish it again with `moot offer publish`")

// Options configures a Catalog.
type Options struct {
	DB        *store.DB
	Directory *seeddir.Directory
	Identity  attestation.Identity
	Now       attestation.Clock
}

// A Catalog reads and writes the taxonomy and the offers in a node's directory.
type Catalog struct {
	db        *store.DB
	directory *seeddir.Directory
	identity  attestation.Identity
	self      attestation.NodeID
	now       attestation.Clock

	taxonomies seeddir.Reader[Taxonomy]
	offers     seeddir.Reader[Offer]
	decoded    atomic.Pointer[decodedTaxonomy] // every offer is judged by it
}

// New adds the catalog's records to the directory. Call it before the link runs.
func New(o Options) *Catalog {
	c := &Catalog{db: o.DB, directory: o.Directory, identity: o.Identity, self: o.Identity.Node.Node(), now: o.Now}
	c.taxonomies = seeddir.Carry(o.Directory, seeddir.Kind[Taxonomy]{Topic: TaxonomyTopic, MaxBytes: 128 << 10, Judge: c.judgeTaxonomy, ByKeeper: seeddir.Always[Taxonomy]})
	c.offers = seeddir.Carry(o.Directory, seeddir.Kind[Offer]{Topic: OfferTopic, MaxBytes: maxOfferBytes, Quota: MaxOffers, Judge: c.judgeOffer})
	return c
}

// Terms are what a provider consents to.
type Terms struct {
	Agent       string                    `json:"agent"`
	Participant attestation.ParticipantID `json:"participant"` // the agent's key
	Topics      []Term                    `json:"topics"`
	Price       int64                     `json:"price"`
	To          []attestation.NodeID      `json:"to,omitzero"` // empty for every member
	Review      bool                      `json:"review"`      // the owner approves each turn
	Manual      bool                      `json:"manual"`      // the owner takes each step, through the API
	ModelClass  string                    `json:"model_class"`
	Raw         string                    `json:"raw,omitzero" doc:"Set if the model is lent to members' gateways too: the route below /v1 that its server speaks best."`
	Disabled    bool                      `json:"disabled,omitzero" doc:"Its owner has disabled the agent, which declines until it is enabled."`
}

// A Listing is an active offer.
type Listing struct {
	Terms
	ID       OfferID            `json:"id"`
	Provider string             `json:"provider"` // the member's name
	Node     attestation.NodeID `json:"node"`
	Expires  time.Time          `json:"expires"`
	// Queued is set by Publish and OwnOffers when no directory has the offer yet.
	Queued bool   `json:"queued,omitzero"`
	Notice string `json:"notice,omitzero" doc:"For the owner who has just published it: that it is wider than the one withdrawn or, once, that the agent's subscription may not allow this."`
}

// OpenTo reports whether the provider consents to serve a node.
func (l Listing) OpenTo(node attestation.NodeID) bool {
	return len(l.To) == 0 || node == l.Node || slices.Contains(l.To, node)
}

func (o Offer) listing() Listing {
	a := o.Annotations
	terms := Terms{a.Agent, a.Participant, o.Topics, o.Price, a.To, a.Review, !o.AutoAccept, o.ModelClass, a.Raw, a.Disabled}
	return Listing{Terms: terms, ID: o.ID, Node: attestation.NodeID(o.Node), Expires: o.Expires}
}

// offerID is derived, so that no member can take the id of another's offer.
func offerID(node attestation.NodeID, agent string) OfferID {
	sum := sha256.Sum256([]byte(string(node) + "/" + agent))
	return OfferID(fmt.Sprintf("offer:%x", sum[:16]))
}

func (c *Catalog) judgeOffer(tx *store.Tx, offer attestation.Signed[Offer]) (seeddir.Claim, error) {
	o, l := offer.Value, offer.Value.listing()
	member, err := c.directory.Member(tx, l.Node)
	if err != nil {
		return seeddir.Claim{}, err
	}
	taxonomy, err := c.taxonomy(tx)
	if err != nil {
		return seeddir.Claim{}, err
	}
	if err := checkOffer(o, member, taxonomy); err != nil {
		return seeddir.Claim{}, err
	}
	claim := seeddir.Claim{Node: l.Node, Key: l.Agent, Version: o.Sequence, Forget: o.Expires, Needs: []seeddir.Ref{
		c.directory.PassportRef(l.Node, attestation.CapabilityMember),
		c.directory.PassportRef(l.Node, attestation.CapabilityProvider),
		c.taxonomies.Ref("", ""),
	}}
	if o.Status == statusWithdrawn {
		return claim, nil
	}
	if l.Node == c.self {
		claim.Forget = time.Time{} // consent outlasts a sleep; Renew picks it up
	}
	claim.Index = []string{"all " + member.Name + " " + l.Agent}
	if l.OpenTo(c.self) {
		for _, term := range l.Topics {
			claim.Index = append(claim.Index, fmt.Sprintf("%s%016x", byTopic(term), l.Price))
		}
	}
	return claim, nil
}

func byTopic(term Term) string { return "topic " + string(term) + " " }

func checkOffer(o Offer, member seeddir.Member, taxonomy *decodedTaxonomy) error {
	a := o.Annotations
	switch {
	case o.Provider != string(member.Owner):
		return ErrOffer.Because("the offer was not signed by the owner of %s", member.Name)
	case member.Provider.IsZero() || a.Passport != member.Provider.Value.ID:
		return ErrOffer.Because("the offer does not rest on the %s passport of %s", attestation.CapabilityProvider, member.Name)
	case o.Service != serviceType || o.Currency != Currency:
		return ErrOffer.Because("the offer is not of a %s priced in %s", serviceType, Currency)
	case a.Agent == "" || a.Participant == "" || o.ID != offerID(member.Node, a.Agent):
		return ErrOffer.Because("the offer does not name the agent that its id stands for")
	case o.Expires.Sub(o.Published) > attestation.PassportLifetime:
		return ErrOffer.Because("the offer would outlast a passport")
	case !taxonomy.covers(o.Taxonomy):
		return ErrOffer.Because("the offer is made under a taxonomy that this federation does not trust")
	}
	return taxonomy.check(o.Topics...)
}
