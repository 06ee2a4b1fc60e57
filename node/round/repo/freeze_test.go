package repo_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/round/repo"
)

// stateOf returns every file of a repository but git's objects, with when it was written.
func stateOf(t *testing.T, r gittest.Repo) map[string]string {
	state := map[string]string{}
	testkit.Must(t, filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
		if path == r.Path(".git/objects") {
			return fs.SkipDir
		} else if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		testkit.Must(t, err)
		content, err := os.ReadFile(path)
		state[path] = info.ModTime().String() + string(content)
		return err
	}))
	return state
}

func TestASnapshotTouchesNothingAndShowsNoLaterEdit(t *testing.T) {
	t.Parallel()
	r := branched(t)
	r.Git("update-index", "--split-index")
	r.Git("config", "core.splitIndex", "true")
	shared, _ := filepath.Glob(r.Path(".git/sharedindex.*"))
	before, h := stateOf(t, r), homeAt(t, t.TempDir())
	for _, scope := range []repo.Scope{{}, {Staged: true}} {
		_, err := tryReview(t, repo.Source{Dir: r.Dir, Scope: &scope, Home: h})
		testkit.Must(t, err)
	}
	p := panelistOf(t, repo.Source{Dir: r.Dir, Home: h})
	after := stateOf(t, r)
	after[shared[0]] = before[shared[0]] // git renews its time whenever it reads it
	if !maps.Equal(before, after) {
		t.Errorf("the repository was\n%q\nand is\n%q", before, after)
	}
	if left, _ := os.ReadDir(h.Scratch()); len(left) > 0 {
		t.Errorf("%v is left in the home", left)
	}
	r.Commit("Later", files{"base": "later\n", "new": "later\n"})
	same(t, p.read("base"), "1\t4")
	same(t, p.search("later"), "[no line matches]")
}

func TestNothingThatTheRepositoryConfiguresIsRun(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{".gitattributes": "a diff=x\nb filter=x\nc filter=y=z\n", "a": "1\n", "b": "1\n", "c": "1\n"})
	marker, elsewhere := filepath.Join(t.TempDir(), "ran"), t.TempDir()
	r.Write(files{".git/hooks/post-index-change": "#!/bin/sh\ntouch " + marker + "\n"})
	testkit.Must(t, os.Chmod(r.Path(".git/hooks/post-index-change"), 0o700))
	for _, key := range []string{"diff.external", "diff.x.command", "diff.x.textconv", "filter.x.clean", "filter.y=z.process", "core.fsmonitor", "core.pager", "pager.grep"} {
		r.Git("config", key, "touch "+marker+"; false")
	}
	for key, value := range map[string]string{"filter.x.required": "true", "color.ui": "always", "grep.column": "true", "core.autocrlf": "true", "core.safecrlf": "true"} {
		r.Git("config", key, value)
	}
	r.Git("config", "core.worktree", elsewhere)
	r.Write(files{"a": "2\n", "b": "3\n", "c": "4\n"})

	v := reviewOf(t, r, repo.Scope{})
	same(t, v.changed(), "modified a -1 +2")
	same(t, v.leftOut(), "!b (git passes it through a filter, which moot does not run)", "!c (git passes it through a filter, which moot does not run)")
	same(t, panelistOf(t, repo.Source{Dir: r.Dir}).search("2"), "a:1: 2")
	if _, err := os.Stat(marker); err == nil {
		t.Error("git ran a command of the repository's")
	}
}

func TestFilesDirectoriesAndLinksTakeEachOthersPlaces(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{"file": "f\n", "dir/a": "d\n", "linked/a": "l\n", "near/a": "n\n", "check": "c\n", "kept/a": "k\n"})
	outside := r.At(t.TempDir())
	outside.Write(files{"a": "outside\n"})
	r.Remove("file", "dir", "linked", "near", "check")
	r.Write(files{"file/a": "now a directory\n", "dir": "now a file\n"})
	r.Link("linked", outside.Dir)
	r.Link("near", "kept")
	r.Link("check", "kept/a")
	v := reviewOf(t, r, repo.Scope{})
	same(t, v.changed(), "added dir +now a file", "deleted dir/a -d", "deleted file -f", "added file/a +now a directory", "deleted linked/a -l", "deleted near/a -n")
	same(t, v.leftOut(), "!check (a link)", "linked (a link)", "near (a link)")
}

