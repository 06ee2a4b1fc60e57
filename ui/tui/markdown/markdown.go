// Package markdown lays Markdown out as styled rows of a terminal, in time that
// grows no faster than the text. The text may be anybody's: it is made inert,
// and a link shows its address.
package markdown

import (
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	gtext "github.com/yuin/goldmark/text"

	"moot/internal/shallow"
	"moot/internal/text"
	"moot/ui/tui/grid"
	"moot/ui/tui/theme"
)

// Rows lays out a whole text.
func Rows(source string, width int, th theme.Theme) []grid.Row {
	return layOut(text.Inert(source), "", width, th)
}

// Unfinished lays out the beginning of a text, as it will most likely look
// once the rest has come.
func Unfinished(source string, width int, th theme.Theme) []grid.Row {
	settled, closers := mend(text.Inert(source))
	return layOut(settled, closers, width, th)
}

type layout struct {
	theme.Theme
	source  []byte
	written int // the length of source without the closers that mend added
}

func layOut(source, closers string, width int, th theme.Theme) []grid.Row {
	source = strings.TrimPrefix(source, "\ufeff")
	l := layout{Theme: th, source: []byte(source + closers), written: len(source)}
	return l.blocks(shallow.Parse(l.source), max(width, 1))
}

func (l *layout) blocks(parent ast.Node, width int) (rows []grid.Row) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		block := l.block(n, width)
		// Within a list the source's own blank lines decide. By Markdown's rule
		// a late one would spread out all the items that are on the screen.
		spaced := n.HasBlankPreviousLines() || parent.Kind() != ast.KindList && parent.Kind() != ast.KindListItem
		if spaced && len(rows) > 0 && len(block) > 0 {
			rows = append(rows, grid.Row{})
		}
		rows = append(rows, block...)
		if list, ok := parent.(*ast.List); ok {
			list.Start++
		}
	}
	return rows
}

func (l *layout) block(n ast.Node, width int) []grid.Row {
	within := func(width int) []grid.Row { return l.blocks(n, width) }
	switch n := n.(type) {
	case *ast.Heading:
		style := grid.Bold
		if n.Level <= 2 {
			style += l.Accent
		}
		return grid.Wrap(width, l.inline(n, style)...)
	case *ast.ThematicBreak:
		return []grid.Row{l.rule(width)}
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		return l.listing(n, width)
	case *ast.Blockquote:
		return grid.Bar(width, grid.Span{Text: "▎ ", Style: l.Faint, Decor: true}, within)
	case *ast.List:
		return within(width)
	case *ast.ListItem:
		mark := "• "
		if list := n.Parent().(*ast.List); list.IsOrdered() {
			mark = strconv.Itoa(list.Start) + ". " // blocks counts Start up
		}
		return grid.Hang(width, grid.Span{Text: mark, Style: l.Faint}, within)
	case *extast.Table:
		return l.table(n, width)
	}
	return grid.Wrap(width, l.inline(n, "")...)
}

func (l *layout) rule(width int) grid.Row {
	return grid.Row{Spans: []grid.Span{{Text: strings.Repeat("─", width), Style: l.Border}}}
}

// listing lays out a block of code, under its language if it names one.
func (l *layout) listing(n ast.Node, width int) (rows []grid.Row) {
	written := func(s gtext.Segment) string {
		s.Start, s.Stop = min(s.Start, l.written), min(s.Stop, l.written)
		s.ForceNewline = false // it would write into source
		return strings.TrimSuffix(string(s.Value(l.source)), "\n")
	}
	if fence, ok := n.(*ast.FencedCodeBlock); ok && fence.Info != nil {
		rows = grid.Wrap(width, grid.Span{Text: written(fence.Info.Segment), Style: l.Faint, Decor: true})
	}
	lines := n.Lines()
	if lines.Len() == 0 {
		return rows
	}
	return append(rows, grid.Hang(width, grid.Span{Text: "  ", Decor: true}, func(width int) (code []grid.Row) {
		for _, line := range lines.Sliced(0, lines.Len()) {
			code = append(code, grid.Wrap(width, grid.Span{Text: written(line), Style: l.Code})...)
		}
		return code
	})...)
}
