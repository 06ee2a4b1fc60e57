package asker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/round"
	"moot/node/round/repo"
)

// Served says what a panel may read of a round's repository.
func Served(s *corpus.Snapshot) string {
	return "every file of " + s.Name() + ", but ignored ones, links and what looks like a secret"
}

func repositoryEvents(v round.View) (events []Event) {
	s := v.Snapshot
	if v.Review != nil {
		events = append(events, Event{Step, "change", fmt.Sprintf("%s since %s (%s)", english.Plural(len(v.Review.Files), "file", ""), s.Since, s.Base.Short())})
	}
	events = append(events, Event{Step, "open", Served(s)})
	if v.Fix != nil {
		events = append(events, Event{Step, "tests", Runs(v.Fix)})
	}
	for _, out := range s.LeftOut {
		if out.Secret {
			events = append(events, Event{Kind: Caveat, Text: out.Path + " is withheld: " + out.Why + ". --allow-secret with its path lets the panel have it."})
		}
	}
	return events
}

// Runs says what a fix's panel may have run on this machine.
func Runs(f *round.FixView) string {
	if f.Unconfined {
		return f.Command + ", on each panelist's patch, with all that you have"
	}
	return f.Command + ", on each panelist's patch, in the sandbox"
}

// tests tells the results of a fix as they come.
func (n *Narrator) tests(f *round.FixView) (events []Event) {
	for _, p := range f.Patches {
		if n.news("patch", p.Agent) {
			events = append(events, Event{Step, "patch", p.Agent + ": " + text.Line(p.String(), MaxReason)})
		}
	}
	return events
}

// Read says what a panelist did with a tool.
func Read(r corpus.Read) string {
	words := r.Agent + " reads " + r.Path
	switch {
	case r.Refused:
		words = r.Agent + " is refused " + r.Path
	case r.Tool == corpus.RunTests:
		words = r.Agent + " runs the tests"
	case r.Tool == repo.EditFile, r.Tool == repo.WriteFile:
		words = r.Agent + " changes its copy of " + r.Path
	case r.Pattern != "":
		words = fmt.Sprintf("%s searches for %q", r.Agent, r.Pattern)
		if len(r.Found) > 0 {
			words += ", and sees lines of " + text.Line(strings.Join(r.Found, ", "), MaxReason)
		}
	case r.Tool == "ListFiles":
		words = r.Agent + " lists " + r.Path
	}
	return words
}

func lent(v round.View) bool {
	return slices.ContainsFunc(v.Bids, func(b round.BidView) bool { return !b.Own && b.State == corpus.CandidateSelected })
}

// reviewTurn sums a turn up. Its findings are shown once they are sifted.
func reviewTurn(turn round.TurnView) Event {
	report, err := finding.ReadReport([]byte(turn.Text))
	switch {
	case err != nil:
		return Event{Kind: Dropout, Text: "the turn of " + turn.Speaker + " cannot be read"}
	case turn.Phase == corpus.PhaseAnswer:
		return Event{Step, "review", turn.Speaker + " raises " + english.Plural(len(report.Claims), "finding", "")}
	}
	return Event{Step, "check", turn.Speaker + " judges " + english.Plural(len(report.Verdicts), "finding", "")}
}
