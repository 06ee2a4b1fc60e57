package toolsearch

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/inquirium"
)

// Found is what a search gave.
type Found struct {
	Tools   []Tool // best first
	Among   int
	Servers []ServerName // that were searched
	Failed  []error      // why the others were not
}

// Search picks the tools that serve a need, from one of an agent's servers or
// from all. If the picker fails, so does the search: matching words instead
// would pass a guess off as a judgement.
func (s *Service) Search(ctx context.Context, by agent.Name, in ServerName, need string) (Found, error) {
	var (
		held []Grant
		pick picker
	)
	if err := s.o.DB.View(func(tx *store.Tx) (err error) {
		if held, err = s.Held(tx, by); err == nil {
			pick, err = s.picker(tx, by)
		}
		return err
	}); err != nil {
		return Found{}, err
	}
	if in != "" || len(held) == 0 {
		g, err := only(held, in)
		if err != nil {
			return Found{}, err
		}
		held = []Grant{g}
	}

	lists, failures := make([]listing, len(held)), make([]error, len(held))
	var asking sync.WaitGroup
	for i, g := range held {
		asking.Go(func() { lists[i], failures[i] = s.list(ctx, g) })
	}
	asking.Wait()
	var (
		found Found
		tools []Tool
	)
	for i, g := range held {
		if failures[i] != nil {
			found.Failed = append(found.Failed, failures[i])
			continue
		}
		found.Servers, tools = append(found.Servers, g.Name), append(tools, lists[i].tools...)
	}
	switch found.Among = len(tools); {
	case len(found.Servers) == 0:
		return Found{}, found.Failed[0]
	case len(tools) > MaxTools:
		return Found{}, ErrSearch.Because("your servers list %d tools, and one search covers %d", len(tools), MaxTools).
			Then("search one server at a time: %v", found.Servers)
	case len(tools) == 0:
		return found, nil
	}
	var err error
	if found.Tools, err = pick(ctx, need, tools); err != nil {
		return Found{}, unpicked(err)
	}
	return found, nil
}

func (s *Service) list(ctx context.Context, g Grant) (listed listing, err error) {
	err = s.use(ctx, g, func(server *server) (err error) {
		listed, err = server.list(ctx)
		return err
	})
	return listed, err
}

// picker returns the role's classifier if one is bound, and else its model.
// Either is charged to the agent whose model it is.
func (s *Service) picker(tx *store.Tx, by agent.Name) (picker, error) {
	controller, err := s.o.Controller(tx, by)
	if err != nil {
		return nil, err
	}
	controller = cmp.Or(controller, by)
	cast, err := s.o.Roles.Resolve(tx, role.ToolSearchClassifier, controller)
	if err == nil {
		return byClassifier(func(ctx context.Context, c inquirium.Choice) (inquirium.Distribution, error) {
			outcome, err := s.o.Agents.Do(ctx, agent.Job{Origin: agent.FromOwner(), Task: agent.Classification{Model: cast.Model, Choice: c}})
			return outcome.Weights, err
		}), nil
	}
	if errors.Is(err, role.ErrUnbound) {
		cast, err = s.o.Roles.Resolve(tx, role.ToolSearch, controller)
	}
	if err != nil {
		return nil, unpicked(err)
	}
	return byModel(func(ctx context.Context, p inquirium.Prompt) (string, error) {
		outcome, err := s.o.Agents.Do(ctx, agent.Job{Origin: agent.FromOwner(), Task: agent.Consultation{Model: cast.Model, Purpose: agent.PurposeSearch, Prompt: p}})
		return outcome.Text, err
	}), nil
}

// unpicked words a picker's failure so that an agent does not take it for its own.
func unpicked(err error) error {
	if errors.Is(err, ErrSearch) {
		return err
	}
	cause := refusal.From(refusal.Agent, err)
	return ErrSearch.Because("the model that picks tools failed: %s (%s)", cause.Message, cause.Code)
}
