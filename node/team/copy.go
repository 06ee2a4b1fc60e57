package team

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/store"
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
