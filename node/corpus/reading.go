package corpus

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"moot/attestation"
)

// Models yield to a name and to a place in a list. So they know the panelists by
// numbers that are drawn for the round, and each reads the turns in an order of its own.

// drawn sorts by lots that only the round's room and the occasion decide, so that a
// restart draws the same.
func drawn[T any](r *Round, occasion string, items []T, name func(T) string) []T {
	lot := func(item T) attestation.Digest {
		return attestation.DigestOf(string(r.Policy.Room) + "\x00" + occasion + "\x00" + name(item))
	}
	return slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(lot(a), lot(b)) })
}

// numbered returns the panel's keys, from Panelist 1 on.
func (r *Round) numbered() []attestation.ParticipantID {
	return drawn(r, "", r.Participants(), func(p attestation.ParticipantID) string { return string(p) })
}

// Alias returns what models call a panelist.
func (r *Round) Alias(participant attestation.ParticipantID) string {
	return fmt.Sprintf("Panelist %d", slices.Index(r.numbered(), participant)+1)
}

var alias = regexp.MustCompile(`\b[Pp]anelist(?: |s (?:\d{1,2}, )*\d{1,2},? (?:and|or|&) )\d{1,2}\b`)

// seatNumbered returns the panelist whom models know by a number, or nil.
func (r *Round) seatNumbered(digits string) *Seat {
	if n, _ := strconv.Atoi(digits); n >= 1 && n <= len(r.Panel) {
		return r.Seat(r.numbered()[n-1])
	}
	return nil
}

// HasAlias reports whether a text seems to speak of a panelist by number.
func HasAlias(text []byte) bool {
	return bytes.Contains(text, []byte("anelist")) && alias.Match(text) // the first is far quicker on a large file
}

// WithNames puts the panelists' names in place of their numbers, for people to read.
func (r *Round) WithNames(text string) string {
	return alias.ReplaceAllStringFunc(text, func(match string) string {
		_, list, _ := strings.Cut(match, " ")
		if slices.ContainsFunc(number.FindAllString(list, -1), func(digits string) bool { return r.seatNumbered(digits) == nil }) {
			return match
		}
		return number.ReplaceAllStringFunc(list, func(digits string) string { return r.seatNumbered(digits).Label() })
	})
}

// Reading returns what a speaker reads in a phase: the round's inputs, then the
// turns. The chair is the nil seat. One who was named reads only the others named with it.
func (r *Round) Reading(p Phase, reader *Seat) []Input {
	inputs, occasion := slices.Clone(r.Inputs), fmt.Sprint("chair ", r.Chairing.Attempts)
	if reader != nil {
		occasion = string(reader.Participant)
	}
	if p.Who == Others {
		inputs = append(inputs, r.Review.Disputes[reader.Participant])
	}
	for _, phase := range p.Reads {
		for _, turn := range drawn(r, occasion, r.turnsIn(phase), func(t *Turn) string { return string(t.Overlay.ID) }) {
			concerned := func(c Contradiction) bool { return c.party(turn.Speaker()) != nil }
			if turn.Spoken() && (p.Who != Named || slices.ContainsFunc(r.Comparison.about(reader), concerned)) {
				inputs = append(inputs, Input{InputTurn, r.Alias(turn.Speaker()) + ", " + string(phase), turn.Digest.Value.Content, turn.Size})
			}
		}
	}
	return inputs
}
