package team

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/role"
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
	// AllowSecrets is for a participant on another node. It lasts, since every round is given the conversation anew.
	AllowSecrets []string `json:"allow_secrets,omitzero"`

	Lines   uint64    `json:"lines,omitzero"`
	Changes uint64    `json:"changes,omitzero"`
	Open    []uint64  `json:"open,omitzero"`    // the lines whose mail is queued or in hand
	InHand  uint64    `json:"in_hand,omitzero"` // the one that a turn is running for
	Reason  string    `json:"reason,omitzero"`  // why its latest turn failed
	Context Context   `json:"context,omitzero"`
	Active  time.Time `json:"active,omitzero"`
}

// A line is a Line as stored.
type line struct {
	Line // its text is in bodies, unless it is a notice
	// Message is the mail that it shows, and Item the thread's own copy, if it is to this thread.
	Message mailbox.MessageID `json:"message,omitzero"`
	Item    mailbox.ItemID    `json:"item,omitzero"`
	// Private marks the owner's words to a participant, and the mail between
	// participants that follows from them. Their answers are not the controller's.
	Private bool `json:"private,omitzero"`
	// Result marks the final text of a participant's turn.
	Result bool `json:"result,omitzero"`
	// Caption is what the owner is shown of a message that the node wrote for them.
	Caption string `json:"caption,omitzero"`
}

// A body is kept once, however many threads have a line for it.
type body struct {
	Text        string               `json:"text"`
	Attachments []mailbox.Attachment `json:"attachments,omitzero"`
}

var (
	threads = store.NewTable[threadKey, thread]("team-thread")
	lines   = store.NewTable[string, line]("team-line")
	bodies  = store.NewTable[string, body]("team-body")
	// changes numbers each new or changed line of a thread. A cursor counts them.
	changes = store.NewTable[string, uint64]("team-change")
	// handed finds the line of a message in its addressee's thread.
	handed = store.NewTable[string, uint64]("team-handed")
)

func (th thread) key() threadKey { return keyOf(th.Room, th.Handle) }

func (th thread) at(n uint64) string { return fmt.Sprintf("%s %x", th.key(), n) }

func (th thread) bodyKey(id mailbox.MessageID) string { return string(th.Room) + " " + string(id) }

func (th thread) handedKey(id mailbox.MessageID) string { return string(th.key()) + " " + string(id) }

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
	if _, in := t.member(func(m member) bool { return m.Handle == h }); err == nil && !in {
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

// write adds a line that has no number, or replaces the one that has it. The
// caller puts the thread.
func (th *thread) write(tx *store.Tx, l line) error {
	if l.Seq == 0 {
		th.Lines++
		l.Seq, th.Active = th.Lines, l.At
	}
	th.Changes++
	return errors.Join(lines.Put(tx, th.at(l.Seq), l), changes.Put(tx, th.at(th.Changes), l.Seq))
}

// line returns a line without its body.
func (th thread) line(tx *store.Tx, seq uint64) (line, error) {
	l, _, err := lines.Get(tx, th.at(seq))
	return l, err
}

// lineOf returns the line of a message to this thread, or the zero one.
func (th thread) lineOf(tx *store.Tx, id mailbox.MessageID) (line, error) {
	seq, found, err := handed.Get(tx, th.handedKey(id))
	if !found {
		return line{}, err
	}
	return th.line(tx, seq)
}

// whole joins a line to its body.
func (th thread) whole(tx *store.Tx, l line) (Line, error) {
	if l.Message == "" {
		return l.Line, nil
	}
	b, _, err := bodies.Get(tx, th.bodyKey(l.Message))
	l.Text = b.Text
	for _, a := range b.Attachments {
		l.Attachments = append(l.Attachments, a.Name)
	}
	if l.Kind != Input {
		l.Delivery = ""
	}
	return l.Line, err
}

// shown returns a line as the owner sees it.
func (th thread) shown(tx *store.Tx, l line) (Line, error) {
	whole, err := th.whole(tx, l)
	whole.Text = cmp.Or(l.Caption, whole.Text)
	return whole, err
}

// withheld reports whether the line is no part of the agent's conversation yet.
// Mail that woke nobody is, or a result would be lost to a spent budget. Input
// that the owner sees as unsent is not.
func (l line) withheld() bool { return l.Delivery == Queued || l.Delivery == Unsent && l.Kind == Input }
