package repo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"moot/attestation"
	"moot/internal/home"
	"moot/node/corpus"
)

// Limits of a snapshot.
const (
	// MaxFile is the largest file that is read, in bytes.
	MaxFile             = 4 << 20
	maxUncommitted      = 20_000 // files
	maxUncommittedBytes = 256 << 20
)

// A Source says what to freeze.
type Source struct {
	Dir     string
	Scope   *Scope   // of a review; without one the snapshot is Dir's working tree
	Allowed []string // files that go although they look like secrets
	Home    home.Home
}

// Freeze makes a snapshot. It changes neither the index nor the working tree.
// Uncommitted files become unreferenced objects, which git removes in time.
func Freeze(ctx context.Context, from Source) (corpus.Snapshot, error) {
	s, err := freeze(ctx, from)
	if err == nil {
		err = checkHome(ctx, s, from.Home)
	}
	return s, err
}

// checkHome refuses a snapshot in which git tracks the node's keys. Untracked, they are passed over.
func checkHome(ctx context.Context, s corpus.Snapshot, node home.Home) error {
	dir, err := filepath.EvalSymlinks(string(node))
	if err != nil || !home.Inside(dir, s.Dir) {
		return err
	}
	if dir, err = filepath.Rel(s.Dir, dir); err != nil {
		return err
	}
	for _, tree := range []corpus.GitID{s.Tree, cmp.Or(s.Base, s.Tree)} {
		if tracked, err := (git{top: s.Dir}).run(ctx, "", "ls-tree", "--name-only", string(tree), "--", dir); err != nil {
			return err
		} else if tracked != "" {
			return ErrWithheld.Because("git tracks files in %.200q, which is this node's home and holds its keys", dir).
				Then("take them out of git, and keep the home outside the repository")
		}
	}
	return nil
}

func freeze(ctx context.Context, from Source) (s corpus.Snapshot, err error) {
	var under string
	if s.Dir, under, err = Top(from.Dir); err != nil {
		return s, err
	}
	g, err := git{top: s.Dir}.withoutFilters(ctx)
	if err != nil {
		return s, err
	}
	out, err := g.run(ctx, "", "rev-parse", "--path-format=absolute", "--git-common-dir", "--git-path", "index")
	if err != nil {
		return s, err
	}
	common, index, _ := strings.Cut(strings.TrimSuffix(out, "\n"), "\n")
	for _, path := range from.Allowed {
		s.Allowed = append(s.Allowed, filepath.Clean(path))
	}
	if from.Scope == nil {
		s.Under = under
	} else {
		if err := from.Scope.resolve(ctx, g, &s); err != nil {
			return s, err
		}
		if s.Names, err = g.names(ctx, common); err != nil || s.Tree != "" {
			return s, err
		}
		if _, err := os.Stat(from.Scope.Index); from.Scope.Index != "" && err != nil { // or every file would seem deleted
			return s, ErrGit.Because("there is no index %.200q", from.Scope.Index).Then("unset GIT_INDEX_FILE")
		}
		index = cmp.Or(from.Scope.Index, index)
	}
	scratch, err := os.MkdirTemp(from.Home.Scratch(), "index-")
	if err != nil {
		return s, err
	}
	defer os.RemoveAll(scratch)
	g.index = filepath.Join(scratch, "index")
	if err := copyIndex(index, g.index); err != nil {
		return s, ErrGit.Because("cannot read git's index: %v", err)
	}
	if from.Scope == nil || !from.Scope.Staged {
		if err := g.addWork(ctx, &s, from.Home); err != nil {
			return s, err
		}
		s.LeftOut = abridged(s.LeftOut)
	}
	tree, err := g.word(ctx, "write-tree")
	if s.Tree = corpus.GitID(tree); err != nil || s.Under == "" {
		return s, err
	}
	if listed, err := g.run(ctx, "", "ls-tree", "-d", tree, "--", s.Under); err != nil || listed != "" {
		return s, err
	}
	return s, ErrNone.Because("%.200q is empty or ignored, so a panel could read nothing in it", from.Dir).Then("name a directory with files that git takes")
}

// copyIndex keeps the time, by which git knows which entries it cannot trust.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) { // nothing was ever added
		return nil
	} else if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, content, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// addWork brings the index up to the working tree.
