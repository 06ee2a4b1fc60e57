package round_test

import (
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
)

func TestARestartedRequesterRefetchesFromThePanel(t *testing.T) {
	t.Parallel()
	a, _, _, one, two := panelOfTwo(t)
	chair := newScript(t, "the answer")
	a.AddCommand("editor", chair.line())
	release := two.hold(2)
	id := start(a, round.Request{Yes: true, Method: corpus.MethodDebate, Chair: "editor", Attachments: []round.Attachment{declared("a.txt", "the attachment")}})
	nodetest.Must(a, api.Attach.At(id), api.Bytes("the attachment"))
	two.awaitCall(2)
	nodetest.Await(a, api.GetRound.At(id), "b's critique", func(v round.View) bool { return panelist(t, v, "b").Turns == 2 })

	a.Stop()
	release()
	a.Start()
	awaitState(t, a, id, corpus.StateSatisfied)
	for _, want := range []string{"the attachment", "first view 1", "first view 2", "second view 1", "second view 2"} {
		if !strings.Contains(chair.prompts()[0], want) {
			t.Errorf("the chair did not read %q", want)
		}
	}
	if len(one.prompts()) != 2 || len(two.prompts()) != 2 || len(verified(t, a, id).Turns) != 4 {
		t.Error("a turn was run or counted twice")
	}
}

func TestAnInterruptedTurnIsNamedAndNotRerun(t *testing.T) {
	t.Parallel()
	a, _, c, _, two := panelOfTwo(t)
	two.hold(1)
	id := start(a, round.Request{Yes: true})
	two.awaitCall(1)
	c.Restart()
	v := awaitState(t, a, id, corpus.StateSatisfied)
	if p := panelist(t, v, "c"); p.Outcome != corpus.OutcomeInterrupted || len(two.prompts()) != 1 || len(verified(t, a, id).Missing) != 1 {
		t.Errorf("%+v after %d calls", p, len(two.prompts()))
	}
}

func TestASilentPanelistIsDroppedAtItsDeadline(t *testing.T) {
	t.Parallel()
	a, _, _, _, two := panelOfTwo(t)
	two.hold(1)
	id := start(a, round.Request{Yes: true, With: []string{"c"}, TimeoutMS: 10_000})
	if p := panelist(t, awaitState(t, a, id, corpus.StateFailed), "c"); p.Outcome != corpus.OutcomeSilent {
		t.Errorf("%+v", p)
	}
}
