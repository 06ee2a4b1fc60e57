package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A Model is an agent's runtime, key, tools and budget, on a model, effort and
// speed that need not be its own. With only Agent set, all three are its own.
type Model struct {
	Agent  Name   `json:"agent"`
	Name   string `json:"model,omitzero"`  // without it, the agent's own
	Effort string `json:"effort,omitzero"` // without it, the agent's own on its own model, and else the model's default
	Fast   bool   `json:"fast,omitzero"`
}

func (m Model) on(c inquirium.Config) inquirium.Config {
	if m == (Model{Agent: m.Agent}) {
		return c
	}
	if m.Name != "" && m.Name != c.Model {
		c.Model, c.Effort, c.Context = m.Name, "", 0 // those were said of another model
	}
	c.Effort, c.Fast = cmp.Or(m.Effort, c.Effort), m.Fast
	return c
}

// Config returns what a model runs with, or why it cannot run now.
func (s *Service) Config(tx *store.Tx, m Model) (inquirium.Config, error) {
	payers, err := s.running(tx, m.Agent, "")
	switch {
	case err != nil:
		return inquirium.Config{}, err
	case m.Agent == Chair:
		return inquirium.Config{}, ErrNoModel.Because("the built-in chair has no model")
	case payers[0].Borrows != nil && m != Model{Agent: m.Agent}:
		return inquirium.Config{}, errDelegate(m.Agent)
	}
	return s.runtimes.Check(m.on(payers[0].Profile.Runtime))
}

// Models lists what an agent's runtime can run, its own model first. It may ask
// the agent's server, for a few seconds at most.
func (s *Service) Models(ctx context.Context, p Profile) []inquirium.Model {
	if list := s.driver(p.Runtime).Models; list != nil {
		return list(ctx, p.Runtime, s.host)
	}
	return []inquirium.Model{{Name: p.Runtime.Model}}
}

// HasModel reports whether an agent writes with a model that moot calls.
func (s *Service) HasModel(p Profile) bool {
	return !p.External() && !p.Independent() && !s.driver(p.Runtime).Extractive
}

// Delegate adds an agent that has a key and conversations of its own, and
// borrows all else: it follows later changes to the model's agent, spends from
// that one's budget, and fails while that is disabled or gone. It is not listed,
// so it sits on no panel. Its instructions follow the lender's. Remove ends it.
func (s *Service) Delegate(tx *store.Tx, name Name, m Model, instructions string) (Agent, error) {
	p := Profile{Name: name, Parent: m.Agent, Instructions: instructions}
	if err := errors.Join(p.check(), s.CanLend(tx, m)); err != nil {
		return Agent{}, err
	}
	return s.putBorrower(tx, p, m)
}

// Placeholder adds a delegate that has no model and costs nothing. It holds a
// seat in a room for someone who is called in another way.
func (s *Service) Placeholder(tx *store.Tx, name Name) error {
	p := Profile{Name: name}
	if err := p.check(); err != nil {
		return err
	}
	p.Parent = Chair
	_, err := s.putBorrower(tx, p, Model{Agent: Chair})
	return err
}

func (s *Service) putBorrower(tx *store.Tx, p Profile, m Model) (Agent, error) {
	name := p.Name
	if _, taken, err := agents.Get(tx, name); err != nil || taken {
		return Agent{}, cmp.Or[error](err, ErrExists.Because("agent %s exists", name))
	}
	agent, err := s.put(tx, p, false)
	if err != nil {
		return Agent{}, err
	}
	agent.Borrows = &m
	if err := agents.Put(tx, name, agent); err != nil {
		return Agent{}, err
	}
	return s.Get(tx, name)
}

func errDelegate(name Name) error {
	return ErrProfile.Because("%s is a participant in a team, and only borrows its model", name).Then("name another agent")
}

// CanLend refuses a model that cannot speak for another agent.
func (s *Service) CanLend(tx *store.Tx, m Model) error {
	payers, err := s.speaking(tx, m.Agent, "")
	if err != nil {
		return err
	}
	if payers[0].Borrows != nil {
		return errDelegate(m.Agent)
	}
	_, err = s.Config(tx, m)
	return cmp.Or(payers[0].Profile.lends(), err)
}

// borrow completes a delegate's profile. Without its lender that stays bare.
func borrow(tx *store.Tx, delegate Agent) (Agent, error) {
	lender, found, err := agents.Get(tx, delegate.Borrows.Agent)
	if found {
		p := delegate.Profile.inherit(lender.Profile)
		p.Runtime = delegate.Borrows.on(lender.Profile.Runtime)
		p.Runtime.Session = ""
		p.Instructions = strings.TrimSpace(lender.Profile.Instructions + "\n\n" + p.Instructions)
		delegate.Profile = p
	}
	return delegate, err
}

// dropBorrowed ends the sessions that others hold on an agent's runtime.
func dropBorrowed(tx *store.Tx, lender Name) error {
	rooms := map[Name][]attestation.RoomID{} // empty for all of them
	err := errors.Join(
		teamModels.Scan(tx, store.Range[Name]{}, func(name Name, r teamModel) (bool, error) {
			if r.Model.Agent == lender {
				rooms[name] = r.rooms()
			}
			return true, nil
		}),
		agents.Scan(tx, store.Range[Name]{}, func(name Name, a Agent) (bool, error) {
			if a.Borrows != nil && a.Borrows.Agent == lender {
				rooms[name] = nil
			}
			return true, nil
		}))
	for name, in := range rooms {
		err = errors.Join(err, dropSessions(tx, sessionKey(name+"/"), func(old Session) bool { return len(in) == 0 || slices.Contains(in, old.Room) }))
	}
	return err
}
