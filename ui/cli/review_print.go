package cli

import (
	"fmt"
	"strings"

	"moot/internal/text"
	"moot/node/corpus/finding"
	"moot/node/round"
	"moot/node/round/report"
)

var severityStyles = map[finding.Severity]style{finding.High: red, finding.Medium: yellow, finding.Low: dim}

// review prints the findings with their code, then all that is not among them.
func (p *printer) review(v round.View) {
	r := v.Review
	for _, f := range r.Findings {
		p.write(p.paint(severityStyles[f.Severity], strings.ToUpper(string(f.Severity))) + " " + p.paint(bold, oneLine("%s  %s", report.Where(f.Place), f.Title)) + "\n")
		p.code(f.Place)
		if f.Body != "" {
			p.quote(f.Body)
		}
		for _, also := range f.Also {
			p.faint("  %s adds:", also.By)
			p.quote(also.Title + "\n" + also.Body)
		}
		p.faint("  %s: %s", f.ID, report.Standing(f))
		p.blank()
	}
	list := func(heading string, n int, row func(int) (f finding.Finding, note string)) {
		for i := range n {
			if i == 0 {
				p.heading("%s", heading)
				defer p.blank()
			}
			f, note := row(i)
			if p.line("  %s  %s  %s", f.ID, report.Where(f.Place), f.Title); note != "" {
				p.faint("    %s", note)
			}
		}
	}
	list("Fixed", len(r.Fixed), func(i int) (finding.Finding, string) { return r.Fixed[i], "" })
	list("Not raised again, though the code is as it was", len(r.Unraised), func(i int) (finding.Finding, string) { return r.Unraised[i], "" })
	list("Dropped", len(r.Dropped), func(i int) (finding.Finding, string) {
		f, note := r.Dropped[i], report.Standing(r.Dropped[i])
		if f.Status == finding.Refuted {
			note += ": " + text.Line(f.Check.Reason, maxReason)
		}
		return f.Finding, note
	})
	if left := report.LeftOut(v.Snapshot); left != "" {
		p.line("Left out: %s.", left)
	}
	if r.Amended {
		p.line("You have dismissed or restored findings since. What is signed is the list as the panel left it.")
	}
	for _, why := range r.Caveats {
		p.warn("%s.", why)
	}
	for _, why := range r.Incomplete {
		p.marked(red, "✗", "The review is incomplete: %s.", why)
	}
	p.heading("%s", strings.TrimSpace(report.Headline(v)+" "+report.Since(r)))
}

// code cuts long lines, which would otherwise spill into the margin where moot speaks.
func (p *printer) code(at finding.Place) {
	for _, line := range report.Lines(at) {
		words := oneLine("%s", strings.ReplaceAll(line.Text, "\t", "    "))
		words = wrap(words, p.columns-len("> 12345 | "))[0]
		if line.Quoted {
			p.write(strings.TrimRight(fmt.Sprintf("> %5s │ %s", line.Number, words), " ") + "\n")
		} else {
			p.write(p.paint(dim, strings.TrimRight(fmt.Sprintf("  %5s │ %s", line.Number, words), " ")) + "\n")
		}
	}
}
