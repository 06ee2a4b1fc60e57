package round

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round/patch"
	"moot/node/round/repo"
	"moot/node/round/review"
)

// Fixing has each panelist of a round make a patch to its repository.
type Fixing struct {
	Tests   corpus.Tests `json:"tests"`
	Finding string       `json:"finding,omitzero" maxLength:"64" doc:"A review's finding to start from. With it, the question is optional."`
}

// fixFor checks what a request asks of a fix, and points the request at the whole repository.
func (s *Requester) fixFor(req *Request) (fix *corpus.Fix, err error) {
	if !req.Drive {
		return nil, corpus.ErrMethod.Because("only a driven round makes a fix").Then("let the node drive")
	}
	fix = &corpus.Fix{}
	if fix.Tests, err = s.o.Patches.Check(req.Fix.Tests); err != nil {
		return nil, err
	}
	if req.Repo, fix.Tests.Dir, err = repo.Top(req.Repo); err != nil {
		return nil, err
	}
	fix.Tests.TimeoutMS = cmp.Or(fix.Tests.TimeoutMS, max(cmp.Or(req.TimeoutMS, s.o.Ask.Timeout.Milliseconds())/5, 1))
	if req.Fix.Finding == "" {
		return fix, corpus.CheckText("task", req.Question)
	}
	f, err := store.Read(s.db, func(tx *store.Tx) (review.Known, error) { return review.Find(tx, req.Fix.Finding) })
	// Every candidate reads the question, and only the panel the finding.
	req.Question = strings.TrimSpace("Fix the fault that a review has found.\n\n" + req.Question)
	fix.Finding = fmt.Sprintf("%s, line %d: %s\n%s\n\nIt is about:\n%s", f.File, f.Line, f.Title, f.Body, strings.Join(f.Code.Lines, "\n"))
	if _, missing := os.Lstat(filepath.Join(req.Repo, f.File)); err == nil && missing != nil && f.Repository != req.Repo {
		err = review.ErrUnknown.Because("finding %s is in the repository %.200q", f.ID, f.Repository).Then("run the command there")
	}
	return fix, cmp.Or(err, corpus.CheckText("task", req.Question))
}

func benchOf(r *corpus.Round) patch.Bench {
	return patch.Bench{Snapshot: *r.Terms.Snapshot, Tests: r.Fix.Tests, Withheld: append([]string{}, r.Fix.Withheld...)}
}

// maxNamed is how many files a model without tools is given.
const maxNamed = 8

// baseline runs the tests before anyone is asked.
func (s *Requester) baseline(ctx context.Context, r *corpus.Round) error {
	bench := patch.Bench{Snapshot: *r.Terms.Snapshot, Tests: r.Fix.Tests}
	run, err := s.o.Patches.Baseline(ctx, &bench)
	if err != nil {
		return err
	}
	files, err := s.files(ctx, r, "")
	if err != nil {
		return err
	}
	named := files.Named(strings.Join([]string{r.Fix.Finding, r.Query.Text(), run.Output, r.Fix.Tests.Command}, "\n"), maxNamed)
	named = slices.DeleteFunc(named, func(path string) bool { return slices.Contains(bench.Withheld, path) })
	return s.update(r.Query.ID, func(_ *store.Tx, r *corpus.Round) error { return r.Baselined(run, bench.Withheld, named) })
}

// workOf returns what a panelist has changed so far.
func workOf(ctx context.Context, r *corpus.Round, seat *corpus.Seat) (corpus.Patch, patch.Content, error) {
	s := r.Terms.Snapshot
	return patch.Between(ctx, s.Dir, s.Tree, r.SnapshotOf(seat.Participant).Tree, string(r.Query.ID)+" "+string(seat.Participant), r.Fix.Tests)
}

var errStillRunning = refusal.New(refusal.Round, refusal.Unavailable, "tests-running",
	"the tests are still running", "ask again")

// runWait is how long a panelist's request waits for its tests, which is less than a link allows.
const runWait = 10 * time.Second

