// Package shallow parses Markdown from peers and models within bounds. Goldmark's
// work on every line grows with the nesting of blocks, and 65,536 times ">" is a valid message.
package shallow

import (
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

const maxDepth = 24

// A Parser opens no block within one that is Deepest.
type Parser struct{ parser.BlockParser }

// Open implements parser.BlockParser.
func (p Parser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if Deepest(parent) {
		return nil, parser.NoChildren
	}
	return p.BlockParser.Open(parent, reader, pc)
}

// Deepest reports whether n lies as deep as blocks may.
func Deepest(n ast.Node) bool {
	depth := 0
	for ; n.Parent() != nil; n = n.Parent() {
		depth++
	}
	return depth >= maxDepth
}
