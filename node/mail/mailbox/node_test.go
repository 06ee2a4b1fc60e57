package mailbox_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// A member is a node in one room. Its agents are external, so their items stay
// pending for the test to look at.
type member struct {
	*nodetest.Node
	t    *testing.T
	room string
}

func (m member) addAgent(name agent.Name, display string) {
	m.t.Helper()
	nodetest.Must(m.Node, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Display: display, Runtime: inquirium.Config{Runtime: "external"}}})
}

func (m member) add(names ...string) {
	m.t.Helper()
	for _, name := range names {
		nodetest.Must(m.Node, api.AddToRoom.At(m.room), api.MemberName{Name: name})
	}
}

func (m member) remove(name string) {
	m.t.Helper()
	nodetest.Must(m.Node, api.RemoveFromRoom.At(m.room), api.MemberName{Name: name})
}

func (m member) decide(approve bool) {
	m.t.Helper()
	inbox := nodetest.Await(m.Node, api.GetInbox, "a request", func(in api.Inbox) bool { return len(in.Items) == 1 })
	verdict := api.Deny
	if approve {
		verdict = api.Approve
	}
	nodetest.Must(m.Node, verdict.At(string(inbox.Items[0].ID)), api.None{})
}

func (m member) say(l mailbox.Letter) mailbox.MessageID {
	m.t.Helper()
	return nodetest.Must(m.Node, api.Say.At(m.room), l).Message
}

func (m member) refused(l mailbox.Letter, want error) {
	m.t.Helper()
	nodetest.Refused(m.Node, api.Say.At(m.room), l, want)
}

func (m member) awaitRoom(what string, holds func(mailbox.Room) bool) {
	m.t.Helper()
	testkit.Eventually(m.t, what+" on "+m.Name, func() bool {
		r, err := nodetest.Try(m.Node, api.GetRoom.At(m.room), api.None{})
		return err == nil && holds(r)
	})
}

func (m member) awaitMembers(want ...string) {
	m.t.Helper()
	m.awaitRoom(fmt.Sprint("members ", want), func(r mailbox.Room) bool {
		return len(r.Roster) == len(want) && slices.Equal(slices.Sorted(slices.Values(r.Members)), want)
	})
}

