package server

import (
	"context"
	"errors"

	"moot/catalog"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/api"
)

func agentIn[In any](r request[In]) agent.Name { return agent.Name(r.arg("name")) }

func (s server) routeAgents() {
	handle(s.mux, api.ListAgents, func(context.Context, none) (api.Agents, error) {
		agents, err := store.Read(s.DB, s.Agents.List)
		return api.Agents{Agents: agents}, err
	})
	handle(s.mux, api.AddAgent, func(ctx context.Context, r request[api.NewAgent]) (agent.Agent, error) {
		if r.in.Replace {
			return s.Agents.Replace(ctx, r.in.Profile)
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
