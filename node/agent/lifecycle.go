package agent

import (
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/sandbox"
	"moot/internal/store"
	"moot/node/inquirium"
)

// Add creates an agent. The same profile again changes nothing; another under
// the same name is refused.
func (s *Service) Add(ctx context.Context, p Profile) (Agent, error) { return s.add(ctx, p, false) }

// Replace is Add that changes an existing agent's profile. The agent keeps its
// key, its bindings and what it has spent; a stopped one starts anew.
func (s *Service) Replace(ctx context.Context, p Profile) (Agent, error) { return s.add(ctx, p, true) }

func (s *Service) add(ctx context.Context, p Profile, replace bool) (Agent, error) {
	p, err := p.checked()
	if err == nil {
		p.Runtime, err = s.checkRuntime(p)
	}
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return Agent{}, err
	}
	return store.Write(s.db, func(tx *store.Tx) (Agent, error) {
		p, err := s.fit(tx, p)
		if err != nil {
			return Agent{}, err
		}
		return s.put(tx, p, replace)
	})
}

// checkRuntime returns a profile's config in the form to store.
func (s *Service) checkRuntime(p Profile) (c inquirium.Config, err error) {
	c = p.Runtime
	if p.Parent != "" && c.Runtime == "" {
		parent, err := store.Read(s.db, func(tx *store.Tx) (Agent, error) { return s.Get(tx, p.Parent) })
		if err != nil {
			return c, err
		}
		c = inheritRuntime(c, parent.Profile.Runtime)
	}
	given := c.Tools.Approval
	if c.Tools, err = checkTools(c.Tools, p.Runtime.Dir, s.home); err != nil {
		return c, err
	}
	if !slices.Contains(s.driver(c).Takes, inquirium.SetApproval) {
		c.Tools.Approval = given // no default where moot approves nothing
	}
	if c, err = s.runtimes.Check(c); err == nil && c.Credential != "" {
		if _, err = s.host.Secret(c.Credential); err != nil {
			err = refusal.From(refusal.Agent, err).About("runtime.credential")
		}
	}
	if err == nil && granted(c.Tools) && slices.Contains(s.driver(c).Takes, inquirium.SetUnconfined) {
		err = sandbox.Policy{Home: s.home, Network: true, Unconfined: c.Tools.Unconfined}.Check()
	}
	if err == nil && p.Classifier {
		if _, err = s.classifier(c); err != nil {
			err = refusal.From(refusal.Agent, err).About("classifier")
		}
	}
	return c, err
}

// fit completes a profile, and checks it against its parent and its children.
func (s *Service) fit(tx *store.Tx, p Profile) (Profile, error) {
	if p.Parent == "" {
		p = p.withDefaults()
	} else {
		payers, err := s.running(tx, p.Parent, "")
		if err != nil {
			return p, err
		}
		p = p.inherit(payers[0].Profile)
		if err := p.narrows(payers[0].Profile); err != nil {
			return p, err
		}
	}
	if s.driver(p.Runtime).OnlyClassifies && !p.Classifier {
		return p, ErrProfile.Because("the %s runtime writes no text, so its agent can only be a classifier", p.Runtime.Runtime).Then("add --classifier")
	}
	children, err := s.Children(tx, p.Name)
	for _, child := range children {
		if err := child.Profile.narrows(p); err != nil {
			return p, err
		}
	}
	return p, err
}