// texts reads on from the first event, so that the read itself fetches nothing.
func (m member) texts() (texts []string) {
	m.t.Helper()
	for _, e := range nodetest.Must(m.Node, api.ReadLog.At(m.room), api.Reading{Paging: api.Paging{After: 1}}).Entries {
		if e.Event == "" {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

func (m member) awaitTexts(want ...string) {
	m.t.Helper()
	testkit.Eventually(m.t, fmt.Sprintf("%.200q on %s", want, m.Name), func() bool { return slices.Equal(m.texts(), want) })
}

func (m member) awaitReceipts(id mailbox.MessageID, want string) []mailbox.Receipt {
	m.t.Helper()
	return nodetest.Await(m.Node, api.GetReceipts.At(string(id)), want, func(got api.Receipts) bool {
		var states []string
		for _, r := range got.Receipts {
			states = append(states, r.Member+" "+string(r.State))
		}
		return strings.Join(states, ", ") == want
	}).Receipts
}

func (m member) awaitItem(as string, wanted func(mailbox.Item) bool) {
	m.t.Helper()
	testkit.Eventually(m.t, "an item on "+m.Name, func() bool {
		return slices.ContainsFunc(nodetest.Must(m.Node, api.ListMail, api.MailQuery{As: as}).Mail, wanted)
	})
}

func (m member) awaitMessage(as string, id mailbox.MessageID) {
	m.t.Helper()
	m.awaitItem(as, func(it mailbox.Item) bool { return it.Message == id })
}

func TestOneNodeWithoutRelay(t *testing.T) {
	ana := member{nodetest.New(t, "ana", "listen = ''").Start(), t, "solo"}
	ana.addAgent("one", "First Drafter")
	ana.addAgent("two", "")
	nodetest.Must(ana.Node, api.CreateRoom, mailbox.NewRoom{Name: "solo", Settings: mailbox.Settings{Hops: new(2), Responder: new("one")}})
	nodetest.Refused(ana.Node, api.CreateRoom, mailbox.NewRoom{Name: "solo"}, mailbox.ErrExists)
	nodetest.Refused(ana.Node, api.CreateRoom, mailbox.NewRoom{Name: "a/b"}, mailbox.ErrName)
	ana.refused(mailbox.Letter{As: "two", Text: "hello"}, mailbox.ErrNotMember)
	ana.add("two")

	ana.refused(mailbox.Letter{Text: "@three hello"}, mailbox.ErrUnknownName)
	ana.refused(mailbox.Letter{Text: " "}, mailbox.ErrText)
	ana.refused(mailbox.Letter{Text: strings.Repeat("é", mailbox.MaxMessageChars+1)}, mailbox.ErrTooLarge)
	ana.refused(mailbox.Letter{Text: "yes", ReplyTo: "m-0"}, mailbox.ErrUnknownMessage)
	first := mailbox.Letter{Key: "k", Text: "anyone?", Cc: []string{"two"}}
	id := ana.say(first)
	ana.awaitReceipts(id, "ana/one pending, ana/two delivered")

	// Neither `as` nor a restart starts the count again.
	ana.awaitReceipts(ana.say(mailbox.Letter{As: "one", Text: "@two 1"}), "ana/two pending")
	ana.Restart()
	ana.awaitReceipts(ana.say(mailbox.Letter{As: "two", Text: "@First Drafter 2"}), "ana/one pending")
	stopped := ana.say(mailbox.Letter{As: "one", Text: "@two 3"})
	if r := ana.awaitReceipts(stopped, "ana/two dropped"); !strings.Contains(r[0].Reason, "hop limit") {
		t.Errorf("the reason is %q", r[0].Reason)
	}
	ana.awaitItem("", func(it mailbox.Item) bool { return it.Event == mailbox.EventHopLimit && it.ReplyTo == stopped })

	if again := ana.say(first); again != id {
		t.Errorf("the same key gave %s, then %s", id, again)
	}
	ana.refused(mailbox.Letter{Key: "k", Text: "something else"}, mailbox.ErrKeyReused)
	ana.awaitTexts("anyone?", "@two 1", "@First Drafter 2", "@two 3")
	if last := nodetest.Must(ana.Node, api.ReadLog.At("solo"), api.Reading{Paging: api.Paging{Last: 2}}).Entries; len(last) != 3 || last[0].Hops != 2 || last[2].Event != mailbox.EventHopLimit {
		t.Errorf("the last two messages and what follows: %+v", last)
	}

	nodetest.Must(ana.Node, api.RemoveAgent.At("one"), api.None{})
	ana.awaitMembers("ana", "ana/two")
	ana.awaitReceipts(id, "ana/one dropped, ana/two delivered")
	ana.awaitReceipts(ana.say(mailbox.Letter{Text: "the responder has gone"}), "")
}

func TestFederation(t *testing.T) {
	root := nodetest.New(t, "root", "").Start()
	nodes := []*nodetest.Node{root, nodetest.New(t, "ana", "[mail]\npeer_mib = 2").Start(), nodetest.New(t, "bob", "[mail]\npeer_open_items = 2").Start()}
	root.Admit(nodes[1:]...)
	// Each part has a room of its own, which ana creates. The parts run within
	// one test, because a node reports to the test that made it.
	in := func(room, on string) (root, ana, bob member) {
		t.Log("room", room)
		nodetest.Must(nodes[1], api.CreateRoom, mailbox.NewRoom{Name: room, On: on})
		return member{nodes[0], t, room}, member{nodes[1], t, room}, member{nodes[2], t, room}
	}
	member{nodes[2], t, ""}.addAgent("two", "Second Reader")
	approvals(in("approvals", ""))
	hosting(in("hosting", "root"))
	declined(in("declined", "root"))
	blindCopies(in("blind", ""))
	blocking(in("blocking", ""))
	outages(in("outages", ""))
	storage(in("storage", ""))
	revocation(in("revocation", ""))
}

func approvals(_, ana, bob member) {
	ana.say(mailbox.Letter{Text: "before"})
	nodetest.Refused(ana.Node, api.AddToRoom.At(ana.room), api.MemberName{Name: "bob/tow"}, mailbox.ErrUnknownName)
	ana.add("bob/two")
	bob.decide(false)
	ana.awaitMembers("ana")
	ana.add("bob/two")
	ana.refused(mailbox.Letter{Text: "@two early"}, mailbox.ErrInvited)
	nodetest.Refused(bob.Node, api.ReadLog.At(bob.room), api.Reading{}, mailbox.ErrUnknownRoom)
	bob.decide(true)
	ana.awaitMembers("ana", "bob/two")
	id := ana.say(mailbox.Letter{Text: "@Second Reader now"})
	bob.awaitMessage("two", id)
	bob.awaitTexts("before", "@Second Reader now")
	bob.refused(mailbox.Letter{Text: "only my agent is in"}, mailbox.ErrNotMember)

	ana.remove("two")
	ana.say(mailbox.Letter{Text: "after"})
	ana.awaitReceipts(id, "bob/two dropped")
	bob.awaitReceipts(id, "bob/two dropped")
	nodetest.Must(bob.Node, api.ReadLog.At(bob.room), api.Reading{})
	bob.awaitTexts("before", "@Second Reader now")

	ana.add("bob")
	bob.awaitTexts("before", "@Second Reader now", "after")
	ana.say(mailbox.Letter{Text: "back"})
	bob.awaitTexts("before", "@Second Reader now", "after", "back")
}

func hosting(root, ana, bob member) {
	ana.awaitRoom("waiting", func(r mailbox.Room) bool { return r.Waiting && r.Host == "root" })
	root.decide(true)
	ana.add("bob")
	bob.awaitMembers("ana", "bob", "root")
	bob.add("two")
	nodetest.Refused(bob.Node, api.RemoveFromRoom.At(bob.room), api.MemberName{Name: "ana"}, mailbox.ErrNotManager)
	nodetest.Refused(bob.Node, api.ConfigureRoom.At(bob.room), mailbox.Settings{Hops: new(99)}, mailbox.ErrNotManager)
	before := nodetest.Must(ana.Node, api.ConfigureRoom.At(ana.room), mailbox.Settings{Responder: new("bob/two")})
	if after := nodetest.Must(ana.Node, api.MoveRoom.At(ana.room), api.None{}); after.Epoch <= before.Epoch || after.Responder != "bob/two" {
		ana.t.Errorf("moved from %+v to %+v", before, after)
	}
	bob.awaitMessage("two", ana.say(mailbox.Letter{Text: "anyone?"}))
	bob.remove("two")
	bob.remove("bob")
	ana.awaitMembers("ana", "root")
}

func declined(root, ana, _ member) {
	root.decide(false)
	ana.awaitItem("", func(it mailbox.Item) bool { return it.Event == mailbox.EventRefused && it.RoomName == ana.room })
	nodetest.Refused(ana.Node, api.GetRoom.At(ana.room), api.None{}, mailbox.ErrUnknownRoom)
}

func blindCopies(root, ana, bob member) {
	ana.add("root", "bob")
	bob.awaitMembers("ana", "bob", "root")
	file := nodetest.Must(bob.Node, api.UploadToRoom.At(bob.room), api.Bytes("for root alone"))
	secret := bob.say(mailbox.Letter{Text: "@root between us", Bcc: []string{"root"}, Attachments: []mailbox.Attachment{file}})
	open := bob.say(mailbox.Letter{Text: "@ana in the open", Bcc: []string{"root"}})
	bob.awaitReceipts(secret, "root delivered")
	bob.awaitReceipts(open, "ana delivered, root delivered")
	ana.awaitReceipts(open, "ana delivered")
	nodetest.Refused(ana.Node, api.GetReceipts.At(string(secret)), api.None{}, mailbox.ErrUnknownMessage)
	nodetest.Refused(ana.Node, api.GetAttachment.At(ana.room, string(file.Digest)), api.None{}, mailbox.ErrUnknownAttachment)
	if got := nodetest.Must(root.Node, api.GetAttachment.At(root.room, string(file.Digest)), api.None{}); string(got) != "for root alone" {
		root.t.Errorf("the attachment is %q", got)
	}
	root.awaitReceipts(root.say(mailbox.Letter{Text: "only for you", ReplyTo: secret}), "bob delivered")
	bob.refused(mailbox.Letter{Text: "and also", ReplyTo: secret}, mailbox.ErrUnknownName)
	root.say(mailbox.Letter{Text: "noted", ReplyTo: secret, Cc: []string{"ana"}})
	ana.awaitTexts("@ana in the open", "noted")
	if log := fmt.Sprint(nodetest.Must(ana.Node, api.ReadLog.At(ana.room), api.Reading{Paging: api.Paging{Last: 2}})); strings.Contains(log, string(secret)) || strings.Count(log, "root") != 1 {
		ana.t.Errorf("the ledger shows a Bcc: %s", log)
	}
}

func blocking(_, ana, bob member) {
	ana.add("bob")
	bob.awaitMembers("ana", "bob")
	bob.add("two")
	nodetest.Must(bob.Node, api.DisableAgent.At("two"), api.None{})
	ana.awaitRoom("a disabled agent", func(r mailbox.Room) bool { return !r.Roster[2].Enabled && r.Roster[2].Display == "Second Reader" })
	first := ana.say(mailbox.Letter{Text: "@two 1"})
	ana.awaitReceipts(first, "bob/two blocked")
	nodetest.Must(bob.Node, api.EnableAgent.At("two"), api.None{})
	nodetest.Must(ana.Node, api.RetryMail.At(string(first)), api.None{})
	bob.awaitReceipts(first, "bob/two pending")

	second, third := ana.say(mailbox.Letter{Text: "@two 2"}), ana.say(mailbox.Letter{Text: "@two 3"})
	if r := ana.awaitReceipts(third, "bob/two blocked"); !strings.Contains(r[0].Reason, "limit") {
		ana.t.Errorf("the reason is %q", r[0].Reason)
	}
	ana.awaitReceipts(second, "bob/two pending")
	bob.remove("two")
	ana.awaitReceipts(first, "bob/two dropped")
}

func outages(_, ana, bob member) {
	ana.add("bob")
	bob.awaitMembers("ana", "bob")
	bob.Stop()
	id := ana.say(mailbox.Letter{Text: "@bob 0"})
	ana.awaitReceipts(id, "bob pending")
	bob.Start()
	ana.awaitReceipts(id, "bob delivered")

	ana.Stop()
	for _, text := range []string{"1", "2", "3"} {
		bob.say(mailbox.Letter{Text: text})
	}
	bob.Restart()
	ana.Start()
	bob.awaitTexts("@bob 0", "1", "2", "3")
}

func storage(root, ana, bob member) {
	ana.add("bob", "root")
	bob.awaitMembers("ana", "bob", "root")
	content := bytes.Repeat([]byte("0123456789abcdef"), 120<<10) // four chunks, and most of ana's quota
	file := nodetest.Must(bob.Node, api.UploadToRoom.At(bob.room), content)
	bob.refused(mailbox.Letter{Text: "x", Attachments: slices.Repeat([]mailbox.Attachment{file}, 9)}, mailbox.ErrTooLarge)
	bob.say(mailbox.Letter{Text: "a file", Attachments: []mailbox.Attachment{file}})
	for _, m := range []member{ana, root} {
		m.awaitTexts("a file")
		if got := nodetest.Must(m.Node, api.GetAttachment.At(m.room, string(file.Digest)), api.None{}); !bytes.Equal(got, content) {
			m.t.Errorf("%s got %d other bytes", m.Name, len(got))
		}
	}
	long := strings.Repeat("語", mailbox.MaxMessageChars) // too much for a frame
	id := bob.say(mailbox.Letter{Text: long, To: []string{"ana"}})
	bob.awaitReceipts(id, "ana failed")
	bob.awaitItem("", func(it mailbox.Item) bool { return it.Event == mailbox.EventRefused && it.ReplyTo == id })

	ana.Stop()
	testkit.Must(ana.t, os.WriteFile(ana.Home.Config(), nil, 0o600))
	ana.Start()
	nodetest.Must(bob.Node, api.RetryMail.At(string(id)), api.None{})
	bob.awaitReceipts(id, "ana delivered")
	root.awaitTexts("a file", long)
}

func revocation(root, ana, bob member) {
	ana.add("bob")
	bob.awaitMembers("ana", "bob")
	nodetest.Must(bob.Node, api.CreateRoom, mailbox.NewRoom{Name: "bobs"})
	member{bob.Node, bob.t, "bobs"}.add("ana")
	guest := member{ana.Node, ana.t, "bobs"}
	guest.awaitMembers("ana", "bob")
	bob.Stop()
	id := ana.say(mailbox.Letter{Text: "@bob are you there?"})
	nodetest.Must(root.Node, api.RevokeMember.At("bob"), api.None{})
	ana.awaitMembers("ana")
	ana.awaitReceipts(id, "bob dropped")
	guest.awaitMembers()
	guest.refused(mailbox.Letter{Text: "hello?"}, mailbox.ErrClosed)
}
