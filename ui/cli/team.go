package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/team"
)

func init() { register(sectionAgents, teamCommand) }

func teamCommand(s *session) *cobra.Command {
	list := s.command("list", "List the teams", func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.ListTeams, api.None{}, func(all api.Teams) {
			var rows table
			for _, t := range all.Teams {
				running := 0
				for _, th := range t.Threads[1:] {
					if th.State == team.Running {
						running++
					}
				}
				rows.add(t.Name, bindingWords(t.Threads[0].Binding), len(t.Threads)-1, running)
			}
			s.list(rows, "No teams. Open one with `moot workspace`.", "TEAM", "CONTROLLER", "PARTICIPANTS", "RUNNING")
		})
	})
	one := s.command("show TEAM", "Show a team's controller and participants", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.GetTeam.At(args[0]), api.None{}, func(t team.Team) {
			var rows table
			for _, th := range t.Threads {
				rows.add(th.Handle, cmp.Or(th.Role, "controller"), bindingWords(th.Binding), th.State, th.Reason)
			}
			s.list(rows, "No threads.", "HANDLE", "ROLE", "PLAYED BY", "STATE", "REASON")
		})
	})
	return group("team", "See the teams of the workspace, and who is at work in them", list, one)
}
