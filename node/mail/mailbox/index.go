package mailbox

import (
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
)

// ErrTeamRoom refuses to add a member to a room that the Index covers.
var ErrTeamRoom = refusal.New(refusal.Mail, refusal.Denied, "team-room",
	"the room is a team's, and its ledger holds your private words to each participant",
	"start a participant in `moot workspace`, or make a room for others with `moot room create`")

// An Index sorts the mail of some of this node's rooms into threads. It is
// written in the transaction that changes the mail, and holds only message ids:
// ContentOf and StatusOf give it the rest.
type Index interface {
	Covers(*store.Tx, attestation.RoomID) (bool, error)
	// Add is told of every message from this node, before any item is made of
	// it. It may refuse the message, and then writes nothing.
	Add(*store.Tx, Posting) error
	// Update is told of every state that an item takes. A new item has had none.
	Update(tx *store.Tx, was State, now Status) error
	// Purge removes what it holds of a deleted room. It bears a repeat.
	Purge(context.Context, attestation.RoomID) error
}

// A Posting is a letter as it was routed.
type Posting struct {
	Letter
	Room    attestation.RoomID
	Message MessageID
	Wakes   []string  // the agents in To
	Cause   MessageID // what its sender was answering in this room, if that is known
}

// A Status is how far an item has come.
type Status struct {
	Room    attestation.RoomID
	Message MessageID
	Agent   string
	Item    ItemID
	State   State
	Code    refusal.Code
	Reason  string
}

func (it item) status() Status {
	return Status{it.Room, it.Message, it.Agent, it.id(), it.State, it.Code, it.Reason}
}

// StatusOf returns that of a local agent's item for a message. Without one, it has no State.
func StatusOf(tx *store.Tx, id MessageID, agent string) (Status, error) {
	it, _, err := items.Get(tx, itemID(id, agent))
	return it.status(), err
}

// Content is what a message says.
type Content struct {
	Text        string
	Attachments []Attachment
	Sent        time.Time
}

// ContentOf reads a message from its room's ledger.
func ContentOf(tx *store.Tx, id MessageID) (Content, error) {
	at, _, errPosted := posted.Get(tx, id)
	r, _, err := ledgers.At(tx, at.Room, store.Cursor(at.Seq))
	m := r.Message.Value
	return Content{m.shown(), m.Attachments, m.Sent}, errors.Join(errPosted, err)
}

// SetIndex comes before any use of the parts.
func (s *Parts) SetIndex(index Index) { s.index = index }

// noIndex covers no room.
type noIndex struct{}

func (noIndex) Covers(*store.Tx, attestation.RoomID) (bool, error) { return false, nil }
func (noIndex) Add(*store.Tx, Posting) error                       { return nil }
func (noIndex) Update(*store.Tx, State, Status) error              { return nil }
func (noIndex) Purge(context.Context, attestation.RoomID) error    { return nil }

func postingOf(m message, l Letter, cause *Item) Posting {
	p := Posting{Letter: l, Room: m.Room, Message: m.id()}
	for _, who := range m.To {
		if who.isAgent() {
			p.Wakes = append(p.Wakes, who.agent())
		}
	}
	if cause != nil && cause.Room == m.Room {
		p.Cause = cause.Message
	}
	return p
}

func (s *Admin) checkNoTeam(id attestation.RoomID) error {
	covered, err := store.Read(s.o.DB, func(tx *store.Tx) (bool, error) { return s.index.Covers(tx, id) })
	if covered {
		return ErrTeamRoom
	}
	return err
}
