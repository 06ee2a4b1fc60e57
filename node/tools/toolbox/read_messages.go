package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

func init() {
	register("ReadMessages", "Read a room, oldest first: its latest messages, whoever they were for, and the Bccs that were sent to you. "+
		"What you only read here asks for no reply. In a team you get your own conversation, and what is new in it does not come again as mail.", anyone, caller.readMessages)
}

const (
	defaultPage = 20
	pageBytes   = 64 << 10 // of text; harnesses cut longer results short
)

type reading struct {
	Room   string  `json:"room,omitzero" maxLength:"512" doc:"Needed if you are in several."`
	After  *uint64 `json:"after,omitzero" maximum:"9007199254740991" nullable:"false" doc:"Read on from this number instead; 0 is the beginning. Not in a team."`
	Limit  int     `json:"limit,omitzero" minimum:"1" maximum:"100" doc:"At most this many messages. The default is 20."`
	Others bool    `json:"others,omitzero" doc:"In a team: the mail between its other agents instead, except what follows from your owner's private words."`
}

// A bookmark is how far an agent has read in a room.
type bookmark struct {
	Seq   uint64 `json:"seq"`
	Blind uint64 `json:"blind"` // a cursor of its mailbox
}

var bookmarks = store.NewTable[string, bookmark]("toolbox-bookmark")

func (c caller) bookmarkKey(s membership) string {
	return string(c.agent.Participant) + " " + string(s.ID)
}

func (c caller) readMessages(_ context.Context, in reading) (string, error) {
	s, err := c.seat(in.Room)
	if err != nil {
		return "", err
	}
	if s.team != nil && in.Others {
		lines, err := s.team.Overhear(cmp.Or(in.Limit, defaultPage))
		return presentLines(lines, "There are no messages to show."), err
	} else if s.team != nil {
		lines, err := s.team.Read("", cmp.Or(in.Limit, defaultPage))
		return presentLines(lines, "There are no messages to show."), err
	}
	var (
		page       mailbox.Page
		blind      []mailbox.Item
		from, upTo bookmark
		limit      = cmp.Or(in.Limit, defaultPage)
		query      = store.Window{Last: limit}
	)
	if in.After != nil {
		query = store.Window{After: *in.After}
	}
	err = c.DB.View(func(tx *store.Tx) (err error) {
		if from, _, err = bookmarks.Get(tx, c.bookmarkKey(s)); err != nil {
			return err
		}
		if page, err = c.Rooms.Log(tx, s.ID, query); err != nil {
			return err
		}
		blind, err = c.Mailboxes.Items(tx, c.name(), mailbox.RecentBccs(s.ID))
		return err
	})
	if err != nil {
		return "", err
	}
	entries := fit(page.Entries, limit, in.After == nil, func(e mailbox.Entry) string { return e.Text })
	fence, cue := inquirium.NewFence(), peerText
	var origins []agent.Origin
	for _, e := range entries {
		show(fence, e)
		upTo.Seq, origins = e.Seq, append(origins, e.Origin)
	}
	// Unread Bccs come first in line; once read, the latest are shown again.
	unread := slices.IndexFunc(blind, func(item mailbox.Item) bool { return item.Cursor > from.Blind })
	if unread < 0 && in.After != nil {
		blind = nil
	}
	for _, item := range fit(blind[max(unread, 0):], limit, unread < 0, func(item mailbox.Item) string { return item.Text }) {
		show(fence, item.Entry, roles[mailbox.Bcc])
		upTo.Blind, origins = item.Cursor, append(origins, item.Origin)
	}
	switch {
	case upTo == bookmark{}:
		return "There are no messages to show.", nil
	case len(entries) == 0:
	case upTo.Seq < s.Last:
		cue += fmt.Sprintf("\nThere is more: read on with after=%d.", upTo.Seq)
	case in.After == nil && entries[0].Seq > from.Seq+1:
		cue += fmt.Sprintf("\nEarlier entries that you have not read are left out: read them with after=%d.", from.Seq)
	}
	if err := c.reads(origins...); err != nil {
		return "", err
	}
	return fence.Then(cue), c.markRead(s, from, upTo)
}

func (c caller) markRead(s membership, from, upTo bookmark) error {
	if upTo.Seq <= from.Seq && upTo.Blind <= from.Blind {
		return nil
	}
	return c.DB.Update(func(tx *store.Tx) error {
		mark, _, err := bookmarks.Get(tx, c.bookmarkKey(s))
		if err != nil {
			return err
		}
		return bookmarks.Put(tx, c.bookmarkKey(s), bookmark{max(mark.Seq, upTo.Seq), max(mark.Blind, upTo.Blind)})
	})
}

// fit returns as many whole messages as make a page, from the start or from the
// end, and one at least.
func fit[T any](all []T, limit int, latest bool, text func(T) string) []T {
	n := 0
	for size := 0; n < min(limit, len(all)); n++ {
		at := n
		if latest {
			at = len(all) - 1 - n
		}
		if size += len(text(all[at])); size > pageBytes && n > 0 {
			break
		}
	}
	if latest {
		return all[len(all)-n:]
	}
	return all[:n]
}
