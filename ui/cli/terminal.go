package cli

import (
	"bufio"
	"context"
	"os"
	"strings"

	"golang.org/x/term"
)

// A terminal is where questions go, whatever stdin and stdout are joined to.
type terminal struct {
	*printer
	file  *os.File
	typed *bufio.Reader
}

// openTerminal returns the controlling terminal, or nil if there is none.
func openTerminal() *terminal {
	file, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	return &terminal{newPrinter(file), file, bufio.NewReader(file)}
}

func (t *terminal) close() { _ = t.file.Close() }

// confirm asks a question. Only a typed yes is a yes.
func (t *terminal) confirm(ctx context.Context, question string) (bool, error) {
	for {
		t.write(t.paint(bold, question) + " [y/N] ")
		reply, err := interruptible(ctx, func() (string, error) { return t.typed.ReadString('\n') })
		if err != nil { // the end of input, or an interrupt
			t.blank()
			return false, ctx.Err()
		}
		switch strings.ToLower(strings.TrimSpace(reply)) {
		case "y", "yes":
			return true, nil
		case "", "n", "no":
			return false, nil
		}
	}
}

// readUnseen reads a line from a terminal without its echo.
func readUnseen(ctx context.Context, tty *os.File, out *printer, prompt string) ([]byte, error) {
	fd := int(tty.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	defer out.blank()
	defer func() { _ = term.Restore(fd, before) }() // an interrupt leaves the read, and the echo off
	out.write(prompt)
	return interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
}
