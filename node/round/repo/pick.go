package repo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"moot/internal/home"
	"moot/internal/refusal"
)

// Project returns the repository around a directory, if it is in one. A
// repository of the user's whole home, such as of dotfiles, is no project.
func Project(dir string) string {
	top, _, err := Top(dir)
	if user, _ := os.UserHomeDir(); err != nil || user != "" && home.Inside(user, top) {
		return ""
	}
	return top
}

// Pick returns the path and the text of a file that a program names, as an absolute path or from a directory.
func (f *Files) Pick(ctx context.Context, from, written string) (name, content string, _ error) {
	path := written
	if !filepath.IsAbs(path) {
		path = filepath.Join(from, path)
	}
	// Only the snapshot is read. The links are followed to find the file's name in it.
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	name, err := filepath.Rel(f.Dir, path)
	if err != nil || !filepath.IsLocal(name) || !within(f.Under, name) {
		return "", "", ErrNoFile.Because("%.200q is outside the project", written).Then("name files of the project")
	}
	lines, err := f.Lines(ctx, name)
	if refused, _ := errors.AsType[*refusal.Refusal](err); errors.Is(err, ErrNoFile) {
		why := "there is no such file, or it is ignored, a link or a directory, or looks like a secret"
		if refused != ErrNoFile {
			why = refused.Message
		}
		return "", "", ErrNoFile.Because("%.200q cannot be sent: %s", written, why).Then("go on without it")
	}
	return name, strings.Join(append(lines, ""), "\n"), err
}
