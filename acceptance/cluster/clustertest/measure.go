package clustertest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/testkit"
)

// MemoryKiB reads a field of a process's status, such as RssAnon, on Linux.
func MemoryKiB(t testing.TB, pid int, field string) (kib int64) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	testkit.Must(t, err)
	_, value, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(value, &kib)
	testkit.Must(t, err)
	return kib
}

// DiskBytes is what the files under dir take, but for the named folders.
func DiskBytes(t testing.TB, dir string, but ...string) (used int64) {
	t.Helper()
	testkit.Must(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() && slices.Contains(but, entry.Name()) {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil { // files come and go
			used += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	}))
	return used
}
