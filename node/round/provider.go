package round

import (
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/room"
)

func keyFor(e *corpus.Engagement) engagementKey { return keyOf(e.Query.ID, e.Participant) }

func bindingOf(e *corpus.Engagement) agent.BindingID { return agent.BindingID(keyFor(e)) }

// invited takes an invite, if the consent that the bid rested on still stands.
func (s *Provider) invited(tx *store.Tx, key engagementKey, e *corpus.Engagement, m invitation) error {
	repeat := !e.Invite.IsZero()
	if err := e.Invited(m.Invite, m.Panel, s.o.Now()); err != nil || repeat {
		return err
	}
	listing, declined, err := s.bidder.consent(tx, e.Query, attachment.Need{}, e.Agent)
	switch {
	case err != nil:
		return err
	case declined != nil:
		return corpus.ErrClosed.Because("%s", declined.Why).Then("ask again")
	}
	e.Review, e.Terminal = e.Review || listing.Review, m.Terminal
	if err := e.Active(); err != nil {
		return err
	}
	if err := invites.Put(tx, m.Invite.Value.ID, key); err != nil {
		return err
	}
	s.bidder.promised.add(e, s.o.Now().Add(firstPhaseTime(e.Query)))
	tx.OnCommit(func() { s.driveEngagement(key, e.Query.Node, m.Facts...) })
	return openEngagements.Put(tx, key, e.Query.Node)
}

func (s *Provider) invitedTo(id corpus.InviteID) (*corpus.Engagement, error) {
	return store.Read(s.db, func(tx *store.Tx) (*corpus.Engagement, error) {
		key, found, err := invites.Get(tx, id)
		if err == nil && !found {
			err = corpus.ErrUnknown.Because("this node has received no such invite").Then("list them with GET /v1/corpus/room-invites")
		}
		if err != nil {
			return nil, err
		}
		return loadEngagement(tx, key)
	})
}

// agentKey returns the key that the agent bid with.
func (s *Provider) agentKey(tx *store.Tx, e *corpus.Engagement) (*attestation.Key, error) {
	key, err := s.seatKey(tx, e.Speaker)
	if err == nil && key.Participant() != e.Participant {
		err = corpus.ErrBinding.Because("the agent that bid has been replaced").Then("ask again")
	}
	return key, err
}

func (s *Provider) readAgentKey(e *corpus.Engagement) (*attestation.Key, error) {
	return store.Read(s.db, func(tx *store.Tx) (*attestation.Key, error) { return s.agentKey(tx, e) })
}

// Join enters the room that an invite names.
func (s *Provider) Join(ctx context.Context, id corpus.InviteID, known ...attestation.Signed[room.Record]) error {
	e, err := s.invitedTo(id)
	if err != nil || e.Joined {
		return err
	}
	if err := e.Active(); err != nil {
		return err
	}
	key, err := s.readAgentKey(e)
	if err != nil {
		return err
	}
	if err := s.o.Rooms.Join(ctx, e.Room(), key, known...); err != nil {
		return err
	}
	return s.updateEngagement(keyFor(e), func(tx *store.Tx, e *corpus.Engagement) error {
		if err := e.Active(); err != nil || e.Joined {
			return err
		}
		e.Joined = true
		return s.o.Agents.Bind(tx, agent.Binding{
			ID: bindingOf(e), Agent: agent.Name(e.Agent), Consumer: agent.ParticipantConsumer, Room: e.Room(),
			Peer: s.peerOf(e.Query), Attestation: e.Invite.Value.Attestation.Digest(),
			Grants: []agent.Capability{agent.CapInfer, agent.CapTurn}, Review: e.Review, Expires: e.Query.Expires(),
			Observation: panelistObservation(e),
		})
	})
}

// Ready tells the room that the agent is bound and hears it.
func (s *Provider) Ready(ctx context.Context, id corpus.InviteID) error {
	e, err := s.invitedTo(id)
	if err != nil || e.Ready {
		return err
	}
	if err := e.CanBeReady(); err != nil {
		return err
	}
	key, err := s.readAgentKey(e)
	if err != nil {
		return err
	}
	if err := s.o.Rooms.Ready(ctx, e.Room(), key); err != nil {
		return err
	}
	return s.updateEngagement(keyFor(e), func(_ *store.Tx, e *corpus.Engagement) error {
		e.Ready = true
		return nil
	})
}

