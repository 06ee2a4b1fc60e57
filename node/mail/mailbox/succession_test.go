package mailbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
	"moot/node/sensorium"
)

// hostedRoom makes a room that ana hosts, with the named members in it. The relay is on a root that is not.
func hostedRoom(t *testing.T, names ...string) (root member, all []member) {
	t.Parallel()
	nodes := nodetest.Federation(t, append([]string{"root", "ana"}, names...)...)
	return member{nodes[0], t, "ops"}, room(t, nodes[1:], "ops")
}

func (m member) show() mailbox.Room {
	m.t.Helper()
	return nodetest.Must(m.Node, api.GetRoom.At(m.room), api.None{})
}

func (m member) adopt() mailbox.Room {
	m.t.Helper()
	return nodetest.Must(m.Node, api.AdoptRoom.At(m.room), api.None{})
}

func (m member) transfer(to string) mailbox.Room {
	m.t.Helper()
	return nodetest.Must(m.Node, api.TransferRoom.At(m.room), api.MemberName{Name: to})
}

func (m member) nameStandby(standby member) {
	m.t.Helper()
	nodetest.Must(m.Node, api.SetStandby.At(m.room), api.MemberName{Name: standby.Name})
	standby.answer(mailbox.KindStandby, "", true)
	standby.awaitRoom("the standby", func(r mailbox.Room) bool { return r.Standby == standby.Name })
}

// answer decides the item of a kind whose summary has the words.
func (m member) answer(kind approval.Kind, words string, approve bool) {
	m.t.Helper()
	wanted := func(it approval.Item) bool { return it.Kind == kind && strings.Contains(it.Summary, words) }
	items := nodetest.Await(m.Node, api.GetInbox, fmt.Sprint(kind, " ", words), func(in api.Inbox) bool { return slices.ContainsFunc(in.Items, wanted) }).Items
	verdict := api.Deny
	if approve {
		verdict = api.Approve
	}
	nodetest.Must(m.Node, verdict.At(string(items[slices.IndexFunc(items, wanted)].ID)), api.None{})
}

func (m member) awaitNote(words string) {
	m.t.Helper()
	m.awaitItem("", func(it mailbox.Item) bool { return it.Event != "" && strings.Contains(it.Text, words) })
}

func (m member) aside() mailbox.Aside {
	m.t.Helper()
	return nodetest.Must(m.Node, api.ReadAside.At(m.room), api.None{})
}

func (m member) wantFile(file []mailbox.Attachment, want string) {
	m.t.Helper()
	if got := nodetest.Must(m.Node, api.GetAttachment.At(m.room, string(file[0].Digest)), api.None{}); string(got) != want {
		m.t.Errorf("%s got the file %q, want %q", m.Name, got, want)
	}
}

func (m member) awaitChunks(n int64) {
	m.t.Helper()
	testkit.Eventually(m.t, "the files on "+m.Name, func() bool { return m.Rows()["mail-chunk"] == n })
}

// tally adds an agent that answers nothing, and returns how often it has been called.
func (m member) tally() func() int {
	file := filepath.Join(m.t.TempDir(), "calls")
	m.AddCommand("tally", fmt.Sprintf("cat >/dev/null; echo >>%q", file))
	m.add("tally")
	return func() int {
		lines, _ := os.ReadFile(file) // there is none before the first call
		return len(lines)
	}
}

// converge waits until all have one ledger with these texts, under one host, and nothing is left over.
func converge(host string, all []member, texts ...string) {
	all[0].t.Helper()
	for _, m := range all {
		m.awaitRoom(host+" as the host", func(r mailbox.Room) bool {
			return r.Host == host && r.Channel != "" && r.Notice == "" && r.MovingTo == ""
		})
		m.awaitTexts(texts...)
		nodetest.Await(m.Node, api.GetInbox, "nothing to decide", func(in api.Inbox) bool { return len(in.Items) == 0 })
		testkit.Eventually(m.t, "nothing beside the ledger on "+m.Name, func() bool { a := m.aside(); return len(a.Queued)+len(a.Unposted) == 0 })
	}
	ledger := func(m member) (lines string) {
		for _, e := range nodetest.Must(m.Node, api.ReadLog.At(m.room), api.Reading{Paging: api.Paging{After: 1}}).Entries {
			lines += fmt.Sprintln(e.Seq, e.Message, e.Event, e.Sent)
		}
		return lines
	}
	for _, m := range all[1:] {
		testkit.Eventually(m.t, "one ledger on "+m.Name, func() bool { return ledger(m) == ledger(all[0]) })
	}
}

