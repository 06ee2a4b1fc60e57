package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/ui/acp"
)

func init() { register(sectionRooms, acpCommand) }

func acpCommand(s *session) *cobra.Command {
	var o acp.Options
	cmd := s.command("acp", "Put your team into an editor, as an ACP agent on stdio", func(ctx context.Context, _ []string) error {
		if err := s.ensureNode(ctx); err != nil {
			return err
		}
		if isTerminal(s.stdin) {
			s.hint("This speaks ACP, and is for an editor to start. Ctrl-C ends it.")
		}
		o.Client, o.Version = api.NewClient(s.home), s.version
		acp.Serve(ctx, o, s.stdin, os.Stdout)
		return nil
	})
	cmd.Long = `Serve the workspace's teams to an editor that speaks the Agent Client Protocol.
Each session is a team in the editor's repository. Its tool calls, requests for
permission and patches appear there, and /apply puts a patch into your files.
Closing the editor stops nobody. Your node is started if need be.`
	cmd.Example = "  moot acp\n  moot acp --controller claude"
	cmd.Flags().StringVar(&o.Controller, "controller", "", "the `AGENT` that leads the team (default: the last one, else your chair)")
	cmd.Flags().StringVar((*string)(&o.Team), "team", "", "have every new session join the `TEAM` of that name")
	return cmd
}
