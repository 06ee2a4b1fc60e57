package corpus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/text"
)

// Tests are the requester's command for judging a patch, and how it is run.
type Tests struct {
	Command    string   `json:"command" minLength:"1" maxLength:"4096" doc:"A line for the shell. Status 0 is a pass."`
	Dir        string   `json:"dir,omitzero" maxLength:"4096" doc:"Where it runs, within the repository. The node takes it from repo."`
	Env        []string `json:"env,omitzero" maxItems:"64" maxLength:"32768" doc:"NAME=VALUE: PATH, and what else finds the toolchain. Without it, the node's own."`
	Read       []string `json:"read,omitzero" maxItems:"16" maxLength:"4096" doc:"Further folders that it may read, and so may a patch."`
	TimeoutMS  int64    `json:"timeout_ms,omitzero" minimum:"1" maximum:"43200000" doc:"Of one run. Without it, a fifth of the round's."`
	MemoryMB   int64    `json:"memory_mb,omitzero" minimum:"1" maximum:"100000000" doc:"Without it, 4096."`
	DiskMB     int64    `json:"disk_mb,omitzero" minimum:"1" maximum:"100000000" doc:"Without it, 4096."`
	Unconfined bool     `json:"unconfined,omitzero" doc:"Run patches outside the sandbox, with all that the node's user has."`
}

// A TestResult is how the tests ended.
type TestResult string

// The results.
const (
	TestsPassed   TestResult = "passed"
	TestsFailed   TestResult = "failed"
	TestsTimedOut TestResult = "timed-out"
	TestsNotRun   TestResult = "not-run"
)

// A TestRun is one run of the tests.
type TestRun struct {
	Result TestResult `json:"tests" enum:"passed,failed,timed-out,not-run"`
	Exit   int        `json:"exit,omitzero"`
	MS     int64      `json:"took_ms,omitzero"`
	Why    string     `json:"why,omitzero" doc:"That it was stopped, or did not run."`
	Output string     `json:"output,omitzero" doc:"Its start and its end."`
}

func (t TestRun) String() string { return strings.TrimSuffix(string(t.Result)+": "+t.Why, ": ") }

// A PatchID names a patch on the node that holds it.
type PatchID string

// A Patch is one agent's work, with what the tests made of it.
type Patch struct {
	ID    PatchID `json:"id" doc:"Empty if the agent changed nothing."`
	Agent string  `json:"agent"`
	TestRun
	Files   []string `json:"files"`
	Added   int      `json:"added" doc:"Lines."`
	Removed int      `json:"removed"`
	// ChangesTests marks a patch that may have made its own test easier.
	ChangesTests []string `json:"changes_tests,omitzero" doc:"The tests, or their settings, that it changes or deletes."`
	// AsTheyWere is set for a passing patch that touches any test.
	AsTheyWere TestResult         `json:"original_tests,omitzero" enum:"passed,failed,timed-out,not-run" doc:"The result without its changes to tests."`
	Unfinished bool               `json:"unfinished,omitzero" doc:"The agent was stopped, and this is how far it had come."`
	Summary    string             `json:"summary,omitzero" doc:"The agent's own words."`
	Digest     attestation.Digest `json:"digest,omitzero" doc:"Of its diff."`
}

// Sound reports whether a patch passes, and not by its changes to the tests.
func (p Patch) Sound() bool {
	return p.Result == TestsPassed && (p.AsTheyWere == "" || p.AsTheyWere == TestsPassed)
}

// A Workpiece is a panelist's own overlay of the snapshot.
type Workpiece struct {
	Tree    GitID    `json:"tree"`
	Written []string `json:"written"`
}

// Bounds on one panelist's work.
const (
	MaxTestRuns = 10
	MaxWritten  = 100 // files
)

// A Fix is the facts of a round of that method.
type Fix struct {
	Tests   Tests  `json:"tests"`
	Finding string `json:"finding,omitzero"` // that it starts from, in words

	Baseline *TestRun `json:"baseline,omitzero"`
	// Withheld are the files that look like secrets. A patch could print them, so no run has them.
	Withheld []string                                `json:"withheld,omitzero"`
	Work     map[attestation.ParticipantID]Workpiece `json:"work,omitzero"`
	Patches  []Patch                                 `json:"patches,omitzero"`
	Chosen   PatchID                                 `json:"chosen,omitzero"`
	Diff     []byte                                  `json:"diff,omitzero"` // of that one, for the bundle
}

// A Brief is what a panelist is told beside the task.
type Brief struct {
	Command  string   `json:"command"`
	Baseline TestRun  `json:"baseline"`
	Finding  string   `json:"finding,omitzero"`
	Paths    []string `json:"paths" maxItems:"16"` // that the task or the output names, for a model that cannot look
}

// OwesBaseline reports whether the tests have yet to run on the code as it is.
func (r *Round) OwesBaseline() bool { return r.Fix != nil && r.Fix.Baseline == nil }

// Baselined records that run, and briefs the panel on it.
func (r *Round) Baselined(run TestRun, withheld, paths []string) error {
	r.Fix.Baseline, r.Fix.Withheld = &run, withheld
	brief, err := json.Marshal(Brief{r.Fix.Tests.Command, run, r.Fix.Finding, paths})
	r.AddText(InputBrief, "the tests", string(brief))
	return cmp.Or(err, r.changeable())
}

// SnapshotOf returns the repository as a panelist sees it, with its own edits.
func (r *Round) SnapshotOf(participant attestation.ParticipantID) Snapshot {
	s := *r.Terms.Snapshot
	if r.Fix != nil && r.Fix.Work[participant].Tree != "" {
		// What it wrote itself is no secret from it.
		s.Tree, s.Allowed = r.Fix.Work[participant].Tree, slices.Concat(s.Allowed, r.Fix.Work[participant].Written)
	}
	return s
}