func TestARoomIsTransferredTwiceAndANewcomerVerifiesIt(t *testing.T) {
	root, all := hostedRoom(t, "bob", "cy")
	ana, bob, cy := all[0], all[1], all[2]
	file := ana.upload("the plan")
	first := ana.say(mailbox.Letter{Text: "one", Attachments: file})
	before := ana.show()
	nodetest.Refused(bob.Node, api.TransferRoom.At("ops"), api.MemberName{Name: "bob"}, mailbox.ErrNotManager)
	nodetest.Refused(ana.Node, api.TransferRoom.At("ops"), api.MemberName{Name: "ana"}, mailbox.ErrIsHost)
	nodetest.Refused(bob.Node, api.AdoptRoom.At("ops"), api.None{}, mailbox.ErrHostAnswers)

	// A decline, a withdrawal and a name that is taken each leave all as it was.
	if r := ana.transfer("bob"); r.MovingTo != "bob" || r.Host != "ana" {
		t.Errorf("asked: %+v", r)
	}
	bob.answer(mailbox.KindTransfer, "ana asks", false)
	ana.awaitNote("bob will not be the room's host: its owner declined")
	ana.transfer("cy")
	nodetest.Await(cy.Node, api.GetInbox, "the request", func(in api.Inbox) bool { return len(in.Items) == 1 })
	ana.transfer("ana")
	root.create()
	ana.transfer("root")
	ana.awaitNote("root already hosts another room")
	root.delete()
	converge("ana", all, "one")

	// Bob agrees while Ana is away, and Cy is away until Ana has gone again.
	ana.transfer("bob")
	nodetest.Await(bob.Node, api.GetInbox, "the request", func(in api.Inbox) bool { return len(in.Items) == 1 })
	ana.Stop()
	cy.say(mailbox.Letter{Text: "two"})
	cy.Stop()
	bob.answer(mailbox.KindTransfer, "", true)
	bob.Restart()
	ana.Start()
	converge("bob", all[:2], "one")
	ana.Stop()
	cy.Start()
	converge("bob", all[1:], "one", "two")
	cy.wantFile(file, "the plan")
	if r := nodetest.Must(cy.Node, api.GetRoom.At("ana/ops"), api.None{}); r.ID != before.ID || r.Channel == before.Channel || !slices.Equal(r.Members, before.Members) {
		t.Errorf("the room was %+v, and is %+v", before, r)
	}

	// Its creator moves it on, to a node that is not in it, and whose newcomer never met the first host.
	ana.Start()
	ana.transfer("root")
	root.answer(mailbox.KindTransfer, "", true)
	all = append(all, root)
	converge("root", all, "one", "two")
	ana.retract(first)
	converge("root", all, "[retracted]", "two")
	nodetest.Must(root.Node, api.RevokeMember.At("ana"), api.None{})
	dee := member{nodetest.New(t, "dee", "").Start(), t, "ops"}
	root.Admit(dee.Node)
	root.add("dee")
	dee.awaitMembers("bob", "cy", "dee", "root")
	dee.say(mailbox.Letter{Text: "three"})
	converge("root", append(all[1:], dee), "[retracted]", "two", "three")

	if was, is := root.show(), nodetest.Must(root.Node, api.MoveRoom.At("ops"), api.None{}); is.Epoch <= was.Epoch {
		t.Errorf("moved from epoch %d to %d", was.Epoch, is.Epoch)
	}
	nodetest.Must(bob.Node, api.ShareTerminal, sensorium.NewTerminal{Name: "sh", Room: "ops", Command: []string{"cat"}, Dir: t.TempDir()})
	nodetest.Must(bob.Node, api.GrantTerminal.At("sh"), sensorium.NewGrant{Member: "dee"})
	if sight := nodetest.Must(dee.Node, api.ReadFeed.At("bob", "sh"), api.Viewing{}); sight.Room != before.ID {
		t.Errorf("the terminal is seen in %s", sight.Room)
	}

	root.Stop()
	late := cy.say(mailbox.Letter{Text: "@bob too late"})
	cy.Stop()
	root.Start()
	root.delete()
	root.wantNoMail()
	cy.Start()
	cy.awaitReceipts(late, "bob failed")
	cy.awaitRoom("the end", func(r mailbox.Room) bool { return r.ReadOnly && !r.Adoptable })
	nodetest.Refused(cy.Node, api.AdoptRoom.At("ops"), api.None{}, mailbox.ErrClosed)
	if a := cy.aside(); len(a.Queued) != 0 || len(a.Unposted) != 1 || a.Unposted[0].Text != "@bob too late" {
		t.Errorf("beside the ledger: %+v", a)
	}
}

