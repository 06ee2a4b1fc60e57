package recovery_test

import (
	"fmt"
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

func TestARestoreGivesNoBudgetTwice(t *testing.T) {
	t.Parallel()
	if time.Until(time.Now().Truncate(24*time.Hour).Add(24*time.Hour)) < 2*time.Minute {
		t.Skip("the day is about to end")
	}
	nodes := team(t, "bob")
	root, bob := nodes[0], nodes[1]
	gather(t, root, "desk", bob)
	calls := scribe(t, bob, "desk")
	nodetest.Must(bob, api.SetAgent, agent.Change{Profile: agent.Profile{Name: "scribe", Budget: agent.Budget{Day: agent.Amount{Calls: 3}}}})
	letters := 0
	write := func(from *nodetest.Node, want mailbox.State, wantCalls int) {
		t.Helper()
		letters++
		id := say(t, from, "desk", fmt.Sprint("@scribe number ", letters), bob)
		got := nodetest.Await(bob, api.GetReceipts.At(string(id)), "the end of the mail", func(r api.Receipts) bool {
			return r.Receipts[0].State != mailbox.Pending && r.Receipts[0].State != mailbox.Claimed
		}).Receipts[0]
		if got.State != want || calls() != wantCalls {
			t.Fatalf("letter %d, from %s, is %+v after %d calls; want %s after %d", letters, from.Name, got, calls(), want, wantCalls)
		}
	}
	renew := func(peers bool, want api.Renewed) {
		t.Helper()
		got := nodetest.Must(bob, api.RenewBudgets, agent.Renewal{Peers: peers})
		if shown := nodetest.Must(bob, api.ShowAgent.At("scribe"), none).Held; got != want || shown != want.Held {
			t.Fatalf("renewed %+v, and shown as %q; want %+v", got, shown, want)
		}
	}
	write(bob, mailbox.Delivered, 1)
	restore := save(t, bob)
	write(bob, mailbox.Delivered, 2)
	write(root, mailbox.Delivered, 3)
	hear(t, "desk", "noted", 3, root, bob)

	restore()
	nodetest.Must(bob.Start(), api.Recover, api.Recovering{})
	write(bob, mailbox.Blocked, 3)
	bob.Restart()
	write(root, mailbox.Blocked, 3)

	renew(false, api.Renewed{Was: agent.HeldForAll, Held: agent.HeldForPeers})
	write(root, mailbox.Blocked, 3)
	write(bob, mailbox.Delivered, 4)
	renew(true, api.Renewed{Was: agent.HeldForPeers})
	write(root, mailbox.Delivered, 5)
	// What the backup knew of is still spent, however often the owner renews.
	renew(true, api.Renewed{})
	write(bob, mailbox.Blocked, 5)
}
