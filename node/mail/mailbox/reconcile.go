package mailbox

import (
	"errors"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
)

// reconcile brings every room in line with this node's agents and with the
// federation's members, each in a transaction of its own.
func (s *memberships) reconcile() error {
	all, err := store.Read(s.o.DB, func(tx *store.Tx) ([]roomState, error) { return roomStates.List(tx, "") })
	for _, rs := range all {
		err = errors.Join(err,
			s.o.DB.Update(func(tx *store.Tx) error { return s.reconcileNodes(tx, rs.ID) }),
			s.o.DB.Update(func(tx *store.Tx) error { return s.reconcileAgents(tx, rs) }))
	}
	return err
}

func (s *memberships) reconcileNodes(tx *store.Tx, id attestation.RoomID) error {
	rs, found, err := roomStates.Get(tx, id)
	switch {
	case found && rs.Host != s.self:
		return s.reconcileHost(tx, rs)
	case !rs.writtenBy(s.self):
		return err
	}
	for _, d := range []duty{dutyHost, dutyStandby} {
		if node := rs.Asked[d].Node; node != "" {
			gone, err := s.isGone(tx, node)
			if gone {
				err = s.host.endRequest(tx, &rs, node, d, "it is no longer in the federation")
			}
			if err != nil {
				return err
			}
		}
	}
	for _, held := range rs.Members {
		node := held.Address.node()
		gone, err := s.isGone(tx, node)
		if gone && node != s.self {
			err = s.host.removeNode(tx, &rs, node, "its node and the host are no longer in one federation")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reconcileHost closes a room whose host is gone. If that was revoked or has left, a member can
// adopt the room. If this node has left, the room is another federation's.
func (s *memberships) reconcileHost(tx *store.Tx, rs roomState) error {
	gone, errGone := s.isGone(tx, rs.Host)
	if !gone || rs.Deleted {
		return errGone
	}
	switch revoked, err := s.o.Directory.Revoked(tx, rs.Host); {
	case err != nil:
		return err
	case revoked && !rs.Closed:
		return s.ledger.orphan(tx, rs)
	case !revoked && (!rs.Closed || rs.Orphaned):
		return s.ledger.endRoom(tx, rs)
	}
	return nil
}

func (s *memberships) reconcileAgents(tx *store.Tx, rs roomState) error {
	given, err := consents.List(tx, string(rs.ID)+" ")
	if err != nil {
		return err
	}
	for _, g := range given {
		switch p, unfit := s.profileOf(tx, g.Agent.agent()); {
		case unfit != nil && !errors.Is(unfit, agent.ErrUnknown) && !errors.Is(unfit, agent.ErrClassifier):
			err = unfit
		case p.Participant != g.Told.Participant: // removed, and perhaps another took its name
			err = s.withdraw(tx, rs, g.Agent)
		case !p.equal(g.Told):
			g.Told = p
			err = errors.Join(consents.Put(tx, memberKey(rs.ID, g.Agent), g),
				s.submit(tx, rs.Host, order{Room: rs.ID, Op: opUpdate, Member: g.Agent, Profile: p}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isGone reports whether a node that was a member is none now: it was revoked or
// has left, or this node has.
func (s *base) isGone(tx *store.Tx, node attestation.NodeID) (bool, error) {
	_, err := s.o.Directory.Member(tx, node)
	if refusal.Final(err) {
		return true, nil
	}
	return false, err
}
