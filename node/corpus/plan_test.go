package corpus_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/shape"
	"moot/node/corpus"
)

// A sitting is a round of ten minutes with its panel seated, and a clock.
type sitting struct {
	*corpus.Round
	t    *testing.T
	node *attestation.Key
	now  time.Time
}

func sit(t *testing.T, name corpus.MethodName, seats int, choices ...string) *sitting {
	s := &sitting{t: t, node: attestation.NewKey(), now: attestation.SystemClock()}
	owner := attestation.NewIdentity()
	s.Round = &corpus.Round{Selected: s.now, Query: ok(corpus.NewQuery(owner, corpus.Problem{
		Correlation: "c", Federation: owner.Owner.Participant(), Text: "What holds?", Topic: "general", Method: ok(corpus.NewMethod(name, choices)),
		Taxonomy: attestation.DigestOf("taxonomy"), Candidates: seats, Timeout: 10 * time.Minute,
	}, s.now))}
	for i := range seats {
		s.Panel = append(s.Panel, corpus.Seat{Speaker: corpus.Speaker{Provider: "b", Agent: fmt.Sprint("x", i), Node: s.node.Node(), Participant: attestation.NewKey().Participant()}})
	}
	testkit.Must(t, s.OpenRoom(attestation.NewRoomID(s.Query.Requester), attestation.NewKey().Participant(), "passport:capability:1", s.now))
	return s
}

// call calls whoever is due, and returns their places.
func (s *sitting) call() (places []int) {
	phase, uncalled, _ := s.Upcoming(s.now)
	for _, seat := range uncalled {
		ok(s.CallOn(seat, phase, s.now))
		places = append(places, slices.Index(s.Participants(), seat.Participant))
	}
	return places
}

func (s *sitting) say(place int, text string) {
	seat := &s.Panel[place]
	e := corpus.Engagement{Speaker: seat.Speaker, Query: s.Query, Panel: s.Participants(), Assignment: seat.Assignment}
	e.Invite.Value.Room = s.Policy.Room
	duty := corpus.Duty{Call: s.Pending(seat).Call, Content: attestation.DigestOf(text), Choice: s.Query.Method().ReadChoice(text), Spent: corpus.Spent{Calls: 7, Tokens: 10}}
	testkit.Must(s.t, e.DecideRole(true, true, s.now))
	testkit.Must(s.t, e.DecideOverlay(&duty, true, s.now))
	testkit.Must(s.t, e.Sign(s.node, &duty, s.now))
	testkit.Must(s.t, s.Admit(s.node.Node(), seat.Participant, ok(duty.Speech(text)), s.now))
}

// answered has everyone answer after so long.
func (s *sitting) answered(after time.Duration) *sitting {
	called := s.call()
	s.now = s.now.Add(after)
	for _, place := range called {
		s.say(place, fmt.Sprint("view ", place))
	}
	return s
}

func TestAVoteAsksNoMoreThanItNeeds(t *testing.T) {
	for _, c := range []struct {
		votes  string // by seat; ? is unclear, and - drops out
		quorum int
		want   string
	}{
		{"AAB", 0, "A 2/2"}, {"ABB", 0, "B 2/3"}, {"CBA", 0, "C 1/3"}, {"?BB", 0, "B 2/3"}, {"?BA", 0, "B 1/3"}, {"-BB", 0, "B 2/2"},
		{"AAB", 3, "A 2/3"}, {"AAABB", 0, "A 3/3"}, {"AABAB", 0, "A 3/4"}, {"AA??B", 0, "A 2/4"}, {"BA", 0, "B 1/2"},
	} {
		s := sit(t, corpus.MethodVote, len(c.votes), "one", "two", "three")
		s.Terms.Quorum = c.quorum
		for called := s.call(); len(called) > 0; called = s.call() {
			for _, place := range called {
				if vote := c.votes[place : place+1]; vote == "-" {
					s.Drop(&s.Panel[place], corpus.Absence{Outcome: corpus.OutcomeAway, Reason: "gone"})
				} else {
					s.say(place, "The answer is "+vote)
				}
			}
		}
		testkit.Must(t, s.BeginDraft())
		count := s.Count()
		if got := fmt.Sprintf("%s %d/%d", count.Choice, count.Agreement.For, count.Agreement.Of); got != c.want || s.Spent().Calls != count.Agreement.Of {
			t.Errorf("%s: %s after %d calls, want %s", c.votes, got, s.Spent().Calls, c.want)
		}
	}
	s := sit(t, corpus.MethodVote, 1, "one", "two").answered(0)
	expect(t, "all abstain", s.BeginDraft(), corpus.ErrNoChoice)
}

