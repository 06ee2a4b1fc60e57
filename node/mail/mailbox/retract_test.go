package mailbox_test

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/internal/store"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

// room makes one that the first node hosts, with all of them in it.
func room(t *testing.T, nodes []*nodetest.Node, name string) (all []member) {
	nodetest.Must(nodes[0], api.CreateRoom, mailbox.NewRoom{Name: name})
	var names []string
	for _, n := range nodes {
		all, names = append(all, member{n, t, name}), append(names, n.Name)
	}
	all[0].add(names[1:]...)
	for _, m := range all {
		m.awaitMembers(names...)
	}
	return all
}

// holds reports whether a backup made now would have the text, in a row or in an attachment.
func (m member) holds(text string) (found bool) {
	m.t.Helper()
	testkit.Must(m.t, m.Client.Dump(testkit.Context(m.t), func(_ int, rows store.Rows) error {
		return rows(func(batch []store.Row) error {
			found = found || slices.ContainsFunc(batch, func(r store.Row) bool {
				chunk, _ := base64.StdEncoding.DecodeString(strings.Trim(string(r.Value), `"`))
				return bytes.Contains(r.Value, []byte(text)) || bytes.Contains(chunk, []byte(text))
			})
			return nil
		})
	}))
	return found
}

func (m member) awaitGone(text string) {
	m.t.Helper()
	testkit.Eventually(m.t, text+" to go from "+m.Name, func() bool { return !m.holds(text) })
	if found := nodetest.Must(m.Node, api.Search, api.SearchQuery{Text: text}).Results; len(found) > 0 {
		m.t.Errorf("%s finds %+v", m.Name, found)
	}
}

func (m member) retract(id mailbox.MessageID) mailbox.Retraction {
	m.t.Helper()
	return nodetest.Must(m.Node, api.Retract.At(string(id)), api.None{})
}

func (m member) upload(content string) []mailbox.Attachment {
	return []mailbox.Attachment{nodetest.Must(m.Node, api.UploadToRoom.At(m.room), api.Bytes(content))}
}

