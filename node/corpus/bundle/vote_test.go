package bundle_test

import (
	"errors"
	"slices"
	"testing"

	"moot/node/corpus"
	"moot/node/corpus/bundle"
)

func TestAVoteIsCountedAgain(t *testing.T) {
	honest := newRound()
	honest.vote()
	if report, err := bundle.Verify(honest.publish(t), bundle.Options{}); err != nil || report.Count != honest.answer.Extensions.Count || report.Method != corpus.MethodVote {
		t.Fatalf("%+v, %v", report, err)
	}
	for name, cheat := range map[string]func(*round){
		"another winner":     func(r *round) { r.answer.Extensions.Count.Choice = "A"; r.say("A. no\n\n2 of 2 chose A.") },
		"a larger majority":  func(r *round) { r.answer.Extensions.Count.Agreement = corpus.Agreement{For: 3, Of: 3} },
		"another text":       func(r *round) { r.say("B. yes, but never\n") },
		"another tally":      func(r *round) { r.say("B. yes\n\n9 of 9 chose B.") },
		"more after it":      func(r *round) { r.say(r.answer.Text + " Both say to deploy.") },
		"choices swapped":    func(r *round) { slices.Reverse(r.question.Method.Choices); r.say("B. no\n\n2 of 2 chose B.") },
		"a vote called none": func(r *round) { r.question.Method, r.answer.Extensions.Count = corpus.Method{}, corpus.Count{} },
		"no such choice": func(r *round) {
			r.turns[0].Ballot.Choice, r.turns[1].Ballot.Choice, r.answer.Extensions.Count.Choice = "C", "C", "C"
		},
		"one votes twice":       func(r *round) { r.turns[0].Participant, r.turns[0].Signer = r.turns[1].Participant, r.turns[1].Signer },
		"one votes for another": func(r *round) { r.turns[0].Signer = r.turns[1].Signer },
		"a tie broken by reseating": func(r *round) {
			r.turns[0].Ballot.Choice, r.answer.Extensions.Count.Agreement.For = "A", 1
			slices.Reverse(r.answer.Extensions.Panel)
			r.say(r.question.Method.Tally([]corpus.Letter{"B", "A"}))
		},
	} {
		r := newRound()
		r.vote()
		cheat(r)
		if _, err := bundle.Verify(r.publish(t), bundle.Options{}); !errors.Is(err, bundle.ErrUnsupported) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
