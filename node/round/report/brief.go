package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"moot/internal/text"
	"moot/node/corpus/finding"
	"moot/node/round"
)

// Brief puts a review in Markdown for a conversation, where nothing needs escaping. What it lacks comes first, where no cut loses it.
func Brief(v round.View) string {
	var b strings.Builder
	r := v.Review
	fmt.Fprintf(&b, "%s in %s.\n", english.Plural(len(r.Findings), "finding", ""), english.Plural(len(r.Files), "file", ""))
	for _, why := range r.Incomplete {
		fmt.Fprintf(&b, "\n**Incomplete:** %s.\n", why)
	}
	for _, why := range r.Caveats {
		fmt.Fprintf(&b, "\n%s.\n", why)
	}
	var left []string
	for _, out := range v.Snapshot.LeftOut {
		left = append(left, Span(out.Path)+" ("+out.Why+")")
	}
	if len(left) > 0 {
		fmt.Fprintf(&b, "\nLeft out: %s.\n", text.Cut(strings.Join(left, ", "), 2000))
	}
	where := func(f finding.Finding) string { return Span(Where(f.Place)) }
	for _, f := range r.Findings {
		fmt.Fprintf(&b, "\n### %s: %s\n\n%s, finding %s: %s\n\n", f.Severity, text.Line(f.Title, 200), where(f.Finding), f.ID, Standing(f))
		for _, line := range f.Code.Lines {
			fmt.Fprintf(&b, "    %s\n", line)
		}
		fmt.Fprintf(&b, "\n%s\n", f.Body)
	}
	b.WriteString("\n")
	list := func(label string, f finding.Finding) {
		fmt.Fprintf(&b, "- %s: %s %s\n", label, where(f), text.Line(f.Title, 200))
	}
	for _, f := range r.Fixed {
		list("Fixed", f)
	}
	for _, f := range r.Unraised {
		list("Not raised again, though unchanged", f)
	}
	for _, f := range r.Dropped {
		switch f.Status {
		case finding.Dismissed:
			list("Dismissed", f.Finding)
		case finding.Unanchored:
			list("Dropped, as its quotation is not in that file", f.Finding)
		default:
			list("Dropped, as another reviewer refuted it", f.Finding)
		}
	}
	return strings.TrimSpace(b.String())
}
