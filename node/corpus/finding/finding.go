// Package finding holds the pure rules of a review: reading a reviewer's reply,
// finding where its quotations stand, and making one ordered list of several.
//
//	reply ─ Read ─▶ Claim ─ Source.Anchor ─▶ Place ─ Group ─▶ Finding ─ Judge ─▶ Status
package finding

import (
	"cmp"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"moot/internal/shape"
)

// A Severity says how much a finding matters.
type Severity string

// The severities.
const (
	Low    Severity = "low"
	Medium Severity = "medium"
	High   Severity = "high"
)

// Severities are in rising order.
var Severities = []Severity{Low, Medium, High}

// Schema implements huma.SchemaProvider.
func (Severity) Schema(huma.Registry) *huma.Schema { return shape.Enum(Severities...) }

// Compare returns a positive number if s is graver than other.
func (s Severity) Compare(other Severity) int {
	return cmp.Compare(slices.Index(Severities, s), slices.Index(Severities, other))
}

// A Status says what became of a finding.
type Status string

// The statuses. The first two stand, and the rest are dropped.
const (
	Confirmed  Status = "confirmed"  // another panelist could not refute it, or all raised it
	Unchecked  Status = "unchecked"  // nobody else has judged it
	Refuted    Status = "refuted"    // by another panelist, with a quotation
	Unanchored Status = "unanchored" // its quotation does not stand in that file
	Dismissed  Status = "dismissed"  // by the owner
)

// Stands reports whether a finding with this status is on the list.
func (s Status) Stands() bool { return s == Confirmed || s == Unchecked }

// An ID names a finding in its repository, from one review to the next.
type ID string

// A Finding is what one or more reviewers say of one place. Its words are theirs.
type Finding struct {
	ID ID `json:"id" maxLength:"32"`
	Place
	Severity Severity  `json:"severity"`
	Title    string    `json:"title"`
	Body     string    `json:"body"`
	RaisedBy []string  `json:"raised_by" doc:"Panelists, as NODE/AGENT."`
	Status   Status    `json:"status" enum:"confirmed,unchecked,refuted,unanchored,dismissed"`
	Also     []Wording `json:"also,omitzero" doc:"What the others who raised it said."`
	// Check is by the panelist who was asked to refute it.
	Check *Check `json:"check,omitzero"`
	Again bool   `json:"again,omitzero" doc:"An earlier review raised it too."`
}

// A Wording is one reviewer's words for a finding.
type Wording struct {
	By    string `json:"by"`
	Title string `json:"title"`
	Body  string `json:"body"`
}

// A Check is a second panelist's look at a finding.
type Check struct {
	By     string `json:"by"`
	Reason string `json:"reason,omitzero" doc:"Absent until it has judged."`
}

// A Raised is a reviewer's claim, with where it stands if it does.
type Raised struct {
	Claim
	By    string
	Place *Place
}

// Group makes one finding of what different reviewers say about one place, in
// the words of the gravest. No words are lost, since two faults may share a line.
func Group(all []Raised) (findings []Finding) {
	all = slices.Clone(all)
	slices.SortStableFunc(all, func(a, b Raised) int { return b.Severity.Compare(a.Severity) })
	type said struct {
		by, file, title string
		line            int
	}
	seen := map[said]bool{}
	for _, r := range all {
		f := Finding{Place: Place{File: r.File, Line: r.Line, EndLine: r.Line}, Severity: r.Severity, Title: r.Title, Body: r.Body, RaisedBy: []string{r.By}, Status: Unanchored}
		if r.Place != nil {
			f.Place, f.Status = *r.Place, Unchecked
		}
		key := said{r.By, f.File, f.Title, f.Line}
		if seen[key] {
			continue
		}
		seen[key] = true
		at := Likest(f, findings, func(other Finding) bool {
			return f.Status == Unchecked && other.Status == Unchecked && f.Same(other.Place) && !slices.Contains(other.RaisedBy, r.By)
		})
		if at < 0 {
			findings = append(findings, f)
			continue
		}
		group := &findings[at]
		if group.RaisedBy = append(group.RaisedBy, r.By); f.Title != group.Title || f.Body != group.Body {
			group.Also = append(group.Also, Wording{r.By, f.Title, f.Body})
		}
	}
	return findings
}

// Likest returns the index of the finding whose title has most in common with
// f's, among those that fit. It is -1 if none does.
func Likest(f Finding, among []Finding, fits func(Finding) bool) int {
	best, most := -1, -1.0
	for i, other := range among {
		if fits(other) {
			if shared := Likeness(f.Title, other.Title); shared > most {
				best, most = i, shared
			}
		}
	}
	return best
}

// Sort puts the gravest first, and among equals what most panelists raised.
func Sort(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(b.Severity.Compare(a.Severity), cmp.Compare(len(b.RaisedBy), len(a.RaisedBy)), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
}

// Judge records a verdict. A refutation counts only with evidence: a quotation
// that stands in the code.
func (f *Finding) Judge(v Verdict, evident bool) {
	switch {
	case !v.Refuted:
		f.Status = Confirmed
	case evident:
		f.Status = Refuted
	}
	f.Check = &Check{By: f.Check.By, Reason: v.Reason}
}
