package toolbox

import (
	"context"
	"fmt"
	"strings"

	"moot/internal/store"
	"moot/internal/text"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

func init() {
	register("ListThreads", "List your rooms, with their members, the members' capability tags, and how many messages you have not read. For a team: its handles, roles and states.",
		anyone, caller.listThreads)
}

type nothing struct{}

func (c caller) listThreads(context.Context, nothing) (string, error) {
	if len(c.seats) == 0 {
		return fmt.Sprintf("You are in no room. Your owner can add you with `moot room add ROOM %s`.", c.name()), nil
	}
	fence := inquirium.NewFence()
	err := c.DB.Update(func(tx *store.Tx) error {
		for _, s := range c.seats {
			if s.team != nil {
				threads, err := s.team.Describe(tx)
				if err != nil {
					return err
				}
				fence.Block(fmt.Sprintf("peer text: room %q", s.address()), threads)
				continue
			}
			if err := c.heard.Add(tx, s.Origin); err != nil {
				return err
			}
			unread, err := c.unread(tx, s)
			if err != nil {
				return err
			}
			lines := []string{"unread: " + unread, fmt.Sprintf("hop limit: %d", s.Hops), "members:"}
			for _, m := range s.Roster {
				lines = append(lines, "- "+text.Line(s.describe(m), 1000))
			}
			fence.Block(fmt.Sprintf("peer text: room %q", text.Line(s.address(), maxName)), strings.Join(lines, "\n"))
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return fence.Then(peerText), nil
}

func (s membership) describe(m mailbox.Member) string {
	notes := []string{"person"}
	if m.Agent {
		notes = []string{"agent"}
	}
	note := func(applies bool, what string) {
		if applies {
			notes = append(notes, what)
		}
	}
	note(m.Name == s.me, "you")
	note(m.Display != "", fmt.Sprintf("called %q", m.Display))
	note(m.Name == s.Responder, "answers unaddressed messages")
	note(m.Agent && !m.Enabled, "disabled")
	note(m.Invited, "awaits its owner's approval")
	note(len(m.Tags) > 0, "tags: "+strings.Join(m.Tags, " "))
	return m.Name + " (" + strings.Join(notes, "; ") + ")"
}

// unread counts others' messages past the agent's bookmark. It stops after a
// page, so that a long history costs no more than a short one.
func (c caller) unread(tx *store.Tx, s membership) (string, error) {
	mark, _, err := bookmarks.Get(tx, c.bookmarkKey(s))
	if err != nil {
		return "", err
	}
	page, err := c.Rooms.Log(tx, s.ID, store.Window{After: mark.Seq})
	if err != nil {
		return "", err
	}
	blind, err := c.Mailboxes.Items(tx, c.name(), mailbox.RecentBccs(s.ID))
	count := 0
	for _, e := range page.Entries {
		if e.Event == "" && e.From != s.me {
			count++
		}
	}
	for _, item := range blind {
		if item.Cursor > mark.Blind {
			count++
		}
	}
	if len(page.Entries) > 0 && page.Next < s.Last {
		return fmt.Sprintf("%d or more", count), err
	}
	return fmt.Sprint(count), err
}
