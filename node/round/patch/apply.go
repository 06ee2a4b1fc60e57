package patch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/round/repo"
)

// Refusals to apply a patch. Either leaves the working tree as it was.
var (
	ErrConflict = refusal.New(refusal.Repository, refusal.Conflict, "patch-conflict",
		"the patch does not fit the working tree", "take your change there back, or merge by hand: `moot patch show ID | git apply --reject`")
	ErrNotWritten = refusal.New(refusal.Repository, refusal.Conflict, "patch-not-written",
		"the patch could not be written", "mend that, and apply it again")
)

// A file is a path of the working tree, as it is or as it will be.
type file struct {
	exists  bool
	content []byte
	perm    fs.FileMode
}

func (f file) is(exists bool, content []byte) bool {
	return f.exists == exists && bytes.Equal(f.content, content)
}

// A step is one file's part of applying.
type step struct {
	path     string
	was, now file
	merged   bool
	staged   string // where now waits to take its place
}

// apply works out every file, then writes each beside its place, and only then moves them in.
// A file that comes back gets the permissions that it had.
func (s *Service) apply(ctx context.Context, dir string, versions []repo.Version, had map[string]fs.FileMode) (steps []*step, _ error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, ErrNotWritten.Because("the repository %.200q cannot be opened: %v", dir, errors.Unwrap(err))
	}
	defer root.Close()
	var seen []fs.FileInfo
	var conflicts []string
	for _, v := range versions {
		if err := repo.CheckPath(v.Path); err != nil {
			return nil, err
		}
		if !v.Old.Plain() || !v.New.Plain() {
			return nil, repo.ErrUnwritable.Because("%.200q is a link or a submodule, which no patch writes", v.Path).Then("read the patch, and give it to `git apply` yourself")
		}
		if home.Inside(path.Join(dir, v.Path), string(s.home)) && !home.Inside(dir, string(s.home)) {
			return nil, repo.ErrUnwritable.Because("%.200q is in the node's home", v.Path).Then("drop the patch")
		}
		st, ok, err := s.plan(ctx, root, v, had[v.Path])
		if info, missing := root.Lstat(v.Path); missing == nil { // two names that differ only in case may be one file
			ok = ok && !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) })
			seen = append(seen, info)
		}
		if err != nil {
			return nil, err
		} else if !ok {
			conflicts = append(conflicts, v.Path)
		} else if !st.was.is(st.now.exists, st.now.content) || st.was.perm != st.now.perm {
			steps = append(steps, st)
		}
	}
	if len(conflicts) > 0 {
		return nil, ErrConflict.Because("nothing was changed, since the patch conflicts with the working tree in %s", text.Line(strings.Join(conflicts, ", "), 400))
	}
	return steps, write(root, steps)
}

// look reads a path. It reports false if that is, or leads through, anything but a plain file in plain folders.
func look(root *os.Root, name string) (f file, ok bool, _ error) {
	parts := strings.Split(name, "/")
	for i := range parts {
		info, err := root.Lstat(path.Join(parts[:i+1]...))
		switch last := i == len(parts)-1; {
		case errors.Is(err, fs.ErrNotExist):
			return f, true, nil
		case err != nil:
			return f, false, err
		case last && info.Mode().IsRegular() && info.Size() <= 4*repo.MaxPatch:
			f.exists, f.perm = true, info.Mode().Perm()
			f.content, err = root.ReadFile(name)
			return f, true, err
		case last || !info.IsDir():
			return f, false, nil
		}
	}
	return f, false, nil
}

