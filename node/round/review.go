package round

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/round/repo"
	"moot/node/round/review"
)

// Reviewing makes a round a review of its repository.
type Reviewing struct {
	repo.Scope
	FailOn finding.Severity `json:"fail_on,omitzero" doc:"Makes it a gate: the quorum is a majority unless given, and any doubt leaves the review incomplete."`
}

// A frozen is a request's repository as its round gets it.
type frozen struct {
	snapshot corpus.Snapshot
	files    []string // of a review's change
	change   []byte
	fix      *corpus.Fix
}

// freeze makes the snapshot that a request asks for, and words a review's question.
func (s *Requester) freeze(ctx context.Context, req *Request) (f *frozen, err error) {
	if req.Repo == "" && req.Review == nil && req.Fix == nil {
		return nil, nil
	}
	if f = new(frozen); req.Fix != nil {
		if f.fix, err = s.fixFor(req); err != nil {
			return nil, err
		}
	}
	from := repo.Source{Dir: req.Repo, Allowed: req.AllowSecrets, Home: s.o.Home}
	if req.Review != nil {
		from.Scope = &req.Review.Scope
	}
	if f.snapshot, err = repo.Freeze(ctx, from); err != nil || req.Review == nil {
		return f, err
	}
	change, err := repo.ChangeOf(ctx, f.snapshot, s.o.Home.Scratch())
	if err == nil {
		err = change.CheckAny(ctx, f.snapshot)
	}
	if err != nil {
		return nil, err
	}
	f.snapshot.LeftOut = append(f.snapshot.LeftOut, change.LeftOut...)
	for _, file := range change.Files {
		f.files = append(f.files, file.Path)
	}
	// Every candidate reads the question, so it names nothing of the repository.
	req.Question = strings.TrimSpace(fmt.Sprintf("Review the change to %s, from commit %s to tree %s.\n\n%s",
		english.Plural(len(f.files), "file", ""), f.snapshot.Base.Short(), f.snapshot.Tree.Short(), req.Question))
	if f.change, err = json.Marshal(change); err != nil {
		return nil, err
	}
	return f, corpus.CheckText("question", req.Question)
}

// CheckRepo refuses a request's repository as Create would, and starts nothing.
func (s *Requester) CheckRepo(ctx context.Context, req Request) error {
	_, err := s.freeze(ctx, &req)
	return err
}

// addTo gives a round the repository. Others may have written it, so its words are never the owner's.
func (f *frozen) addTo(r *corpus.Round, req Request) {
	r.Terms.Snapshot, r.Terms.Unknown, r.Fix = &f.snapshot, true, f.fix
	if req.Review != nil {
		r.Review = &corpus.Review{FailOn: req.Review.FailOn, Files: f.files}
		r.Inputs = append(r.Inputs, corpus.Input{Kind: corpus.InputChange, Label: "the change", Digest: attestation.DigestOf(f.change), Size: len(f.change)})
	}
}

// compareAgain returns a review's change, once it has left memory, from the repository.
func (s *Requester) compareAgain(ctx context.Context, r *corpus.Round, digest attestation.Digest) ([]byte, error) {
	change, err := repo.ChangeOf(ctx, *r.Terms.Snapshot, s.o.Home.Scratch())
	if errors.Is(err, repo.ErrGit) {
		return nil, ErrContentLost.Because("the reviewed code is no longer in its repository").Then("review again")
	} else if err != nil {
		return nil, err
	}
	content, err := json.Marshal(change)
	if err != nil {
		return nil, err
	} else if attestation.DigestOf(content) != digest {
		return nil, ErrContentLost.Because("the repository no longer gives the change that was reviewed").Then("review again")
	}
	return content, s.memory.put(r.Query.ID, content)
}

// Change returns what a review's panel was given.
func (s *Requester) Change(ctx context.Context, id corpus.QueryID) (repo.Change, error) {
	r, err := s.round(id)
	if err != nil {
		return repo.Change{}, err
	}
	return s.changeOf(ctx, r)
}

func (s *Requester) changeOf(ctx context.Context, r *corpus.Round) (repo.Change, error) {
	if r.Review == nil {
		return repo.Change{}, corpus.ErrUnknown.Because("the round is not a review")
	}
	content, err := s.content(ctx, r, r.InputsOf(corpus.InputChange)[0])
	if err != nil {
		return repo.Change{}, err
	}
	return shape.DecodeLarge[repo.Change](content)
}

func (s *Requester) locator(ctx context.Context, r *corpus.Round) (*review.Locator, error) {
	change, err := s.changeOf(ctx, r)
	if err != nil {
		return nil, err
	}
	files, err := s.files(ctx, r, "")
	return review.NewLocator(files, change), err
}

