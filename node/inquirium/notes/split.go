package notes

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"moot/internal/text"
)

// A passage is a piece of a file that can be quoted by itself.
type passage struct {
	file    string
	line    int
	heading string // the nearest one above
	text    string
	body    []term
	title   []term  // of the heading
	context []term  // of the file's name and the outer headings
	weight  float64 // how likely such text is to explain something
}

// Sizes of a passage, in bytes.
const (
	maxPassage   = 1000
	shortPassage = 80 // less is a label for what follows
)

// A manual answers a question more readably than the source does, and either
// does better than tests, licences and change logs.
const (
	codeWeight  = 0.8
	asideWeight = 0.6
)

// leadWeight favours the opening of a section, which states what the rest elaborates.
const leadWeight = 1.2

// A block is a run of lines with no blank one, or a whole fenced listing.
type block struct {
	start, end int      // indexes of the first line and of the one after the last
	headings   []string // outermost first
	section    int      // counts headings
	listing    bool
}

var (
	proseFile  = regexp.MustCompile(`(?i)(^[^.]*|\.(md|mdx|markdown|txt|text|rst|adoc|org))$`)
	asideFile  = regexp.MustCompile(`(?i)(^|/)(testdata/|vendor/|(changelog|changes|history|licen[cs]e|copying|notice)(\.[a-z]+)?$)|[._](test|spec|pb)\.\w+$`)
	atxHeading = regexp.MustCompile(`^(#{1,6}|={1,6}) +(.*?)[ #]*$`)
	underline  = regexp.MustCompile(`^(={3,}|-{3,}|~{3,})\s*$`)
	comment    = regexp.MustCompile(`^\s*(//|#|/?\*|--|;|""")`)
	fullStop   = regexp.MustCompile(`[.。।]$`)
	quoteMarks = regexp.MustCompile(`^(> ?)+`)
	// A short line without a full stop, alone in a long comment, starts a section.
	commentHeading = regexp.MustCompile(`\n//\n// (# )?[A-Z][\w ]{2,50}\n//\n`)
	// A link's address is not what a passage is about.
	linkTarget = regexp.MustCompile(`\]\([^)\s]*\)|https?://\S+`)
	linkLine   = regexp.MustCompile(`^\s*([-*+]|\d+\.)?\s*(\[.*\]\(\S*\)|\[.*\]: \S+)\s*$`)
)

// split cuts a file into passages.
func (lex *lexicon) split(name, content string) []*passage {
	// Composed, so that how accents were saved does not change what is quoted.
	lines := strings.Split(norm.NFC.String(content), "\n")
	// Piped input has no file name to tell by.
	prose := proseFile.MatchString(path.Base(name)) && !strings.HasPrefix(content, "diff ") && !strings.HasPrefix(content, "#!")
	weight := 1.0
	if !prose {
		weight *= codeWeight
	}
	if asideFile.MatchString(name) {
		weight *= asideWeight
	}
	nameTerms := lex.terms(strings.TrimSuffix(name, path.Ext(name)))
	var passages []*passage
	section, shared := 0, passage{file: name, context: nameTerms}
	for _, b := range join(lines, blocks(lines, prose), prose) {
		lead := b.section != section
		if n := len(b.headings); lead && n > 0 {
			shared.heading, shared.title = b.headings[n-1], lex.terms(b.headings[n-1])
			shared.context = slices.Concat(nameTerms, lex.terms(strings.Join(b.headings[:n-1], " ")))
		}
		section = b.section
		for _, piece := range cut(lines, b) {
			p := shared
			// Copies, so that the index keeps neither the whole file nor spare capacity.
			p.line, p.text, p.body = piece.line, strings.Clone(piece.text), slices.Clone(lex.terms(withoutLinks(piece.text)))
			p.weight = weight * explains(piece.text, prose && !b.listing)
			if lead {
				p.weight, lead = p.weight*leadWeight, false
			}
			if len(p.body) > 0 {
				passages = append(passages, &p)
			}
		}
	}
	return passages
}

var linkBrackets = strings.NewReplacer("[", "", "]", "")

func withoutLinks(s string) string {
	if !strings.Contains(s, "](") && !strings.Contains(s, "://") {
		return s
	}
	return linkTarget.ReplaceAllString(s, " ")
}

// explains rates text from 1, for sentences, down to about half, for bare code
// or a table of contents.
func explains(text string, prose bool) float64 {
	wordy := 0
	for line := range strings.Lines(text) {
		if prose && !linkLine.MatchString(line) || !prose && comment.MatchString(line) {
			wordy += len(line)
		}
	}
	return 0.5 + 0.5*min(1, 1.5*float64(wordy)/float64(len(text)))
}

