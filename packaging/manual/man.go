package main

import (
	"strings"

	"github.com/spf13/cobra"
)

// roff makes text literal. Hyphens and quotes stay ASCII, so that a line can be
// pasted into a shell.
func roff(text string) string {
	escaped := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`).Replace(text)
	return strings.ReplaceAll("\n"+escaped, "\n.", "\n\\&.")[1:]
}

// manPage is written here because cobra's own generator reads help as Markdown,
// and so loses the layout of its tables of keys.
func manPage(cmd *cobra.Command) string {
	var p page
	entry := func(term, text string) { p.line(".TP\n\\fB%s\\fR\n%s", roff(term), roff(text)) }
	p.line(`.\" -*- coding: UTF-8 -*-`)
	p.line(".TH %s 1 \"\" moot \"moot manual\"\n.nh\n.ad l", strings.ToUpper(slug(cmd)))
	p.line(".SH NAME\n%s \\- %s", roff(slug(cmd)), roff(cmd.Short))
	p.line(".SH SYNOPSIS\n\\fB%s\\fR\n.SH DESCRIPTION", roff(synopsis(cmd)))
	paragraphs(description(cmd), func(paragraph string, verbatim bool) {
		if verbatim {
			p.line(".PP\n.nf\n%s\n.fi", roff(paragraph))
		} else {
			p.line(".PP\n%s", roff(paragraph))
		}
	})
	for i, child := range children(cmd) {
		if i == 0 {
			p.line(".SH COMMANDS")
		}
		entry(slug(child)+"(1)", child.Short)
	}
	p.line(".SH OPTIONS")
	for _, o := range append(options(cmd.NonInheritedFlags()), options(cmd.InheritedFlags())...) {
		entry(o.form, o.usage)
	}
	if cmd.HasExample() {
		p.line(".SH EXAMPLES\n.nf\n%s\n.fi", roff(example(cmd)))
	}
	if cmd.HasParent() {
		p.line(".SH SEE ALSO\n\\fB%s\\fR(1)", roff(slug(cmd.Parent())))
	} else {
		p.line(".SH EXIT STATUS\n%s", exitStatus)
	}
	return p.String()
}
