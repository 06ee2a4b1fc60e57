package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func checkArgs(names, args []string) error {
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return errors.New(strings.TrimSuffix(names[len(args)], "...") + " is missing")
	case len(args) <= len(names), len(names) > 0 && strings.HasSuffix(names[len(names)-1], "..."):
		return nil
	case len(names) == 0:
		return errors.New("this command takes no arguments")
	}
	return errors.New("too many arguments; put text with spaces in quotes")
}

// checkTopic refuses help on a mistyped command as the command itself would be refused.
func checkTopic(help *cobra.Command, args []string) error {
	cmd, rest, err := help.Root().Find(args)
	if err != nil || !cmd.HasSubCommands() {
		return err
	}
	return cmd.ValidateArgs(rest)
}

// mayBeEmpty are the flags for which no text is a value.
var mayBeEmpty = []string{"public-url", "instructions"}

// checkValues refuses a flag that is given without a value, as by a script's
// unset variable. Read as absent, --to would mean everyone and --federation anyone.
func checkValues(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		empty := f.Value.Type() == "string" && f.Value.String() == ""
		if list, ok := f.Value.(pflag.SliceValue); ok {
			empty = len(list.GetSlice()) == 0 || slices.Contains(list.GetSlice(), "")
		}
		if empty && !slices.Contains(mayBeEmpty, f.Name) {
			err = fmt.Errorf("--%s is empty", f.Name)
		}
	})
	return err
}

// rule adds a check of a command's flags. Cobra has these too, in words that
// are hard to act on.
func rule(cmd *cobra.Command, check func(given func(flag string) bool) error) {
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error { return check(cmd.Flags().Changed) })
}

// require refuses a command line that lacks one of the flags.
func require(cmd *cobra.Command, flags ...string) {
	rule(cmd, func(given func(string) bool) error {
		for _, flag := range flags {
			if !given(flag) {
				return fmt.Errorf("--%s is missing", flag)
			}
		}
		return nil
	})
}

// exclude refuses a command line that has both flags.
func exclude(cmd *cobra.Command, a, b string) {
	rule(cmd, func(given func(string) bool) error {
		if given(a) && given(b) {
			return fmt.Errorf("give --%s or --%s, not both", a, b)
		}
		return nil
	})
}

// pair refuses a command line that has only one of the flags.
func pair(cmd *cobra.Command, a, b string) {
	rule(cmd, func(given func(string) bool) error {
		if given(a) != given(b) {
			return fmt.Errorf("--%s and --%s go together", a, b)
		}
		return nil
	})
}
