package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const exitStatus = "0 on success, 1 on a refusal or failure, and 2 on wrong usage."

// children returns the commands that cmd's help lists.
func children(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(c *cobra.Command) bool { return !c.IsAvailableCommand() })
}

// family returns cmd and all below it, parents first.
func family(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range children(cmd) {
		all = append(all, family(child)...)
	}
	return all
}

// slug names a command's man page, and its heading's anchor.
func slug(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func synopsis(cmd *cobra.Command) string {
	if cmd.HasSubCommands() && cmd.DisableFlagsInUseLine { // it only holds others
		return cmd.CommandPath() + " COMMAND"
	}
	return cmd.UseLine()
}

func description(cmd *cobra.Command) string {
	return strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+"."))
}

// example returns a command's examples without their indentation.
func example(cmd *cobra.Command) string {
	return strings.TrimSpace(strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
}

// An option is a flag as help shows it.
type option struct{ form, usage string }

func options(flags *pflag.FlagSet) (all []option) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		form := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			form = "-" + f.Shorthand + ", " + form
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		all = append(all, option{form, usage})
	})
	return all
}

// paragraphs calls each with the parts of a help text. An indented one keeps its layout.
func paragraphs(text string, each func(paragraph string, verbatim bool)) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		each(paragraph, strings.Contains("\n"+paragraph, "\n ") || strings.Contains("\n"+paragraph, "\n\t"))
	}
}

func commandsPage(root *cobra.Command) string {
	p := generated("Commands", "the commands' help in ui/cli")
	p.line("`moot COMMAND --help` and `man moot-COMMAND` say the same. Results go to stdout, progress to stderr, and questions to")
	p.line("the controlling terminal. The exit status is %s", exitStatus)
	p.line("With `--json`, an error is `{\"error\":{\"layer\",\"code\",\"message\",\"next\"}}` on stdout. Every command takes these flags:")
	p.flags(root.PersistentFlags())
	p.table("For", "Commands")
	var ordered []*cobra.Command
	for _, group := range root.Groups() {
		var links []string
		for _, cmd := range children(root) {
			if cmd.GroupID == group.ID {
				links, ordered = append(links, "["+cmd.Name()+"](#"+slug(cmd)+")"), append(ordered, family(cmd)...)
			}
		}
		p.row(strings.TrimSuffix(group.Title, ":"), strings.Join(links, ", "))
	}
	for _, cmd := range ordered {
		p.command(cmd)
	}
	return p.String()
}

func (p *page) command(cmd *cobra.Command) {
	p.line("\n%s %s\n\n`%s`", strings.Repeat("#", len(strings.Fields(cmd.CommandPath()))), cmd.CommandPath(), synopsis(cmd))
	paragraphs(description(cmd), func(paragraph string, verbatim bool) {
		if verbatim {
			p.line("\n```\n%s\n```", paragraph)
		} else {
			p.line("\n%s", prose(paragraph))
		}
	})
	p.flags(cmd.NonInheritedFlags())
	if cmd.HasExample() {
		p.line("\n```sh\n%s\n```", example(cmd))
	}
}

func (p *page) flags(flags *pflag.FlagSet) {
	for i, o := range options(flags) {
		if i == 0 {
			p.table("Flag", "Meaning")
		}
		p.row("`"+o.form+"`", prose(o.usage))
	}
}
