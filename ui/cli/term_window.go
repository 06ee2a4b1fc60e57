package cli

import (
	"bytes"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"moot/internal/refusal"
	"moot/node/sensorium/workbench"
	"moot/node/sensorium/workbench/screen"
	"moot/ui/paint"
)

var errNoWindow = refusal.New(refusal.CLI, refusal.Invalid, "no-terminal",
	"this command needs a terminal for its input and output", "run it in a terminal")

// prefixKey, Ctrl-], makes the next key a command to moot.
const prefixKey = 0x1d

// The looks of the status line: nothing to note, something to note, a warning.
var (
	statusPlain  = screen.Style{Attrs: screen.Reverse}
	statusNotice = screen.Style{Fg: 1, Bg: 3}
	statusAlert  = screen.Style{Fg: 1, Bg: 4}
)

// A keypress is keys for the program, or the key that followed the prefix.
type keypress struct {
	keys    []byte
	command byte
}

// A window is the user's own terminal, in raw mode, showing a shared one.
type window struct {
	keys    chan keypress  // closed when the terminal is gone
	resized chan os.Signal // call measure
	hungUp  chan os.Signal

	rows, cols int // without the status line
	painter    paint.Painter
	cooked     *term.State
}

func hasWindow() bool { return isTerminal(os.Stdin) && isTerminal(os.Stdout) }

// openWindow takes over the terminal. Of the keys after the prefix, those in
// commands are commands. The caller must close it.
func openWindow(commands string) (*window, error) {
	cooked, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, errNoWindow
	}
	w := &window{keys: make(chan keypress), resized: make(chan os.Signal, 1), hungUp: make(chan os.Signal, 1), cooked: cooked}
	signal.Notify(w.resized, syscall.SIGWINCH)
	signal.Notify(w.hungUp, syscall.SIGHUP, syscall.SIGQUIT)
	w.measure()
	go w.read([]byte(commands)) // cannot be cancelled on every system, so it ends with the process
	return w, nil
}

func (w *window) close() {
	_, _ = os.Stdout.Write(w.painter.Leave())
	_ = term.Restore(int(os.Stdin.Fd()), w.cooked)
	signal.Stop(w.resized)
	signal.Stop(w.hungUp)
}

func (w *window) measure() {
	w.rows, w.cols = windowSize()
	w.painter.Resize(w.rows+1, w.cols)
}

// windowSize returns the size of the user's terminal without the status line.
func windowSize() (rows, cols int) {
	cols, rows, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || rows == 0 || cols == 0 {
		rows, cols = 24, 80
	}
	return max(rows-1, 1), cols
}

func (w *window) paint(view workbench.View, status paint.Status) {
	_, _ = os.Stdout.Write(w.painter.Paint(view, status)) // a terminal that is gone closes w.keys
}

func (w *window) read(commands []byte) {
	defer close(w.keys)
	prefixed := false
	for buf := make([]byte, 4096); ; {
		n, err := os.Stdin.Read(buf)
		if err != nil {
			return
		}
		var keys []byte
		flush := func() {
			if len(keys) > 0 {
				w.keys <- keypress{keys: keys}
				keys = nil
			}
		}
		for _, key := range buf[:n] {
			switch {
			case prefixed && bytes.IndexByte(commands, key) >= 0:
				flush()
				w.keys <- keypress{command: key}
			case prefixed && key != prefixKey:
				keys = append(keys, prefixKey, key)
			case prefixed || key != prefixKey:
				keys = append(keys, key)
			}
			prefixed = !prefixed && key == prefixKey
		}
		flush()
	}
}
