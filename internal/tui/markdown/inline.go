package markdown

import (
	"html"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"

	"moot/internal/tui/grid"
)

// inline returns the text of a paragraph, heading or cell. Its line breaks
// stay, as people and models mean them in a conversation.
func (l *layout) inline(block ast.Node, style grid.Style) (spans []grid.Span) {
	add := func(s string, style grid.Style) { spans = append(spans, grid.Span{Text: s, Style: style}) }
	var visit func(ast.Node, grid.Style)
	link := func(n ast.Node, address, title []byte, style grid.Style) {
		from := len(spans)
		visit(n, with(style, grid.Underline))
		target := strings.TrimSpace(literal(address) + " " + literal(title))
		if repeats := len(spans) == from+1 && spans[from].Text == target; target != "" && !repeats {
			add(" ("+target+")", l.faint)
		}
	}
	visit = func(parent ast.Node, style grid.Style) {
		for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
			switch n := n.(type) {
			case *ast.Text:
				s := n.Segment.Value(l.source)
				switch {
				case !n.IsRaw():
					add(literal(s), style)
				case block.Kind() == extast.KindTableCell:
					add(strings.ReplaceAll(string(s), `\|`, "|"), style)
				default:
					add(string(s), style)
				}
				if n.SoftLineBreak() || n.HardLineBreak() {
					add("\n", style)
				}
			case *ast.CodeSpan:
				if l.code == "" { // without colour, only its marks set it apart
					add("`", style)
					visit(n, style)
					add("`", style)
				} else {
					visit(n, style+l.code)
				}
			case *ast.Emphasis:
				if n.Level == 1 {
					visit(n, with(style, grid.Italic))
				} else {
					visit(n, with(style, grid.Bold))
				}
			case *extast.Strikethrough:
				visit(n, with(style, grid.Struck))
			case *ast.Link:
				link(n, n.Destination, n.Title, style)
			case *ast.Image:
				add("image: ", l.faint)
				link(n, n.Destination, n.Title, style)
			}
		}
	}
	visit(block, style)
	return spans
}

// with adds a look once, however deeply it is nested.
func with(style, look grid.Style) grid.Style {
	if strings.Contains(string(style), string(look)) {
		return style
	}
	return style + look
}

var escapes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\[[:punct:]]|&#?[[:alnum:]]+;`) })

// literal resolves backslashes and entities, in one pass so that `\&lt;` is
// "&lt;". An entity may name a control code, which grid draws inert.
func literal(source []byte) string {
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
