package server

import (
	"context"
	"errors"

	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

func agentIn[In any](r request[In]) agent.Name { return agent.Name(r.arg("name")) }

func (s server) isOffered(tx *store.Tx, name agent.Name) (bool, error) {
	_, found, err := s.Federation.Catalog.Own(tx, string(name))
	return found, err
}

// suitsOffer refuses a new profile under which an offered agent could not speak.
func (s server) suitsOffer(tx *store.Tx, p agent.Profile) error {
	offer, offered, err := s.Federation.Catalog.Own(tx, string(p.Name))
	if offered && p.Lent() {
		return agent.ErrProfile.Because("agent %s is offered, and one on a lent model cannot be", p.Name).Then("run `moot offer withdraw --agent %s` first", p.Name)
	}
	if _, unfit := s.Agents.Dialect(p); offer.Raw != "" && errors.Is(unfit, agent.ErrNoServer) {
		return refusal.From(refusal.Agent, unfit).Then("run `moot offer publish --agent %s --raw=false` first", p.Name)
	}
	if mute := p.Speaks(); offered && mute != nil {
		return refusal.From(refusal.Agent, mute).Because("agent %s is offered, and a classifier or an external agent cannot be", p.Name).
			Then("run `moot offer withdraw --agent %s` first", p.Name)
	}
	return err
}

// requalify tests a changed agent and its children again where they are offered,
// since their passes were for the old profile.
func (s server) requalify(ctx context.Context, changed agent.Agent) error {
	family, err := store.Read(s.DB, func(tx *store.Tx) ([]agent.Agent, error) { return s.Agents.Children(tx, changed.Profile.Name) })
	if err != nil || changed.State != agent.Running {
		return err
	}
	for _, a := range append([]agent.Agent{changed}, family...) {
		offered, err := store.Read(s.DB, func(tx *store.Tx) (bool, error) { return s.isOffered(tx, a.Profile.Name) })
		if offered && a.State == agent.Running {
			err = s.Agents.Qualify(ctx, a.Profile.Name)
		}
		if errors.Is(err, agent.ErrProbe) {
			failed := refusal.From(refusal.Agent, err)
			return failed.Because("the profile is changed, but its offer takes no work: %s", failed.Message)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s server) replaceAgent(ctx context.Context, p agent.Profile) (agent.Agent, error) {
	if err := s.DB.View(func(tx *store.Tx) error { return s.suitsOffer(tx, p) }); err != nil {
		return agent.Agent{}, err
	}
	a, err := s.Agents.Replace(ctx, p)
	if err != nil {
		return a, err
	}
	return a, s.requalify(ctx, a)
}

func (s server) routeCalls() {
	handle(s.mux, api.TestAgent, func(ctx context.Context, r none) (agent.Conformance, error) { return s.Agents.Test(ctx, agentIn(r)) })
	handle(s.mux, api.ReloginAgent, func(ctx context.Context, r none) (agent.Conformance, error) { return s.Agents.Relogin(ctx, agentIn(r)) })
	write(s, api.RebindAgent, func(tx *store.Tx, r request[agent.Rebinding]) (rebound api.Sessions, err error) {
		if r.in.Room != "" {
			// A round's room has only an id, and is unknown to the mailbox.
			if id, err := s.Mailbox.Rooms.Find(tx, r.in.Room); err == nil {
				r.in.Room = string(id)
			} else if !errors.Is(err, mailbox.ErrUnknownRoom) {
				return rebound, err
			}
		}
		rebound.Sessions, err = s.Agents.Rebind(tx, agentIn(r), r.in)
		return rebound, err
	})
	stream(s.mux, api.WatchAgents, func(ctx context.Context, r request[api.AgentQuery], send func(agent.Live) error) error {
		return s.Agents.Watch(ctx, r.in.Agent, send)
	})
	write(s, api.RenewBudgets, func(tx *store.Tx, r request[agent.Renewal]) (renewed api.Renewed, err error) {
		renewed.Was, renewed.Held, err = s.Agents.Renew(tx, r.in)
		return renewed, err
	})
	handle(s.mux, api.GetChair, func(context.Context, none) (agent.Chairing, error) {
		return store.Read(s.DB, s.Agents.DefaultChair)
	})
	handle(s.mux, api.SetChair, func(_ context.Context, r request[api.DefaultChair]) (api.DefaultChair, error) {
		return r.in, s.DB.Update(func(tx *store.Tx) error { return s.Agents.SetDefaultChair(tx, r.in.Agent) })
	})
	// No route returns a key.
	keys := s.Agents.Credentials()
	handle(s.mux, api.ListCredentials, func(context.Context, none) (api.Credentials, error) {
		names, err := keys.Names()
		return api.Credentials{Names: names}, err
	})
	handle(s.mux, api.PutCredential, func(_ context.Context, r request[api.Credential]) (api.None, error) {
		return api.None{}, keys.Put(r.arg("name"), r.in.Key)
	})
	handle(s.mux, api.RemoveCredential, func(_ context.Context, r none) (api.None, error) {
		return api.None{}, keys.Remove(r.arg("name"))
	})
}

func (s server) routeAgents() {
	s.routeCalls()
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
	handle(s.mux, api.SetAgent, func(ctx context.Context, r request[agent.Change]) (agent.Agent, error) {
		a, err := s.Agents.Set(ctx, r.in, s.suitsOffer)
		if err != nil {
			return a, err
		}
		return a, s.requalify(ctx, a)
	})
	read(s, api.ShowAgent, func(tx *store.Tx, r none) (agent.Report, error) { return s.Agents.Show(tx, agentIn(r)) })
	read(s, api.TraceAgent, func(tx *store.Tx, r request[api.Paging]) (api.Trace, error) {
		events, err := s.Agents.Trace(tx, agentIn(r), r.in.Window())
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
		handle(s.mux, endpoint, func(ctx context.Context, r none) (agent.Agent, error) {
			a, err := store.Write(s.DB, func(tx *store.Tx) (agent.Agent, error) {
				if err := change(tx, agentIn(r)); err != nil {
					return agent.Agent{}, err
				}
				return s.Agents.Get(tx, agentIn(r))
			})
			if err != nil {
				return a, err
			}
			return a, s.alignOffers(ctx, a)
		})
	}
}
