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
	"moot/node/round/patch"
	"moot/node/round/repo"
)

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
