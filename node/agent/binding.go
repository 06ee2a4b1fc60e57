package agent

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
)

// A BindingID is chosen by whoever binds.
type BindingID string

// A Consumer is the part that an agent plays.
type Consumer string

// The consumers.
const (
	ChairConsumer       Consumer = "collaborative-chair"
	ParticipantConsumer Consumer = "collaborative-participant"
	mailConsumer        Consumer = "mail" // in a standing room, which takes no binding
)

// A Binding is an agent's seat in one round, for one peer, until it is released
// or expires. The round's budget is counted against it.
type Binding struct {
	ID          BindingID          `json:"id"`
	Agent       Name               `json:"agent"`
	Consumer    Consumer           `json:"consumer"`
	Room        attestation.RoomID `json:"room,omitzero"`
	Peer        attestation.NodeID `json:"peer,omitzero"`        // whose budget pays; empty for the owner
	Attestation attestation.Digest `json:"attestation,omitzero"` // of the membership it was made under
	Grants      []Capability       `json:"grants"`               // within the profile's
	Review      bool               `json:"review,omitzero"`      // the owner decides each proposal
	Observation *Observation       `json:"observation,omitzero"` // the one terminal that its calls may be shown
	Expires     time.Time          `json:"expires"`
}

// binding is a Binding as stored.
type binding struct {
	Binding
	Participant attestation.ParticipantID `json:"participant"` // tells the agent from a later one of its name
	Released    bool                      `json:"released,omitzero"`
	Effects     int                       `json:"effects,omitzero"`
}

var bindings = store.NewTable[BindingID, binding]("agent-binding")

// keep is how long the rows that belong to a binding are worth storing.
func (b binding) keep(now time.Time) time.Duration { return max(b.Expires.Sub(now), 0) + retention }

// Bind makes a binding. Repeating it changes nothing, also under a refreshed
// attestation or after Release.
func (s *Service) Bind(tx *store.Tx, b Binding) error {
	old, found, err := bindings.Get(tx, b.ID)
	if err != nil {
		return err
	}
	if found {
		b.Attestation, b.Expires = old.Attestation, old.Expires
		if !same(old.Binding, b) {
			return ErrRebound
		}
		return nil
	}
	payers, err := s.speaking(tx, b.Agent, b.Peer)
	if err != nil {
		return err
	}
	if c, ok := beyond(b.Grants, payers[0].Profile.Grants); ok {
		return ErrNotGranted.Because("agent %s was not granted %s", b.Agent, c)
	}
	if b.Observation != nil {
		if err := b.Observation.check(); err != nil {
			return err
		}
	}
	if !s.now().Before(b.Expires) {
		return ErrReleased.Because("the binding has already expired")
	}
	if err := s.trace(tx, b.Agent, Event{Kind: EventBound, Binding: b.ID, Peer: b.Peer}); err != nil {
		return err
	}
	return s.putBinding(tx, binding{Binding: b, Participant: payers[0].Participant})
}

func (s *Service) putBinding(tx *store.Tx, b binding) error {
	return bindings.PutFor(tx, b.ID, b, b.keep(s.now()))
}

// Release ends a binding, cancels its calls and drops its working memory and its
// round's session. An unknown or released binding is left as it is.
func (s *Service) Release(tx *store.Tx, id BindingID) error {
	b, found, err := bindings.Get(tx, id)
	if err != nil || !found || b.Released {
		return err
	}
	tx.OnCommit(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, a := range s.jobs {
			if a.step.binding == id {
				a.cancel(ErrReleased)
			}
		}
		s.memory.forget(func(m memo) bool { return m.binding.ID == id })
	})
	if err := sessions.Delete(tx, b.conversation().key()); err != nil {
		return err
	}
	b.Released = true
	return s.putBinding(tx, b)
}

// bound returns a binding that may use a capability now, and the agents that
// answer for it. Every use asks again, so a profile that was narrowed meanwhile holds at once.
func (s *Service) bound(tx *store.Tx, id BindingID, c Capability) (binding, chain, error) {
	b, found, err := bindings.Get(tx, id)
	switch {
	case err != nil:
		return b, nil, err
	case !found:
		return b, nil, ErrUnbound
	case b.Released || !s.now().Before(b.Expires):
		return b, nil, ErrReleased
	}
	payers, err := s.speaking(tx, b.Agent, b.Peer)
	switch {
	case err != nil:
	case payers[0].Participant != b.Participant:
		err = notRunning(b.Agent, Stopped)
	case !slices.Contains(b.Grants, c) || !slices.Contains(payers[0].Profile.Grants, c):
		err = ErrNotGranted.Because("agent %s was not granted %.64s in this round", b.Agent, c)
	}
	return b, payers, err
}
