// Package patch keeps the changes that agents have made, tests them in the
// sandbox, and applies one to the working tree when its owner says so.
//
// A patch holds each of its files whole, before and after. So it needs nothing of
// the repository to be shown, merged or taken back.
package patch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/round/repo"
)

// ErrUnknown refuses an id that names no patch, or several.
var ErrUnknown = refusal.New(refusal.Repository, refusal.NotFound, "unknown-patch",
	"there is no such patch", "see `moot patch list`")

// A Kept is a patch as its node keeps it, until it is dropped.
type Kept struct {
	corpus.Patch
	Repository string         `json:"repository" doc:"The directory that it applies to."`
	Task       string         `json:"task"`
	Query      corpus.QueryID `json:"query,omitzero" doc:"The round that made it."`
	Created    time.Time      `json:"created"`
	Applied    time.Time      `json:"applied,omitzero"`
	// Replaced has the paths that applying it changed, with the permissions that they had.
	Replaced map[string]fs.FileMode `json:"replaced,omitzero"`
	// Command is how it is tested, with the files that a run may have although they look like secrets.
	Command corpus.Tests `json:"test,omitzero"`
	Allowed []string     `json:"allowed,omitzero"`
}

// Content is what a patch does.
type Content struct {
	Versions []repo.Version `json:"versions"`
	Diff     []byte         `json:"diff"`
}

var (
	patches  = store.NewTable[corpus.PatchID, Kept]("patch")
	contents = store.NewTable[corpus.PatchID, Content]("patch-content")
)

// Topic is announced when a patch changes.
var Topic = patches.Topic()

// A Service holds this node's patches.
type Service struct {
	db   *store.DB
	home home.Home
	now  attestation.Clock

	slots    chan struct{} // of test runs
	applying sync.Mutex
}

// maxRuns is how many runs of tests there are at once.
const maxRuns = 4

// New returns the service.
func New(db *store.DB, h home.Home, now attestation.Clock) *Service {
	return &Service{db: db, home: h, now: now, slots: make(chan struct{}, maxRuns)}
}

// Between returns what an agent did to a tree. occasion is unique to that work.
// The patch has no id if the trees are the same.
func Between(ctx context.Context, dir string, from, to corpus.GitID, occasion string, tests corpus.Tests) (p corpus.Patch, c Content, err error) {
	p.Result = corpus.TestsNotRun
	if c.Versions, c.Diff, err = repo.Between(ctx, dir, from, to); err != nil || len(c.Versions) == 0 {
		return p, c, err
	}
	sum := sha256.Sum256([]byte(occasion))
	p.ID, p.Digest = corpus.PatchID(hex.EncodeToString(sum[:5])), attestation.DigestOf(c.Diff)
	for _, v := range c.Versions {
		if p.Files = append(p.Files, v.Path); easesTests(v, tests) {
			p.ChangesTests = append(p.ChangesTests, v.Path)
		}
		for _, hunk := range v.Changed().Hunks {
			for _, line := range hunk.Lines {
				p.Added, p.Removed = p.Added+strings.Count(line[:1], "+"), p.Removed+strings.Count(line[:1], "-")
			}
		}
	}
	return p, c, nil
}

// Keep stores a patch.
func Keep(tx *store.Tx, k Kept, c Content) error {
	k.Task = text.Cut(k.Task, 1000)
	return errors.Join(patches.Put(tx, k.ID, k), contents.Put(tx, k.ID, c))
}

