package cli

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/api"
)

// The node refuses a request in the API's terms. This file finds the flag that
// the user typed for the part at fault, so that no command has to.

const fieldAnnotation = "field"

// fills says which field of the request a flag fills, where its name does not.
func fills(flags *pflag.FlagSet, flag, field string) {
	_ = flags.SetAnnotation(flag, fieldAnnotation, []string{field}) // fails only for a flag that is not there
}

var (
	listIndex  = regexp.MustCompile(`\[\d+\]`)
	unitSuffix = regexp.MustCompile(`_(ms|micros)$`)
)

// flagFor returns the flag that fills a field, or nil. Unless one says that it does,
// that is the field's namesake: --bid-window for bid_window_ms, --topic for topics[2].
func flagFor(flags *pflag.FlagSet, field string) (found *pflag.Flag) {
	field = listIndex.ReplaceAllString(field, "")
	flags.VisitAll(func(f *pflag.Flag) {
		if slices.Contains(f.Annotations[fieldAnnotation], field) {
			found = f
		}
	})
	name := strings.ReplaceAll(unitSuffix.ReplaceAllString(field[strings.LastIndex(field, ".")+1:], ""), "_", "-")
	for _, name := range []string{name, strings.TrimSuffix(name, "s")} {
		if found == nil {
			found = flags.Lookup(name)
		}
	}
	return found
}

// blame puts the flag or argument at fault in front of a refusal.
func blame(cmd *cobra.Command, r *refusal.Refusal) *refusal.Refusal {
	misshapen := errors.Is(r, shape.ErrShape) && r.Field != ""
	var typed string
	if f := culprit(cmd.Flags(), r); f != nil {
		typed = "--" + f.Name
	} else if misshapen {
		typed = argumentFor(cmd, r.Field)
	}
	if typed == "" {
		return r
	}
	if misshapen {
		r = r.Then("see `%s --help`", cmd.CommandPath())
	}
	return r.Because("%s: %s", typed, cmp.Or(r.Problem, r.Message))
}

// argumentFor returns a command's argument of the field's name, or its first if the
// command is annotated with the field.
func argumentFor(cmd *cobra.Command, field string) string {
	names := strings.FieldsFunc(cmd.Use, func(r rune) bool { return !unicode.IsUpper(r) })
	if name := strings.ToUpper(listIndex.ReplaceAllString(field, "")); slices.Contains(names, name) {
		return name
	}
	if cmd.Annotations[fieldAnnotation] == field {
		return names[0]
	}
	return ""
}

// culprit returns the flag that filled the refusal's field. What is not text never
// reaches the node, so that refusal has no field, and the flag is found by its value.
func culprit(flags *pflag.FlagSet, r *refusal.Refusal) (found *pflag.Flag) {
	named := flagFor(flags, r.Field)
	flags.Visit(func(f *pflag.Flag) {
		if f == named || errors.Is(r, api.ErrNotText) && !utf8.ValidString(f.Value.String()) {
			found = f
		}
	})
	return found
}
