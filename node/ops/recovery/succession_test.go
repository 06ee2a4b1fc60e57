package recovery_test

import (
	"slices"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/federation"
	"moot/node/mail/mailbox"
)

func approveOne(n *nodetest.Node) {
	inbox := nodetest.Await(n, api.GetInbox, "a request", func(in api.Inbox) bool { return len(in.Items) == 1 })
	nodetest.Must(n, api.Approve.At(string(inbox.Items[0].ID)), none)
}

func TestBackupsFromBeforeARoomMovedFindItsNewHost(t *testing.T) {
	t.Parallel()
	nodes := team(t, "ana", "bob", "cy")
	ana, bob, cy := nodes[1], nodes[2], nodes[3]
	all := nodes[1:]
	gather(t, ana, "ops", bob, cy)
	calls := scribe(t, ana, "ops")
	say(t, ana, "ops", "before", all...)
	restores := []func(){save(t, ana), save(t, bob), save(t, cy)}

	ana.Stop()
	nodetest.Must(bob, api.AdoptRoom.At("ops"), none)
	approveOne(cy)
	say(t, cy, "ops", "@scribe after", bob)
	ana.Start()
	hear(t, "ops", "noted", 1, all...)

	// The former host, the successor and a member each come back as they were before.
	for i, n := range all {
		restores[i]()
		n.Start()
		nodetest.Await(n, api.GetStatus, "the recovery", func(s api.Status) bool { return s.Recovery == nil })
		if r := nodetest.Must(n, api.GetRoom.At("ops"), none); r.Host != "bob" {
			t.Fatalf("%s goes on with %s as the host", n.Name, r.Host)
		}
		say(t, n, "ops", "back: "+n.Name, all...)
	}
	testkit.Eventually(t, "one ledger", func() bool {
		return slices.Equal(logOf(ana, "ops"), logOf(bob, "ops")) && slices.Equal(logOf(cy, "ops"), logOf(bob, "ops"))
	})
	if calls() != 1 {
		t.Errorf("the agent was called %d times", calls())
	}
}

func TestARestoredHostTakesItsOwnRecordsBackFromAnAdopter(t *testing.T) {
	t.Parallel()
	nodes := team(t, "ana", "bob")
	ana, bob := nodes[1], nodes[2]
	gather(t, ana, "ops", bob)
	restore := save(t, ana)
	say(t, ana, "ops", "since the backup", bob)
	restore()
	nodetest.Must(bob, api.AdoptRoom.At("ops"), none)

	// Nobody has followed Bob, so Ana writes on until her owner decides.
	ana.Start()
	nodetest.Must(ana, api.Recover, api.Recovering{})
	if log := logOf(ana, "ops"); count(log, "since the backup") != 1 {
		t.Fatalf("Ana would give a number out again, after %q", log)
	}
	say(t, ana, "ops", "back", ana)
	approveOne(ana)
	hear(t, "ops", "back", 1, ana, bob)
}

// In Bob's backup Ana is the host, as she is again now, and all of his own term is missing.
func TestARestoredHeirDoesNotTakeUpARoomTwice(t *testing.T) {
	t.Parallel()
	nodes := team(t, "ana", "bob")
	ana, bob := nodes[1], nodes[2]
	gather(t, ana, "ops", bob)
	restore := save(t, bob)
	nodetest.Must(ana, api.TransferRoom.At("ops"), api.MemberName{Name: "bob"})
	approveOne(bob)
	nodetest.Await(ana, api.GetRoom.At("ops"), "the hand-over", func(r mailbox.Room) bool { return r.Host == "bob" && r.Channel != "" })
	say(t, bob, "ops", "in his term", ana)
	restore()
	nodetest.Must(ana, api.AdoptRoom.At("ops"), none)

	nodetest.Must(bob.Start(), api.Recover, api.Recovering{})
	if log := logOf(bob, "ops"); count(log, "in his term") != 1 {
		t.Fatalf("Bob would give a number out again, after %q", log)
	}
}

// Bob answers while Ana knows of no such room. Only Cy's shorter copy shows that she has hosted it.
func TestARestoredHostAsksAgainWhoAnsweredBeforeItKnewThat(t *testing.T) {
	t.Parallel()
	nodes := team(t, "ana", "bob", "cy", "dee")
	ana, bob, cy, dee := nodes[1], nodes[2], nodes[3], nodes[4]
	restore := save(t, ana)
	gather(t, ana, "ops", bob, cy, dee)
	cy.Stop()
	say(t, ana, "ops", "while Cy slept", bob)
	nodetest.Must(ana, api.TransferRoom.At("ops"), api.MemberName{Name: "dee"})
	approveOne(dee)
	nodetest.Await(bob, api.GetRoom.At("ops"), "the hand-over", func(r mailbox.Room) bool { return r.Host == "dee" })
	dee.Stop()
	restore()

	awaitAnswer := func(name string) {
		nodetest.Await(ana, api.GetStatus, name+"'s answer", func(s api.Status) bool {
			return slices.Contains(s.Recovery.Heard, name)
		})
	}
	ana.Start()
	awaitAnswer("bob")
	cy.Start()
	awaitAnswer("cy")
	nodetest.Must(ana, api.Recover, api.Recovering{Finish: true})
	if r, log := nodetest.Must(ana, api.GetRoom.At("ops"), none), logOf(ana, "ops"); r.Host != "dee" || count(log, "while Cy slept") != 1 {
		t.Fatalf("Ana goes on with %s as the host, after %q", r.Host, log)
	}
}

func TestARestoredMemberGetsBackAnOfferThatOnlyARemovedKeeperHeld(t *testing.T) {
	t.Parallel()
	nodes := team(t, "ana", "bob")
	root, ana, bob := nodes[0], nodes[1], nodes[2]
	nodetest.Must(root, api.AddKeeper, api.MemberName{Name: "ana"})
	awaitKeepers := func(n *nodetest.Node, count int) {
		nodetest.Await(n, api.ListKeepers, "the keepers", func(k federation.Keeping) bool { return len(k.Keepers) == count })
	}
	awaitKeepers(ana, 2)
	bob.Lend(api.NewOffer{Agent: "lent"}, "echo a view")
	restore := save(t, bob)
	ana.Stop()
	nodetest.Must(bob, api.WithdrawOffer.At("lent"), api.TopicQuery{})
	restore()
	root.Stop()
	nodetest.Must(ana.Start(), api.RemoveKeeper.At("root"), none)
	awaitKeepers(root.Start(), 1)
	if offers := nodetest.Must(ana, api.ListOffers, api.TopicQuery{}).Offers; len(offers) != 1 {
		t.Fatalf("Ana was not to hear of the withdrawal, and has %v", offers)
	}

	nodetest.Must(bob.Start(), api.Recover, api.Recovering{})
	testkit.Eventually(t, "the withdrawal to reach the keeper", func() bool {
		return len(nodetest.Must(ana, api.ListOffers, api.TopicQuery{}).Offers) == 0
	})
}
