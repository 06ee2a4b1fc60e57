package agent

import (
	"errors"
	"strings"

	"moot/attestation"
	"moot/internal/store"
)

// An EffectID follows from a binding and a proposal's key.
type EffectID string

// EffectState is where a proposal stands: proposed → admitted → completed, or
// proposed → denied.
type EffectState string

// The states of an effect.
const (
	Proposed  EffectState = "proposed"
	Admitted  EffectState = "admitted"
	Denied    EffectState = "denied"
	Completed EffectState = "completed"
)

// A Proposal is something an agent would like done. It never changes.
type Proposal struct {
	Key        string             `json:"key"` // unique within the binding
	Capability Capability         `json:"capability"`
	Digest     attestation.Digest `json:"digest"` // of the exact content
}

// An Effect is a proposal and what became of it.
type Effect struct {
	Proposal
	ID      EffectID    `json:"id"`
	Binding BindingID   `json:"binding"`
	State   EffectState `json:"state"`
	Review  bool        `json:"review,omitzero"` // the owner decides, not the host's policy
}

const maxEffects = 512 // per binding

var effects = store.NewTable[EffectID, Effect]("agent-effect")

// EffectOf returns the id that a proposal has or will have.
func EffectOf(id BindingID, key string) EffectID {
	return EffectID("effect:" + strings.TrimPrefix(string(attestation.DigestOf(stepKey{id, key}.row())), "sha256:"))
}

func loadEffect(tx *store.Tx, id EffectID) (Effect, error) {
	e, found, err := effects.Get(tx, id)
	if err == nil && !found {
		err = ErrUnknownEffect
	}
	return e, err
}

// Propose records a proposal, which does nothing until Decide admits it.
// Repeating it returns the effect as it stands.
func (s *Service) Propose(tx *store.Tx, id BindingID, p Proposal) (Effect, error) {
	e, found, err := effects.Get(tx, EffectOf(id, p.Key))
	if found && e.Proposal != p {
		return Effect{}, ErrEffectDiffers
	}
	if found || err != nil {
		return e, err
	}
	b, _, err := s.bound(tx, id, p.Capability)
	if err != nil {
		return Effect{}, err
	}
	if b.Effects++; b.Effects > maxEffects {
		return Effect{}, ErrTooManyEffects
	}
	e = Effect{Proposal: p, ID: EffectOf(id, p.Key), Binding: id, State: Proposed, Review: b.Review}
	return e, errors.Join(s.putBinding(tx, b), s.putEffect(tx, e))
}

// Decide admits or denies a proposal, once. The same decision again changes nothing.
func (s *Service) Decide(tx *store.Tx, id EffectID, admit bool) error {
	e, err := loadEffect(tx, id)
	switch {
	case err != nil:
		return err
	case e.State == Proposed && admit:
		e.State = Admitted
	case e.State == Proposed:
		e.State = Denied
	case admit == (e.State == Denied):
		return ErrEffectState.Because("the proposal is already %s", e.State)
	default:
		return nil
	}
	return s.putEffect(tx, e)
}

// Dispatch marks an admitted effect completed, if digest is what was proposed
// and the agent still holds the capability. The caller carries the effect out
// with the same transaction. Repeating it changes nothing.
func (s *Service) Dispatch(tx *store.Tx, id EffectID, digest attestation.Digest) error {
	e, err := loadEffect(tx, id)
	switch {
	case err != nil:
		return err
	case e.Digest != digest:
		return ErrEffectDiffers
	case e.State == Completed:
		return nil
	case e.State != Admitted:
		return ErrEffectState.Because("the proposal is %s, not admitted", e.State)
	}
	if _, _, err := s.bound(tx, e.Binding, e.Capability); err != nil {
		return err
	}
	e.State = Completed
	return s.putEffect(tx, e)
}

func (s *Service) putEffect(tx *store.Tx, e Effect) error {
	b, _, err := bindings.Get(tx, e.Binding)
	if err != nil {
		return err
	}
	event := Event{Kind: EventKind("effect-" + e.State), Binding: b.ID, Peer: b.Peer, Capability: e.Capability, Digest: e.Digest}
	return errors.Join(effects.PutFor(tx, e.ID, e, b.keep(s.now())), s.traceLiving(tx, b.Agent, b.Participant, event))
}
