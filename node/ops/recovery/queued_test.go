package recovery_test

import (
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

func TestARestoredHostGetsAgainWhatOnlyItsSenderHeld(t *testing.T) {
	t.Parallel()
	nodes := team(t, "ana")
	ana, bob := nodes[1], nodetest.New(t, "bob", "listen = ''\n[mail]\npeer_mib = 1\n").Start()
	nodes[0].Admit(bob)
	gather(t, ana, "ops", bob)
	calls := scribe(t, ana, "ops")
	say(t, ana, "ops", "before", bob)
	restore := save(t, ana)

	// Bob's quota keeps his copy from ever getting as far as his own message.
	for range 18 {
		say(t, ana, "ops", strings.Repeat("x", 60000))
	}
	asked := say(t, bob, "ops", "@scribe take this down", ana)
	hear(t, "ops", "noted", 1, ana)
	testkit.Eventually(t, "the host's word that it has the message", func() bool { return nodetest.Must(bob, api.GetStatus, none).Outbox == 0 })

	restore()
	nodetest.Must(bob, api.Say.At("ops"), mailbox.Letter{Text: "later"})
	ana.Start()
	nodetest.Must(ana, api.Recover, api.Recovering{})
	nodetest.Must(ana, api.RenewBudgets, agent.Renewal{Peers: true})
	hear(t, "ops", "later", 1, ana, bob)
	log := logOf(bob, "ops")
	if count(log[len(log)-2:len(log)-1], "@scribe take this down") != 1 {
		t.Fatal("the message is not in the ledger, before its sender's next")
	}
	wantUncertain(t, ana, asked)
	say(t, bob, "ops", "@scribe and this", ana)
	if hear(t, "ops", "noted", 1, ana, bob); calls() != 2 {
		t.Errorf("the agent was called %d times for two messages", calls())
	}
}