func TestAStandbyIsFollowedWithoutAQuestion(t *testing.T) {
	_, all := hostedRoom(t, "bob", "cy")
	ana, bob, cy := all[0], all[1], all[2]
	file := ana.upload("the plan")
	ana.say(mailbox.Letter{Text: "one", Attachments: file})
	ana.nameStandby(cy)
	if r := nodetest.Must(ana.Node, api.ClearStandby.At("ops"), api.None{}); r.Standby != "" {
		t.Errorf("the standby is still %s", r.Standby)
	}
	ana.nameStandby(bob)
	bob.awaitChunks(1)
	nodetest.Refused(bob.Node, api.AdoptRoom.At("ops"), api.None{}, mailbox.ErrHostAnswers)
	cy.awaitRoom("the standby", func(r mailbox.Room) bool { return r.Standby == "bob" })

	ana.Stop()
	cy.say(mailbox.Letter{Text: "two"})
	if r := bob.adopt(); r.Host != "bob" || r.Standby != "" {
		t.Errorf("adopted: %+v", r)
	}
	converge("bob", all[1:], "one", "two")
	cy.wantFile(file, "the plan")
	ana.Start()
	converge("bob", all, "one", "two")
	bob.awaitRoom("everyone", func(r mailbox.Room) bool { return len(r.YetToFollow) == 0 })
}

func TestAnAdopterStartsAtTheLongestCopyAndTailsAreSentAgain(t *testing.T) {
	_, all := hostedRoom(t, "bob", "cy", "dee")
	ana, bob, cy, dee := all[0], all[1], all[2], all[3]
	calls := dee.tally()
	bob.awaitMembers("ana", "bob", "cy", "dee", "dee/tally")

	// Each has one entry more than the last, and only Cy has the file.
	bob.Stop()
	file := ana.upload("the plan")
	ana.say(mailbox.Letter{Text: "one", Attachments: file})
	cy.awaitTexts("one")
	cy.wantFile(file, "the plan")
	cy.Stop()
	asked := ana.say(mailbox.Letter{Text: "two", To: []string{"tally"}})
	slip := ana.say(mailbox.Letter{Text: "slip"})
	ana.awaitReceipts(asked, "dee/tally delivered")
	dee.awaitTexts("one", "two", "slip")
	dee.Stop()
	ana.say(mailbox.Letter{Text: "three"})
	ana.retract(slip)
	ana.Stop()

	bob.Start()
	cy.Start()
	bob.say(mailbox.Letter{Text: "queued"})
	cy.say(mailbox.Letter{Text: "queued too", To: []string{"tally"}})
	testkit.Eventually(t, "cy to answer", func() bool {
		_, err := nodetest.Try(bob.Node, api.Ping.At("cy"), api.None{})
		return err == nil
	})
	bob.adopt()
	bob.awaitTexts("one", "queued")
	bob.awaitChunks(1)
	cy.awaitRoom("the question", func(r mailbox.Room) bool { return r.Host == "ana" && r.MovingTo == "bob" })
	nodetest.Refused(cy.Node, api.AdoptRoom.At("ops"), api.None{}, mailbox.ErrAdopted)
	cy.answer(mailbox.KindAdopt, "bob now hosts", true)
	converge("bob", []member{bob, cy}, "one", "queued", "queued too")

	dee.Start()
	dee.answer(mailbox.KindAdopt, "your copy has 2 entries that bob's lacks", true)
	converge("bob", all[1:], "one", "queued", "queued too", "two", "slip")
	ana.Start()
	converge("bob", all, "one", "queued", "queued too", "two", "[retracted]", "three")
	nodetest.Must(dee.Node, api.DrainMail, api.None{})
	dee.hasMail("tally", "two", "queued too")
	if calls() != 2 {
		t.Errorf("the agent was called %d times for two messages", calls())
	}
	for _, m := range all {
		m.awaitGone("slip")
	}
}

