package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/round"
	"moot/seeddir"
)

var (
	errTaxonomy = cause(refusal.Catalog, "untrusted-taxonomy", "check this machine's clock, and bring a keeper online so that its taxonomy can be fetched")
	errPassport = cause(refusal.Federation, "provider-passport", "have that member and a keeper online together; the passport then renews by itself")
)

type offerFacts struct {
	now      time.Time
	self     attestation.NodeID
	topic    catalog.Term // "" for any
	taxonomy attestation.Digest
	trusted  bool
	known    bool // the taxonomy has the topic
	members  []seeddir.Member
	offers   []offer
	agents   int // this node's, that are running
}

type offer struct {
	catalog.Listing
	serves  bool             // the topic asked about
	refusal *refusal.Refusal // why an agent of this node would decline now
}

// Offers examines whether anyone would be asked.
func (n Node) Offers() Domain {
	return Examine(func(_ context.Context, req Request) (offerFacts, error) {
		status, err := n.Federation.Status()
		f := offerFacts{now: n.Now(), self: status.Node, topic: req.Topic}
		if err == nil {
			err = n.DB.View(func(tx *store.Tx) error { return errors.Join(n.gatherAgents(tx, &f), n.gatherOffers(tx, &f)) })
		}
		return f, err
	}, offerChecks)
}

func (n Node) gatherAgents(tx *store.Tx, f *offerFacts) error {
	agents, err := n.Agents.List(tx)
	f.agents = len(slices.DeleteFunc(agents, func(a agent.Agent) bool { return a.State != agent.Running }))
	return err
}

func (n Node) gatherOffers(tx *store.Tx, f *offerFacts) (err error) {
	offers := n.Federation.Catalog
	if f.members, err = n.Federation.Directory.Members(tx); err != nil {
		return err
	}
	taxonomy, err := offers.Taxonomy(tx)
	if err != nil {
		return refusal.UnlessFinal(err) // that there is none is a finding
	}
	f.taxonomy, f.known = taxonomy.Value.Digest, taxonomy.Value.Has(f.topic)
	if f.trusted, err = offers.Trusts(tx, f.taxonomy); err != nil {
		return err
	}
	listings, err := offers.List(tx, "")
	if err != nil {
		return err
	}
	for _, listing := range listings {
		o := offer{Listing: listing, serves: f.topic == ""}
		if f.known {
			if o.serves, err = offers.Serves(tx, listing, f.topic); err != nil {
				return err
			}
		}
		if listing.Node == f.self {
			name := agent.Name(listing.Agent)
			if err := cmp.Or(n.Agents.Available(tx, name, ""), n.Agents.Passed(tx, name)); err != nil {
				o.refusal = refusal.From(refusal.Agent, err)
			}
		}
		f.offers = append(f.offers, o)
	}
	return nil
}

var offerChecks = []Check[offerFacts]{
	{"taxonomy", refusal.Catalog, checkTaxonomy},
	{"provider-passports", refusal.Federation, checkProviders},
	{"offers", refusal.Catalog, checkOffers},
	{"own-offers", refusal.Agent, checkOwnOffers},
}

func checkTaxonomy(f offerFacts) []Finding {
	switch {
	case f.taxonomy == "":
		return one(Fail, errTaxonomy.Because("this node holds no taxonomy of the federation"))
	case !f.trusted:
		return one(Fail, errTaxonomy.Because("the taxonomy %s has expired, so providers decline queries that name it", f.taxonomy))
	case f.topic != "" && !f.known:
		return one(Fail, round.ErrUnknownTopic.Because("the federation has no topic %q", f.topic).
			Then("pick one from `moot topic list`, or have a keeper run `moot topic add`"))
	}
	return fine("%s", f.taxonomy)
}

func checkProviders(f offerFacts) []Finding {
	var lapsed []string
	for _, m := range f.members {
		if m.Node != f.self && (m.Provider.IsZero() || m.Provider.Value.CheckLifetime(f.now) != nil) {
			lapsed = append(lapsed, m.Name)
		}
	}
	if len(lapsed) == 0 {
		return nil
	}
	return one(Note, errPassport.Because("without a valid provider's passport, any offers of %s are hidden", some(lapsed)))
}

func checkOffers(f offerFacts) []Finding {
	var open, closed, elsewhere []string
	for _, o := range f.offers {
		switch name := o.Provider + "/" + o.Agent; {
		case o.Node == f.self:
		case o.serves && o.OpenTo(f.self):
			open = append(open, name)
		case o.serves:
			closed = append(closed, name)
		case o.OpenTo(f.self):
			for _, term := range o.Topics {
				elsewhere = append(elsewhere, string(term))
			}
		}
	}
	// Own agents need no offer, and a node that nobody has asked yet is not broken.
	verdict, none := failIf(f.topic != "" && f.agents == 0), round.ErrNoProviders
	slices.Sort(elsewhere)
	switch {
	case f.topic != "" && !f.known:
		return fine("not checked, since the topic is unknown")
	case len(open) > 0:
		return fine("offered to this node: %s", some(open))
	case len(closed) > 0:
		return one(verdict, none.Because("offered only to other members: %s", some(closed)).Then("ask the owner to add this node with `moot offer publish --to`"))
	case len(elsewhere) > 0:
		return one(verdict, none.Because("no member offers the topic %s", f.topic).Then("ask with --topic and one that is offered: %s", some(slices.Compact(elsewhere))))
	case f.agents > 0:
		return fine("no other member offers an agent, so this node's own will answer")
	}
	return one(verdict, none)
}

func checkOwnOffers(f offerFacts) (all []Finding) {
	for _, o := range f.offers {
		if o.refusal != nil {
			all = append(all, found(Note, o.refusal.Because("%s is offered, but declines: %s", o.Agent, o.refusal.Message)))
		}
	}
	return all
}

// some lists the first few names.
func some(names []string) string {
	const most = 8
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and others"
	}
	return strings.Join(names, ", ")
}
