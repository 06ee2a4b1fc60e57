package mailbox

import (
	"errors"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
)

// tend brings every room in line with this node's agents and with the
// federation's members, each in a transaction of its own.
func (s *Service) tend() error {
	all, err := store.Read(s.o.DB, func(tx *store.Tx) ([]charter, error) { return charters.List(tx, "") })
	for _, c := range all {
		err = errors.Join(err,
			s.o.DB.Update(func(tx *store.Tx) error { return s.tendNodes(tx, c.ID) }),
			s.o.DB.Update(func(tx *store.Tx) error { return s.tendAgents(tx, c) }))
	}
	return err
}

func (s *Service) tendNodes(tx *store.Tx, id attestation.RoomID) error {
	c, found, err := charters.Get(tx, id)
	if !found || c.Closed {
		return err
	}
	if c.Host != s.self {
		if gone, err := s.gone(tx, c.Host); !gone {
			return err
		}
		return s.shut(tx, c)
	}
	for _, held := range c.Seats {
		node := held.Address.node()
		gone, err := s.gone(tx, node)
		if gone && node != s.self {
			err = s.expel(tx, &c, node, "its node and the host are no longer in one federation")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) tendAgents(tx *store.Tx, c charter) error {
	given, err := consents.List(tx, string(c.ID)+" ")
	if err != nil {
		return err
	}
	for _, g := range given {
		switch p, unfit := s.profileOf(tx, g.Agent.agent()); {
		case unfit != nil && !errors.Is(unfit, agent.ErrUnknown) && !errors.Is(unfit, agent.ErrClassifier):
			err = unfit
		case p.Participant != g.Told.Participant: // removed, and perhaps another took its name
			err = s.withdraw(tx, c, g.Agent)
		case !p.equal(g.Told):
			g.Told = p
			err = errors.Join(consents.Put(tx, seatKey(c.ID, g.Agent), g),
				s.submit(tx, c.Host, order{Room: c.ID, Op: opUpdate, Member: g.Agent, Profile: p}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gone reports whether a node that was a member is none now: it was revoked or
// has left, or this node has.
func (s *Service) gone(tx *store.Tx, node attestation.NodeID) (bool, error) {
	_, err := s.o.Directory.Member(tx, node)
	if refusal.Final(err) {
		return true, nil
	}
	return false, err
}
