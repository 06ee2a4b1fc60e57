package testkit_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

var (
	startsGoroutines = regexp.MustCompile(`(?m)^\s+go \w|\.Go\(`)
	runsNodes        = regexp.MustCompile(`(?m)^\s+"moot/.*/(nodetest|fedtest)"$`)
	checksForLeaks   = regexp.MustCompile(`(goleak\.VerifyTestMain|clustertest\.Main)\(m\b`)
)

// A package without tests of its own is checked by those that run it.
func TestEveryPackageWithGoroutinesIsCheckedForLeaks(t *testing.T) {
	starts, tested, checked := map[string]bool{}, map[string]bool{}, map[string]bool{}
	testkit.Must(t, filepath.WalkDir(testkit.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		source, err := os.ReadFile(path)
		if dir := filepath.Dir(path); strings.HasSuffix(path, "_test.go") {
			tested[dir] = true
			starts[dir] = starts[dir] || runsNodes.Match(source)
			checked[dir] = checked[dir] || checksForLeaks.Match(source)
		} else {
			starts[dir] = starts[dir] || startsGoroutines.Match(source)
		}
		return err
	}))
	if !starts[filepath.Join(testkit.Root(), "relay")] {
		t.Fatal("the relay's goroutines were not found")
	}
	for dir := range tested {
		if starts[dir] && !checked[dir] {
			t.Errorf("%s needs func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }", dir)
		}
	}
}
