// Package logfile is the log of a process that nobody watches: a file that
// rotates, its older parts beside it, and a reader of them all.
package logfile

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	maxMiB    = 8 // of one file
	keptParts = 3 // besides the current one
)

// A Writer appends to a log. It also keeps the process's standard error on the
// current file, since that is where the runtime writes a panic.
type Writer struct {
	mu      sync.Mutex
	rotator lumberjack.Logger
}

// Take opens the log at path, for the rest of the process's life.
func Take(path string) (*Writer, error) {
	w := &Writer{rotator: lumberjack.Logger{Filename: path, MaxSize: maxMiB, MaxBackups: keptParts}}
	return w, w.reopen()
}

func (w *Writer) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.rotator.Write(line)
	if !IsStderr(w.rotator.Filename) { // it was rotated, or removed
		err = errors.Join(err, w.reopen())
	}
	return n, err
}

func (w *Writer) reopen() error {
	// In a home that was deleted this fails, before lumberjack can make it anew.
	file, err := os.OpenFile(w.rotator.Filename, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := errors.Join(unix.Dup2(int(file.Fd()), unix.Stderr), w.rotator.Close()); err != nil {
		return err
	}
	// Lumberjack appends only to a file that it finds. In one that it has made,
	// it would write over what came by standard error.
	if _, err := w.rotator.Write(nil); err != nil || IsStderr(w.rotator.Filename) {
		return err
	}
	return w.reopen() // the file was full, and is now empty
}

// IsStderr reports whether the process's standard error goes to the file at path.
func IsStderr(path string) bool {
	file, errFile := os.Stat(path)
	stderr, errStderr := os.Stderr.Stat()
	return errFile == nil && errStderr == nil && os.SameFile(file, stderr)
}
