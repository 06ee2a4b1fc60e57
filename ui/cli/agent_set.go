package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"moot/node/agent"
	"moot/node/api"
)

func agentSetCommand(s *session) *cobra.Command {
	var (
		given   profileFlags
		cleared []string
		cmd     *cobra.Command
	)
	cmd = s.command("set NAME", "Change some of an agent's settings", func(ctx context.Context, args []string) error {
		change := agent.Change{Profile: given.profile(args[0])}
		settings, filled := settingsByFlag(cmd.Flags()), change.Settings()
		var changed []string
		for _, flag := range cleared {
			flag = strings.TrimPrefix(flag, "--")
			if settings[flag] == "" {
				return errUsage.Because("--clear takes the names of this command's flags, such as effort or calls-per-day, and not %.64q", flag)
			}
			change.Clear, changed = append(change.Clear, settings[flag]), append(changed, "--"+flag)
		}
		cmd.Flags().Visit(func(f *pflag.Flag) {
			if setting := settings[f.Name]; setting != "" {
				if changed = append(changed, "--"+f.Name); !filled[setting] { // as by --fast=false
					change.Clear = append(change.Clear, setting)
				}
			}
		})
		if len(changed) == 0 {
			return errUsage.Because("no flag says what to change")
		}
		return showTesting(ctx, s, change.Name, api.SetAgent, change, func(a agent.Agent) {
			s.out.done("Changed %s of %s.", joined(changed), a.Profile.Name)
		})
	})
	cmd.Long = `Change the settings that the flags name, and keep the rest. A list replaces the old one.

Another --runtime or --adapter starts without the old one's model, URL, key, command and
tools. An agent that is offered is tested again if its runtime's settings or its
instructions change.`
	cmd.Example = `  moot agent set local --model qwen3 --calls-per-day 100
  moot agent set local --clear effort,reply-tokens`
	given.declare(cmd.Flags())
	cmd.Flags().StringSliceVar(&cleared, "clear", nil, "give these `FLAGS` their defaults back, with commas between")
	return cmd
}

// settingsByFlag returns the setting that each flag of a profile fills.
func settingsByFlag(flags *pflag.FlagSet) map[string]agent.Setting {
	settings := map[string]agent.Setting{}
	for setting := range (agent.Profile{}).Settings() {
		if f := flagFor(flags, string(setting)); f != nil {
			settings[f.Name] = setting
		}
	}
	return settings
}
