package mailbox_test

import (
	"fmt"
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

func (m member) hasMail(as string, want ...string) {
	m.t.Helper()
	var got []string
	for _, it := range nodetest.Must(m.Node, api.ListMail, api.MailQuery{As: as}).Mail {
		got = append(got, it.Text)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		m.t.Errorf("%s has the mail %q, want %q", as, got, want)
	}
}

func TestAnAgentGetsNoMailOfAnEarlierOneOfItsName(t *testing.T) {
	t.Parallel()
	ana := member{nodetest.New(t, "ana", "").Start(), t, "ops"}
	ana.create()
	for name, succeed := range map[string]func(name string){
		"removed": func(name string) {
			nodetest.Must(ana.Node, api.RemoveAgent.At(name), api.None{})
			ana.addAgent(agent.Name(name), "")
		},
		"stopped": func(name string) {
			nodetest.Must(ana.Node, api.StopAgent.At(name), api.None{})
			nodetest.Must(ana.Node, api.AddAgent, api.NewAgent{Replace: true, Profile: agent.Profile{Name: agent.Name(name), Runtime: inquirium.Config{Runtime: "external"}}})
		},
	} {
		to := []string{name}
		ana.addAgent(agent.Name(name), "")
		ana.add(name)
		nodetest.Must(ana.Node, api.DisableAgent.At(name), api.None{})
		blocked := ana.say(mailbox.Letter{Text: "blocked", To: to})
		nodetest.Must(ana.Node, api.EnableAgent.At(name), api.None{})
		waiting := ana.say(mailbox.Letter{Text: "waiting", To: to})
		ana.say(mailbox.Letter{Text: "secret", Bcc: to})
		keyed := mailbox.Letter{Key: "first", As: name, Text: "hello"}
		earlier := ana.say(keyed)
		ana.hasMail(name, "blocked", "waiting", "secret")

		succeed(name)
		ana.add(name)
		ana.awaitReceipts(waiting, "ana/"+name+" dropped")
		nodetest.Must(ana.Node, api.RetryMail.At(string(blocked)), api.None{})
		ana.awaitReceipts(blocked, "ana/"+name+" dropped")
		if ana.say(keyed) == earlier {
			t.Errorf("%s: its message was taken for the earlier agent's", name)
		}
		ana.say(mailbox.Letter{Text: "own", Bcc: to})
		ana.say(mailbox.Letter{Text: "new", To: to})
		ana.hasMail(name, "own", "new")
		if got := nodetest.Must(ana.Node, api.WaitForMail, api.MailWait{As: name}).Mail; len(got) != 1 || got[0].Text != "new" {
			t.Errorf("%s was handed %+v", name, got)
		}
	}
}

func TestMailOnItsWayDoesNotReachALaterAgentOfTheName(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "ana", "bob")
	ana, bob := member{nodes[0], t, "ops"}, member{nodes[1], t, "ops"}
	ana.create()
	ana.addAgent("one", "")
	ana.add("bob", "one")
	bob.awaitMembers("ana", "ana/one", "bob")
	ana.Stop()
	secret := bob.say(mailbox.Letter{Text: "secret", Bcc: []string{"one"}})
	asked := bob.say(mailbox.Letter{Text: "asked", To: []string{"one"}})
	copied := bob.say(mailbox.Letter{Text: "copied", Cc: []string{"one"}})
	bob.Stop()

	ana.Start()
	nodetest.Must(ana.Node, api.RemoveAgent.At("one"), api.None{})
	ana.addAgent("one", "")
	ana.add("one")
	last := nodetest.Must(ana.Node, api.GetRoom.At("ops"), api.None{}).Last
	bob.Start()
	bob.awaitRoom("the new agent", func(r mailbox.Room) bool { return r.Last >= last })
	ana.awaitMessage("one", bob.say(mailbox.Letter{Text: "own", Bcc: []string{"one"}}))
	ana.awaitMessage("one", bob.say(mailbox.Letter{Text: "new", To: []string{"one"}}))
	ana.hasMail("one", "own", "new")
	for _, id := range []mailbox.MessageID{secret, asked, copied} {
		bob.awaitReceipts(id, "ana/one dropped")
	}
}
