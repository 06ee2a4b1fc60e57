package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/round"
)

// Size says how much a patch changes.
func Size(p corpus.Patch) string {
	if p.ID == "" {
		return ""
	}
	return fmt.Sprintf("%s, +%d -%d", english.Plural(len(p.Files), "file", ""), p.Added, p.Removed)
}

// Marks says what there is to know of a patch beside its result.
func Marks(p corpus.Patch, applied bool) string {
	var marks []string
	if len(p.ChangesTests) > 0 {
		marks = append(marks, "changes tests: "+text.Line(strings.Join(p.ChangesTests, ", "), 120))
	}
	if p.Result == corpus.TestsPassed && !p.Sound() {
		marks = append(marks, "does not pass the tests as they were")
	}
	if p.Unfinished {
		marks = append(marks, "unfinished")
	}
	if applied {
		marks = append(marks, "applied")
	}
	return strings.Join(marks, "; ")
}

// Choice says in a sentence how a fix ended.
func Choice(f *round.FixView) string {
	switch {
	case f.Chosen != "":
		return fmt.Sprintf("Patch %s, by %s, is chosen.", f.Chosen, f.Patches[0].Agent)
	case slices.ContainsFunc(f.Patches, func(p round.PatchView) bool { return p.Result == corpus.TestsPassed }):
		return "No patch passes the tests as they were, so none is chosen."
	}
	return "No patch passes the tests, so none is chosen."
}

// FixCaveats says why a fix's results may mean less than they seem to.
func FixCaveats(f *round.FixView) (caveats []string) {
	if f.Baseline != nil && f.Baseline.Result == corpus.TestsPassed {
		caveats = append(caveats, "The tests passed before any change, so they show only that a patch breaks none of them.")
	}
	if len(f.Withheld) > 0 {
		caveats = append(caveats, "The tests ran without what looks like a secret: "+text.Line(strings.Join(f.Withheld, ", "), 400)+". --allow-secret with a path lets them, and the panel, have it.")
	}
	return caveats
}
