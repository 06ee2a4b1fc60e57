package mcp

import (
	"bytes"
	"io"

	"moot/internal/refusal"
)

// maxLine is far above what a call may hold. One that is too large is then
// still refused as a call, by its id, and the harness keeps its server.
const maxLine = 16 << 20

// ErrLine ends a bridge whose input has no end of line in sight.
var ErrLine = refusal.New(refusal.API, refusal.TooLarge, "line-too-long",
	"an MCP message is larger than 16 MiB", "send one JSON-RPC message per line, with at most 1 MiB of arguments")

// lines fails once a line is longer than maxLine.
type lines struct {
	io.ReadCloser
	length int // of the line so far
}

func (l *lines) Read(p []byte) (int, error) {
	if l.length > maxLine {
		return 0, ErrLine
	}
	n, err := l.ReadCloser.Read(p)
	if end := bytes.LastIndexByte(p[:n], '\n'); end >= 0 {
		l.length = n - end - 1
	} else {
		l.length += n
	}
	return n, err
}