// reports returns the turns of the first phase, or of the second, that can be had and read.
func (s *Requester) reports(ctx context.Context, r *corpus.Round, first bool) (map[string]finding.Report, error) {
	reports := map[string]finding.Report{}
	for _, turn := range r.Turns {
		if !turn.Spoken() || first != (turn.Phase == corpus.PhaseAnswer) {
			continue
		}
		content, err := s.content(ctx, r, corpus.Input{Kind: corpus.InputTurn, Label: "a turn", Digest: turn.Digest.Value.Content, Size: turn.Size})
		if err != nil && !errors.Is(err, ErrContentLost) {
			return nil, err
		}
		if report, err := finding.ReadReport(content); err == nil {
			reports[r.Seat(turn.Speaker()).Label()] = report
		}
	}
	return reports, nil
}

// sift makes one list of a review's answers, and says who checks what.
func (s *Requester) sift(ctx context.Context, id corpus.QueryID) error {
	r, err := s.round(id)
	if err != nil || !r.OwesSifting() {
		return err
	}
	if err := r.CanSift(); err != nil {
		return err
	}
	reports, err := s.reports(ctx, r, true)
	if err != nil {
		return err
	}
	locator, err := s.locator(ctx, r)
	if err != nil {
		return err
	}
	known, err := store.Read(s.db, func(tx *store.Tx) ([]review.Known, error) { return review.KnownIn(tx, *r.Terms.Snapshot) })
	if err != nil {
		return err
	}
	sifted, err := review.Sift(ctx, locator, r.Panel, reports, known)
	if err != nil {
		return err
	}
	return s.update(id, func(_ *store.Tx, r *corpus.Round) error {
		if !r.OwesSifting() {
			return nil
		}
		if r.Sift(sifted.Findings, reports); len(r.Review.Incomplete) == 0 { // or silence proves nothing
			r.Review.Fixed, r.Review.Unraised = sifted.Fixed, sifted.Unraised
		}
		return r.CanSift()
	})
}

// judge returns a review's findings with the checkers' verdicts.
func (s *Requester) judge(ctx context.Context, r *corpus.Round) ([]finding.Finding, error) {
	if len(r.Review.Disputes) == 0 {
		return r.Review.Findings, nil
	}
	reports, err := s.reports(ctx, r, false)
	if err != nil {
		return nil, err
	}
	locator, err := s.locator(ctx, r)
	for i := 0; i < len(r.Panel) && err == nil; i++ {
		err = review.Judge(ctx, locator, r.Disputed(&r.Panel[i]), reports[r.Panel[i].Label()])
	}
	return r.Review.Findings, err
}

// A ReviewView is a review's list, with what the owner has said of it since.
type ReviewView struct {
	FailOn   finding.Severity `json:"fail_on,omitzero"`
	Files    []string         `json:"files" doc:"That the panel is given."`
	Findings []FindingView    `json:"findings" doc:"Gravest first, then by how many raised each. Empty until the draft."`
	Dropped  []FindingView    `json:"dropped"`
	Failing  int              `json:"failing" doc:"How many findings reach fail_on."`
	Amended  bool             `json:"amended,omitzero" doc:"Findings were dismissed or restored since the list was made. Its answer has them as they were."`

	Incomplete []string          `json:"incomplete" doc:"Why it does not cover the whole change."`
	Caveats    []string          `json:"caveats" doc:"What else it lacks."`
	Fixed      []finding.Finding `json:"fixed" doc:"Findings of earlier reviews of this branch, whose code has changed and which nobody raised again."`
	Unraised   []finding.Finding `json:"unraised" doc:"Those whose code is as it was, though nobody raised them again."`
}

// A FindingView is a finding with the owner's verdict.
type FindingView struct {
	finding.Finding
	Verdict review.Verdict `json:"verdict,omitzero" enum:"open,accepted,dismissed" doc:"Absent if none can be given."`
	Why     string         `json:"why,omitzero"`
}

func reviewView(tx *store.Tx, r *corpus.Round) (*ReviewView, error) {
	if r.Review == nil {
		return nil, nil
	}
	v := &ReviewView{FailOn: r.Review.FailOn, Files: r.Review.Files}
	if r.Draft.Revision == 0 {
		return v, nil
	}
	v.Incomplete, v.Caveats, v.Fixed, v.Unraised = r.Review.Incomplete, r.Review.Caveats, r.Review.Fixed, r.Review.Unraised
	for _, f := range r.Review.Findings {
		known, found, err := review.Get(tx, f.ID)
		switch {
		case err != nil:
			return nil, err
		case known.Verdict == review.Dismissed && f.Status != finding.Dismissed:
			f.Status, v.Amended = finding.Dismissed, true
		case found && known.Verdict != review.Dismissed && f.Status == finding.Dismissed:
			f.Status, v.Amended = finding.Unchecked, true
		}
		if shown := (FindingView{f, known.Verdict, known.Why}); !f.Status.Stands() {
			v.Dropped = append(v.Dropped, shown)
		} else if v.Findings = append(v.Findings, shown); v.FailOn != "" && f.Severity.Compare(v.FailOn) >= 0 {
			v.Failing++
		}
	}
	return v, nil
}

// Withheld returns the changed files that were kept from the panel as secrets.
func (v View) Withheld() (paths []string) {
	if v.Snapshot != nil {
		for _, out := range v.Snapshot.LeftOut {
			if out.Secret {
				paths = append(paths, out.Path)
			}
		}
	}
	return slices.Compact(paths)
}
