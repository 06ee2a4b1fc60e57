package corpus

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/corpus/finding"
)

// ErrUnreadable excuses a reviewer whose model gave no list of findings.
var ErrUnreadable = refusal.New(refusal.Corpus, refusal.Conflict, "unreadable-reply",
	"its reply was not a list of findings, also when it was asked again", "review again, or seat a stronger model")

// A Review is what a round of that method has found. It is sifted once the
// reviewers have answered, and judged once the findings have been checked.
type Review struct {
	FailOn finding.Severity `json:"fail_on,omitzero"`
	Files  []string         `json:"files"` // of the change, in its order

	Sifted   bool              `json:"sifted,omitzero"`
	Findings []finding.Finding `json:"findings,omitzero"` // in order, those that are dropped too
	// Incomplete says why the review does not cover the change, and Caveats what else it lacks.
	Incomplete []string `json:"incomplete,omitzero"`
	Caveats    []string `json:"caveats,omitzero"`
	// Fixed and Unraised are the findings of earlier reviews that nobody raised again.
	Fixed    []finding.Finding `json:"fixed,omitzero"`
	Unraised []finding.Finding `json:"unraised,omitzero"`
	// Disputes holds, for each panelist, the findings that it is asked to refute.
	Disputes map[attestation.ParticipantID]Input `json:"disputes,omitzero"`
}

// OwesSifting reports whether the reviewers' answers have yet to be made one list.
func (r *Round) OwesSifting() bool { return r.Review != nil && !r.Review.Sifted }

// CanSift refuses while an answer may yet come, or if too few have.
func (r *Round) CanSift() error {
	if err := r.changeable(); err != nil {
		return err
	}
	if seat := find(r.Panel, r.Awaited); seat != nil || r.Selected.IsZero() {
		return early("sift the findings", "wait for the panel's turns")
	}
	return r.enoughSaid()
}

// Sift records the findings, and gives each to a reviewer who did not raise it.
// reports are the reviewers' turns by their labels, as far as they could be read.
func (r *Round) Sift(findings []finding.Finding, reports map[string]finding.Report) {
	v := r.Review
	v.Sifted, v.Findings, v.Disputes = true, findings, map[attestation.ParticipantID]Input{}
	r.account(reports)
	disputes, sizes := map[*Seat][]Dispute{}, map[*Seat]int{}
	for i := range v.Findings {
		f := &v.Findings[i]
		if f.Status != finding.Unchecked {
			continue
		}
		if len(f.RaisedBy) > 1 && len(f.RaisedBy) == len(reports) {
			f.Status = finding.Confirmed
		} else if seat := r.checker(*f, reports, sizes); seat != nil {
			d := disputeOf(*f)
			encoded, _ := json.Marshal(d) // it holds only valid text
			f.Check, disputes[seat], sizes[seat] = &finding.Check{By: seat.Label()}, append(disputes[seat], d), sizes[seat]+len(encoded)
		}
	}
	for seat, list := range disputes {
		encoded, _ := json.Marshal(list)
		v.Disputes[seat.Participant] = r.keep(InputDisputes, "the findings to check", string(encoded))
	}
}

// checker returns the reviewer with the least to check so far, among those who did not raise a finding.
// Another seat of the same agent is the last choice.
func (r *Round) checker(f finding.Finding, reports map[string]finding.Report, sizes map[*Seat]int) (best *Seat) {
	load := func(s *Seat) int {
		if slices.ContainsFunc(r.Panel, func(twin Seat) bool { return twin.Name() == s.Name() && slices.Contains(f.RaisedBy, twin.Label()) }) {
			return sizes[s] + maxDisputeBytes
		}
		return sizes[s]
	}
	for i := range r.Panel {
		seat := &r.Panel[i]
		if _, reviewed := reports[seat.Label()]; reviewed && seat.Out == nil && !slices.Contains(f.RaisedBy, seat.Label()) &&
			sizes[seat] < maxDisputeBytes && (best == nil || load(seat) < load(best)) {
			best = seat
		}
	}
	return best
}

// maxDisputeBytes is about as much as one panelist checks. The least grave beyond it stay unchecked.
const maxDisputeBytes = 96 << 10

// A Dispute is a finding as its checker gets it, without who raised it.
type Dispute struct {
	finding.Place
	Words []string `json:"words"`
}

func disputeOf(f finding.Finding) Dispute {
	d := Dispute{f.Place, []string{f.Title + "\n" + f.Body}}
	for _, also := range f.Also {
		d.Words = append(d.Words, also.Title+"\n"+also.Body)
	}
	return d
}

