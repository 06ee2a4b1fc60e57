package mailbox_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

func (m member) create() { nodetest.Must(m.Node, api.CreateRoom, mailbox.NewRoom{Name: m.room}) }

func (m member) delete() { nodetest.Must(m.Node, api.DeleteRoom.At(m.room), api.None{}) }

func (m member) wantNoMail() {
	m.t.Helper()
	for table, rows := range m.Rows() {
		lasting := []string{"mail-deleted", "mail-usage", "mail-label", "mail-cursor", "mail-asked", "mail-upload", "room-meter"}
		if (strings.HasPrefix(table, "mail-") || strings.HasPrefix(table, "room")) && !slices.Contains(lasting, table) {
			m.t.Errorf("%s still has %d rows in %s", m.Name, rows, table)
		}
	}
}

func TestDeletingAndLeaving(t *testing.T) {
	host, guest := nodetest.New(t, "ana", "").Start(), nodetest.New(t, "bob", "[mail]\npeer_rooms = 1\npeer_mib = 1").Start()
	host.Admit(guest)
	member{guest, t, ""}.addAgent("two", "")
	// Each room takes all of ana's quota on bob, so each needs the last one's back.
	fill := func(room string) (ana, bob member) {
		t.Log("room", room)
		ana, bob = member{host, t, room}, member{guest, t, room}
		ana.create()
		ana.add("bob")
		bob.awaitMembers("ana", "bob")
		bob.add("two")
		file := nodetest.Must(host, api.UploadToRoom.At(room), bytes.Repeat([]byte("x"), 600<<10))
		ana.awaitReceipts(ana.say(mailbox.Letter{Key: "k", Text: "a file", To: []string{"bob/two"}, Bcc: []string{"bob"}, Attachments: []mailbox.Attachment{file}}),
			"bob delivered, bob/two pending")
		bob.awaitTexts("a file")
		nodetest.Must(guest, api.GetAttachment.At(room, string(file.Digest)), api.None{})
		if kept := guest.Rows()["mail-chunk"]; kept != 2 {
			t.Fatalf("bob keeps %d chunks", kept)
		}
		return ana, bob
	}

	ana, bob := fill("left")
	bob.delete()
	bob.wantNoMail()
	ana.awaitMembers("ana")
	ana.add("bob") // which would have the old mail handed over again
	ana.awaitMembers("ana")
	bob.wantNoMail()
	ana.delete()

	ana, bob = fill("closed")
	ana.delete()
	ana.wantNoMail()
	bob.awaitMembers()
	bob.refused(mailbox.Letter{Text: "hello?"}, mailbox.ErrClosed)
	bob.awaitTexts("a file")
	if former := nodetest.Must(guest, api.ListRooms, api.None{}).Former; !slices.Equal(former, []string{"ana/closed"}) {
		t.Errorf("bob's former rooms are %v", former)
	}
	bob.delete()
	bob.wantNoMail()

	ana, bob = fill("parted")
	bobs := member{guest, t, "bobs"}
	bobs.create()
	bobs.add("ana")
	nodetest.Must(guest, api.Leave, api.None{})
	bob.awaitMembers()
	bob.refused(mailbox.Letter{Text: "hello?"}, mailbox.ErrClosed)
	bobs.awaitMembers("bob")
	ana.awaitMembers("ana")
	host.Admit(guest)
	ana.add("bob")
	bob.awaitMembers("ana", "bob")
	ana.say(mailbox.Letter{Text: "welcome back"})
	bob.awaitTexts("a file", "welcome back")
}

func TestAnUploadThatNoMessageCitesIsPruned(t *testing.T) {
	ana := member{nodetest.New(t, "ana", "listen = ''").Start(), t, "solo"}
	ana.create()
	upload := func(content string) mailbox.Attachment {
		return nodetest.Must(ana.Node, api.UploadToRoom.At("solo"), []byte(content))
	}
	cited, orphan, renewed := upload("cited"), upload("orphan"), upload("renewed")
	ana.say(mailbox.Letter{Attachments: []mailbox.Attachment{cited}})
	ana.SetClock(20 * time.Hour)
	upload("renewed")
	ana.SetClock(25 * time.Hour)
	ana.Restart()
	testkit.Eventually(t, "pruning", func() bool { return ana.Rows()["mail-chunk"] == 2 })
	ana.refused(mailbox.Letter{Attachments: []mailbox.Attachment{orphan}}, mailbox.ErrUnknownAttachment)
	ana.say(mailbox.Letter{Attachments: []mailbox.Attachment{cited, renewed}})
}
