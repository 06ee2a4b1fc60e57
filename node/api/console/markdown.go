package console

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"

	"moot/internal/shallow"
	"moot/internal/text"
)

// An Element is a piece of a page or, without a tag, its text. Markdown reaches the
// page as these and never as HTML, so nothing is parsed twice.
type Element struct {
	Tag      string    `json:"tag,omitzero"`
	Text     string    `json:"text,omitzero"`
	Href     string    `json:"href,omitzero" doc:"Of a link; always http or https."`
	Start    int       `json:"start,omitzero" doc:"Of a numbered list."`
	Children []Element `json:"children,omitzero"`
}

// Markdown lays out a peer's or a model's text. HTML in it stays text, an image
// becomes a link, and a link shows where it leads.
func Markdown(written string) Element {
	s := source(text.Inert(written))
	return Element{Tag: "div", Children: s.children(shallow.Parse(s), 0)}
}

// maxDepth keeps a page shallow: emphasis can nest further than blocks do.
const maxDepth = 48

type source []byte

var tags = map[ast.NodeKind]string{
	ast.KindParagraph: "p", ast.KindBlockquote: "blockquote", ast.KindListItem: "li", ast.KindThematicBreak: "hr", ast.KindCodeSpan: "code",
	extast.KindStrikethrough: "del", extast.KindTable: "table", extast.KindTableHeader: "tr", extast.KindTableRow: "tr",
}

func (s source) children(parent ast.Node, depth int) (all []Element) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		all = append(all, s.elements(n, depth+1)...)
	}
	return all
}

func (s source) elements(n ast.Node, depth int) []Element {
	e := Element{Tag: tags[n.Kind()], Children: s.children(n, depth)}
	switch n := n.(type) {
	case *ast.Text:
		return []Element{{Text: s.text(n)}}
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		return []Element{{Tag: "pre", Text: string(n.Lines().Value(s))}}
	case *ast.Link:
		return link(e.Children, n.Destination, n.Title)
	case *ast.Image:
		return append([]Element{{Tag: "small", Text: "image: "}}, link(e.Children, n.Destination, n.Title)...)
	case *ast.Heading:
		e.Tag = "h" + strconv.Itoa(min(n.Level+2, 6)) // beneath the page's own
	case *ast.Emphasis:
		if e.Tag = "em"; n.Level > 1 {
			e.Tag = "strong"
		}
	case *ast.List:
		if e.Tag = "ul"; n.IsOrdered() {
			e.Tag, e.Start = "ol", n.Start
		}
	case *extast.TableCell:
		if e.Tag = "td"; n.Parent().Kind() == extast.KindTableHeader {
			e.Tag = "th"
		}
	}
	if e.Tag == "" || depth > maxDepth && n.Type() == ast.TypeInline {
		return e.Children
	}
	return []Element{e}
}

// text keeps line breaks, as people and models mean them in a conversation.
func (s source) text(n *ast.Text) string {
	written := n.Segment.Value(s)
	shown := string(written)
	if !n.IsRaw() {
		shown = literal(written)
	}
	if n.SoftLineBreak() || n.HardLineBreak() {
		shown += "\n"
	}
	return shown
}

func literal(written []byte) string { return text.Inert(shallow.Literal(written)) }

func link(label []Element, destination, title []byte) []Element {
	address := literal(destination)
	target := strings.TrimSpace(address + " " + literal(title))
	repeats := plain(label) == target
	if u, err := url.Parse(address); err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil {
		label = []Element{{Tag: "a", Href: u.String(), Children: label}}
	}
	if target == "" || repeats {
		return label
	}
	return append(label, Element{Tag: "small", Text: " (" + target + ")"})
}

// plain joins the text that stands outside any tag.
func plain(elements []Element) string {
	var joined strings.Builder
	for _, e := range elements {
		joined.WriteString(e.Text)
	}
	return joined.String()
}