// testFor runs the tests on a panelist's overlay as it is. The run outlasts the request, but
// not the panelist's turn, and each panelist has one at a time.
func (s *Requester) testFor(ctx context.Context, r *corpus.Round, seat *corpus.Seat, key string, most int) (string, error) {
	id, request := r.Query.ID, string(seat.Participant)+" "+key
	waiting, cancel := context.WithTimeout(ctx, runWait)
	defer cancel()
	err := s.drivers.alone(waiting, string(id), "test "+string(seat.Participant), func(ctx context.Context) error {
		if s.memory.tested(id, request, nil) != nil {
			return nil
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		s.drivers.all.Go(func() {
			defer stop()
			_ = s.db.Until(ctx, func(tx *store.Tx) (bool, error) { // any end of it ends the run
				now, err := loadRound(tx, id)
				return err == nil && !now.Awaited(now.Seat(seat.Participant)), err
			}, rounds.Row(id))
		})
		unrun, content, err := workOf(ctx, r, seat)
		run := unrun.TestRun
		if err == nil {
			run, err = s.o.Patches.Try(ctx, benchOf(r), content.Versions)
		}
		if err != nil {
			run.Why = reason(repo.ForPanelist(err))
		}
		s.memory.tested(id, request, &run)
		return nil
	})
	if run := s.memory.tested(id, request, nil); run != nil {
		return "Tests: " + run.String() + "\n" + tail(run.Output, most), nil
	} else if err == nil || waiting.Err() != nil {
		return "", errStillRunning
	}
	return "", err
}

// tail returns the last bytes of a text.
func tail(s string, most int) string { return strings.ToValidUTF8(s[max(len(s)-most, 0):], "") }

// judgePatch tests a panelist's finished work, and keeps it as a patch.
func (s *Requester) judgePatch(ctx context.Context, r *corpus.Round, seat *corpus.Seat) error {
	p, content, err := workOf(ctx, r, seat)
	if err == nil && p.ID != "" {
		bench := benchOf(r)
		waiting, cancel := context.WithCancel(ctx)
		defer cancel()
		bench.Enough = s.enough(waiting, r.Query.ID)
		err = s.o.Patches.Judge(ctx, bench, &p, content)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		p.TestRun = corpus.TestRun{Result: corpus.TestsNotRun, Why: text.Line(refusal.From(refusal.Round, err).Message, 400)}
	case p.ID == "" && seat.Out != nil:
		p.Why = seat.Out.Reason
	case p.ID == "":
		p.Why = "it changed nothing"
	}
	if turn := r.TurnOf(seat, corpus.PhaseAnswer); turn != nil && turn.Spoken() {
		words, _ := s.held(r, turn.Digest.Value.Content)
		p.Summary = text.Cut(string(words), 2000)
	}
	p.Agent, p.Unfinished = seat.Label(), p.ID != "" && r.Spoken(seat) == 0
	return s.db.Insist(ctx, func(tx *store.Tx) error {
		return s.change(tx, r.Query.ID, func(r *corpus.Round) error {
			if r.Fix.Tested(p); p.ID == "" {
				return nil
			}
			return patch.Keep(tx, patch.Kept{
				Patch: p, Repository: r.Terms.Snapshot.Dir, Task: r.Query.Text(), Query: r.Query.ID, Created: s.o.Now(),
				Command: r.Fix.Tests, Allowed: r.Terms.Snapshot.Allowed,
			}, content)
		})
	})
}

// enough gives, once any patch has passed, how long the others' tests may take.
func (s *Requester) enough(ctx context.Context, id corpus.QueryID) <-chan time.Duration {
	given := make(chan time.Duration, 2) // for both runs of a patch that touches tests
	s.drivers.all.Go(func() {
		_ = s.db.Until(ctx, func(tx *store.Tx) (bool, error) { // without it, the tests have their own time
			r, err := loadRound(tx, id)
			if err != nil || r.Fix.Enough() == 0 {
				return false, err
			}
			given <- r.Fix.Enough()
			given <- r.Fix.Enough()
			return true, nil
		}, rounds.Row(id))
	})
	return given
}

// testAside judges a patch while the driver goes on listening to the panel.
func (d *roundDriver) testAside(ctx context.Context, at int) {
	r := d.round
	d.testing[r.Panel[at].Participant] = true
	retry := wake.Retry{What: "test a patch of round " + string(d.id), Hub: d.db.Hub, First: time.Second, Limit: time.Minute}
	d.drivers.all.Go(func() { _ = retry.Run(ctx, func() error { return d.judgePatch(ctx, r, &r.Panel[at]) }) }) // it fails only when ctx ends
}

// maxCompared is how much of all the patches the chair reads, in characters.
const maxCompared = 96_000

// pick returns the patch to choose. Among equals it is the chair's, and the smallest if the chair cannot say.
func (s *Requester) pick(ctx context.Context, r *corpus.Round) (w writing, _ error) {
	diffs := map[corpus.PatchID][]byte{}
	equals := slices.DeleteFunc(r.Fix.Equals(), func(p corpus.Patch) bool {
		_, content, dropped := s.o.Patches.Open(string(p.ID))
		diffs[p.ID] = content.Diff
		return dropped != nil
	})
	if len(equals) == 0 {
		return w, nil
	}
	if w.chosen = equals[0].ID; len(equals) > 1 && agent.Name(r.Terms.Chair) != agent.Chair {
		equals = r.Shuffled(equals)
		req := inquirium.Request{Purpose: inquirium.Choose}
		var vote corpus.Method
		for i, p := range equals {
			label := "Patch " + string(corpus.LetterOf(i))
			vote.Choices = append(vote.Choices, label)
			req.Material = append(req.Material, inquirium.Material{Kind: inquirium.Turn, Label: label, Content: []byte(text.Cut(string(diffs[p.ID]), maxCompared/len(equals)))})
		}
		req.Question = corpus.WithChoices("Each patch passes the tests. Which does this task best, by mending the cause and changing nothing else?\n\n"+
			strings.TrimSpace(r.Query.Text()+"\n"+r.Fix.Finding), vote.Choices)
		outcome, _ := s.o.Agents.Do(ctx, agent.Job{ // a failure leaves no choice to read
			Origin: answerOrigin(r), Task: agent.RoundTurn{Binding: chairBinding(r), Step: "draft", Request: req, Bridge: s.o.Bridge},
		})
		if letter := vote.ReadChoice(outcome.Text); letter != "" {
			w.chosen = equals[letter[0]-'A'].ID
		}
		w.spent = SpentOn(outcome)
	}
	w.diff = diffs[w.chosen]
	return w, nil
}

// A FixView is a fix's patches, as far as they have been tested.
type FixView struct {
	Command    string          `json:"command"`
	Unconfined bool            `json:"unconfined,omitzero"`
	Baseline   *corpus.TestRun `json:"baseline,omitzero" doc:"The tests on the code as it was."`
	Withheld   []string        `json:"withheld" doc:"Files that look like secrets, which no run of the tests had."`
	Patches    []PatchView     `json:"patches" doc:"Best first."`
	Chosen     corpus.PatchID  `json:"chosen,omitzero" doc:"Absent until the draft, and unless one passed."`
}

// A PatchView is a patch with what has become of it.
type PatchView struct {
	corpus.Patch
	Applied bool `json:"applied,omitzero"`
	Dropped bool `json:"dropped,omitzero"`
}

func fixView(tx *store.Tx, r *corpus.Round) (*FixView, error) {
	f := r.Fix
	if f == nil {
		return nil, nil
	}
	v := &FixView{Command: f.Tests.Command, Unconfined: f.Tests.Unconfined, Baseline: f.Baseline, Withheld: f.Withheld, Chosen: f.Chosen}
	for _, p := range f.Patches {
		kept, found, err := patch.Get(tx, p.ID)
		if err != nil {
			return nil, err
		}
		at := len(v.Patches)
		if p.ID != "" && p.ID == f.Chosen {
			at = 0
		}
		v.Patches = slices.Insert(v.Patches, at, PatchView{p, !kept.Applied.IsZero(), p.ID != "" && !found})
	}
	return v, nil
}

// tested returns the run of the tests that a panelist asked for, and keeps one that is given.
func (s *memory) tested(query corpus.QueryID, request string, run *corpus.TestRun) *corpus.TestRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.open[query]
	if h == nil {
		return nil
	}
	if run != nil {
		h.runs[request] = run
	}
	return h.runs[request]
}
