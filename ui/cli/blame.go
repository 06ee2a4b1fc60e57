package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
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

const (
	fieldAnnotation = "field"
	leastQuoted     = 32 // characters of a value; a refusal may cut off the rest
)

// fills says which field of the request a flag fills, where its name does not.
func fills(flags *pflag.FlagSet, flag, field string) {
	_ = flags.SetAnnotation(flag, fieldAnnotation, []string{field}) // fails only for a flag that is not there
}

var (
	listIndex  = regexp.MustCompile(`\[\d+\]`)
	lastNumber = regexp.MustCompile(`^(.* )(\d+)$`)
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

// blame puts the flag at fault in front of a refusal that names none.
func blame(cmd *cobra.Command, r *refusal.Refusal) *refusal.Refusal {
	misshapen := errors.Is(r, shape.ErrShape) && r.Field != ""
	var typed string
	if f := culprit(cmd.Flags(), r); f != nil {
		typed = "--" + f.Name
	} else if misshapen {
		typed = argumentFor(cmd, r.Field)
	}
	if strings.Contains(r.Message, typed) { // also if nothing was found
		return r
	}
	problem := strings.TrimPrefix(r.Message, r.Field+": ")
	if misshapen {
		r = r.Then("see `%s --help`", cmd.CommandPath())
		if m := lastNumber.FindStringSubmatch(problem); m != nil && strings.HasSuffix(r.Field, "_ms") {
			span, _ := time.ParseDuration(m[2] + "ms")
			problem = m[1] + span.String()
		}
	}
	return r.Because("%s: %s", typed, problem)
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

// culprit returns the flag that filled the refusal's field, or else the only one
// whose value it is about.
func culprit(flags *pflag.FlagSet, r *refusal.Refusal) *pflag.Flag {
	if f := flagFor(flags, r.Field); f != nil && f.Changed {
		return f
	}
	about := func(value string) bool {
		if errors.Is(r, api.ErrNotText) {
			return !utf8.ValidString(value)
		}
		quoted := fmt.Sprintf("%.*q", leastQuoted, value)
		if utf8.RuneCountInString(value) > leastQuoted {
			quoted = strings.TrimSuffix(quoted, `"`)
		}
		return value != "" && strings.Contains(r.Message, quoted)
	}
	var found []*pflag.Flag
	flags.Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if f.Value.Type() != "bool" && slices.ContainsFunc(values, about) {
			found = append(found, f)
		}
	})
	if len(found) != 1 || slices.ContainsFunc(flags.Args(), about) {
		return nil
	}
	return found[0]
}
