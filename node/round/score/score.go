// Package score keeps what this node has seen of each agent. Scores decide who
// gets a seat, and never leave the node.
package score

import (
	"cmp"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/corpus"
)

const (
	// Unknown is the score of an agent that nothing is known of.
	Unknown = 0.5
	// prior is how many questions' worth of Unknown every score starts from.
	prior = 4
	// draftWeight is what a draft counts for beside a question: it is a whole panel's work, and nobody checked it.
	draftWeight = 0.25
	// findingWeight is less than a question's, since a true finding may be dismissed as not worth mending.
	findingWeight = 0.5
)

// A Score is what is known of one agent.
type Score struct {
	Agent     string  `json:"agent" doc:"NODE/AGENT."`
	Score     float64 `json:"score" doc:"From 0 to 1. An agent that nothing is known of has 0.5."`
	Right     int     `json:"right"`
	Questions int     `json:"questions" doc:"Of evaluations. Each counts once, by its latest answer."`
	Published int     `json:"published" doc:"Drafts that it had a part in, and that the owner read and published."`
	Dismissed int     `json:"dismissed"`
	Accepted  int     `json:"findings_accepted" doc:"That it raised in reviews."`
	Rejected  int     `json:"findings_dismissed"`
}

// A Row is a score, and whose it is.
type Row struct {
	Speaker corpus.Speaker `json:"speaker"`
	Score   Score          `json:"score"`
}

var (
	rows  = store.NewTable[string, Row]("score")
	marks = store.NewTable[string, bool]("score-mark") // by agent and question
)

// keyOf has the node too, since an offer may name any key.
func keyOf(sp corpus.Speaker) string { return string(sp.Node) + " " + string(sp.Participant) }

// Of returns an agent's score.
func Of(tx *store.Tx, sp corpus.Speaker) (float64, error) {
	row, found, err := rows.Get(tx, keyOf(sp))
	if !found {
		return Unknown, err
	}
	return row.Score.Score, nil
}

// List returns every score, best first.
func List(tx *store.Tx) ([]Row, error) {
	all, err := rows.List(tx, "")
	slices.SortFunc(all, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Score.Score, a.Score.Score), cmp.Compare(a.Score.Agent, b.Score.Agent))
	})
	return all, err
}

// change counts an agent's first seat only: a further one has a key of its own.
func change(tx *store.Tx, sp corpus.Speaker, count func(*Score) error) error {
	if sp.Sample > 0 {
		return nil
	}
	row, _, err := rows.Get(tx, keyOf(sp))
	s := &row.Score
	if err = errors.Join(err, count(s)); err != nil {
		return err
	}
	good, all := float64(s.Right)+draftWeight*float64(s.Published), float64(s.Questions)+draftWeight*float64(s.Published+s.Dismissed)
	good, all = good+findingWeight*float64(s.Accepted), all+findingWeight*float64(s.Accepted+s.Rejected)
	row.Speaker, s.Agent, s.Score = sp, sp.Name(), (good+prior*Unknown)/(all+prior)
	return rows.Put(tx, keyOf(sp), row)
}

// Mark records an agent's answer to a question, in place of any earlier one.
func Mark(tx *store.Tx, sp corpus.Speaker, question attestation.Digest, right bool) error {
	return change(tx, sp, func(s *Score) error {
		key := string(attestation.DigestOf(keyOf(sp) + " " + string(question)))
		was, found, err := marks.Get(tx, key)
		if !found {
			s.Questions++
		}
		if was {
			s.Right--
		}
		if right {
			s.Right++
		}
		return errors.Join(err, marks.Put(tx, key, right))
	})
}

// Judged records that the owner published or dismissed a round's draft. It goes to
// those who spoke, except any who voted for something else.
func Judged(tx *store.Tx, r *corpus.Round, published bool) (err error) {
	for i := range r.Panel {
		seat := &r.Panel[i]
		if turn := r.TurnOf(seat, corpus.PhaseAnswer); turn == nil || !turn.Spoken() || turn.Choice() != r.Count().Choice {
			continue
		}
		err = errors.Join(err, change(tx, seat.Speaker, func(s *Score) error {
			if published {
				s.Published++
			} else {
				s.Dismissed++
			}
			return nil
		}))
	}
	return err
}

// Found adds to how many of an agent's findings the owner has accepted and dismissed.
func Found(tx *store.Tx, sp corpus.Speaker, accepted, dismissed int) error {
	if accepted == 0 && dismissed == 0 {
		return nil
	}
	return change(tx, sp, func(s *Score) error {
		s.Accepted, s.Rejected = s.Accepted+accepted, s.Rejected+dismissed
		return nil
	})
}
