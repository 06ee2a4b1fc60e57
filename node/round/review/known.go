package review

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/round/score"
)

// ErrUnknown refuses an id that names no finding, or several.
var ErrUnknown = refusal.New(refusal.Round, refusal.NotFound, "unknown-finding",
	"there is no such finding", "give its id as `moot review` prints it")

// A Verdict is the owner's word on a finding.
type Verdict string

// The verdicts.
const (
	Undecided Verdict = "open"
	Accepted  Verdict = "accepted"
	Dismissed Verdict = "dismissed"
)

// A Known is a finding as its repository remembers it.
type Known struct {
	finding.Finding
	Query      corpus.QueryID   `json:"query" doc:"The last review that raised it."`
	Repository string           `json:"repository" doc:"The directory of that review."`
	Branch     string           `json:"branch,omitzero"`
	Open       bool             `json:"open,omitzero" doc:"It stood in the last review that could tell."`
	Raisers    []corpus.Speaker `json:"raisers" doc:"Whose scores a verdict moves."`
	Verdict    Verdict          `json:"verdict" enum:"open,accepted,dismissed"`
	Why        string           `json:"why,omitzero"`
}

// openOn is false without a branch: commits that have none may be of any line of work.
func (k Known) openOn(branch string) bool {
	return k.Open && k.Verdict != Dismissed && k.Branch == branch && branch != ""
}

// memory is how long a finding is remembered after its last review. A dismissal lasts.
const memory = 90 * 24 * time.Hour

var (
	known  = store.NewTable[string, Known]("finding")                             // by its repository's name, and its id
	placed = store.NewTable[finding.ID, attestation.Digest]("finding-repository") // that name
)

// Topic is announced when any finding changes.
func Topic() wake.Topic { return known.Topic() }

func keyOf(repository attestation.Digest, id finding.ID) string {
	return string(repository) + " " + string(id)
}

// KnownIn returns what is remembered of a snapshot's repository.
func KnownIn(tx *store.Tx, s corpus.Snapshot) (all []Known, _ error) {
	for _, name := range s.Names {
		some, err := known.List(tx, keyOf(name, ""))
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

// Dismissals returns the findings that the owner has dismissed, in any repository.
func Dismissals(tx *store.Tx) ([]Known, error) {
	all, err := known.List(tx, "")
	return slices.DeleteFunc(all, func(k Known) bool { return k.Verdict != Dismissed }), err
}

// Get returns a finding, if it is remembered.
func Get(tx *store.Tx, id finding.ID) (k Known, found bool, err error) {
	k, _, found, err = get(tx, id)
	return k, found, err
}

func get(tx *store.Tx, id finding.ID) (k Known, repository attestation.Digest, found bool, err error) {
	if repository, found, err = placed.Get(tx, id); found {
		k, found, err = known.Get(tx, keyOf(repository, id))
	}
	return k, repository, found, err
}

func put(tx *store.Tx, repository attestation.Digest, k Known) error {
	lasts := memory
	if k.Verdict == Dismissed {
		lasts = 0
	}
	return errors.Join(known.PutFor(tx, keyOf(repository, k.ID), k, lasts), placed.PutFor(tx, k.ID, repository, lasts))
}

// Remember records a review that has come to its list.
func Remember(tx *store.Tx, r *corpus.Round) error {
	s := r.Terms.Snapshot
	for _, f := range r.Review.Findings {
		if f.Status == finding.Unanchored {
			continue
		}
		k, repository, found, err := get(tx, f.ID)
		if err != nil {
			return err
		} else if !found {
			k.Verdict, repository = Undecided, s.Names[0]
		}
		if k.Verdict == Undecided { // or the scores that it moved could not be moved back
			k.Raisers = nil
			for _, seat := range r.Panel {
				if slices.Contains(f.RaisedBy, seat.Label()) {
					k.Raisers = append(k.Raisers, cmp.Or(r.Terms.Credited, seat.Speaker))
				}
			}
		}
		if found && k.Verdict == Dismissed { // what was dismissed stays the measure
			f.Severity, f.Title, f.Body = k.Severity, k.Title, k.Body
		}
		k.Finding, k.Query, k.Repository, k.Branch, k.Open = f, r.Query.ID, s.Dir, s.Branch, f.Status != finding.Refuted
		if err := put(tx, repository, k); err != nil {
			return err
		}
	}
	for _, f := range r.Review.Fixed {
		k, repository, found, err := get(tx, f.ID)
		if k.Open = false; found {
			err = put(tx, repository, k)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Find returns the finding whose id is, or starts with, what a person typed.
func Find(tx *store.Tx, typed string) (Known, error) {
	var ids []finding.ID
	prefix := finding.ID(strings.ToLower(strings.TrimSpace(typed)))
	err := placed.Scan(tx, store.Range[finding.ID]{Prefix: prefix}, func(id finding.ID, _ attestation.Digest) (bool, error) {
		ids = append(ids, id)
		return len(ids) < 2, nil
	})
	switch {
	case err != nil:
		return Known{}, err
	case len(ids) == 0 || prefix == "":
		return Known{}, ErrUnknown.Because("no review on this node has the finding %.40q", typed)
	case len(ids) > 1:
		return Known{}, ErrUnknown.Because("several findings begin with %.40q", typed).Then("give more of the id")
	}
	k, _, err := Get(tx, ids[0])
	return k, err
}

// A Decision is the owner's word on a finding, with the reason.
type Decision struct {
	Verdict Verdict `json:"verdict" enum:"open,accepted,dismissed" doc:"open takes an earlier verdict back."`
	Why     string  `json:"why,omitzero" maxLength:"1000"`
}

// Decide records a verdict, and moves the scores of those who raised the finding.
func Decide(tx *store.Tx, typed string, d Decision) (Known, error) {
	k, err := Find(tx, typed)
	if err != nil {
		return k, err
	}
	repository, _, err := placed.Get(tx, k.ID)
	change := func(to Verdict) int {
		switch {
		case k.Verdict == d.Verdict:
		case d.Verdict == to:
			return 1
		case k.Verdict == to:
			return -1
		}
		return 0
	}
	for _, raiser := range k.Raisers {
		err = errors.Join(err, score.Found(tx, raiser, change(Accepted), change(Dismissed)))
	}
	k.Verdict, k.Why = d.Verdict, d.Why
	return k, errors.Join(err, put(tx, repository, k))
}
