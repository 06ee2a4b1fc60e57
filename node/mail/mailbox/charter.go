package mailbox

import (
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

// A charter is what a room's events add up to, and where this node stands in it.
type charter struct {
	ID      attestation.RoomID `json:"id"`
	Name    roomName           `json:"name"`
	Host    attestation.NodeID `json:"host"`
	Creator attestation.NodeID `json:"creator,omitzero"`
	Terms   terms              `json:"terms"`
	Seats   []seat             `json:"seats"`

	Waiting bool   `json:"waiting,omitzero"` // for the host's owner
	Closed  bool   `json:"closed,omitzero"`  // the host deleted it, or is no fellow member any more
	Wanted  uint64 `json:"wanted,omitzero"`  // the ledger is known to reach this far

	LastSeats []seat `json:"last_seats,omitzero"` // of a closed room, to go on from should it open again
}

type seat struct {
	Address address `json:"address"`
	Profile profile `json:"profile"`
	Invited bool    `json:"invited,omitzero"`
}

var charters = store.NewTable[attestation.RoomID, charter](string(RoomTopic))

func load(tx *store.Tx, id attestation.RoomID) (charter, error) {
	c, found, err := charters.Get(tx, id)
	if err == nil && !found {
		err = ErrUnknownRoom
	}
	return c, err
}

func (c charter) index(who address) int {
	return slices.IndexFunc(c.Seats, func(s seat) bool { return s.Address == who })
}

func (c charter) seat(who address) (seat, bool) {
	if i := c.index(who); i >= 0 {
		return c.Seats[i], true
	}
	return seat{}, false
}

// has reports whether who is in the room, and not just invited.
func (c charter) has(who address) bool {
	s, seated := c.seat(who)
	return seated && !s.Invited
}

// reads reports whether a node has a member in the room.
func (c charter) reads(node attestation.NodeID) bool {
	return slices.ContainsFunc(c.Seats, func(s seat) bool { return !s.Invited && s.Address.node() == node })
}

// managedBy holds for the creator only while it is in the room, so that the
// host can take a room out of its hands.
func (c charter) managedBy(node attestation.NodeID) bool {
	return node == c.Host || node == c.Creator && c.reads(node)
}

func (c charter) checkOpen() error {
	switch {
	case c.Closed:
		return ErrClosed
	case c.Waiting:
		return ErrWaiting
	}
	return nil
}

// after returns the charter that follows an event.
func (c charter) after(e event) (charter, error) {
	c.Seats = slices.Clone(c.Seats)
	i := c.index(e.Member)
	switch e.Kind {
	case EventCreated:
		c.Creator, c.Terms, c.Waiting = e.By, e.Terms, false
	case EventConfigured:
		c.Terms = e.Terms
	case EventInvited, EventAdded, EventUpdated:
		next := seat{e.Member, e.Profile, e.Kind == EventInvited}
		switch {
		case e.Member == "" || e.Profile.weight() > maxProfileWeight:
			return c, ErrRecord.Because("the member has no address, or too long a profile")
		case i >= 0:
			c.Seats[i] = next
		case len(c.Seats) >= MaxMembers:
			return c, ErrFull
		default:
			c.Seats = append(c.Seats, next)
		}
	case EventRemoved:
		if i >= 0 {
			c.Seats = slices.Delete(c.Seats, i, i+1)
		}
		if c.Terms.Responder == e.Member {
			c.Terms.Responder = ""
		}
	}
	return c, nil
}

// admit refuses a message that its sender could not have routed so. An
// addressee who has left meanwhile is no fault: it gets no item.
func (c charter) admit(m message) error {
	addressees := slices.Concat(m.To, m.Cc, []address{m.From})
	slices.Sort(addressees)
	switch {
	case m.Room != c.ID:
		return ErrRecord.Because("the message is for another room")
	case !c.has(m.From):
		return ErrNotMember
	case m.From.isAgent() != (m.Chain.Hops > 0):
		return ErrRecord.Because("the hop count does not fit the sender")
	case len(slices.Compact(addressees)) != len(m.To)+len(m.Cc)+1:
		return ErrRecord.Because("the message names its sender, or an addressee twice")
	}
	return checkAttachments(m.Attachments)
}

// stops reports whether the hop limit keeps a message from an addressee. Only
// what would wake an agent can go on for ever.
func (c charter) stops(m message, who address, role Role) bool {
	return m.Chain.Hops > c.Terms.Hops && role == To && who.isAgent()
}
