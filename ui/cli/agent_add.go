package cli

import (
	"context"
	"reflect"

	"github.com/spf13/cobra"

	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

func agentAddCommand(s *session) *cobra.Command {
	var add api.NewAgent
	var given profileFlags
	cmd := s.command("add NAME", "Add an agent", func(ctx context.Context, args []string) error {
		add.Profile = given.profile(args[0])
		if add.Runtime.Runtime == "" && (add.Parent == "" || setsRuntime(add.Runtime)) {
			return errUsage.Because("--runtime is missing: one of %s", joined(runtimes.All().Names()))
		}
		return show(ctx, s, api.AddAgent, add, func(a agent.Agent) {
			if add.Replace {
				s.out.done("Replaced %s (%s).", a.Profile.Name, a.Profile.Runtime.Runtime)
				return
			}
			if a.Profile.External() {
				s.out.done("Added %s (external). moot never starts it: it fetches its own mail.", a.Profile.Name)
				s.hint("Next: `moot room add ROOM %[1]s`, and give your session the tools of `moot mcp --as %[1]s`.", a.Profile.Name)
				return
			}
			if a.Profile.Independent() {
				s.out.done("Added %s (%s). moot only sends it mail, and seats it only where you name it.", a.Profile.Name, a.Profile.Runtime.Runtime)
				s.hint("Next: `moot agent test %[1]s` while it runs, then `moot room add ROOM %[1]s` or `moot ask --with %[1]s`.", a.Profile.Name)
				return
			}
			if a.Profile.Classifier {
				s.out.done("Added %s (%s), as a classifier.", a.Profile.Name, a.Profile.Runtime.Runtime)
				s.hint("Next: `moot guardian --classifier %[1]s`, or `moot role bind toolsearch-classifier %[1]s`.", a.Profile.Name)
				return
			}
			s.out.done("Added %s (%s). It works only for you until you offer it.", a.Profile.Name, a.Profile.Runtime.Runtime)
			if a.Profile.Writes() {
				s.hint("It can edit or run things, so it sits only where you name it: `moot ask --with %s QUESTION`.", a.Profile.Name)
				return
			}
			s.hint("Next: `moot ask QUESTION`, or `moot offer publish --agent %s --topic general`.", a.Profile.Name)
		})
	})
	cmd.Long = "Add an agent: a runtime, instructions and a budget. Every budget has a default,\nwhich `moot agent show` prints and `moot agent set` changes."
	cmd.Example = `  moot agent add docs --runtime notes --notes ./docs
  moot agent add local --runtime openai --url http://127.0.0.1:11434/v1 --model qwen3
  moot agent add critic --runtime command --command ./review.sh --calls-per-day 20`
	given.declare(cmd.Flags())
	cmd.Flags().BoolVar(&add.Replace, "replace", false, "replace the whole profile of an agent that exists")
	return cmd
}

// setsRuntime reports whether a config says more than a child may: its tools.
func setsRuntime(c inquirium.Config) bool {
	return !reflect.DeepEqual(c, inquirium.Config{Tools: c.Tools, Dir: c.Dir})
}
