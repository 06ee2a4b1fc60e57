package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round/patch"
	"moot/node/round/repo"
)

// A work is a thread's own copy of its team's repository: a git tree, which
// moot's file tools change directly and a harness through a worktree.
type work struct {
	Base corpus.GitID `json:"base,omitzero"` // the owner's working tree, when the work began
	Tree corpus.GitID `json:"tree,omitzero"`
	// Folder is set while the worktree may hold more than Tree does.
	Folder  bool           `json:"folder,omitzero"`
	Patch   corpus.PatchID `json:"patch,omitzero"`
	Patched corpus.GitID   `json:"patched,omitzero"` // the tree that Patch leads to
}

// loose reports whether some of the work may be in no patch.
func (w work) loose() bool { return w.Folder || w.Tree != cmp.Or(w.Patched, w.Base) }

// waiting returns the work's patch, unless the owner has applied or dropped it.
func (w work) waiting(tx *store.Tx) (corpus.PatchID, error) {
	if w.Patch == "" {
		return "", nil
	}
	if k, found, err := patch.Get(tx, w.Patch); !found || !k.Applied.IsZero() {
		return "", err
	}
	return w.Patch, nil
}

func (s *Service) worktrees() string { return s.o.Home.Path("worktrees") }

func (s *Service) worktree(dir string, th thread) repo.Worktree {
	name := strings.TrimPrefix(string(attestation.DigestOf(string(th.key()))), "sha256:")[:12]
	return repo.Worktree{Repository: dir, Dir: filepath.Join(s.worktrees(), name)}
}

// change rewrites a thread as it is now. One whose team was deleted stays so.
func (s *Service) change(of thread, do func(*store.Tx, *thread) error) error {
	return s.o.DB.Update(func(tx *store.Tx) error {
		if _, err := inRoom(tx, of.Room); err != nil {
			return err
		}
		th, err := threadOf(tx, of.Room, of.Handle)
		if err != nil {
			return err
		}
		return errors.Join(do(tx, &th), th.put(tx))
	})
}

func (t *ThreadTurn) keep(w work) error {
	err := t.s.change(t.thread, func(_ *store.Tx, th *thread) error { th.Work = w; return nil })
	if err == nil {
		t.work = w
	}
	return err
}

// open readies the thread's copy, at the turn's first need of it. Work that is not
// yet the owner's goes on; otherwise the copy is the owner's working tree as it is now.
func (t *ThreadTurn) open(ctx context.Context) error {
	if t.opened {
		return nil
	}
	waiting, err := store.Read(t.s.o.DB, t.work.waiting)
	if err != nil {
		return err
	}
	if t.opened = waiting != "" || t.work.loose(); t.opened {
		// Git removes trees in time. The patch holds its files whole, and stays.
		_, errBase := repo.TreeOf(ctx, t.dir, string(t.work.Base))
		_, errTree := repo.TreeOf(ctx, t.dir, string(t.work.Tree))
		if t.opened = errBase == nil && errTree == nil; t.opened {
			return nil
		} else if t.work.Folder {
			return cmp.Or(errBase, errTree)
		}
	}
	now, err := repo.Freeze(ctx, repo.Source{Dir: t.dir, Home: t.s.o.Home})
	if err == nil {
		err = t.keep(work{Base: now.Tree, Tree: now.Tree})
	}
	t.opened = err == nil
	return err
}

// folder returns where a harness works. One that was granted a part of the repository gets that part of its copy.
func (t *ThreadTurn) folder(ctx context.Context, granted string) (c inquirium.Copy, err error) {
	t.working.Lock()
	defer t.working.Unlock()
	if err := t.open(ctx); err != nil {
		return c, err
	}
	tree, w := t.s.worktree(t.dir, t.thread), t.work
	c.Dir = tree.Files()
	if !w.Folder { // or it has what could not be made a patch, for the harness to put right
		objects, err := tree.CheckOut(ctx, w.Base, w.Tree)
		if err != nil {
			return c, err
		}
		c.Read = []string{objects}
	}
	dependencies, err := repo.Dependencies(ctx, t.dir)
	if err != nil {
		return c, err
	}
	for _, dir := range dependencies {
		c.Read = append(c.Read, filepath.Join(t.dir, dir))
	}
	if part, inside := strings.CutPrefix(granted, t.dir+"/"); inside {
		c.Read = slices.DeleteFunc(c.Read, func(dir string) bool { return !home.Inside(dir, granted) })
		c.Dir = filepath.Join(c.Dir, part)
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return c, err
	}
	patch.LinkDependencies(t.dir, tree.Files(), slices.DeleteFunc(slices.Clone(c.Read), func(dir string) bool { return filepath.Base(dir) == "objects" }))
	w.Folder = true
	if err := t.keep(w); err != nil {
		return c, err
	}
	c.Dir, err = filepath.EvalSymlinks(c.Dir)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.root = c.Dir
	return c, err
}

