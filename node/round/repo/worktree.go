package repo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"moot/internal/home"
	"moot/node/corpus"
)

// A Worktree is a tree of a repository, checked out for a harness to change. Unlike git's own
// it leaves no mark in the repository, and gives no way to write there.
type Worktree struct {
	Repository string
	Dir        string // holds the files, and beside them the index by which they are read back
}

// Files returns the folder to work in.
func (w Worktree) Files() string { return filepath.Join(w.Dir, filepath.Base(w.Repository)) }

func (w Worktree) index() string { return w.Files() + ".index" }

// git works on the files with the repository's settings. Their own .git is the harness's, and is never read.
func (w Worktree) git(ctx context.Context) (g git, err error) {
	if g, err = (git{top: w.Repository}).withoutFilters(ctx); err != nil {
		return g, err
	}
	g.dir, err = g.word(ctx, "rev-parse", "--absolute-git-dir")
	g.top, g.index, g.noLinks = w.Files(), w.index(), true
	_ = os.Remove(g.index + ".lock") // which a crash may have left
	return g, err
}

// CheckOut gives the folder a tree's files, of which `git diff` there shows what differs from
// base. Files that git ignores stay. It returns the folder of the objects that git there reads.
func (w Worktree) CheckOut(ctx context.Context, base, tree corpus.GitID) (objects string, _ error) {
	g, err := w.git(ctx)
	own := git{top: g.top, dir: filepath.Join(g.top, ".git")}
	if err := errors.Join(err, os.MkdirAll(g.top, 0o700), home.RemoveAll(own.dir)); err != nil {
		return "", err
	}
	if _, err := g.run(ctx, "", "read-tree", "--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules", string(tree)); err != nil {
		return "", err
	}
	about, errAbout := g.word(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
	head, errHead := g.word(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	format, common, _ := strings.Cut(about, "\n")
	_, err = own.run(ctx, "", "init", "--quiet", "--template=", "--object-format="+format)
	if err := errors.Join(errAbout, errHead, err); err != nil {
		return "", err
	}
	objects = filepath.Join(common, "objects")
	if shallow, missing := os.ReadFile(filepath.Join(common, "shallow")); missing == nil {
		err = os.WriteFile(filepath.Join(own.dir, "shallow"), shallow, 0o600)
	}
	if err := errors.Join(err, os.WriteFile(filepath.Join(own.dir, "objects", "info", "alternates"), []byte(objects+"\n"), 0o600)); err != nil {
		return "", err
	}
	commit := []string{"-c", "user.name=moot", "-c", "user.email=moot@localhost", "commit-tree", "--no-gpg-sign", "-m", "The owner's working tree", string(base)}
	if head != "" {
		commit = append(commit, "-p", head)
	}
	if head, err = own.word(ctx, commit...); err != nil {
		return "", err
	}
	_, errHead = own.run(ctx, "", "update-ref", "HEAD", head)
	_, err = own.run(ctx, "", "read-tree", "--no-sparse-checkout", string(base))
	return objects, errors.Join(errHead, err)
}

// Read returns the tree that the files now are, and what it lacks of them. Without a worktree there is no tree.
func (w Worktree) Read(ctx context.Context, node home.Home) (corpus.GitID, []corpus.Omission, error) {
	if _, err := os.Stat(w.index()); errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	g, err := w.git(ctx)
	if err != nil {
		return "", nil, err
	}
	var s corpus.Snapshot
	if err := g.addWork(ctx, &s, node); err != nil {
		return "", nil, err
	}
	tree, err := g.word(ctx, "write-tree")
	return corpus.GitID(tree), slices.DeleteFunc(s.LeftOut, func(out corpus.Omission) bool {
		target, _ := os.Readlink(filepath.Join(g.top, out.Path))
		return target == filepath.Join(w.Repository, out.Path) // as LinkDependencies made it
	}), err
}

// Paths returns the files of a working tree that git does not ignore, up to so many.
func Paths(ctx context.Context, top string, most int) ([]string, error) {
	out, err := git{top: top}.run(ctx, "", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
	paths := slices.DeleteFunc(fields(out), func(name string) bool { return printable(name) != name })
	return paths[:min(len(paths), most)], err
}
