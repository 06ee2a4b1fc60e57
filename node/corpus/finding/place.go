package finding

import (
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode"

	"moot/internal/text"
)

// Bounds on the code that is kept with a finding.
const (
	contextLines = 3
	maxQuoted    = 12  // lines
	maxLineChars = 240 // of one
	maxPlaces    = 1000
)

// A Place is where a finding stands.
type Place struct {
	File    string `json:"file"`
	Line    int    `json:"line" doc:"In the reviewed tree, from 1."`
	EndLine int    `json:"end_line"`
	Removed bool   `json:"removed,omitzero" doc:"It is about lines that the change removes. The line is where they stood."`
	Code    Code   `json:"code,omitzero"`
}

// Code is a finding's lines, and those around them.
type Code struct {
	Before []string `json:"before"`
	Lines  []string `json:"lines"`
	After  []string `json:"after"`
	// Repeated lines are told apart by those around them.
	Repeated bool `json:"repeated,omitzero" doc:"The same lines stand elsewhere in the file."`
}

// Equal reports whether nothing but spacing has changed.
func (c Code) Equal(other Code) bool {
	whole := func(c Code) string { return flatten(strings.Join(slices.Concat(c.Before, c.Lines, c.After), "")) }
	return whole(c) == whole(other)
}

// Same reports whether two places are one. A long quotation does not swallow a short one within it.
func (p Place) Same(other Place) bool {
	shared := min(p.EndLine, other.EndLine) - max(p.Line, other.Line) + 1
	longer := max(p.EndLine-p.Line, other.EndLine-other.Line) + 1
	return p.File == other.File && p.Removed == other.Removed && shared > 0 && (longer <= 4 || 2*shared >= longer)
}

// A Source is a file's text, prepared for finding quotations in it.
type Source struct {
	path   string
	lines  []string
	flat   string // without spacing, which models do not copy faithfully
	starts []int  // of each line in flat
}

// NewSource prepares the lines of a file.
func NewSource(path string, lines []string) *Source {
	s := &Source{path: path, lines: lines}
	var flat strings.Builder
	for _, line := range lines {
		s.starts = append(s.starts, flat.Len())
		flat.WriteString(flatten(line))
	}
	s.flat = flat.String()
	return s
}

// escapes stand for invisible characters in a prompt.
var escapes = regexp.MustCompile(`⟨\\\w+⟩`)

func flatten(s string) string {
	if strings.Contains(s, "⟨") {
		s = escapes.ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, s)
}

// What a model copies along with code: a diff's signs, the old lines between the
// new, ReadFile's numbers, and backticks.
var (
	signs   = regexp.MustCompile(`(?m)^[+-]`)
	oldOnes = regexp.MustCompile(`(?m)^(?:-.*|\+)`)
	numbers = regexp.MustCompile(`(?m)^\s*\d+[\t:|]`)
	ticks   = regexp.MustCompile("^\\s*(?:```\\w*\\n|`)|`+\\s*$")
)

// Anchor returns where a quotation stands, nearest to a line if in several places. It is nil if nowhere.
func (s *Source) Anchor(quote string, near int) *Place {
	bare := ticks.ReplaceAllString(quote, "")
	for _, form := range []string{quote, bare, signs.ReplaceAllString(bare, ""), oldOnes.ReplaceAllString(bare, ""), numbers.ReplaceAllString(bare, "")} {
		// Punctuation alone stands everywhere.
		if !strings.ContainsFunc(form, isWordy) || len(flatten(form)) < 3 {
			continue
		}
		if found := s.find(flatten(form)); len(found) > 0 {
			return s.place(slices.MinFunc(found, func(a, b span) int { return a.distance(near) - b.distance(near) }))
		}
	}
	return nil
}

// Follow returns where the code of an earlier place stands now, or nil. Among
// lines that read the same, its neighbours tell which it is.
func (s *Source) Follow(was Place) *Place {
	var best *Place
	most := 0
	known := was.Code.Lines // up to where a long line was cut
	if cut := slices.IndexFunc(known, func(line string) bool { return strings.HasSuffix(line, "…") }); cut >= 0 {
		known = known[:cut+1]
	}
	found := s.find(flatten(strings.TrimSuffix(strings.Join(known, ""), "…")))
	for i := range found {
		found[i].last = min(found[i].last+len(was.Code.Lines)-len(known), len(s.lines))
	}
	slices.SortStableFunc(found, func(a, b span) int { return a.distance(was.Line) - b.distance(was.Line) })
	for _, at := range found {
		now := s.place(at)
		if kept := keptOf(was.Code.Before, now.Code.Before) + keptOf(was.Code.After, now.Code.After); kept > most {
			best, most = now, kept
		}
	}
	if best == nil && len(found) == 1 && was.File == s.path && !was.Code.Repeated {
		return s.place(found[0])
	}
	return best
}

// keptOf counts the lines with words that are among both.
func keptOf(was, now []string) (n int) {
	for _, line := range was {
		if strings.ContainsFunc(line, isWordy) && slices.ContainsFunc(now, func(other string) bool { return flatten(other) == flatten(line) }) {
			n++
		}
	}
	return n
}

// A span is lines from 1, with the last.
type span struct{ first, last int }

func (s span) distance(line int) int { return max(s.first-line, line-s.last, 0) }

func (s *Source) find(needle string) (found []span) {
	lineAt := func(offset int) int { return sort.SearchInts(s.starts, offset+1) }
	for from := 0; needle != "" && len(found) < maxPlaces; {
		at := strings.Index(s.flat[from:], needle)
		if at < 0 {
			break
		}
		found, from = append(found, span{lineAt(from + at), lineAt(from + at + len(needle) - 1)}), from+at+len(needle)
	}
	return found
}

func (s *Source) place(at span) *Place {
	last := min(at.last, at.first+maxQuoted-1)
	quoted := flatten(strings.Join(s.lines[at.first-1:last], ""))
	return &Place{File: s.path, Line: at.first, EndLine: last, Code: Code{
		Before: s.excerpt(at.first-1-contextLines, at.first-1), Lines: s.excerpt(at.first-1, last), After: s.excerpt(last, last+contextLines),
		Repeated: strings.Index(s.flat, quoted) != strings.LastIndex(s.flat, quoted),
	}}
}

func (s *Source) excerpt(from, to int) (lines []string) {
	for _, line := range s.lines[max(from, 0):min(to, len(s.lines))] {
		lines = append(lines, text.Cut(line, maxLineChars))
	}
	return lines
}

func isWordy(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// Likeness is the share of words that two titles have in common, from 0 to 1.
func Likeness(a, b string) float64 {
	words := func(s string) []string {
		return slices.Compact(slices.Sorted(strings.FieldsFuncSeq(strings.ToLower(s), func(r rune) bool { return !isWordy(r) })))
	}
	x, y := words(a), words(b)
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(x, y))))
	return float64(len(x)+len(y)-len(all)) / float64(max(len(all), 1))
}
