package repo_test

import (
	"os"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/internal/home"
	"moot/node/round/repo"
)

func TestAWorktreeIsReadBackWithoutItsOwnGit(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, gittest.Files{"kept": "kept\n", "gone": "gone\n", ".gitignore": "built\n"})
	r.Link("pointer", "kept")
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.TrimSpace(r.Git("rev-parse", "HEAD"))+",sub")
	testkit.Must(t, os.Mkdir(r.Path("sub"), 0o700))
	r.Write(gittest.Files{"uncommitted": "mine\n"})
	node, before := home.Home(t.TempDir()), r.Git("status", "--porcelain")
	testkit.Must(t, os.MkdirAll(node.Scratch(), 0o700))
	base, err := repo.Freeze(t.Context(), repo.Source{Dir: r.Dir, Home: node})
	testkit.Must(t, err)
	w := repo.Worktree{Repository: base.Dir, Dir: node.Path("worktrees", "one")}
	aside := node.Path("aside")
	if tree, _, err := w.Read(t.Context(), node, aside); tree != "" || err != nil {
		t.Fatalf("before it is made: %q, %v", tree, err)
	}
	testkit.Must(t, w.CheckOut(t.Context(), base.Tree, base.Tree))
	own := r.At(w.Files())
	if status, commits := own.Git("status", "--porcelain"), own.Git("rev-list", "--count", "HEAD"); status != "" || strings.TrimSpace(commits) != "2" {
		t.Errorf("git there shows %q, and %s commits", status, commits)
	}

	own.Write(gittest.Files{"kept": "changed\n", "new/file": "new\n", "built": "x", "sub/x": "x", "new/.gitignore": "junk\n", "new/junk": "x", ".env": "KEY=1\n", ".gitattributes": "kept filter=own\n"})
	own.Remove("gone", "pointer")
	own.Git("branch", "put-away")
	own.Link("out", "/etc")
	if _, err := w.Within(t.Context(), base.Tree, "sub"); err == nil {
		t.Error("a submodule passed for a folder of the copy")
	}
	own.Git("config", "filter.own.clean", "touch "+r.Path("ran"))
	own.Git("config", "core.fsmonitor", "touch "+r.Path("ran"))
	tree, leftOut, err := w.Read(t.Context(), node, aside)
	testkit.Must(t, err)
	changed := strings.Fields(r.Git("diff-tree", "-r", "--name-status", string(base.Tree), string(tree)))
	if got := strings.Join(changed, " "); got != "A .gitattributes D gone A new/.gitignore A new/file" || len(leftOut) != 6 {
		t.Errorf("it has %q, and leaves out %v", got, leftOut)
	}
	for _, name := range []string{"kept", ".env", "out", "sub/x", ".git/refs/heads/put-away"} {
		_, err := os.Lstat(aside + "/" + name)
		testkit.Must(t, err)
	}

	testkit.Must(t, w.CheckOut(t.Context(), base.Tree, base.Tree))
	if status := strings.TrimSpace(own.Git("status", "--porcelain", "--ignored")); status != "!! built" {
		t.Errorf("checked out anew: %q", status)
	}
	if after := r.Git("status", "--porcelain"); after != before || strings.Count(r.Git("worktree", "list"), "\n") > 1 {
		t.Errorf("the repository is now %q", after)
	}
}
