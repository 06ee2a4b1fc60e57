package corpus_test

import (
	"slices"
	"strings"
	"testing"

	"moot/attestation"
	"moot/node/corpus"
	"moot/node/corpus/finding"
)

func reviewing(t *testing.T, seats int) *sitting {
	s := sit(t, corpus.MethodReview, seats)
	s.Terms.Snapshot, s.Review = &corpus.Snapshot{}, &corpus.Review{Files: []string{"a", "b", "c"}}
	return s
}

func TestWhoMayReadARepository(t *testing.T) {
	s := reviewing(t, 4)
	reads := func(place int) error {
		_, err := s.MayRead(s.node.Node(), s.Panel[place].Participant)
		return err
	}
	expect(t, "before it is called", reads(0), corpus.ErrClosed)
	s.call()
	expect(t, "in its turn", reads(0), nil)
	_, err := s.MayRead(attestation.NewKey().Node(), s.Panel[0].Participant)
	expect(t, "another node, in a panelist's name", err, corpus.ErrBinding)
	_, err = s.MayRead(s.node.Node(), attestation.NewKey().Participant())
	expect(t, "another agent of a panelist's node", err, corpus.ErrBinding)

	s.Reads = slices.Repeat([]corpus.Read{{Agent: "b/x0", Refused: true}}, corpus.MaxReads)
	expect(t, "after all its reads", reads(0), corpus.ErrLimit)
	expect(t, "after another's", reads(1), nil)
	s.Reads = []corpus.Read{{Agent: "b/x0", Bytes: corpus.MaxReadBytes}}
	expect(t, "after all its bytes", reads(0), corpus.ErrLimit)

	s.say(1, "{}")
	expect(t, "after its turn", reads(1), corpus.ErrClosed)
	s.Drop(&s.Panel[2], corpus.Absence{Outcome: corpus.OutcomeLate})
	expect(t, "once it is dropped", reads(2), corpus.ErrClosed)
	expect(t, "the last", reads(3), nil)
	s.Cancelled = true
	expect(t, "after the round", reads(3), corpus.ErrClosed)
	s.Cancelled, s.Terms.Snapshot = false, nil
	expect(t, "in a round without one", reads(3), corpus.ErrClosed)
}

func TestAFindingIsCheckedByOneWhoDidNotRaiseIt(t *testing.T) {
	s := reviewing(t, 3).answered(0)
	by := func(labels ...string) finding.Finding {
		return finding.Finding{RaisedBy: labels, Status: finding.Unchecked}
	}
	dismissed := by("b/x0")
	dismissed.Status = finding.Dismissed
	s.Sift([]finding.Finding{by("b/x0", "b/x1", "b/x2"), by("b/x0", "b/x1"), by("b/x0"), dismissed}, map[string]finding.Report{"b/x0": {}, "b/x1": {}, "b/x2": {}})
	if f := s.Review.Findings; f[0].Status != finding.Confirmed || f[0].Check != nil || f[1].Check.By != "b/x2" || f[2].Check.By != "b/x1" || f[3].Check != nil {
		t.Errorf("%+v", f)
	}
	if called := s.call(); !slices.Equal(called, []int{1, 2}) {
		t.Errorf("called %v", called)
	}
}

func TestWhatLeavesAReviewIncomplete(t *testing.T) {
	gap := func(first, last int) finding.Report {
		return finding.Report{Gaps: []finding.Gap{{First: first, Last: last}}}
	}
	type reports = map[string]finding.Report
	for name, c := range map[string]struct {
		reports     reports
		quorum      int
		open, gated string // what is incomplete without a gate, and with one
	}{
		"nothing":               {reports{"b/x0": {}, "b/x1": {}}, 2, "", ""},
		"a gap that one fills":  {reports{"b/x0": gap(0, 1), "b/x1": gap(2, 2)}, 1, "", ""},
		"one that nobody does":  {reports{"b/x0": gap(0, 1), "b/x1": gap(1, 2)}, 1, "nobody reviewed b", "nobody reviewed b"},
		"one below the quorum":  {reports{"b/x0": gap(2, 2), "b/x1": {}}, 2, "quorum of 2 reviewed c", "quorum of 2 reviewed c"},
		"one beyond the change": {reports{"b/x0": gap(2, 99), "b/x1": gap(2, 2)}, 1, "nobody reviewed c", "nobody reviewed c"},
		"an unreadable part":    {reports{"b/x0": {Gaps: []finding.Gap{{Unreadable: true}}}, "b/x1": {}}, 1, "", "b/x0 did not review a"},
		"an unreadable turn":    {reports{"b/x0": {}}, 1, "", "b/x1 could not be read"},
		"omitted findings":      {reports{"b/x0": {Omitted: 2}, "b/x1": {}}, 1, "", "2 more findings"},
	} {
		for failOn, want := range map[finding.Severity]string{"": c.open, finding.High: c.gated} {
			s := reviewing(t, 2).answered(0)
			s.Terms.Quorum, s.Review.FailOn = c.quorum, failOn
			s.Sift(nil, c.reports)
			if got := strings.Join(s.Review.Incomplete, "\n"); (got == "") != (want == "") || !strings.Contains(got, want) {
				t.Errorf("%s, failing on %q: %q", name, failOn, got)
			}
		}
	}
}
