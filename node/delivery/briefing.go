package delivery

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// Bounds on the history in a prompt. The oldest goes first.
const (
	maxHistory      = 30       // entries of the ledger
	maxHistoryBytes = 32 << 10 // about 8,000 tokens
)

// A briefing is all that an agent may be told along with an item.
type briefing struct {
	item     mailbox.Item
	self     string
	room     mailbox.Room
	ledger   []mailbox.Entry // before the item
	bcc      []mailbox.Item  // the agent's own, in this room
	attached []inquirium.Material
}

func (s *Service) attachments(ctx context.Context, item mailbox.Item) ([]inquirium.Material, error) {
	if item.State != mailbox.Pending {
		return nil, nil
	}
	var attached []inquirium.Material
	for _, a := range item.Attachments {
		content, err := s.o.Mailbox.Attachments.Attachment(ctx, item.Room, a.Digest)
		if err != nil {
			return nil, err
		}
		attached = append(attached, inquirium.Material{Kind: inquirium.Attachment, Label: a.Name, Content: content})
	}
	return attached, nil
}

func (s *Service) gather(tx *store.Tx, item mailbox.Item, attached []inquirium.Material) (b briefing, err error) {
	b = briefing{item: item, attached: attached}
	if b.room, err = s.o.Mailbox.Rooms.Room(tx, item.Room); err != nil {
		return b, err
	}
	b.self = s.o.Mailbox.Rooms.FullName(tx, item.Agent)
	// Later entries stay out: those that ask something are items of their own.
	for after := item.Seq - min(item.Seq, maxHistory+1); after+1 < item.Seq; {
		page, err := s.o.Mailbox.Rooms.Log(tx, item.Room, store.Window{After: after, Before: item.Seq})
		if err != nil {
			return b, err
		}
		if page.Next <= after {
			break
		}
		b.ledger = append(b.ledger, page.Entries...)
		after = page.Next
	}
	b.bcc, err = s.o.Mailbox.Mailboxes.Items(tx, item.Agent, mailbox.RecentBccs(item.Room))
	return b, err
}

// origin says whose words a request may show beside the item's.
func (b briefing) origin() agent.Origin {
	var shown []agent.Origin
	for _, e := range b.ledger {
		shown = append(shown, e.Origin)
	}
	for _, item := range b.bcc {
		shown = append(shown, item.Origin)
	}
	return b.room.Origin.With(shown...)
}

// request writes the request for a session that has read as far as seen.
func (b briefing) request(seen agent.Place) (inquirium.Request, agent.Place) {
	upTo := agent.Place{Ledger: b.item.Seq}
	var history []inquirium.Material
	bcc := slices.DeleteFunc(slices.Clone(b.bcc), func(item mailbox.Item) bool { return item.Cursor <= seen.Mailbox })
	tellBcc := func(due func(mailbox.Item) bool) {
		for ; len(bcc) > 0 && due(bcc[0]); bcc = bcc[1:] {
			history = append(history, inquirium.Material{Kind: inquirium.Bcc, Label: about(bcc[0].Entry), Content: []byte(bcc[0].Text)})
			upTo.Mailbox = bcc[0].Cursor
		}
	}
	for _, e := range b.ledger {
		tellBcc(func(item mailbox.Item) bool { return item.Sent.Before(e.Sent) })
		own := e.From == b.self
		if e.Seq <= seen.Ledger || own && e.ReplyTo != "" && seen.Ledger > 0 {
			continue // the session has it
		}
		history = append(history, inquirium.Material{Kind: inquirium.Message, Label: about(e), Own: own, Content: []byte(e.Text)})
	}
	tellBcc(func(mailbox.Item) bool { return true })
	return inquirium.Request{
		Purpose: inquirium.Mail, Question: b.item.Text, MaxChars: mailbox.MaxMessageChars,
		Scene:    inquirium.Scene{Self: b.self, Room: describe(b.room), Message: about(b.item.Entry)},
		Material: append(latest(history), b.attached...),
	}, upTo
}

// latest returns the end of a history, within maxHistoryBytes.
func latest(history []inquirium.Material) []inquirium.Material {
	left := maxHistoryBytes
	for i, m := range slices.Backward(history) {
		if len(m.Content) > left {
			history[i].Content = []byte(strings.ToValidUTF8(string(m.Content[:left]), "") + "\n[cut: the rest is in the room's log]")
			return history[i:]
		}
		left -= len(m.Content)
	}
	return history
}

// about says who sent an entry to whom.
func about(e mailbox.Entry) string {
	if e.Event != "" {
		return "an event in the room"
	}
	parts := []string{"from " + e.From}
	if len(e.To) > 0 {
		parts = append(parts, "to "+strings.Join(e.To, ", "))
	}
	if len(e.Cc) > 0 {
		parts = append(parts, "cc "+strings.Join(e.Cc, ", "))
	}
	for _, a := range e.Attachments {
		parts = append(parts, "attached "+a.Name)
	}
	return strings.Join(parts, "; ")
}

func describe(room mailbox.Room) string {
	lines := []string{"Room: " + room.Name}
	for _, m := range room.Roster {
		if m.Invited {
			continue
		}
		line := m.Name + ": a person"
		if m.Agent {
			line = m.Name + ": an agent"
		}
		if m.Display != "" {
			line += fmt.Sprintf(", also called %q", m.Display)
		}
		if len(m.Tags) > 0 {
			line += ", tagged " + strings.Join(m.Tags, " ")
		}
		if m.Agent && !m.Enabled {
			line += ", disabled"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
