// Package paint draws a shared terminal's screen in a real terminal, above a
// status line. Whatever it is given is cleaned first, so the only escape codes
// that it writes are its own.
package paint

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"moot/node/sensorium/workbench"
	"moot/node/sensorium/workbench/screen"
)

// unknown stands for a row that must be drawn, whatever it is to show.
const unknown = "\x00"

// A Status is the last row of the window.
type Status struct {
	Text  string
	Keys  string // shown at the right if there is room
	Style screen.Style
}

// A Painter knows what a window shows, and returns the codes that change it.
type Painter struct {
	cols  int
	shown []string // the codes of each row
	out   bytes.Buffer

	cursor      string
	cursorShape int
	modes       screen.Modes
	alternate   bool
	tookMain    bool // what the main screen showed before is in the scrollback
	mainRows    int  // how many of its rows are in use
}

// Resize sets the window's size. The next Paint draws every row, as a terminal
// rearranges them in its own way.
func (p *Painter) Resize(rows, cols int) {
	p.cols, p.shown = max(cols, 1), slices.Repeat([]string{unknown}, max(rows, 2))
}

// Paint returns the codes that show a view: none if the window already does.
// Of a screen that is too large it shows the left part, down to the cursor.
func (p *Painter) Paint(view workbench.View, status Status) []byte {
	p.out.Reset()
	s, rows := view.Screen.Clean(), len(p.shown)-1
	p.scroll(view.Scrolled)
	p.useScreen(view.Alternate)
	top := Top(s, rows)
	used := s.Cursor.Row - top
	for row := range rows {
		var line []screen.Span
		if top+row < s.Rows {
			line = s.Lines[top+row]
		}
		if p.draw(row, line); len(line) > 0 {
			used = max(used, row+1)
		}
	}
	if !view.Alternate {
		p.mainRows = used
	}
	p.draw(rows, status.line(p.cols))
	p.setModes(s.Modes, view.CursorShape)
	if view.Bell {
		p.out.WriteByte('\a')
	}
	cursor := ""
	if !s.Cursor.Hidden && s.Cursor.Col < p.cols {
		cursor = fmt.Sprintf("\x1b[%d;%dH\x1b[?25h", s.Cursor.Row-top+1, s.Cursor.Col+1)
	}
	if p.out.Len() == 0 && cursor == p.cursor {
		return nil
	}
	p.cursor = cursor
	// One synchronized update, without wrapping: a terminal that takes some
	// character for wider than we do then spoils one row at most.
	return fmt.Appendf(nil, "\x1b[?2026h\x1b[?25l\x1b[?7l%s\x1b[?7h%s\x1b[?2026l", p.out.Bytes(), cursor)
}

// Top returns the first row to show of a screen, so that its cursor is among so many.
func Top(s screen.Screen, rows int) int {
	if s.Cursor.Hidden {
		return 0
	}
	return max(s.Cursor.Row-rows+1, 0)
}

// Leave returns the codes that give the window back, with the cursor below
// what the main screen shows.
func (p *Painter) Leave() []byte {
	p.out.Reset()
	p.setModes(0, 0)
	if p.alternate {
		p.out.WriteString("\x1b[?1049l")
	}
	if p.tookMain {
		fmt.Fprintf(&p.out, "\x1b[%dH\x1b[2K\x1b[%dH", len(p.shown), p.mainRows+1)
	}
	p.out.WriteString("\x1b[m\x1b[?25h")
	return p.out.Bytes()
}

func (p *Painter) useScreen(alternate bool) {
	if alternate != p.alternate {
		p.setMode(1049, alternate)
		p.alternate = alternate
		p.Resize(len(p.shown), p.cols)
	}
	if !alternate && !p.tookMain {
		p.out.WriteString(strings.Repeat("\n", len(p.shown)-1))
		p.tookMain = true
	}
}

