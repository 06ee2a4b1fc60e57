package shallow

import (
	"bytes"
	"html"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Parse reads Markdown that is to be shown, in time that grows with its length.
func Parse(source []byte) ast.Node { return grammar().Parse(text.NewReader(source)) }

// grammar leaves out HTML and link definitions, which therefore show as they
// were written: a reader must see all that a peer sent.
var grammar = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(Parser{BlockParser: parser.NewListParser()}, 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(Parser{BlockParser: parser.NewBlockquoteParser()}, 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(rationed{parser.NewCodeSpanParser(), 64}, 100),
			util.Prioritized(rationed{parser.NewLinkParser(), 4}, 200),
			util.Prioritized(rationed{parser.NewEmphasisParser(), 1}, 300),
			util.Prioritized(rationed{extension.NewStrikethroughParser(), 1}, 400),
		),
		parser.WithParagraphTransformers(util.Prioritized(dense{extension.NewTableParagraphTransformer()}, 100)),
	)
})

// marksPerBlock is how many marks of emphasis, code and links count in one
// paragraph; later ones show as written. Goldmark may search the whole
// paragraph for each, which without a bound is quadratic.
const marksPerBlock = 512

// A rationed parser stops when its block's marks are used up.
type rationed struct {
	parser.InlineParser
	miss int // how many are used by a mark that comes to nothing
}

type ration struct {
	block ast.Node
	left  int
}

var rationKey = parser.NewContextKey()

func (p rationed) Parse(block ast.Node, reader text.Reader, pc parser.Context) ast.Node {
	r := pc.ComputeIfAbsent(rationKey, func() any { return new(ration) }).(*ration)
	if r.block != block {
		*r = ration{block, marksPerBlock}
	}
	if r.left <= 0 {
		return nil
	}
	n := p.InlineParser.Parse(block, reader, pc)
	if n == nil || n.Kind() == ast.KindText {
		r.left -= p.miss
	} else {
		r.left--
	}
	return n
}

func (p rationed) CloseBlock(block ast.Node, reader text.Reader, pc parser.Context) {
	if closer, ok := p.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(block, reader, pc)
	}
}

// dense makes no table of more cells than bytes. Goldmark fills short rows up,
// so a wide header over many one-letter rows would be quadratic.
type dense struct{ parser.ParagraphTransformer }

func (d dense) Transform(p *ast.Paragraph, reader text.Reader, pc parser.Context) {
	lines := p.Lines()
	var size, columns int
	for _, line := range lines.Sliced(0, lines.Len()) {
		size += line.Len()
		columns = max(columns, bytes.Count(line.Value(reader.Source()), []byte("|")))
	}
	if columns > 0 && columns*lines.Len() <= size {
		d.ParagraphTransformer.Transform(p, reader, pc)
	}
}

var escapes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\[[:punct:]]|&#?[[:alnum:]]+;`) })

// Literal resolves backslashes and entities, in one pass so that `\&lt;` is
// "&lt;". An entity may name a control code, which the caller makes inert.
func Literal(source []byte) string {
	s := string(source)
	if !strings.ContainsAny(s, `\&`) {
		return s
	}
	return escapes().ReplaceAllStringFunc(s, func(escape string) string {
		if escape[0] == '\\' {
			return escape[1:]
		}
		return html.UnescapeString(escape)
	})
}
