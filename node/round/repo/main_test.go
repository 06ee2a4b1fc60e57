package repo_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/internal/home"
	"moot/node/corpus"
	"moot/node/round/repo"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type files = gittest.Files

// token looks like a secret. It is in two parts so that this file does not.
const token = "ghp_" + "x7Kq2Lm9Zr4Tb8Wn1Vc6Yd3Hs5Jf0PgAeU2i"

func homeAt(t *testing.T, dir string) home.Home {
	t.Helper()
	h := home.Home(dir)
	testkit.Must(t, os.MkdirAll(h.Scratch(), 0o700))
	return h
}

func freeze(t *testing.T, from repo.Source) (corpus.Snapshot, error) {
	t.Helper()
	if from.Home == "" {
		from.Home = homeAt(t, t.TempDir())
	}
	return repo.Freeze(testkit.Context(t), from)
}

// A review is a change as a round would get it.
type review struct {
	repo.Change
	snapshot corpus.Snapshot
}

func tryReview(t *testing.T, from repo.Source) (v review, err error) {
	t.Helper()
	if v.snapshot, err = freeze(t, from); err != nil {
		return v, err
	}
	if v.Change, err = repo.ChangeOf(testkit.Context(t), v.snapshot, t.TempDir()); err != nil {
		return v, err
	}
	return v, v.CheckAny(testkit.Context(t), v.snapshot)
}

func reviewOf(t *testing.T, r gittest.Repo, scope repo.Scope) review {
	t.Helper()
	v, err := tryReview(t, repo.Source{Dir: r.Dir, Scope: &scope})
	testkit.Must(t, err)
	return v
}

// changed returns a line for each file, with the lines that it gains and loses.
func (v review) changed() (all []string) {
	for _, f := range v.Files {
		words := []string{f.Status, f.From, f.Path, f.Note}
		for _, h := range f.Hunks {
			words = append(words, slices.DeleteFunc(slices.Clone(h.Lines), func(line string) bool { return line[0] == ' ' })...)
		}
		all = append(all, strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
	}
	return all
}

// leftOut returns a line for each omission, with ! before those that close a gate.
func (v review) leftOut() (all []string) {
	for _, out := range slices.Concat(v.snapshot.LeftOut, v.LeftOut) {
		all = append(all, map[bool]string{true: "!"}[out.Unreviewed]+out.String())
	}
	slices.Sort(all)
	return all
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func refused(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

// A panelist uses the tools.
type panelist struct {
	t     *testing.T
	files *repo.Files
	most  int
}

func panelistOf(t *testing.T, from repo.Source) panelist {
	t.Helper()
	s, err := freeze(t, from)
	testkit.Must(t, err)
	f, err := repo.Open(testkit.Context(t), s)
	testkit.Must(t, err)
	return panelist{t, f, repo.MaxResult}
}

type arguments struct {
	Path    string `json:"path,omitzero"`
	Pattern string `json:"pattern,omitzero"`
	Line    int    `json:"line,omitzero"`
}

func (p panelist) try(tool string, in arguments) (*repo.Result, error) {
	raw, err := json.Marshal(in)
	testkit.Must(p.t, err)
	out := &repo.Result{Most: p.most}
	return out, repo.Tools[slices.IndexFunc(repo.Tools, func(t repo.Tool) bool { return t.Name == tool })].Run(testkit.Context(p.t), p.files, raw, out)
}

func (p panelist) use(tool string, in arguments) []string {
	p.t.Helper()
	out, err := p.try(tool, in)
	if err != nil {
		p.t.Errorf("%s %+v: %v", tool, in, err)
	}
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

func (p panelist) list(path string) []string { return p.use("ListFiles", arguments{Path: path}) }
func (p panelist) read(path string) []string { return p.use("ReadFile", arguments{Path: path}) }
func (p panelist) search(pattern string) []string {
	return p.use("SearchFiles", arguments{Pattern: pattern})
}

func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format+"\n", i+1)
	}
	return b.String()
}