func (g git) addWork(ctx context.Context, s *corpus.Snapshot, node home.Home) error {
	out, err := g.run(ctx, "", "ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard", "--", cmp.Or(s.Under, "."))
	if err != nil {
		return err
	}
	var paths []string
	untracked := map[string]bool{}
	for _, tagged := range fields(out) {
		paths, untracked[tagged[2:]] = append(paths, tagged[2:]), tagged[0] == '?'
	}
	if paths = slices.Compact(paths); len(paths) > maxUncommitted {
		return ErrSize.Because("%d files are uncommitted, and the limit is %d", len(paths), maxUncommitted)
	}
	filtered, err := g.attributed(ctx, paths, "filter")
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(g.top)
	if err != nil {
		return ErrGit.Because("%v", err)
	}
	defer root.Close()
	var gone, changed, added strings.Builder
	var total int64
	for _, path := range paths {
		skipped := corpus.Omission{Path: printable(path)}
		info, err := root.Lstat(path)
		switch regular := err == nil && info.Mode().IsRegular(); {
		case untracked[path] && home.Inside(filepath.Join(g.top, path), string(node)) && !home.Inside(g.top, string(node)):
			continue
		case !untracked[path] && beyondLink(root, path):
			gone.WriteString(path + "\x00")
			continue
		case untracked[path] && strings.HasSuffix(path, "/"):
			skipped.Why = "a repository of its own"
		case g.links[path], g.links != nil && err == nil && !regular && !info.IsDir():
			skipped.Why = "a link or a submodule, which no patch writes"
		case !regular:
		case filtered[path] != "": // such as one that encrypts it
			skipped.Why = "git passes it through a filter, which moot does not run"
		case info.Size() > MaxFile:
			skipped.Why = tooLarge
		default:
			if total += info.Size(); total > maxUncommittedBytes {
				return ErrSize.Because("the uncommitted files exceed %d MiB", maxUncommittedBytes>>20)
			}
			if untracked[path] {
				content, err := readFile(root, path, MaxFile)
				if err != nil {
					return ErrGit.Because("cannot read %.200q: %v", path, errors.Unwrap(err))
				}
				skipped.Why = secretIn(s.Allowed, path, decode(content).text)
				skipped.Secret = skipped.Why != ""
			}
		}
		switch {
		case skipped.Why != "":
			skipped.Unreviewed = !untracked[path] && beginsAsText(root, path)
			s.LeftOut = append(s.LeftOut, skipped)
		case untracked[path]:
			added.WriteString(path + "\x00")
		default:
			changed.WriteString(path + "\x00")
		}
	}
	if gone.Len() > 0 {
		if _, err := g.run(ctx, gone.String(), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return err
		}
	}
	// What is gone goes first, since a file may have taken the place of a directory.
	_, err = g.run(ctx, changed.String()+added.String(), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	return err
}

// beyondLink reports whether a link has taken the place of a directory above a file.
func beyondLink(root *os.Root, path string) bool {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if _, err := root.Readlink(dir); err == nil {
			return true
		}
	}
	return false
}

// beginsAsText reports whether a file that is not read may be code.
func beginsAsText(root *os.Root, path string) bool {
	start, err := readFile(root, path, 8<<10)
	return err != nil || decode(start).unshown == ""
}

func readFile(root *os.Root, path string, most int64) ([]byte, error) {
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, most))
}

// A remote's address without what differs between clones: scheme, login, and ending.
var (
	remoteStart = regexp.MustCompile(`^(?:\w+://)?(?:[^/]*@)?`)
	remoteEnd   = regexp.MustCompile(`(?:\.git)?/*$`)
)

// names returns what a repository is known by: its origin, which its clones share, and its place.
func (g git) names(ctx context.Context, commonDir string) (names []attestation.Digest, err error) {
	origin, err := g.word(ctx, "config", "--get", "remote.origin.url")
	if origin != "" {
		origin = remoteEnd.ReplaceAllString(remoteStart.ReplaceAllString(origin, ""), "")
		names = append(names, attestation.DigestOf("origin "+strings.Replace(origin, ":", "/", 1)))
	}
	return append(names, attestation.DigestOf("directory "+commonDir)), err
}
