package connect

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/inquirium/typesafe"
)

// Providers are the hosted services that take a key, with their defaults.
var Providers = []inquirium.Config{
	{Runtime: "anthropic", URL: "https://api.anthropic.com", Model: "claude-sonnet-5-6"},
	{Runtime: "openai", URL: "https://api.openai.com/v1", Model: "gpt-5.5"},
	{Runtime: typesafe.Name, URL: typesafe.DefaultURL, Model: typesafe.DefaultModel},
}

// KeyProfile returns the agent that a key is for: the one that given.Credential
// names, or a new one with the provider's usual settings.
func KeyProfile(have []agent.Agent, given, usual inquirium.Config) (p agent.Profile, exists bool, err error) {
	p = agent.Profile{Name: agent.Name(given.Credential), Runtime: usual, Classifier: Classifies(usual)}
	if at := slices.IndexFunc(have, func(a agent.Agent) bool { return a.Profile.Name == p.Name }); at >= 0 {
		p, exists = have[at].Profile, true
	}
	c := &p.Runtime
	clash := exists && (c.Runtime != given.Runtime || c.Credential != given.Credential)
	c.Credential, c.URL, c.Model = given.Credential, cmp.Or(given.URL, c.URL), cmp.Or(given.Model, c.Model)
	// An agent at another server would send this key there.
	if clash || slices.ContainsFunc(have, func(a agent.Agent) bool {
		return a.Profile.Runtime.Credential == c.Credential && hostOf(cmp.Or(a.Profile.Runtime.URL, usual.URL)) != hostOf(cmp.Or(c.URL, usual.URL))
	}) {
		return p, exists, agent.ErrExists.Because("the name %s is in use for something else", p.Name).Then("choose another name")
	}
	return p, exists, nil
}

// AddWithKey stores a key and its agent if they work, and otherwise leaves all as it was.
func AddWithKey(ctx context.Context, c *api.Client, p agent.Profile, exists bool, key string) error {
	stored, err := api.Call(ctx, c, api.ListCredentials, api.None{})
	if err != nil {
		return err
	}
	if !exists && !slices.Contains(stored.Names, p.Runtime.Credential) {
		return addBoth(ctx, c, p, key)
	}
	// A mistyped key must not replace one that works, so it is tried under another name.
	name := "new-key-" + strings.ToLower(rand.Text()[:8])
	trial := agent.Profile{Name: agent.Name(name), Runtime: p.Runtime, Classifier: p.Classifier}
	trial.Runtime.Credential = name
	if err := addBoth(ctx, c, trial, key); err != nil {
		return err
	}
	kept := context.WithoutCancel(ctx)
	_, agentErr := api.Call(kept, c, api.RemoveAgent.At(name), api.None{})
	_, keyErr := api.Call(kept, c, api.RemoveCredential.At(name), api.None{})
	_, err = api.Call(kept, c, api.PutCredential.At(p.Runtime.Credential), api.Credential{Key: key})
	if err := errors.Join(agentErr, keyErr, err); err != nil {
		return err
	}
	if _, err := api.Call(kept, c, api.AddAgent, api.NewAgent{Profile: p, Replace: exists}); err != nil {
		return err
	}
	_, err = api.Call(ctx, c, api.TestAgent.At(string(p.Name)), api.None{})
	return err
}

func addBoth(ctx context.Context, c *api.Client, p agent.Profile, key string) error {
	kept := context.WithoutCancel(ctx)
	if _, err := api.Call(kept, c, api.PutCredential.At(p.Runtime.Credential), api.Credential{Key: key}); err != nil {
		return err
	}
	err := Add(ctx, c, p)
	if err != nil {
		_, removal := api.Call(kept, c, api.RemoveCredential.At(p.Runtime.Credential), api.None{})
		err = cmp.Or(removal, err)
	}
	return err
}