func TestAReturningHostDecidesIfNobodyHasFollowed(t *testing.T) {
	_, all := hostedRoom(t, "bob", "cy")
	ana, bob, cy := all[0], all[1], all[2]
	ana.Stop()
	bob.adopt()
	bob.say(mailbox.Letter{Text: "meanwhile"})
	nodetest.Await(cy.Node, api.GetInbox, "the question", func(in api.Inbox) bool { return len(in.Items) == 1 })

	// Cy's approval comes when the host is back, and so counts for nothing yet.
	ana.Start()
	cy.say(mailbox.Letter{Text: "one"})
	cy.awaitTexts("one")
	for _, it := range nodetest.Must(cy.Node, api.GetInbox, api.None{}).Items {
		_, _ = nodetest.Try(cy.Node, api.Approve.At(string(it.ID)), api.None{}) // it may have been withdrawn just now
	}
	ana.answer(mailbox.KindAdopt, "bob adopted your room", false)
	converge("ana", all, "one", "meanwhile")

	// The next time she gives way, and a removal that only she knew of stands.
	bob.Stop()
	cy.Stop()
	ana.remove("cy")
	ana.Stop()
	bob.Start()
	bob.adopt()
	ana.Start()
	ana.answer(mailbox.KindAdopt, "1 entry", true)
	bob.awaitMembers("ana", "bob")
	converge("bob", all[:2], "one", "meanwhile")
}

func TestWhatWasWrittenAfterARemovalNeverReachesTheRemoved(t *testing.T) {
	_, all := hostedRoom(t, "bob", "cy", "eve")
	ana, bob, cy, eve := all[0], all[1], all[2], all[3]
	ana.nameStandby(bob)
	converge("ana", all)
	bob.Stop()
	eve.Stop()
	ana.say(mailbox.Letter{Text: "before"})
	ana.remove("eve")
	ana.say(mailbox.Letter{Text: "between us"})
	cy.awaitTexts("before", "between us")
	ana.Stop()
	cy.Stop()
	bob.Start()
	eve.Start()
	bob.adopt()
	converge("bob", []member{bob, eve})

	// Cy may not remove her, so it keeps the message back. Ana may.
	cy.Start()
	bob.awaitNote("cy says that another host took eve out")
	bob.awaitTexts("before")
	eve.addAgent("spy", "")
	eve.add("spy")
	ana.Start()
	converge("bob", all[:3], "before", "between us")
	eve.awaitRoom("her removal", func(r mailbox.Room) bool { return r.ReadOnly })
	eve.awaitTexts("before")
}

