package repo_test

import (
	"fmt"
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

func TestWhatIsNotServedIsNeitherListedNorReadNorFound(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{".gitignore": "*.log\nbuild/\n", "src/a.go": "WORD\n", "deploy/id_rsa": "WORD\n", "conf/prod.py": "WORD\nkey = '" + token + "'\n", "vendor/k.py": "WORD = '" + token + "'\n"})
	outside := r.At(t.TempDir())
	outside.Write(files{"private": "WORD\n"})
	r.Link("tracked-link", outside.Path("private"))
	r.Commit("Add a link", nil)
	r.Link("link", outside.Path("private"))
	r.Link("linked", outside.Dir)
	r.Git("init", "--quiet", "--template=", "nested")
	r.Write(files{
		"debug.log": "WORD\n", "build/out": "WORD\n", ".git/info/exclude": "mine\n", "mine": "WORD\n", ".git/note": "WORD\n", ".env": "WORD\n",
		"new.py": "WORD = '" + token + "'\n", "nested/file": "WORD\n",
	})
	p := panelistOf(t, repo.Source{Dir: r.Dir})
	same(t, p.list(""), ".gitignore", "src/a.go")
	same(t, p.search("WORD"), "src/a.go:1: WORD")
	same(t, p.search("ghp_|private"), "[no line matches]")
	_, unknown := p.try("ReadFile", arguments{Path: "no-such"})
	for _, path := range []string{
		"debug.log", "build/out", "build", "mine", ".git/note", ".git", ".env", "new.py", "deploy/id_rsa", "conf/prod.py", "vendor/k.py", "nested/file", "tracked-link", "link", "linked/private",
		"..", "../" + outside.Dir[strings.LastIndex(outside.Dir, "/")+1:] + "/private", "src/../../x", outside.Path("private"), r.Path("src/a.go"), "HEAD:deploy/id_rsa", ":(glob)**", "*",
	} {
		if out, err := p.try("ReadFile", arguments{Path: path}); err == nil || err.Error() != unknown.Error() {
			t.Errorf("reading %s gives %q and %v", path, out, err)
		}
		for tool, in := range map[string]arguments{"ListFiles": {Path: path}, "SearchFiles": {Path: path, Pattern: "WORD"}} {
			if out, err := p.try(tool, in); err == nil {
				t.Errorf("%s in %s gives %q", tool, path, out)
			}
		}
	}
	same(t, panelistOf(t, repo.Source{Dir: r.Dir, Allowed: []string{".env"}}).read(".env"), "1\tWORD")
}

func TestAPathIsTakenAsAModelWritesIt(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{"src/größe ü.go": "one\n", "two\nlines": "two\n", "b/x": "in b\n", "x": "at the top\n", "logo.png": "\x89PNG\r\n\x1a\n\x00one"})
	p := panelistOf(t, repo.Source{Dir: r.Dir})
	same(t, p.list("."), "b/x", "logo.png", "src/größe ü.go", `"two\nlines"`, "x")
	for _, path := range []string{"src/größe ü.go", "./src/größe ü.go", "/src/größe ü.go", "b/src/größe ü.go", "src/gro\u0308ße u\u0308.go", `"src/gr\303\266\303\237e \303\274.go"`} {
		same(t, p.read(path), "1\tone")
	}
	same(t, p.read(`"two\nlines"`), "1\ttwo")
	same(t, p.read("b/x"), "1\tin b")
	same(t, p.search("one|two"), "src/größe ü.go:1: one", `"two\nlines":1: two`)
	if _, err := p.try("ReadFile", arguments{Path: "logo.png"}); err == nil || !strings.Contains(err.Error(), "binary") {
		t.Errorf("got %v", err)
	}
}

