package team

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/mail/mailbox"
	"moot/node/mail/mention"
)

// readBytes bounds the text that one tool call returns; harnesses cut longer results short.
const readBytes = 64 << 10

// A Membership is an agent's place in a team. The agent's tools act through it.
type Membership struct {
	Handle Handle
	Opened uint64 // greatest in the team that was last opened
	s      *Service
	team   team             // as it was when the tool was called
	heard  *agent.Influence // takes the origin of each line that the agent is shown
}

// Membership returns an agent's place in a room, or nil if the room is not a team's.
func (s *Service) Membership(tx *store.Tx, room attestation.RoomID, name string, heard *agent.Influence) (*Membership, error) {
	t, found, err := teams.Get(tx, room)
	if !found {
		return nil, err
	}
	h, _ := t.handleOf(name) // a retired one has none, and finds no thread
	return &Membership{h, t.Opened, s, t, heard}, nil
}

// Dir returns the team's repository, if it has one.
func (at *Membership) Dir() string { return at.team.Dir }

func (at *Membership) load(tx *store.Tx) (team, thread, error) {
	t, err := inRoom(tx, at.team.Room)
	if err != nil {
		return t, thread{}, err
	}
	th, err := t.thread(tx, at.Handle)
	return t, th, err
}

// Describe lists the team's threads.
func (at *Membership) Describe(tx *store.Tx) (string, error) { return describe(tx, at.team, at.Handle) }

// Name returns the handle of a member that the mailbox names, or the name as it is.
func (at *Membership) Name(tx *store.Tx, full string) string {
	t, _ := inRoom(tx, at.team.Room) // without it, the name will do
	return string(t.known(full))
}

func (t team) known(full string) Handle {
	_, agent, _ := strings.Cut(full, "/")
	if h, in := t.handleOf(agent); in {
		return h
	}
	return Handle(full)
}

// Address returns a letter with the room's names in place of handles. Its text's
// mentions count only if it has no To. The owner needs no address, and sees
// what is sent to nobody.
func (at *Membership) Address(tx *store.Tx, l mailbox.Letter) (mailbox.Letter, error) {
	t, err := inRoom(tx, at.team.Room)
	switch {
	case err != nil:
		return l, err
	case len(l.Cc)+len(l.Bcc) > 0:
		return l, ErrNoCopies
	}
	typed := l.To
	if len(typed) == 0 {
		var handles []string
		for _, m := range t.Members {
			handles = append(handles, string(m.Handle))
		}
		typed, _ = mention.Find(l.Text, handles)
	}
	l.To, l.Exact = nil, true
	for _, name := range typed {
		name = strings.ToLower(strings.TrimPrefix(strings.TrimSpace(name), "@"))
		th, err := t.thread(tx, t.known(name)) // `moot mail wait` gives full names
		switch {
		case err == nil:
			l.To = append(l.To, at.s.o.Mailbox.Rooms.FullName(tx, string(th.Agent)))
		case name != "owner" && name != at.s.o.Mailbox.Rooms.FullName(tx, ""):
			return l, err
		}
	}
	return l, nil
}

// Read returns the latest of the agent's own conversation, or with from, of what
// that thread sent it. Queued mail that it shows is thereby handed over, and
// starts no turn. That is only mail whose answer goes where this turn's does.
func (at *Membership) Read(from Handle, limit int) ([]Line, error) {
	return store.Write(at.s.o.DB, func(tx *store.Tx) ([]Line, error) {
		t, th, err := at.load(tx)
		if err != nil {
			return nil, err
		}
		var other thread
		if from != "" {
			if other, err = threadOf(tx, t.Room, from); err != nil {
				return nil, err
			}
		}
		_, held, err := th.open(tx)
		if err != nil {
			return nil, err
		}
		answering := held.Seq != 0 || th.Handle == Parent
		found, err := th.recent(tx, other.Since, limit, readBytes, func(l line) bool {
			takes := l.Kind == Incoming && l.queued() && answering && l.Private == held.Private
			return (takes || !l.withheld()) && (from == "" || l.Kind == Incoming && l.Peer == from)
		})
		if err != nil {
			return nil, err
		}
		return found, at.take(tx, found)
	})
}

// Overhear returns the latest mail between the team's other agents, except what is private.
func (at *Membership) Overhear(limit int) ([]Line, error) {
	return store.Write(at.s.o.DB, func(tx *store.Tx) (found []Line, _ error) {
		t, _, err := at.load(tx)
		if err != nil {
			return nil, err
		}
		all, err := t.threads(tx)
		for _, th := range slices.DeleteFunc(all, func(th thread) bool { return th.Handle == at.Handle }) {
			got, failure := th.recent(tx, th.Lines-min(th.Lines, maxLookedAt), limit, readBytes, func(l line) bool { return l.Shared && l.Peer != at.Handle })
			for _, l := range got {
				l.to = th.Handle
				found = append(found, l)
			}
			err = cmp.Or(err, failure)
		}
		slices.SortStableFunc(found, func(a, b Line) int { return a.At.Compare(b.At) })
		first := len(found)
		for size := 0; first > 0 && len(found)-first < limit && size < readBytes/2; first-- {
			size += len(found[first-1].Text)
		}
		return found[first:], cmp.Or(err, at.heard.Add(tx, originOf(tx, found[first:])))
	})
}

