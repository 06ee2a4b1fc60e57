package workbench

import (
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"moot/node/sensorium/workbench/screen"
)

func emulate(t *testing.T, rows, cols int, writes ...string) *emulator {
	e := newEmulator(rows, cols, make(chan []byte))
	t.Cleanup(e.close)
	for _, output := range writes {
		e.write([]byte(output))
	}
	return e
}

func rowsOf(e *emulator) string { return strings.TrimRight(strings.Join(e.screen().Text(), "|"), "|") }

func TestPictureDoesNotDependOnWhereReadsEnd(t *testing.T) {
	for name, c := range map[string]struct{ output, want string }{
		"wide fills the line":     {"日本語です", "日本語|です"},
		"wide does not fit":       {"abcde日x", "abcde|日x"},
		"wide after a full line":  {"abcdef日x", "abcdef|日x"},
		"combining":               {"e\u0301a\u0308\u0304b", "e\u0301a\u0308\u0304b"},
		"combining at the edge":   {"abcdee\u0301x", "abcdee\u0301|x"},
		"combining on wide":       {"か\u3099x", "か\u3099x"},
		"not UTF-8":               {"a\xffb\xe6c", "a\ufffdb\ufffdc"},
		"title with a C1 byte":    {"\x1b]0;✳ title\aok\x1b]2;✳\x1b\\!", "ok!"},
		"long string":             {"\x1bP" + strings.Repeat("x", 3*maxSequence) + "\x1b\\ok", "ok"},
		"alternate screen":        {"main\x1b[?1049hfull\x1b[?1049l!", "main!"},
		"saved cursor":            {"a\x1b[s\r\nb\x1b[uc", "ac|b"},
		"insert mode":             {"ac\b\x1b[4hb\x1b[4ld", "abd"},
		"erase above":             {"top\r\nabcd\b\b\b\x1b[1J", "|  cd"},
		"erase scrollback":        {"kept\x1b[3J", "kept"},
		"line drawing":            {"\x1b(0lqk\x1b(Bq", "┌─┐q"},
		"concealed":               {"a\x1b[8mpw\x1b[mb", "a  b"},
		"repeated without an end": {"a\x1b[2b\x1b[2000000000bb", "aaab"},
	} {
		t.Run(name, func(t *testing.T) {
			for cut := range len(c.output) {
				if got := rowsOf(emulate(t, 3, 6, c.output[:cut], c.output[cut:])); got != c.want {
					t.Fatalf("cut at %d: got %q, want %q", cut, got, c.want)
				}
				if cut > 20 {
					break
				}
			}
		})
	}
}

func TestStylesAndModes(t *testing.T) {
	got := emulate(t, 1, 9, "\x1b[1;4;31ma\x1b[0;38;5;200;48;2;1;2;3mb\x1b[m\x1b[?1;2004;1002h\x1b[?1002l\x1b[?25l").screen()
	want := screen.Screen{
		Rows: 1, Cols: 9, Modes: screen.CursorKeys | screen.BracketedPaste, Cursor: screen.Cursor{Col: 2, Hidden: true},
		Lines: [][]screen.Span{{
			{Text: "a", Style: screen.Style{Fg: 2, Attrs: screen.Bold | screen.Underline}},
			{Text: "b", Style: screen.Style{Fg: 201, Bg: screen.RGB | 0x010203}},
		}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestShrinkingKeepsThePrompt(t *testing.T) {
	e := emulate(t, 4, 6, "1\r\n2\r\n3\r\n$ ")
	e.resize(2, 5)
	e.write([]byte("x"))
	scrolled := screen.Screen{Lines: e.view().Scrolled}.Text()
	if got := rowsOf(e); got != "3|$ x" || !slices.Equal(scrolled, []string{"1", "2"}) {
		t.Fatalf("got %q below %q", got, scrolled)
	}
}

func TestFloodIsNotKept(t *testing.T) {
	e := emulate(t, 3, 6, strings.Repeat("y\r\n\x1b[6n", 3*maxScrolled))
	if first, second := len(e.view().Scrolled), len(e.view().Scrolled); first != maxScrolled || second != 0 {
		t.Fatalf("kept %d lines, then %d", first, second)
	}
}

func TestScrollbackIsBoundedAndCostsTheOwnerNothing(t *testing.T) {
	e := emulate(t, 2, 400)
	terminal := &Terminal{emulator: e}
	terminal.Record(true)
	e.write([]byte(strings.Repeat("y\r\n", 2*maxScrolled)))
	mark := terminal.Mark()
	e.write([]byte("a\r\nb\r\n"))
	if all, late := terminal.Scrollback(0), terminal.Scrollback(mark); len(all) != maxScrolled || !slices.Equal(late, []string{"y", "a"}) {
		t.Errorf("kept %d lines, and %q after the mark", len(all), late)
	}
	if owners := len(e.view().Scrolled); owners != maxScrolled {
		t.Errorf("the owner gets %d lines", owners)
	}
	e.write([]byte(strings.Repeat(strings.Repeat("x", 399)+"\r\n", 400)))
	if size := len(strings.Join(terminal.Scrollback(mark), "")); size > maxScrollbackBytes || size < maxScrollbackBytes-400 {
		t.Errorf("kept %d bytes", size)
	}
	e.write([]byte("\x1b[3J"))
	if kept := terminal.Scrollback(0); len(kept) > 0 {
		t.Errorf("%d lines outlive their erasing", len(kept))
	}
}

func TestFloodOnTheAlternateScreenIsNotKept(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	e := emulate(t, 3, 80, "\x1b[?1049h")
	before := heap()
	e.write([]byte(strings.Repeat(strings.Repeat("x", 79)+"\r\n", 2000) + "a\r\n日本\r\nb"))
	if grown, got := heap()-before, rowsOf(e); grown > 4<<20 || got != "a|日本|b" {
		t.Fatalf("kept %d bytes, and shows %q", grown, got)
	}
}

func TestPanicCostsOnlyThePicture(t *testing.T) {
	e := emulate(t, 3, 6, "old")
	e.vt.RegisterEscHandler('Z', func() bool { panic("a fault in the library") })
	e.write([]byte("\x1bZ"))
	e.write([]byte("new"))
	if got := rowsOf(e); got != "new" {
		t.Fatalf("got %q", got)
	}
}

func TestAnyOutputLeavesAScreen(t *testing.T) {
	pieces := strings.Fields("\x1b[ \x1b[ \x1b[? \x1b \x1b] ; 0 1 2 3 4 6 69 1049 h l r s H @ P L M S T J K X b m 7 8 c 日 é \u0301 \xe6 \u202e \b \a")
	random := rand.New(rand.NewPCG(1, 2))
	e := emulate(t, 4, 7)
	for range 3000 {
		var output []byte
		for range 12 {
			output = append(output, pieces[random.IntN(len(pieces))]...)
		}
		e.write(output)
		rows, cols := e.vt.Height(), e.vt.Width()
		if random.IntN(10) == 0 {
			rows, cols = 1+random.IntN(6), 1+random.IntN(9)
			e.resize(rows, cols)
		}
		if s := e.view().Screen; s.Rows != rows || s.Cols != cols || strings.ContainsAny(rowsOf(e), "\x1b\a\u202e") {
			t.Fatalf("after %q: %+v", output, s)
		}
	}
}
