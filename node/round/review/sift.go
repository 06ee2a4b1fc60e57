package review

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"moot/node/corpus"
	"moot/node/corpus/finding"
)

// Sifted is the reviewers' claims as one list, and what became of earlier reviews' findings.
type Sifted struct {
	Findings        []finding.Finding
	Fixed, Unraised []finding.Finding
}

// Sift anchors and groups the reviewers' claims. A finding that the repository
// knows keeps its id, and its dismissal.
func Sift(ctx context.Context, l *Locator, panel []corpus.Seat, reports map[string]finding.Report, known []Known) (s Sifted, _ error) {
	var raised []finding.Raised
	for _, seat := range panel {
		for _, claim := range reports[seat.Label()].Claims {
			place, err := l.Anchor(ctx, claim.File, claim.Quote, claim.Line)
			if err != nil {
				return s, err
			}
			raised = append(raised, finding.Raised{Claim: claim, By: seat.Label(), Place: place})
		}
	}
	s.Findings = finding.Group(raised)
	finding.Sort(s.Findings)

	taken := map[finding.ID]bool{}
	places := make([]*finding.Place, len(known))
	for i, k := range known {
		taken[k.ID] = true
		_, exists := l.files.Find(k.File)
		if exists && l.sources[k.File] == nil && !k.openOn(l.files.Branch) {
			continue // nothing here can be it
		}
		var err error
		if places[i], err = l.follow(ctx, k.Place); err != nil {
			return s, err
		}
	}
	matched := match(s.Findings, known, places)
	for i, k := range known {
		switch now := places[i]; {
		case matched[i] || !k.openOn(l.files.Branch):
		case now == nil:
			if gone, err := l.gone(ctx, k.Place); err != nil {
				return s, err
			} else if gone {
				s.Fixed = append(s.Fixed, k.Finding)
			}
		case !now.Code.Equal(k.Code):
			s.Fixed = append(s.Fixed, k.Finding)
		case l.changed(now.File) != nil:
			k.Place = *now
			s.Unraised = append(s.Unraised, k.Finding)
		}
	}
	for i := range s.Findings {
		f := &s.Findings[i]
		for n := 0; f.ID == ""; n++ {
			sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %d", l.files.Names[0], f.File, strings.Join(f.Code.Lines, "\n"), n))
			if id := finding.ID(hex.EncodeToString(sum[:5])); !taken[id] {
				f.ID, taken[id] = id, true
			}
		}
	}
	return s, nil
}

// match pairs findings with known ones at their place, those with the likest titles first.
func match(findings []finding.Finding, known []Known, places []*finding.Place) (matched map[int]bool) {
	type pair struct {
		f        *finding.Finding
		k        int
		likeness float64
	}
	var pairs []pair
	for k, place := range places {
		for i := range findings {
			f := &findings[i]
			if place == nil || f.Status == finding.Unanchored || !f.Same(*place) {
				continue
			}
			// To dismiss a remark on a line is not to dismiss a graver fault that is found there later.
			if known[k].Verdict != Dismissed || f.Severity.Compare(known[k].Severity) <= 0 {
				pairs = append(pairs, pair{f, k, finding.Likeness(f.Title, known[k].Title)})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.likeness, a.likeness) })
	matched = map[int]bool{}
	for _, p := range pairs {
		if k := known[p.k]; p.f.ID == "" && !matched[p.k] {
			matched[p.k], p.f.ID, p.f.Again = true, k.ID, k.Open
			if k.Verdict == Dismissed {
				p.f.Status = finding.Dismissed
			}
		}
	}
	return matched
}

// Judge applies a checker's verdicts to the findings that it was given.
func Judge(ctx context.Context, l *Locator, disputed []*finding.Finding, report finding.Report) error {
	for n, f := range disputed {
		at := slices.IndexFunc(report.Verdicts, func(v finding.Verdict) bool { return v.Number == n+1 })
		if at < 0 {
			f.Check = nil
			continue
		}
		v := report.Verdicts[at]
		evidence, err := l.standing(ctx, cmp.Or(v.File, f.File), v.Quote, f.Line) // a line that is gone protects nothing
		if err != nil {
			return err
		}
		f.Judge(v, evidence != nil && !evidence.Same(f.Place)) // to repeat the accused line shows nothing
	}
	return nil
}
