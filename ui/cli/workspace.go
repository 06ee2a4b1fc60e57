package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"moot/ui/tui"
)

func init() { register(sectionRooms, workspaceCommand) }

func workspaceCommand(s *session) *cobra.Command {
	o := tui.Options{NoColor: os.Getenv("NO_COLOR") != ""}
	cmd := s.command("workspace", "Work with a controller agent and the participants that it starts", func(ctx context.Context, _ []string) error {
		switch {
		case !slices.Contains([]tui.Background{tui.Auto, tui.Dark, tui.Light}, o.Background):
			return errUsage.Because("--theme takes auto, dark or light")
		case s.json || !isTerminal(s.stdin) || !isTerminal(os.Stdout):
			return errNoWindow.Then("run it in a terminal, without a pipe or --json; scripts have `moot team`")
		case os.Getenv("TERM") == "dumb":
			return errNoWindow.Because("the workspace needs a terminal that can move its cursor, and TERM is dumb")
		}
		if err := s.ensureNode(ctx); err != nil {
			return err
		}
		o.Home = s.home
		o.Dir, _ = os.Getwd() // without one, the team has no repository
		// When the window is closed, the drafts are still to be saved.
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
		return tui.Run(ctx, o)
	})
	cmd.Long = `Open the terminal workspace: your conversation with a controller agent, and beside
it one of the participants that it starts. Closing it stops nobody, and opening it
again restores the conversation. Your node is started if need be.

Each git repository has a team of its own. There every agent works on a copy, and
its changes come back as a patch: /diff shows it, and /apply makes it yours.

Inside, / lists the commands and /help the keys. NO_COLOR is obeyed.`
	cmd.Example = "  moot workspace\n  moot workspace --controller claude --theme light"
	cmd.Flags().StringVar(&o.Controller, "controller", "", "the `AGENT` that leads the team (default: the last one, else your chair)")
	cmd.Flags().StringVar((*string)(&o.Team), "team", "", "go back to the `TEAM` of that name, wherever you are")
	cmd.Flags().StringVar((*string)(&o.Background), "theme", string(tui.Auto), "the `THEME`: dark, light, or auto to ask the terminal")
	return cmd
}
