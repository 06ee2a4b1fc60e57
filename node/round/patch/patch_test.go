package patch_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/internal/home"
	"moot/internal/sandbox"
	"moot/internal/store"
	"moot/node/corpus"
	"moot/node/round/patch"
	"moot/node/round/repo"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type files = gittest.Files

type bench struct {
	gittest.Repo
	*patch.Service
	t    *testing.T
	db   *store.DB
	home home.Home
}

func newBench(t *testing.T, first files) bench {
	t.Parallel()
	b := bench{Repo: gittest.New(t, first), t: t, db: testkit.Store(t), home: home.Home(t.TempDir())}
	testkit.Must(t, os.MkdirAll(b.home.Scratch(), 0o700))
	b.Service = patch.New(b.db, b.home, time.Now)
	return b
}

func (b bench) freeze(dir string) corpus.Snapshot {
	s, err := repo.Freeze(b.t.Context(), repo.Source{Dir: dir, Home: b.home})
	testkit.Must(b.t, err)
	return s
}

func (b bench) keep(from, to corpus.GitID) corpus.Patch {
	p, content, err := patch.Between(b.t.Context(), b.Dir, from, to, string(to), corpus.Tests{Command: "make check && sh ci/sum.sh"})
	testkit.Must(b.t, err)
	testkit.Must(b.t, b.db.Update(func(tx *store.Tx) error { return patch.Keep(tx, patch.Kept{Patch: p, Repository: b.Dir}, content) }))
	return p
}

// made keeps what is done in another working tree as a patch.
func (b bench) made(work func(gittest.Repo)) corpus.Patch {
	other := b.At(b.t.TempDir())
	b.Git("worktree", "add", "--quiet", "--detach", other.Dir)
	from := b.freeze(other.Dir).Tree
	work(other)
	return b.keep(from, b.freeze(other.Dir).Tree)
}

// state returns every file's mode and content, and every folder.
func (b bench) state() files {
	all := files{}
	testkit.Must(b.t, filepath.WalkDir(b.Dir, func(path string, entry fs.DirEntry, err error) error {
		if entry.Name() == ".git" {
			return fs.SkipDir
		}
		if info, _ := entry.Info(); path != b.Dir {
			content, _ := os.ReadFile(path) // a folder has none
			all[path[len(b.Dir)+1:]] = info.Mode().String()[:4] + " " + string(content)
		}
		return err
	}))
	return all
}

const ten = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n"

func TestApplyKeepsModesLineEndsAndBinariesAndUndoGivesAllBack(t *testing.T) {
	b := newBench(t, files{"run": "a\n", "logo": "\x00\x01", "old/gone": "x\n", "dos": ten, "both": ten, ".gitattributes": "dos text\n"})
	p := b.made(func(r gittest.Repo) {
		r.Write(files{"logo": "\x00\xff\x02", "new dir/ü": "made", "dos": strings.Replace(ten, "9", "nine", 1), "both": strings.Replace(ten, "9", "nine", 1)})
		r.Remove("old")
		testkit.Must(t, os.Chmod(r.Path("run"), 0o755))
	})
	dos := strings.ReplaceAll(ten, "\n", "\r\n")
	b.Write(files{"dos": dos, "both": "0\n" + ten, "mine": "uncommitted"})
	before := b.state()
	done, err := b.Apply(t.Context(), string(p.ID), false)
	testkit.Must(t, err)
	want := maps.Clone(before)
	delete(want, "old")
	delete(want, "old/gone")
	maps.Copy(want, files{
		"run": "-rwx a\n", "logo": "-rw- \x00\xff\x02", "new dir": "drwx ", "new dir/ü": "-rw- made",
		"dos": "-rw- " + strings.Replace(dos, "9", "nine", 1), "both": "-rw- 0\n" + strings.Replace(ten, "9", "nine", 1),
	})
	info, _ := os.Stat(b.Path("logo"))
	if got := b.state(); !maps.Equal(got, want) || !slices.Equal(done.Merged, []string{"both"}) || info.Mode().Perm() != 0o600 {
		t.Fatalf("got  %q\nwant %q\nmerged %q, mode %v", got, want, done.Merged, info.Mode())
	}
	if again, err := b.Apply(t.Context(), string(p.ID), false); err != nil || len(again.Changed) > 0 {
		t.Errorf("applied again: %q, %v", again.Changed, err)
	}
	_, err = b.Apply(t.Context(), string(p.ID), true)
	if got := b.state(); err != nil || !maps.Equal(got, before) {
		t.Errorf("after undo: %v\ngot  %q\nwant %q", err, got, before)
	}
}

