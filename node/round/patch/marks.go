package patch

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"moot/node/round/repo"
)

// What the common tools take for tests, and for their settings.
var (
	testFile = regexp.MustCompile(`(?i)(?:^|/)(?:tests?|testdata|[^/]*testcases|__tests__|__snapshots__|specs?|e2e|fixtures)/|` +
		`(?:^|/)tests?(?:[_.-][^/]*)?$|[_.-](?:tests?|spec)\.\w+$|(?-i:Tests?)\.\w+$`)
	testSettings = regexp.MustCompile(`^(?:conftest\.py|\.?pytest(?:\.\w+)?|unittest\.py|tox\.ini|(?:site|user)customize\.py|(?:jest|vitest|playwright)\.config\.\w+|\.mocharc.*|phpunit\.xml.*|\.rspec)$`)
	checker      = regexp.MustCompile(`(?i)test|check|verify|\.(?:ba)?sh$`)
)

// runners are the files in which a program finds what to run.
var runners = map[string][]string{
	"make": {"Makefile", "GNUmakefile", "makefile"}, "just": {"justfile"},
	"npm": {"package.json"}, "pnpm": {"package.json"}, "yarn": {"package.json"},
	"pytest": {"pyproject.toml", "setup.cfg"},
}

// setsTests reports whether a file says which tests a command runs, or how.
func setsTests(name, command string) bool {
	base := path.Base(name)
	for i, word := range strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) }) {
		if word = path.Base(word); slices.Contains(runners[word], base) || word == base && (i == 0 || checker.MatchString(base)) {
			return true
		}
	}
	return testSettings.MatchString(base)
}

func isTest(name, command string) bool { return testFile.MatchString(name) || setsTests(name, command) }

// easesTests reports whether a version could. To add a test does not.
func easesTests(v repo.Version, command string) bool {
	return v.Old.Mode != "" && testFile.MatchString(v.Path) || setsTests(v.Path, command)
}