func TestARetractionReachesEveryCopy(t *testing.T) {
	t.Parallel()
	all := room(t, nodetest.Federation(t, "ana", "bob", "cy", "dee", "eve"), "design")
	ana, bob, cy, dee, eve := all[0], all[1], all[2], all[3], all[4]
	ana.addAgent("idle", "")
	ana.AddCommand("quick", "echo noted")
	ana.add("idle", "quick")
	bob.awaitMembers("ana", "ana/idle", "ana/quick", "bob", "cy", "dee", "eve")

	// Cy has it and goes away, Dee has it and leaves the room, and Eve is away throughout.
	eve.Stop()
	file, shared := bob.upload("filed-secret"), bob.upload("harmless")
	id := bob.say(mailbox.Letter{Text: "@idle @quick @cy @eve typed-secret", Bcc: []string{"dee"}, Attachments: slices.Concat(file, shared)})
	bob.say(mailbox.Letter{Text: "kept", Attachments: shared})
	bob.awaitReceipts(id, "ana/idle pending, ana/quick delivered, cy delivered, dee delivered, eve pending")
	for _, m := range all[:4] {
		testkit.Eventually(t, "the file on "+m.Name, func() bool {
			_, err := nodetest.Try(m.Node, api.GetAttachment.At(m.room, string(file[0].Digest)), api.None{})
			return err == nil
		})
		if !m.holds("typed-secret") || !m.holds("filed-secret") {
			t.Fatalf("%s never had it", m.Name)
		}
	}
	other := cy.say(mailbox.Letter{Text: "left-behind"})
	dee.awaitRoom("the last words", func(mailbox.Room) bool { return slices.Contains(dee.texts(), "left-behind") })
	ana.remove("dee")
	nodetest.Refused(ana.Node, api.Retract.At(string(id)), api.None{}, mailbox.ErrNotSender)
	cy.retract(other)
	dee.awaitGone("left-behind")
	cy.Stop()

	if r := bob.retract(id); !slices.Equal(r.ReadBy, []string{"ana/quick"}) || !strings.Contains(r.Beyond, "models") {
		t.Errorf("the sender is told %+v", r)
	}
	ana.awaitGone("typed-secret")
	bob.retract(id)
	cy.Start()
	eve.Start()
	after := eve.say(mailbox.Letter{Text: "@cy the ledger goes on"})
	eve.awaitReceipts(after, "cy delivered")
	eve.awaitRoom("the ledger", func(mailbox.Room) bool { return slices.Contains(eve.texts(), "@cy the ledger goes on") })
	for _, m := range all {
		m.awaitGone("typed-secret")
		m.awaitGone("filed-secret")
		nodetest.Refused(m.Node, api.GetAttachment.At(m.room, string(file[0].Digest)), api.None{}, mailbox.ErrUnknownAttachment)
		if texts := m.texts(); texts[0] != "[retracted]" {
			t.Errorf("%s shows %q", m.Name, texts)
		}
	}
	bob.awaitReceipts(id, "ana/idle dropped, ana/quick delivered, cy delivered, dee delivered, eve dropped")
	if got := nodetest.Must(eve.Node, api.GetAttachment.At(eve.room, string(shared[0].Digest)), api.None{}); string(got) != "harmless" {
		t.Errorf("another message's file is %q", got)
	}
	if inbox := nodetest.Must(eve.Node, api.GetInbox, api.None{}); inbox.Count != 0 {
		t.Errorf("Eve is told %+v", inbox)
	}
	events := nodetest.Must(ana.Node, api.ReadLog.At(ana.room), api.Reading{}).Entries
	if n := len(slices.DeleteFunc(events, func(e mailbox.Entry) bool { return e.Event != mailbox.EventRetracted })); n != 2 {
		t.Errorf("two retractions made %d events", n)
	}

	private := bob.say(mailbox.Letter{Text: "whispered-secret", Bcc: []string{"cy"}})
	bob.awaitReceipts(private, "cy delivered")
	bob.retract(private)
	bob.awaitGone("whispered-secret")
	cy.awaitGone("whispered-secret")

	// What is retracted while the host is away never reaches it.
	ana.Stop()
	early := bob.say(mailbox.Letter{Text: "queued-secret"})
	bob.say(mailbox.Letter{Text: "then this"})
	bob.Restart()
	queued := func() []mailbox.Entry { return nodetest.Must(bob.Node, api.ReadAside.At(bob.room), api.None{}).Queued }
	if q := queued(); len(q) != 2 || q[0].Text != "queued-secret" || !q[0].Queued {
		t.Errorf("queued are %+v", q)
	}
	bob.retract(early)
	if bob.retract(early); bob.holds("queued-secret") || len(queued()) != 1 {
		t.Error("a message that was retracted still waits")
	}
	ana.Start()
	testkit.Eventually(t, "the queue to empty", func() bool { return len(queued()) == 0 })
	if texts := ana.texts(); !slices.Equal(texts[len(texts)-2:], []string{"@cy the ledger goes on", "then this"}) {
		t.Errorf("the host has %q", texts)
	}

	// A file that went by Bcc is for its addressee alone again.
	plan := bob.upload("for cy")
	bob.say(mailbox.Letter{Text: "yours", Bcc: []string{"cy"}, Attachments: plan})
	slip := bob.say(mailbox.Letter{Text: "public-slip @eve", Attachments: plan})
	bob.awaitReceipts(slip, "eve delivered")
	bob.retract(slip)
	eve.awaitGone("public-slip")
	nodetest.Refused(eve.Node, api.GetAttachment.At(eve.room, string(plan[0].Digest)), api.None{}, mailbox.ErrUnknownAttachment)
	nodetest.Must(cy.Node, api.GetAttachment.At(cy.room, string(plan[0].Digest)), api.None{})

	// The sender tells the members itself where the host has deleted the room.
	last := bob.say(mailbox.Letter{Text: "final-secret @cy"})
	bob.awaitReceipts(last, "cy delivered")
	ana.Stop()
	bob.retract(last)
	bob.Stop()
	nodetest.Must(ana.Start(), api.DeleteRoom.At(ana.room), api.None{})
	bob.Start()
	cy.awaitGone("final-secret")
}
