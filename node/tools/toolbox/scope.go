package toolbox

import (
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/team"
)

// Refusals of what lies outside a scope.
var (
	ErrNotYourRoom = refusal.New(refusal.Agent, refusal.NotFound, "room-out-of-scope",
		"the room is not one that the agent can use here", "ListThreads shows its rooms; a person adds it to one with `moot room add`")
	ErrWhichRoom = refusal.New(refusal.Agent, refusal.Invalid, "which-room",
		"more than one room could be meant", "give the room as HOST/name, as ListThreads shows it")
)

// A Scope is whom the tools act for, and where.
type Scope struct {
	Agent agent.Name         // empty for a session that is no agent
	Dir   string             // in which a session runs
	Room  attestation.RoomID // empty for all of the agent's rooms
	// Turn is set while moot runs the agent. A turn is confined to its item's
	// room whatever Room says: the harness's session belongs to that room, so
	// what it read elsewhere would be there for the next member who asks.
	Turn *ItemWork

	given *[]inquirium.Tool // by a round, in place of all others
}

// InRooms reports whether the scope's tools are those for standing rooms.
func (s Scope) InRooms() bool { return s.given == nil && s.Agent != "" }

// carried returns the tools that the scope's turn has brought along.
func (s Scope) carried() []inquirium.Tool {
	if s.given != nil {
		return *s.given
	} else if s.Turn != nil {
		return s.Turn.Files
	}
	return nil
}

// A caller is a scope with the facts that its tools need.
type caller struct {
	Options
	box   *Box
	heard *agent.Influence
	turn  *ItemWork
	only  attestation.RoomID
	dir   string
	agent agent.Agent
	seats []membership
}

// A membership is a room with the agent's own place in it.
type membership struct {
	mailbox.Room
	me   string
	team *team.Membership // nil unless the room is a team's
}

func (s membership) address() string { return s.Host + "/" + s.Name }

// known returns what the seat's agent calls a member.
func (s membership) known(tx *store.Tx, member string) string {
	if s.team == nil {
		return member
	}
	return s.team.Name(tx, member)
}

func (b *Box) caller(scope Scope) (caller, error) {
	c := caller{Options: b.o, box: b, turn: scope.Turn, only: scope.Room, dir: scope.Dir}
	if scope.Agent == "" {
		return c, nil
	}
	if c.turn != nil {
		c.only, c.heard = c.turn.Item.Room, c.turn.Heard
	}
	err := c.DB.View(func(tx *store.Tx) (err error) {
		if c.agent, err = c.Agents.Get(tx, scope.Agent); err != nil {
			return err
		}
		if c.turn == nil {
			if c.heard, err = c.Agents.Outside(tx, scope.Agent); err != nil {
				return err
			}
		}
		rooms, err := c.rooms(tx)
		for _, room := range rooms {
			for _, m := range room.Roster {
				if m.Node == c.Self && m.Participant == c.agent.Participant && !m.Invited {
					s := membership{Room: room, me: m.Name}
					if err == nil && c.Teams != nil {
						s.team, err = c.Teams.Membership(tx, room.ID, c.name(), c.heard)
					}
					c.seats = append(c.seats, s)
				}
			}
		}
		return err
	})
	return c, err
}

func (c caller) rooms(tx *store.Tx) ([]mailbox.Room, error) {
	if c.only == "" {
		return c.Rooms.Rooms(tx)
	}
	room, err := c.Rooms.Room(tx, c.only)
	return []mailbox.Room{room}, err
}

func (c caller) name() string { return string(c.agent.Profile.Name) }

// seat finds a room among the caller's own, so that no refusal tells of others.
// With one room, it need not be named.
func (c caller) seat(typed string) (membership, error) {
	matches := slices.DeleteFunc(slices.Clone(c.seats), func(s membership) bool {
		return typed != "" && typed != string(s.ID) && !strings.EqualFold(typed, s.Name) && !strings.EqualFold(typed, s.address())
	})
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return membership{}, ErrWhichRoom
	case typed == "":
		return membership{}, ErrNotYourRoom.Because("agent %s has no room to use here", c.name())
	}
	return membership{}, ErrNotYourRoom.Because("%.80q is not a room that agent %s can use here", typed, c.name())
}

// inHand returns the mail of the caller's turn: its item, and what has been
// steered into it since.
func (c caller) inHand(tx *store.Tx) ([]mailbox.Item, error) {
	items, err := c.Mailboxes.Items(tx, c.name(), mailbox.ItemQuery{State: mailbox.Claimed, Room: c.only})
	return append([]mailbox.Item{c.turn.Item}, items...), err
}
