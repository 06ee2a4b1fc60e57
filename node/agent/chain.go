package agent

import (
	"cmp"

	"moot/attestation"
	"moot/internal/store"
)

// A chain is an agent, followed by those whose budgets it draws on.
type chain []Agent

func (c chain) name() Name { return c[0].Profile.Name }

// Enabled refuses unless the agent and its parent are running.
func (s *Service) Enabled(tx *store.Tx, name Name) error {
	_, err := s.running(tx, name, "")
	return err
}

// Available refuses unless the agent is running and has budget left today for
// the peer. An empty peer is the owner.
func (s *Service) Available(tx *store.Tx, name Name, peer attestation.NodeID) error {
	payers, err := s.speaking(tx, name, peer)
	if err != nil {
		return err
	}
	return s.hasBudget(tx, payers, peer)
}

func (s *Service) hasBudget(tx *store.Tx, payers chain, peer attestation.NodeID) error {
	accounts, err := load(tx, dailyAccounts(payers, dayOf(s.now()), peer))
	if err != nil {
		return err
	}
	err = accounts.cover(Amount{Calls: 1, Tokens: 1, Cost: 1, TimeMS: 1}, peer)
	s.noteFailure(payers.name(), err)
	return err
}

// speaking is running, for an agent that is to take part in a room.
func (s *Service) speaking(tx *store.Tx, name Name, peer attestation.NodeID) (chain, error) {
	payers, err := s.running(tx, name, peer)
	if err != nil {
		return nil, err
	}
	if payers[0].Borrows != nil { // its lender's name may have passed to another agent
		err = payers[0].Profile.lends()
	}
	return payers, cmp.Or(err, payers[0].Profile.Speaks())
}

// running returns an agent's chain, provided that all of it runs.
func (s *Service) running(tx *store.Tx, name Name, peer attestation.NodeID) (chain, error) {
	if name == Chair && peer != "" {
		return nil, ErrBuiltIn.Because("the built-in chair works only for this node's owner")
	}
	var payers chain
	for name != "" {
		agent, err := s.Get(tx, name)
		if err != nil {
			return nil, err
		}
		if agent.State != Running {
			return nil, notRunning(name, agent.State)
		}
		payers, name = append(payers, agent), agent.Profile.Parent
	}
	return payers, nil
}

func notRunning(name Name, state State) error {
	if state == Suspended {
		return ErrSuspended.Because("agent %s is disabled", name).Then("its owner can run `moot agent enable %s`", name)
	}
	return ErrStopped.Because("agent %s was stopped", name)
}