// List returns the patches, oldest first.
func List(tx *store.Tx) ([]Kept, error) {
	all, err := patches.List(tx, "")
	slices.SortFunc(all, func(a, b Kept) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return all, err
}

// LastApplied returns which of some patches was last put into a repository.
func LastApplied(all []Kept, repository string) (last Kept, found bool) {
	for _, k := range all {
		if k.Repository == repository && k.Applied.After(last.Applied) {
			last, found = k, true
		}
	}
	return last, found
}

// Get returns a patch, if it has not been dropped.
func Get(tx *store.Tx, id corpus.PatchID) (Kept, bool, error) { return patches.Get(tx, id) }

// Find returns the patch whose id is, or starts with, what a person typed.
func Find(tx *store.Tx, typed string) (Kept, error) {
	prefix := corpus.PatchID(strings.ToLower(strings.TrimSpace(typed)))
	found, err := patches.List(tx, prefix)
	switch {
	case err != nil:
		return Kept{}, err
	case len(found) == 0 || prefix == "":
		return Kept{}, ErrUnknown.Because("there is no patch %.40q on this node", typed)
	case len(found) > 1:
		return Kept{}, ErrUnknown.Because("several patches begin with %.40q", typed).Then("give more of the id")
	}
	return found[0], nil
}

// Open is Find, with what the patch does.
func (s *Service) Open(typed string) (k Kept, c Content, err error) {
	err = s.db.View(func(tx *store.Tx) (err error) {
		if k, err = Find(tx, typed); err == nil {
			c, _, err = contents.Get(tx, k.ID)
		}
		return err
	})
	return k, c, err
}

// Change returns a patch as people read it.
func (c Content) Change() (change repo.Change) {
	for _, v := range c.Versions {
		change.Files = append(change.Files, v.Changed())
	}
	return change
}

// Drop forgets a patch. What it has changed stays.
func Drop(tx *store.Tx, typed string) (Kept, error) {
	k, err := Find(tx, typed)
	if err != nil {
		return k, err
	}
	return k, errors.Join(patches.Delete(tx, k.ID), contents.Delete(tx, k.ID))
}

// An Applied is a patch that has gone into the working tree, or come out of it.
type Applied struct {
	Kept
	Changed []string `json:"changed" doc:"Empty if the working tree was that way already."`
	Merged  []string `json:"merged" doc:"Those of them that had been changed meanwhile."`
}

// Hold keeps every patch from being applied or taken back, until release is called.
func (s *Service) Hold() (release func()) {
	s.applying.Lock()
	return s.applying.Unlock
}

// Apply changes the working tree, wholly or not at all. With undo it takes the patch back.
func (s *Service) Apply(ctx context.Context, typed string, undo bool) (Applied, error) {
	defer s.Hold()()
	k, c, err := s.Open(typed)
	if err != nil {
		return Applied{}, err
	}
	if undo && k.Applied.IsZero() {
		return Applied{}, ErrConflict.Because("patch %s has not been applied", k.ID).Then("see `moot patch list`")
	}
	if undo { // but not what the owner had done already
		c.Versions = slices.DeleteFunc(c.Versions, func(v repo.Version) bool { _, replaced := k.Replaced[v.Path]; return !replaced })
		for i, v := range c.Versions {
			c.Versions[i].Old, c.Versions[i].New = v.New, v.Old
		}
	}
	steps, err := s.apply(ctx, k.Repository, c.Versions, k.Replaced)
	if err != nil {
		return Applied{}, err
	}
	done, replaced := Applied{Kept: k}, map[string]fs.FileMode{}
	for _, st := range steps {
		if done.Changed, replaced[st.path] = append(done.Changed, st.path), st.was.perm; st.merged {
			done.Merged = append(done.Merged, st.path)
		}
	}
	maps.Copy(replaced, k.Replaced)
	if done.Applied, done.Replaced = s.now(), replaced; undo {
		done.Applied, done.Replaced = time.Time{}, nil
	}
	return done, s.amend(k.ID, func(now *Kept) { now.Applied, now.Replaced = done.Applied, done.Replaced })
}

func (s *Service) amend(id corpus.PatchID, change func(*Kept)) error {
	return s.db.Update(func(tx *store.Tx) error {
		k, found, err := patches.Get(tx, id)
		if !found {
			return err
		}
		change(&k)
		return patches.Put(tx, id, k)
	})
}
