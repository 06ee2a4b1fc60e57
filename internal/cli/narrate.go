package cli

import (
	"fmt"

	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/round"
)

// maxReason is how much of a peer's reason is shown.
const maxReason = 300

// A narrator turns a round's successive views into a story, telling each thing once.
type narrator struct {
	p    *printer
	told map[string]bool
}

func newNarrator(p *printer) narrator { return narrator{p, map[string]bool{}} }

// news reports whether this is the first mention of something.
func (n narrator) news(about ...any) bool {
	key := fmt.Sprintln(about...)
	first := !n.told[key]
	n.told[key] = true
	return first
}

func (n narrator) step(label, format string, args ...any) {
	n.p.write(n.p.paint(dim, fmt.Sprintf("%-9s", label)) + oneLine(format, args...) + "\n")
}

func (n narrator) tell(v round.View) {
	if n.news("round") {
		n.step("round", "%s", shortID(v.Query))
		n.step("topic", "%s", v.Topic)
	}
	for _, bid := range v.Bids {
		if name := speaker(bid.Provider, bid.Agent); bid.Bid != "" && bid.State != corpus.CandidateDeclined && n.news("bid", name) {
			n.step("bid", "%s, %s", name, price(bid.Price))
		}
	}
	for _, skipped := range v.Skipped {
		// While bids are open, a candidate that failed may yet be tried again.
		if name := speaker(skipped.Provider, skipped.Agent); v.State != corpus.StateBidding && n.news("skipped", name) {
			n.step("skipped", "%s: %s", name, text.Line(skipped.Reason, maxReason))
		}
	}
	if len(v.Panel) > 0 && n.news("panel") {
		var names []string
		for _, seat := range v.Panel {
			names = append(names, speaker(seat.Provider, seat.Agent))
		}
		n.step("panel", "%s", joined(names))
	}
	n.tellTurns(v)
}

func (n narrator) tellTurns(v round.View) {
	for _, turn := range v.Turns {
		if turn.Text != "" && n.news("turn", turn.Turn) {
			verb := "answers"
			if turn.Phase == corpus.PhaseCritique {
				verb = "responds to the others"
			}
			n.p.blank()
			n.p.heading("%s %s", turn.Speaker, verb)
			n.p.quote(turn.Text)
		}
	}
	for _, seat := range v.Panel {
		if name := speaker(seat.Provider, seat.Agent); seat.Reason != "" && n.news("out", name) {
			n.p.blank()
			n.p.warn("%s dropped out (%s): %s", name, seat.Outcome, text.Line(seat.Reason, maxReason))
		}
	}
}

func speaker(provider, agent string) string {
	if agent == "" {
		return provider
	}
	return provider + "/" + agent
}

func price(credits int64) string {
	if credits == 0 {
		return "free"
	}
	return count(credits, "credit")
}
