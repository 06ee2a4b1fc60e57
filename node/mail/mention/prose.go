package mention

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"moot/internal/shallow"
)

// gap stands for what is left out. It ends a name, and is no white space.
const gap = "\x00"

// blocks knows only the blocks that decide what is prose. Goldmark's inline
// parsers are left out: on openers that never close they take quadratic time.
var blocks = parser.NewParser(parser.WithBlockParsers(
	util.Prioritized(parser.NewThematicBreakParser(), 200),
	util.Prioritized(shallow.Parser{BlockParser: parser.NewListParser()}, 300),
	util.Prioritized(parser.NewListItemParser(), 400),
	util.Prioritized(parser.NewCodeBlockParser(), 500),
	util.Prioritized(parser.NewATXHeadingParser(), 600),
	util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
	util.Prioritized(shallow.Parser{BlockParser: parser.NewBlockquoteParser()}, 800),
	util.Prioritized(parser.NewParagraphParser(), 1000),
))

var plainLines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// prose returns the paragraphs and headings outside block quotes, without their code.
func prose(markdown string) (passages []string) {
	source := []byte(plainLines.Replace(strings.TrimPrefix(markdown, "\ufeff")))
	var visit func(ast.Node)
	visit = func(n ast.Node) {
		switch n.Kind() {
		case ast.KindParagraph, ast.KindTextBlock, ast.KindHeading:
			passages = append(passages, withoutCode(string(n.Lines().Value(source))))
		case ast.KindDocument, ast.KindList, ast.KindListItem:
			// At the deepest a quote was not recognised, so nothing there counts.
			for child := n.FirstChild(); child != nil && !shallow.Deepest(n); child = child.NextSibling() {
				visit(child)
			}
		}
	}
	visit(blocks.Parse(text.NewReader(source)))
	return passages
}

// withoutCode leaves out code spans: from a run of backticks to the next run of
// the same length.
func withoutCode(s string) string {
	run := func(at int) int { return len(s) - at - len(strings.TrimLeft(s[at:], "`")) }
	starts := map[int][]int{} // of the runs of each length
	for i := 0; i < len(s); i++ {
		if n := run(i); n > 0 {
			starts[n] = append(starts[n], i)
			i += n
		}
	}
	return without(s, func(i int) (length int, hide bool) {
		n := run(i)
		for len(starts[n]) > 0 && starts[n][0] <= i {
			starts[n] = starts[n][1:]
		}
		if len(starts[n]) == 0 {
			return n, false
		}
		return starts[n][0] + n - i, true
	})
}

// closers are the marks that end a quotation, by the mark that opens it.
var closers = map[rune]string{
	'"': `"”`, '\'': "'’", '“': `”"`, '‘': "’'", '„': `“”"`, '‚': "‘’",
	'«': "»", '»': "«", '‹': "›", '「': "」", '『': "』",
}

// unquoted leaves out quotations. A mark that nothing closes hides nothing, and
// neither does an apostrophe or the sign for inches.
func unquoted(s string) string {
	unclosed := map[rune]bool{} // searched for once, in vain
	return without(s, func(i int) (length int, hide bool) {
		mark, size := utf8.DecodeRuneInString(s[i:])
		if closers[mark] == "" || unclosed[mark] {
			return 0, false
		}
		before, _ := utf8.DecodeLastRuneInString(s[:i])
		after, _ := utf8.DecodeRuneInString(s[i+size:])
		single := strings.ContainsAny(closers[mark], "’")
		if inWord(before) || single && (unicode.IsSpace(after) || strings.HasSuffix(s[:i], gap)) {
			return 0, false
		}
		for j := i + size; j < len(s); {
			r, n := utf8.DecodeRuneInString(s[j:])
			j += n
			next, _ := utf8.DecodeRuneInString(s[j:])
			if r == '\\' {
				j++
			} else if strings.ContainsRune(closers[mark], r) && (!single || !inWord(next)) {
				return j - i, true
			}
		}
		unclosed[mark] = true
		return 0, false
	})
}

// without puts a gap for each span that is to be hidden. It asks span about
// every position that is neither escaped nor within an earlier span.
func without(s string, span func(at int) (length int, hide bool)) string {
	var b strings.Builder
	for i := 0; i < len(s); {
		length, hide := min(2, len(s)-i), false
		if s[i] != '\\' {
			length, hide = span(i)
			length = max(length, 1)
		}
		if hide {
			b.WriteString(gap)
		} else {
			b.WriteString(s[i : i+length])
		}
		i += length
	}
	return b.String()
}
