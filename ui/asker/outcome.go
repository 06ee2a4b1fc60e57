package asker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"moot/node/corpus"
	"moot/node/round"
)

// Outcome says how far the panel behind a draft agreed, who is missing from it, and what it took.
func Outcome(v round.View) (events []Event) {
	step := func(label string, lines ...string) {
		for _, line := range lines {
			events = append(events, Event{Step, label, line})
		}
	}
	if c := v.Comparison; c != nil {
		if len(c.Contradictions) == 0 {
			step("panel", "the chair found no contradiction")
		}
		step("agreed", c.Agreed...)
		step("split", c.Contradictions...)
		step("gap", c.Gaps...)
	}
	var missing []string
	for _, seat := range v.Panel {
		if seat.Turns == 0 && seat.Outcome != corpus.OutcomeSpare {
			missing = append(missing, fmt.Sprintf("%s (%s)", seat.Name, seat.Outcome))
		}
	}
	if len(missing) > 0 {
		step("missing", strings.Join(missing, ", "))
	}
	step("took", Spent(v.Spent))
	return events
}

// Spent puts calls, tokens and dollars in words, as far as they are known.
func Spent(s corpus.Spent) string {
	tokens, cost := humanize.Comma(s.Tokens)+" tokens", Dollars(s.Cost)
	switch {
	case s.Tokens == 0 && s.Uncounted:
		tokens = "tokens unknown"
	case s.Tokens == 0:
		tokens = ""
	case s.Uncounted:
		tokens = "over " + tokens
	}
	switch {
	case s.Cost == 0 && s.Unpriced:
		cost = "cost unknown"
	case s.Cost == 0:
		cost = ""
	case s.Unpriced:
		cost = "at least " + cost
	}
	return strings.Join(slices.DeleteFunc([]string{english.Plural(s.Calls, "call", ""), tokens, cost}, func(part string) bool { return part == "" }), ", ")
}

// Dollars writes millionths of a dollar, finely enough for one small call.
func Dollars(micros int64) string {
	switch {
	case micros > 0 && micros < 100:
		return fmt.Sprintf("$%.6f", float64(micros)/1e6)
	case micros > 0 && micros < 1_000_000:
		return fmt.Sprintf("$%.4f", float64(micros)/1e6)
	}
	return fmt.Sprintf("$%.2f", float64(micros)/1e6)
}
