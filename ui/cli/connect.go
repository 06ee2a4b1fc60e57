package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/node"
	"moot/node/agent"
	"moot/node/api"
	"moot/ui/connect"
)

func init() { register(sectionAgents, connectCommand) }

var errNothingFound = refusal.New(refusal.CLI, refusal.NotFound, "nothing-found",
	"no coding harness is on PATH, and no local model server answers",
	"start one; or give a provider's key to `moot connect anthropic` or `moot connect openai`; or name a server with --from openai=URL")

type connectResult struct {
	Found []connect.Finding `json:"found"`
	Chair agent.Name        `json:"chair,omitzero"`
}

func connectCommand(s *session) *cobra.Command {
	var (
		from []string
		yes  bool
	)
	cmd := s.command("connect", "Find the models and coding harnesses that you have, and add them", func(ctx context.Context, _ []string) error {
		findings, err := connect.Discover(ctx, from)
		if errors.Is(err, connect.ErrPlace) {
			return errUsage.Because("%s", refusal.From(refusal.CLI, err).Message)
		}
		if err != nil {
			return err
		}
		return s.connect(ctx, findings, yes)
	})
	cmd.Long = `Find coding harnesses on PATH and model servers at their usual local ports, and offer
to add each as an agent. Each is tested with one short call. The first model becomes
your chair, unless you have one. Your node is started if need be.`
	cmd.Example = "  moot connect\n  moot connect --yes --from ollama=http://gpu-box:11434\n  moot connect anthropic"
	cmd.Flags().StringSliceVar(&from, "from", nil, "look only at this `RUNTIME[=URL]`; may be repeated (default: $MOOT_CONNECT_FROM)")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "add everything found, with one model of each server")
	cmd.AddCommand(keyCommands(s)...)
	return cmd
}

func (s *session) connect(ctx context.Context, findings []connect.Finding, yes bool) error {
	var tty *terminal
	if !yes && !s.json {
		if tty = openTerminal(); tty != nil {
			defer tty.close()
		}
	}
	if len(findings) == 0 && (yes || !s.json) {
		return errNothingFound
	}
	adding := yes || tty != nil
	if adding {
		if err := s.ensureNode(ctx); err != nil {
			return err
		}
	}
	have, err := call(ctx, s, api.ListAgents, api.None{})
	if err != nil && !errors.Is(err, home.ErrNotRunning) {
		return err
	}
	connect.Name(findings, have.Agents)
	if !adding {
		return s.result(connectResult{Found: findings}, func() {
			var rows table
			for _, f := range findings {
				rows.add(f.Agent, f.State, f)
			}
			s.out.table(rows, "AGENT", "STATE", "USES")
			s.hint("Add them with `moot connect --yes`.")
		})
	}
	for i := range findings {
		f := &findings[i]
		wanted := f.State == connect.Found
		if wanted && tty != nil {
			if wanted, err = tty.confirm(ctx, oneLine("Add %s as %s?", f, f.Agent)); err != nil {
				return err
			}
		}
		if !wanted {
			continue
		}
		s.progress.faint("Testing %s …", f)
		f.State = connect.Added
		if err := connect.Add(ctx, s.client, agent.Profile{Name: f.Agent, Runtime: f.Runtime}); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			f.State, f.Error = connect.Failed, refusal.From(refusal.CLI, err)
		}
	}
	return s.concludeConnect(ctx, findings)
}

// ensureNode starts the node unless it runs.
func (s *session) ensureNode(ctx context.Context) error {
	if isRunning(s.home) {
		return nil
	}
	s.progress.faint("Starting your node in %s.", s.home)
	return detach(ctx, s.home, node.Flags{})
}

// concludeConnect picks a chair if there is none, and reports.
func (s *session) concludeConnect(ctx context.Context, findings []connect.Finding) error {
	working := slices.DeleteFunc(slices.Clone(findings), func(f connect.Finding) bool { return f.State != connect.Added && f.State != connect.Present })
	failed := slices.IndexFunc(findings, func(f connect.Finding) bool { return f.Error != nil })
	if len(findings) == 1 && failed == 0 {
		return findings[0].Error
	}
	chair, err := connect.ChooseChair(ctx, s.client, working)
	if err != nil {
		return err
	}
	err = s.result(connectResult{findings, chair}, func() {
		for _, f := range findings {
			switch f.State {
			case connect.Added:
				s.out.done("%s is ready: %s.", f.Agent, f)
			case connect.Present:
				s.out.done("%s was there already: %s.", f.Agent, f)
			case connect.Failed:
				s.out.warn("Left out %s: %s", f, f.Error.Message)
			case connect.Found: // declined
			}
		}
		if len(working) > 0 {
			s.out.line("Your chair is %s.", chair)
			s.hint("Next: `moot review` in a git repository, or `moot ask QUESTION`.")
		}
	})
	if err == nil && len(working) == 0 && failed >= 0 {
		return errReported
	}
	return err
}
