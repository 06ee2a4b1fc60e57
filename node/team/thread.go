package team

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
)

// A threadKey is a room and a handle. Every key in this package's tables begins
// with the room, so that deleting it finds them all.
type threadKey string

func keyOf(room attestation.RoomID, h Handle) threadKey {
	return threadKey(string(room) + " " + string(h))
}

// A thread is a Thread as stored, with the extent of its transcript.
type thread struct {
	Room    attestation.RoomID `json:"room"`
	Handle  Handle             `json:"handle"`
	Agent   agent.Name         `json:"agent"` // the room's member
	Role    role.Name          `json:"role,omitzero"`
	Binding role.Binding       `json:"binding,omitzero"`
	Since   uint64             `json:"since,omitzero"` // the controller's lines when it started
	// AllowSecrets is for a reviewer, or a participant on another node. It lasts, since every round is given the conversation anew.
	AllowSecrets []string    `json:"allow_secrets,omitzero"`
	Review       *commission `json:"review,omitzero"`

	Lines   uint64    `json:"lines,omitzero"`
	Changes uint64    `json:"changes,omitzero"`
	Open    []uint64  `json:"open,omitzero"`   // the lines whose mail is queued or in hand
	Reason  string    `json:"reason,omitzero"` // why its latest turn failed
	Context Context   `json:"context,omitzero"`
	Active  time.Time `json:"active,omitzero"`

	Spent corpus.Spent `json:"spent,omitzero"`
	Work  work         `json:"work,omitzero"`
}

// A line points to a message in the ledger, and holds only what neither that nor
// the thread's item for it can tell. A notice has no message, and holds its own words.
type line struct {
	Seq     uint64            `json:"seq"`
	Kind    Kind              `json:"kind"`
	Peer    Handle            `json:"peer,omitzero"`
	Message mailbox.MessageID `json:"message,omitzero"`
	Key     string            `json:"key,omitzero"`
	// Private marks the owner's words to a participant, and the mail between
	// participants that follows from them. Their answers are not the controller's.
	Private bool `json:"private,omitzero"`
	// Shared marks mail between agents that is not private, which any of the team may read.
	Shared bool `json:"shared,omitzero"`
	// Result marks the final text of a participant's turn.
	Result bool `json:"result,omitzero"`
	// Handed tells mail whose turn failed from mail that never had one.
	Handed bool `json:"handed,omitzero"`
	// Caption is what the owner is shown of a review's first message, where the first release wrote it.
	Caption string    `json:"caption,omitzero"`
	Text    string    `json:"text,omitzero"`
	At      time.Time `json:"at,omitzero"`

	mail mailbox.Status // not stored: it is read with a line that is to this thread
}

var (
	threads = store.NewTable[threadKey, thread]("team-thread")
	lines   = store.NewTable[string, line]("team-line")
	// changes numbers each new or changed line of a thread. A cursor counts them.
	changes = store.NewTable[string, uint64]("team-change")
)

func (th thread) key() threadKey { return keyOf(th.Room, th.Handle) }

func (th thread) at(n uint64) string { return fmt.Sprintf("%s %x", th.key(), n) }

// put also announces the team, whose followers watch all of its threads.
func (th thread) put(tx *store.Tx) error {
	tx.Announce(teams.Row(th.Room))
	return threads.Put(tx, th.key(), th)
}

// threadOf also finds one that is retired.
func threadOf(tx *store.Tx, room attestation.RoomID, h Handle) (thread, error) {
	th, found, err := threads.Get(tx, keyOf(room, h))
	if err == nil && !found {
		err = ErrNoThread.Because("the team has no thread %.64q", h)
	}
	return th, err
}

// thread returns one that can be written to.
func (t team) thread(tx *store.Tx, h Handle) (thread, error) {
	th, err := threadOf(tx, t.Room, h)
	if err == nil && !slices.Contains(t.Members, member{h, th.Agent}) {
		err = ErrRetired.Because("%s was retired to make room for newer participants", h)
	}
	return th, err
}

func (t team) threads(tx *store.Tx) (all []thread, err error) {
	all = make([]thread, len(t.Members))
	for i := 0; err == nil && i < len(all); i++ {
		all[i], err = threadOf(tx, t.Room, t.Members[i].Handle)
	}
	return all, err
}

