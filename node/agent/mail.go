package agent

import (
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A Place is how far a conversation has read in a standing room.
type Place struct {
	Ledger  uint64 `json:"ledger,omitzero"`
	Mailbox uint64 `json:"mailbox,omitzero"`
}

// A Seat is what the author of a request needs to know of the call to come.
type Seat struct {
	Tooling inquirium.Tooling
	Lost    bool  // an earlier call found its session lost, so this one will fail
	Seen    Place // what a resumed session has been told; zero for a new one
}

// A Brief writes a request for a seat, and says how far it takes the
// conversation. It runs when the call has its session to itself.
type Brief func(Seat) (inquirium.Request, Place)

// mailWait is how long mail may wait for one of the agent's slots.
const mailWait = 24 * time.Hour

// BindMail binds an agent to answer one item in a standing room, or refuses as
// Available does. The round's budget then limits that one answer.
func (s *Service) BindMail(tx *store.Tx, id BindingID, name Name, room attestation.RoomID, peer attestation.NodeID) error {
	if err := s.Available(tx, name, peer); err != nil {
		return err
	}
	return s.Bind(tx, Binding{
		ID: id, Agent: name, Consumer: MailConsumer, Room: room, Peer: peer,
		Grants: []Capability{CapInfer}, Expires: s.now().Add(mailWait),
	})
}

// Answer is Invoke for the one step of a binding that BindMail made. An agent
// that passes in silence gives an empty outcome.
func (s *Service) Answer(ctx context.Context, id BindingID, brief Brief) (Outcome, error) {
	return s.invoke(ctx, id, string(inquirium.Mail), brief, nil)
}

// Enabled refuses unless the agent and its parent are running.
func (s *Service) Enabled(tx *store.Tx, name Name) error {
	_, err := s.running(tx, name, "")
	return err
}

// ListTopic is announced when any agent is added, changed or removed.
var ListTopic = agents.Topic()

func (s *Service) seat(tx *store.Tx, m mandate) (Seat, error) {
	driver := s.driver(m.profile().Runtime)
	if !driver.Sessions {
		return Seat{Tooling: driver.Tooling}, nil
	}
	_, session, err := sessionOf(tx, m)
	seat := Seat{Tooling: driver.Tooling, Lost: session.Lost}
	if session.ID != "" {
		seat.Seen = session.Seen
	}
	return seat, err
}

// told records what an answered Mail call has given the agent.
func (s *Service) told(tx *store.Tx, at attempt) error {
	return errors.Join(s.Acknowledge(tx, at.mandate.Agent), at.amend(tx, func(session *Session) {
		session.Seen = Place{max(session.Seen.Ledger, at.upTo.Ledger), max(session.Seen.Mailbox, at.upTo.Mailbox)}
	}))
}
