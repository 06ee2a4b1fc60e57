package round

import (
	"errors"
	"slices"

	"moot/catalog"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/round/score"
)

// Scores returns the scores, best first, but for those of agents that are known to be gone.
func (s *Requester) Scores() ([]score.Score, error) {
	return store.Read(s.db, func(tx *store.Tx) (scores []score.Score, _ error) {
		rows, err := score.List(tx)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if gone, err := s.finder.gone(tx, row.Speaker); err != nil {
				return nil, err
			} else if !gone {
				scores = append(scores, row.Score)
			}
		}
		return scores, nil
	})
}

// gone reports whether an agent was removed. Of a colleague's, that shows only when another has its name.
func (s finder) gone(tx *store.Tx, sp corpus.Speaker) (bool, error) {
	if sp.Node != s.self {
		offer, found, err := s.federation.Catalog.Offered(tx, sp.Node, sp.Agent)
		return found && offer.Participant != sp.Participant, err
	}
	a, err := s.agents.Get(tx, agent.Name(sp.Agent))
	if errors.Is(err, agent.ErrUnknown) {
		return true, nil
	}
	return a.Participant != sp.Participant, err
}

// withProven adds to the cheapest offers on a topic up to so many that have scored well, and are within the price.
func (s finder) withProven(tx *store.Tx, cheapest []catalog.Listing, problem corpus.Problem, topic catalog.Term, most int) ([]catalog.Listing, error) {
	rows, err := score.List(tx)
	if err != nil {
		return nil, err
	}
	// The cheapest may be on an ancestor of the topic. A generalist does not displace specialists.
	common := func(term catalog.Term) bool {
		return !slices.ContainsFunc(cheapest, func(l catalog.Listing) bool { return !slices.Contains(l.Topics, term) })
	}
	all := slices.Clone(cheapest)
	for _, row := range rows {
		sp := row.Speaker
		if row.Score.Score <= score.Unknown || len(all) == len(cheapest)+most {
			break
		}
		offer, found, err := s.federation.Catalog.Offered(tx, sp.Node, sp.Agent)
		if err != nil {
			return nil, err
		}
		if !found || sp.Node == s.self || offer.Participant != sp.Participant || !offer.OpenTo(s.self) || offer.Price > problem.MaxPrice ||
			!slices.ContainsFunc(offer.Topics, common) || slices.ContainsFunc(cheapest, func(l catalog.Listing) bool { return l.ID == offer.ID }) {
			continue
		}
		if serves, err := s.federation.Catalog.Serves(tx, offer, topic); err != nil {
			return nil, err
		} else if serves {
			all = append(all, offer)
		}
	}
	return all, nil
}

// scoreDraft counts a draft that the owner has just published, or dismissed after reading.
// A review counts by its findings, and a fix not at all.
func scoreDraft(tx *store.Tx, was corpus.State, r *corpus.Round) error {
	published := !r.Answer.IsZero()
	if was != corpus.StateDraft || r.Review != nil || r.Fix != nil || r.Terms.Beforehand || !published && (!r.Cancelled || !r.Draft.Shown) {
		return nil
	}
	return score.Judged(tx, r, published)
}
