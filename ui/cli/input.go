package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"moot/internal/refusal"
)

var (
	errUnreadable = refusal.New(refusal.CLI, refusal.Invalid, "cannot-read",
		"the file cannot be read", "check the path and its permissions")
	errTooLarge = refusal.New(refusal.CLI, refusal.TooLarge, "too-large",
		"the input is too large", "check that it is the right file")
)

// read returns the named file, or stdin for "-". It refuses one of more than
// limit bytes without reading the rest.
func (s *session) read(ctx context.Context, path string, limit int) ([]byte, error) {
	return interruptible(ctx, func() ([]byte, error) {
		if path == "-" {
			return readAtMost(s.stdin, "the piped input", limit)
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, errUnreadable.Because("cannot read %s: %v", path, cause(err))
		}
		defer file.Close()
		return readAtMost(file, path, limit)
	})
}

func readAtMost(file *os.File, name string, limit int) ([]byte, error) {
	tooLarge := errTooLarge.Because("%s is larger than %s", name, humanize.IBytes(uint64(limit)))
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > int64(limit) {
		return nil, tooLarge
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return nil, errUnreadable.Because("cannot read %s: %v", name, cause(err))
	}
	if len(content) > limit {
		return nil, tooLarge
	}
	return content, nil
}

// interruptible lets ctx end a wait on a pipe or a terminal. Such a read cannot
// be cancelled on every system, so it is left to end with the process.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// cause strips the operation and path, which the message around it gives.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// locate replaces a command's program with its absolute path, since the node has
// another PATH and directory. One that is not there is refused as missing.
func locate(command []string, missing *refusal.Refusal) error {
	found, err := exec.LookPath(command[0])
	if err != nil {
		return missing.Because("there is no program %.200q", command[0]).Then("give its path")
	}
	command[0], err = filepath.Abs(found)
	return err
}

func makeAbsolute(folders []string) (err error) {
	for i, folder := range folders {
		if folder == "" { // an unset variable must not mean the current folder
			return errUsage.Because("a folder's name is empty")
		}
		if folders[i], err = filepath.Abs(folder); err != nil {
			return err
		}
	}
	return nil
}
