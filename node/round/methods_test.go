package round_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
)

// panelOfThree adds a third panelist and a chair, whose first reply is given.
func panelOfThree(t *testing.T, comparison string) (a *nodetest.Node, panel []script, chair script) {
	t.Helper()
	a, _, _, one, two := panelOfTwo(t)
	three, chair := newScript(t, "third view"), newScript(t, "the revised answer")
	a.AddCommand("three", three.line())
	a.AddCommand("editor", fmt.Sprintf(`reply=$(%s); case "$reply" in *1) printf '%s';; *) echo "$reply";; esac`, chair.line(), comparison))
	return a, []script{one, two, three}, chair
}

func TestAnAgreeingPanelOfThreeTakesFourCalls(t *testing.T) {
	t.Parallel()
	a, panel, chair := panelOfThree(t, `Agreed: it holds\nContradictions: none\nGaps: none\nAnswer: It holds, as Panelist 2 shows.`)
	id := start(a, round.Request{Chair: "editor", Yes: true, Quorum: 3})
	v := awaitState(t, a, id, corpus.StateSatisfied)
	second := v.Panel[slices.IndexFunc(v.Panel, func(p round.PanelistView) bool { return p.Alias == "Panelist 2" })]
	if v.Method != corpus.MethodPanel || v.Calls != 4 || v.Answer != "It holds, as "+second.Name+" shows." || !slices.Equal(v.Comparison.Agreed, []string{"it holds"}) {
		t.Errorf("%+v", v)
	}
	for _, s := range append(panel, chair) {
		if len(s.prompts()) != 1 {
			t.Errorf("%s took %d calls", s.reply, len(s.prompts()))
		}
	}
	if prompt := chair.prompts()[0]; !strings.Contains(prompt, "third view 1") || strings.Contains(prompt, "b/one") || strings.Contains(prompt, "a/three") {
		t.Errorf("the chair read:\n%s", prompt)
	}
	verified(t, a, id)
}

func TestASplitPanelArguesOnlyTheContestedPoint(t *testing.T) {
	t.Parallel()
	a, panel, chair := panelOfThree(t, `Contradictions: Panelist 1 (critic), Panelist 3 and Panelist 7: whether it scales\nAnswer: Perhaps.`)
	id := start(a, round.Request{Chair: "editor", Yes: true, Quorum: 3, With: []string{"one", "two", "three"}})
	v := awaitState(t, a, id, corpus.StateSatisfied)
	if v.Calls != 7 || v.Answer != "the revised answer 2" || len(verified(t, a, id).Turns) != 5 || len(v.Comparison.Contradictions) != 1 {
		t.Fatalf("%+v", v)
	}
	bystander := panel[slices.IndexFunc(v.Panel, func(p round.PanelistView) bool { return p.Alias == "Panelist 2" })]
	for i, seat := range v.Panel {
		prompts := panel[i].prompts()
		want := map[string]corpus.Role{"Panelist 1": corpus.RoleCritic, "Panelist 2": corpus.RoleImplementer, "Panelist 3": corpus.RoleReviewer}[seat.Alias]
		if seat.Role != want || (len(prompts) == 1) != (panel[i] == bystander) {
			t.Fatalf("%+v took %d calls", seat, len(prompts))
		}
		if last := prompts[len(prompts)-1]; len(prompts) == 2 && (!strings.Contains(last, "whether it scales") || strings.Contains(last, bystander.reply) ||
			strings.Contains(last, "your own") && !strings.Contains(prompts[0], "your own") || !strings.Contains(chair.prompts()[1], panel[i].reply+" 2")) {
			t.Errorf("%s argued on:\n%s", seat.Name, last)
		}
	}
}

func TestTheChairsFirstDraftStandsIfNobodyTakesItsRole(t *testing.T) {
	t.Parallel()
	a, b := nodetest.New(t, "a", "").Start(), nodetest.New(t, "b", "[provider]\nroles = ['implementer']\n").Start()
	a.Admit(b)
	b.Lend(api.NewOffer{Agent: "x"}, "echo a view")
	a.AddCommand("editor", `printf 'Contradictions: Panelist 1 and Panelist 2: all\nAnswer: Perhaps.'`)
	id := start(a, round.Request{Chair: "editor", Yes: true, Quorum: 2, With: []string{"x", "x"}})
	if v := awaitState(t, a, id, corpus.StateSatisfied); v.Answer != "Perhaps." || v.Calls != 3 || len(verified(t, a, id).Missing) != 2 {
		t.Errorf("%+v", v)
	}
}