func (s *Service) plan(ctx context.Context, root *os.Root, v repo.Version, had fs.FileMode) (*step, bool, error) {
	was, ok, err := look(root, v.Path)
	if err != nil {
		return nil, false, ErrNotWritten.Because("nothing was changed: %v", err)
	} else if !ok {
		return nil, false, nil
	}
	before, after := v.Old.Content, v.New.Content
	if !was.is(v.New.Mode != "", after) {
		before, after = withLineEnds(was.content, before, after)
	}
	st := &step{path: v.Path, was: was, now: file{v.New.Mode != "", after, was.perm}}
	switch {
	case was.is(v.Old.Mode != "", before), was.is(st.now.exists, after):
	case was.exists && st.now.exists && v.Old.Mode != "":
		st.merged = true
		if st.now.content, ok, err = repo.Merge(ctx, s.home.Scratch(), was.content, before, after); !ok {
			return nil, false, err
		}
	default:
		return nil, false, nil
	}
	if !was.exists {
		st.now.perm = cmp.Or(had, 0o666)
	}
	switch {
	case !st.now.exists:
		st.now.perm = 0
	case v.New.Executable() && !v.Old.Executable():
		st.now.perm |= st.now.perm & 0o444 >> 2
	case v.Old.Executable() && !v.New.Executable():
		st.now.perm &^= 0o111
	}
	return st, true, nil
}

// withLineEnds gives both sides of a patch those of the file on disk, which git may convert as it stores it.
func withLineEnds(onDisk, before, after []byte) (_, _ []byte) {
	lf, crlf := []byte("\n"), []byte("\r\n")
	plain := func(content []byte) []byte { return bytes.ReplaceAll(content, crlf, lf) }
	switch {
	case bytes.IndexByte(slices.Concat(onDisk, before, after), 0) >= 0:
	case repo.AllCRLF(onDisk) && bytes.Contains(before, lf) && !bytes.Contains(before, crlf):
		return bytes.ReplaceAll(before, lf, crlf), bytes.ReplaceAll(plain(after), lf, crlf)
	case repo.AllCRLF(before) && bytes.Contains(onDisk, lf) && !bytes.Contains(onDisk, crlf):
		return plain(before), plain(after)
	}
	return before, after
}

func write(root *os.Root, steps []*step) (err error) {
	defer func() {
		for _, st := range steps {
			if st.staged != "" {
				_ = root.Remove(st.staged) // it is gone if it has taken its place
			}
			if err != nil && !st.was.exists || err == nil && !st.now.exists {
				removeEmpty(root, path.Dir(st.path))
			}
		}
	}()
	for _, st := range steps {
		if err := st.stage(root, st.now); err != nil {
			return ErrNotWritten.Because("nothing was changed: %v", err)
		}
	}
	for i, st := range steps {
		var failure error
		if now, ok, _ := look(root, st.path); !ok || !now.is(st.was.exists, st.was.content) {
			failure = errors.New(st.path + " was saved at this very moment")
		} else if failure = st.move(root, st.now); failure == nil {
			continue
		}
		for _, done := range steps[:i] {
			if err := done.stage(root, done.was); err != nil || done.move(root, done.was) != nil {
				return ErrNotWritten.Because("%v, and %s could not be put back, so the patch is applied in part", failure, done.path)
			}
		}
		return ErrNotWritten.Because("nothing was changed: %v", failure)
	}
	return nil
}

func (st *step) stage(root *os.Root, f file) error {
	if !f.exists {
		return nil
	}
	if err := root.MkdirAll(path.Dir(st.path), 0o777); err != nil {
		return err
	}
	st.staged = path.Join(path.Dir(st.path), ".moot-"+attestation.Nonce()[:12])
	out, err := root.OpenFile(st.staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.perm)
	if err != nil {
		return err
	}
	if st.was.exists { // whatever the umask
		err = out.Chmod(f.perm)
	}
	_, written := out.Write(f.content)
	return errors.Join(err, written, out.Sync(), out.Close())
}

func (st *step) move(root *os.Root, f file) error {
	if f.exists {
		return root.Rename(st.staged, st.path)
	}
	return root.Remove(st.path)
}

// removeEmpty takes away the folders that held nothing else, as git does.
func removeEmpty(root *os.Root, dir string) {
	for dir != "." && root.Remove(dir) == nil {
		dir = path.Dir(dir)
	}
}

// Told says what was done, after a word or two such as "Applied".
func (a Applied) Told(did string) string {
	words := did + ": " + cmp.Or(strings.Join(a.Changed, ", "), "the files were that way already") + "."
	if len(a.Merged) > 0 {
		words += " It was merged with other changes to " + strings.Join(a.Merged, ", ") + "."
	}
	return words
}
