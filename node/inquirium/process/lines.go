package process

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
)

// Bounds on a program's output.
const (
	// MaxLine holds the longest reply, escaped as JSON. Longer lines carry a
	// tool's output or an echo of the prompt.
	MaxLine = 8 << 20
	// MaxStream ends a program that babbles, long before its deadline would.
	MaxStream = 128 << 20
)

// Errors of Lines.
var (
	ErrLongLine = errors.New("the program wrote a line of more than 8 MiB")
	ErrFlood    = errors.New("the program wrote more than 128 MiB")
)

// Lines reads a program's output a line at a time, in bounded memory.
type Lines struct {
	scanner *bufio.Scanner
	total   int
}

// NewLines returns the lines of r.
func NewLines(r io.Reader) *Lines {
	l := &Lines{scanner: bufio.NewScanner(r)}
	l.scanner.Buffer(nil, MaxLine)
	return l
}

// Next returns the next line that is not blank, trimmed, and valid until the
// next call. The end is io.EOF, and no line follows any error.
func (l *Lines) Next() ([]byte, error) {
	for l.scanner.Err() == nil && l.scanner.Scan() {
		if l.total += len(l.scanner.Bytes()) + 1; l.total > MaxStream {
			return nil, ErrFlood
		}
		if line := bytes.TrimSpace(l.scanner.Bytes()); len(line) > 0 {
			return line, nil
		}
	}
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return nil, ErrLongLine
	}
	return nil, cmp.Or(l.scanner.Err(), io.EOF)
}