func TestTheChairKeepsItsFirstDraftOverARestart(t *testing.T) {
	t.Parallel()
	a, one, chair := nodetest.New(t, "a", "").Start(), newScript(t, "a view"), newScript(t, "the revised answer")
	a.AddCommand("one", one.line())
	a.AddCommand("two", "echo another view")
	a.AddCommand("editor", fmt.Sprintf(`reply=$(%s); case "$reply" in *1) printf '%s';; *) echo "$reply";; esac`, chair.line(),
		`Contradictions: Panelists 1 and 2: all\nAnswer: My first thought.`))
	one.hold(2)
	id := start(a, round.Request{Chair: "editor", Yes: true, Quorum: 2})
	one.awaitCall(2)
	nodetest.Await(a, api.GetRound.At(id), "two's argument", func(v round.View) bool { return v.Panel[0].Turns+v.Panel[1].Turns == 3 })
	a.Restart() // which loses the text of every turn
	if v := awaitState(t, a, id, corpus.StateSatisfied); v.Answer != "the revised answer 2" || !strings.Contains(chair.prompts()[1], "My first thought.") {
		t.Errorf("%+v", v)
	}
}

func TestEachSeatCountsAsAQuery(t *testing.T) {
	t.Parallel()
	a, b := nodetest.New(t, "a", "").Start(), nodetest.New(t, "b", "[provider]\nqueries_per_day = 2\n").Start()
	a.Admit(b)
	b.Lend(api.NewOffer{Agent: "x"}, "echo a view")
	if v := awaitState(t, a, start(a, round.Request{With: []string{"x", "x", "x"}}), corpus.StateFailed); v.Bids[0].Code != round.ErrQuota.Code {
		t.Errorf("%+v", v)
	}
}

func TestOneAgentVotesInThreeSeats(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "a", "b")
	a, steady := nodes[0], newScript(t, "The answer is (B), call")
	nodes[1].Lend(api.NewOffer{Agent: "steady"}, steady.line())
	a.AddCommand("contrary", "echo A")
	choices := []string{"no", "yes"}

	id := start(a, round.Request{Choices: choices, Yes: true, With: []string{"steady", "steady", "steady"}})
	v := awaitState(t, a, id, corpus.StateSatisfied)
	if v.Method != corpus.MethodVote || v.Answer != "B. yes\n\n2 of 2 chose B." || v.Calls != 2 || v.Panel[2].Name != "b/steady#3" || v.Panel[2].Outcome != corpus.OutcomeSpare {
		t.Errorf("%+v", v)
	}
	if report := verified(t, a, id); report.Count != v.Count || report.Chair != "" || !strings.Contains(steady.prompts()[0], "A. no\nB. yes") {
		t.Errorf("%+v", report)
	}

	id = start(a, round.Request{Choices: choices, With: []string{"contrary", "steady", "steady"}})
	if v = awaitState(t, a, id, corpus.StateDraft); v.Count != (corpus.Count{Choice: "B", Agreement: corpus.Agreement{For: 2, Of: 3}}) || v.Calls != 3 {
		t.Errorf("%+v", v)
	}
	nodetest.Refused(a, api.Remark.At(id), api.RemarkText{Text: "say A"}, corpus.ErrMethod)
}

func TestAPanelOfOneIsAskedDirectly(t *testing.T) {
	t.Parallel()
	a := nodetest.New(t, "a", "[ask]\ntranscripts = true\n").Start()
	a.AddCommand("mine", "echo Panelist 1 is right")
	id := start(a, round.Request{Yes: true})
	awaitState(t, a, id, corpus.StateSatisfied)
	a.Restart()
	if v := nodetest.Must(a, api.GetRound.At(id), none); v.Method != corpus.MethodDirect || v.Calls != 1 || v.Answer != "Panelist 1 is right" || v.Turns[0].Text != v.Answer {
		t.Errorf("%+v", v)
	}

	a.AddCommand("broken", "exit 1")
	if v := awaitState(t, a, start(a, round.Request{Yes: true, Quorum: 2}), corpus.StateFailed); v.Failure.Code != corpus.ErrQuorum.Code || v.Answer != "" {
		t.Errorf("%+v", v)
	}
	for want, requests := range map[error][]round.Request{
		corpus.ErrQuorum: {{Quorum: 3}},
		corpus.ErrMethod: {
			{Method: "duel"}, {Method: corpus.MethodVote}, {Choices: []string{"only"}}, {Choices: []string{"a", " "}}, {Choices: []string{"a b", "c", " a  b"}},
			{Method: corpus.MethodPanel, Choices: []string{"a", "b"}}, {Method: corpus.MethodDirect, With: []string{"mine", "mine"}},
		},
	} {
		for _, request := range requests {
			request.Key, request.Question = "k", "What holds?"
			nodetest.Refused(a, api.CreateQuery, request, want)
		}
	}
}
