package report

import (
	"fmt"
	"regexp"
	"strings"

	"moot/internal/text"
	"moot/node/corpus/finding"
	"moot/node/round"
)

// Sizes in bytes.
const (
	// maxComment is what GitHub takes in one comment, less room for the lines that are always there.
	maxComment = 64_000
	// maxAside is for the reasons that a review is incomplete, and for each folded list.
	maxAside = 5_000
)

// Markdown returns a review as a comment on a pull request.
func Markdown(v round.View) string {
	var b strings.Builder
	r := v.Review
	fmt.Fprintf(&b, "## Review\n\n%s\n", strings.TrimSpace(Headline(v)+" "+Since(r)))
	b.WriteString(asManyAsFit(r.Incomplete, func(why string) string { return "\n**Incomplete:** " + plain(text.Line(why, 600)) + ".\n" }))
	end := ending(v)
	for i, f := range r.Findings {
		shown := section(f)
		if b.Len()+len(shown)+len(end) > maxComment {
			fmt.Fprintf(&b, "\nA comment has no room for the other %d, which are no graver.\n", len(r.Findings)-i)
			break
		}
		b.WriteString(shown)
	}
	return b.String() + end
}

func section(f round.FindingView) string {
	var code []string
	for _, line := range Lines(f.Place) {
		code = append(code, fmt.Sprintf("%s %4s  %s", map[bool]string{true: ">", false: " "}[line.Quoted], line.Number, line.Text))
	}
	return fmt.Sprintf("\n### %s: %s\n\n%s\n\n%s\n\n%s\n", f.Severity, plain(f.Title), Span(Where(f.Place)), Fenced(strings.Join(code, "\n")), explanation(f))
}

// explanation is what a finding's reviewers say below its title, and who they are.
func explanation(f round.FindingView) string {
	words := prose(f.Body)
	for _, also := range f.Also {
		words += "\n\n" + plain(also.By) + " adds: " + plain(text.Line(also.Title+". "+also.Body, 600))
	}
	return strings.TrimSpace(words + "\n\n<sub>" + string(f.ID) + ": " + plain(Standing(f)) + "</sub>")
}

// ending is all that is not among the findings.
func ending(v round.View) string {
	r := v.Review
	item := func(f finding.Finding) string { return Span(Where(f.Place)) + " " + plain(f.Title) }
	words := folded("Fixed", r.Fixed, item) + folded("Not raised again, though unchanged", r.Unraised, item) +
		folded("Dropped", r.Dropped, func(f round.FindingView) string { return item(f.Finding) + ": " + escaped(text.Line(Standing(f), 400)) })
	if left := LeftOut(v.Snapshot); left != "" {
		words += "\nLeft out: " + plain(left) + ".\n"
	}
	if len(r.Caveats) > 0 {
		words += "\n" + plain(text.Line(strings.Join(r.Caveats, "; "), 2000)+".") + "\n"
	}
	return words + fmt.Sprintf("\n<sub>moot review of tree %s, from commit %s</sub>\n", v.Snapshot.Tree.Short(), v.Snapshot.Base.Short())
}

func folded[T any](heading string, all []T, item func(T) string) string {
	if len(all) == 0 {
		return ""
	}
	items := asManyAsFit(all, func(one T) string { return "- " + item(one) + "\n" })
	return fmt.Sprintf("\n<details><summary>%s: %d</summary>\n\n%s\n</details>\n", heading, len(all), items)
}

// asManyAsFit writes the first in any case.
func asManyAsFit[T any](all []T, write func(T) string) (words string) {
	for i, one := range all {
		next := write(one)
		if i > 0 && len(words)+len(next) > maxAside {
			return words + fmt.Sprintf("\nAnd %d more.\n", len(all)-i)
		}
		words += next
	}
	return words
}

var (
	// Forges look for names and numbers in the rendered text, so an escape would not stop them.
	address = regexp.MustCompile(`(?i)[@#]|\bgh-`)
	// At the start of a line, a colon can make a table, whose cells end within a code span, and a slash a command to the forge.
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>#|~!&$]|^[-+=/:]")
	// A dot or a colon that would make a link, or a list.
	joining = regexp.MustCompile(`(?i)(www|^\d+)([.)])|(://)`)
	block   = regexp.MustCompile("(?ms)^ *```[^`\n]*\n(.*?)\n *``` *$")
	ticks   = regexp.MustCompile("`+")
)

func unaddressed(s string) string { return address.ReplaceAllString(s, "${0}\u200b") }

func escaped(s string) string {
	return unaddressed(joining.ReplaceAllString(markup.ReplaceAllString(s, `\$0`), `$1\$2$3`))
}

// plain returns one line that renders as it reads. Only code spans keep their markup.
func plain(s string) string {
	s = text.Line(s, len(s)+1)
	// Spans that touch another backtick would pair up otherwise than they seem to.
	if strings.Contains(s, "``") || strings.Count(s, "`")%2 == 1 {
		return escaped(s)
	}
	parts := strings.Split(s, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = escaped(parts[i])
	}
	return strings.Join(parts, "`")
}

// prose is plain for several lines, and keeps blocks of code.
func prose(s string) string {
	s = text.Inert(s)
	var parts []string
	words := func(s string) {
		for paragraph := range strings.SplitSeq(s, "\n\n") {
			var lines []string
			for line := range strings.Lines(paragraph) {
				lines = append(lines, plain(line))
			}
			if joined := strings.TrimSpace(strings.Join(lines, "\n")); joined != "" {
				parts = append(parts, joined)
			}
		}
	}
	for at := block.FindStringSubmatchIndex(s); at != nil; at = block.FindStringSubmatchIndex(s) {
		words(s[:at[0]])
		parts, s = append(parts, Fenced(s[at[2]:at[3]])), s[at[1]:]
	}
	words(s)
	return strings.Join(parts, "\n\n")
}

// mark returns more backticks than any run of them in s.
func mark(s string, least int) string {
	for _, run := range ticks.FindAllString(s, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// Fenced sets text as a block of code.
func Fenced(code string) string {
	return mark(code, 3) + "\n" + text.Inert(code) + "\n" + mark(code, 3)
}

// Span sets a line as code.
func Span(code string) string {
	if code = text.Line(code, 1100); strings.Contains(code, "`") {
		code = " " + code + " "
	}
	return mark(code, 1) + code + mark(code, 1)
}
