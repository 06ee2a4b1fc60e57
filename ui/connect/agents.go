package connect

import (
	"context"
	"errors"
	"slices"

	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
)

// Add adds an agent under a free name, and keeps it only if it works: a broken
// one would take a seat in every round. The end of ctx stops only the test.
func Add(ctx context.Context, c *api.Client, p agent.Profile) error {
	kept := context.WithoutCancel(ctx)
	if _, err := api.Call(kept, c, api.AddAgent, api.NewAgent{Profile: p}); err != nil {
		return err
	}
	_, err := api.Call(ctx, c, api.TestAgent.At(string(p.Name)), api.None{})
	if err == nil {
		return nil
	}
	if _, err := api.Call(kept, c, api.RemoveAgent.At(string(p.Name)), api.None{}); err != nil {
		return err
	}
	if errors.Is(err, agent.ErrProbe) {
		return refusal.From(refusal.CLI, err).Then("mend that, and connect again; nothing was kept")
	}
	return err
}

// ChooseChair makes one of the working agents the chair, unless the owner has
// chosen one, and returns who is.
func ChooseChair(ctx context.Context, c *api.Client, working []Finding) (agent.Name, error) {
	chair, err := api.Call(ctx, c, api.GetChair, api.None{})
	working = slices.DeleteFunc(slices.Clone(working), func(f Finding) bool {
		return Classifies(f.Runtime) || agent.Profile{Runtime: f.Runtime}.Writes()
	})
	if err != nil || chair.Why == agent.ChairChosen || len(working) == 0 {
		return chair.Agent, err
	}
	// A plain model, if there is one: the chair leaves the panel to the others.
	at := max(0, slices.IndexFunc(working, func(f Finding) bool { return f.Runtime.URL != "" }))
	chosen, err := api.Call(ctx, c, api.SetChair, api.DefaultChair{Agent: working[at].Agent})
	if errors.Is(err, agent.ErrSuspended) {
		return chair.Agent, nil
	}
	return chosen.Agent, err
}

// Connected returns the agents of the kinds that are found or given a key here.
func Connected(have []agent.Agent) (findings []Finding) {
	findable := findable().Names()
	for _, a := range have {
		c := a.Profile.Runtime
		if slices.Contains(findable, c.Runtime) || slices.ContainsFunc(Providers, func(p inquirium.Config) bool { return p.Runtime == c.Runtime }) {
			findings = append(findings, Finding{Agent: a.Profile.Name, Runtime: c, State: Present})
		}
	}
	return findings
}

// OwnKey returns the name of the stored key that this agent uses and no other, if there is one.
func OwnKey(have []agent.Agent, name agent.Name) string {
	at := slices.IndexFunc(have, func(a agent.Agent) bool { return a.Profile.Name == name })
	if at < 0 {
		return ""
	}
	key := have[at].Profile.Runtime.Credential
	if slices.ContainsFunc(have, func(a agent.Agent) bool { return a.Profile.Name != name && a.Profile.Runtime.Credential == key }) {
		return ""
	}
	return key
}

// Remove removes an agent, and the key that OwnKey named if it is still that agent's alone.
func Remove(ctx context.Context, c *api.Client, name agent.Name, key string) error {
	have, err := api.Call(ctx, c, api.ListAgents, api.None{})
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if _, err := api.Call(ctx, c, api.RemoveAgent.At(string(name)), api.None{}); err != nil || key == "" || key != OwnKey(have.Agents, name) {
		return err
	}
	stored, err := api.Call(ctx, c, api.ListCredentials, api.None{})
	if err == nil && slices.Contains(stored.Names, key) {
		_, err = api.Call(ctx, c, api.RemoveCredential.At(key), api.None{})
	}
	return err
}
