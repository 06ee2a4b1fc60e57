package mailbox_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
)

// awaitUnread waits for exactly these notices, and marks them as read.
func (m member) awaitUnread(want ...string) {
	m.t.Helper()
	inbox := nodetest.Await(m.Node, api.GetInbox, fmt.Sprint(want), func(in api.Inbox) bool {
		for i, n := range in.Notices {
			if i >= len(want) || !strings.HasPrefix(fmt.Sprintf("%s: %s: %s", n.Kind, n.Summary, n.Text), want[i]) {
				return false
			}
		}
		return in.Count == len(want)
	})
	if r := nodetest.Must(m.Node, api.GetRoom.At(m.room), api.None{}); r.Unread != len(want) || nodetest.Must(m.Node, api.GetStatus, api.None{}).Unread != len(want) {
		m.t.Errorf("the room has %d unread", r.Unread)
	}
	nodetest.Must(m.Node, api.MarkRead, approval.Reading{UpTo: inbox.Latest})
}

func TestPeopleAreToldWhenTheyAreNeeded(t *testing.T) {
	t.Parallel()
	all := room(t, nodetest.Federation(t, "ana", "bob", "cy"), "design")
	ana, bob, cy := all[0], all[1], all[2]

	bob.say(mailbox.Letter{Text: "for nobody"})
	asked := bob.say(mailbox.Letter{Text: "Thoughts @cy?"})
	cy.awaitMessage("", asked)
	cy.Restart()
	cy.awaitUnread("mention: bob wrote to you in design: Thoughts @cy?")
	cy.awaitReceipts(cy.say(mailbox.Letter{Text: "Some.", ReplyTo: asked}), "bob delivered")
	bob.awaitUnread("reply: cy replied to you in design: Some.")
	if last := nodetest.Must(bob.Node, api.ReadLog.At(bob.room), api.Reading{Paging: api.Paging{Last: 1}}).Entries[0]; *last.Answers != (mailbox.Quote{From: "bob", Text: "Thoughts @cy?"}) || last.To[0] != "bob" {
		t.Errorf("the reply is %+v", last)
	}
	cy.awaitReceipts(cy.say(mailbox.Letter{Text: "@all lunch"}), "ana delivered, bob delivered")
	ana.awaitUnread("mention: cy wrote to you")
	bob.awaitUnread("mention: cy wrote to you")

	// Cy begins a chain that goes through Ana's agent and fails at Bob's.
	broken := filepath.Join(t.TempDir(), "broken")
	testkit.Must(t, os.WriteFile(broken, nil, 0o600))
	ana.AddCommand("writer", "echo '@checker over to you'")
	bob.AddCommand("checker", "test ! -e "+broken+" && echo checked")
	ana.add("writer")
	bob.add("checker")
	cy.awaitMembers("ana", "ana/writer", "bob", "bob/checker", "cy")
	ana.awaitMembers("ana", "ana/writer", "bob", "bob/checker", "cy")
	cy.say(mailbox.Letter{Text: "@writer begin"})
	handOff := mailbox.MessageID(nodetest.Await(cy.Node, api.GetInbox, "the reply", func(in api.Inbox) bool { return in.Count > 0 }).Notices[0].Message)
	cy.awaitUnread("reply: ana/writer replied to you", "failure: bob/checker did not take a hand-off from ana/writer in design")
	cy.awaitReceipts(handOff, "bob/checker failed")
	testkit.Must(t, os.Remove(broken))
	nodetest.Must(cy.Node, api.RetryMail.At(string(handOff)), api.None{})
	cy.awaitReceipts(handOff, "bob/checker delivered")
	ana.awaitUnread()
	bob.awaitUnread()

	nodetest.Must(ana.Node, api.RevokeMember.At("cy"), api.None{})
	cy.awaitRoom("the revocation", func(r mailbox.Room) bool { return r.ReadOnly && strings.Contains(r.Notice, "revoked") })
	if _, err := nodetest.Try(cy.Node, api.Say.At(cy.room), mailbox.Letter{Text: "hello?"}); !errors.Is(err, attestation.ErrRevoked) {
		t.Errorf("a revoked member's message gives %v", err)
	}
}