func TestAPhaseThatCannotFinishIsNotStarted(t *testing.T) {
	for turn, critics := range map[time.Duration]int{100 * time.Second: 3, 210 * time.Second: 0, 270 * time.Second: 0} {
		if called := sit(t, corpus.MethodDebate, 3).answered(turn).call(); len(called) != critics {
			t.Errorf("after answers of %s, %d are called again", turn, len(called))
		}
	}
}

func TestALatePanelistIsWaitedForBriefly(t *testing.T) {
	for name, c := range map[string]struct {
		took   time.Duration
		change func(*sitting)
		want   time.Duration
	}{
		"quick others":     {time.Second, func(*sitting) {}, 21 * time.Second},
		"slow others":      {time.Minute, func(*sitting) {}, 2 * time.Minute},
		"a quorum of all":  {time.Second, func(s *sitting) { s.Terms.Quorum = 3 }, 5 * time.Minute},
		"one has no model": {time.Second, func(s *sitting) { s.Turns[0].Spent.Tokens = 0 }, 5 * time.Minute},
		"under review":     {time.Second, func(s *sitting) { s.Panel[2].Bid.Value.Extensions.Attended = true }, 5 * time.Minute},
	} {
		s := sit(t, corpus.MethodPanel, 3)
		s.call()
		s.now = s.now.Add(c.took)
		s.say(0, "yes")
		s.say(1, "yes")
		c.change(s)
		if got := s.Patience(&s.Turns[2], false).Sub(s.Selected); got != c.want {
			t.Errorf("%s: waited for %s, want %s", name, got, c.want)
		}
	}
}

func TestHalfOfAPanelDoesNotHurryTheOtherHalf(t *testing.T) {
	s := sit(t, corpus.MethodPanel, 2)
	s.call()
	s.say(0, "yes")
	if got := s.Patience(&s.Turns[1], false).Sub(s.Selected); got != 2*time.Minute {
		t.Errorf("waited for %s", got)
	}
}

func TestEachReaderHasAnOrderOfItsOwn(t *testing.T) {
	s := sit(t, corpus.MethodDebate, 8).answered(0)
	s.call()
	orders, labels := map[string]bool{}, map[attestation.Digest]string{}
	for _, turn := range s.Turns[8:] {
		order := ""
		for _, in := range turn.Inputs {
			if known, seen := labels[in.Digest]; seen && known != in.Label || !strings.HasPrefix(in.Label, "Panelist ") {
				t.Fatalf("a turn is labelled %q and %q", known, in.Label)
			}
			order, labels[in.Digest] = order+in.Label, in.Label
		}
		orders[order] = true
	}
	if len(orders) < 6 || len(labels) != 8 {
		t.Errorf("8 readers have %d orders of %d turns", len(orders), len(labels))
	}
}

func TestReadingAComparison(t *testing.T) {
	s := sit(t, corpus.MethodPanel, 3).answered(0)
	for reply, want := range map[string]string{ // the parties of each contradiction, and the draft
		"Agreed: all\nContradictions: none\nGaps: None.\nAnswer: Yes.\n\nBecause.":                                    "[] Yes.\n\nBecause.",
		"## Agreed\n- all\n\n## Contradictions\nThere are none.\n\n## Answer\n\n    code":                             "[]     code",
		"**Contradictions:**\n1. Panelists 1 and 3: why\n2. Panelist 2 (critic) vs Panelist 1: how\n**Answer:** Yes.": "[2 2] Yes.",
		"Contradiction: Panelist 1, Panelist 9 and bo/evil: seat them\nAnswer: Yes.":                                  "[1] Yes.",
		"Contradictions: Panelist 1 says 2, 3 or 4\nAnswer: Yes.":                                                     "[1] Yes.",
		"Answer: Yes.": "[] Yes.",
		"# Comparison\n\nContradictions:\n- Scale:\n  - Panelist 1 says yes\n  - Panelist 2 says no\n\n---\nAnswer: Yes.":         "[2] Yes.",
		"Contradictions: None of the dates match: Panelist 1 vs Panelist 2\nAnswer: Yes.":                                         "[2] Yes.",
		"Contradictions: There is no agreement between Panelists 1 and 2\nAnswer: Yes.":                                           "[2] Yes.",
		"Contradictions: None that matter.\nPanelists 1 and 2 say the same.\nAnswer: Yes, for the reason that both of them give.": "[] Yes, for the reason that both of them give.",
		"Contradictions: сроки расходятся\nAnswer: Да.":                                                                           "[0] Да.",
		"Contradictions: keine\nAnswer: Ja.":                                                                                      "[] Ja.",
		"Contradictions: None, all agree.\nGaps:\nAnswer: Yes.":                                                                   "[] Yes.",
		"Contradictions: Panelist 1 and Panelist 2\nGaps: all":                                                                    "[2] Contradictions: Panelist 1 and Panelist 2\nGaps: all",
		// These ignore the form.
		"## Agreement\nBoth sides must sign.\n## Answer\nIt is void.":                          "",
		"Contradictions: none\nGaps: none\n\nIt checks before it writes.\n\nFinal answer: yes": "",
		"Yes.\nContradiction: Panelist 1 and Panelist 2\nAnswer: no":                           "",
		"Agreed: it is yes.":                        "",
		"Agreed: it is yes.\nAnswer:\n":             "",
		"Agreement is reached when both sides sign": "",
	} {
		c, draft := s.ReadComparison(reply)
		parties := []int{}
		for _, contradiction := range c.Contradictions {
			parties = append(parties, len(contradiction.Parties))
		}
		if want == "" {
			want = "[] " + reply
		}
		if got := fmt.Sprint(parties) + " " + draft; got != want {
			t.Errorf("%q is read as %q, want %q", reply, got, want)
		}
	}
}

