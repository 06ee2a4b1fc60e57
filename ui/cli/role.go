package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"moot/internal/text"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/team"
	"moot/ui/asker"
)

func init() { register(sectionAgents, roleCommand, teamCommand) }

func roleCommand(s *session) *cobra.Command {
	list := operation(s, "list", "List the roles, their bindings and the binding sets", api.GetRoster, nil, s.roster)
	add := s.command("add NAME DESCRIPTION", "Add a role, or change its description", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.DefineRole, role.Definition{Name: role.Name(args[0]), Description: args[1]}, func(r role.Roster) {
			s.bound(r, role.Name(args[0]))
		})
	})
	add.Example = `  moot role add tester "Writes the tests that a change lacks."`
	remove := operation(s, "remove NAME", "Remove a role that you added", api.RemoveRole, nil, func(role.Roster) { s.out.done("The role %s is removed.", s.args[0]) })
	set := func(verb, short, done string, e api.Endpoint[api.None, role.Roster]) *cobra.Command {
		return operation(s, verb+" NAME", short, e, nil, func(r role.Roster) {
			s.out.done("The set %s is %s.", s.args[0], done)
			for _, troubled := range r.Roles {
				if troubled.Trouble != "" && troubled.Binding != (role.Binding{}) {
					s.progress.warn("%s: %s", troubled.Name, troubled.Trouble)
				}
			}
		})
	}
	return group("role", "Choose which models play which parts in a team", list, roleModelsCommand(s), add, remove, roleBindCommand(s),
		group("set", "Keep all bindings under a name, and switch between such sets",
			set("save", "Save the present bindings", "saved", api.SaveSet),
			set("apply", "Replace all bindings with a saved set", "applied", api.ApplySet),
			set("remove", "Delete a saved set", "removed", api.RemoveSet)))
}

func roleBindCommand(s *session) *cobra.Command {
	var (
		to      role.Binding
		restore bool
	)
	cmd := s.command("bind ROLE [AGENT]", "Bind a role to an agent's model, or to another node's offer", func(ctx context.Context, args []string) error {
		switch {
		case restore && (len(args) > 1 || to != role.Binding{}):
			return errUsage.Because("--default takes no agent and no settings")
		case restore:
		case len(args) == 1 || args[1] == "":
			return errUsage.Because("name an AGENT or an offer, or pass --default")
		case strings.Contains(args[1], "/"):
			to.Offer = args[1]
		default:
			to.Agent = args[1]
		}
		return show(ctx, s, api.BindRole.At(args[0]), to, func(r role.Roster) { s.bound(r, role.Name(args[0])) })
	})
	cmd.Long = "Bind a role to one of your agents, whose runtime, key, tools and budget it then\nuses, or to an offer, written NODE/AGENT. Participants that have started keep their model."
	cmd.Example = "  moot role bind zenith claude --model opus --effort high\n  moot role bind reviewer bob/critic --max-price 2\n  moot role bind zenith --default"
	f := cmd.Flags()
	f.StringVar(&to.Model, "model", "", "run this `MODEL` in place of the agent's own")
	f.StringVar(&to.Effort, "effort", "", "reason at this `LEVEL`")
	f.BoolVar(&to.Fast, "fast", false, "use the provider's faster, dearer tier")
	f.Var(natural(&to.MaxPrice), "max-price", "pay an offer up to `N` credits a message")
	f.BoolVar(&restore, "default", false, "restore the role's default")
	return cmd
}

func roleModelsCommand(s *session) *cobra.Command {
	return operation(s, "models", "List the models and offers that a role can be bound to", api.ListModels, nil, func(all api.Models) {
		var rows table
		for _, c := range all.Models {
			var notes []string
			if c.CanFast {
				notes = append(notes, "can be fast")
			}
			if c.Classifier {
				notes = append(notes, "classifier")
			}
			if c.Binding.Offer != "" {
				notes = append(notes, price(c.Price))
			}
			rows.add(cmp.Or(c.Binding.Offer, c.Binding.Agent), cmp.Or(c.Binding.Model, "-"), cmp.Or(strings.Join(c.Efforts, " "), "-"), joined(notes))
		}
		s.list(rows, "No models. Add one with `moot connect`.", "AGENT", "MODEL", "EFFORTS", "NOTES")
	})
}

func (s *session) roster(roster role.Roster) {
	var rows table
	for _, r := range roster.Roles {
		rows.add(r.Name, r.Kind, playedBy(r), text.Line(r.Description, 64))
	}
	s.list(rows, "No roles.", "ROLE", "KIND", "PLAYED BY", "FOR")
	var sets []string
	for _, set := range roster.Sets {
		if sets = append(sets, string(set.Name)); set.Current {
			sets[len(sets)-1] += " (current)"
		}
	}
	if len(sets) > 0 {
		s.out.line("Sets: %s", joined(sets))
	}
	for _, r := range roster.Roles {
		if r.Trouble != "" {
			s.out.warn("%s: %s", r.Name, r.Trouble)
		}
	}
}

func (s *session) bound(roster role.Roster, name role.Name) {
	for _, r := range roster.Roles {
		if r.Name == name {
			s.out.done("%s is played by %s.", name, playedBy(r))
			if r.Trouble != "" {
				s.progress.warn("%s", r.Trouble)
			}
		}
	}
}

func playedBy(r role.Role) string { return cmp.Or(bindingWords(r.Binding), r.Default) }

func bindingWords(b role.Binding) string {
	var terms []string
	for _, term := range []string{b.Model, b.Effort} {
		if term != "" {
			terms = append(terms, term)
		}
	}
	if b.Fast {
		terms = append(terms, "fast")
	}
	if b.MaxPrice > 0 {
		terms = append(terms, "up to "+price(b.MaxPrice))
	}
	if len(terms) == 0 {
		return b.Agent + b.Offer
	}
	return b.Agent + b.Offer + " (" + joined(terms) + ")"
}

func teamCommand(s *session) *cobra.Command {
	list := operation(s, "list", "List the teams", api.ListTeams, nil, func(all api.Teams) {
		var rows table
		for _, t := range all.Teams {
			running := 0
			for _, th := range t.Threads[1:] {
				if th.State == team.Running {
					running++
				}
			}
			rows.add(t.Name, bindingWords(t.Threads[0].Binding), len(t.Threads)-1, running, t.Dir)
		}
		s.list(rows, "No teams. Open one with `moot workspace`.", "TEAM", "CONTROLLER", "PARTICIPANTS", "RUNNING", "REPOSITORY")
	})
	one := operation(s, "show TEAM", "Show a team's controller and participants", api.GetTeam, nil, func(t team.Team) {
		var rows table
		for _, th := range t.Threads {
			rows.add(th.Handle, cmp.Or(th.Role, "controller"), bindingWords(th.Binding), th.State, asker.Spent(th.Spent), th.Patch, th.Reason)
		}
		s.list(rows, "No threads.", "HANDLE", "ROLE", "PLAYED BY", "STATE", "SPENT", "PATCH", "REASON")
	})
	return group("team", "See the teams of the workspace, and who is at work in them", list, one)
}
