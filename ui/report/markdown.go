package report

import (
	"fmt"
	"regexp"
	"strings"

	"moot/internal/text"
	"moot/node/corpus/finding"
	"moot/node/round"
)

// maxComment is what GitHub takes in one comment, less room for the ending.
const maxComment = 56_000 // bytes

// Markdown returns a review as a comment on a pull request.
func Markdown(v round.View) string {
	var b strings.Builder
	r := v.Review
	fmt.Fprintf(&b, "## Review\n\n%s\n", strings.TrimSpace(Headline(v)+" "+Since(r)))
	for _, why := range r.Incomplete {
		fmt.Fprintf(&b, "\n**Incomplete:** %s.\n", plain(why))
	}
	for i, f := range r.Findings {
		if b.Len() > maxComment*3/4 {
			fmt.Fprintf(&b, "\nA comment has no room for the other %d, which are no graver.\n", len(r.Findings)-i)
			break
		}
		fmt.Fprintf(&b, "\n### %s: %s\n\n%s\n\n", f.Severity, plain(f.Title), span(Where(f.Place)))
		var code []string
		for _, line := range Lines(f.Place) {
			code = append(code, fmt.Sprintf("%s %4s  %s", map[bool]string{true: ">", false: " "}[line.Quoted], line.Number, line.Text))
		}
		fmt.Fprintf(&b, "%s\n\n%s\n", fenced(strings.Join(code, "\n")), prose(f.Body))
		for _, also := range f.Also {
			fmt.Fprintf(&b, "\n%s adds: %s\n", plain(also.By), plain(text.Line(also.Title+". "+also.Body, 600)))
		}
		fmt.Fprintf(&b, "\n<sub>%s: %s</sub>\n", f.ID, plain(Standing(f)))
	}
	list := func(heading string, n int, item func(int) (finding.Finding, string)) {
		if n > 0 {
			fmt.Fprintf(&b, "\n<details><summary>%s: %d</summary>\n\n", heading, n)
			for i := 0; i < n && b.Len() < maxComment; i++ {
				f, note := item(i)
				fmt.Fprintf(&b, "- %s %s%s\n", span(Where(f.Place)), plain(f.Title), escaped(text.Line(note, 400)))
			}
			b.WriteString("\n</details>\n")
		}
	}
	list("Fixed", len(r.Fixed), func(i int) (finding.Finding, string) { return r.Fixed[i], "" })
	list("Not raised again, though unchanged", len(r.Unraised), func(i int) (finding.Finding, string) { return r.Unraised[i], "" })
	list("Dropped", len(r.Dropped), func(i int) (finding.Finding, string) { return r.Dropped[i].Finding, ": " + Standing(r.Dropped[i]) })
	if left := LeftOut(v.Snapshot); left != "" {
		fmt.Fprintf(&b, "\nLeft out: %s.\n", plain(left))
	}
	if len(r.Caveats) > 0 {
		fmt.Fprintf(&b, "\n%s.\n", plain(text.Line(strings.Join(r.Caveats, "; "), 2000)))
	}
	fmt.Fprintf(&b, "\n<sub>moot review of tree %s, from commit %s</sub>\n", v.Snapshot.Tree.Short(), v.Snapshot.Base.Short())
	return b.String()
}

var (
	// Forges look for names and numbers in the rendered text, so an escape would not stop them.
	unaddress = strings.NewReplacer("@", "@\u200b", "#", "#\u200b")
	markup    = regexp.MustCompile("[\\\\`*_\\[\\]<>#|~!&$]|^[-+=/]")
	// A dot or a colon that would make a link, or a list.
	joining = regexp.MustCompile(`(?i)(www|^\d+)([.)])|(://)`)
	block   = regexp.MustCompile("(?ms)^ *```[^`\n]*\n(.*?)\n *``` *$")
	ticks   = regexp.MustCompile("`+")
)

func escaped(s string) string {
	return unaddress.Replace(joining.ReplaceAllString(markup.ReplaceAllString(s, `\$0`), `$1\$2$3`))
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
		parts, s = append(parts, fenced(s[at[2]:at[3]])), s[at[1]:]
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

func fenced(code string) string {
	return mark(code, 3) + "\n" + text.Inert(code) + "\n" + mark(code, 3)
}

func span(code string) string {
	if code = text.Line(code, 1100); strings.Contains(code, "`") {
		code = " " + code + " "
	}
	return mark(code, 1) + code + mark(code, 1)
}
