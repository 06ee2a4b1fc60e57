package dialog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/node/agent"
	"moot/node/agent/credential"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/ui/connect"
	"moot/ui/tui/async"
	"moot/ui/tui/grid"
)

// Connect finds harnesses and model servers, and takes providers' keys. It keeps
// only what passes a test.
func Connect(env Env) Dialog {
	c := &connecting{box: newBox(env)}
	return c.open(c, c.search)
}

type connecting struct {
	*box
	menu menu
	survey
	searching bool
	added     []string
}

// A survey is what this machine has, and which agents there are.
type survey struct {
	findings []connect.Finding
	agents   []agent.Agent
}

func (c *connecting) search() tea.Cmd {
	c.searching = true
	return follow(c.box, async.Once(func(ctx context.Context) (survey, error) {
		findings, err := connect.Discover(ctx, nil)
		if err != nil {
			return survey{}, err
		}
		have, err := api.Call(ctx, c.Client, api.ListAgents, api.None{})
		connect.Name(findings, have.Agents)
		return survey{findings, have.Agents}, err
	}), func(s survey) tea.Cmd {
		c.survey, c.searching = s, false
		return nil
	})
}

func findingID(f connect.Finding) string { return "found " + string(f.Agent) }

func (c *connecting) page(width int) page {
	entries := []entry{c.heading("On this machine")}
	switch {
	case c.searching && c.offline == nil:
		// No provider yet: the cursor would rest there, below what is about to be found.
		p := c.menu.lay(c.ink, width, []entry{c.heading("Looking for coding harnesses and model servers …")})
		p.title, p.keys, p.ownsEsc = "Connect", []hint{{"esc", "close"}}, true
		return p
	case len(c.findings) == 0:
		entries = []entry{c.heading("No coding harness is on PATH, and no local model server answers.")}
	}
	for _, f := range c.findings {
		state := span("connected", c.Good)
		if f.State == connect.Found {
			state = span("found", c.Faint)
		}
		entries = append(entries, entry{findingID(f), []grid.Span{span(string(f.Agent), ""), state, span(f.String(), c.Faint)}})
	}
	entries = append(entries, c.heading("With an API key"))
	for _, usual := range connect.Providers {
		state := span("", "")
		if slices.ContainsFunc(c.agents, func(a agent.Agent) bool { return a.Profile.Runtime.Credential == usual.Runtime }) {
			state = span("connected", c.Good)
		}
		var use string
		if connect.Classifies(usual) {
			use = "classifies for Guardian and ToolSearch"
		}
		entries = append(entries, entry{usual.Runtime, []grid.Span{span(usual.Runtime, ""), state, span(use, c.Faint)}})
	}
	p := c.menu.lay(c.ink, width, entries)
	p.title, p.ownsEsc = "Connect", true
	p.note = say(width, "Each is tested with one short call, and kept only if it passes.", c.Faint)
	p.keys = []hint{{"enter", "connect"}, {"r", "look again"}, {"esc", "close"}}
	return p
}

func (c *connecting) press(key string) tea.Cmd {
	found := slices.IndexFunc(c.findings, func(f connect.Finding) bool { return findingID(f) == c.menu.chosen })
	provider := slices.IndexFunc(connect.Providers, func(p inquirium.Config) bool { return p.Runtime == c.menu.chosen })
	switch {
	case key == "esc" && len(c.added) > 0:
		return c.close("Connected " + strings.Join(c.added, ", ") + ". Use it with /model or /team.")
	case key == "esc":
		return c.close("")
	case c.searching && c.offline == nil:
	case key == "r":
		return c.search()
	case key != "enter":
	case provider >= 0:
		return c.askKey(connect.Providers[provider])
	case found >= 0 && c.findings[found].State == connect.Found:
		f := c.findings[found]
		return c.add(&f, func(ctx context.Context) error {
			return connect.Add(ctx, c.Client, agent.Profile{Name: f.Agent, Runtime: f.Runtime})
		})
	}
	return nil
}

// add runs the work that connects f, and makes it the chair if there is none.
func (c *connecting) add(f *connect.Finding, work func(context.Context) error) tea.Cmd {
	return perform(c.box, "Testing "+f.String(), func(ctx context.Context) (have api.Agents, err error) {
		if err := work(ctx); err != nil {
			return have, err
		}
		ctx = context.WithoutCancel(ctx) // it is kept, so the user must hear of it
		if _, err := connect.ChooseChair(ctx, c.Client, []connect.Finding{*f}); err != nil {
			return have, err
		}
		return api.Call(ctx, c.Client, api.ListAgents, api.None{})
	}, func(have api.Agents) tea.Cmd {
		c.agents, c.screens = have.Agents, c.screens[:1]
		connect.Name(c.findings, c.agents)
		c.added, c.done = append(c.added, string(f.Agent)), fmt.Sprintf("%s is ready: %s.", f.Agent, f)
		if connect.Classifies(f.Runtime) {
			c.done = fmt.Sprintf("%s is ready. %s", f.Agent, f.Roles)
		}
		return nil
	})
}

func (c *connecting) askKey(usual inquirium.Config) tea.Cmd {
	key := &field{label: "API key", limit: credential.MaxKey, hidden: true}
	name := &field{label: "Name", limit: maxName, usual: usual.Runtime}
	model, url := &field{label: "Model", limit: 256}, &field{label: "URL", limit: 2048}
	profile := func(have []agent.Agent) (agent.Profile, bool, error) {
		given := inquirium.Config{Runtime: usual.Runtime, Credential: cmp.Or(name.value(), name.usual), Model: model.value(), URL: url.value()}
		return connect.KeyProfile(have, given, usual)
	}
	// An agent of that name keeps its model and server, so those are what an empty field means.
	about := func() string {
		p, _, _ := profile(c.agents) // a clash is refused at Enter
		model.usual, url.usual = cmp.Or(p.Runtime.Model, usual.Model), cmp.Or(p.Runtime.URL, usual.URL)
		return "The key is kept in the node's home, and sent only to " + url.usual
	}
	return c.push(&form{
		box: c.box, name: "Connect " + usual.Runtime, fields: []*field{key, name, model, url}, about: about, verb: "test and keep",
		submit: func() tea.Cmd {
			p, exists, err := profile(c.agents)
			if c.refused = err; err != nil {
				return nil
			}
			secret, f := key.value(), &connect.Finding{Agent: p.Name, Runtime: p.Runtime}
			return c.add(f, func(ctx context.Context) (err error) {
				if err = connect.AddWithKey(ctx, c.Client, p, exists, secret); err == nil && p.Classifier {
					f.Roles, err = connect.BindClassifier(context.WithoutCancel(ctx), c.Client, p.Name, exists)
				}
				return err
			})
		},
	})
}
