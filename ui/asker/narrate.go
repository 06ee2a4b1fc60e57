package asker

import (
	"fmt"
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
	}
	for _, report := range v.Attachments {
		if n.news("attached", report.Name, report.Digest) {
			events = append(events, Attached(report)...)
		}
	}
	for _, bid := range v.Bids {
		if name := Speaker(bid.Provider, bid.Agent); bid.Bid != "" && bid.State != corpus.CandidateDeclined && n.news("bid", name) {
			step("bid", name+", "+Price(bid.Price))
		}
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
			names = append(names, Speaker(seat.Provider, seat.Agent))
		}
		step("panel", strings.Join(names, ", "))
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
	for _, turn := range v.Turns {
		if turn.Text != "" && n.news("turn", turn.Turn) {
			verb := " answers"
			if turn.Phase == corpus.PhaseCritique {
				verb = " responds to the others"
			}
			events = append(events, Event{Turn, turn.Speaker + verb, turn.Text})
		}
	}
	for _, seat := range v.Panel {
		if name := Speaker(seat.Provider, seat.Agent); seat.Reason != "" && n.news("out", name) {
			events = append(events, Event{Kind: Dropout, Text: fmt.Sprintf("%s dropped out (%s): %s", name, seat.Outcome, text.Line(seat.Reason, MaxReason))})
		}
	}
	return events
}