func TestOneConflictChangesNothing(t *testing.T) {
	b := newBench(t, files{"a": "a\n", "text": ten, "logo": "\x00\x01", "gone": "x\n", "dir/file": "x\n"})
	p := b.made(func(r gittest.Repo) {
		r.Write(files{"a": "changed\n", "text": strings.Replace(ten, "9", "nine", 1), "logo": "\x00\x02", "new": "theirs\n", "dir/file": "y\n"})
		r.Remove("gone")
	})
	outside := b.At(t.TempDir())
	outside.Write(files{"file": "x\n"})
	for name, meanwhile := range map[string]func(){
		"the same line":        func() { b.Write(files{"text": strings.Replace(ten, "9", "neun", 1)}) },
		"a binary":             func() { b.Write(files{"logo": "\x00\x03"}) },
		"a file that it makes": func() { b.Write(files{"new": "mine\n"}) },
		"one that it deletes":  func() { b.Write(files{"gone": "x\nmine\n"}) },
		"one that it changes":  func() { b.Remove("text") },
		"a link on the way":    func() { b.Remove("dir"); b.Link("dir", outside.Dir) },
	} {
		meanwhile()
		before := b.state()
		if _, err := b.Apply(t.Context(), string(p.ID), false); !errors.Is(err, patch.ErrConflict) || !maps.Equal(b.state(), before) {
			t.Errorf("%s: %v, leaving %q", name, err, b.state())
		}
		b.Git("clean", "--quiet", "--force")
		b.Git("checkout", "--quiet", ".")
	}
	linked := b.made(func(r gittest.Repo) { r.Link("keys", "../../.ssh") })
	if _, err := b.Apply(t.Context(), string(linked.ID), false); !errors.Is(err, repo.ErrUnwritable) {
		t.Errorf("a link: %v", err)
	}
}

func TestAnEditKeepsHowAFileIsSaved(t *testing.T) {
	saved := func(word string) files {
		return files{
			"crlf": "a\r\n" + word + "\r\nc\r\n", "bom": "\ufeffa\n" + word + "\nc", "latin": "a\n" + word + "\nc\xf6\n",
			"utf16": "\xff\xfea\x00\r\x00\n\x00" + word + "\x00\r\x00\n\x00c\x00",
		}
	}
	b := newBench(t, saved("b"))
	from := b.freeze(b.Dir)
	s := from
	for name := range saved("") {
		f, err := repo.Open(t.Context(), s)
		testkit.Must(t, err)
		arguments, _ := json.Marshal(map[string]string{"path": name, "old": "a\nb\n", "new": "a\nX\n"})
		var out repo.Result
		testkit.Must(t, repo.Edits[0].Run(t.Context(), f, arguments, &out))
		s.Tree = out.Tree
	}
	_, err := b.Apply(t.Context(), string(b.keep(from.Tree, s.Tree).ID), false)
	testkit.Must(t, err)
	for name, want := range saved("X") {
		if got := b.state()[name]; got != "-rw- "+want {
			t.Errorf("%s is %q, not %q", name, got, want)
		}
	}
}

func TestWhatCouldEaseTheTestsIsMarked(t *testing.T) {
	b := newBench(t, files{"a_test.go": "x", "tests/data": "x", "src/App.spec.ts": "x", "FooTest.java": "x", "Makefile": "x", "latest.go": "x", "contest/a.go": "x"})
	p := b.made(func(r gittest.Repo) {
		r.Remove("a_test.go")
		for _, name := range []string{"tests/data", "src/App.spec.ts", "FooTest.java", "Makefile", "latest.go", "contest/a.go", "conftest.py", "b_test.go", "ci/sum.sh", "src/sum.sh", "sub/go.mod", ".npmrc"} {
			r.Write(files{name: "y"})
		}
	})
	if want := []string{".npmrc", "FooTest.java", "Makefile", "a_test.go", "ci/sum.sh", "conftest.py", "src/App.spec.ts", "sub/go.mod", "tests/data"}; !slices.Equal(p.ChangesTests, want) {
		t.Errorf("got %q, want %q", p.ChangesTests, want)
	}
}