// scroll puts lines into the window's own scrollback, by pushing them off its top.
func (p *Painter) scroll(lines [][]screen.Span) {
	last := len(p.shown) - 1
	for batch := range slices.Chunk(lines, last) {
		p.useScreen(false)
		for row, line := range batch {
			p.draw(row, line)
		}
		p.draw(last, nil)
		fmt.Fprintf(&p.out, "\x1b[%dH%s", last+1, strings.Repeat("\n", len(batch)))
		p.shown = append(p.shown[len(batch):], make([]string, len(batch))...)
	}
}

func (p *Painter) draw(row int, line []screen.Span) {
	if codes := encode(screen.Clip(line, p.cols)); codes != p.shown[row] {
		p.shown[row] = codes
		fmt.Fprintf(&p.out, "\x1b[%dH\x1b[2K%s", row+1, codes)
	}
}

func (p *Painter) setModes(modes screen.Modes, cursorShape int) {
	// Off before on: to a terminal, the mouse modes are one setting.
	for _, on := range []bool{false, true} {
		for bit, mode := range screen.DECModes {
			if (modes^p.modes)>>bit&1 == 1 && modes>>bit&1 == 1 == on {
				p.setMode(mode, on)
			}
		}
	}
	if cursorShape != p.cursorShape {
		fmt.Fprintf(&p.out, "\x1b[%d q", max(cursorShape, 0))
	}
	p.modes, p.cursorShape = modes, cursorShape
}

func (p *Painter) setMode(mode int, on bool) {
	const keypad = 66 // few terminals know it by its number
	switch {
	case mode == keypad && on:
		p.out.WriteString("\x1b=")
	case mode == keypad:
		p.out.WriteString("\x1b>")
	case on:
		fmt.Fprintf(&p.out, "\x1b[?%dh", mode)
	default:
		fmt.Fprintf(&p.out, "\x1b[?%dl", mode)
	}
}

func (s Status) line(cols int) []screen.Span {
	text := " " + s.Text
	if gap := cols - width(text) - width(s.Keys) - 1; gap >= 2 {
		text += strings.Repeat(" ", gap) + s.Keys
	}
	return []screen.Span{{Text: text + strings.Repeat(" ", cols), Style: s.Style}}
}

func width(text string) (cols int) {
	for _, width := range screen.Cells(text) {
		cols += width
	}
	return cols
}

// encode returns the codes of a clean line. They leave the default style set.
func encode(line []screen.Span) string {
	var codes strings.Builder
	col := 0
	for _, span := range line {
		styled := span.Style != screen.Style{}
		if styled {
			codes.WriteString(Codes(span.Style))
		}
		for cell, width := range screen.Cells(span.Text) {
			codes.WriteString(cell)
			// Terminals disagree on the width of composed characters.
			if col += width; utf8.RuneCountInString(cell) > 1 {
				fmt.Fprintf(&codes, "\x1b[%dG", col+1)
			}
		}
		if styled {
			codes.WriteString("\x1b[m")
		}
	}
	return codes.String()
}

// Codes returns what begins a clean span's style.
func Codes(style screen.Style) string {
	codes := "\x1b[0"
	for bit, code := range []string{";1", ";2", ";3", ";4", ";5", ";7", ";9"} {
		if style.Attrs>>bit&1 == 1 {
			codes += code
		}
	}
	return codes + color(style.Fg, 30) + color(style.Bg, 40) + "m"
}

func color(c screen.Color, base screen.Color) string {
	switch {
	case c == 0:
		return ""
	case c <= 8:
		return fmt.Sprintf(";%d", base+c-1)
	case c <= 16:
		return fmt.Sprintf(";%d", base+60+c-9)
	case c <= 256:
		return fmt.Sprintf(";%d;5;%d", base+8, c-1)
	}
	return fmt.Sprintf(";%d;2;%d;%d;%d", base+8, c>>16&0xff, c>>8&0xff, c&0xff)
}
