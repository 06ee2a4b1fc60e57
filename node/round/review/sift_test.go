package review_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/internal/home"
	"moot/internal/store"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/round/repo"
	"moot/node/round/review"
)

// A desk is a requester's repository and store, with a panel of one.
type desk struct {
	gittest.Repo
	t  *testing.T
	db *store.DB
}

const (
	guarded   = "def ratio(a, b):\n    if b == 0:\n        return 0\n    return a / b\n"
	unguarded = "def ratio(a, b):\n    return a / b\n"
)

func newDesk(t *testing.T, files gittest.Files) desk {
	t.Parallel()
	return desk{gittest.New(t, files), t, testkit.Store(t)}
}

func (d desk) locator() (*review.Locator, corpus.Snapshot) {
	d.t.Helper()
	ctx, h := testkit.Context(d.t), home.Home(d.t.TempDir())
	testkit.Must(d.t, os.Mkdir(h.Scratch(), 0o700))
	s, err := repo.Freeze(ctx, repo.Source{Dir: d.Dir, Scope: &repo.Scope{Range: "HEAD"}, Home: h})
	testkit.Must(d.t, err)
	change, err := repo.ChangeOf(ctx, s, h.Scratch())
	testkit.Must(d.t, err)
	files, err := repo.Open(ctx, s)
	testkit.Must(d.t, err)
	return review.NewLocator(files, change), s
}

// review sifts and remembers a reviewer's claims, and requires what becomes of them and of earlier ones.
func (d desk) review(want string, claims ...finding.Claim) []finding.Finding {
	d.t.Helper()
	l, s := d.locator()
	r := &corpus.Round{Panel: []corpus.Seat{{Speaker: corpus.Speaker{Provider: "bo", Agent: "critic"}}}, Terms: corpus.Terms{Snapshot: &s}}
	known, err := store.Read(d.db, func(tx *store.Tx) ([]review.Known, error) { return review.KnownIn(tx, s) })
	testkit.Must(d.t, err)
	sifted, err := review.Sift(testkit.Context(d.t), l, r.Panel, map[string]finding.Report{"bo/critic": {Claims: claims}}, known)
	testkit.Must(d.t, err)
	r.Review = &corpus.Review{Findings: sifted.Findings, Fixed: sifted.Fixed}
	testkit.Must(d.t, d.db.Update(func(tx *store.Tx) error { return review.Remember(tx, r) }))
	var got []string
	for _, f := range sifted.Findings {
		got = append(got, fmt.Sprintf("%s %s%s", f.Title, f.Status, map[bool]string{true: " again"}[f.Again && f.Status.Stands()]))
	}
	for _, f := range sifted.Fixed {
		got = append(got, f.Title+" fixed")
	}
	for _, f := range sifted.Unraised {
		got = append(got, f.Title+" unraised")
	}
	if strings.Join(got, ", ") != want {
		d.t.Errorf("got %q, want %q", got, want)
	}
	return sifted.Findings
}

func (d desk) decide(id finding.ID, v review.Verdict) error {
	return d.db.Update(func(tx *store.Tx) error {
		_, err := review.Decide(tx, string(id), review.Decision{Verdict: v})
		return err
	})
}

