package home

import (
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
