package cli

import (
	"context"

	"github.com/spf13/cobra"

	"moot/node/agent"
	"moot/node/api"
)

func agentRenewCommand(s *session) *cobra.Command {
	var how agent.Renewal
	cmd := s.command("renew", "Let agents spend today's budgets again after a restore", func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.RenewBudgets, how, func(r api.Renewed) {
			switch {
			case r.Was == "":
				s.out.done("No budget is held back by a restore. To raise one, use `moot agent set`.")
			case r.Held == "":
				s.out.done("Your agents work again, for you and for other members.")
			default:
				s.out.done("Your agents work for you again.")
			}
			warnIfHeld(s.progress, r.Held)
		})
	})
	cmd.Long = "A restored node cannot know what its agents spent after the backup, so it counts their\n" +
		"budgets as spent until 00:00 UTC. This gives them what the backup had left of today's."
	cmd.Flags().BoolVar(&how.Peers, "peers", false, "also let other members spend their shares again")
	return cmd
}

func warnIfHeld(p *printer, held agent.Hold) {
	switch held {
	case agent.HeldForAll:
		p.warn("After the restore, today's budgets count as spent until 00:00 UTC, or until `moot agent renew`.")
	case agent.HeldForPeers:
		p.warn("After the restore, other members' shares count as spent until 00:00 UTC, or until `moot agent renew --peers`.")
	}
}
