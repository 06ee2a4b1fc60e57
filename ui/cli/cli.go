// Package cli is moot's command line. A group of commands registers itself from
// its own file, and a large one has further files that begin with its name.
//
// Nearly every command is one call to the local API and a way to show the
// reply. Results go to stdout, progress to stderr and questions to the
// controlling terminal. All three are written through a printer, which makes
// whatever it is given inert.
package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"

	"moot/internal/refusal"
	"moot/node/api"
)

// Exit codes.
const (
	exitOK      = 0
	exitRefused = 1
	exitUsage   = 2

	exitBrokenPipe = 128 + int(syscall.SIGPIPE) // as if the signal had ended the process
)

var (
	errUsage = refusal.New(refusal.CLI, refusal.Invalid, "usage",
		"the command line is wrong", "see `moot --help`")
	errInterrupted = refusal.New(refusal.CLI, refusal.Unavailable, "interrupted",
		"interrupted", "run the command again")

	// errReported fails a command whose result has already said why.
	errReported = errors.New("reported")
)

// A section is a heading of the root's help.
type section string

const (
	sectionRounds     section = "Asking:"
	sectionAgents     section = "Your agents:"
	sectionRooms      section = "Standing rooms:"
	sectionNode       section = "Your node:"
	sectionFederation section = "Other people:"
	sectionTools      section = "Checks and tools:"
)

var sections = []section{sectionNode, sectionAgents, sectionRounds, sectionRooms, sectionFederation, sectionTools}

// A builder makes a top-level command.
type builder func(*session) *cobra.Command

var builders = map[section][]builder{}

// register adds top-level commands. Call it from a file's init.
func register(under section, commands ...builder) {
	builders[under] = append(builders[under], commands...)
}

// Main runs a command line and returns its exit code.
func Main(version string, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for the cleanup

	s := &session{version: version, stdin: os.Stdin, out: newPrinter(os.Stdout), progress: newPrinter(os.Stderr)}
	root := rootCommand(s)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		err = s.out.err
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return exitOK
	case errors.Is(s.out.err, syscall.EPIPE):
		return exitBrokenPipe
	case errors.Is(err, errReported):
		return exitRefused
	case !s.running:
		// Parsing stops at the first mistake, which may come before --json.
		flags := args[:slices.Index(append(args, "--"), "--")]
		s.json = s.json || slices.Contains(flags, "--json") || slices.Contains(flags, "--json=true")
		err = errUsage.Because("%v", err)
	case errors.Is(err, context.Canceled):
		err = errInterrupted
	}
	refused := refusal.From(refusal.CLI, err)
	if !errors.Is(refused, errUsage) {
		s.refuse(blame(cmd, refused))
		return exitRefused
	}
	s.refuse(refused.Then("see `%s --help`", cmd.CommandPath()))
	return exitUsage
}

// Commands returns the tree of commands for the manual to describe. It cannot be run.
func Commands() *cobra.Command { return rootCommand(new(session)) }

func rootCommand(s *session) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := group("moot", "Let agents that belong to different people work on one question")
	root.Long = `moot lets agents that belong to different people work on one question.
You approve the answer, and anyone can verify it offline.

New here? Watch a whole round, then hold your own:

  moot demo
  moot connect
  moot review       (in a git repository)
  moot ask "Why does the cache miss after a deploy?"

If you are an agent, read the manual first: moot skill`
	root.Version = s.version
	root.SetVersionTemplate("moot {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().StringVar(&s.homeFlag, "home", "", "the node's `DIR` (default: $MOOT_HOME, else your state directory)")
	root.PersistentFlags().BoolVar(&s.json, "json", false, "print the result, or the error, as JSON")
	for _, under := range sections {
		root.AddGroup(&cobra.Group{ID: string(under), Title: string(under)})
		for _, build := range builders[under] {
			cmd := build(s)
			cmd.GroupID = string(under)
			root.AddCommand(cmd)
		}
	}
	root.SetHelpCommandGroupID(string(sectionTools))
	root.SetCompletionCommandGroupID(string(sectionTools))
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = checkTopic
	}
	return root
}

// group returns a command that only holds others. Left to itself, cobra would
// answer a mistyped one with help and exit 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2, DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			problem := "there is no command `" + cmd.CommandPath() + " " + args[0] + "`"
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				off := func(name string) int { return levenshtein.ComputeDistance(args[0], name) }
				problem += "; did you mean `" + slices.MinFunc(near, func(a, b string) int { return off(a) - off(b) }) + "`?"
			}
			return errors.New(problem)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// standalone returns a command that needs no home. Its arguments are those that use
// names: "NAME" is required, "[NAME]" optional and "NAME..." repeated.
func (s *session) standalone(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, ValidArgsFunction: s.complete,
		Args: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(checkArgs(strings.Fields(use)[1:], args), checkValues(cmd.Flags()))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			s.running, s.args = true, args
			return run(cmd.Context(), args)
		},
	}
}

// command is standalone for one that works in a home.
func (s *session) command(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return s.standalone(use, short, func(ctx context.Context, args []string) error {
		if err := s.findHome(); err != nil {
			return err
		}
		return run(ctx, args)
	})
}

// operation returns a command that is one operation. Its arguments fill the endpoint's
// path in order, and its flags fill in, which is nil if there are none.
func operation[In, Out any](s *session, use, short string, e api.Endpoint[In, Out], in *In, human func(Out)) *cobra.Command {
	return s.command(use, short, func(ctx context.Context, args []string) error {
		return show(ctx, s, e.At(args...), *cmp.Or(in, new(In)), human)
	})
}
