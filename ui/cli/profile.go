package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"moot/internal/sandbox"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/tools/profile"
)

func init() { register(sectionAgents, profileCommand) }

func profileCommand(s *session) *cobra.Command {
	remove := operation(s, "remove AGENT NAME", "Take a profile away, and deny what waits under it", api.RemoveProfile, nil, func(api.None) { s.out.done("%s no longer has profile %s.", s.args[0], s.args[1]) })
	return group("profile", "Let an agent propose to run a command or read files", profileRun(s), profileRead(s), profileList(s), remove)
}

func profileRun(s *session) *cobra.Command {
	var p profile.Profile
	cmd := s.command("run AGENT NAME COMMAND...", "Let an agent propose to run one command", func(ctx context.Context, args []string) error {
		p.Command = args[2:]
		if err := locate(p.Command, profile.ErrProfile); err != nil {
			return err
		}
		p.Env = append(sandbox.ToolchainEnv(), p.Env...)
		return putProfile(ctx, s, p, args)
	})
	cmd.Long = "Let an agent propose to run one command. Each run waits in your inbox, and has no\nshell, no input and no network. It sees its folders, and the toolchain on your PATH."
	cmd.Example = "  moot profile run coder tests --root . --arg ./ --arg -run= -- go test"
	f := cmd.Flags()
	f.StringArrayVar(&p.Roots, "root", nil, "a `DIR` that it may read and write; it starts in the first")
	f.StringArrayVar(&p.Read, "read", nil, "a further `DIR` that it may only read")
	f.StringArrayVar(&p.Prefixes, "arg", nil, "let the agent add arguments that start with `PREFIX`")
	f.StringArrayVar(&p.Env, "env", nil, "set `NAME=VALUE`; it inherits only PATH and the toolchain's variables")
	f.BoolVar(&p.Unconfined, "unconfined", false, "run it outside the sandbox, where it can read all your files and the node's keys")
	f.Var(durationUpTo(&p.TimeoutMS, 10*time.Minute), "timeout", "kill it after this `DURATION` (default 30s)")
	f.Var(positive(&p.MaxBytes), "max-bytes", "keep `N` bytes of each output stream (default 65536)")
	return cmd
}

func profileRead(s *session) *cobra.Command {
	var p profile.Profile
	cmd := s.command("read AGENT NAME", "Let an agent propose to read files", func(ctx context.Context, args []string) error {
		return putProfile(ctx, s, p, args)
	})
	cmd.Example = "  moot profile read coder source --root ./src"
	cmd.Flags().StringArrayVar(&p.Roots, "root", nil, "a `DIR` that the files are in")
	cmd.Flags().Var(positive(&p.MaxBytes), "max-bytes", "refuse a file of more than `N` bytes (default 65536)")
	return cmd
}

func putProfile(ctx context.Context, s *session, p profile.Profile, args []string) error {
	if len(p.Roots) == 0 {
		return errUsage.Because("a profile needs a folder").Then("add --root DIR")
	}
	p.Agent, p.Name = agent.Name(args[0]), args[1]
	if err := cmp.Or(makeAbsolute(p.Roots), makeAbsolute(p.Read)); err != nil {
		return err
	}
	return show(ctx, s, api.PutProfile, p, func(p profile.Profile) {
		s.out.done("%s has profile %s: %s", p.Agent, p.Name, describeProfile(p))
		s.hint("Each use waits for you in `moot inbox`.")
	})
}

func describeProfile(p profile.Profile) string {
	what := "read"
	if p.Runs() {
		what = "run " + profile.Quote(p.Command...)
	}
	if len(p.Prefixes) > 0 {
		what += " with arguments that start with " + profile.Quote(p.Prefixes...)
	}
	if p.Unconfined {
		what += ", unconfined,"
	}
	return what + " in " + profile.Quote(p.Roots...)
}

func profileList(s *session) *cobra.Command {
	return operation(s, "list", "Show what agents may propose, and how commands are isolated", api.ListProfiles, nil, func(listing profile.Listing) {
		for _, p := range listing.Profiles {
			s.out.line("%s  %s  %s", p.Agent, p.Name, describeProfile(p))
		}
		if len(listing.Profiles) == 0 {
			s.hint("No agent has a profile. Give one with `moot profile run` or `moot profile read`.")
		}
		if listing.Isolation == sandbox.None {
			s.out.line("The sandbox does not work here, so only unconfined commands run. `moot doctor` says why.")
		} else {
			s.out.line("Isolation of commands: %s.", listing.Isolation.Explain())
		}
	})
}
