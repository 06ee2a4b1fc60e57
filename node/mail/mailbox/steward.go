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
func (s *Service) Appoint(steward Steward) { s.steward = steward }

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

func (s *Service) checkUnkept(id attestation.RoomID) error {
	kept, err := store.Read(s.o.DB, func(tx *store.Tx) (bool, error) { return s.steward.Keeps(tx, id) })
	if kept {
		return ErrKept
	}
	return err
}

// Found opens a room on this node, with only its owner in it.
func (s *Service) Found(tx *store.Tx, name string, hops int) (attestation.RoomID, error) {
	if !roomNamePattern.MatchString(name) {
		return "", ErrName.Because("%.80q cannot be a room's name", name)
	}
	id := attestation.NewRoomID(s.o.Identity.Owner.Participant())
	return id, s.obey(tx, s.self, order{Room: id, Op: opCreate, Name: roomName(name), Hops: &hops})
}

// Seat puts one of this node's agents in a room that it hosts, unless it is there.
func (s *Service) Seat(tx *store.Tx, id attestation.RoomID, agent string, responder bool) error {
	c, err := s.hosted(tx, id)
	if err != nil {
		return err
	}
	who := addressOf(s.self, agent)
	if _, err := s.profileOf(tx, agent); err != nil {
		return err
	}
	if in, err := s.present(tx, c, who); in || err != nil {
		return err
	}
	if c.has(who) { // an earlier agent of the name, which tend has yet to take out
		if err := s.withdraw(tx, c, who); err != nil {
			return err
		}
	}
	p, err := s.allow(tx, id, who)
	if err != nil {
		return err
	}
	if err := s.obey(tx, s.self, order{Room: id, Op: opAdd, Member: who, Profile: p}); err != nil || !responder {
		return err
	}
	return s.obey(tx, s.self, order{Room: id, Op: opConfigure, Member: who, Responder: true})
}

// FullName returns the name that no other member can share with a local agent.
func (s *Service) FullName(tx *store.Tx, agent string) string {
	return s.namer(tx).name(addressOf(s.self, agent))
}
