package workbench

import (
	"bytes"
	"fmt"
	"image/color"
	"slices"
	"strings"
	"sync"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"moot/node/sensorium/workbench/screen"
)

// maxScrolled bounds the lines that wait for the owner's own scrollback, and those kept for viewers.
const maxScrolled = 1000

// An emulator turns output into a picture. It is for one goroutine at a time.
type emulator struct {
	vt       *vt.Emulator
	answers  chan<- []byte
	listener sync.WaitGroup
	splitter splitter
	state

	unviewed   [][]screen.Span // lines that left the top, for the next view
	scrollback scrollback
}

// state is what the library does not keep for us.
type state struct {
	modes        screen.Modes
	insert, bell bool
	cursorShape  int
	unswept      int // bytes of output on the alternate screen since the last sweep
}

func newEmulator(rows, cols int, answers chan<- []byte) *emulator {
	e := &emulator{answers: answers}
	e.open(rows, cols)
	return e
}

func (e *emulator) open(rows, cols int) {
	term := vt.NewEmulator(cols, rows)
	e.vt, e.state, e.splitter = term, state{}, splitter{}
	term.SetScrollbackSize(maxScrolled)
	term.SetCallbacks(vt.Callbacks{
		Bell:        func() { e.bell = true },
		EnableMode:  func(mode ansi.Mode) { e.setMode(mode, true) },
		DisableMode: func(mode ansi.Mode) { e.setMode(mode, false) },
	})
	term.RegisterCsiHandler(ansi.Command(0, ' ', 'q'), func(params ansi.Params) bool {
		e.cursorShape, _, _ = params.Param(0, 0)
		return true
	})
	// The library blocks until its answer to a query is read.
	e.listener.Go(func() {
		for buf := make([]byte, 256); ; {
			n, err := term.Read(buf)
			if err != nil {
				return
			}
			e.answer(bytes.Clone(buf[:n]))
		}
	})
}

func (e *emulator) answer(answer []byte) {
	select {
	case e.answers <- answer:
	default:
	}
}

// close leaves the picture readable.
func (e *emulator) close() {
	_ = e.vt.Close()
	e.listener.Wait()
}

func (e *emulator) setMode(mode ansi.Mode, on bool) {
	if mode == ansi.ModeInsertReplace {
		e.insert = on
	}
	if dec, ok := mode.(ansi.DECMode); ok {
		if bit := slices.Index(screen.DECModes[:], int(dec)); bit >= 0 && on {
			e.modes |= 1 << bit
		} else if bit >= 0 {
			e.modes &^= 1 << bit
		}
	}
}

// survive is deferred. Output is arbitrary bytes: if some make the library
// panic, that costs the picture until the program redraws, and not the node.
func (e *emulator) survive(rows, cols int) {
	if recover() != nil {
		modes := e.modes
		e.close()
		e.open(rows, cols)
		e.modes = modes
	}
}

func (e *emulator) write(output []byte) {
	defer e.survive(e.vt.Height(), e.vt.Width())
	e.splitter.split(output, e.text, e.sequence)
	e.sweep(len(output))
}

func (e *emulator) resize(rows, cols int) {
	defer e.survive(rows, cols)
	// The library would cut off the bottom, where the prompt is.
	if cursor := e.vt.CursorPosition(); cursor.Y >= rows && !e.vt.IsAltScreen() {
		e.send(fmt.Sprintf("\x1b[r\x1b[%dS\x1b[%d;%dH", cursor.Y-rows+1, rows, cursor.X+1))
	}
	if rows != e.vt.Height() || cols != e.vt.Width() {
		e.vt.Resize(cols, rows)
	}
}

func (e *emulator) send(codes string) { _, _ = e.vt.WriteString(codes) }

func (e *emulator) screen() screen.Screen {
	cursor := e.vt.CursorPosition()
	s := screen.Screen{
		Rows: e.vt.Height(), Cols: e.vt.Width(), Modes: e.modes,
		Cursor: screen.Cursor{Row: cursor.Y, Col: cursor.X, Hidden: e.vt.CursorHidden()},
	}
	for y := range s.Rows {
		s.Lines = append(s.Lines, spans(s.Cols, func(x int) *uv.Cell { return e.vt.CellAt(x, y) }))
	}
	return s.Clean()
}

func (e *emulator) view() View {
	e.collect()
	v := View{Screen: e.screen(), Scrolled: e.unviewed, Alternate: e.vt.IsAltScreen(), Bell: e.bell, CursorShape: e.cursorShape}
	e.unviewed, e.bell = nil, false
	return v
}

// spans reads a line of cells, without its trailing blanks.
func spans(cols int, at func(x int) *uv.Cell) []screen.Span {
	for cols > 0 && at(cols-1).Content == " " && at(cols-1).Style.IsZero() {
		cols--
	}
	var (
		line    []screen.Span
		text    strings.Builder
		current screen.Style
	)
	flush := func() {
		if text.Len() > 0 {
			line = append(line, screen.Span{Text: text.String(), Style: current})
			text.Reset()
		}
	}
	for x := 0; x < cols; {
		cell := at(x)
		if style := styleOf(cell.Style); style != current {
			flush()
			current = style
		}
		width := max(cell.Width, 1)
		// What the owner cannot see, no viewer gets as text.
		if cell.Content == "" || cell.Style.Attrs&uv.AttrConceal != 0 {
			text.WriteString(strings.Repeat(" ", width))
		} else {
			text.WriteString(cell.Content)
		}
		x += width
	}
	flush()
	return line
}

var attrs = [...]struct{ theirs, ours uint8 }{
	{uv.AttrBold, screen.Bold}, {uv.AttrFaint, screen.Faint}, {uv.AttrItalic, screen.Italic},
	{uv.AttrBlink | uv.AttrRapidBlink, screen.Blink}, {uv.AttrReverse, screen.Reverse}, {uv.AttrStrikethrough, screen.Strike},
}

func styleOf(s uv.Style) screen.Style {
	style := screen.Style{Fg: colorOf(s.Fg), Bg: colorOf(s.Bg)}
	for _, attr := range attrs {
		if s.Attrs&attr.theirs != 0 {
			style.Attrs |= attr.ours
		}
	}
	if s.Underline != ansi.UnderlineNone {
		style.Attrs |= screen.Underline
	}
	return style
}

func colorOf(c color.Color) screen.Color {
	switch c := c.(type) {
	case nil:
		return 0
	case ansi.BasicColor:
		return screen.Color(c) + 1
	case ansi.IndexedColor:
		return screen.Color(c) + 1
	}
	r, g, b, _ := c.RGBA()
	return screen.RGB | screen.Color(r>>8<<16|g>>8<<8|b>>8)
}
