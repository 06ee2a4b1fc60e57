package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/tools/profile"
	"moot/node/tools/toolsearch"
)

var deciders = map[inquirium.ApprovalMode]string{
	inquirium.Manual:     "Each call waits for you in `moot inbox`.",
	inquirium.AutoReview: "Guardian decides each call, until the agent reads someone else's words: then you do.",
	inquirium.FullAccess: "Its calls are made without asking anyone, until the agent reads someone else's words: then you decide.",
}

func mcpGrantCommand(s *session) *cobra.Command {
	var g toolsearch.Grant
	cmd := s.command("grant AGENT NAME COMMAND...", "Let an agent search and call the tools of an MCP server", func(ctx context.Context, args []string) (err error) {
		g.Agent, g.Name, g.Command = agent.Name(args[0]), toolsearch.ServerName(args[1]), args[2:]
		if err := locate(g.Command, toolsearch.ErrGrant); err != nil {
			return err
		}
		if g.Dir, err = filepath.Abs(g.Dir); err != nil {
			return err
		}
		return show(ctx, s, api.GrantServer, g, func(granted toolsearch.Granted) {
			s.out.done("%s has MCP server %s. Tools to find there: %d.", granted.Agent, granted.Name, granted.Tools)
			if granted.Unusable > 0 {
				s.out.warn("Left out, for their name or the size of their schema: %d.", granted.Unusable)
			}
			s.hint("%s", deciders[granted.Mode])
		})
	})
	cmd.Long = `Let an agent search and call the tools of an MCP server on stdio. The server is
tried now, and later runs on demand, as you and without isolation. Its tools stay
out of the agent's context until ToolSearch picks them. Peers cannot reach them.`
	cmd.Example = "  moot mcp grant coder tracker --env TRACKER_TOKEN -- ./tracker-mcp --stdio"
	f := cmd.Flags()
	f.StringArrayVar(&g.Env, "env", nil, "let it see the variable `NAME` of the node's environment")
	f.StringVar(&g.Dir, "dir", "", "run it in `DIR` (default: the current one)")
	f.StringVar((*string)(&g.Approval), "approval", "", "`MODE`: manual, auto-review or full (default: the agent's, else manual)")
	return cmd
}

func mcpGrantsCommand(s *session) *cobra.Command {
	return operation(s, "grants", "Show the MCP servers that agents are granted", api.ListServers, nil, func(all api.ServerGrants) {
		for _, g := range all.Grants {
			s.out.line("%s  %s  %s", g.Agent, g.Name, profile.Quote(g.Command...))
			s.out.faint("  approval: %s; variables: %s; in: %s", cmp.Or(g.Approval, "the agent's, else manual"),
				cmp.Or(strings.Join(g.Env, " "), "none"), cmp.Or(g.Dir, "an empty folder"))
		}
		if len(all.Grants) == 0 {
			s.hint("No agent has an MCP server. Give one with `moot mcp grant`.")
		}
	})
}

func mcpRevokeCommand(s *session) *cobra.Command {
	return operation(s, "revoke AGENT NAME", "Take an MCP server away, stop it, and end its calls", api.RevokeServer, nil, func(api.None) { s.out.done("%s no longer has MCP server %s.", s.args[0], s.args[1]) })
}
