package round

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/seeddir"
)

// ErrQuota refuses a peer that has had its share of this node.
var ErrQuota = refusal.New(refusal.Corpus, refusal.Denied, "peer-quota",
	"the provider's quota for this requester is used up", "try again later, or ask its owner to raise the quota under [provider] in config.toml")

// queriesToday counts each peer's queries, under "NODE/DAY".
var queriesToday = store.NewTable[string, int]("round-peer-queries")

// A bidder answers queries, by what its owner has consented to.
type bidder struct {
	*common
	promised *promises
}

// bid answers a query with one bid for each agent that it asks for.
func (s bidder) bid(ctx context.Context, from attestation.NodeID, req inquiry) (bids, error) {
	trusts := func(tx *store.Tx) (bool, error) { return s.o.Federation.Catalog.Trusts(tx, req.Query.Taxonomy) }
	if known, err := store.Read(s.db, trusts); err != nil {
		return bids{}, err
	} else if !known {
		s.o.Federation.Directory.Refresh(ctx) // the requester may have seen a new taxonomy first
	}
	s.link.Check(from) // so that the way back is open by the time an invite comes
	attestation.VerifyAhead(&req)
	return store.Write(s.db, func(tx *store.Tx) (reply bids, err error) {
		requester, err := s.o.Federation.Directory.Member(tx, from)
		if err != nil {
			return reply, err
		}
		if err := corpus.CheckQuery(req.Query, from, requester.Owner, s.o.Now()); err != nil {
			return reply, err
		}
		if err := s.countQuery(tx, from); err != nil {
			return reply, err
		}
		seats := map[string]int{}
		for _, name := range req.Agents {
			if seats[name] > 0 { // a further seat costs as much as another query
				if err := s.countQuery(tx, from); err != nil {
					return reply, err
				}
			}
			bid, err := s.bidFor(tx, req.Query, req.Need, requester, name, seats[name])
			seats[name]++
			if err != nil {
				return reply, err
			}
			reply.Bids = append(reply.Bids, bid)
		}
		return reply, nil
	})
}

func (s bidder) countQuery(tx *store.Tx, from attestation.NodeID) error {
	if from == s.self {
		return nil
	}
	key := string(from) + "/" + s.o.Now().UTC().Format(time.DateOnly)
	count, _, err := queriesToday.Get(tx, key)
	if err != nil {
		return err
	}
	if count >= s.o.Provider.QueriesPerDay {
		return ErrQuota.Because("the provider takes %d queries a day from one member", s.o.Provider.QueriesPerDay)
	}
	return queriesToday.PutFor(tx, key, count+1, 48*time.Hour)
}

func (s bidder) bidFor(tx *store.Tx, q corpus.Query, need attachment.Need, requester seeddir.Member, name string, sample int) (none attestation.Signed[corpus.Bid], _ error) {
	self, err := s.o.Federation.Directory.Member(tx, s.self)
	if err != nil {
		return none, err
	}
	speaker := corpus.Speaker{Provider: self.Name, Agent: name, Node: s.self, Sample: sample}
	listing, declined, err := s.consent(tx, q, need, name)
	if err != nil {
		return none, err
	}
	if declined != nil {
		return corpus.NewDecline(s.o.Identity.Node, q, speaker, *declined, s.o.Now())
	}
	signer, err := s.seatKey(tx, speaker)
	if err != nil {
		return none, err
	}
	key := keyOf(q.ID, signer.Participant())
	if earlier, found, err := engagements.Get(tx, key); err != nil {
		return none, err
	} else if found {
		if earlier.Query.Key != q.Key || earlier.Query.Question.Digest() != q.Question.Digest() {
			return none, corpus.ErrConflict.Because("the query's id was already used with other content")
		}
		return earlier.Bid, nil
	}
	if declined, err := s.busy(tx, q, name); err != nil {
		return none, err
	} else if declined != nil {
		return corpus.NewDecline(s.o.Identity.Node, q, speaker, *declined, s.o.Now())
	}
	speaker.Participant = signer.Participant()
	e := &corpus.Engagement{Speaker: speaker, Query: q, Requester: requester.Name, Review: listing.Review, Manual: listing.Manual}
	if e.Bid, err = corpus.NewBid(s.o.Identity.Node, q, speaker, listing.Price, string(listing.ID), e.Review || e.Manual, s.o.Now()); err != nil {
		return none, err
	}
	s.promised.add(e, s.o.Now().Add(bidCounts))
	// A bid that is never selected is forgotten, and the question with it.
	return e.Bid, engagements.PutFor(tx, key, e, q.Expires().Sub(q.Created))
}

