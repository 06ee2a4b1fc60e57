package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/gateway"
	"moot/node/round"
)

func init() { register(sectionAgents, gatewayCommand, consentCommand) }

func gatewayCommand(s *session) *cobra.Command {
	var change gateway.Change
	cmd := s.command("gateway", "Use the panel and members' models from any OpenAI or Anthropic client", func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.SetGateway, change, func(g gateway.Status) {
			if !g.On {
				s.out.done("The gateway is off. `moot gateway` turns it on again, with the same address and key.")
				return
			}
			var names []string
			for _, m := range g.Models {
				names = append(names, m.Name)
			}
			s.out.done("The gateway is on, and stays so after a restart.")
			var about table
			about.add("url", g.URL)
			about.add("key", g.Key)
			about.add("models", joined(names))
			s.out.fields(about)
			s.out.blank()
			s.out.faint("For OpenAI's clients:")
			s.out.bare("  export OPENAI_BASE_URL=" + g.URL + " OPENAI_API_KEY=" + g.Key + "\n")
			s.out.faint("For Anthropic's, such as Claude Code:")
			s.out.bare("  export ANTHROPIC_BASE_URL=" + strings.TrimSuffix(g.URL, "/v1") + " ANTHROPIC_AUTH_TOKEN=" + g.Key + "\n")
			if len(g.Models) == 1 || g.Models[1].Own {
				s.hint("No member lends you a model yet. One does with `moot offer publish --agent NAME --raw`.")
			}
		})
	})
	cmd.Long = `Turn the gateway on, and print how to point a client at it. It listens on this
machine only, and its key reaches nothing else of your node. Its models are:

  NODE/AGENT  a model that a member lends with "moot offer publish --raw", or your own
  panel       a round, whose draft is the reply; nothing is published or paid

It serves /v1/models, /v1/chat/completions, /v1/responses and /v1/messages. A lent
model has the routes that its server has: moot translates nothing.`
	cmd.Example = "  moot gateway\n  moot gateway --rotate\n  moot gateway --off"
	cmd.Flags().BoolVar(&change.Rotate, "rotate", false, "make a new key; the old one ends at once")
	cmd.Flags().BoolVar(&change.Off, "off", false, "turn it off")
	exclude(cmd, "rotate", "off")
	return cmd
}

func consentCommand(s *session) *cobra.Command {
	return group("consent", "See to whom your tools may send files without asking you",
		operation(s, "list", "List the panels that you have allowed, for MCP sessions and the gateway", api.ListConsents, nil, func(all api.Consents) {
			var rows table
			for _, c := range all.Consents {
				rows.add(string(c.ID), c.Place, c.Agent)
			}
			s.list(rows, "None. You are asked in `moot inbox` before a tool's files first go to another member.", "ID", "FROM", "TO")
		}),
		operation(s, "withdraw ID", "Be asked again", api.WithdrawConsent, nil, func(c round.Consent) {
			s.out.done("You are asked again before files from %s go to %s.", c.Place, c.Agent)
		}))
}
