package dialog_test

import (
	"os"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/round"
	"moot/ui/asker"
	"moot/ui/tui/dialog"
)

func (w world) lastRound() round.View {
	all := nodetest.Must(w.ana, api.ListRounds, none).Rounds
	return nodetest.Must(w.ana, api.GetRound.At(string(all[len(all)-1].Query)), none)
}

func (w world) inbox(n int) api.Inbox {
	return nodetest.Await(w.ana, api.GetInbox, "the inbox", func(in api.Inbox) bool { return len(in.Items) == n })
}

func (w world) wroteBundle(t *testing.T, notice string, v round.View) {
	t.Helper()
	path := asker.BundlePath(w.ana.Home, v.Query)
	equal(t, notice, "Published as "+path)
	file, err := os.ReadFile(path)
	testkit.Must(t, err)
	_, err = bundle.Verify(file, bundle.Options{})
	testkit.Must(t, err)
	equal(t, strings.Contains(string(file), string(v.Digest)), true)
}

func (w world) ask(t *testing.T) {
	slow := inquirium.Config{Runtime: "openai", URL: modelServer(t, halting), Model: "alpha"}
	nodetest.Must(w.ana, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: "slow", Runtime: slow}})
	nodetest.Must(w.ana, api.SetChair, api.DefaultChair{Agent: "slow"})
	open(t, dialog.Ask(w.env(t), "Unfinished?")).sees("slow is drafting", "An unfinished thought").fits().press("n").sees("End the round").press("y").closes()
	nodetest.Must(w.ana, api.RemoveAgent.At("slow"), none)

	open(t, dialog.Ask(w.env(t), "--method duel Who?")).sees("there is no method").press("esc").closes()
	open(t, dialog.Ask(w.env(t), `--choice "not yet" --choice ready Voted?`)).sees("Sign and publish", "B. ready").lacks("revise").
		press("n").sees("End the round").press("y").closes()

	// Each draft is another, and has more lines than a window.
	w.ana.AddCommand("scribe", `cat >/dev/null; echo "version $$"; seq 100; echo '[unseen]: if-rendered'`)
	nodetest.Must(w.ana, api.SetChair, api.DefaultChair{Agent: "scribe"})
	nodetest.Must(w.ana, api.DisableAgent.At("quick"), none) // which leaves a seat for bo's agent

	open(t, dialog.Ask(w.env(t), " ")).sees("✗", "Next:").fits().press("y", "n", "esc").closes()

	u := open(t, dialog.Ask(w.env(t), "Why?")).sees("Draft 1. Sign and publish", "version", "more").fits()
	u.press("end").sees("[unseen]: if-rendered")
	u.press("tab", "home").sees("question Why?", "bid bo/sage, no credits", "bo/sage answers", "wise 漢字").fits()
	u.press("y", "tab").sees("Draft 1.") // y is not for a draft that is out of sight
	first := w.lastRound()
	nodetest.Must(w.ana, api.Remark.At(string(first.Query)), api.RemarkText{Text: "shorter"})
	u.sees("revised while you read it").press("y", "enter").sees("Draft 2.")
	u.press("r", "longer", "enter").sees("revised while you read it").press("y", "enter").sees("Draft 3.")
	shown := w.lastRound()
	equal(t, shown.Published, false)
	line, _, _ := strings.Cut(shown.Answer, "\n")
	u.sees(line).press("y").sees("✓ Published as").fits()
	w.wroteBundle(t, u.press("esc").closes(), shown)

	u = open(t, dialog.Ask(w.env(t), "Rejected?")).sees("Sign and publish").press("n").sees("End the round")
	u.press("y").closes()
	equal(t, w.lastRound().State, corpus.StateCancelled)

	// Closed at once, the round goes on to the queue.
	equal(t, strings.Contains(open(t, dialog.Ask(w.env(t), "Left alone?")).press("esc").closes(), "goes on"), true)
	w.inbox(1)
	u = open(t, dialog.Approvals(w.env(t))).sees("Your round", "Left alone?", "↓").fits().lacks("if-rendered")
	u.press("pgdown", "pgdown", "pgdown").sees("if-rendered").press("home").sees("version")
	u.program.Send(tea.MouseWheelMsg{Button: tea.MouseWheelDown})
	u.sees("↑ 3 more")
	w.wroteBundle(t, u.press("y").sees("Published as").press("esc").closes(), w.lastRound())
}

func (w world) approvals(t *testing.T) {
	invite := func(room string) {
		nodetest.Must(w.bo, api.CreateRoom, mailbox.NewRoom{Name: room})
		nodetest.Must(w.bo, api.AddToRoom.At(room), api.MemberName{Name: "ana/plain"})
	}
	u := open(t, dialog.Approvals(w.env(t))).sees("Nothing waits")
	invite("one")
	u.sees("A request has come").press("y", "enter").sees("Approval 1 of 1", "bo invites your agent plain to the room bo/one")
	invite("two")
	u.sees("1 of 2")
	invite("three")
	u.sees("1 of 3").press("left").sees("bo/three").press("right", "right").sees("2 of 3", "bo/two").fits()

	// What goes from before the item leaves it on the screen; and its own going decides nothing else.
	items := w.inbox(3).Items
	nodetest.Must(w.ana, api.Deny.At(string(items[0].ID)), none)
	u.sees("1 of 2", "bo/two")
	nodetest.Must(w.ana, api.Deny.At(string(items[1].ID)), none)
	u.sees("no longer waits", "bo/two").press("y")

	// A window too small to read in approves nothing.
	u.resize(5, 2).press("enter", "y").resize(100, 40).sees("1 of 1", "bo/three")
	equal(t, w.inbox(1).Items[0].ID, items[2].ID)

	nodetest.Must(w.ana, api.PublishOffer, api.NewOffer{Agent: "lead", Review: true})
	nodetest.Await(w.bo, api.ListModels, "ana's offer", func(all api.Models) bool { return all.Models[len(all.Models)-1].Binding.Offer == "ana/lead" })
	var asked round.View
	testkit.Must(t, api.Follow(t.Context(), w.bo.Client, api.Ask, round.Request{Key: "k", Question: "Well?", With: []string{"ana/lead"}},
		func(v round.View) (bool, error) { asked = v; return false, nil }))
	u.sees("1 of 2").press("n").sees("✓ Denied").press("y", "y").sees("bo/three")
	equal(t, w.inbox(1).Items[0].Kind, round.KindTurn)
	u.press("enter").sees("lead (controller)", "▏ ready").fits()
	u.click("approve").sees("✓ Approved.").press("y").sees("lead would send turn 1").press("esc").closes()
	nodetest.Await(w.bo, api.GetRound.At(string(asked.Query)), "the approved turn", func(v round.View) bool { return len(v.Turns) > 0 && v.Turns[0].Digest != "" })
	nodetest.Must(w.bo, api.CancelRound.At(string(asked.Query)), none)
}
