package server

import (
	"cmp"
	"context"

	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/api"
)

func (s server) routeCatalog() {
	offers := s.Federation.Catalog
	handle(s.mux, api.ListOffers, func(ctx context.Context, r request[api.TopicQuery]) (api.Offers, error) {
		s.Federation.Directory.Refresh(ctx)
		listings, err := store.Read(s.DB, func(tx *store.Tx) ([]catalog.Listing, error) { return offers.List(tx, catalog.Term(r.in.Topic)) })
		return api.Offers{Offers: listings}, err
	})
	handle(s.mux, api.PublishOffer, func(ctx context.Context, r request[api.NewOffer]) (catalog.Listing, error) {
		s.Federation.Directory.Refresh(ctx) // the root may just have added the topic
		terms, err := store.Read(s.DB, func(tx *store.Tx) (catalog.Terms, error) { return s.terms(tx, r.in) })
		if err != nil {
			return catalog.Listing{}, err
		}
		if err := s.Agents.Qualify(ctx, r.in.Agent); err != nil {
			return catalog.Listing{}, err
		}
		listing, err := offers.Publish(ctx, terms)
		if err != nil {
			return listing, err
		}
		listing.Notice, err = store.Write(s.DB, func(tx *store.Tx) (string, error) { return s.Agents.OfferNotice(tx, r.in.Agent) })
		return listing, err
	})
	handle(s.mux, api.WithdrawOffer, func(ctx context.Context, r request[api.TopicQuery]) (api.Withdrawal, error) {
		queued, err := offers.Withdraw(ctx, r.arg("agent"), catalog.Term(r.in.Topic))
		return api.Withdrawal{Queued: queued}, err
	})
	handle(s.mux, api.ListTopics, func(ctx context.Context, _ none) (api.Topics, error) {
		s.Federation.Directory.Refresh(ctx)
		return s.topics()
	})
	handle(s.mux, api.AddTopic, func(ctx context.Context, r request[catalog.NewTopic]) (api.Topics, error) {
		if err := offers.AddTopic(ctx, r.in); err != nil {
			return api.Topics{}, err
		}
		return s.topics()
	})
}

func (s server) topics() (api.Topics, error) {
	taxonomy, err := store.Read(s.DB, s.Federation.Catalog.Taxonomy)
	return api.Topics{Digest: taxonomy.Value.Digest, Topics: taxonomy.Value.Topics}, err
}

// terms turns the names in an offer into keys.
func (s server) terms(tx *store.Tx, offer api.NewOffer) (catalog.Terms, error) {
	if offer.Agent == agent.Chair {
		return catalog.Terms{}, agent.ErrBuiltIn.Because("the built-in chair cannot be offered").Then("offer an agent from `moot agent list`")
	}
	a, err := s.Agents.Get(tx, offer.Agent)
	if err != nil {
		return catalog.Terms{}, err
	}
	if a.Borrows != nil {
		return catalog.Terms{}, agent.ErrProfile.Because("%s is a participant in a team, and cannot be offered", offer.Agent).Then("offer an agent from `moot agent list`")
	}
	if err := a.Profile.Speaks(); err != nil {
		return catalog.Terms{}, err
	}
	if a.Profile.Lent() {
		return catalog.Terms{}, agent.ErrProfile.Because("%s runs on %s, which is lent to you alone", offer.Agent, a.Profile.Runtime.Model).Then("ask its owner to offer it to the others")
	}
	earlier, _, err := s.Federation.Catalog.Own(tx, string(offer.Agent))
	if err != nil {
		return catalog.Terms{}, err
	}
	terms := catalog.Terms{Agent: string(offer.Agent), Participant: a.Participant, Price: earlier.Price, Review: offer.Review, Manual: offer.Manual}
	if offer.Price != nil {
		terms.Price = *offer.Price
	}
	if *cmp.Or(offer.Raw, new(earlier.Raw != "")) {
		dialect, err := s.Agents.Dialect(a.Profile)
		if terms.Raw = string(dialect); err != nil {
			return terms, refusal.From(refusal.Agent, err).About("raw")
		}
	}
	for _, topic := range offer.Topics {
		terms.Topics = append(terms.Topics, catalog.Term(topic))
	}
	for _, name := range offer.To {
		member, err := s.Federation.Directory.Named(tx, name)
		if err != nil {
			return terms, refusal.From(refusal.Directory, err).About("to")
		}
		terms.To = append(terms.To, member.Node)
	}
	return terms, nil
}