// Disputed returns the findings that a panelist was asked to refute, as it knows them by number.
func (r *Round) Disputed(seat *Seat) (findings []*finding.Finding) {
	for i := range r.Review.Findings {
		if f := &r.Review.Findings[i]; f.Check != nil && f.Check.By == seat.Label() {
			findings = append(findings, f)
		}
	}
	return findings
}

// account works out what the review lacks. Under a gate, any doubt counts against it.
func (r *Round) account(reports map[string]finding.Report) {
	v, quorum := r.Review, max(1, r.Terms.Quorum)
	lacks := func(fatal bool, format string, args ...any) {
		if words := text.Line(fmt.Sprintf(format, args...), 600); fatal {
			v.Incomplete = append(v.Incomplete, words)
		} else {
			v.Caveats = append(v.Caveats, words)
		}
	}
	gated, readers := v.FailOn != "", make([]int, len(v.Files))
	for _, seat := range r.Panel {
		report, reviewed := reports[seat.Label()]
		switch {
		case !reviewed && r.Spoken(&seat) > 0:
			lacks(gated, "the turn of %s could not be read", seat.Label())
		case !reviewed:
			lacks(gated && seat.Out.Code == ErrUnreadable.Code, "%s gave no review: %s", seat.Label(), seat.Out.Reason)
		case report.Omitted > 0:
			lacks(gated, "%s raised %d more findings than a turn holds, which were the least grave", seat.Label(), report.Omitted)
		}
		for _, gap := range report.Gaps {
			if gap.First <= gap.Last && gap.Last < len(v.Files) {
				lacks(gated && gap.Unreadable, "%s did not review %s: %s", seat.Label(), some(v.Files[gap.First:gap.Last+1]), gap.Why)
			}
		}
		for i := range readers {
			if reviewed && !slices.ContainsFunc(report.Gaps, func(gap finding.Gap) bool { return gap.First <= i && i <= gap.Last }) {
				readers[i]++
			}
		}
	}
	var short []string
	for i, n := range readers {
		if n < quorum {
			short = append(short, v.Files[i])
		}
	}
	if len(short) > 0 && quorum == 1 {
		lacks(true, "nobody reviewed %s", some(short))
	} else if len(short) > 0 {
		lacks(true, "fewer than the quorum of %d reviewed %s", quorum, some(short))
	}
	for _, out := range r.Terms.Snapshot.LeftOut {
		if out.Unreviewed && gated && len(v.Incomplete) < maxIncomplete {
			lacks(true, "nobody reviewed %s", out)
		}
	}
}

const maxIncomplete = 32

func some(paths []string) string {
	const named = 3
	if len(paths) > named {
		return strings.Join(paths[:named], ", ") + " and " + english.Plural(len(paths)-named, "more file", "")
	}
	return strings.Join(paths, ", ")
}

// Reviewed is what an answer says of a review.
type Reviewed struct {
	Findings    []finding.Finding `json:"findings"`
	Dropped     []finding.Finding `json:"dropped"`
	Incomplete  []string          `json:"incomplete,omitzero" doc:"Why it does not cover the whole change."`
	LeftOut     []Omission        `json:"left_out,omitzero"`
	MoreLeftOut int               `json:"more_left_out,omitzero"`
}

const maxLeftOut = 200 // that an answer names

// reviewed leaves out the code, since a bundle may go to those who have no right to it.
func (r *Round) reviewed() *Reviewed {
	if r.Review == nil {
		return nil
	}
	v := &Reviewed{Incomplete: r.Review.Incomplete}
	for _, out := range r.Terms.Snapshot.LeftOut {
		if len(v.LeftOut) == maxLeftOut {
			v.MoreLeftOut++
		} else if !out.Secret || out.Unreviewed { // or it is in no commit
			v.LeftOut = append(v.LeftOut, out)
		}
	}
	for _, f := range r.Review.Findings {
		if f.Code = (finding.Code{}); f.Status.Stands() {
			v.Findings = append(v.Findings, f)
		} else {
			v.Dropped = append(v.Dropped, f)
		}
	}
	return v
}

// Text is the answer of a review. A bundle is checked against it, so other words
// would fail those that have been published.
func (v Reviewed) Text() string {
	var b strings.Builder
	for _, why := range v.Incomplete {
		fmt.Fprintf(&b, "Incomplete: %s.\n", why)
	}
	fmt.Fprintf(&b, "%s, and %d dropped.\n", english.Plural(len(v.Findings), "finding", ""), len(v.Dropped))
	for _, f := range v.Findings {
		fmt.Fprintf(&b, "\n%s:%d: %s: %s\n%s\n(%s; %s; raised by %s)\n", f.File, f.Line, f.Severity, f.Title, f.Body, f.ID, f.Status, strings.Join(f.RaisedBy, ", "))
	}
	return text.Cut(strings.TrimSuffix(b.String(), "\n"), MaxAnswerChars)
}
