package process_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"moot/node/inquirium/process"
)

func TestLinesEndWithTheStreamOrALongOne(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for end, rest := range map[error]string{io.EOF: "", process.ErrLongLine: "\n" + strings.Repeat("x", process.MaxLine+1) + "\nmore"} {
		lines := process.NewLines(strings.NewReader("a\r\n\n \n" + long + "\nlast" + rest))
		for i, want := range []struct {
			line string
			err  error
		}{{"a", nil}, {long, nil}, {"last", nil}, {"", end}, {"", end}} {
			if line, err := lines.Next(); string(line) != want.line || !errors.Is(err, want.err) {
				t.Errorf("line %d: %.20q, %v", i, line, err)
			}
		}
	}
}
