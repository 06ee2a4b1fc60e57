package workbench

import (
	"regexp"

	"moot/internal/wake"
	"moot/node/sensorium/workbench/screen"
)

// A Console is the owner's place at a terminal. There is one at a time, so
// that one window decides the size.
type Console struct {
	terminal *Terminal
	changed  wake.Signal
	replaced chan struct{}
}

// A View is the screen, with what else the owner's own terminal needs to feel
// like the program's. Viewers get none of the rest.
type View struct {
	Screen      screen.Screen   `json:"screen"`
	Scrolled    [][]screen.Span `json:"scrolled,omitzero" doc:"Lines that have left the top since the last view."`
	Alternate   bool            `json:"alternate,omitzero" doc:"A full-screen program has the alternate screen."`
	Bell        bool            `json:"bell,omitzero"`
	CursorShape int             `json:"cursor_shape,omitzero" doc:"As in DECSCUSR."`
}

// Attach opens the console, and takes it from whoever had it.
func (t *Terminal) Attach() *Console {
	c := &Console{t, wake.NewSignal(), make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.console != nil {
		close(t.console.replaced)
	}
	t.console = c
	c.changed.Raise()
	return c
}

// Changed receives when View may differ.
func (c *Console) Changed() <-chan struct{} { return c.changed }

// Replaced closes when another console has been attached.
func (c *Console) Replaced() <-chan struct{} { return c.replaced }

// View returns the current view. Each scrolled line and bell is in one view only.
func (c *Console) View() View {
	c.terminal.mu.Lock()
	defer c.terminal.mu.Unlock()
	return c.terminal.emulator.view()
}

// Resize gives the terminal the size of the owner's window, unless the program
// has ended. Either way there is a new view, for the window to be drawn anew.
func (c *Console) Resize(rows, cols int) { _ = c.terminal.Resize(rows, cols) }

// reports are what a window sends by itself: that it has gained or lost the
// focus, or that the mouse has moved with no button down.
var reports = regexp.MustCompile(`^(\x1b\[([IO]|<35;\d+;\d+M))*$`)

// IsKeystroke reports whether input from the owner's window was meant by them.
func IsKeystroke(input []byte) bool { return !reports.Match(input) }
