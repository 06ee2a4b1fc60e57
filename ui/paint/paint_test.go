package paint

import (
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/vt"

	"moot/node/sensorium/workbench"
	"moot/node/sensorium/workbench/screen"
)

func lines(rows ...string) (lines [][]screen.Span) {
	for _, row := range rows {
		lines = append(lines, []screen.Span{{Text: row}})
	}
	return lines
}

func view(rows ...string) workbench.View {
	return workbench.View{Screen: screen.Screen{Rows: len(rows), Cols: 20, Lines: lines(rows...), Cursor: screen.Cursor{Row: len(rows) - 1}}}
}

func TestPaintsOnlyWhatChanged(t *testing.T) {
	var p Painter
	p.Resize(3, 10)
	p.Paint(view("same", "old"), Status{})
	if codes := string(p.Paint(view("same", "new"), Status{})); strings.Contains(codes, "same") || !strings.Contains(codes, "new") {
		t.Fatalf("a change painted %q", codes)
	}
	if codes := p.Paint(view("same", "new"), Status{}); codes != nil {
		t.Fatalf("no change painted %q", codes)
	}
	p.Resize(3, 10)
	if codes := string(p.Paint(view("same", "new"), Status{})); !strings.Contains(codes, "same") {
		t.Fatalf("a resize painted %q", codes)
	}
}

func TestClipsAndKeepsTheScrollback(t *testing.T) {
	window := vt.NewEmulator(6, 3)
	_, _ = window.WriteString("before\r\n")
	var p Painter
	p.Resize(3, 6)
	v := view("above", "far too long", "$")
	v.Scrolled = lines("1", "2", "3")
	_, _ = window.Write(p.Paint(v, Status{Text: "\x1b\aok"}))
	var history []string
	for _, line := range window.Scrollback().Lines() {
		history = append(history, line.String())
	}
	if got := strings.Fields(window.String()); !slices.Equal(got, []string{"far", "to", "$", "ok"}) || !slices.Equal(history, []string{"before", "1", "2", "3"}) {
		t.Fatalf("shows %q below %q", got, history)
	}
}

func TestLeaveUndoesModes(t *testing.T) {
	var p Painter
	p.Resize(3, 10)
	v := view("vim")
	v.Alternate, v.CursorShape, v.Screen.Modes = true, 5, screen.MouseDrag|screen.Keypad|screen.BracketedPaste
	painted := string(p.Paint(v, Status{}))
	left := string(p.Leave())
	for on, off := range map[string]string{"[?1049h": "[?1049l", "[?1002h": "[?1002l", "[?2004h": "[?2004l", "\x1b=": "\x1b>", "[5 q": "[0 q"} {
		if !strings.Contains(painted, on) || !strings.Contains(left, off) {
			t.Errorf("want %q in %q and %q in %q", on, painted, off, left)
		}
	}
}
