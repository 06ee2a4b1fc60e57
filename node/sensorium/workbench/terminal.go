// Package workbench runs a program on a pseudo-terminal, and keeps the picture
// that its output draws.
//
//	program → pseudo-terminal → emulator → Screen and Scrollback, for viewers
//	   ↑                           │     → Console, for the owner
//	   └── Write, and answers ─────┘
//
// The output is read as fast as it comes and only ever changes the picture, so
// no reader can slow the program, and a flood costs no memory. Nothing is
// written to disk.
package workbench

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"moot/internal/refusal"
	"moot/internal/sandbox"
	"moot/node/sensorium/workbench/screen"
)

// Refusals of the workbench.
var (
	ErrStart = refusal.New(refusal.Workbench, refusal.Invalid, "cannot-start",
		"the program cannot be started", "check the command and the directory")
	ErrSize = refusal.New(refusal.Workbench, refusal.Invalid, "bad-size",
		"a terminal has 1 to 200 rows and 1 to 500 columns", "give a size within these")
	ErrEnded = refusal.New(refusal.Workbench, refusal.Conflict, "program-ended",
		"the terminal's program has ended", "start another with `moot term share`")
)

const (
	// grace is how long a program has to save its work after a hang-up, and how
	// long output is awaited from whatever outlives it.
	grace = time.Second
	// maxAnswers bounds the answers to a program that asks and never reads.
	maxAnswers = 256
)

// A Spec says what to run. Without a size, it is 24 rows of 80 columns.
type Spec struct {
	Command    []string
	Dir        string
	Env        []string
	Rows, Cols int
	Confine    *sandbox.Policy // nil leaves the program all that the node's user has
}

// A Terminal is a running program and its screen.
type Terminal struct {
	program *program
	changed func()
	writing chan struct{} // holds a token during a write, so inputs never interleave
	done    chan struct{}
	exit    int // set before done closes

	mu       sync.Mutex
	emulator *emulator
	console  *Console // nil while the owner is not attached
}

// Start runs a program. It calls changed, which must not block, whenever the
// screen may differ, and once more when the program has ended.
func Start(spec Spec, changed func()) (*Terminal, error) {
	spec.Rows, spec.Cols = cmp.Or(spec.Rows, 24), cmp.Or(spec.Cols, 80)
	if err := checkSize(spec.Rows, spec.Cols); err != nil {
		return nil, err
	}
	program, err := startProgram(spec)
	if err != nil {
		return nil, err
	}
	answers := make(chan []byte, maxAnswers)
	t := &Terminal{
		program: program, changed: changed, writing: make(chan struct{}, 1), done: make(chan struct{}),
		emulator: newEmulator(spec.Rows, spec.Cols, answers),
	}
	go t.run(answers)
	return t, nil
}

// Isolated reports whether the program is confined.
func (t *Terminal) Isolated() bool { return t.program.isolated }

func checkSize(rows, cols int) error {
	if rows < 1 || rows > screen.MaxRows || cols < 1 || cols > screen.MaxCols {
		return ErrSize
	}
	return nil
}

func (t *Terminal) run(answers chan []byte) {
	var reader, answerer sync.WaitGroup
	reader.Go(t.read)
	answerer.Go(func() {
		for answer := range answers {
			_ = t.Write(context.Background(), answer) // fails once the program is gone
		}
	})
	t.exit = t.program.wait()
	_ = t.program.pty.SetReadDeadline(time.Now().Add(grace))
	reader.Wait()
	t.program.hangUp()

	t.mu.Lock()
	t.emulator.close()
	t.mu.Unlock()
	close(answers)
	answerer.Wait()
	close(t.done)
	t.changed()
}

func (t *Terminal) read() {
	for buf := make([]byte, 16<<10); ; {
		n, err := t.program.pty.Read(buf)
		if err != nil {
			return
		}
		t.update(func() { t.emulator.write(buf[:n]) })
	}
}

func (t *Terminal) update(change func()) {
	t.mu.Lock()
	change()
	if t.console != nil {
		t.console.changed.Raise()
	}
	t.mu.Unlock()
	t.changed()
}

// Screen returns the current picture, or the last one once the program has ended.
func (t *Terminal) Screen() screen.Screen {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.emulator.screen()
}

// Write types input. It waits while the program does not read; if ctx ends
// meanwhile, a part may have been typed.
func (t *Terminal) Write(ctx context.Context, input []byte) error {
	select {
	case t.writing <- struct{}{}:
		defer func() { <-t.writing }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	pty, interrupted := t.program.pty, make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = pty.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	_, err := pty.Write(input)
	if !stop() {
		<-interrupted
		_ = pty.SetWriteDeadline(time.Time{})
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ctx.Err()
	}
	return ErrEnded
}

// Resize changes the terminal's size and tells the program.
func (t *Terminal) Resize(rows, cols int) (err error) {
	if err := checkSize(rows, cols); err != nil {
		return err
	}
	// One step, or the program's redraw could land on a picture of the old size.
	t.update(func() {
		if err = t.program.resize(rows, cols); err == nil {
			t.emulator.resize(rows, cols)
		}
	})
	return err
}

// Signal signals the job in the foreground, as Ctrl-C would.
func (t *Terminal) Signal(signal syscall.Signal) error { return t.program.signal(signal) }

// Done closes when the program has ended and its output is on the screen.
func (t *Terminal) Done() <-chan struct{} { return t.done }

// Exit waits for Done and returns the exit status, which is 128 plus the
// number of the signal if one ended the program.
func (t *Terminal) Exit() int {
	<-t.done
	return t.exit
}

// Close hangs up on the program, kills what is left of its session, and waits.
func (t *Terminal) Close() {
	t.program.hangUp()
	select {
	case <-t.done:
	case <-time.After(grace):
		t.program.kill()
		<-t.done
	}
}
