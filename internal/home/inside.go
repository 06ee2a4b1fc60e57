package home

import (
	"os"
	"path/filepath"
)

// Inside reports whether path is dir or lies below it. It compares files, since
// a file system may ignore the case of names.
func Inside(path, dir string) bool {
	outer, err := os.Stat(dir)
	if err != nil {
		return path == dir
	}
	for ; ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}
