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

// Exists reports whether the worktree has been checked out, and not deleted since.
func (w Worktree) Exists() bool {
	_, errIndex := os.Stat(w.index())
	_, errFiles := os.Stat(w.Files())
	return !errors.Is(errIndex, fs.ErrNotExist) && !errors.Is(errFiles, fs.ErrNotExist)
}

// git works on the files with the repository's settings. Their own .git is the harness's, and is never read.
func (w Worktree) git(ctx context.Context) (g git, err error) {
	if g, err = (git{top: w.Repository}).withoutFilters(ctx); err != nil {
		return g, err
	}
	g.dir, err = g.word(ctx, "rev-parse", "--absolute-git-dir")
	g.top, g.index = w.Files(), w.index()
	_ = os.Remove(g.index + ".lock") // which a crash may have left
	return g, err
}

// CheckOut gives the folder a tree's files, of which `git diff` there shows what differs from
// base. Files that git ignores stay.
func (w Worktree) CheckOut(ctx context.Context, base, tree corpus.GitID) error {
	g, err := w.git(ctx)
	own := git{top: g.top, dir: filepath.Join(g.top, ".git")}
	if err := errors.Join(err, os.MkdirAll(g.top, 0o700), home.RemoveAll(own.dir)); err != nil {
		return err
	}
	if _, err := g.run(ctx, "", "read-tree", "--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules", string(tree)); err != nil {
		return err
	}
	if _, err := g.run(ctx, "", "clean", "--force", "-d", "--quiet"); err != nil { // what only dropped work had git ignore
		return err
	}
	objects, errObjects := w.Objects(ctx)
	format, errFormat := g.word(ctx, "rev-parse", "--show-object-format")
	head, errHead := g.word(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	_, err = own.run(ctx, "", "init", "--quiet", "--template=", "--object-format="+format)
	if err := errors.Join(errObjects, errFormat, errHead, err); err != nil {
		return err
	}
	if shallow, missing := os.ReadFile(filepath.Join(objects, "..", "shallow")); missing == nil {
		err = os.WriteFile(filepath.Join(own.dir, "shallow"), shallow, 0o600)
	}
	if err := errors.Join(err, os.WriteFile(filepath.Join(own.dir, "objects", "info", "alternates"), []byte(objects+"\n"), 0o600)); err != nil {
		return err
	}
	commit := []string{"-c", "user.name=moot", "-c", "user.email=moot@localhost", "commit-tree", "--no-gpg-sign", "-m", "The owner's working tree", string(base)}
	if head != "" {
		commit = append(commit, "-p", head)
	}
	if head, err = own.word(ctx, commit...); err != nil {
		return err
	}
	_, errHead = own.run(ctx, "", "update-ref", "--no-deref", "HEAD", head)
	_, err = own.run(ctx, "", "read-tree", "--no-sparse-checkout", string(base))
	return errors.Join(errHead, err)
}

// Objects returns the repository's folder that git in the worktree reads its history from.
func (w Worktree) Objects(ctx context.Context) (string, error) {
	return git{top: w.Repository}.word(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects")
}

// Within makes a folder of the files if need be, and returns its whole path. It refuses one that the
// tree lacks, of which no change might come back, and one that a link leads to.
func (w Worktree) Within(ctx context.Context, tree corpus.GitID, part string) (string, error) {
	if listed, err := (git{top: w.Repository}).run(ctx, "", "ls-tree", string(tree), "--", part); err != nil {
		return "", err
	} else if part != "." && !strings.HasPrefix(listed, "040000") {
		return "", ErrUnwritable.Because("the repository has no file in the granted folder %.200q, which is empty, ignored or another repository", part).
			Then("grant the agent another, or open the workspace outside this repository")
	}
	top, err := filepath.EvalSymlinks(w.Files())
	if err != nil {
		return "", err
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if beyondLink(root, filepath.Join(part, "any")) {
		return "", ErrUnwritable.Because("the granted folder %.200q has become a link", part).Then("grant the agent another")
	}
	return filepath.Join(top, part), root.MkdirAll(part, 0o755)
}

// Read returns the tree that the files now are. What no patch can hold it names, and moves to
// the folder aside, where a later CheckOut does not undo it. Without a worktree there is no tree.
func (w Worktree) Read(ctx context.Context, node home.Home, aside string) (corpus.GitID, []corpus.Omission, error) {
	if !w.Exists() {
		return "", nil, nil
	}
	g, err := w.git(ctx)
	if err != nil {
		return "", nil, err
	}
	root, err := os.OpenRoot(g.top)
	if err != nil {
		return "", nil, err
	}
	defer root.Close()
	var moved []corpus.Omission
	move := func(out corpus.Omission) error {
		to := filepath.Join(aside, out.Path)
		moved = append(moved, out)
		if _, err := root.Lstat(out.Path); errors.Is(err, fs.ErrNotExist) { // a link was deleted
			return nil
		}
		return errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(filepath.Join(g.top, out.Path), to))
	}
	staged, err := g.run(ctx, "", "ls-files", "-z", "--stage")
	if shelved(root) {
		err = errors.Join(err, move(corpus.Omission{Path: Shelf, Why: "it has a stash, or a branch that is not checked out"}))
	}
	g.links = map[string]bool{}
	for _, entry := range fields(staged) {
		about, name, _ := strings.Cut(entry, "\t")
		if g.links[name] = !isFile(about); strings.HasPrefix(about, submoduleMode) && !beyondLink(root, name) {
			if inside, _ := fs.ReadDir(root.FS(), name); len(inside) > 0 { // git does not look there
				err = errors.Join(err, move(corpus.Omission{Path: name, Why: "in a submodule"}), root.Mkdir(name, 0o755))
			}
		}
	}
	var s corpus.Snapshot
	if err == nil {
		err = g.addWork(ctx, &s, node)
	}
	if err != nil {
		return "", moved, err
	}
	tree, err := g.word(ctx, "write-tree")
	var tracked strings.Builder
	for _, out := range s.LeftOut {
		out.Path = filepath.Clean(out.Path)
		if target, _ := root.Readlink(out.Path); err == nil && target != filepath.Join(w.Repository, out.Path) { // or it is a dependency
			if err = move(out); strings.Contains(staged, "\t"+out.Path+"\x00") {
				tracked.WriteString(out.Path + "\x00")
			}
		}
	}
	if tracked.Len() > 0 { // or they would seem deleted
		_, failure := g.run(ctx, tracked.String(), "checkout-index", "--force", "--index", "-z", "--stdin")
		err = errors.Join(err, failure)
	}
	return corpus.GitID(tree), moved, err
}

// Shelf is how Read names work that a harness has put away in its own git.
const Shelf = ".git"

func shelved(root *os.Root) (found bool) {
	head, _ := readFile(root, ".git/HEAD", 1<<10) // without one, every branch counts
	_ = fs.WalkDir(root.FS(), ".git/refs", func(name string, entry fs.DirEntry, err error) error {
		ref := strings.TrimPrefix(name, ".git/")
		found = found || err == nil && !entry.IsDir() && (ref == "refs/stash" || strings.HasPrefix(ref, "refs/heads/")) && string(head) != "ref: "+ref+"\n"
		return nil
	})
	return found
}

// Paths returns the files of a working tree that git does not ignore, up to so many.
func Paths(ctx context.Context, top string, most int) ([]string, error) {
	out, err := git{top: top}.run(ctx, "", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
	paths := slices.DeleteFunc(fields(out), func(name string) bool { return printable(name) != name })
	return paths[:min(len(paths), most)], err
}
