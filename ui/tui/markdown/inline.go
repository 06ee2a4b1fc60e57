package markdown

import (
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"

	"moot/internal/shallow"
	"moot/ui/tui/grid"
)

// inline returns the text of a paragraph, heading or cell. Its line breaks
// stay, as people and models mean them in a conversation.
func (l *layout) inline(block ast.Node, style grid.Style) (spans []grid.Span) {
	add := func(s string, style grid.Style) { spans = append(spans, grid.Span{Text: s, Style: style}) }
	var visit func(ast.Node, grid.Style)
	link := func(n ast.Node, address, title []byte, style grid.Style) {
		from := len(spans)
		visit(n, with(style, grid.Underline))
		target := strings.TrimSpace(shallow.Literal(address) + " " + shallow.Literal(title))
		if repeats := len(spans) == from+1 && spans[from].Text == target; target != "" && !repeats {
			add(" ("+target+")", l.Faint)
		}
	}
	visit = func(parent ast.Node, style grid.Style) {
		for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
			switch n := n.(type) {
			case *ast.Text:
				s := n.Segment.Value(l.source)
				switch {
				case !n.IsRaw():
					add(shallow.Literal(s), style)
				case block.Kind() == extast.KindTableCell:
					add(strings.ReplaceAll(string(s), `\|`, "|"), style)
				default:
					add(string(s), style)
				}
				if n.SoftLineBreak() || n.HardLineBreak() {
					add("\n", style)
				}
			case *ast.CodeSpan:
				if l.Code == "" { // without colour, only its marks set it apart
					add("`", style)
					visit(n, style)
					add("`", style)
				} else {
					visit(n, style+l.Code)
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
				add("image: ", l.Faint)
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
