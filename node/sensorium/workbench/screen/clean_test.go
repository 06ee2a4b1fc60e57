package screen

import (
	"reflect"
	"strings"
	"testing"
)

func TestCleanLeavesOnlyAPicture(t *testing.T) {
	got := Screen{Rows: 3, Cols: 4, Cursor: Cursor{Row: 9, Col: -1}, Lines: [][]Span{
		{{Text: "\x1b[m\u009b\u202e\r\n\xff", Style: Style{Fg: 300, Bg: RGB | 7}}},
		{{Text: "abc日"}, {Text: "d"}},
		{{Text: "\u0301"}, {Text: "e" + strings.Repeat("\u0301", 1000)}},
		{{Text: "beyond"}},
	}}.Clean()
	want := Screen{Rows: 3, Cols: 4, Cursor: Cursor{Row: 2}, Lines: [][]Span{
		{{Text: "[m\ufffd", Style: Style{Bg: RGB | 7}}},
		{{Text: "abc"}},
		{{Text: "e" + strings.Repeat("\u0301", (MaxCellBytes-1)/2)}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	if s := (Screen{Rows: 1 << 30, Cols: -1}).Clean(); len(s.Lines) != MaxRows || s.Cols != 1 {
		t.Fatalf("got %d lines of %d columns", len(s.Lines), s.Cols)
	}
}
