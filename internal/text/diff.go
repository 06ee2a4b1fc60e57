package text

import (
	"regexp"
	"strings"
)

const colourCode = "\x1b\\[[0-9;:]*[mK]"

var (
	colour  = regexp.MustCompile(colourCode)
	opening = regexp.MustCompile("^" + colourCode)
	// heading matches the start of the next file or commit.
	heading = regexp.MustCompile(`^(?:diff |commit |[0-9a-f]{7,}\b)`)
	// marker matches a line that diff or git wrote, in the unified, context and normal formats.
	marker = regexp.MustCompile(`^(?:diff --(?:git|cc) |@@+ -\d.* @@|\*\*\* \d+(?:,\d+)? \*\*\*\*|\d+(?:,\d+)?[acd]\d+(?:,\d+)?\r?\n)`)
)

// A form is how a text was saved. In a diff only the markers can tell: a carriage
// return or an escape code on any other line may be the change itself.
type form struct {
	diff  bool
	crlf  bool   // a CR before a line feed is no part of the line
	reset string // the code that ends a colour, in a diff that is coloured
}

func formOf(s string) form {
	f := form{crlf: true}
	rest := s
	for line := range strings.Lines(s) {
		if rest = rest[len(line):]; !strings.HasSuffix(line, "\n") {
			break
		}
		const margin = "|/\\ >" // of `git log --graph`, or a quotation
		bare := strings.TrimLeft(uncoloured(line), margin)
		if bare == "" || !strings.ContainsRune("d@*0123456789", rune(bare[0])) || !marker.MatchString(bare) {
			continue
		}
		// "1c1" could be anything, unless a changed line follows it.
		if next := strings.TrimPrefix(rest, opening.FindString(rest[:min(len(rest), 32)])); bare[0] >= '0' && bare[0] <= '9' &&
			!strings.HasPrefix(next, "<") && !strings.HasPrefix(next, ">") {
			continue
		}
		if codes := colour.FindAllString(line, -1); !f.diff && opening.MatchString(strings.TrimLeft(line, margin)) {
			f.reset = codes[len(codes)-1]
		}
		f.diff, f.crlf = true, f.crlf && strings.HasSuffix(line, "\r\n")
	}
	return f
}

func uncoloured(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	return colour.ReplaceAllString(s, "")
}

// uncolour takes out the colours that were added for a terminal. Within a hunk
// it leaves the codes that the files themselves hold.
func (f form) uncolour(s string) string {
	switch {
	case !f.diff:
		return uncoloured(s)
	case f.reset == "":
		return s
	}
	// Git colours a line's sign, its text and its stray white space one by one.
	seam := regexp.MustCompile(regexp.QuoteMeta(f.reset) + `([ \t]*)` + colourCode)
	ending := regexp.MustCompile(regexp.QuoteMeta(f.reset) + `(\s*)$`)
	var b strings.Builder
	inHunk := false
	for line := range strings.Lines(s) {
		first := opening.FindString(line)
		body := line[len(first):]
		switch signed := strings.IndexAny(body, ` +-\`) == 0; {
		case strings.HasPrefix(body, "@@") || inHunk && first != "" && signed:
			inHunk, line = true, ending.ReplaceAllString(seam.ReplaceAllString(body, "$1"), "$1")
		case inHunk && strings.HasPrefix(line, " "+f.reset):
			line = " " + ending.ReplaceAllString(line[1+len(f.reset):], "$1")
		case inHunk && (first == "" || first == f.reset):
			line = ending.ReplaceAllString(line, "$1")
		case inHunk && !heading.MatchString(body):
			// With --color-words, the colours alone say what has changed.
		default:
			inHunk, line = false, uncoloured(line)
		}
		b.WriteString(line)
	}
	return b.String()
}
