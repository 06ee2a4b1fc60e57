// Package report words a review for people, and writes it for the programs that
// show findings: as Markdown, SARIF and rdjson.
package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/round"
)

// Headline says in a sentence what a review found.
func Headline(v round.View) string {
	r := v.Review
	files := english.Plural(len(r.Files), "file", "")
	if len(r.Findings) == 0 {
		return "No findings in " + files + "."
	}
	var counts []string
	for _, severity := range slices.Backward(finding.Severities) {
		if n := countOf(r.Findings, func(f round.FindingView) bool { return f.Severity == severity }); n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", severity))
		}
	}
	return fmt.Sprintf("%s in %s: %s.", english.Plural(len(r.Findings), "finding", ""), files, strings.Join(counts, ", "))
}

func countOf(findings []round.FindingView, is func(round.FindingView) bool) (n int) {
	for _, f := range findings {
		if is(f) {
			n++
		}
	}
	return n
}

// Since says how a review differs from the one before, or is empty for a first.
func Since(r *round.ReviewView) string {
	again := countOf(r.Findings, func(f round.FindingView) bool { return f.Again })
	if again+len(r.Fixed)+len(r.Unraised) == 0 {
		return ""
	}
	return fmt.Sprintf("Since the last review: %d new, %d still there, %d fixed.", len(r.Findings)-again, again, len(r.Fixed))
}

// Where says where a finding stands, as editors take it.
func Where(p finding.Place) string { return p.File + ":" + strconv.Itoa(p.Line) }

// Standing says who raised a finding, and what became of it.
func Standing(f round.FindingView) string {
	words := "raised by " + english.OxfordWordSeries(f.RaisedBy, "and")
	switch {
	case f.Status == finding.Dismissed:
		words += strings.TrimSuffix("; dismissed: "+f.Why, ": ")
	case f.Status == finding.Unanchored:
		words += "; its quotation is not in that file"
	case f.Check != nil && f.Status == finding.Unchecked:
		words += "; " + f.Check.By + " doubts it, without evidence"
	case f.Check != nil:
		words += "; " + string(f.Status) + " by " + f.Check.By
	case f.Status == finding.Unchecked:
		words += "; unchecked"
	}
	if f.Again && f.Status.Stands() {
		words += "; still there"
	}
	return words
}

// A Line is a line of a finding's code.
type Line struct {
	Number string // empty where it has none, and "-" if the change removes it
	Text   string
	Quoted bool
}

// Lines returns a finding's code, with that around it.
func Lines(p finding.Place) (lines []Line) {
	for i, line := range slices.Concat(p.Code.Before, p.Code.Lines, p.Code.After) {
		at := i - len(p.Code.Before)
		l := Line{strconv.Itoa(p.Line + at), line, at >= 0 && at < len(p.Code.Lines)}
		if p.Removed {
			l.Number = map[bool]string{true: "-"}[l.Quoted]
		}
		lines = append(lines, l)
	}
	return lines
}

// LeftOut names the changed files that the panel was not given, as far as a line holds them.
func LeftOut(s *corpus.Snapshot) string {
	var named []string
	for _, out := range s.LeftOut {
		named = append(named, out.String())
	}
	return text.Line(strings.Join(named, ", "), 2000)
}