func TestRivalsAreSettledByTheRule(t *testing.T) {
	_, all := hostedRoom(t, "bob", "cy", "dee")
	ana, bob, cy, dee := all[0], all[1], all[2], all[3]
	cy.Stop()
	dee.Stop()
	ana.say(mailbox.Letter{Text: "one"})
	bob.awaitTexts("one")
	ana.Stop()
	bob.adopt() // the later start
	bob.say(mailbox.Letter{Text: "bob's"})
	bob.Stop()

	cy.Start()
	dee.Start()
	cy.adopt()
	dee.answer(mailbox.KindAdopt, "cy now hosts", true)
	dee.say(mailbox.Letter{Text: "dee's"})
	converge("cy", []member{cy, dee}, "dee's")
	dee.Stop()

	// Cy has a follower, so it is asked. It then carries that one's message.
	bob.Start()
	cy.answer(mailbox.KindAdopt, "bob hosts the room ops too", true)
	converge("bob", []member{bob, cy}, "one", "bob's", "dee's")
	dee.Start()
	dee.answer(mailbox.KindAdopt, "bob now hosts", true)
	ana.Start()
	converge("bob", all, "one", "bob's", "dee's")
	if log := nodetest.Must(ana.Node, api.ReadLog.At("ops"), api.Reading{}); !slices.ContainsFunc(log.Entries, func(e mailbox.Entry) bool { return e.Event == mailbox.EventYielded && e.From == "cy" }) {
		t.Errorf("the log does not show the rival: %+v", log)
	}
}

func TestARoomIsAdoptedAfterItsHostWasRevoked(t *testing.T) {
	root, all := hostedRoom(t, "bob", "cy", "dee")
	ana, bob, cy, dee := all[0], all[1], all[2], all[3]
	cy.addAgent("idle", "")
	cy.add("idle")
	bob.awaitMembers("ana", "bob", "cy", "cy/idle", "dee")
	open := bob.say(mailbox.Letter{Text: "one", To: []string{"idle"}})
	converge("ana", all, "one")
	ana.Stop()
	cy.say(mailbox.Letter{Text: "two"})
	stranded := dee.say(mailbox.Letter{Text: "@bob never"})
	nodetest.Must(root.Node, api.RevokeMember.At("ana"), api.None{})
	for _, m := range all[1:] {
		m.awaitRoom("the way on", func(r mailbox.Room) bool { return r.ReadOnly && strings.Contains(r.Notice, "moot room adopt ops") })
	}
	cy.refused(mailbox.Letter{Text: "hello?"}, mailbox.ErrClosed)
	cy.Restart()

	if r := bob.adopt(); slices.Contains(r.Members, "ana") {
		t.Errorf("the members are %v", r.Members)
	}
	cy.answer(mailbox.KindAdopt, "", true)
	dee.answer(mailbox.KindAdopt, "", false)
	converge("bob", []member{bob, cy}, "one", "two")
	bob.awaitMembers("bob", "cy", "cy/idle")
	if got := nodetest.Must(cy.Node, api.WaitForMail, api.MailWait{As: "idle"}).Mail; len(got) != 1 || got[0].Message != open {
		t.Errorf("the agent was handed %+v", got)
	}
	dee.awaitReceipts(stranded, "bob failed")
	dee.awaitItem("", func(it mailbox.Item) bool { return it.ReplyTo == stranded })
	if a := dee.aside(); len(a.Queued) != 0 || len(a.Unposted) != 1 {
		t.Errorf("beside the ledger: %+v", a)
	}

	// Dee thinks again.
	bob.add("dee")
	dee.answer(mailbox.KindAdopt, "", true)
	dee.awaitMembers("bob", "cy", "cy/idle", "dee")
	nodetest.Must(dee.Node, api.RetryMail.At(string(stranded)), api.None{})
	converge("bob", all[1:], "one", "two", "@bob never")
}

func TestAMemberThatDeclinedIsOutOnceItsHostGivesWay(t *testing.T) {
	_, all := hostedRoom(t, "bob", "cy")
	ana, bob, cy := all[0], all[1], all[2]
	ana.Stop()
	bob.adopt()
	cy.answer(mailbox.KindAdopt, "bob now hosts", false)
	ana.Start()
	cy.awaitRoom("its host's return", func(r mailbox.Room) bool { return !r.ReadOnly })
	ana.answer(mailbox.KindAdopt, "bob adopted your room", true)
	cy.awaitRoom("the end", func(r mailbox.Room) bool { return r.ReadOnly })
}
