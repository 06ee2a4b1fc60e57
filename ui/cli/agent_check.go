package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"moot/node/agent"
	"moot/node/api"
)

func agentTestCommand(s *session) *cobra.Command {
	return s.command("test NAME", "Make one real call to an agent, outside its budget", func(ctx context.Context, args []string) error {
		return showTesting(ctx, s, agent.Name(args[0]), api.TestAgent.At(args[0]), api.None{}, func(report agent.Conformance) {
			s.out.done("%s passed, in %s.", args[0], millis(report.TookMS))
			if report.WithoutTools {
				s.out.warn(withoutTools)
			}
		})
	})
}

const withoutTools = "Its model or server takes no tools, so in rooms it answers without moot's."

func agentReloginCommand(s *session) *cobra.Command {
	cmd := s.command("relogin NAME", "Move an agent to the login that the node has now", func(ctx context.Context, args []string) error {
		return showTesting(ctx, s, agent.Name(args[0]), api.ReloginAgent.At(args[0]), api.None{}, func(agent.Conformance) {
			s.out.done("%s runs on the present login, and passed its test.", args[0])
		})
	})
	cmd.Long = `Move an agent to the login that the node has now, and test it.

An agent keeps to the account that it was set up with. Its calls fail once the node's
environment or the harness's settings choose another, until you accept that here.`
	return cmd
}

func testVerdict(report *agent.Conformance) string {
	switch {
	case report == nil:
		return "not yet run"
	case report.Passed:
		return "passed " + minute(report.At)
	}
	return "failed " + minute(report.At) + " (" + string(report.Code) + ")"
}

func agentRebindCommand(s *session) *cobra.Command {
	var to agent.Rebinding
	cmd := operation(s, "rebind NAME", "Replace sessions that a harness has lost", api.RebindAgent, &to, func(rebound api.Sessions) {
		s.list(sessionRows(rebound.Sessions), "The agent has no lost session. Your own session with it counts as new.", "ROOM", "SESSION")
	})
	cmd.Long = `Replace sessions that a harness has lost with new ones, which remember nothing.

With --room and --session, that room goes on in a conversation that the harness has,
and its members can ask about anything that the conversation holds.

Without flags, it also tells the node that your own session with the agent (moot mcp --as)
has begun anew, and no longer holds other nodes' words. With --room, it says that of a
command agent's memory of the room.`
	cmd.Flags().StringVar(&to.Room, "room", "", "only the session of this `ROOM`: a standing room's name, or an id from 'moot agent show'")
	cmd.Flags().StringVar(&to.Session, "session", "", "go on with the harness's conversation `ID`")
	return cmd
}

func sessionRows(sessions []agent.Session) (rows table) {
	for _, session := range sessions {
		id := cmp.Or(session.ID, "new")
		if session.Lost {
			id += " (lost)"
		}
		rows.add(cmp.Or(string(session.Room), "your own rounds"), id)
	}
	return rows
}

var chairReasons = map[agent.ChairReason]string{
	agent.ChairChosen:     "It was chosen, here or by `moot connect`.",
	agent.ChairFirstModel: "You have chosen none, and it is the first model that you added.",
	agent.ChairNoModel:    "It is built in, and only quotes: you have chosen none, and have no running model that cannot write.",
	agent.ChairUnfit:      "It is built in, and only quotes: the one that you chose cannot speak now, or has become able to write.",
}

func agentChairCommand(s *session) *cobra.Command {
	cmd := s.command("chair [NAME]", "Show or choose the agent that drafts your answers", func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return show(ctx, s, api.GetChair, api.None{}, func(chair agent.Chairing) {
				s.out.line("The default chair is %s. %s", chair.Agent, chairReasons[chair.Why])
			})
		}
		return show(ctx, s, api.SetChair, api.DefaultChair{Agent: agent.Name(args[0])}, func(chair api.DefaultChair) {
			s.out.line("The default chair is %s.", chair.Agent)
		})
	})
	cmd.Long = "Show or choose the agent that drafts your answers. Until you choose, it is the first model that you\nadded. The name chair is the built-in one, which only quotes.\n`ask --chair` and ask.chair in config.toml come first."
	return cmd
}