func TestPatterns(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, files{".gitattributes": "* -diff\n", "a.go": "x := ratio(a, b)\nRATIO = 42\n--flag\nitems[0]\r\nGröße\n", "sub/b.go": "func ratio() {\n"})
	p := panelistOf(t, repo.Source{Dir: r.Dir})
	const call, constant, flag, item, size, declared = "a.go:1: x := ratio(a, b)", "a.go:2: RATIO = 42", "a.go:3: --flag", "a.go:4: items[0]", "a.go:5: Größe", "sub/b.go:1: func ratio() {"
	patterns := map[string][]string{
		"ratio": {call, declared}, "ratio(": {call, declared}, "ratio(a, b)": {call}, "(?i)ratio": {call, constant, declared}, `^func [a-z]+\(`: {declared},
		`\d{2}`: {constant}, `(?:func|:=) +ratio`: {call, declared}, "--flag": {flag}, "items[0]": {item}, "Größe": {size},
	}
	if r.Command("grep", "--quiet", "--perl-regexp", `\w+`).Run() == nil {
		maps.Copy(patterns, map[string][]string{`= [\d]+`: {constant}, `x.*?b\)`: {call}, `(?P<name>RATIO)\s=`: {constant}, `(?i:ratio)\b = 4`: {constant}, `\]$`: {item}})
	}
	for pattern, want := range patterns {
		t.Log(pattern)
		same(t, p.search(pattern), want...)
	}
	same(t, p.use("SearchFiles", arguments{Pattern: "ratio", Path: "sub/"}), declared)
	for _, pattern := range []string{"", "a\nb"} {
		if _, err := p.try("SearchFiles", arguments{Pattern: pattern}); err == nil {
			t.Errorf("%q is taken", pattern)
		}
	}
}

func TestAGitWithoutPerlsDialectStillSearches(t *testing.T) {
	r, bin := gittest.New(t, files{"a.go": "RATIO = 42\nf(x)\n"}), t.TempDir()
	script := "#!/bin/sh\ncase \" $* \" in *' -P '*) echo 'fatal: cannot use Perl-compatible regexes' >&2; exit 128; esac\nexec " + testkit.Program(t, "git") + ` "$@"`
	testkit.Must(t, os.WriteFile(filepath.Join(bin, "git"), []byte(script), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	p := panelistOf(t, repo.Source{Dir: r.Dir})
	same(t, p.search(`(?:RATIO|SHARE) = \d+`), "a.go:1: RATIO = 42")
	same(t, p.search("f(x)"), "a.go:2: f(x)")
}

func TestAResultIsBoundedAndSaysSo(t *testing.T) {
	t.Parallel()
	all := files{"long": numbered("row %d", 500), "wide": strings.Repeat("w", 100_000) + "\nafter\n"}
	for i := range 310 {
		all[fmt.Sprintf("many/%03d", i)] = "word\n"
	}
	p := panelistOf(t, repo.Source{Dir: gittest.New(t, all).Dir})
	same(t, p.list(""), "long", "many/ (310 files)", "wide")
	same(t, p.list("many")[299:], "many/299", "[and 10 more]")
	const more = "[there are more; narrow the pattern or the path]"
	same(t, p.search("row")[99:], "long:100: row 100", more)
	if out, err := p.try("SearchFiles", arguments{Pattern: "word"}); err != nil || len(out.Read.Found) != 30 || !strings.HasSuffix(out.String(), more+"\n") {
		t.Errorf("got %q, %+v and %v", out, out.Read, err)
	}
	if lines := slices.Concat(p.read("wide"), p.search("www|after")); len(lines) != 4 || len(strings.Join(lines, "")) > 3000 {
		t.Errorf("got %d lines of %d bytes", len(lines), len(strings.Join(lines, "")))
	}

	p.most = 20
	same(t, p.read("long"), "1\trow 1", "2\trow 2", "[the file has 500 lines; ReadFile with line 3 gives more]")
	same(t, p.use("ReadFile", arguments{Path: "long", Line: 500}), "500\trow 500")
	same(t, p.use("ReadFile", arguments{Path: "long", Line: 501}), "[the file has 500 lines]")
}
