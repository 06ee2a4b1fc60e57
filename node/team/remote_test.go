package team_test

import (
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/team"
)

func TestAPeersWordsSpendNoCreditsUnasked(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "ana", "bob")
	ana, bob := nodes[0], nodes[1]
	bob.Lend(api.NewOffer{Agent: "far", Price: new(int64(2))}, "cat >/dev/null; echo Ask me again.")
	testkit.Eventually(t, "the offer", func() bool {
		_, err := nodetest.Try(ana, api.BindRole.At(string(role.Zenith)), role.Binding{Offer: "bob/far", MaxPrice: 2})
		return err == nil
	})
	k := teamtest.On(t, ana, "lead", func(c *turn) string {
		const task, patiently = `{"role":"zenith","task":"look"}`, `{"seconds":600}`
		c.Call("StartThread", task) // on the owner's words alone
		c.Call("WaitThread", patiently)
		c.Call("StartThread", task)
		denied := c.Call("WaitThread", patiently)
		send(c, "ash", "look again")
		return denied + c.Call("WaitThread", patiently)
	})
	k.Tell(team.Parent, "go")
	asked := func(action string) string {
		item := nodetest.Await(ana, api.GetInbox, "a request", func(in api.Inbox) bool { return len(in.Items) == 1 }).Items[0]
		has(t, item.Summary, "lead wants to pay bob/far up to 2 credits", "after reading words from bob")
		has(t, item.Detail, action)
		return string(item.ID)
	}
	nodetest.Must(ana, api.Deny.At(asked("a message to birch")), api.None{})
	nodetest.Must(ana, api.Approve.At(asked("look again")), api.None{})
	k.Settle()
	lines := k.Lines(team.Parent)
	has(t, lines[len(lines)-1].Text, team.ErrUnpaid.Message, "Ask me again.")
	if rounds := nodetest.Must(ana, api.ListRounds, api.None{}).Rounds; len(rounds) != 2 {
		t.Errorf("the rounds are %+v", rounds)
	}
}
