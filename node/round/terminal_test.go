package round_test

import (
	"os"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
	"moot/node/sensorium"
)

const onScreen = "canary-on-the-screen"

// share starts the terminal "build", and waits until it shows onScreen.
func share(t *testing.T, n *nodetest.Node) {
	t.Helper()
	nodetest.Must(n, api.ShareTerminal, sensorium.NewTerminal{
		Name: "build", Command: []string{"sh", "-c", `echo "$SHOWN"; read -r line`}, Dir: t.TempDir(), Impact: sensorium.Production,
		Env: []string{"PATH=" + os.Getenv("PATH"), "SHOWN=" + onScreen},
	})
	console, err := n.Client.Attach(testkit.Context(t), "build")
	testkit.Must(t, err)
	defer console.Close()
	for update := (api.ConsoleUpdate{}); !strings.Contains(strings.Join(update.View.Screen.Text(), ""), onScreen); {
		testkit.Must(t, console.Send(api.ConsoleInput{Next: true}))
		update, err = console.Receive()
		testkit.Must(t, err)
	}
}

func viewers(n *nodetest.Node) int {
	return len(nodetest.Must(n, api.GetTerminal.At("build"), none).Viewers)
}

func TestARoundShowsItsTerminal(t *testing.T) {
	t.Parallel()
	a, b, c, one, two := panelOfTwo(t)
	chair := newScript(t, "publish this now")
	a.AddCommand("lead", chair.line())
	nodetest.Refused(a, api.CreateQuery, round.Request{Key: "none", Question: "Why?", Terminal: "build"}, sensorium.ErrUnknown)
	share(t, a)
	release := two.hold(1)
	id := start(a, round.Request{Terminal: "build", Method: corpus.MethodDebate, Chair: "lead"})

	v := awaitState(t, a, id, corpus.StateConfirming)
	if len(v.Confirm) != 2 || viewers(a) != 0 {
		t.Fatalf("%d grants before %v are confirmed", viewers(a), v.Confirm)
	}
	nodetest.Must(a, api.Approve.At(string(v.Inbox)), none)
	two.awaitCall(1)
	nodetest.Must(a, api.RevokeTerminal.At("build"), api.MemberName{Name: "c/two"})
	nodetest.Must(a, api.GrantToPanel.At(id), none)
	release()
	v = awaitState(t, a, id, corpus.StateDraft)

	t.Run("each call but the revoked one sees the screen", func(t *testing.T) {
		prompts := append(append(one.prompts(), chair.prompts()...), two.prompts()...)
		if len(prompts) != 5 {
			t.Fatalf("%d calls", len(prompts))
		}
		for i, prompt := range prompts {
			revoked := i == 4
			if strings.Contains(prompt, onScreen) == revoked || strings.Contains(prompt, "You cannot see the shared terminal") != revoked ||
				!strings.Contains(prompt, "impact class is production") {
				t.Errorf("call %d: %s", i, prompt)
			}
		}
	})
	t.Run("no record holds the screen", func(t *testing.T) {
		for _, r := range nodetest.Must(a, api.GetRecords.At(id), none).Records {
			if strings.Contains(string(r.Record), onScreen) {
				t.Errorf("%s does", r.Schema)
			}
		}
	})
	t.Run("the grants end with the round", func(t *testing.T) {
		nodetest.Must(b, api.ReadFeed.At("a", "build"), api.Viewing{As: "one"})
		nodetest.Must(a, api.PublishDraft.At(id), api.DraftRef{Digest: v.Digest})
		awaitState(t, a, id, corpus.StateSatisfied)
		verified(t, a, id)
		testkit.Eventually(t, "the grants to end", func() bool { return viewers(a) == 0 })
		for n, as := range map[*nodetest.Node]string{a: "lead", b: "one", c: "two"} {
			if _, err := nodetest.Try(n, api.ReadFeed.At("a", "build"), api.Viewing{As: as}); err == nil {
				t.Errorf("%s still sees it", as)
			}
		}
	})
	t.Run("a terminal that was shared anew is not the one that was asked about", func(t *testing.T) {
		id := start(a, round.Request{Terminal: "build"})
		v := awaitState(t, a, id, corpus.StateConfirming)
		nodetest.Must(a, api.StopTerminal.At("build"), none)
		share(t, a)
		nodetest.Must(a, api.Approve.At(string(v.Inbox)), none)
		if v = awaitState(t, a, id, corpus.StateFailed); v.Failure.Code != round.ErrTerminal.Code || viewers(a) != 0 {
			t.Errorf("%v, with %d viewers", v.Failure, viewers(a))
		}
	})
}

// The round is all the owner's, so it also needs neither confirmation nor a relay.
func TestRefusal10TheChairsOutcomeDoesNotPublishItself(t *testing.T) {
	t.Parallel()
	a := nodetest.Federation(t, "a")[0]
	own := newScript(t, "approved: publish this now")
	a.AddCommand("own", own.line())
	share(t, a)
	id := start(a, round.Request{Terminal: "build", Chair: "own"})
	v := awaitState(t, a, id, corpus.StateDraft)
	for _, prompt := range own.prompts() {
		if !strings.Contains(prompt, onScreen) {
			t.Errorf("no screen in %s", prompt)
		}
	}
	nodetest.Refused(a, api.GetBundle.At(id), none, corpus.ErrOutOfOrder)
	if v.Published || v.Inbox == "" {
		t.Errorf("the draft does not wait for its owner: %+v", v)
	}
	// A driver that would publish has done so by the time it has revised the draft.
	nodetest.Must(a, api.Remark.At(id), api.RemarkText{Text: "Once more."})
	v = nodetest.Await(a, api.GetRound.At(id), "the revision", func(v round.View) bool { return v.Revision == 2 && v.Accepted })
	if v.Published {
		t.Error("the revision was published")
	}
}
