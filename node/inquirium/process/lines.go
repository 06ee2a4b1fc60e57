package process

import (
	"bufio"
	"bytes"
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
	from  *bufio.Reader
	line  []byte
	total int
}

// NewLines returns the lines of r.
func NewLines(r io.Reader) *Lines { return &Lines{from: bufio.NewReaderSize(r, 64<<10)} }

// Next returns the next line that is not blank, trimmed, and valid until the
// next call. A line over MaxLine is skipped and reported as ErrLongLine, after
// which reading may go on. The end is io.EOF.
func (l *Lines) Next() ([]byte, error) {
	l.line = l.line[:0]
	for size := 0; ; {
		part, err := l.from.ReadSlice('\n')
		if l.total += len(part); l.total > MaxStream {
			return nil, ErrFlood
		}
		if size += len(part); size <= MaxLine {
			l.line = append(l.line, part...)
		}
		switch line := l.line; {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil && !errors.Is(err, io.EOF):
			return nil, err
		case size > MaxLine:
			return nil, ErrLongLine
		case len(bytes.TrimSpace(line)) > 0:
			return bytes.TrimSpace(line), nil
		case err != nil:
			return nil, err
		default:
			l.line, size = line[:0], 0
		}
	}
}
