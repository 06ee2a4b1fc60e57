package role_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/round"
	"moot/node/team"
)

func lastLine(k *teamtest.Kit, h team.Handle) string {
	k.Settle()
	lines := k.Lines(h)
	return lines[len(lines)-1].Text
}

func holds(t *testing.T, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(s, part) {
			t.Errorf("no %q in:\n%.4000s", part, s)
		}
	}
}

func modelName(turn *teamtest.Turn) string { return "on " + turn.Model }

func testSetModel(t *testing.T, ana, bob *nodetest.Node) {
	k := teamtest.On(t, ana, "lead", modelName)
	nodetest.Must(ana, api.PublishOffer, api.NewOffer{Agent: "lead"})
	k.Tell(team.Parent, "remember the heron")
	holds(t, lastLine(k, team.Parent), "on scripted")

	set := api.SetModel.At(string(k.Team))
	nodetest.Refused(ana, set, role.Binding{Offer: "bob/critic"}, role.ErrBinding)
	large := role.Binding{Agent: "lead", Model: "large", Effort: "high", Fast: true}
	nodetest.Must(ana, set, large)
	k.Tell(team.Parent, "and now?")
	holds(t, lastLine(k, team.Parent), "on large")
	holds(t, k.Prompts(team.Parent)[1], "remember the heron")
	holds(t, lastLine(k, k.Assign(role.Self, "and you?")), "on large")
	for _, th := range nodetest.Must(ana, api.GetTeam.At(string(k.Team)), api.None{}).Threads {
		if th.Binding != large {
			t.Errorf("%s runs on %+v", th.Handle, th.Binding)
		}
	}

	id := nodetest.Must(bob, api.CreateQuery, round.Request{Key: "k", Question: "Which model?", With: []string{"ana/lead"}, Verbatim: true, Drive: true}).Query
	if v := nodetest.Await(bob, api.GetRound.At(string(id)), "a draft", func(v round.View) bool { return v.Answer != "" }); v.Answer != "on scripted" {
		t.Errorf("the offer answers %q", v.Answer)
	}
}

func testRemote(t *testing.T, ana, bob *nodetest.Node) {
	dir := t.TempDir()
	seen := func() string {
		prompt, _ := os.ReadFile(filepath.Join(dir, "prompt")) // absent until the first call
		return string(prompt)
	}
	offer := api.NewOffer{Agent: "far", Price: new(int64(2))}
	bob.Lend(offer, fmt.Sprintf(`cd '%s'; cat >prompt; ! grep -q HANG prompt || sleep 600; ! grep -q BREAK prompt || exit 1; printf '**far** says\n\nyes'`, dir))
	listed := func(price int64) {
		nodetest.Await(ana, api.ListModels, "the offer", func(m api.Models) bool {
			return slices.ContainsFunc(m.Models, func(c role.Choice) bool { return c.Binding.Offer == "bob/far" && c.Price == price })
		})
	}
	listed(2)
	nodetest.Must(ana, api.DefineRole, role.Definition{Name: "tester", Description: "Finds gaps in tests."})
	nodetest.Must(ana, api.BindRole.At("tester"), role.Binding{Offer: "bob/far", MaxPrice: 2})
	k := teamtest.On(t, ana, "boss", func(turn *teamtest.Turn) string {
		turn.Call("StartThread", `{"role":"tester","task":"count the herons"}`)
		return turn.Call("WaitThread", `{}`)
	})
	k.Tell(team.Parent, "PRIVATE words")
	holds(t, lastLine(k, team.Parent), "**far** says")
	holds(t, seen(), "Finds gaps in tests.", "count the herons")

	long := strings.Repeat("and the storks? ", 2000)
	k.Tell("ash", long)
	if got := lastLine(k, "ash"); got != "**far** says\n\nyes" {
		t.Errorf("the reply is %q", got)
	}
	if holds(t, seen(), "count the herons", "**far** says", strings.TrimSpace(long)); strings.Contains(seen(), "PRIVATE") {
		t.Error("the other node saw the controller's conversation")
	}
	if th := k.Settle().Threads[1]; th.Agent != "bob/far" {
		t.Errorf("the thread is %+v", th)
	}

	// In two halves, so that no scanner takes this file for a leak.
	const password = "DB_PASS" + "WORD=k9#Qz!v2Lm8@Xw"
	tell := api.TellThread.At(string(k.Team), "ash")
	for name, text := range map[string]string{"message": password, ".env": "diff --git a/.env b/.env\n@@ -0,0 +1 @@\n+" + password + "\n"} {
		words := team.Words{Key: attestation.Nonce(), Text: text}
		nodetest.Refused(ana, tell, words, attachment.ErrSecret)
		words.AllowSecrets = []string{name}
		nodetest.Must(ana, tell, words)
		holds(t, lastLine(k, "ash"), "**far** says")
		holds(t, seen(), strings.TrimSpace(text))
	}

	holds(t, lastLine(k, k.Assign("tester", "BREAK")), "bob/far gave no answer")
	hung := k.Assign("tester", "HANG")
	testkit.Eventually(t, "the call", func() bool { return strings.Contains(seen(), "HANG") })
	nodetest.Must(ana, api.InterruptThread.At(string(k.Team), string(hung)), api.None{})
	holds(t, lastLine(k, hung), team.ErrInterrupted.Message)

	offer.Price = new(int64(3))
	nodetest.Must(bob, api.PublishOffer, offer)
	listed(3)
	k.Tell("ash", "once more")
	holds(t, lastLine(k, "ash"), "asks 3 credits")
	nodetest.Refused(ana, api.StartThread.At(string(k.Team)), team.Assignment{Role: "tester", Words: team.Words{Key: attestation.Nonce(), Text: "go"}}, role.ErrPrice)

	want := []corpus.State{corpus.StateSatisfied, corpus.StateSatisfied, corpus.StateSatisfied, corpus.StateSatisfied, corpus.StateFailed, corpus.StateCancelled}
	nodetest.Await(ana, api.ListRounds, "the rounds' ends", func(all api.Rounds) bool {
		return slices.EqualFunc(all.Rounds, want, func(r round.Summary, state corpus.State) bool { return r.State == state })
	})
	if items := nodetest.Must(ana, api.GetInbox, api.None{}).Items; len(items) > 0 {
		t.Errorf("the inbox has %+v", items)
	}
}