// seatKey returns the key with which an agent sits. Each further seat in one round has its own.
func (s *common) seatKey(tx *store.Tx, speaker corpus.Speaker) (*attestation.Key, error) {
	key, err := s.o.Agents.Key(tx, agent.Name(speaker.Agent))
	if err != nil || speaker.Sample == 0 {
		return key, err
	}
	return key.Derive(fmt.Sprint("seat ", speaker.Sample))
}

// consent returns the terms on which an agent serves a query, or why it does
// not. The owner's own queries need no offer and cost nothing.
func (s bidder) consent(tx *store.Tx, q corpus.Query, need attachment.Need, name string) (catalog.Listing, *corpus.Decline, error) {
	listing, peer := catalog.Listing{ID: "own-agent"}, s.peerOf(q)
	if peer != "" {
		var declined *corpus.Decline
		var err error
		if listing, declined, err = s.offered(tx, q, name); declined != nil || err != nil {
			return listing, declined, err
		}
	}
	a, err := s.o.Agents.Get(tx, agent.Name(name))
	if err == nil {
		err = s.o.Agents.Available(tx, agent.Name(name), peer)
	}
	if err == nil && peer != "" {
		if a.Participant != listing.Participant {
			return listing, &corpus.Decline{Reason: corpus.DeclineUnavailable, Why: "the offer was for an agent that has been removed"}, nil
		}
		err = s.o.Agents.Passed(tx, agent.Name(name))
	}
	if err == nil && need != (attachment.Need{}) {
		err = s.o.Agents.Takes(tx, agent.Name(name), peer, q.Text(), need)
	}
	if refused, ok := errors.AsType[*refusal.Refusal](err); ok {
		return listing, &corpus.Decline{Reason: corpus.DeclineUnavailable, Why: refused.Message, Cause: refused.Code}, nil
	}
	return listing, nil, err
}

func (s bidder) offered(tx *store.Tx, q corpus.Query, name string) (catalog.Listing, *corpus.Decline, error) {
	offers := s.o.Federation.Catalog
	listing, found, err := offers.Own(tx, name)
	if err != nil || !found || !listing.OpenTo(q.Node) {
		return listing, &corpus.Decline{Reason: corpus.DeclineOutOfPolicy, Why: "the agent is not offered to this requester"}, err
	}
	if trusted, err := offers.Trusts(tx, q.Taxonomy); err != nil || !trusted {
		return listing, &corpus.Decline{Reason: corpus.DeclineTopicMismatch, Why: "the provider does not know the query's taxonomy"}, err
	}
	if serves, err := offers.Serves(tx, listing, q.Topic); err != nil || !serves {
		return listing, &corpus.Decline{Reason: corpus.DeclineTopicMismatch, Why: "the agent is not offered for the topic " + string(q.Topic)}, err
	}
	if listing.Review && q.Method().Fixes() {
		return listing, &corpus.Decline{Reason: corpus.DeclineOutOfPolicy, Why: "its owner approves each turn, and an edit would leave unseen"}, nil
	}
	if q.Currency != catalog.Currency {
		return listing, &corpus.Decline{Reason: corpus.DeclineOutOfPolicy, Why: "prices are in " + catalog.Currency}, nil
	}
	if full, err := s.atCapacity(tx, q.Node); err != nil || full {
		return listing, &corpus.Decline{Reason: corpus.DeclineNoCapacity, Why: "too many of this requester's rounds are open; publish or cancel some"}, err
	}
	return listing, nil, nil
}

func (s bidder) atCapacity(tx *store.Tx, peer attestation.NodeID) (bool, error) {
	open, err := openEngagements.List(tx, "")
	open = slices.DeleteFunc(open, func(requester attestation.NodeID) bool { return requester != peer })
	return peer != s.self && len(open) >= s.o.Provider.OpenRounds, err
}

// peerOf returns whose budget a query draws on: "" is the owner's.
func (s *common) peerOf(q corpus.Query) attestation.NodeID {
	if q.Node == s.self {
		return ""
	}
	return q.Node
}