func TestALinkedWorktreeIsItsRepository(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{"a": "1\n"})
	linked := r.At(filepath.Join(t.TempDir(), "a wörk tree"))
	r.Git("worktree", "add", "--quiet", "-b", "topic", linked.Dir)
	r.Write(files{"a": "in the first\n"})
	linked.Write(files{"a": "in the linked\n"})
	linked.Git("add", "a")
	v := reviewOf(t, linked, repo.Scope{Staged: true})
	same(t, v.changed(), "modified a -1 +in the linked")
	if first := reviewOf(t, r, repo.Scope{}).snapshot; !slices.Equal(first.Names, v.snapshot.Names) || v.snapshot.Branch != "topic" {
		t.Errorf("got %+v and %+v", first, v.snapshot)
	}
}

func TestClonesShareAName(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{"a": "1\n"})
	nameWith := func(origin string) string {
		r.Git("config", "remote.origin.url", origin)
		s, err := freeze(t, repo.Source{Dir: r.Dir, Scope: &repo.Scope{Range: "HEAD.."}})
		testkit.Must(t, err)
		return string(s.Names[0])
	}
	name := nameWith("https://example.com/team/app")
	for origin, shared := range map[string]bool{
		"git@example.com:team/app.git": true, "https://ci:word@example.com/team/app.git/": true, "ssh://git@example.com/team/app": true, "https://example.com/team/other": false,
	} {
		if (nameWith(origin) == name) != shared {
			t.Errorf("%s: want shared to be %t", origin, shared)
		}
	}
}

func TestAMergeInConflictIsReviewedAsItStands(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{"a": "0\n"})
	r.Git("branch", "topic")
	r.Commit("Theirs", files{"a": "theirs\n"})
	r.Git("switch", "--quiet", "topic")
	r.Commit("Ours", files{"a": "ours\n"})
	if r.Command("merge", "main").Run() == nil {
		t.Fatal("no conflict")
	}
	same(t, reviewOf(t, r, repo.Scope{Range: "HEAD"}).changed(), "modified a +<<<<<<< HEAD +======= +theirs +>>>>>>> main")
	_, err := tryReview(t, repo.Source{Dir: r.Dir, Scope: &repo.Scope{Staged: true}})
	if refused(t, err, repo.ErrGit); !strings.Contains(err.Error(), "unmerged") || r.Git("status", "--short") != "UU a" {
		t.Errorf("got %v, and the status %q", err, r.Git("status", "--short"))
	}
}

func TestTheNodesHomeIsNeverServed(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{"a": "1\n"})
	r.Write(files{"state/moot/identity.json": "private\n", "state/moot.txt": "beside it\n"})
	byLink := r.At(t.TempDir())
	byLink.Link("home", r.Path("state/moot"))
	from := repo.Source{Dir: r.Dir, Home: homeAt(t, byLink.Path("home"))}
	same(t, panelistOf(t, from).list(""), "a", "state/moot.txt")

	r.Git("add", "--all")
	_, err := freeze(t, from)
	refused(t, err, repo.ErrWithheld)
	r.Commit("Add the home", nil)
	r.Git("rm", "--quiet", "-r", "--cached", "state/moot")
	from.Scope = &repo.Scope{Staged: true} // whose diff would show it
	_, err = freeze(t, from)
	refused(t, err, repo.ErrWithheld)

	_, err = freeze(t, repo.Source{Dir: r.Dir, Home: homeAt(t, r.Dir)})
	refused(t, err, repo.ErrWithheld)
}

func TestASubdirectory(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{"app/a": "word\n", "other/deep/c": "1\n", "apple": "word\n", "other/b": "word\n"})
	r.Write(files{"app/new": "word\n", "other/new": "word\n"})
	same(t, panelistOf(t, repo.Source{Dir: r.Path("other/deep")}).list(""), "other/deep/c")
	p := panelistOf(t, repo.Source{Dir: r.Path("app")})
	same(t, p.list(""), "app/a", "app/new")
	same(t, p.search("word"), "app/a:1: word", "app/new:1: word")
	for _, path := range []string{"apple", "other/b", "app/../other/b", "../other/b"} {
		_, err := p.try("ReadFile", arguments{Path: path})
		refused(t, err, repo.ErrNoFile)
	}
	r.Write(files{".git/info/exclude": "build\n", "app/build/out": "word\n"})
	_, err := freeze(t, repo.Source{Dir: r.Path("app/build")})
	refused(t, err, repo.ErrNone)
	same(t, reviewOf(t, r.At(r.Path("app")), repo.Scope{}).changed(), "added app/new +word", "added other/new +word")
}
