package cli

import (
	"context"
	"errors"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/ui/mcp"
)

func init() { register(sectionAgents, mcpCommand, skillCommand) }

func scopeFlags(cmd *cobra.Command, scope *api.TokenScope) {
	cmd.Flags().StringVar((*string)(&scope.As), "as", "", "act as this `AGENT`")
	cmd.Flags().StringVar(&scope.Room, "room", "", "only in this `ROOM` (default: all of its rooms)")
	rule(cmd, func(given func(string) bool) error {
		if given("room") && !given("as") || given("as") && scope.As == "" {
			return errors.New("--as is missing")
		}
		return nil
	})
}

func mcpCommand(s *session) *cobra.Command {
	var (
		scope     api.TokenScope
		tokenFile string
	)
	cmd := s.standalone("mcp", "Give a harness the panel, or an agent's rooms, as an MCP server on stdio", func(ctx context.Context, _ []string) error {
		access := mcp.ForTurn(tokenFile)
		if tokenFile == "" {
			if err := s.findHome(); err != nil {
				return err
			}
			scope.Dir, _ = os.Getwd() // without one, the node says what is missing
			access = mcp.ForSession(s.home, scope)
		}
		if isTerminal(s.stdin) {
			s.hint("This speaks MCP, and is for a harness to start: see `moot mcp config --help`. Ctrl-C ends it.")
		}
		return mcp.Serve(ctx, access, s.version, s.stdin, os.Stdout)
	})
	cmd.Long = `Serve tools to a harness, as an MCP server on stdio. Without --as they are Ask,
Review and Result, on the git repository that the harness runs in. With it they
read and write that agent's rooms. None can approve, publish or speak as anyone else.`
	cmd.Example = "  moot mcp config claude-code --install\n  moot mcp config claude-code --as helper --install"
	scopeFlags(cmd, &scope)
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "use the token of one turn, in this `FILE`; the node passes it")
	exclude(cmd, "as", "token-file")
	cmd.AddCommand(mcpConfigCommand(s), mcpGrantCommand(s), mcpGrantsCommand(s), mcpRevokeCommand(s))
	return cmd
}

// serverName is what every harness accepts, and none takes for a flag.
var serverName = regexp.MustCompile(`^\w[\w-]{0,31}$`)

func mcpConfigCommand(s *session) *cobra.Command {
	var (
		scope   api.TokenScope
		name    string
		install bool
	)
	cmd := s.command("config HARNESS", "Print or install the settings that connect claude-code, codex or gemini", func(ctx context.Context, args []string) error {
		harness, known := mcp.Harnesses[args[0]]
		if !known {
			return errUsage.Because("HARNESS is claude-code, codex or gemini, not %q", args[0])
		}
		if !serverName.MatchString(name) {
			return errUsage.Because("--name takes up to 32 letters, digits, - and _")
		}
		launch, err := s.bridgeLaunch(ctx, scope)
		if err != nil {
			return err
		}
		result := struct {
			mcp.Launch
			Name      string `json:"name"`
			Config    string `json:"config"`
			Installed bool   `json:"installed"`
		}{Launch: launch, Name: name, Installed: install}
		if result.Config, err = harness.Config(name, launch); err != nil {
			return err
		}
		if !install {
			return s.result(result, func() {
				s.out.bare(result.Config)
				s.hint("Add this to %s, or run the command again with --install.", harness.File)
			})
		}
		said, err := harness.Install(ctx, name, launch)
		if err != nil {
			return err
		}
		return s.result(result, func() {
			if scope.As == "" {
				s.out.done("New sessions of %s can ask the panel, and have it review a change.", args[0])
			} else {
				s.out.done("New sessions of %s take part as %s.", args[0], scope.As)
			}
			s.hint("%s", said)
		})
	})
	cmd.Long = `Print the settings that give a Claude Code, Codex or Gemini CLI of your own the
tools Ask, Review and Result, or with --as let it take part in rooms as an agent.
With --install, the harness's own "mcp add" stores them: Claude Code for the
current directory, the others for all. A server of the same name is never replaced.`
	cmd.Example = "  moot mcp config claude-code --install\n  moot mcp config codex --as helper --room team"
	scopeFlags(cmd, &scope)
	cmd.Flags().StringVar(&name, "name", "moot", "the server's `NAME` in the harness")
	cmd.Flags().BoolVar(&install, "install", false, "have the harness add it to its settings")
	return cmd
}

// bridgeLaunch returns a command line that works whatever a harness's PATH and
// environment are. The scope is tried now, where its owner will see a mistake.
func (s *session) bridgeLaunch(ctx context.Context, scope api.TokenScope) (mcp.Launch, error) {
	program, err := os.Executable()
	launch := mcp.Launch{Command: program, Args: []string{"mcp", "--home", string(s.home)}}
	if scope.As == "" {
		return launch, err
	} else if _, err := call(ctx, s, api.IssueToken, scope); err != nil {
		return mcp.Launch{}, err
	}
	launch.Args = append(launch.Args, "--as", string(scope.As))
	if scope.Room != "" {
		launch.Args = append(launch.Args, "--room", scope.Room)
	}
	return launch, err
}
