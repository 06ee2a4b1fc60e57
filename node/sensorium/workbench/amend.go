package workbench

import (
	"regexp"
	"strconv"
	"unicode"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"moot/node/sensorium/workbench/screen"
)

// This file makes the library behave like the xterm that TERM promises, where it does not.

var colorQuery = regexp.MustCompile(`^\x1b\]1[012];\?$`)

// synonyms are sequences that the library knows only by another spelling.
var synonyms = map[string]string{
	"\x1b[u": "\x1b8", "\x1bE": "\r\x1bD", "\x1b[?47h": "\x1b[?1047h", "\x1b[?47l": "\x1b[?1047l",
	"\x1b[0A": "\x1b[A", "\x1b[0B": "\x1b[B", "\x1b[0C": "\x1b[C", "\x1b[0D": "\x1b[D",
	"\x1bc":   "\x1b[4l\x1b[0 q\x1bc",
	"\x1b[!p": "\x1b[4l\x1b[?1;6;66l\x1b[?7;25h\x1b[m\x1b(B\x1b7\x1b[r\x1b8",
}

func (e *emulator) sequence(codes []byte) {
	switch synonym, known := synonyms[string(codes)]; {
	case known:
		e.send(synonym)
	case string(codes) == "\x1b[5n":
		e.answer([]byte("\x1b[0n"))
	case string(codes) == "\x1b[3J": // erases the scrollback, not the screen
		e.vt.ClearScrollback()
		e.scrollback.erase()
		e.unviewed = nil
	case string(codes) == "\x1b[1J": // stops at the cursor, not at the end of its line
		for y := range e.vt.CursorPosition().Y {
			for x := range e.vt.Width() {
				e.vt.SetCell(x, y, nil)
			}
		}
		e.send("\x1b[1K")
	case !excessive(codes):
		_, _ = e.vt.Write(codes)
	}
}

// excessive reports a parameter above 9999. The library would repeat a
// character two billion times if asked.
func excessive(codes []byte) bool {
	n := 0
	for _, b := range codes {
		if b < '0' || b > '9' {
			n = 0
		} else if n = 10*n + int(b-'0'); n > 9999 {
			return true
		}
	}
	return false
}

// sweep drops, now and then, the 10,000 lines of scrollback that the library
// keeps for the alternate screen. Nobody reads them, and they take 90 MB at 80
// columns. The only way to drop them also erases the screen.
func (e *emulator) sweep(written int) {
	const every = 64 << 10
	if !e.vt.IsAltScreen() {
		return
	}
	if e.unswept += written; e.unswept < every {
		return
	}
	e.unswept = 0
	cols := e.vt.Width()
	cells := make([]uv.Cell, e.vt.Height()*cols)
	for i := range cells {
		cells[i] = *e.vt.CellAt(i%cols, i/cols)
	}
	e.send("\x1b[3J")
	for i := range cells {
		if cells[i].Width > 0 {
			e.vt.SetCell(i%cols, i/cols, &cells[i])
		}
	}
}

// text takes characters and single-byte controls.
func (e *emulator) text(text []byte) {
	for len(text) > 0 {
		n := 0
		for n < len(text) && text[n] < utf8.RuneSelf && (!e.insert || text[n] < ' ') {
			n++
		}
		switch r, size := utf8.DecodeRune(text); {
		case n > 0:
			_, _ = e.vt.Write(text[:n])
		case r == utf8.RuneError:
			n = size
			e.character(string(r), 1)
		case unicode.IsControl(r):
			n = size
		default:
			cluster, width := ansi.FirstGraphemeCluster(text[:validPrefix(text)], ansi.GraphemeWidth)
			n = len(cluster)
			e.character(string(cluster), width)
		}
		text = text[n:]
	}
}

// validPrefix returns how much of text may be one cell.
func validPrefix(text []byte) (n int) {
	for {
		r, size := utf8.DecodeRune(text[n:])
		if r == utf8.RuneError || n+size > screen.MaxCellBytes {
			return n
		}
		if n += size; n < len(text) && text[n] < utf8.RuneSelf {
			return n
		}
	}
}

// character prints one. The library loses a wide one at the right edge, and a
// combining mark that comes apart from its letter.
func (e *emulator) character(cluster string, width int) {
	if width == 0 {
		e.combine(cluster)
		return
	}
	if e.insert {
		e.send("\x1b[" + strconv.Itoa(width) + "@")
	}
	last := e.vt.Width() - 1
	if width > 1 && e.vt.CursorPosition().X == last {
		// Either this fills the line, or the line was full and this wraps.
		if e.send(" "); e.vt.CursorPosition().X != last {
			e.send("\r")
		}
	}
	at := e.vt.CursorPosition()
	if width == 1 || at.X != last-1 {
		e.send(cluster)
		return
	}
	e.send("  ") // so that the next character wraps
	e.vt.SetCell(at.X, at.Y, &uv.Cell{Content: cluster, Width: 2, Style: e.vt.CellAt(at.X, at.Y).Style})
}

func (e *emulator) combine(marks string) {
	at := e.vt.CursorPosition()
	// On a full line the cursor stays on the last character.
	if at.X < e.vt.Width()-1 || e.vt.CellAt(at.X, at.Y).Content == " " {
		at.X--
	}
	if at.X > 0 && e.vt.CellAt(at.X, at.Y).Width == 0 {
		at.X--
	}
	if at.X < 0 {
		return
	}
	cell := *e.vt.CellAt(at.X, at.Y)
	cell.Content += marks
	// A mark that would widen its letter would shift the rest of the line.
	if _, width := ansi.FirstGraphemeCluster(cell.Content, ansi.GraphemeWidth); width == cell.Width && len(cell.Content) <= screen.MaxCellBytes {
		e.vt.SetCell(at.X, at.Y, &cell)
	}
}