func TestARunIsStoppedAtEachLimit(t *testing.T) {
	b := newBench(t, files{"a": "x"})
	if err := (sandbox.Policy{Home: b.home}).Check(); err != nil {
		testkit.Missing(t, "a sandbox: "+err.Error())
	}
	for why, tests := range map[string]corpus.Tests{
		"stopped after": {Command: "sleep 1000", TimeoutMS: 50},
		"of memory":     {Command: `x=$(head -c 40000000 /dev/zero | tr '\0' x); sleep 1000`, MemoryMB: 16},
		"of disk":       {Command: "for i in $(seq 4000); do head -c 500000 /dev/zero > /tmp/$i; sleep 0.01; done", DiskMB: 1},
		"wrote more":    {Command: "yes"},
	} {
		tests.Env = []string{"PATH=/usr/bin:/bin"}
		run, err := b.Try(testkit.Context(t), patch.Bench{Snapshot: b.freeze(b.Dir), Tests: tests}, nil)
		if err != nil || run.Result == corpus.TestsPassed || !strings.Contains(run.Why, why) || len(run.Output) > 16<<10 {
			t.Errorf("%s: %v, %s, %.200q", tests.Command, err, run, run.Output)
		}
	}
	enough := make(chan time.Duration, 1)
	enough <- time.Millisecond
	run, err := b.Try(testkit.Context(t), patch.Bench{Snapshot: b.freeze(b.Dir), Tests: corpus.Tests{Command: "/bin/sleep 1000", TimeoutMS: 1e6}, Enough: enough}, nil)
	if left, _ := filepath.Glob(b.home.Scratch() + "/[tr]*"); err != nil || run.Result != corpus.TestsTimedOut || len(left) > 0 {
		t.Errorf("once another has passed: %v, %s, leaving %q", err, run, left)
	}
}

func TestUndoLeavesWhatTheOwnerHadDoneAlready(t *testing.T) {
	b := newBench(t, files{"a": "a\n", "b": "b\n"})
	p := b.made(func(r gittest.Repo) { r.Write(files{"a": "A\n", "b": "B\n"}) })
	b.Write(files{"a": "A\n"})
	before := b.state()
	for _, undo := range []bool{false, true} {
		if done, err := b.Apply(t.Context(), string(p.ID), undo); err != nil || !slices.Equal(done.Changed, []string{"b"}) {
			t.Fatalf("%q, %v", done.Changed, err)
		}
	}
	if !maps.Equal(b.state(), before) {
		t.Errorf("%q", b.state())
	}
}

func TestAProjectsPackagesLeadToThePatchedCode(t *testing.T) {
	b := newBench(t, files{"lib/index": "original\n", ".gitignore": "node_modules/\nenv/\n"})
	p := b.made(func(r gittest.Repo) { r.Write(files{"lib/index": "patched\n"}) })
	_, content, err := b.Open(string(p.ID))
	testkit.Must(t, err)
	b.Write(files{"node_modules/@s/dep/index": "dependency\n", "node_modules/.cache/bundle": "HIDDEN", "env/pyvenv.cfg": "venv\n", "env/pip.conf": "HIDDEN"})
	b.Link("node_modules/@s/lib", "../../lib")
	for _, unconfined := range []bool{true, false} {
		tests := corpus.Tests{Command: "cat node_modules/@s/*/index env/pyvenv.cfg; cat node_modules/.cache/bundle", Unconfined: unconfined, Env: []string{"PATH=/usr/bin:/bin"}}
		if !unconfined {
			if err := (sandbox.Policy{Home: b.home}).Check(); err != nil {
				testkit.Missing(t, "a sandbox: "+err.Error())
			}
			tests.Command += " env/pip.conf"
		}
		tests.Command += "; mkdir node_modules/.vite-temp"
		run, err := b.Try(testkit.Context(t), patch.Bench{Snapshot: b.freeze(b.Dir), Tests: tests}, content.Versions)
		if _, missing := os.Stat(b.Path("node_modules/.vite-temp")); err != nil || missing == nil || run.Result != corpus.TestsPassed ||
			!strings.HasPrefix(run.Output, "dependency\npatched\nvenv\n") || strings.Contains(run.Output, "HIDDEN") {
			t.Errorf("unconfined %v: %v, %s: %s", unconfined, err, run, run.Output)
		}
	}
}
