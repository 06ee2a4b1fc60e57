package repo_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/corpus"
	"moot/node/round/repo"
)

// branched has two commits on topic, one on main since they parted, and work of each kind.
func branched(t *testing.T) gittest.Repo {
	r := gittest.New(t, files{"base": "0\n"})
	r.Git("branch", "topic")
	r.Commit("Go on without topic", files{"later": "on main\n"})
	r.Git("switch", "--quiet", "topic")
	r.Commit("First", files{"one": "1\n"})
	r.Commit("Second", files{"two": "2\n"})
	r.Write(files{"staged": "3\n"})
	r.Git("add", "staged")
	r.Write(files{"base": "4\n", "untracked": "5\n"})
	return r
}

func TestEveryFormOfARange(t *testing.T) {
	t.Parallel()
	r := branched(t)
	index := filepath.Join(t.TempDir(), "index") // as git names one to a hook
	r.Git("read-tree", "--index-output="+index, "HEAD~1")
	for scope, want := range map[repo.Scope]string{
		{}:                              "base one staged two untracked",
		{Range: "HEAD~1"}:               "base staged two untracked",
		{Range: "main..topic"}:          "one two",
		{Range: "main...HEAD"}:          "one two",
		{Range: "main.."}:               "one two",
		{Range: "..main"}:               "later",
		{Range: "HEAD~2..HEAD^"}:        "one",
		{Staged: true}:                  "staged",
		{Staged: true, Range: "HEAD~1"}: "staged two",
		{Staged: true, Index: index}:    "two",
	} {
		s, err := freeze(t, repo.Source{Dir: r.Dir, Scope: &scope})
		testkit.Must(t, err)
		if got := r.Git("diff-tree", "--name-only", string(s.Base), string(s.Tree)); strings.ReplaceAll(got, "\n", " ") != want {
			t.Errorf("%+v: got %q, want %q", scope, got, want)
		}
	}

	// A hook names commits by their ids.
	v := reviewOf(t, r, repo.Scope{Range: "main.." + r.Git("rev-parse", "HEAD")})
	tree, err := repo.TreeOf(testkit.Context(t), r.Dir, "topic")
	testkit.Must(t, err)
	if s := v.snapshot; s.Base != corpus.GitID(r.Git("rev-parse", "HEAD~2")) || s.Tree != tree || s.Branch != "topic" || v.Messages != "First\n\nSecond" {
		t.Errorf("got %+v and the messages %q", s, v.Messages)
	}
}

func TestTheDefaultBranch(t *testing.T) {
	t.Parallel()
	origin := gittest.New(t, files{"a": "1\n"})
	origin.Git("branch", "--move", "develop")
	r := origin.Clone()
	r.Commit("Not pushed", files{"a": "2\n"})
	if v := reviewOf(t, r, repo.Scope{}); v.snapshot.Since != "origin/develop" {
		t.Errorf("a clone compares with %s", v.snapshot.Since)
	}
	origin.Write(files{"a": "3\n"})
	same(t, reviewOf(t, origin, repo.Scope{}).changed(), "modified a -1 +3")
	origin.Git("branch", "other")
	_, err := tryReview(t, repo.Source{Dir: origin.Dir, Scope: &repo.Scope{}})
	refused(t, err, repo.ErrRange)
}

func TestWhatCannotBeReviewedIsRefused(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{"a": "1\n"})
	r.Commit("Second", files{"a": "2\n"})
	r.Git("branch", "unrelated", r.Git("commit-tree", "-m", "Alone", "HEAD^{tree}"))
	r.Write(files{"a": "2\n"}) // touched, and the same
	unborn := gittest.New(t, nil)
	unborn.Write(files{"a": "1\n"})
	shallow := r.Clone("--depth=1")
	written := filepath.Join(t.TempDir(), "written")
	for _, c := range []struct {
		dir   string
		scope repo.Scope
		want  error
	}{
		{t.TempDir(), repo.Scope{}, repo.ErrNone},
		{r.Path("gone"), repo.Scope{}, repo.ErrNone},
		{r.Path("a"), repo.Scope{}, repo.ErrNone},
		{".", repo.Scope{}, repo.ErrNone},
		{unborn.Dir, repo.Scope{}, repo.ErrNoCommits},
		{r.Dir, repo.Scope{}, repo.ErrNoChange},
		{r.Dir, repo.Scope{Staged: true}, repo.ErrNoChange},
		{r.Dir, repo.Scope{Range: "HEAD..HEAD~1"}, repo.ErrNoChange},
		{r.Dir, repo.Scope{Range: "nowhere"}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "main..nowhere"}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "a"}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "HEAD^{tree}"}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "@{upstream}..HEAD"}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "unrelated"}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "^HEAD~1"}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "HEAD~1..HEAD..HEAD"}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "HEAD~1..HEAD", Staged: true}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "--all"}, repo.ErrRange},
		{r.Dir, repo.Scope{Range: "HEAD~1..--output=" + written}, repo.ErrRange},
		{r.Dir, repo.Scope{Staged: true, Index: written}, repo.ErrGit},
		{shallow.Dir, repo.Scope{}, repo.ErrShallow},
		{shallow.Dir, repo.Scope{Range: "HEAD~1..HEAD"}, repo.ErrShallow},
	} {
		if _, err := tryReview(t, repo.Source{Dir: c.dir, Scope: &c.scope}); !errors.Is(err, c.want) {
			t.Errorf("%+v in %s: got %v, want %v", c.scope, c.dir, err, c.want)
		}
	}
	if _, err := os.Stat(written); err == nil {
		t.Error("git took a range for a flag")
	}

	// Neither needs what it lacks.
	shallow.Write(files{"a": "3\n"})
	same(t, reviewOf(t, shallow, repo.Scope{}).changed(), "modified a -2 +3")
	same(t, panelistOf(t, repo.Source{Dir: unborn.Dir}).list(""), "a")
}
