package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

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
	read(s, api.ListOwnOffers, func(tx *store.Tx, _ none) (api.OwnOffers, error) {
		own, err := offers.OwnOffers(tx)
		return api.OwnOffers{Offers: own}, err
	})
	forward(s.mux, api.PublishOffer, s.publishOffer)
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

func (s server) publishOffer(ctx context.Context, offer api.NewOffer) (catalog.Listing, error) {
	s.Federation.Directory.Refresh(ctx) // a keeper may just have added the topic
	var last catalog.OwnOffer
	terms, err := store.Read(s.DB, func(tx *store.Tx) (catalog.Terms, error) {
		own, err := s.Federation.Catalog.OwnOffers(tx)
		if err != nil {
			return catalog.Terms{}, err
		}
		if i := slices.IndexFunc(own, func(o catalog.OwnOffer) bool { return o.Agent == string(offer.Agent) }); i >= 0 {
			last = own[i]
		}
		return s.terms(tx, offer, last)
	})
	if err != nil {
		return catalog.Listing{}, err
	}
	if err := s.Agents.Qualify(ctx, offer.Agent); err != nil {
		return catalog.Listing{}, err
	}
	listing, err := s.Federation.Catalog.Publish(ctx, terms, offer.Lift...)
	if err != nil {
		return listing, err
	}
	listing.Notice, err = store.Write(s.DB, func(tx *store.Tx) (string, error) { return s.Agents.OfferNotice(tx, offer.Agent) })
	if last.Withdrawn && last.Participant == listing.Participant && !offer.Resume {
		listing.Notice = strings.TrimSpace(widened(last, listing.Terms) + listing.Notice)
	}
	return listing, err
}

// widened says what a withdrawn offer held back that its successor does not.
func widened(was catalog.OwnOffer, now catalog.Terms) (notice string) {
	if len(was.To) > 0 && len(now.To) == 0 {
		notice = "The offer that you withdrew was only for " + strings.Join(was.Audience, ", ") + "; this one is for every member. "
	}
	if (was.Review || was.Manual) && !now.Review && !now.Manual {
		notice += "Turns waited for you under the offer that you withdrew; now they do not. "
	}
	return notice
}

// isDisabled reports whether an agent, or the one that it draws on, has been disabled.
func (s server) isDisabled(tx *store.Tx, name agent.Name) (bool, error) {
	a, err := s.Agents.Get(tx, name)
	if err == nil && a.State == agent.Running && a.Profile.Parent != "" {
		return s.isDisabled(tx, a.Profile.Parent)
	}
	return a.State == agent.Suspended, err
}

// alignOffers ends the offers of a stopped agent and its children, and marks whether others are
// disabled. It follows the agent's own transaction, since nothing may keep an owner from halting one.
func (s server) alignOffers(ctx context.Context, changed agent.Agent) error {
	children, err := store.Read(s.DB, func(tx *store.Tx) ([]agent.Agent, error) { return s.Agents.Children(tx, changed.Profile.Name) })
	if err != nil {
		return err
	}
	var first error
	for _, a := range append([]agent.Agent{changed}, children...) {
		if name := a.Profile.Name; a.State == agent.Stopped {
			_, err = s.Federation.Catalog.Withdraw(ctx, string(name), "")
		} else {
			err = s.Federation.Catalog.MarkDisabled(ctx, string(name), func(tx *store.Tx) (bool, error) { return s.isDisabled(tx, name) })
		}
		if first == nil && err != nil && !errors.Is(err, catalog.ErrNoOffer) {
			failed := refusal.From(refusal.Catalog, err)
			first = failed.Because("agent %s is %s, but other members have not been told of %s: %s", changed.Profile.Name, changed.State, a.Profile.Name, failed.Message)
		}
	}
	return first
}

// terms turns the names in an offer into keys, and takes what it leaves unsaid from the last one.
func (s server) terms(tx *store.Tx, offer api.NewOffer, last catalog.OwnOffer) (catalog.Terms, error) {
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
	if a.State == agent.Stopped {
		return catalog.Terms{}, agent.ErrStopped.Because("agent %s is stopped, and cannot be offered", offer.Agent)
	}
	earlier := last.Terms
	if last.Withdrawn && (!offer.Resume || last.Participant != a.Participant) {
		earlier = catalog.Terms{}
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
	// Publish adds to an offer that stands. Its restrictions must hold even if it is withdrawn meanwhile.
	if !last.Withdrawn {
		earlier.Topics = nil
	}
	terms = terms.OnTopOf(earlier, offer.Lift)
	terms.Disabled, err = s.isDisabled(tx, offer.Agent)
	return terms, err
}