func TestWhereAClaimStandsInAChange(t *testing.T) {
	rows := strings.Repeat("pass\n", 20)
	d := newDesk(t, gittest.Files{
		"src/calc.py": guarded, "old.py": rows + "renamed()\n", "gone.py": "one()\ntwo()\n", "edited.py": "total = sum(rows)\n", "caller.py": "ratio(1, 0)\n", ".env": "KEY=value\n",
		"twice.py": "unlock()\n" + rows + "unlock()\nend()\n",
	})
	d.Remove("old.py", "gone.py")
	d.Write(gittest.Files{"src/calc.py": unguarded, "new.py": rows + "renamed()\n", "edited.py": "one()\ntwo()\ntotal = sum(rows) + 1\n", "twice.py": "unlock()\n" + rows + "end()\n"})
	l, _ := d.locator()
	for _, c := range []struct {
		file, quote string
		line        int
		want        string
	}{
		{"b/src/calc.py", "return a / b", 40, "src/calc.py:2"},
		{"calc.py", "return a / b", 2, "src/calc.py:2"},
		{"/home/user/src/calc.py", "return a / b", 2, "src/calc.py:2"},
		{"/home/user/mysrc/calc.py", "return a / b", 2, ""},
		{"src/calc.py", "-    if b == 0:", 2, "src/calc.py:2 removed"},
		{"old.py", "renamed()", 1, "new.py:21"},
		{"gone.py", "two()", 1, "gone.py:2 removed"},
		{"edited.py", "total = sum(rows)", 1, "edited.py:3"},
		{"twice.py", "unlock()", 22, "twice.py:22 removed"},
		{"twice.py", "unlock()", 2, "twice.py:1"},
		{"caller.py", "ratio(1, 0)", 1, "caller.py:1"},
		{"caller.py", "return a / b", 1, ""},
		{".env", "KEY=value", 1, ""},
		{"", "return a / b", 1, ""},
	} {
		place, err := l.Anchor(testkit.Context(t), c.file, c.quote, c.line)
		got := ""
		if testkit.Must(t, err); place != nil {
			got = fmt.Sprintf("%s:%d%s", place.File, place.Line, map[bool]string{true: " removed"}[place.Removed])
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}

	// A refutation takes a quotation that stands.
	verdicts := []finding.Verdict{
		{Number: 1, Refuted: true, File: "caller.py", Quote: "ratio(1, 0)"}, {Number: 2, Refuted: true, Quote: "def ratio"}, {Number: 3},
		{Number: 4, Refuted: true}, {Number: 5, Refuted: true, Quote: "assert b"}, {Number: 6, Refuted: true, Quote: "if b == 0:"},
	}
	var disputed []*finding.Finding
	for range len(verdicts) + 1 {
		disputed = append(disputed, &finding.Finding{Place: finding.Place{File: "src/calc.py"}, Status: finding.Unchecked, Check: &finding.Check{By: "cy/critic"}})
	}
	testkit.Must(t, review.Judge(testkit.Context(t), l, disputed, finding.Report{Verdicts: verdicts}))
	for i, want := range slices.Concat([]finding.Status{finding.Refuted, finding.Refuted, finding.Confirmed}, slices.Repeat([]finding.Status{finding.Unchecked}, 4)) {
		if f := disputed[i]; f.Status != want || (f.Check == nil) != (i == len(verdicts)) {
			t.Errorf("finding %d: %+v", i+1, f)
		}
	}
}

func TestADismissalDoesNotCoverAGraverFaultOnItsLine(t *testing.T) {
	d := newDesk(t, gittest.Files{"calc.py": guarded})
	d.Write(gittest.Files{"calc.py": unguarded})
	style := finding.Claim{File: "calc.py", Quote: "return a / b", Severity: finding.Low, Title: "Terse names"}
	id := d.review("Terse names unchecked", style)[0].ID
	for _, typed := range []finding.ID{"", "zz"} {
		if err := d.decide(typed, review.Dismissed); !errors.Is(err, review.ErrUnknown) {
			t.Errorf("%q: %v", typed, err)
		}
	}
	testkit.Must(t, d.decide(finding.ID(" "+strings.ToUpper(string(id[:5]))), review.Dismissed))

	style.Title = "Unclear"
	d.review("Unclear dismissed", style)
	grave := finding.Claim{File: "calc.py", Quote: "return a / b", Severity: finding.High, Title: "Division by zero"}
	if d.review("Division by zero unchecked", grave)[0].ID == id {
		t.Error("two findings have one id")
	}
	d.review("Division by zero unchecked again, Unclear dismissed", grave, style)
}

func TestFixedIsSaidOnlyOfWhatIsSeenToHaveChanged(t *testing.T) {
	d := newDesk(t, gittest.Files{"calc.py": guarded, "conf.py": "\n", "tool.py": "\n"})
	d.Write(gittest.Files{"calc.py": unguarded, "conf.py": "debug = True\n", "tool.py": "eval(line)\n"})
	d.review("guard unchecked, debug unchecked, eval unchecked", finding.Claim{File: "calc.py", Quote: "if b == 0:", Title: "guard"},
		finding.Claim{File: "conf.py", Quote: "debug = True", Title: "debug"}, finding.Claim{File: "tool.py", Quote: "eval(line)", Title: "eval"})

	// The next change starts after the removal, and one file can no longer be read.
	d.Commit("Commit it as it is", nil)
	d.Write(gittest.Files{"conf.py": "debug = True\nkey = 'ghp_" + "x7Kq2Lm9Zr4Tb8Wn1Vc6Yd3Hs5Jf0PgAeU2i'\n", "tool.py": "eval(line)\n\n\n\n\ndone()\n"})
	d.review("eval unraised")

	d.Git("switch", "--quiet", "--create", "other")
	d.Remove("tool.py")
	d.review("")
	d.Git("switch", "--quiet", "main")
	d.review("eval fixed")
	d.Write(gittest.Files{"calc.py": guarded})
	d.review("guard fixed")
}
