package cli

import (
	"os"

	"github.com/spf13/pflag"

	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

// profileFlags are the flags that `agent add` and `agent set` share.
type profileFlags struct {
	agent.Profile
	grants []string
}

// profile returns what the flags said.
func (p *profileFlags) profile(name string) agent.Profile {
	said := p.Profile
	said.Name = agent.Name(name)
	for _, grant := range p.grants {
		said.Grants = append(said.Grants, agent.Capability(grant))
	}
	said.Runtime.Dir, _ = os.Getwd() // without one, only relative paths are refused
	return said
}

func (p *profileFlags) declare(f *pflag.FlagSet) {
	f.SortFlags = false
	runtimeFlags(f, &p.Runtime)
	f.StringVar(&p.Display, "display-name", "", "the `NAME` that rooms show and @mentions match; it may hold spaces")
	f.StringSliceVar(&p.Tags, "tag", nil, "`TAGS` that tell a room what the agent is good at")
	f.StringVar(&p.Instructions, "instructions", "", "`TEXT` that the agent is given with every call")
	f.StringVar((*string)(&p.Parent), "parent", "", "narrow this `AGENT`, and draw on its budget")
	f.StringSliceVar(&p.grants, "grant", nil, "allow only these `CAPABILITIES` (default: all)")
	f.BoolVar(&p.Classifier, "classifier", false, "only weigh requests for tools, and never take part in a round")
	budgetFlags(f, &p.Budget)
	f.Var(dollars(&p.Price.Input, 0), "input-price", "`DOLLARS` that the model costs per million input tokens")
	f.Var(dollars(&p.Price.Output, 0), "output-price", "`DOLLARS` that the model costs per million output tokens")
	fills(f, "display-name", "display")
	fills(f, "input-price", "price.input_micros")
	fills(f, "output-price", "price.output_micros")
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
	f.StringVar(&c.Tools.Folder, "folder", "", "the `DIR` that a harness works in (default: an empty one), or of a LingTai agent")
	f.StringSliceVar(&c.Tools.Allow, "tools", nil, "the `TOOLS` that a harness may use there (default: none)")
	f.StringVar((*string)(&c.Tools.Approval), "approval", "", "who allows each use of a tool: `MODE` is manual (the default), auto-review or full")
	f.StringArrayVar(&c.Tools.Read, "read", nil, "a further `DIR` that a harness with tools may read, such as a cloud's login")
	f.BoolVar(&c.Tools.Unconfined, "unconfined", false, "run a harness with tools outside the sandbox, where it can read all your files and the node's keys")
	fills(f, "read", "runtime.tools.read_only")
	fills(f, "tools", "runtime.tools.allow")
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
		for unit, field := range map[string]string{"calls": "calls", "tokens": "tokens", "cost": "cost_micros", "time": "time_ms"} {
			fills(f, unit+"-per-"+scope.name, "budget."+scope.name+"."+field)
		}
	}
	f.Var(duration(&b.TimeoutMS), "timeout", "the longest `DURATION` of one call")
	f.Var(positive(&b.ReplyTokens), "reply-tokens", "at most `N` tokens in one reply, thinking included (default: 32,000, or a harness's own)")
	f.Var(positive(&b.Concurrent), "concurrent", "at most `N` calls at once")
}
