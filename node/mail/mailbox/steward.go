package mailbox

import (
	"context"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
)

// ErrKept refuses to add a member to a room that a steward keeps.
var ErrKept = refusal.New(refusal.Mail, refusal.Denied, "team-room",
	"the room is a team's, and its ledger holds your private words to each participant",
	"start a participant in `moot workspace`, or make a room for others with `moot room create`")

// A Steward keeps some of this node's rooms: it chooses their members, and
// learns what happens to their mail in the transaction where it happens.
type Steward interface {
	Keeps(*store.Tx, attestation.RoomID) (bool, error)
	// Posting is told of every message from this node, before any item is made
	// of it. It may refuse the message, and then writes nothing.
	Posting(*store.Tx, Posting) error
	// Moved is told of every state that an item takes.
	Moved(*store.Tx, Move) error
	// Purge removes what the steward holds of a deleted room. It bears a repeat.
	Purge(context.Context, attestation.RoomID) error
}

// A Posting is a letter as it was routed.
type Posting struct {
	Letter
	Room    attestation.RoomID
	Message MessageID
	Wakes   []string  // the agents in To
	Copies  bool      // someone gets it by Cc or Bcc
	Cause   MessageID // what its sender was answering, if that is known
}

// A Move is an item's change of state.
type Move struct {
	Room     attestation.RoomID
	Message  MessageID
	Agent    string
	Item     ItemID
	Was, Now State // Was is empty for a new item
	Reason   string
}

// Uncertain reports whether it is unknown if the agent dealt with the item.
func (m Move) Uncertain() bool { return m.Now == Failed && strings.HasPrefix(m.Reason, "uncertain:") }

// Appoint sets the steward. It comes before Run.
func (s *Parts) Appoint(steward Steward) {
	s.Mailboxes.steward, s.Sender.steward, s.Admin.steward = steward, steward, steward
}

// unkept is the steward of a node that has none.
type unkept struct{}

func (unkept) Keeps(*store.Tx, attestation.RoomID) (bool, error) { return false, nil }
func (unkept) Posting(*store.Tx, Posting) error                  { return nil }
func (unkept) Moved(*store.Tx, Move) error                       { return nil }
func (unkept) Purge(context.Context, attestation.RoomID) error   { return nil }

func postingOf(m message, r routing, l Letter, cause *Item) Posting {
	p := Posting{Letter: l, Room: m.Room, Message: m.id(), Copies: len(r.cc)+len(r.bcc) > 0}
	for _, who := range r.to {
		if who.isAgent() {
			p.Wakes = append(p.Wakes, who.agent())
		}
	}
	if cause != nil {
		p.Cause = cause.Message
	}
	return p
}

func (s *Admin) checkUnkept(id attestation.RoomID) error {
	kept, err := store.Read(s.db, func(tx *store.Tx) (bool, error) { return s.steward.Keeps(tx, id) })
	if kept {
		return ErrKept
	}
	return err
}