// collect makes a patch of what a thread has changed, in place of its last one, and
// says so in its transcript. What cannot be made one stays in its copy.
func (s *Service) collect(ctx context.Context, dir string, th thread, task string, unfinished bool) (made corpus.Patch, _ error) {
	w, tree, notes := th.Work, s.worktree(dir, th), []string(nil)
	fail := func(err error) (corpus.Patch, error) {
		words := "Its changes are kept, but are in no patch: " + refusal.From(refusal.Repository, err).Message + "."
		if w.Folder {
			words += " They are in " + tree.Files() + "."
		}
		return corpus.Patch{}, s.change(th, func(tx *store.Tx, th *thread) error { th.Work = w; return s.tell(tx, th, Changed, words) })
	}
	if w.Folder {
		now, leftOut, err := tree.Read(ctx, s.o.Home)
		if err != nil {
			return fail(err)
		}
		for _, out := range leftOut {
			notes = append(notes, out.String())
		}
		w.Tree, w.Folder = cmp.Or(now, w.Tree), false
	}
	var content patch.Content
	changed := w.loose()
	if changed {
		last, err := store.Read(s.o.DB, func(tx *store.Tx) (k patch.Kept, err error) { k, _, err = patch.Get(tx, w.Patch); return k, err })
		if err != nil {
			return made, err
		} else if !last.Applied.IsZero() { // during the turn
			w.Base, w.Patch, w.Patched = w.Patched, "", ""
		}
		if made, content, err = patch.Between(ctx, dir, w.Base, w.Tree, attestation.Nonce(), corpus.Tests{}); err != nil {
			return fail(err)
		}
		made.Agent, made.Unfinished = string(th.Agent), unfinished
	}
	return made, s.change(th, func(tx *store.Tx, th *thread) error {
		replaced, err := w.waiting(tx)
		if changed {
			if replaced != "" {
				_, err = patch.Drop(tx, string(replaced))
			}
			if w.Patch, w.Patched = made.ID, w.Tree; made.ID != "" {
				err = errors.Join(err, patch.Keep(tx, patch.Kept{Patch: made, Repository: dir, Task: task, Created: s.o.Now()}, content))
			}
			err = errors.Join(err, s.tell(tx, th, Changed, news(made, replaced)))
		}
		if th.Work = w; len(notes) > 0 {
			err = errors.Join(err, s.tell(tx, th, Changed, "Left out of its patch, in "+tree.Files()+": "+text.Line(strings.Join(notes, ", "), 1000)+"."))
		}
		return err
	})
}

func news(p corpus.Patch, replaced corpus.PatchID) string {
	if p.ID == "" {
		return "It took all of its changes back."
	}
	words := fmt.Sprintf("Patch %s: %s, +%d -%d", p.ID, text.Line(english.OxfordWordSeries(p.Files, "and"), 300), p.Added, p.Removed)
	if p.Unfinished {
		words += "; unfinished, since the turn was stopped"
	}
	if replaced != "" {
		words += "; it replaces " + string(replaced)
	}
	return words + "."
}

// Recover makes patches of the work that a crash cut short. Call it before any turn begins.
func (s *Service) Recover(ctx context.Context) error {
	all, err := store.Read(s.o.DB, func(tx *store.Tx) ([]thread, error) { return threads.List(tx, "") })
	for _, th := range all {
		if !th.Work.loose() {
			continue
		}
		t, failure := store.Read(s.o.DB, func(tx *store.Tx) (team, error) { return inRoom(tx, th.Room) })
		if failure == nil {
			_, failure = s.collect(ctx, t.Dir, th, "What it had changed when the node stopped", true)
		}
		if !errors.Is(failure, ErrUnknown) {
			err = errors.Join(err, failure)
		}
	}
	return errors.Join(err, s.tidy())
}

// tidy removes the worktrees of threads that have ended. It lists them before it reads the
// threads, each of which is stored before it has one.
func (s *Service) tidy() error {
	entries, _ := os.ReadDir(s.worktrees()) // there may be none yet
	if len(entries) == 0 {
		return nil
	}
	used := map[string]bool{}
	err := s.o.DB.View(func(tx *store.Tx) error {
		all, err := threads.List(tx, "")
		for _, th := range all {
			t, found, failure := teams.Get(tx, th.Room)
			_, member := t.handleOf(string(th.Agent))
			used[filepath.Base(s.worktree(t.Dir, th).Dir)], err = found && (member || th.Work.Folder), errors.Join(err, failure)
		}
		return err
	})
	for _, entry := range entries {
		if err == nil && !used[entry.Name()] {
			err = home.RemoveAll(filepath.Join(s.worktrees(), entry.Name()))
		}
	}
	return err
}
