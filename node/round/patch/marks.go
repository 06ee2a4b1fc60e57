package patch

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"moot/node/corpus"
	"moot/node/round/repo"
)

// What the common tools take for tests, and for their settings.
var (
	testFile = regexp.MustCompile(`(?i)(?:^|/)(?:tests?|testdata|[^/]*testcases|__tests__|__snapshots__|specs?|e2e|fixtures)/|` +
		`(?:^|/)tests?(?:[_.-][^/]*)?$|[_.-](?:tests?|spec)\.\w+$|(?-i:Tests?)\.\w+$`)
	testSettings = regexp.MustCompile(`^(?:conftest\.py|\.?pytest(?:\.\w+)?|unittest\.py|tox\.ini|(?:site|user)customize\.py|\.npmrc|\.yarnrc.*|go\.work|(?:jest|vite|vitest|playwright)\.config\.\w+|\.mocharc.*|phpunit\.xml.*|\.rspec)$`)
	checker      = regexp.MustCompile(`(?i)test|check|verify|^(?:run|ci)\b|\.(?:ba)?sh$`)
)

// runners are the files in which a program finds what to run.
var runners = map[string][]string{
	"make": {"Makefile", "GNUmakefile", "makefile"}, "just": {"justfile"},
	"npm": {"package.json"}, "pnpm": {"package.json"}, "yarn": {"package.json"},
	"pytest": {"pyproject.toml", "setup.cfg"},
}

// setsTests reports whether a file says which tests a command runs, or how.
func setsTests(name string, t corpus.Tests) bool {
	base := path.Base(name)
	for _, word := range strings.FieldsFunc(t.Command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) }) {
		if slices.Contains(runners[path.Base(word)], base) || path.Join(t.Dir, word) == name && (path.Ext(base) == "" || checker.MatchString(base)) {
			return true
		}
	}
	return testSettings.MatchString(base)
}

// easesTests reports whether a version could. To add a test does not, while a new module takes its folder out of Go's.
func easesTests(v repo.Version, t corpus.Tests) bool {
	return v.Old.Mode != "" && testFile.MatchString(v.Path) || setsTests(v.Path, t) || v.Old.Mode == "" && path.Base(v.Path) == "go.mod"
}

func touchesTests(v repo.Version, t corpus.Tests) bool {
	return testFile.MatchString(v.Path) || easesTests(v, t)
}
