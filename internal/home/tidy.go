package home

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Scratch is the directory for what lasts no longer than the node's process.
// The node empties it at start.
func (h Home) Scratch() string { return h.Path("scratch") }

// RemoveAll is os.RemoveAll for a directory that a program has worked in.
// Caches such as Go's are made of folders that nobody may write to.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(filepath.FromSlash(path), 0o700) // RemoveAll reports what this leaves
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// maxLogBytes is how long the log gets before it starts anew.
const maxLogBytes = 8 << 20

// TrimLog empties a long log, and keeps its end in a file beside it. It works
// in place, since the log is the running node's standard error.
func (h Home) TrimLog() error {
	log, err := os.Open(h.Log())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil || info.Size() <= maxLogBytes {
		return err
	}
	end, err := io.ReadAll(io.NewSectionReader(log, info.Size()-maxLogBytes, 2*maxLogBytes))
	if err == nil {
		err = WriteFile(h.Log()+".1", end)
	}
	if err != nil {
		return err
	}
	return os.Truncate(h.Log(), 0)
}
