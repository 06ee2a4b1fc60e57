package grid_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"moot/ui/tui/grid"
	"moot/ui/tui/grid/gridtest"
)

func TestWrappingLosesNothingAndKeepsTheGrid(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 600 {
		a, b, width := gridtest.Awkward(r, 15), gridtest.Awkward(r, 15), 1+r.IntN(30)
		var joined strings.Builder
		for i, row := range grid.Wrap(width, grid.Span{Text: a}, grid.Span{Text: b}) {
			if i > 0 && !row.Wrapped {
				joined.WriteByte('\n')
			}
			joined.WriteString(row.Text(grid.Range{To: 1000}))
			drawn := row.Highlight(width, grid.Range{From: r.IntN(width), To: r.IntN(width)}, grid.Bold)
			gridtest.Check(t, drawn, width, 1)

			// Bubble Tea's renderer must put the next pane where it belongs.
			for _, method := range []ansi.Method{ansi.WcWidth, ansi.GraphemeWidth} {
				screen := uv.NewScreenBuffer(width+4, 1)
				screen.Method = method
				uv.NewStyledString(drawn+"│").Draw(screen, screen.Bounds())
				if got := screen.CellAt(width, 0).Content; got != "│" {
					t.Fatalf("method %d: %q after %+q", method, got, drawn)
				}
			}
		}
		if joined.String() != a+b {
			t.Fatalf("%+q became %+q", a+b, joined.String())
		}
	}
}

func TestWrap(t *testing.T) {
	for source, want := range map[string]string{
		"one two three":  "one two\nthree",
		"abcdefghij k":   "abcdefg\nhij k",
		"a 漢字漢字漢":        "a 漢字\n漢字漢",
		"\tx\n\ny":       "    x\n\ny",
		"स्ते का":        "स्ते का",
		"น้ำ e\u0301":    "น้ำ e\u0301",
		"⚠️ 👍🏽 🇵🇱":       "⚠ 👍 🇵🇱",
		"a\x1b[2J\u202e": "a\ufffd[2J\ufffd",
	} {
		var rows []string
		for _, row := range grid.Wrap(7, grid.Span{Text: source}) {
			rows = append(rows, row.Draw(7))
		}
		if got := gridtest.Plain(strings.Join(rows, "\n")); got != want {
			t.Errorf("%+q: got %q, want %q", source, got, want)
		}
	}
}
