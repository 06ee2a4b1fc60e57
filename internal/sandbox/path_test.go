package sandbox_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/sandbox"
)

func TestGoldenPaths(t *testing.T) {
	var golden struct {
		Cases []struct {
			Path  string       `json:"relative/path"`
			Valid bool         `json:"valid"`
			Error refusal.Code `json:"error"`
		} `json:"cases"`
	}
	testkit.Must(t, json.Unmarshal(upstream.Read(t, "golden/sensorium-actuation-relative-path.v1.json"), &golden))
	if len(golden.Cases) == 0 {
		t.Fatal("no vectors")
	}
	for _, c := range golden.Cases {
		if err := sandbox.CheckPath(c.Path); (err == nil) != c.Valid || err != nil && refusal.From(refusal.Workbench, err).Code != c.Error {
			t.Errorf("%q: got %v, want %q", c.Path, err, c.Error)
		}
	}
}

// folders returns a root that has a note and a link to another folder, which has a note too.
func folders(t *testing.T) (root, other string) {
	root, other = t.TempDir(), t.TempDir()
	testkit.Must(t, errors.Join(
		os.WriteFile(filepath.Join(root, "note"), []byte("inside"), 0o600),
		os.WriteFile(filepath.Join(other, "note"), []byte("outside"), 0o600),
		os.Symlink(other, filepath.Join(root, "link"))))
	return root, other
}

func TestReadsStayWithinTheRoot(t *testing.T) {
	root, _ := folders(t)
	testkit.Must(t, syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600))
	for _, c := range []struct {
		path  string
		limit int
		text  string
		err   error
	}{
		{"note", 6, "inside", nil}, {"note", 5, "", sandbox.ErrFileTooLarge},
		{".", 99, "link\nnote\npipe\n", nil}, {".", 5, "", sandbox.ErrFileTooLarge},
		{"link/note", 99, "", sandbox.ErrNotInRoot}, {"pipe", 99, "", sandbox.ErrNotInRoot}, {"../note", 99, "", sandbox.ErrTraversal},
	} {
		if text, err := sandbox.Read(root, c.path, c.limit); string(text) != c.text || !errors.Is(err, c.err) {
			t.Errorf("%s within %d bytes: %q, %v", c.path, c.limit, text, err)
		}
	}
	if _, err := sandbox.Dir(root, "link"); !errors.Is(err, sandbox.ErrNotInRoot) {
		t.Errorf("a link as the folder to run in: %v", err)
	}
}

func TestARootNeverOverlapsTheHome(t *testing.T) {
	root, h := folders(t)
	testkit.Must(t, os.Mkdir(filepath.Join(h, "store"), 0o700))
	user := t.TempDir()
	t.Setenv("HOME", user)
	for _, dir := range []string{user, h, filepath.Dir(h), filepath.Join(h, "store"), filepath.Join(root, "link"), "/", ".", filepath.Join(root, "note")} {
		for _, p := range []sandbox.Policy{{Home: home.Home(h), Write: []string{dir}}, {Home: home.Home(h), Read: []string{dir}}} {
			if _, err := p.Resolved(); !errors.Is(err, sandbox.ErrFolder) {
				t.Errorf("%+v: %v", p, err)
			}
		}
	}
	_, err := sandbox.Policy{Home: home.Home(h), Write: []string{root}}.Resolved()
	testkit.Must(t, err)
}
