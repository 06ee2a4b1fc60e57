package agent

import (
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// An EventKind is one of the constants below, an agent's new State, or
// "effect-" and an effect's new state.
type EventKind string

// The kinds of event around a call.
const (
	EventBound    EventKind = "bound"
	EventReserved EventKind = "reserved"
	EventAnswered EventKind = "answered"
	EventFailed   EventKind = "failed"
	EventTested   EventKind = "tested"
	EventRebound  EventKind = "rebound"
	EventObserved EventKind = "observed"
	EventUnseen   EventKind = "unseen"
)

// An Event is an entry in an agent's trace. No field can hold a prompt, a
// reply or a program's output.
type Event struct {
	Cursor       store.Cursor       `json:"cursor,omitzero" doc:"Its place in the trace."`
	At           time.Time          `json:"at"`
	Kind         EventKind          `json:"kind"`
	Binding      BindingID          `json:"binding,omitzero"`
	Peer         attestation.NodeID `json:"peer,omitzero"`
	Step         string             `json:"step,omitzero"`
	Purpose      inquirium.Purpose  `json:"purpose,omitzero"`
	Runtime      string             `json:"runtime,omitzero"`
	Model        string             `json:"model,omitzero"`
	Instructions attestation.Digest `json:"instruction_hash,omitzero"`
	Capability   Capability         `json:"capability,omitzero"`
	Digest       attestation.Digest `json:"digest,omitzero" doc:"Of the reply, or of what was proposed."`
	Spent        Amount             `json:"spent,omitzero"`
	Estimated    bool               `json:"estimated,omitzero" doc:"The runtime gave no usage, so the reservation was charged."`
	WithoutTools bool               `json:"without_tools,omitzero" doc:"The model or its server takes no tools, so it answered without moot's."`
	Code         refusal.Code       `json:"code,omitzero" doc:"Why the call failed, or the screen was refused."`
	Seen         *Seen              `json:"seen,omitzero"`
	Ruling       *Ruling            `json:"ruling,omitzero"`
}

// MaxTrace is how many events are kept per agent.
const MaxTrace = 1000

var traces = store.NewLog[Name, Event]("agent-trace")

// Trace returns a window of an agent's events, oldest first.
func (s *Service) Trace(tx *store.Tx, name Name, w store.Window) ([]Event, error) {
	if _, err := s.Get(tx, name); err != nil {
		return nil, err
	}
	entries, err := traces.Page(tx, name, w)
	events := make([]Event, len(entries))
	for i, entry := range entries {
		events[i] = entry.Value
		events[i].Cursor = entry.Cursor
	}
	return events, err
}

func (s *Service) trace(tx *store.Tx, name Name, event Event) error {
	event.At = s.now()
	at, err := traces.Append(tx, name, event)
	if err != nil || at <= MaxTrace {
		return err
	}
	return traces.Drop(tx, name, at-MaxTrace)
}

// traceLiving traces an event, unless the agent with that key has been removed.
func (s *Service) traceLiving(tx *store.Tx, name Name, key attestation.ParticipantID, event Event) error {
	agent, _, err := agents.Get(tx, name)
	if err != nil || agent.Participant != key {
		return err
	}
	return s.trace(tx, name, event)
}

func dropTrace(tx *store.Tx, name Name) error {
	entries, err := traces.After(tx, name, 0, MaxTrace)
	for _, entry := range entries {
		if err := traces.Drop(tx, name, entry.Cursor); err != nil {
			return err
		}
	}
	return err
}
