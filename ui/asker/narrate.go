package asker

import (
	"fmt"
	"slices"
	"strings"

	"moot/internal/text"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/round"
)

// MaxReason is how much of a peer's reason is shown, in characters.
const MaxReason = 300

// A Kind says how an event is shown.
type Kind int

// The kinds.
const (
	Step    Kind = iota // a word, and a line about it
	Turn                // who speaks, and what they say
	Dropout             // a warning, without a label
	Caveat              // a warning about the step above it
)

// An Event is one thing that happened in a round. Its words may be a peer's.
type Event struct {
	Kind        Kind
	Label, Text string
}

// A Narrator turns a round's successive views into a story, telling each thing
// once. The zero Narrator has told nothing.
type Narrator struct{ told map[string]bool }

// news reports whether this is the first mention of something.
func (n *Narrator) news(about ...any) bool {
	if n.told == nil {
		n.told = map[string]bool{}
	}
	key := fmt.Sprintln(about...)
	first := !n.told[key]
	n.told[key] = true
	return first
}

// Tell returns what is new in a view.
func (n *Narrator) Tell(v round.View) (events []Event) {
	step := func(label, line string) { events = append(events, Event{Step, label, line}) }
	if n.news("round") {
		step("round", ShortID(v.Query))
		step("topic", string(v.Topic))
		step("method", string(v.Method))
		if v.Snapshot != nil {
			events = append(events, repositoryEvents(v)...)
		}
	}
	if v.Fix != nil && v.Fix.Baseline != nil && n.news("baseline") {
		step("before", "the tests "+v.Fix.Baseline.String())
	}
	for _, report := range v.Attachments {
		if n.news("attached", report.Name, report.Digest) {
			events = append(events, Attached(report)...)
		}
	}
	for _, bid := range v.Bids {
		if bid.Bid == "" || bid.State == corpus.CandidateDeclined || !n.news("bid", bid.Name) {
			continue
		}
		terms := Price(bid.Price)
		if bid.Own {
			terms = "your own"
		}
		step("bid", bid.Name+", "+terms)
	}
	for _, skipped := range v.Skipped {
		// While bids are open, a candidate that failed may yet be tried again.
		if name := Speaker(skipped.Provider, skipped.Agent); v.State != corpus.StateBidding && n.news("skipped", name) {
			step("skipped", name+": "+text.Line(skipped.Reason, MaxReason))
		}
	}
	if len(v.Panel) > 0 && n.news("panel") {
		var names []string
		for _, seat := range v.Panel {
			names = append(names, seat.Name)
		}
		if step("panel", strings.Join(names, ", ")); v.Snapshot != nil && lent(v) {
			events = append(events, Event{Kind: Caveat, Text: round.ReadersKeep})
		}
	}
	return append(events, n.Turns(v)...)
}

// Attached says what a file became.
func Attached(r attachment.Report) []Event {
	events := []Event{{Step, "attached", r.Name + ": " + r.Summary}}
	for _, warning := range r.Warnings {
		events = append(events, Event{Kind: Caveat, Text: r.Name + ": " + warning})
	}
	for _, secret := range r.Secrets {
		events = append(events, Event{Kind: Caveat, Text: r.Where(secret) + " seems to hold a secret"})
	}
	return events
}

// Turns is Tell for the discussion alone.
func (n *Narrator) Turns(v round.View) (events []Event) {
	for i, read := range v.Reads {
		if n.news("read", i) {
			events = append(events, Event{Step, map[bool]string{false: "read", true: "work"}[v.Fix != nil], Read(read)})
		}
	}
	for _, turn := range v.Turns {
		switch {
		case turn.Standing == round.TurnInReview && n.news("in review", turn.Turn):
			events = append(events, Event{Step, "waiting", fmt.Sprintf("%s has written its turn, which awaits its owner's review until %s", turn.Speaker, turn.Due.Local().Format("15:04"))})
		case turn.Standing == round.TurnGone && n.news("turn", turn.Turn):
			events = append(events, Event{Step, "gone", fmt.Sprintf("the text of turn %d, by %s, was held in memory only", turn.Turn, turn.Speaker)})
		case turn.Text == "" || !n.news("turn", turn.Turn):
		case v.Fix != nil: // its words come with its patch
			events = append(events, Event{Step, "done", turn.Speaker})
		case v.Review != nil:
			events = append(events, reviewTurn(turn))
		default:
			events = append(events, Event{Turn, Heading(v, turn), turn.Text})
		}
	}
	if v.Fix != nil {
		events = append(events, n.tests(v.Fix)...)
	}
	for _, seat := range v.Panel {
		if seat.Away && n.news("away", seat.Name, seat.Turns) {
			events = append(events, Event{Step, "waiting", seat.Name + " cannot be reached, and keeps its seat until its turn is due"})
		}
		if seat.Reason != "" && seat.Outcome != corpus.OutcomeSpare && n.news("out", seat.Name) {
			events = append(events, Event{Kind: Dropout, Text: fmt.Sprintf("%s dropped out (%s): %s", seat.Name, seat.Outcome, text.Line(seat.Reason, MaxReason))})
		}
	}
	return events
}

// Heading says whose a turn is, and what it is.
func Heading(v round.View, turn round.TurnView) string {
	who := turn.Speaker
	// Panelists who have read each other say whom they mean by number.
	reads := slices.ContainsFunc(v.Phases, func(p corpus.Phase) bool { return p.Who == corpus.Everyone && len(p.Reads) > 0 })
	if at := slices.IndexFunc(v.Panel, func(p round.PanelistView) bool { return p.Name == who }); at >= 0 && (reads || turn.Phase != corpus.PhaseAnswer) {
		who += " (" + v.Panel[at].Alias + ")"
	}
	switch {
	case turn.Phase != corpus.PhaseAnswer:
		return who + " responds to the others"
	case turn.Choice != "":
		return who + " votes " + string(turn.Choice)
	case len(v.Choices) > 0 && turn.Digest != "":
		return who + " makes no clear choice"
	}
	return who + " answers"
}

// AtWork says who is writing, and what else is known while there is no text to show.
func AtWork(w round.Writing) (who, note string) {
	who = w.Speaker + " is writing"
	if w.Turn == 0 {
		who = w.Speaker + " is drafting"
	}
	if w.Progress != "" {
		return w.Speaker, w.Progress
	}
	return who, fmt.Sprintf("%d characters so far", w.Written)
}