// proposedTo applies a transition to the engagement in a round that has the proposal.
func (s *Provider) proposedTo(query corpus.QueryID, what string, has func(*corpus.Engagement) bool, transition func(*store.Tx, *corpus.Engagement) error) error {
	return s.db.Update(func(tx *store.Tx) error {
		all, err := engagements.List(tx, keyOf(query, ""))
		if err != nil {
			return err
		}
		at := slices.IndexFunc(all, has)
		if at < 0 {
			return corpus.ErrUnknown.Because("no such %s was proposed to an agent of this node", what).
				Then("decide it on the panelist's node, once the requester has proposed it")
		}
		return engage(tx, keyFor(all[at]), func(e *corpus.Engagement) error { return transition(tx, e) })
	})
}

// DecideRole records the owner's decision on a proposed role.
func (s *Provider) DecideRole(query corpus.QueryID, id corpus.AssignmentID, accept bool) (decided corpus.Assignment, err error) {
	err = s.proposedTo(query, "role", func(e *corpus.Engagement) bool { return e.Assignment.ID == id },
		func(tx *store.Tx, e *corpus.Engagement) error {
			defer func() { decided = e.Assignment }()
			return s.decideRole(tx, e, accept, false)
		})
	return decided, err
}

func (s *Provider) decideRole(tx *store.Tx, e *corpus.Engagement, accept, byPolicy bool) error {
	if err := e.DecideRole(accept, byPolicy, s.o.Now()); err != nil {
		return err
	}
	return post(tx, s.link, e.Query.Node, e.Query, roleDecidedFact, e.Assignment)
}

// DecideOverlay records the owner's decision on a proposed overlay.
func (s *Provider) DecideOverlay(query corpus.QueryID, id corpus.OverlayID, accept bool) (decided corpus.Overlay, err error) {
	err = s.proposedTo(query, "overlay", func(e *corpus.Engagement) bool { return e.Duty(id) != nil },
		func(tx *store.Tx, e *corpus.Engagement) error {
			defer func() { decided = e.Duty(id).Overlay }()
			return s.decideOverlay(tx, e, e.Duty(id), accept)
		})
	return decided, err
}

func (s *Provider) decideOverlay(tx *store.Tx, e *corpus.Engagement, duty *corpus.Duty, accept bool) error {
	if err := e.DecideOverlay(duty, accept, s.o.Now()); err != nil {
		return err
	}
	return post(tx, s.link, e.Query.Node, e.Query, overlayDecidedFact, duty.Overlay)
}

// allows applies the provider's policy, which does not bind the owner's own rounds.
func (s *Provider) allows(e *corpus.Engagement, allowed []string, value string) bool {
	return e.Query.Node == s.self || slices.Contains(allowed, value)
}

func (s *Provider) countersign(tx *store.Tx, e *corpus.Engagement, m settlement) error {
	key, err := s.agentKey(tx, e)
	if err != nil {
		return err
	}
	if err := e.Countersign(key, m.Contract, m.Receipt); err != nil {
		return err
	}
	// In a lane of its own, so that it does not wait for the answer to an earlier fact.
	return link.Send(tx, s.link, e.Query.Node, receiptFact, e.Deal.Receipt, link.Post{Lane: string(e.Query.ID) + " receipt"})
}

// end closes an engagement: the agent stops, and the round's text leaves memory.
func (s *Provider) end(tx *store.Tx, e *corpus.Engagement) error {
	if e.Ended {
		return nil
	}
	e.Ended = true
	s.bidder.promised.remove(e)
	for i := range e.Duties {
		if err := s.o.Inbox.Withdraw(tx, KindTurn, turnSubject(e, &e.Duties[i])); err != nil {
			return err
		}
	}
	if e.Joined {
		if err := s.o.Agents.Release(tx, bindingOf(e)); err != nil {
			return err
		}
	}
	key := keyFor(e)
	tx.OnCommit(func() { s.drivers.stop(string(key)) })
	return errors.Join(openEngagements.Delete(tx, key), endedEngagements.Add(tx, s.pruneAt(e.Query), key))
}
