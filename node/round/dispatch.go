package round

import (
	"context"
	"errors"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
)

// reconnectWait is how long after this node starts its peers may still be
// finding their way back to it.
const reconnectWait = 5 * time.Second

// Dispatch sends the query to its candidates and records their bids. It ends
// when the last has answered or is known to be away, or with the bid window.
func (s *Requester) Dispatch(ctx context.Context, id corpus.QueryID) error {
	if r, err := s.round(id); err != nil || !r.BidsClosed.IsZero() {
		return err
	}
	return s.drivers.alone(ctx, string(id), "dispatch", func(ctx context.Context) error {
		r, err := s.round(id)
		if err != nil || !r.BidsClosed.IsZero() {
			return err
		}
		candidates := s.collectBids(ctx, r)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return s.update(id, func(tx *store.Tx, r *corpus.Round) error {
			for i, c := range candidates {
				if c.Bid.IsZero() {
					continue
				}
				if err := s.keepPassports(tx, r, c.Node); refusal.Final(err) {
					candidates[i] = corpus.Candidate{Speaker: c.Speaker}.Missed(corpus.CandidateRejected, refusal.From(refusal.Directory, err))
				} else if err != nil {
					return err
				}
			}
			chair, err := s.o.Agents.Get(tx, agent.Name(r.Terms.Chair))
			if err != nil {
				return err
			}
			return r.CloseBids(candidates, chair.Participant, s.o.Now())
		})
	})
}

func (s *Requester) collectBids(ctx context.Context, r *corpus.Round) []corpus.Candidate {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(r.Terms.BidWindow)*time.Millisecond)
	defer cancel()
	candidates := r.Candidates
	byNode := map[attestation.NodeID][]*corpus.Candidate{}
	for i, c := range candidates {
		byNode[c.Node] = append(byNode[c.Node], &candidates[i])
	}
	var asking sync.WaitGroup
	for node, asked := range byNode {
		asking.Go(func() {
			req := inquiry{Query: r.Query, Need: attachment.NeedOf(r.Attachments)}
			req.Need.Code = r.Review != nil || r.Fix != nil
			for _, c := range asked {
				req.Agents = append(req.Agents, c.Agent)
			}
			reply, err := s.inquire(ctx, node, req)
			if err == nil && len(reply.Bids) != len(asked) {
				err = corpus.ErrBidBinding.Because("the reply does not hold one bid for each agent asked")
			}
			for i, c := range asked {
				if err != nil {
					*c = c.Missed(missing(err), refusal.From(refusal.Link, err))
				} else {
					*c = c.Bidding(r.Query, reply.Bids[i], s.o.Now())
				}
			}
		})
	}
	asking.Wait()
	return candidates
}

// inquire asks one node. A peer that we have not met since starting, moments
// ago, may be reconnecting rather than away, and is given the time to.
func (s *Requester) inquire(ctx context.Context, node attestation.NodeID, req inquiry) (reply bids, err error) {
	err = wake.Retry{First: 20 * time.Millisecond, Limit: 200 * time.Millisecond, GiveUp: func(err error, _ time.Duration) bool {
		return !errors.Is(err, link.ErrUnreachable) || s.link.Peer(node).Version != "" || s.drivers.age() > reconnectWait
	}}.Run(ctx, func() (err error) {
		reply, err = link.Call(ctx, s.link, node, queryRoute, req)
		return err
	})
	return reply, err
}

// missing keeps apart the ways in which no bid came.
func missing(err error) corpus.CandidateState {
	switch {
	case errors.Is(err, link.ErrUnreachable):
		return corpus.CandidateUnreachable
	case errors.Is(err, link.ErrTimeout):
		return corpus.CandidateTimedOut
	}
	return corpus.CandidateDeliveryFailed
}
