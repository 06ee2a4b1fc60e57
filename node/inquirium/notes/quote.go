package notes

import (
	"fmt"
	"regexp"
	"strings"

	"moot/internal/text"
	"moot/node/inquirium"
)

// Lengths of the parts of a citation, in characters.
const (
	maxSource  = 200
	maxHeading = 80
)

// A quote is a passage as it travels in a turn:
//
//	> Freshwater fish hardly drink.
//	— fish/fresh.md:12 (Drinking)
type quote struct {
	text    string
	source  string // "file:line"
	heading string
}

func (p *passage) quote() quote {
	return quote{p.text, fmt.Sprintf("%s:%d", p.file, p.line), p.heading}
}

func (q quote) String() string {
	if q.heading == "" {
		return blockQuote(q.text) + "\n— " + q.source
	}
	return fmt.Sprintf("%s\n— %s (%s)", blockQuote(q.text), q.source, q.heading)
}

// blockQuote marks every line, so none can pass for a citation or for the
// chair's own words.
func blockQuote(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		if lines[i] = ">"; line != "" {
			lines[i] = "> " + line
		}
	}
	return strings.Join(lines, "\n")
}

// gist is equal for texts that differ only in case and spacing.
func gist(s string) string { return strings.ToLower(strings.Join(strings.Fields(s), " ")) }

// A contribution is what a panelist said: quotes if it is a notes agent, else prose.
type contribution struct {
	speaker string
	label   string
	own     bool
	quotes  []quote
	prose   string
}

var (
	citedQuote = regexp.MustCompile(`(?m)((?:^>.*\n)+)— (.{1,200}?:\d{1,9})(?: \((.{1,80})\))?$`)
	quoteMark  = regexp.MustCompile(`(?m)^> ?`)
)

func readTurns(material []inquirium.Material) []contribution {
	var turns []contribution
	for _, m := range material {
		if m.Kind != inquirium.Turn {
			continue
		}
		content, _ := m.Text()
		t := contribution{label: text.Line(m.Label, maxSource), own: m.Own, prose: strings.TrimSpace(content)}
		t.speaker, _, _ = strings.Cut(t.label, ",")
		if strings.HasSuffix(t.prose, signature) {
			for _, q := range citedQuote.FindAllStringSubmatch(t.prose, maxQuotes) {
				quoted := quoteMark.ReplaceAllString(strings.TrimSuffix(q[1], "\n"), "")
				t.quotes = append(t.quotes, quote{quoted, text.Line(q[2], maxSource+10), text.Line(q[3], maxHeading)})
			}
			t.prose = ""
		}
		turns = append(turns, t)
	}
	return turns
}