func (s *Service) put(tx *store.Tx, p Profile, replace bool) (Agent, error) {
	agent, found, err := agents.Get(tx, p.Name)
	switch {
	case err != nil:
		return Agent{}, err
	case found && agent.Borrows != nil:
		return Agent{}, errDelegate(p.Name)
	case found && agent.State != Stopped && same(agent.Profile, p):
		return agent, nil
	case found && !replace && agent.State == Stopped:
		return Agent{}, notRunning(p.Name, Stopped)
	case found && agent.State != Stopped && p.succeeds(agent.Profile) != nil:
		return Agent{}, p.succeeds(agent.Profile)
	case found && !replace:
		return Agent{}, ErrExists.Because("agent %s exists, with other settings", p.Name).
			Then("change some of them with `moot agent set %s FLAGS`, pass --replace to change all, or choose another name", p.Name)
	case !found || agent.State == Stopped:
		// A new key, so that nothing bound to the stopped agent comes back.
		key := attestation.NewKey()
		agent = Agent{Participant: key.Participant(), State: Running, Added: s.now()}
		if err := errors.Join(keys.Put(tx, p.Name, key), outside.Put(tx, outsideOf(agent.Participant, ""), FromOwner())); err != nil {
			return Agent{}, err
		}
	}
	if agent.Profile.Runtime.Runtime != p.Runtime.Runtime {
		// Another harness cannot resume them, and a standing room's would stay lost.
		if err := dropSessions(tx, sessionKey(p.Name+"/"), func(old Session) bool { return old.Expires.IsZero() }); err != nil {
			return Agent{}, err
		}
		if err := dropBorrowed(tx, p.Name); err != nil {
			return Agent{}, err
		}
	}
	agent.Profile = p
	return agent, errors.Join(agents.Put(tx, p.Name, agent), s.noteLogin(tx, p))
}

// Children returns the agents that narrow one.
func (s *Service) Children(tx *store.Tx, name Name) ([]Agent, error) {
	all, err := s.List(tx)
	return slices.DeleteFunc(all, func(a Agent) bool { return a.Profile.Parent != name }), err
}

// Suspend cancels the calls of an agent and its children, and refuses new ones
// until Resume.
func (s *Service) Suspend(tx *store.Tx, name Name) error { return s.move(tx, name, Suspended) }

// Resume lets a suspended agent work again.
func (s *Service) Resume(tx *store.Tx, name Name) error { return s.move(tx, name, Running) }

// Stop ends an agent and its children for good, with their calls, bindings and
// memory. The profile and the trace stay until Remove.
func (s *Service) Stop(tx *store.Tx, name Name) error {
	children, err := s.Children(tx, name)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := s.move(tx, child.Profile.Name, Stopped); err != nil {
			return err
		}
	}
	return s.move(tx, name, Stopped)
}

func (s *Service) move(tx *store.Tx, name Name, to State) error {
	agent, err := s.Get(tx, name)
	switch {
	case err != nil:
		return err
	case name == Chair:
		return ErrBuiltIn.Because("the built-in chair is always there")
	case agent.State == to:
		return nil
	case agent.State == Stopped:
		return notRunning(name, Stopped)
	}
	if to != Running {
		tx.OnCommit(func() { s.halt(name, to) })
	}
	if to == Stopped {
		all := func(Session) bool { return true }
		if err := errors.Join(dropSessions(tx, sessionKey(name+"/"), all), conformance.Delete(tx, name), dropLogins(tx, name),
			briefed.Delete(tx, agent.Participant), dropOutside(tx, agent.Participant), unseat(tx, name), teamModels.Delete(tx, name)); err != nil {
			return err
		}
	}
	if agent.Borrows != nil { // what Get has borrowed is not stored
		if agent, _, err = agents.Get(tx, name); err != nil {
			return err
		}
	}
	agent.State = to
	if err := s.trace(tx, name, Event{Kind: EventKind(to)}); err != nil {
		return err
	}
	return agents.Put(tx, name, agent)
}

// Remove stops an agent and forgets it, with its key and trace. Today's spend
// stays with the name.
func (s *Service) Remove(tx *store.Tx, name Name) error {
	if err := s.move(tx, name, Stopped); err != nil {
		return err
	}
	children, err := s.Children(tx, name)
	if err != nil {
		return err
	}
	if len(children) > 0 {
		return ErrHasChildren.Because("agent %s is the parent of %s", name, children[0].Profile.Name)
	}
	if err := dropTrace(tx, name); err != nil {
		return err
	}
	if err := keys.Delete(tx, name); err != nil {
		return err
	}
	return agents.Delete(tx, name)
}