func (th thread) state() State {
	switch {
	case len(th.Open) > 0:
		return Running
	case th.Reason != "":
		return Failed
	}
	return Done
}

// add gives a line the next number. The caller puts the thread.
func (th *thread) add(tx *store.Tx, l line, now time.Time) error {
	th.Lines++
	l.Seq, th.Active = th.Lines, now
	return th.write(tx, l)
}

// write stores a line, and has it sent to the thread's followers.
func (th *thread) write(tx *store.Tx, l line) error {
	th.Changes++
	return errors.Join(lines.Put(tx, th.at(l.Seq), l), changes.Put(tx, th.at(th.Changes), l.Seq))
}

func (th thread) line(tx *store.Tx, seq uint64) (line, error) {
	l, _, err := lines.Get(tx, th.at(seq))
	if l.Kind == Input || l.Kind == Incoming {
		l.mail, err = mailbox.StatusOf(tx, l.Message, string(th.Agent))
	}
	return l, err
}

// lineOf returns a message's line, or the zero one. What is asked for is seldom far from the end.
func (th thread) lineOf(tx *store.Tx, id mailbox.MessageID) (line, error) {
	for seq := th.Lines; seq > 0 && id != ""; seq-- {
		if l, err := th.line(tx, seq); err != nil || l.Message == id {
			return l, err
		}
	}
	return line{}, nil
}

// open returns the lines whose mail is queued or in hand, and of those the latest in hand, or the zero one.
func (th thread) open(tx *store.Tx) (open []line, inHand line, err error) {
	open = make([]line, len(th.Open))
	for i := 0; err == nil && i < len(open); i++ {
		if open[i], err = th.line(tx, th.Open[i]); open[i].mail.State == mailbox.Claimed {
			inHand = open[i]
		}
	}
	return open, inHand, err
}

func (l line) queued() bool { return l.mail.State == mailbox.Pending }

// delivery is how far a line to this thread has come.
func (l line) delivery() Delivery {
	switch {
	case l.queued():
		return Queued
	case l.mail.Code == mailbox.CodeUncertain:
		return Uncertain
	case l.Handed:
		return Sent
	}
	return Unsent
}

// withheld reports whether the line is no part of the agent's conversation yet.
// Mail that woke nobody is, or a result would be lost to a spent budget. Input
// that the owner sees as unsent is not, and neither is what the owner alone is told of its tools.
func (l line) withheld() bool {
	return l.queued() || l.Kind == Input && l.delivery() == Unsent || l.Kind == Used || l.Kind == Changed
}

// whole joins a line to its message.
func (l line) whole(tx *store.Tx) (Line, error) {
	v := Line{Seq: l.Seq, Kind: l.Kind, Peer: l.Peer, Text: l.Text, Key: l.Key, At: l.At, message: l.Message, mail: l.mail}
	if l.Message == "" {
		return v, nil
	}
	c, err := mailbox.ContentOf(tx, l.Message)
	v.Text, v.At = c.Text, c.Sent
	for _, a := range c.Attachments {
		v.Attachments = append(v.Attachments, a.Name)
	}
	if l.Kind == Input {
		v.Delivery = l.delivery()
	}
	return v, err
}

// shown returns a line as the owner sees it.
func (l line) shown(tx *store.Tx) (Line, error) {
	v, err := l.whole(tx)
	v.Text = cmp.Or(l.Caption, v.Text)
	return v, err
}

// recent returns the latest wanted lines after a number, oldest first: up to
// count, and as many as fit in so many bytes, but one at least.
func (th thread) recent(tx *store.Tx, after uint64, count, bytes int, wanted func(line) bool) (found []Line, err error) {
	for seq := th.Lines; seq > after && len(found) < count; seq-- {
		l, err := th.line(tx, seq)
		if err != nil {
			return nil, err
		}
		if !wanted(l) {
			continue
		}
		v, err := l.whole(tx)
		if err != nil {
			return nil, err
		}
		if bytes -= len(v.Text); bytes < 0 && len(found) > 0 {
			break
		}
		found = append(found, v)
	}
	slices.Reverse(found)
	return found, nil
}