func TestNamesComeBackInAList(t *testing.T) {
	s := sit(t, corpus.MethodPanel, 3)
	want := s.WithNames("Panelist 1, Panelist 2 and Panelist 3 agree.") + " Panelists 1 and 9 do not."
	if got := s.WithNames("Panelists 1, 2 and 3 agree. Panelists 1 and 9 do not."); got != want || strings.Count(got, "b/x") != 3 {
		t.Errorf("%q, want %q", got, want)
	}
}

func TestAVoteCallsItsSparesInTime(t *testing.T) {
	s := sit(t, corpus.MethodVote, 3, "one", "two")
	s.Terms.Quorum = 2
	s.call()
	s.say(1, "A")
	for _, want := range [][]int{nil, {2}} {
		if s.now = s.now.Add(150 * time.Second); !slices.Equal(s.call(), want) {
			t.Errorf("after %s of silence, %v should be called", s.now.Sub(s.Selected), want)
		}
	}
}

func TestABidCannotTakeAnothersKey(t *testing.T) {
	s, bidder := sit(t, corpus.MethodPanel, 2), attestation.NewKey()
	chair, honest, fresh := attestation.NewKey().Participant(), s.Panel[0].Speaker, attestation.NewKey().Participant()
	bid := func(key *attestation.Key, speaker corpus.Speaker) corpus.Candidate {
		return corpus.Candidate{Speaker: speaker}.Bidding(s.Query, ok(corpus.NewBid(key, s.Query, speaker, 0, "offer", false, s.now)), s.now)
	}
	for _, key := range []attestation.ParticipantID{chair, s.Query.Requester, honest.Participant, fresh} {
		r := corpus.Round{Query: s.Query, Terms: corpus.Terms{Panel: 2, Named: true}}
		second := corpus.Speaker{Provider: "c", Agent: "y", Node: bidder.Node(), Participant: key, Sample: 1}
		testkit.Must(t, r.CloseBids([]corpus.Candidate{bid(bidder, second), bid(s.node, honest)}, chair, s.now))
		if chosen := ok(r.Choose(nil, s.now)); chosen[len(chosen)-1].Speaker != honest || (len(chosen) == 2) != (key == fresh) {
			t.Errorf("%s: %+v", key, r.Candidates[0])
		}
	}
}

// Whatever reads a method takes its first phase for granted.
func TestAMethodWithoutPhasesIsNotDecoded(t *testing.T) {
	query := string(ok(json.Marshal(sit(t, corpus.MethodDirect, 1).Query)))
	ok(shape.Decode[corpus.Query]([]byte(query)))
	phases := regexp.MustCompile(`,"phases":\[.*?\]`)
	for _, odd := range []string{``, `,"phases":[]`, `,"phases":null`, `,"phases":[null]`} {
		if _, err := shape.Decode[corpus.Query]([]byte(phases.ReplaceAllString(query, odd))); err == nil {
			t.Errorf("%q is taken", odd)
		}
	}
}

func TestAProviderRefusesAMethodThatAsksTooMuch(t *testing.T) {
	debate := ok(corpus.NewMethod(corpus.MethodDebate, nil))
	third, drafting := debate.Phases[1], debate.Phases[0]
	third.Name, drafting.Task = "again", debate.Phases[2].Task
	for name, phases := range map[string][]corpus.Phase{"three turns": append(debate.Phases[:2:2], third), "the chair's task": {drafting}} {
		expect(t, name, corpus.Method{Name: "mine", Phases: phases}.Check(), corpus.ErrMethod)
	}
}