func isFence(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "```") && strings.Count(line, "```") == 1 || line == "~~~"
}

// blocks finds the blocks of a file and the headings above each. In prose it
// also takes the marks off block quotes, which would nest in ours.
func blocks(lines []string, prose bool) []block {
	var (
		found        []block
		outline      [6]string
		headings     []string
		section      int
		open, fenced bool
	)
	enter := func(level int, title string) {
		outline[level-1] = text.Line(linkBrackets.Replace(withoutLinks(title)), maxHeading)
		clear(outline[level:])
		headings = slices.DeleteFunc(slices.Clone(outline[:]), func(s string) bool { return s == "" })
		section, open = section+1, false
	}
	for i := 0; i < len(lines); i++ {
		if prose && !fenced {
			lines[i] = quoteMarks.ReplaceAllString(lines[i], "")
		}
		line := lines[i]
		switch {
		case fenced:
			found[len(found)-1].end, fenced = i+1, !isFence(line)
		case strings.TrimSpace(line) == "" || prose && underline.MatchString(line):
			open = false
		case prose && isFence(line):
			found = append(found, block{i, i + 1, headings, section, true})
			open, fenced = false, true
		case prose && atxHeading.MatchString(line):
			m := atxHeading.FindStringSubmatch(line)
			enter(len(m[1]), m[2])
		case prose && !open && i+1 < len(lines) && underline.MatchString(lines[i+1]):
			enter(1+strings.IndexByte("=-~", lines[i+1][0]), line)
		case open:
			found[len(found)-1].end = i + 1
		default:
			found, open = append(found, block{i, i + 1, headings, section, false}), true
		}
	}
	return found
}

// join puts together the blocks that make no sense apart: a sentence and the
// listing or list that it introduces, or the parts of one function.
func join(lines []string, blocks []block, prose bool) []block {
	var joined []block
	for _, b := range blocks {
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			first, ending := lines[b.start], strings.TrimSpace(lines[last.end-1])
			afterword := isFence(ending) && size(lines[b.start:b.end]) < shortPassage && !strings.HasSuffix(lines[b.end-1], ":")
			continues := b.listing || afterword || first[0] == ' ' || first[0] == '\t'
			introduced := strings.HasSuffix(ending, ":") ||
				size(lines[last.start:last.end]) < shortPassage && !last.listing && !fullStop.MatchString(ending)
			if !prose {
				// A comment starts a subject of its own, such as a field's.
				continues, introduced = continues && !comment.MatchString(first), false
			}
			if last.section == b.section && (continues || introduced) && size(lines[last.start:b.end]) <= maxPassage {
				last.end = b.end
				continue
			}
		}
		joined = append(joined, b)
	}
	return joined
}

func size(lines []string) int {
	n := 0
	for _, line := range lines {
		n += len(line) + 1
	}
	return n
}

type piece struct {
	line int
	text string
}

// cut divides a block into pieces of at most maxPassage bytes, at the best
// boundary in reach.
func cut(lines []string, b block) []piece {
	var pieces []piece
	rest, line := strings.Join(lines[b.start:b.end], "\n"), b.start+1
	for rest != "" {
		n := len(rest)
		if at := commentHeading.FindStringIndex(rest[:min(n, maxPassage)]); at != nil && at[0] > shortPassage {
			n = at[0] + len("\n//\n")
		} else if n > maxPassage {
			n = boundary(rest)
		}
		text := strings.TrimLeft(rest[:n], "\n")
		if trimmed := strings.TrimSuffix(strings.TrimRight(text, " \t\n"), "\n//"); trimmed != "" {
			pieces = append(pieces, piece{line + n - len(text), trimmed})
		}
		rest, line = rest[n:], line+strings.Count(rest[:n], "\n")
	}
	return pieces
}

// boundaries are where to cut, best first: a paragraph, one within a comment,
// a list item, a sentence, a line, a word.
var boundaries = [][]string{{"\n\n", "\n//\n", "\n#\n", "\n *\n"}, {"\n- ", "\n* ", "\n@@"}, {".\n"}, {"\n"}, {". ", "。"}, {" "}}

func boundary(s string) int {
	for _, marks := range boundaries {
		best := 0
		for _, mark := range marks {
			if at := strings.LastIndex(s[:maxPassage], mark); at > shortPassage {
				// After the mark, but a list item keeps its bullet.
				best = max(best, at+cmp.Or(strings.LastIndexByte(mark, '\n')+1, len(mark)))
			}
		}
		if best > 0 {
			return best
		}
	}
	n := maxPassage
	for !utf8.RuneStart(s[n]) {
		n--
	}
	return n
}
