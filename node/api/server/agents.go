package server

import (
	"context"
	"errors"

	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/mailbox"
)

func agentIn[In any](r request[In]) agent.Name { return agent.Name(r.arg("name")) }

// replaceAgent tests an offered agent again, since its pass was for the old profile.
func (s server) replaceAgent(ctx context.Context, p agent.Profile) (agent.Agent, error) {
	offered, err := store.Read(s.DB, func(tx *store.Tx) (bool, error) {
		_, found, err := s.Federation.Catalog.Own(tx, string(p.Name))
		return found, err
	})
	if err != nil {
		return agent.Agent{}, err
	}
	if err := p.Speaks(); offered && err != nil {
		return agent.Agent{}, refusal.From(refusal.Agent, err).Because("agent %s is offered, and a classifier or an external agent cannot be", p.Name).
			Then("run `moot offer withdraw --agent %s` first", p.Name)
	}
	a, err := s.Agents.Replace(ctx, p)
	if err != nil || !offered || a.State != agent.Running {
		return a, err
	}
	if err = s.Agents.Qualify(ctx, p.Name); errors.Is(err, agent.ErrProbe) {
		failed := refusal.From(refusal.Agent, err)
		err = failed.Because("the profile is replaced, but its offer takes no work: %s", failed.Message)
	}
	return a, err
}

func (s server) routeCalls() {
	handle(s.mux, api.TestAgent, func(ctx context.Context, r none) (agent.Conformance, error) { return s.Agents.Test(ctx, agentIn(r)) })
	handle(s.mux, api.RebindAgent, func(_ context.Context, r request[agent.Rebinding]) (api.Sessions, error) {
		rebound, err := store.Write(s.DB, func(tx *store.Tx) ([]agent.Session, error) {
			if r.in.Room != "" {
				// A round's room has only an id, and is unknown to the mailbox.
				if id, err := s.Mailbox.Find(tx, r.in.Room); err == nil {
					r.in.Room = string(id)
				} else if !errors.Is(err, mailbox.ErrUnknownRoom) {
					return nil, err
				}
			}
			return s.Agents.Rebind(tx, agentIn(r), r.in)
		})
		return api.Sessions{Sessions: rebound}, err
	})
	stream(s.mux, api.WatchAgents, func(ctx context.Context, r request[api.AgentQuery], send func(agent.Live) error) error {
		return s.Agents.Watch(ctx, r.in.Agent, send)
	})
	handle(s.mux, api.GetChair, func(context.Context, none) (api.DefaultChair, error) {
		name, err := store.Read(s.DB, s.Agents.DefaultChair)
		return api.DefaultChair{Agent: name}, err
	})
	handle(s.mux, api.SetChair, func(_ context.Context, r request[api.DefaultChair]) (api.DefaultChair, error) {
		return r.in, s.DB.Update(func(tx *store.Tx) error { return s.Agents.SetDefaultChair(tx, r.in.Agent) })
	})
}

func (s server) routeAgents() {
	s.routeCalls()
	s.routeCredentials()
	handle(s.mux, api.ListAgents, func(context.Context, none) (api.Agents, error) {
		agents, err := store.Read(s.DB, s.Agents.List)
		return api.Agents{Agents: agents}, err
	})
	handle(s.mux, api.AddAgent, func(ctx context.Context, r request[api.NewAgent]) (agent.Agent, error) {
		if r.in.Replace {
			return s.replaceAgent(ctx, r.in.Profile)
		}
		return s.Agents.Add(ctx, r.in.Profile)
	})
	handle(s.mux, api.ShowAgent, func(_ context.Context, r none) (agent.Report, error) {
		return store.Read(s.DB, func(tx *store.Tx) (agent.Report, error) { return s.Agents.Show(tx, agentIn(r)) })
	})
	handle(s.mux, api.TraceAgent, func(_ context.Context, r request[api.TraceQuery]) (api.Trace, error) {
		events, err := store.Read(s.DB, func(tx *store.Tx) ([]agent.Event, error) {
			return s.Agents.Trace(tx, agentIn(r), int(r.in.Last))
		})
		return api.Trace{Events: events}, err
	})
	handle(s.mux, api.RemoveAgent, func(ctx context.Context, r none) (api.None, error) {
		err := s.DB.Update(func(tx *store.Tx) error { return s.Agents.Remove(tx, agentIn(r)) })
		if err == nil {
			if _, err = s.Federation.Catalog.Withdraw(ctx, r.arg("name"), ""); errors.Is(err, catalog.ErrNoOffer) {
				err = nil
			}
		}
		return api.None{}, err
	})
	for endpoint, change := range map[api.Endpoint[api.None, agent.Agent]]func(*store.Tx, agent.Name) error{
		api.EnableAgent: s.Agents.Resume, api.DisableAgent: s.Agents.Suspend, api.StopAgent: s.Agents.Stop,
	} {
		handle(s.mux, endpoint, func(_ context.Context, r none) (agent.Agent, error) {
			return store.Write(s.DB, func(tx *store.Tx) (agent.Agent, error) {
				if err := change(tx, agentIn(r)); err != nil {
					return agent.Agent{}, err
				}
				return s.Agents.Get(tx, agentIn(r))
			})
		})
	}
}
