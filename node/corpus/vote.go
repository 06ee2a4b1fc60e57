package corpus

import (
	"fmt"
	"slices"
	"strings"

	"moot/attestation"
	"moot/node/corpus/choice"
)

// A Letter names one of a vote's choices, from A on.
type Letter string

// LetterOf returns the letter of the choice at an index.
func LetterOf(index int) Letter { return Letter(rune('A' + index)) }

// ReadChoice returns what a reply chose, or "" if that is not clear.
func (m Method) ReadChoice(reply string) Letter {
	if index, ok := choice.Read(reply, m.Choices); ok {
		return LetterOf(index)
	}
	return ""
}

// A Ballot is what a turn chose, as its speaker's own node has read and signed it.
type Ballot struct {
	Choices attestation.Digest `json:"choices/digest"`
	Choice  Letter             `json:"choice,omitzero" pattern:"^[A-Z]$"` // absent for an abstention
}

// Ballot returns the ballot of a turn that chose so, which only a vote's has.
func (m Method) Ballot(chosen Letter) *Ballot {
	if !m.Votes() {
		return nil
	}
	choices, _ := attestation.DigestJSON(m.Choices) // strings are valid JSON
	return &Ballot{choices, chosen}
}

// CheckBallot refuses a turn's ballot that is missing, or is not one of this vote.
func (m Method) CheckBallot(b *Ballot) error {
	switch blank := m.Ballot(""); {
	case b == nil && blank == nil:
		return nil
	case b == nil || blank == nil || b.Choices != blank.Choices || b.Choice >= LetterOf(len(m.Choices)):
		return ErrBinding.Because("the turn does not vote on the question's choices")
	}
	return nil
}

// An Agreement says how many of those who answered made the winning choice.
type Agreement struct {
	For int `json:"for" minimum:"0"`
	Of  int `json:"of" minimum:"0" doc:"Those who abstained too."`
}

// A Count is the result of a vote.
type Count struct {
	Choice    Letter    `json:"choice,omitzero"`
	Agreement Agreement `json:"agreement,omitzero"`
}

// CountOf counts choices, given in the order of their seats. A tie goes to the
// earliest seat. If all abstained, the count has no choice.
func CountOf(chosen []Letter) Count {
	c := Count{Agreement: Agreement{Of: len(chosen)}}
	for _, letter := range chosen {
		if votes := votesFor(letter, chosen); letter != "" && votes > c.Agreement.For {
			c.Choice, c.Agreement.For = letter, votes
		}
	}
	return c
}

func votesFor(letter Letter, chosen []Letter) int {
	return len(slices.DeleteFunc(slices.Clone(chosen), func(other Letter) bool { return other != letter }))
}

// chosen returns the choices made so far, in the order of the seats.
func (r *Round) chosen() (letters []Letter) {
	for i := range r.Panel {
		if turn := r.TurnOf(&r.Panel[i], PhaseAnswer); turn != nil && turn.Digest.Value.Ballot != nil {
			letters = append(letters, turn.Digest.Value.Ballot.Choice)
		}
	}
	return letters
}

// Count returns where the round's vote stands. It is zero for any other method.
func (r *Round) Count() Count { return CountOf(r.chosen()) }

// votesLacking returns how many more panelists must be called for a majority and
// the quorum to be in reach. It is none once the uncalled cannot change the result.
func (r *Round) votesLacking(uncalled int) int {
	chosen, pending, runnerUp := r.chosen(), 0, 0
	count := CountOf(chosen)
	for i := range r.Panel {
		if seat := &r.Panel[i]; seat.Out == nil && r.Pending(seat) != nil {
			pending++
		}
	}
	for _, letter := range chosen {
		if letter != "" && letter != count.Choice {
			runnerUp = max(runnerUp, votesFor(letter, chosen))
		}
	}
	lacking := len(r.Panel)/2 + 1 - count.Agreement.For
	if count.Agreement.For > runnerUp+pending+uncalled {
		lacking = 0
	}
	return max(0, lacking-pending, r.Terms.Quorum-len(chosen)-pending)
}

// Tally is the answer of a vote in which someone made a choice. A bundle is
// checked against it, so other words would fail those that have been published.
func (m Method) Tally(chosen []Letter) string {
	count := CountOf(chosen)
	parts, tied := []string{fmt.Sprintf("%d of %d chose %s", count.Agreement.For, count.Agreement.Of, count.Choice)}, false
	for i := range m.Choices {
		if votes := votesFor(LetterOf(i), chosen); votes > 0 && LetterOf(i) != count.Choice {
			parts, tied = append(parts, fmt.Sprintf("%d chose %s", votes, LetterOf(i))), tied || votes == count.Agreement.For
		}
	}
	if unclear := votesFor("", chosen); unclear > 0 {
		parts = append(parts, fmt.Sprintf("%d made no clear choice", unclear))
	}
	words := fmt.Sprintf("%s. %s\n\n%s.", count.Choice, m.Choices[count.Choice[0]-'A'], strings.Join(parts, ", "))
	if tied {
		words += " A tie goes to the earliest seat."
	}
	return words
}
