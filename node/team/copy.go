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
	Stuck   bool           `json:"stuck,omitzero"` // it could not be made a patch, and the owner knows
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
		} else if err := cmp.Or(errBase, errTree); t.work.Folder || !errors.Is(err, repo.ErrRange) {
			return err
		}
		if err := t.s.change(t.thread, func(tx *store.Tx, th *thread) error {
			return t.s.tell(tx, th, Changed, "Git no longer has its earlier work, so it starts from your files. Any patch of it stays.")
		}); err != nil {
			return err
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
	if !w.Folder || !tree.Exists() { // or it has what could not be made a patch, for the harness to put right
		if err := tree.CheckOut(ctx, w.Base, w.Tree); err != nil {
			return c, err
		}
	}
	objects, errObjects := tree.Objects(ctx)
	names, err := repo.Dependencies(ctx, t.dir)
	if err := cmp.Or(errObjects, err); err != nil {
		return c, err
	}
	part, isPart := strings.CutPrefix(granted, t.dir+"/")
	for _, name := range names {
		if dir := filepath.Join(t.dir, name); !isPart || home.Inside(dir, granted) {
			c.Read = append(c.Read, dir)
		}
	}
	patch.LinkDependencies(t.dir, tree.Files(), c.Read)
	if !isPart {
		part, c.Read = ".", append(c.Read, objects)
	}
	if c.Dir, err = tree.Within(ctx, w.Base, part); err != nil {
		return c, err
	}
	t.mu.Lock()
	t.root = c.Dir
	t.mu.Unlock()
	w.Folder, w.Stuck = true, false
	return c, t.keep(w)
}

// collect makes a patch of what a thread has changed, in place of its last one, and
// says so in its transcript. What cannot be made one stays in its copy.
func (s *Service) collect(ctx context.Context, dir string, th thread, task string, unfinished bool) (made corpus.Patch, _ error) {
	w, tree := th.Work, s.worktree(dir, th)
	var notes []string
	var shelved bool // so its last patch may hold what the files no longer do
	note := func(tx *store.Tx, th *thread) (err error) {
		th.Work = w
		for _, words := range notes {
			err = errors.Join(err, s.tell(tx, th, Changed, words))
		}
		return err
	}
	fail := func(err error) (corpus.Patch, error) {
		where := fmt.Sprintf("`git diff %s %s` shows them.", w.Base.Short(), w.Tree.Short())
		if w.Stuck = true; w.Folder {
			where = "They are in " + tree.Files() + "."
		}
		notes = append(notes, "Its changes are kept, but are in no patch: "+refusal.From(refusal.Repository, err).Message+". "+where)
		return corpus.Patch{}, s.change(th, note)
	}
	if w.Folder {
		aside := s.o.Home.Path("left-out", string(th.Handle)+"-"+attestation.Nonce()[:8])
		now, leftOut, err := tree.Read(ctx, s.o.Home, aside)
		if len(leftOut) > 0 {
			notes = append(notes, "No patch can hold these, so they were moved to "+aside+": "+text.Line(strings.Trim(fmt.Sprint(leftOut), "[]"), 1000)+".")
		}
		if err != nil {
			return fail(err)
		}
		w.Tree, shelved = cmp.Or(now, w.Tree), slices.ContainsFunc(leftOut, func(out corpus.Omission) bool { return out.Path == repo.Shelf })
	}
	if w.Tree == cmp.Or(w.Patched, w.Base) {
		w.Folder, w.Stuck = false, false
		return made, s.change(th, note)
	}
	defer s.o.Patches.Hold()()
	last, err := store.Read(s.o.DB, func(tx *store.Tx) (k patch.Kept, err error) { k, _, err = patch.Get(tx, w.Patch); return k, err })
	if err != nil {
		return made, err
	} else if !last.Applied.IsZero() { // during the turn
		w.Base, w.Patch, w.Patched = w.Patched, "", ""
	}
	made, content, err := patch.Between(ctx, dir, w.Base, w.Tree, attestation.Nonce(), corpus.Tests{})
	if err != nil {
		return fail(err)
	}
	made.Agent, made.Unfinished = string(th.Agent), unfinished
	replaced := w.Patch
	if shelved {
		replaced = ""
	}
	if made.ID != "" || !shelved {
		notes = append(notes, news(made, replaced))
	}
	w.Folder, w.Stuck, w.Patch, w.Patched = false, false, made.ID, w.Tree
	return made, s.change(th, func(tx *store.Tx, th *thread) error {
		_, found, err := patch.Get(tx, replaced)
		if found {
			_, err = patch.Drop(tx, string(replaced))
		}
		if made.ID != "" {
			err = errors.Join(err, patch.Keep(tx, patch.Kept{Patch: made, Repository: dir, Task: task, Created: s.o.Now()}, content))
		}
		return errors.Join(err, note(tx, th))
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
		words += "; it builds on " + string(replaced) + ", and takes its place"
	}
	return words + "."
}

// Recover makes patches of the work that a crash cut short. Call it before any turn begins.
func (s *Service) Recover(ctx context.Context) error {
	all, err := store.Read(s.o.DB, func(tx *store.Tx) ([]thread, error) { return threads.List(tx, "") })
	for _, th := range all {
		if !th.Work.loose() || th.Work.Stuck {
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

// tidy removes the worktrees of threads that have ended, or whose conversation was left. It lists them before it reads the
// threads, each of which is stored before it has one.
func (s *Service) tidy() error {
	entries, _ := os.ReadDir(s.worktrees()) // there may be none yet
	if len(entries) == 0 {
		return nil
	}
	used := map[string]bool{}
	err := s.o.DB.View(func(tx *store.Tx) error {
		all, errThreads := threads.List(tx, "")
		every, err := teams.List(tx, "")
		for _, t := range every {
			replaced := slices.ContainsFunc(every, func(u team) bool { return u.Dir == t.Dir && u.controller() == t.controller() && u.Opened > t.Opened })
			for _, th := range all {
				_, member := t.handleOf(string(th.Agent))
				if th.Room == t.Room && (member && !replaced || th.Work.loose() || th.state() == Running) {
					used[filepath.Base(s.worktree(t.Dir, th).Dir)] = true
				}
			}
		}
		err = errors.Join(err, errThreads)
		return err
	})
	for _, entry := range entries {
		if err == nil && !used[entry.Name()] {
			err = home.RemoveAll(filepath.Join(s.worktrees(), entry.Name()))
		}
	}
	return err
}