// Edited records a panelist's change to one file, which was made on the tree from.
func (r *Round) Edited(participant attestation.ParticipantID, path string, from, to GitID) error {
	if r.SnapshotOf(participant).Tree != from {
		return ErrConflict.Because("another edit came between").Then("make one edit at a time")
	}
	written := r.Fix.Work[participant].Written
	if !slices.Contains(written, path) {
		written = append(written, path)
	}
	if len(written) > MaxWritten {
		return ErrLimit.Because("a patch changes at most %d files", MaxWritten).Then("finish with those")
	}
	if r.Fix.Work == nil {
		r.Fix.Work = map[attestation.ParticipantID]Workpiece{}
	}
	r.Fix.Work[participant] = Workpiece{to, written}
	return nil
}

// Untested reports whether a panelist's work has ended, and has yet to be judged.
func (r *Round) Untested(seat *Seat) bool {
	return r.Fix != nil && !r.Awaited(seat) && !slices.ContainsFunc(r.Fix.Patches, func(p Patch) bool { return p.Agent == seat.Label() })
}

// OwesTests reports whether any panelist's is.
func (r *Round) OwesTests() bool { return find(r.Panel, r.Untested) != nil }

// Tested adds a patch, and keeps the best first: by the tests, then the smallest.
func (f *Fix) Tested(p Patch) {
	f.Patches = append(f.Patches, p)
	slices.SortStableFunc(f.Patches, func(a, b Patch) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Added+a.Removed, b.Added+b.Removed), cmp.Compare(a.Agent, b.Agent))
	})
}

func (p Patch) rank() int {
	return slices.Index([]bool{
		p.Sound() && len(p.ChangesTests) == 0 && !p.Unfinished, p.Sound() && len(p.ChangesTests) == 0, p.Sound(),
		p.Result == TestsPassed, p.ID != "", true,
	}, true)
}

// Equals returns the different patches that the tests cannot tell apart, among the best that are sound.
func (f *Fix) Equals() (best []Patch) {
	for _, p := range f.Patches {
		if p.Sound() && p.rank() == f.Patches[0].rank() && !slices.ContainsFunc(best, func(other Patch) bool { return other.Digest == p.Digest }) {
			best = append(best, p)
		}
	}
	return best
}

// Enough returns how long a patch's tests may take once another's have passed, or zero until then.
func (f *Fix) Enough() time.Duration {
	if len(f.Equals()) == 0 {
		return 0
	}
	longest := f.Patches[0].MS
	if f.Baseline.Result != TestsTimedOut {
		longest = max(longest, f.Baseline.MS)
	}
	return max(5*time.Duration(longest)*time.Millisecond, leastPatience)
}

// Shuffled returns patches in the order that the chair reads them.
func (r *Round) Shuffled(patches []Patch) []Patch {
	return drawn(r, "chair", patches, func(p Patch) string { return string(p.ID) })
}

// maxBundledDiff is in bytes. Of a larger one, a bundle has the digest.
const maxBundledDiff = 256 << 10

// Chose is EndDraft for a fix. The id is empty if no patch is sound.
func (r *Round) Chose(id PatchID, diff []byte) error {
	if r.Fix.Chosen = id; len(diff) <= maxBundledDiff {
		r.Fix.Diff = diff
	}
	return r.EndDraft(r.fixed().Text())
}

// Fixed is what an answer says of a fix.
type Fixed struct {
	Command    string     `json:"command"`
	Unconfined bool       `json:"unconfined,omitzero"`
	Before     TestResult `json:"before"`
	Patches    []Patch    `json:"patches"`
	Chosen     PatchID    `json:"chosen,omitzero"`
	Diff       []byte     `json:"diff,omitzero" doc:"Of the chosen patch, up to 256 KiB."`
}

// fixed leaves out the tests' output, which may show more of the code than the patch does.
func (r *Round) fixed() *Fixed {
	f := r.Fix
	if f == nil {
		return nil
	}
	fixed := &Fixed{f.Tests.Command, f.Tests.Unconfined, f.Baseline.Result, slices.Clone(f.Patches), f.Chosen, f.Diff}
	for i := range fixed.Patches {
		fixed.Patches[i].Output = ""
	}
	return fixed
}

// Text is the answer of a fix. A bundle is checked against it, so other words
// would fail those that have been published.
func (f Fixed) Text() string {
	var b strings.Builder
	if f.Chosen == "" {
		b.WriteString("No patch is chosen.\n")
	} else {
		fmt.Fprintf(&b, "Patch %s is chosen.\n", f.Chosen)
	}
	fmt.Fprintf(&b, "Tests: %s\nBefore: %s\n", f.Command, f.Before)
	for _, p := range f.Patches {
		fmt.Fprintf(&b, "\n%s, by %s: %s, %s", cmp.Or(p.ID, "No change"), p.Agent, p.Result, english.Plural(len(p.Files), "file", ""))
		if len(p.ChangesTests) > 0 {
			b.WriteString(", changes tests")
		}
	}
	if f.Chosen != "" {
		b.WriteString("\n\n" + strings.ToValidUTF8(string(f.Diff), "\uFFFD"))
	}
	return text.Cut(b.String(), MaxAnswerChars)
}

// Consistent reports whether the choice is a sound patch, and the diff that patch's.
func (f Fixed) Consistent() bool {
	if f.Chosen == "" {
		return len(f.Diff) == 0
	}
	return slices.ContainsFunc(f.Patches, func(p Patch) bool {
		return p.ID == f.Chosen && p.Sound() && (len(f.Diff) == 0 || p.Digest == attestation.DigestOf(f.Diff))
	})
}
