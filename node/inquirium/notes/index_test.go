package notes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
)

func unwatched(string) {}

// indexed brings x up to date, and returns its passages.
func indexed(t testing.TB, x *index) (passages []*passage) {
	t.Helper()
	testkit.Must(t, x.refresh(t.Context(), unwatched))
	for _, s := range x.slots {
		if s.passage != nil {
			passages = append(passages, s.passage)
		}
	}
	return passages
}

func TestOnlyChangedFilesAreReadAgain(t *testing.T) {
	dir := folder(t, map[string]string{"a.md": "kept", "b.md": "old", "c.md": "gone"})
	x := newIndex(dir)
	before := indexed(t, x)
	testkit.Must(t, errors.Join(os.WriteFile(filepath.Join(dir, "b.md"), []byte("newer"), 0o600), os.Remove(filepath.Join(dir, "c.md"))))
	if after := indexed(t, x); len(after) != 2 || after[0] != before[0] || after[1].text != "newer" {
		t.Errorf("got %v", after)
	}
	if lex := newLexicon(); !x.has(lex, "kept") || !x.has(lex, "newer") || x.has(lex, "old") || x.has(lex, "gone") {
		t.Error("the postings are not those of the folder")
	}
	testkit.Must(t, os.RemoveAll(dir))
	if err := x.refresh(t.Context(), unwatched); !errors.Is(err, inquirium.Misconfigured.Refusal()) {
		t.Errorf("without the folder: %v", err)
	}
}

func TestIndexingReportsProgressAndSurvivesAnInterruption(t *testing.T) {
	files := map[string]string{}
	for i := range 3 {
		files[fmt.Sprint(i, ".md")] = "Otters.\n" + strings.Repeat(" ", maxFileBytes-10)
	}
	x := newIndex(folder(t, files))
	var lines []string
	ctx, cancel := context.WithCancel(t.Context())
	err := x.refresh(ctx, func(line string) {
		lines = append(lines, line)
		cancel()
	})
	if !errors.Is(err, context.Canceled) || len(x.files) != 1 {
		t.Fatalf("got %v, with %d files kept", err, len(x.files))
	}
	testkit.Must(t, x.refresh(t.Context(), func(line string) { lines = append(lines, line) }))
	expect(t, strings.Join(lines, "\n"), "indexing notes: 0%, 0 of 3 files") // what was left is too little to report
	if x.live != 3 {
		t.Errorf("%d passages", x.live)
	}
}

// exhaustive is search without an index: it scores and sorts every passage.
func exhaustive(question []term, passages []*passage) (kept []hit) {
	matches, seen := newQuery(question).scan(passages)
	scale := seen.scale()
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score(scale), a.score(scale)) })
	for _, m := range matches {
		h := hit{m.passage, m.score(scale)}
		if len(kept) == maxRelevant || len(kept) > 0 && h.score < minRelative*kept[0].score {
			break
		}
		if scale.suffices(m.held) && !slices.ContainsFunc(kept, func(k hit) bool { return k.text == h.text }) {
			kept = append(kept, h)
		}
	}
	return kept
}

func TestTheIndexRanksAsAScanDoesWhileFilesComeAndGo(t *testing.T) {
	w, dir, lex := newWriter(12), t.TempDir(), newLexicon()
	x, files, found := newIndex(dir), map[string]string{}, 0
	for step := range 60 {
		name := w.vocabulary[w.IntN(6)] + ".md"
		if _, there := files[name]; there && w.IntN(3) == 0 {
			delete(files, name)
			testkit.Must(t, os.Remove(filepath.Join(dir, name)))
		} else {
			// Every file has one passage in common, and every version its own size.
			content := w.page(600) + "\n# " + w.vocabulary[0] + "\n\n" + strings.Join(w.vocabulary[:3], " ") + ".\n"
			files[name] = content + strings.Repeat("\n", 4000+step-len(content))
			testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(files[name]), 0o600))
		}
		if live := len(indexed(t, x)); len(x.slots) > 2*live {
			t.Fatalf("%d slots for %d passages", len(x.slots), live)
		}
		var all []*passage
		for _, name := range slices.Sorted(maps.Keys(files)) {
			all = append(all, lex.split(name, files[name])...)
		}
		brought := lex.split("stdin", w.page(100))
		for range 5 {
			question := lex.terms(w.phrase(1 + w.IntN(8)))
			got, want := x.search(newQuery(question), brought), exhaustive(question, append(all, brought...))
			if !slices.EqualFunc(got, want, func(a, b hit) bool { return a.quote() == b.quote() && math.Abs(a.score-b.score) < 1e-9 }) {
				t.Fatalf("step %d: got\n%s\nwant\n%s", step, answer(got), answer(want))
			}
			found += len(got)
		}
	}
	if found == 0 {
		t.Error("no question found anything")
	}
}
