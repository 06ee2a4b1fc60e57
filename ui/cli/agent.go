package cli

import (
	"cmp"
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"moot/attestation"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/api"
)

func init() { register(sectionAgents, agentCommand) }

func agentCommand(s *session) *cobra.Command {
	list := operation(s, "list", "List your agents", api.ListAgents, nil, func(all api.Agents) {
		var rows table
		for _, a := range all.Agents {
			c := a.Profile.Runtime
			rows.add(a.Profile.Name, a.State, c.Runtime, text.Line(cmp.Or(c.Model, c.Adapter, c.Notes, c.Command, c.Tools.Folder), 60))
		}
		s.list(rows, "No agents yet. Find yours with `moot connect`, or add one with `moot agent add docs --runtime notes --notes DIR`.", "NAME", "STATE", "RUNTIME", "USES")
	})
	showOne := s.command("show NAME", "Show an agent, with its budget and today's spend", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.ShowAgent.At(args[0]), api.None{}, func(r agent.Report) { s.printAgent(r, s.peerNames(ctx)) })
	})
	change := func(use, short string, e api.Endpoint[api.None, agent.Agent]) *cobra.Command {
		return operation(s, use, short, e, nil, func(a agent.Agent) { s.out.done("%s is %s.", a.Profile.Name, a.State) })
	}
	remove := operation(s, "remove NAME", "Remove an agent and withdraw its offer", api.RemoveAgent, nil, func(api.None) { s.out.done("Removed %s.", s.args[0]) })
	return group("agent", "Add and control the agents on your node", agentAddCommand(s), agentSetCommand(s), list, showOne, traceCommand(s),
		agentTestCommand(s), agentWatchCommand(s), agentRebindCommand(s), agentReloginCommand(s), agentChairCommand(s), agentRenewCommand(s),
		change("enable NAME", "Let a disabled agent work again", api.EnableAgent),
		change("disable NAME", "Cancel an agent's calls, and refuse new ones", api.DisableAgent),
		change("stop NAME", "End an agent and its offer for good, keeping its trace", api.StopAgent),
		remove)
}

// warnIfIndependent tells the owner what lending such an agent means. The name may be anyone's.
func (s *session) warnIfIndependent(ctx context.Context, name string) {
	if r, err := call(ctx, s, api.ShowAgent.At(name), api.None{}); err == nil && r.Profile.Independent() {
		s.progress.warn("Other members' words can now reach %s: %s.", name, agent.IndependentRisk)
	}
}

// peerNames returns what names it can. A former member has none.
func (s *session) peerNames(ctx context.Context) map[attestation.NodeID]string {
	names := map[attestation.NodeID]string{}
	status, _ := call(ctx, s, api.GetStatus, api.None{})
	for _, peer := range status.Peers {
		names[peer.Node] = peer.Name
	}
	return names
}

func (s *session) printAgent(r agent.Report, peers map[attestation.NodeID]string) {
	p, c := r.Profile, r.Profile.Runtime
	var about table
	about.addIf("display name", p.Display)
	about.addIf("tags", joined(p.Tags))
	about.add("runtime", c.Runtime)
	about.addIf("notes", c.Notes)
	about.addIf("url", c.URL)
	about.addIf("model", c.Model)
	about.addIf("key-env", c.KeyEnv)
	about.addIf("credential", c.Credential)
	about.addIf("adapter", c.Adapter)
	about.addIf("effort", c.Effort)
	if c.Fast {
		about.add("fast", "yes")
	}
	if c.Context > 0 {
		about.add("context", count(c.Context, "token"))
	}
	about.addIf("folder", c.Tools.Folder)
	about.addIf("tools", joined(c.Tools.Allow))
	about.addIf("approval", string(c.Tools.Approval))
	about.addIf("may read", joined(c.Tools.Read))
	if c.Tools.Unconfined {
		about.add("unconfined", "yes: it can read all your files and the node's keys")
	}
	if p.Classifier {
		about.add("classifier", "yes")
	}
	about.addIf("command", c.Command)
	about.addIf("env", joined(c.Env))
	about.addIf("session", c.Session)
	about.addIf("parent", string(p.Parent))
	about.add("grants", joined(p.Grants))
	calls := oneLine("%d at once, each at most %s", p.Budget.Concurrent, millis(p.Budget.TimeoutMS))
	if p.Budget.ReplyTokens > 0 {
		calls += " and " + count(p.Budget.ReplyTokens, "reply token")
	}
	about.add("calls", calls)
	if p.Price != (agent.Price{}) {
		about.add("price", formatDollars(p.Price.Input)+" in, "+formatDollars(p.Price.Output)+" out, per million tokens")
	}
	about.add("test", testVerdict(r.Test))
	if r.Ready {
		about.add("ready", "yes, it has the manual")
	} else {
		about.add("ready", "not yet: it gets the manual with its first mail, or from `moot skill`")
	}
	about.add("key", r.Participant)
	s.out.heading("%s is %s", p.Name, r.State)
	s.out.fields(about)

	var budget table
	row := func(label string, a agent.Amount) {
		budget.add(label, humanize.Comma(a.Calls), humanize.Comma(a.Tokens), formatDollars(a.Cost), millis(a.TimeMS))
	}
	row("spent today", r.Used)
	for _, peer := range r.Peers {
		row("  for "+cmp.Or(peers[peer.Peer], string(peer.Peer)), peer.Used)
	}
	if r.Reserved != (agent.Amount{}) {
		row("reserved now", r.Reserved)
	}
	row("per day", p.Budget.Day)
	row("per peer", p.Budget.Peer)
	row("per round", p.Budget.Round)
	s.out.blank()
	s.out.table(budget, "BUDGET", "CALLS", "TOKENS", "COST", "TIME")
	warnIfHeld(s.out, r.Held)
	if len(r.Sessions) > 0 {
		s.out.blank()
		s.out.table(sessionRows(r.Sessions), "ROOM", "SESSION")
	}
	if p.Instructions != "" {
		s.out.blank()
		s.out.heading("Instructions")
		s.out.quote(p.Instructions)
	}
	if r.WithoutTools {
		s.out.blank()
		s.out.warn(withoutTools)
	}
	if failure := r.LastFailure; failure != nil {
		s.out.blank()
		s.out.warn("A call failed at %s: %s", minute(failure.At), failure.Reason)
		if failure.Detail != "" {
			s.out.quote(failure.Detail)
		}
		if failure.Limit != "" {
			s.out.line("  next: %s", failure.Limit)
		}
	}
}

func agentRenewCommand(s *session) *cobra.Command {
	var how agent.Renewal
	cmd := operation(s, "renew", "Let agents spend today's budgets again after a restore", api.RenewBudgets, &how, func(r api.Renewed) {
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