// take ends the items of those lines that are queued. Delivery claims an item
// in a transaction too, so each goes one way or the other.
func (at *Membership) take(tx *store.Tx, shown []Line) error {
	err := at.heard.Add(tx, originOf(tx, shown))
	for _, l := range shown {
		if err == nil && l.mail.State == mailbox.Pending {
			err = at.s.o.Mailbox.Mailboxes.Mark(tx, l.mail.Item, mailbox.Delivered, "", "taken by the agent's own tool")
		}
	}
	return err
}

// Results are what the controller's wait ended with.
type Results struct {
	Lines   []Line   // handed over, once
	Running []Handle // those awaited that are still at work for it
	More    bool     // further mail did not fit
	Owner   bool     // the owner has written, and waits for the turn to end
}

// Wait takes the controller's mail from some participants, or from all. It
// returns once none of them has work for it, one has sent something other than a
// result, the owner has written, or until is closed.
func (at *Membership) Wait(ctx context.Context, from []Handle, until <-chan struct{}) (Results, error) {
	changed, cancel := at.s.o.DB.Hub.Subscribe(teams.Row(at.team.Room))
	defer cancel()
	var began uint64 // the controller's lines, when the wait did
	for late := false; ; {
		var due bool
		h, err := store.Write(at.s.o.DB, func(tx *store.Tx) (Results, error) {
			h, news, err := at.survey(tx, from, &began)
			due = late || h.Owner || len(h.Running) == 0 || news
			if err != nil || !due {
				return h, err
			}
			return h, cmp.Or(at.take(tx, h.Lines), ctx.Err()) // whoever waited may have gone, and must not take it along
		})
		if err != nil || due {
			return h, err
		}
		select {
		case <-changed:
		case <-until:
			late = true
		case <-ctx.Done():
			return Results{}, ctx.Err()
		}
	}
}

// survey finds who is at work for the controller, and a page of its queued
// mail. News is mail in that page that is no result.
func (at *Membership) survey(tx *store.Tx, from []Handle, began *uint64) (h Results, news bool, err error) {
	t, me, err := at.load(tx)
	for i := 0; err == nil && i < len(from); i++ {
		_, err = threadOf(tx, t.Room, from[i])
	}
	if err != nil {
		return h, false, err
	}
	awaited := func(h Handle) bool { return len(from) == 0 || slices.Contains(from, h) }
	all, err := t.threads(tx)
	if err != nil {
		return h, false, err
	}
	for _, th := range all[1:] {
		open, _, err := th.open(tx)
		if err != nil {
			return h, false, err
		}
		if awaited(th.Handle) && slices.ContainsFunc(open, func(l line) bool { return !l.Private }) {
			h.Running = append(h.Running, th.Handle)
		}
	}
	open, held, err := me.open(tx)
	size := 0
	*began = cmp.Or(*began, me.Lines)
	for _, l := range open {
		switch {
		case l.Kind == Input && l.Seq > *began && l.mail.State == mailbox.Claimed:
			h.Owner = true // it was steered in, and is read once the wait ends
		case err != nil || !l.queued():
		case l.Kind == Input:
			h.Owner = held.Seq != 0
		case !awaited(l.Peer):
		case size >= readBytes/2:
			h.More = true
		default:
			var shown Line
			shown, err = l.whole(tx)
			h.Lines, size, news = append(h.Lines, shown), size+len(shown.Text), news || !l.Result
		}
	}
	return h, news, err
}

// Roles returns those that the controller can start a participant in.
func (at *Membership) Roles(tx *store.Tx) ([]role.Role, error) {
	roster, err := at.s.o.Roles.Roster(tx)
	return slices.DeleteFunc(roster.Roles, func(r role.Role) bool {
		_, err := at.s.o.Roles.Resolve(tx, r.Name, at.team.controller())
		return r.Kind == role.System || err != nil
	}), err
}

// Start gives a task to a new participant, as an answer to the controller's
// mail. Without a cause, its owner runs the controller, so a chain begins.
func (at *Membership) Start(tx *store.Tx, name role.Name, task string, cause *mailbox.Item) (Thread, error) {
	t, err := inRoom(tx, at.team.Room)
	if err != nil {
		return Thread{}, err
	}
	if cause == nil {
		cause = &mailbox.Item{}
	}
	th, err := at.s.enlist(tx, t, name, false)
	if err != nil {
		return Thread{}, err
	}
	if _, err := at.s.post(tx, th, mailbox.Letter{As: string(t.controller()), Text: task, Origin: at.heard.Origin()}, cause); err != nil {
		return Thread{}, err
	}
	return at.s.show(tx, t.Room, th.Handle)
}
