package testkit

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// QuixBugs unpacks that benchmark's Python programs into a directory of the test's own,
// and returns it with their names. Each has a bug of one line, and some never return.
//
//	python_programs/NAME.py          with the bug, and then a string that says what it should do
//	correct_python_programs/NAME.py  without, and for some a string of other corrections
//	python_testcases/test_NAME.py    for pytest, whose --correct (see conftest.py) tests the latter
func QuixBugs(t testing.TB) (dir string, names []string) {
	t.Helper()
	dir = t.TempDir()
	unpack := exec.Command(Program(t, "tar"), "-xzf", Shared(t, "recorded/quixbugs.tar.gz"), "-C", dir, "--strip-components", "1", "--no-same-owner")
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	tests, err := filepath.Glob(filepath.Join(dir, "python_testcases", "test_*.py"))
	Must(t, err)
	for _, test := range tests {
		names = append(names, strings.TrimSuffix(strings.TrimPrefix(filepath.Base(test), "test_"), ".py"))
	}
	if len(names) != 40 {
		t.Fatalf("QuixBugs has 40 programs, and these are %q", names)
	}
	return dir, names
}
