package profile

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/permit"
)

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

// Propose asks the owner, and does what was wished once if it is approved. ask
// says who proposes it, and on whose words.
func (s *Service) Propose(ctx context.Context, ask permit.Action, w Wish) (Outcome, error) {
	stored, err := store.Read(s.o.DB, func(tx *store.Tx) (Profile, error) { return s.usable(tx, ask.Agent, w.Profile) })
	if err != nil {
		return Outcome{}, err
	}
	a, err := s.resolve(stored, w)
	if err != nil {
		return Outcome{}, err
	}
	defer s.count(ask.Agent, -1)
	if s.count(ask.Agent, 1) > MaxPending {
		return Outcome{}, ErrBusy
	}
	what := "read a file"
	if stored.Runs() {
		what = "run a command"
	}
	ask.Kind, ask.Mode, ask.Wants = permit.KindProposal, inquirium.Manual, fmt.Sprintf("proposes to %s (profile %s)", what, stored.Name)
	ask.Permission = permit.Once("profile "+stored.Name, a.describe()+"\nThe agent gets the result, and may repeat it in its room.")
	ask.Changes = []wake.Topic{profiles.Topic(), agent.ListTopic}
	ask.Holds = func(tx *store.Tx) error {
		if now, err := s.usable(tx, ask.Agent, w.Profile); err != nil || !reflect.DeepEqual(now, stored) {
			return ErrDenied.Because("the agent or its profile was changed meanwhile, and nothing was done")
		}
		return nil
	}
	switch ruling, err := s.o.Gate.Admit(ctx, ask); {
	case err != nil:
		return Outcome{}, err
	case ruling.Cause != "":
		return Outcome{}, ErrUndecided
	case !ruling.Allowed:
		return Outcome{}, ErrDenied
	}
	// Its folders may have changed while the owner read.
	if _, err := s.resolve(stored, w); err != nil {
		return Outcome{}, err
	}
	return a.perform(ctx, s.o.Home)
}

// usable returns a profile, if its agent may propose things now.
func (s *Service) usable(tx *store.Tx, by agent.Name, name string) (Profile, error) {
	p, _, errProfile := s.get(tx, by, name)
	a, errAgent := s.o.Agents.Get(tx, by)
	err := cmp.Or(errProfile, errAgent, s.o.Agents.Enabled(tx, by))
	if err == nil && !slices.Contains(a.Profile.Grants, agent.CapWorkbench) {
		err = agent.ErrNotGranted.Because("agent %s was not granted %s", by, agent.CapWorkbench)
	}
	return p, err
}

// resolve returns what a wish means as of now.
func (s *Service) resolve(stored Profile, w Wish) (a action, err error) {
	p, err := stored.settled(s.o.Home)
	if err != nil {
		return a, err
	}
	if err := stored.policy(s.o.Home).Unmoved(); err != nil {
		return a, err
	}
	return p.allow(w, p.policy(s.o.Home).Isolation())
}

// count changes the number of an agent's proposals under way, and returns it.
func (s *Service) count(of agent.Name, by int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending[of] += by; s.pending[of] == 0 {
		delete(s.pending, of)
	}
	return s.pending[of]
}
