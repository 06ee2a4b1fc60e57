package profile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/permit/approval"
)

// Kind is the inbox's kind for a proposed run or read.
const Kind approval.Kind = "workbench"

// MaxPending bounds the proposals of one agent that wait or run.
const MaxPending = 4

// Refusals of a proposal.
var (
	ErrDenied = refusal.New(refusal.Workbench, refusal.Denied, "proposal-denied",
		"the agent's owner denied it, and nothing was done", "go on without it")
	ErrUndecided = refusal.New(refusal.Workbench, refusal.Denied, "proposal-undecided",
		"the agent's owner did not approve it in time, and nothing was done", "say what you wanted to do, and propose it again when your owner is there")
	ErrBusy = refusal.New(refusal.Workbench, refusal.Limited, "too-many-proposals",
		"the agent has too many proposals under way", "wait until one is decided")
)

// A Cause is what led an agent to propose something.
type Cause struct {
	Peer attestation.NodeID // empty if no other node is known to be behind it
	Says string             // for the owner: one inert line
}

type proposal struct {
	action
	cause Cause
}

// Propose asks the owner, and does what was wished once if it is approved within wait.
func (s *Service) Propose(ctx context.Context, by agent.Name, w Wish, cause Cause, wait time.Duration) (_ Outcome, err error) {
	a, digest, err := s.resolve(by, w)
	if err != nil {
		return Outcome{}, err
	}
	binding := agent.BindingID("workbench:" + attestation.Nonce())
	id := agent.EffectOf(binding, w.Profile)
	if !s.hold(id, proposal{a, cause}) {
		return Outcome{}, ErrBusy
	}
	defer s.drop(id)
	if err := s.o.DB.Update(func(tx *store.Tx) error { return s.file(tx, binding, proposal{a, cause}, digest, wait) }); err != nil {
		return Outcome{}, err
	}
	defer func() {
		if failed := s.o.DB.Update(func(tx *store.Tx) error { return s.o.Agents.Release(tx, binding) }); err == nil {
			err = failed
		}
	}()
	if err := s.await(ctx, id, wait); err != nil {
		return Outcome{}, err
	}
	// The profile or its folders may have changed while the owner read.
	if _, digest, err = s.resolve(by, w); err != nil {
		return Outcome{}, err
	}
	if err := s.o.DB.Update(func(tx *store.Tx) error { return s.o.Agents.Dispatch(tx, id, digest) }); err != nil {
		return Outcome{}, err
	}
	return a.perform(ctx, s.o.Home)
}

// resolve returns what a wish means as of now.
func (s *Service) resolve(by agent.Name, w Wish) (a action, digest attestation.Digest, err error) {
	var stored Profile
	if err := s.o.DB.View(func(tx *store.Tx) (err error) { stored, _, err = s.get(tx, by, w.Profile); return err }); err != nil {
		return a, "", err
	}
	p, err := stored.settled(s.o.Home)
	if err != nil {
		return a, "", err
	}
	if err := stored.policy(s.o.Home).Unmoved(); err != nil {
		return a, "", err
	}
	if a, err = p.allow(w, p.policy(s.o.Home).Isolation()); err != nil {
		return a, "", err
	}
	digest, err = attestation.DigestJSON(a)
	return a, digest, err
}

// file records a proposal under a binding of its own, since a session that the
// owner runs has none.
func (s *Service) file(tx *store.Tx, binding agent.BindingID, p proposal, digest attestation.Digest, wait time.Duration) error {
	deadline := s.o.Now().Add(wait)
	if err := s.o.Agents.Bind(tx, agent.Binding{
		ID: binding, Agent: p.Profile.Agent, Consumer: agent.MailConsumer, Peer: p.cause.Peer,
		Grants: []agent.Capability{agent.CapWorkbench}, Review: true, Expires: deadline.Add(time.Minute), // for an approval at the last moment
	}); err != nil {
		return err
	}
	effect, err := s.o.Agents.Propose(tx, binding, agent.Proposal{Key: p.Profile.Name, Capability: agent.CapWorkbench, Digest: digest})
	if err != nil {
		return err
	}
	what := "read a file"
	if p.Profile.Runs() {
		what = "run a command"
	}
	return s.o.Inbox.File(tx, approval.Item{
		Kind: Kind, Subject: string(effect.ID), Agent: string(p.Profile.Agent), Peer: p.cause.Peer,
		Summary: fmt.Sprintf("%s proposes to %s (profile %s); you have until %s", p.Profile.Agent, what, p.Profile.Name, deadline.Format("15:04:05 MST")),
	})
}

// await returns nil once the owner has approved. Otherwise the proposal ends denied.
func (s *Service) await(ctx context.Context, id agent.EffectID, wait time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	// However the wait ends, the transaction below settles it: an approval that got in first stands.
	_ = s.o.DB.Hub.Until(waiting, func() (bool, error) {
		effect, err := store.Read(s.o.DB, func(tx *store.Tx) (agent.Effect, error) { return s.o.Agents.Effect(tx, id) })
		return effect.State != agent.Proposed, err
	}, agent.EffectTopic(id))
	was, err := store.Write(s.o.DB, func(tx *store.Tx) (agent.EffectState, error) { return s.lapse(tx, id) })
	switch {
	case err != nil:
		return err
	case was == agent.Proposed:
		return ErrUndecided
	case was == agent.Denied:
		return ErrDenied
	}
	return ctx.Err()
}

// lapse denies a proposal that still waits, and returns the state it was in.
func (s *Service) lapse(tx *store.Tx, id agent.EffectID) (agent.EffectState, error) {
	effect, err := s.o.Agents.Effect(tx, id)
	if err == nil && effect.State == agent.Proposed {
		err = s.o.Agents.Decide(tx, id, false)
	}
	if err != nil && !errors.Is(err, agent.ErrUnknownEffect) { // not yet filed, or long forgotten
		return "", err
	}
	return effect.State, s.o.Inbox.Withdraw(tx, Kind, string(id))
}

func (s *Service) denyLeftovers(tx *store.Tx) error {
	tx.Urgent()
	items, err := s.o.Inbox.List(tx)
	for _, item := range items {
		if err == nil && item.Kind == Kind {
			_, err = s.lapse(tx, agent.EffectID(item.Subject))
		}
	}
	return err
}

func (s *Service) denyUnder(tx *store.Tx, of agent.Name, name string) error {
	s.mu.Lock()
	pending := maps.Clone(s.pending)
	s.mu.Unlock()
	for id, p := range pending {
		if p.Profile.Agent == of && p.Profile.Name == name {
			if _, err := s.lapse(tx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) decide(tx *store.Tx, subject string, approved bool) error {
	return s.o.Agents.Decide(tx, agent.EffectID(subject), approved)
}

func (s *Service) detail(_ *store.Tx, subject string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, ok := s.pending[agent.EffectID(subject)]
	if !ok {
		return "", nil
	}
	return p.describe() + "\nCaused by: " + p.cause.Says + "\nThe agent gets the result, and may repeat it in its room.", nil
}

func (s *Service) hold(id agent.EffectID, p proposal) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := 0
	for _, other := range s.pending {
		if other.Profile.Agent == p.Profile.Agent {
			held++
		}
	}
	if held < MaxPending {
		s.pending[id] = p
	}
	return held < MaxPending
}

func (s *Service) drop(id agent.EffectID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pending, id)
}
