package review_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"moot/acceptance/testkit"
	"moot/node/round/review"
)

type repository struct {
	t   *testing.T
	dir string
}

func newRepository(t *testing.T) repository {
	testkit.Program(t, "git")
	r := repository{t, t.TempDir()}
	r.git("init", "--quiet")
	return r
}

func (r repository) git(args ...string) {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-C", r.dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("git %v: %v: %s", args, err, out)
	}
}

func (r repository) write(name, content string) {
	r.t.Helper()
	testkit.Must(r.t, os.MkdirAll(filepath.Dir(filepath.Join(r.dir, name)), 0o700))
	testkit.Must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

func (r repository) commit() {
	r.git("add", ".")
	r.git("commit", "--quiet", "-m", "work")
}

func scene(t *testing.T, dir, instructions string, wanted ...string) string {
	t.Helper()
	got, _, err := review.Scene(testkit.Context(t), dir, instructions)
	testkit.Must(t, err)
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("the scene lacks %q:\n%.3000s", want, got)
		}
	}
	return got
}

func refusesScene(t *testing.T, dir, instructions string, want error) {
	t.Helper()
	if _, _, err := review.Scene(testkit.Context(t), dir, instructions); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestSceneShowsWhatIsUncommitted(t *testing.T) {
	r := newRepository(t)
	refusesScene(t, r.dir, " ", review.ErrNothing)
	r.write("sub/a.go", "old\n")
	r.write(".gitignore", "*.env\n")
	r.git("add", ".")
	scene(t, r.dir, "", "+old\n") // before the first commit
	r.commit()
	r.write("sub/a.go", "old\n") // touched, and the same
	refusesScene(t, r.dir, "", review.ErrNothing)
	scene(t, r.dir, "the design", "the design", "No uncommitted changes")

	outside := filepath.Join(t.TempDir(), "key")
	testkit.Must(t, os.WriteFile(outside, []byte("SECRET"), 0o600))
	testkit.Must(t, os.Symlink(outside, filepath.Join(r.dir, "link")))
	r.write("keys.env", "SECRET")
	r.write("sub/a.go", "edited\n")
	r.write("staged.go", "staged\n")
	r.git("add", "staged.go")
	r.write("wide.txt", "\xff\xfeh\x00i\x00\r\x00\n\x00")
	got := scene(t, filepath.Join(r.dir, "sub"), "mind the locks", "mind the locks", "-old\n+edited\n", "+staged\n", "wide.txt\"\nnew file\n@@ -0,0 +1,1 @@\n+hi\n", `"b/link"`)
	if strings.Contains(got, "SECRET") {
		t.Errorf("an ignored file or a link's target is shown:\n%s", got)
	}
	if at := strings.Index(got, "+edited"); strings.Count(got[:at], "\n\"\"\" ") != 1 || !strings.Contains(got[at:], "\n\"\"\" ") {
		t.Errorf("the changes are outside the fence:\n%s", got)
	}
}

func TestSceneKeepsWhatDiffersAndSaysHow(t *testing.T) {
	r := newRepository(t)
	r.write("latin", "Gr\xf6\xdfe\n")
	r.write("ends", "same\n")
	r.commit()
	r.write("latin", "Gr\xfc\xdfe\n")
	r.write("ends", "same\r\n")
	r.write("spec.pdf", "%PDF-1.4\n")
	r.write("big", strings.Repeat("line\n", 20_000))
	scene(t, r.dir, "", `-Gr\xf6\xdfe`, `+Gr\xfc\xdfe`, `+same⟨\r⟩`)
	_, account, _ := review.Scene(testkit.Context(t), r.dir, "")
	for _, want := range []string{"shown 3 files", "\nlatin: it is not UTF-8", "\nends: ", "\nspec.pdf: binary", "1 file did not fit: big"} {
		if !strings.Contains(account, want) {
			t.Errorf("the account lacks %q:\n%s", want, account)
		}
	}
}

func TestSceneIsBounded(t *testing.T) {
	refusesScene(t, filepath.Join(t.TempDir(), "gone"), "", review.ErrNothing)
	r := newRepository(t)
	r.write("big", strings.Repeat("line\n", 20_000))
	r.git("add", "big")
	refusesScene(t, r.dir, "", review.ErrSize)
	refusesScene(t, r.dir, strings.Repeat("x", 8001), review.ErrSize)
	for i := range 100 {
		r.write(fmt.Sprintf("%03d%s", i, strings.Repeat("n", 200)), strings.Repeat("<|a|>", 400))
	}
	got := scene(t, r.dir, strings.Repeat("x", 8000), "a/big b/big", "did not fit")
	if n := utf8.RuneCountInString(got); n > 65_536 || strings.Contains(got, "+line") {
		t.Errorf("the scene has %d characters, or a part of a file", n)
	}
}

func TestSceneRunsNothingThatTheRepositoryConfigures(t *testing.T) {
	r := newRepository(t)
	r.write(".gitattributes", "a diff=x filter=x\nb filter=y=z\n")
	r.write("a", "1\n")
	r.write("b", "1\n")
	r.commit()
	marker, elsewhere := filepath.Join(t.TempDir(), "ran"), t.TempDir()
	for _, key := range []string{"diff.external", "diff.x.command", "diff.x.textconv", "filter.x.clean", "filter.y=z.process", "core.fsmonitor", "core.pager"} {
		r.git("config", key, "touch "+marker+"; false")
	}
	r.git("config", "filter.x.required", "true")
	r.git("config", "core.worktree", elsewhere)
	r.write("a", "2\n")
	r.write("b", "3\n")
	scene(t, r.dir, "", "-1\n+2\n", "-1\n+3\n")
	if _, err := os.Stat(marker); err == nil {
		t.Error("git ran a command from the repository's configuration")
	}
}
