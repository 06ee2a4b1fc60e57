package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"moot/node/corpus"
)

// MaxPatch bounds the files of a patch, before and after, in bytes.
const MaxPatch = 4 << 20

// A Side is a file before a patch, or after it.
type Side struct {
	Mode    string `json:"mode,omitzero"` // git's; empty if there is no file
	Content []byte `json:"content,omitzero"`
}

// Executable reports whether the file is.
func (s Side) Executable() bool { return s.Mode == "100755" }

// Plain reports whether it is a file or nothing, and so no link or submodule.
func (s Side) Plain() bool { return s.Mode == "" || isFile(s.Mode) }

// A Version is what a patch does to one path.
type Version struct {
	Path string `json:"path"`
	Old  Side   `json:"old"`
	New  Side   `json:"new"`
}

// Changed returns a version as people read it.
func (v Version) Changed() ChangedFile {
	e := entry{oldMode: v.Old.Mode, newMode: v.New.Mode, oldObject: string(v.Old.Content), newObject: string(v.New.Content)}
	e.Path, e.Status = v.Path, "modified"
	if v.Old.Mode == "" {
		e.Status = "added"
	} else if v.New.Mode == "" {
		e.Status = "deleted"
	}
	before, after := decode(v.Old.Content), decode(v.New.Content)
	if e.Note = before.unshown + after.unshown; e.Note != "" {
		e.Note = "binary"
		return e.ChangedFile
	}
	e.Hunks = hunksOf(string(diff.Diff("", ended(before.text), "", ended(after.text))))
	e.Note = e.note()
	return e.ChangedFile
}

// Between returns what differs from one tree of a repository to another, and that as `git apply` takes it.
func Between(ctx context.Context, dir string, from, to corpus.GitID) (versions []Version, patch []byte, _ error) {
	g := git{top: dir}
	raw, err := g.run(ctx, "", "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", string(from), string(to))
	if err != nil {
		return nil, nil, err
	}
	size := 0
	for pair := range slices.Chunk(fields(raw), 2) {
		v, objects := Version{Path: pair[1]}, [2]string{}
		if _, err := fmt.Sscan(pair[0][1:], &v.Old.Mode, &v.New.Mode, &objects[0], &objects[1]); err != nil {
			return nil, nil, err
		}
		if printable(v.Path) != v.Path {
			return nil, nil, ErrUnwritable.Because("the name %.200q is not UTF-8", v.Path).Then("rename it")
		}
		for i, side := range []*Side{&v.Old, &v.New} {
			content := objects[i]
			if side.Mode == "000000" {
				side.Mode, content = "", ""
			} else if side.Mode != submoduleMode {
				if content, err = g.run(ctx, "", "cat-file", "blob", objects[i]); err != nil {
					return nil, nil, err
				}
			}
			if side.Content, size = []byte(content), size+len(content); size > MaxPatch {
				return nil, nil, ErrSize.Because("the patch's files exceed %d MiB, before and after together", MaxPatch>>20).Then("change less")
			}
		}
		versions = append(versions, v)
	}
	out, err := g.run(ctx, "", "-c", "core.quotePath=false", "diff-tree", "-r", "-p", "--binary", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv", string(from), string(to))
	return versions, []byte(out), err
}

// Copy writes a snapshot's files into a new folder.
func Copy(ctx context.Context, s corpus.Snapshot, to string) error {
	g, err := git{top: s.Dir, index: to + ".index"}.withoutFilters(ctx)
	if err != nil {
		return err
	}
	defer os.Remove(g.index)
	if err := os.Mkdir(to, 0o755); err != nil {
		return err
	}
	if _, err := g.run(ctx, "", "read-tree", "--no-sparse-checkout", string(s.Tree)); err != nil {
		return err
	}
	_, err = g.run(ctx, "", "checkout-index", "--all", "--prefix="+to+"/")
	return err
}

// SecretsIn returns the files of a copy that look like secrets.
func SecretsIn(ctx context.Context, copied string, allowed []string) (found []string, _ error) {
	root, err := os.OpenRoot(copied)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	err = filepath.WalkDir(copied, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return errors.Join(err, ctx.Err())
		}
		name := file[len(copied)+1:]
		saved, err := readFile(root, name, MaxFile)
		if secretIn(allowed, name, decode(saved).text) != "" {
			found = append(found, name)
		}
		return err
	})
	return found, err
}

// dependencies are the folders in which tools keep a project's packages, beside a Python venv of any name.
var dependencies = []string{"node_modules", "vendor"}

// Dependencies returns those of them that git ignores, which no snapshot has and its tests need.
func Dependencies(ctx context.Context, top string) (dirs []string, _ error) {
	out, err := git{top: top}.run(ctx, "", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, name := range fields(out) {
		dir, isDir := strings.CutSuffix(name, "/")
		if _, missing := os.Lstat(filepath.Join(top, dir, "pyvenv.cfg")); isDir && (slices.Contains(dependencies, path.Base(dir)) || missing == nil) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

// Merge joins two changes to one text, or reports false if they touch the same lines.
func Merge(ctx context.Context, scratch string, ours, base, theirs []byte) (merged []byte, ok bool, _ error) {
	dir, err := os.MkdirTemp(scratch, "merge-")
	if err != nil {
		return nil, false, err
	}
	defer os.RemoveAll(dir)
	for i, content := range [][]byte{ours, base, theirs} {
		if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), content, 0o600); err != nil {
			return nil, false, err
		}
	}
	cmd := exec.CommandContext(ctx, "git", "merge-file", "--quiet", "--stdout", "0", "1", "2")
	cmd.Dir, cmd.Env = dir, []string{"GIT_DIR=" + os.DevNull}
	merged, err = cmd.Output()
	if _, conflicts := errors.AsType[*exec.ExitError](err); conflicts { // or it is binary
		return nil, false, ctx.Err()
	}
	return merged, err == nil, err
}

// Named returns the files that a text mentions, by their paths, or by last names that are theirs alone.
func (f *Files) Named(words string, most int) (paths []string) {
	byName := map[string][]string{}
	for _, name := range f.paths {
		base := path.Base(name)
		for _, key := range slices.Compact([]string{name, base, strings.TrimSuffix(base, path.Ext(base))}) {
			byName[key] = append(byName[key], name)
		}
	}
	for word := range strings.FieldsFuncSeq(words, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`:,;()[]<>", r) }) {
		word = strings.TrimPrefix(strings.TrimPrefix(strings.TrimRight(word, ".?!"), f.Dir+"/"), "./")
		if found := byName[word]; len(paths) < most && len(found) == 1 && !slices.Contains(paths, found[0]) {
			paths = append(paths, found[0])
		}
	}
	if len(f.paths) <= most { // so few that a model can have them all
		return append(paths, slices.DeleteFunc(slices.Clone(f.paths), func(name string) bool { return slices.Contains(paths, name) })...)
	}
	return paths
}
