package repo

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/corpus"
)

// Refusals of what a review is asked to cover.
var (
	ErrNoCommits = refusal.New(refusal.Repository, refusal.Conflict, "no-commits",
		"the repository has no commits, so there is nothing to compare with", "make the first commit, then change something")
	ErrRange = refusal.New(refusal.Repository, refusal.NotFound, "unknown-range",
		"git does not know that range", "give REV or BASE..HEAD, with names that `git log` takes")
	ErrShallow = refusal.New(refusal.Repository, refusal.Conflict, "shallow-clone",
		"this clone is shallow, and lacks the commit that the change starts from", "run `git fetch --unshallow`, and fetch the base branch; in CI, check out with the whole history")
	ErrWithheld = refusal.New(refusal.Repository, refusal.Denied, "change-withheld",
		"the change cannot be shown to a panel", "take a secret out, or let the panel have its file with --allow-secret PATH")
	ErrNoChange = refusal.New(refusal.Repository, refusal.Conflict, "nothing-to-review",
		"there is no change to review", "change something, or name a range, such as HEAD~1..HEAD")
)

// A Scope says which change a review covers. The zero Scope is everything since
// the default branch, uncommitted work included.
type Scope struct {
	Range  string `json:"range,omitzero" maxLength:"1024" doc:"BASE..HEAD for commits alone, or REV for all since it, uncommitted work included. Either starts where the two parted."`
	Staged bool   `json:"staged,omitzero" doc:"Up to the index, and without a range from HEAD."`
	Index  string `json:"index,omitzero" maxLength:"4096" doc:"The index file, where git has named another to a hook."`
	// Unborn takes a repository without commits, all of whose files are then new.
	Unborn bool `json:"-"`
}

var dots = regexp.MustCompile(`\.\.\.?`)

// resolve fills in the ends of a snapshot's change, and its tree if that is a commit's.
func (sc Scope) resolve(ctx context.Context, g git, s *corpus.Snapshot) (err error) {
	ends := dots.Split(sc.Range, 2)
	from, to, committed := ends[0], "HEAD", len(ends) == 2
	if committed {
		from, to = cmp.Or(from, "HEAD"), cmp.Or(ends[1], "HEAD")
	}
	if committed && sc.Staged {
		return ErrRange.Because("a range of commits has nothing staged in it").Then("leave out --staged, or the range's end")
	}
	if s.Head, err = g.object(ctx, to, "commit"); err != nil {
		return err
	} else if s.Head == "" && sc.Unborn && !committed {
		empty, err := g.word(ctx, "hash-object", "-t", "tree", "--no-filters", "--stdin")
		s.Base, s.Since = corpus.GitID(empty), "HEAD"
		return err
	} else if s.Head == "" && to == "HEAD" {
		return ErrNoCommits
	} else if s.Head == "" {
		return g.lacks(ctx, ErrRange.Because("git knows no commit %.100q", to))
	}
	if from == "" && sc.Staged {
		from = "HEAD"
	} else if from == "" {
		if from, err = g.defaultBranch(ctx); err != nil {
			return err
		}
	}
	start, err := g.object(ctx, from, "commit")
	if err != nil {
		return err
	} else if start == "" {
		return g.lacks(ctx, ErrRange.Because("git knows no commit %.100q", from))
	}
	base, err := g.word(ctx, "merge-base", string(start), string(s.Head))
	if err != nil {
		return err
	} else if base == "" {
		return g.lacks(ctx, ErrRange.Because("%.100q and %.100q have no commit in common", from, to))
	}
	s.Base, s.Since = corpus.GitID(base), text.Line(from, 100)
	if s.Branch, err = g.branchOf(ctx, to, s.Head); err != nil || !committed {
		return err
	}
	s.Tree, err = g.object(ctx, string(s.Head), "tree")
	return err
}

// object returns the commit or tree that a revision names, or nothing.
func (g git) object(ctx context.Context, revision, kind string) (corpus.GitID, error) {
	if strings.HasPrefix(revision, "^") || strings.ContainsAny(revision, "\x00\n") || dots.MatchString(revision) {
		return "", nil
	}
	id, err := g.word(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{"+kind+"}")
	if errors.Is(err, ErrGit) { // as for a branch that has no upstream
		if _, broken := g.run(ctx, "", "rev-parse", "--git-dir"); broken == nil {
			return "", ErrRange.Because("%s", refusal.From(refusal.Repository, err).Message)
		}
	}
	return corpus.GitID(id), err
}

// branchOf names the line of work that a review belongs to. A hook gives only a commit.
func (g git) branchOf(ctx context.Context, revision string, commit corpus.GitID) (string, error) {
	name, err := g.word(ctx, "rev-parse", "--quiet", "--verify", "--abbrev-ref", "--end-of-options", revision)
	if err == nil && (name == "" || name == "HEAD") {
		name, err = g.word(ctx, "for-each-ref", "--count=1", "--format=%(refname:short)", "--points-at="+string(commit), "refs/heads", "refs/remotes")
	}
	return strings.TrimPrefix(printable(name), "origin/"), err
}

func (g git) defaultBranch(ctx context.Context) (string, error) {
	out, err := g.run(ctx, "", "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes/origin")
	if err != nil {
		return "", err
	}
	var names []string
	for line := range strings.Lines(out) {
		name, target, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name == "refs/remotes/origin/HEAD" && target != "" {
			return strings.TrimPrefix(target, "refs/remotes/"), nil
		}
		names = append(names, strings.TrimPrefix(strings.TrimPrefix(name, "refs/remotes/"), "refs/heads/"))
	}
	for _, name := range []string{"origin/main", "origin/master", "main", "master", "origin/trunk", "trunk"} {
		if slices.Contains(names, name) {
			return name, nil
		}
	}
	if len(names) == 1 {
		return names[0], nil
	}
	return "", g.lacks(ctx, ErrRange.Because("no branch is called main or master, and origin names no default").Then("name the base, as in `moot review develop`"))
}

// lacks returns a refusal of missing history, or the cause of it in a shallow clone.
func (g git) lacks(ctx context.Context, otherwise *refusal.Refusal) error {
	if shallow, _ := g.word(ctx, "rev-parse", "--is-shallow-repository"); shallow == "true" { // or the refusal at hand will do
		return ErrShallow.Because("%s, and this clone is shallow", otherwise.Message)
	}
	return otherwise
}

// TreeOf returns the tree of a revision in the repository around a directory.
func TreeOf(ctx context.Context, dir, revision string) (corpus.GitID, error) {
	top, _, err := Top(dir)
	if err != nil {
		return "", err
	}
	tree, err := git{top: top}.object(ctx, revision, "tree")
	if err == nil && tree == "" {
		err = ErrRange.Because("git knows no commit %.100q", revision).Then("name one that `git log` takes")
	}
	return tree, err
}
