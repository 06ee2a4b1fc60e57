package process_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"moot/node/inquirium/process"
)

func TestLinesGoOnAfterALongOne(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	lines := process.NewLines(strings.NewReader("a\r\n\n \n" + long + "\n" + strings.Repeat("x", process.MaxLine) + "\nlast"))
	for i, want := range []struct {
		line string
		err  error
	}{{"a", nil}, {long, nil}, {"", process.ErrLongLine}, {"last", nil}, {"", io.EOF}} {
		if line, err := lines.Next(); string(line) != want.line || !errors.Is(err, want.err) {
			t.Errorf("line %d: %.20q, %v", i, line, err)
		}
	}
}
