package acceptance_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance"
	"moot/acceptance/testkit"
)

func TestPreflightNamesWhatIsMissing(t *testing.T) {
	story, dir := acceptance.Stories()[1], t.TempDir()
	testkit.Must(t, story.Preflight())
	for _, program := range []string{"sh", "mv", "sed", "tr"} {
		testkit.Must(t, os.Symlink(testkit.Program(t, program), filepath.Join(dir, program)))
	}
	t.Setenv("PATH", dir)
	if err := story.Preflight(); !errors.Is(err, acceptance.ErrPreflight) || !strings.Contains(err.Error(), "PATH: awk, sort") {
		t.Errorf("got %v", err)
	}
}
