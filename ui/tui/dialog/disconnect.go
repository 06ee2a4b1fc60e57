package dialog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/node/agent"
	"moot/node/api"
	"moot/ui/connect"
	"moot/ui/tui/grid"
)

// Disconnect removes what Connect added, after saying what goes with it.
func Disconnect(env Env) Dialog {
	d := &disconnecting{box: newBox(env)}
	return d.open(d, func() tea.Cmd {
		return follow(d.box, watched(d.box, "agent", api.ListAgents), func(have api.Agents) tea.Cmd {
			d.agents, d.loaded = have.Agents, true
			return nil
		})
	})
}

type disconnecting struct {
	*box
	menu   menu
	agents []agent.Agent
	loaded bool
}

func (d *disconnecting) page(width int) page {
	var entries []entry
	for _, f := range connect.Connected(d.agents) {
		entries = append(entries, entry{string(f.Agent), []grid.Span{span(string(f.Agent), ""), span(f.String(), d.Faint)}})
	}
	if len(entries) == 0 && d.loaded {
		entries = append(entries, d.heading("No model or harness is connected. Add one with /connect."))
	}
	p := d.menu.lay(d.ink, width, entries)
	p.title, p.keys = "Disconnect", []hint{{"enter", "disconnect"}, {"esc", "close"}}
	return p
}

func (d *disconnecting) press(key string) tea.Cmd {
	if key != "enter" || len(d.menu.items) == 0 {
		return nil
	}
	name := agent.Name(d.menu.chosen)
	secret := connect.OwnKey(d.agents, name)
	remove := func(ctx context.Context) (api.None, error) {
		return api.None{}, connect.Remove(ctx, d.Client, name, secret)
	}
	return perform(d.box, "Checking what uses it", func(ctx context.Context) ([]string, error) {
		return d.effects(ctx, name, secret)
	}, func(effects []string) tea.Cmd {
		return d.confirm(fmt.Sprintf("Disconnect %s?", name), "disconnect", func() tea.Cmd {
			return perform(d.box, "Disconnecting", remove, func(api.None) tea.Cmd { return d.close(fmt.Sprintf("Disconnected %s.", name)) })
		}, effects...)
	})
}

// effects says what is lost with an agent.
func (d *disconnecting) effects(ctx context.Context, name agent.Name, key string) ([]string, error) {
	effects := []string{fmt.Sprintf("The agent %s is removed, with its settings, its trace and any offer of it.", name)}
	if key != "" {
		effects = append(effects, fmt.Sprintf("Its API key, %s, is deleted from this node.", key))
	}
	roster, err := api.Call(ctx, d.Client, api.GetRoster, api.None{})
	if err != nil {
		return nil, err
	}
	var roles []string
	for _, r := range roster.Roles {
		if r.Binding.Agent == string(name) {
			roles = append(roles, string(r.Name))
		}
	}
	if len(roles) > 0 {
		effects = append(effects, "These roles stop until you bind them anew: "+strings.Join(roles, ", ")+".")
	}
	controller, err := d.controller(ctx)
	if slices.Contains([]string{controller.Agent, controller.Binding.Agent}, string(name)) {
		effects = append(effects, "This workspace's controller runs on it, and stops answering.")
	}
	return effects, err
}
