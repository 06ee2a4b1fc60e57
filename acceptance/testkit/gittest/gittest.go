// Package gittest makes real git repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

// Files are contents by their paths.
type Files map[string]string

// A Repo is a working tree that ends with the test.
type Repo struct {
	Dir string
	t   testing.TB
}

// New returns a repository on the branch main. Files, if there are any, are its first commit.
func New(t testing.TB, files Files) Repo {
	t.Helper()
	testkit.Program(t, "git")
	r := Repo{t.TempDir(), t}
	r.Git("init", "--quiet", "--initial-branch=main", "--template=")
	if len(files) > 0 {
		r.Commit("Begin", files)
	}
	return r
}

// At returns another working tree, or a directory in one.
func (r Repo) At(dir string) Repo { return Repo{dir, r.t} }

// Path returns where a file is.
func (r Repo) Path(name string) string { return filepath.Join(r.Dir, name) }

// Clone returns a clone, made with some flags.
func (r Repo) Clone(flags ...string) Repo {
	r.t.Helper()
	dir := r.t.TempDir()
	r.Git(append(append([]string{"clone", "--quiet"}, flags...), "file://"+r.Dir, dir)...)
	return r.At(dir)
}

// Command returns git without the settings of whoever runs the test.
func (r Repo) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"-c", "user.name=Ana", "-c", "user.email=ana@example.com", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

// Git runs a command that must succeed, and returns its output.
func (r Repo) Git(args ...string) string {
	r.t.Helper()
	out, err := r.Command(args...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %q: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Write writes files, and their directories.
func (r Repo) Write(files Files) {
	r.t.Helper()
	for name, content := range files {
		testkit.Must(r.t, os.MkdirAll(filepath.Dir(r.Path(name)), 0o700))
		testkit.Must(r.t, os.WriteFile(r.Path(name), []byte(content), 0o600))
	}
}

// Remove removes files or directories.
func (r Repo) Remove(names ...string) {
	r.t.Helper()
	for _, name := range names {
		testkit.Must(r.t, os.RemoveAll(r.Path(name)))
	}
}

// Link makes a symbolic link.
func (r Repo) Link(name, target string) {
	r.t.Helper()
	testkit.Must(r.t, os.Symlink(target, r.Path(name)))
}

// Commit writes files, and commits all that has changed.
func (r Repo) Commit(message string, files Files) {
	r.t.Helper()
	r.Write(files)
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", message)
}
