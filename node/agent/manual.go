package agent

import (
	"time"

	"moot/attestation"
	"moot/internal/store"
)

// briefed holds when an agent was first given the manual, or acknowledged it.
var briefed = store.NewTable[attestation.ParticipantID, time.Time]("agent-briefed")

// Acknowledge records that an agent has the manual, which makes it ready.
func (s *Service) Acknowledge(tx *store.Tx, name Name) error {
	agent, err := s.Get(tx, name)
	if err != nil {
		return err
	}
	if _, found, err := briefed.Get(tx, agent.Participant); err != nil || found {
		return err
	}
	return briefed.Put(tx, agent.Participant, s.now())
}
