package cli

import (
	"context"
	"os"
	"reflect"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

func agentAddCommand(s *session) *cobra.Command {
	var add api.NewAgent
	var grants []string
	cmd := s.command("add NAME", "Add an agent", func(ctx context.Context, args []string) error {
		add.Name = agent.Name(args[0])
		for _, grant := range grants {
			add.Grants = append(add.Grants, agent.Capability(grant))
		}
		if add.Runtime.Runtime == "" && (add.Parent == "" || setsRuntime(add.Runtime)) {
			return errUsage.Because("--runtime is missing: one of %s", joined(runtimes.All().Names()))
		}
		add.Runtime.Dir, _ = os.Getwd() // without one, only relative paths are refused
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
			s.out.done("Added %s (%s). It works only for you until you offer it.", a.Profile.Name, a.Profile.Runtime.Runtime)
			s.hint("Next: `moot ask QUESTION`, or `moot offer publish --agent %s --topic general`.", a.Profile.Name)
		})
	})
	cmd.Long = "Add an agent: a runtime, instructions and a budget. Every budget has a default,\nwhich `moot agent show` prints."
	cmd.Example = `  moot agent add docs --runtime notes --notes ./docs
  moot agent add local --runtime openai --url http://127.0.0.1:11434/v1 --model qwen3
  moot agent add critic --runtime command --command ./review.sh --calls-per-day 20`
	f := cmd.Flags()
	f.SortFlags = false
	runtimeFlags(f, &add.Runtime)
	f.StringVar(&add.Display, "display-name", "", "the `NAME` that rooms show and @mentions match; it may hold spaces")
	f.StringSliceVar(&add.Tags, "tag", nil, "`TAGS` that tell a room what the agent is good at")
	f.StringVar(&add.Instructions, "instructions", "", "`TEXT` that the agent is given with every call")
	f.StringVar((*string)(&add.Parent), "parent", "", "narrow this `AGENT`, and draw on its budget")
	f.StringSliceVar(&grants, "grant", nil, "allow only these `CAPABILITIES` (default: all)")
	f.BoolVar(&add.Classifier, "classifier", false, "only weigh requests for tools, and never take part in a round")
	f.BoolVar(&add.Replace, "replace", false, "replace the whole profile of an agent that exists")
	budgetFlags(f, &add.Budget)
	f.Var(dollars(&add.Price.Input, 0), "input-price", "`DOLLARS` that the model costs per million input tokens")
	f.Var(dollars(&add.Price.Output, 0), "output-price", "`DOLLARS` that the model costs per million output tokens")
	return cmd
}

// setsRuntime reports whether a config says more than a child may: its tools.
func setsRuntime(c inquirium.Config) bool {
	return !reflect.DeepEqual(c, inquirium.Config{Tools: c.Tools})
}

func runtimeFlags(f *pflag.FlagSet, c *inquirium.Config) {
	f.StringVar(&c.Runtime, "runtime", "", "the `RUNTIME`: "+joined(runtimes.All().Names()))
	f.StringVar(&c.Notes, "notes", "", "a `DIR` of text and code to quote from")
	f.StringVar(&c.URL, "url", "", "the model server's base `URL`")
	f.StringVar(&c.Model, "model", "", "the `MODEL` to ask for")
	f.StringVar(&c.KeyEnv, "key-env", "", "the `VARIABLE` in the node's environment that holds the API key")
	f.StringVar(&c.Command, "command", "", "a shell command `LINE`: prompt on stdin, reply on stdout")
	f.StringSliceVar(&c.Env, "env", nil, "further `VARIABLES` of the node's environment that the command may see")
	f.StringVar(&c.Session, "session", "", "the `ID` of the conversation for your own rounds; in a command, {session}")
	f.StringVar(&c.Credential, "credential", "", "the `NAME` of an API key that 'moot connect' stored")
	f.StringVar(&c.Adapter, "adapter", "", "a known ACP `ADAPTER`")
	f.StringVar(&c.Effort, "effort", "", "the `LEVEL` of the model's reasoning, such as low or high")
	f.BoolVar(&c.Fast, "fast", false, "use the provider's faster, dearer tier")
	f.Var(positive(&c.Context), "context", "the model's context window holds `N` tokens")
	f.StringVar(&c.Tools.Folder, "folder", "", "the `DIR` that a harness works in (default: an empty one)")
	f.StringSliceVar(&c.Tools.Allow, "tools", nil, "the `TOOLS` that a harness may use there (default: none)")
	f.StringVar((*string)(&c.Tools.Approval), "approval", "", "who allows each use of a tool: `MODE` is manual (the default), auto-review or full")
}

func budgetFlags(f *pflag.FlagSet, b *agent.Budget) {
	for _, scope := range []struct {
		name, usage string
		amount      *agent.Amount
	}{
		{"day", "a day, for everyone together", &b.Day},
		{"round", "a round", &b.Round},
		{"peer", "a day, for each other member", &b.Peer},
	} {
		f.Var(positive(&scope.amount.Calls), "calls-per-"+scope.name, "at most `N` calls "+scope.usage)
		f.Var(positive(&scope.amount.Tokens), "tokens-per-"+scope.name, "at most `N` tokens "+scope.usage)
		f.Var(dollars(&scope.amount.Cost, 1), "cost-per-"+scope.name, "at most `DOLLARS` "+scope.usage)
		f.Var(duration(&scope.amount.TimeMS), "time-per-"+scope.name, "at most this `DURATION` of calls "+scope.usage)
	}
	f.Var(duration(&b.TimeoutMS), "timeout", "the longest `DURATION` of one call")
	f.Var(positive(&b.ReplyTokens), "reply-tokens", "at most `N` tokens in one reply")
	f.Var(positive(&b.Concurrent), "concurrent", "at most `N` calls at once")
}
