package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"moot/internal/home"
	"moot/internal/refusal"
)

func badPath(code refusal.Code, cause string) *refusal.Refusal {
	return refusal.New(refusal.Workbench, refusal.Invalid, code, cause, "give a path such as src/main.go, or . for the root itself")
}

// Refusals of paths.
var (
	ErrTraversal = badPath("parent-traversal", "the path has a .. in it")
	ErrComponent = badPath("current-dir-component", "the path has an empty part, a . or a backslash in it")
	ErrAbsolute  = badPath("absolute-path", "the path is absolute")
	ErrNUL       = badPath("nul-byte", "the path has a NUL in it")
	ErrNotInRoot = refusal.New(refusal.Workbench, refusal.NotFound, "not-in-root",
		"there is no such file or folder within the root; a link that leaves it is not followed", "read . to see what is there")
	ErrFileTooLarge = refusal.New(refusal.Workbench, refusal.TooLarge, "file-too-large",
		"the file is larger than the profile allows", "its owner can raise --max-bytes")
	ErrFolder = refusal.New(refusal.Workbench, refusal.Invalid, "bad-root",
		"the folder cannot be a root", "name a folder that exists and lies apart from the node's home")
)

// CheckPath refuses all but the one plain way to write a path within a root.
func CheckPath(path string) error {
	parts := strings.Split(path, "/")
	switch {
	case path == ".":
		return nil
	case strings.ContainsRune(path, 0):
		return ErrNUL
	case strings.HasPrefix(path, "/"):
		return ErrAbsolute
	case slices.Contains(parts, ".."):
		return ErrTraversal
	case slices.Contains(parts, ".") || slices.Contains(parts, "") || strings.Contains(path, `\`):
		return ErrComponent
	}
	return nil
}

// Resolved returns the policy without links, so that pointing one elsewhere
// moves no grant. It refuses a folder that an owner may not grant.
func (p Policy) Resolved() (Policy, error) {
	p.Write, p.Read = slices.Clone(p.Write), slices.Clone(p.Read)
	keys, _ := follow(string(p.Home))
	user, _ := follow(os.Getenv("HOME"))
	for _, folders := range [][]string{p.Write, p.Read} {
		for i, dir := range folders {
			switch folders[i], _ = follow(dir); {
			case !isDir(folders[i]):
				return Policy{}, ErrFolder.Because("%q is not the absolute path of a folder", dir)
			case home.Inside(keys, folders[i]) || home.Inside(folders[i], keys):
				return Policy{}, ErrFolder.Because("%q overlaps the node's home, which holds its keys", dir)
			case user != "" && home.Inside(user, folders[i]):
				return Policy{}, ErrFolder.Because("%q holds all of your home", dir).Then("name a folder within it")
			}
		}
	}
	return p, nil
}

// Unmoved refuses a policy that was Resolved, if a folder of it is gone or leads elsewhere now.
func (p Policy) Unmoved() error {
	now, err := p.Resolved()
	if err == nil && (!slices.Equal(now.Write, p.Write) || !slices.Equal(now.Read, p.Read)) {
		return ErrFolder.Because("a granted folder has become a link to another")
	}
	return err
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// open opens a path within a root. It does not wait for a pipe's writer.
func open(root, path string) (*os.File, fs.FileInfo, error) {
	if err := CheckPath(path); err != nil {
		return nil, nil, err
	}
	within, err := os.OpenRoot(root)
	if err != nil {
		return nil, nil, ErrFolder.Because("%q cannot be opened", root)
	}
	defer within.Close()
	file, err := within.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, ErrNotInRoot
	}
	info, err := file.Stat()
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, nil, errors.Join(ErrNotInRoot.Because("it is neither a file nor a folder"), file.Close())
	}
	return file, info, nil
}

// Dir returns the whole path of a folder within a root.
func Dir(root, path string) (string, error) {
	file, info, err := open(root, path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if !info.IsDir() {
		return "", ErrNotInRoot.Because("%.200q is not a folder", path)
	}
	return filepath.Join(root, path), nil
}

// Read returns a file within a root, or the names in a folder, one on each line.
func Read(root, path string, maxBytes int) ([]byte, error) {
	file, info, err := open(root, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content []byte
	if info.IsDir() {
		content, err = list(file, maxBytes)
	} else {
		content, err = io.ReadAll(io.LimitReader(file, int64(maxBytes)+1))
	}
	if len(content) > maxBytes {
		return nil, ErrFileTooLarge.Because("%.200q has more than the %d bytes that the profile allows", path, maxBytes)
	}
	return content, err
}

func list(dir *os.File, maxBytes int) ([]byte, error) {
	var lines []string
	for size := 0; size <= maxBytes; {
		entries, err := dir.ReadDir(256)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			line := entry.Name() + "\n"
			if entry.IsDir() {
				line = entry.Name() + "/\n"
			}
			lines, size = append(lines, line), size+len(line)
		}
	}
	slices.Sort(lines)
	return []byte(strings.Join(lines, "")), nil
}
