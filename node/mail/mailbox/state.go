package mailbox

import (
	"cmp"
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

// A roomState is what a room's events add up to, and where this node stands in it.
type roomState struct {
	ID      attestation.RoomID `json:"id"`
	Name    roomName           `json:"name"`
	Host    attestation.NodeID `json:"host"`
	Creator attestation.NodeID `json:"creator,omitzero"`
	Terms   terms              `json:"terms"`
	Members []membership       `json:"seats"`

	Waiting bool   `json:"waiting,omitzero"` // for the host's owner
	Closed  bool   `json:"closed,omitzero"`  // the host deleted it, or is no fellow member any more
	Wanted  uint64 `json:"wanted,omitzero"`  // the ledger is known to reach this far

	LastMembers []membership `json:"last_seats,omitzero"` // of a closed room, to go on from should it open again
	// Split lists the nodes whose copies have another history: on a member, the host.
	Split []attestation.NodeID `json:"split,omitzero"`
}

type membership struct {
	Address address `json:"address"`
	Profile profile `json:"profile"`
	Invited bool    `json:"invited,omitzero"`
}

var roomStates = store.NewTable[attestation.RoomID, roomState](string(RoomTopic))

func load(tx *store.Tx, id attestation.RoomID) (roomState, error) {
	rs, found, err := roomStates.Get(tx, id)
	if err == nil && !found {
		err = ErrUnknownRoom
	}
	return rs, err
}

// loadWithHead also returns the number of the room's latest record.
func loadWithHead(tx *store.Tx, id attestation.RoomID) (roomState, uint64, error) {
	rs, err := load(tx, id)
	last, errHead := head(tx, id)
	return rs, last, cmp.Or(err, errHead)
}

func (rs roomState) index(who address) int {
	return slices.IndexFunc(rs.Members, func(s membership) bool { return s.Address == who })
}

func (rs roomState) membership(who address) (membership, bool) {
	if i := rs.index(who); i >= 0 {
		return rs.Members[i], true
	}
	return membership{}, false
}

// has reports whether who is in the room, and not just invited.
func (rs roomState) has(who address) bool {
	s, listed := rs.membership(who)
	return listed && !s.Invited
}

// reads reports whether a node has a member in the room.
func (rs roomState) reads(node attestation.NodeID) bool {
	return slices.ContainsFunc(rs.Members, func(s membership) bool { return !s.Invited && s.Address.node() == node })
}

// managedBy holds for the creator only while it is in the room, so that the
// host can take a room out of its hands.
func (rs roomState) managedBy(node attestation.NodeID) bool {
	return node == rs.Host || node == rs.Creator && rs.reads(node)
}

func (rs roomState) splitFrom(node attestation.NodeID) bool { return slices.Contains(rs.Split, node) }

func (rs roomState) checkOpen() error {
	switch {
	case rs.Closed:
		return ErrClosed
	case rs.Waiting:
		return ErrWaiting
	case rs.splitFrom(rs.Host):
		return ErrDiverged
	}
	return nil
}

// after returns the state that follows an event.
func (rs roomState) after(e event) (roomState, error) {
	rs.Members = slices.Clone(rs.Members)
	i := rs.index(e.Member)
	switch e.Kind {
	case EventCreated:
		rs.Creator, rs.Terms, rs.Waiting = e.By, e.Terms, false
	case EventConfigured:
		rs.Terms = e.Terms
	case EventInvited, EventAdded, EventUpdated:
		next := membership{e.Member, e.Profile, e.Kind == EventInvited}
		switch {
		case e.Member == "" || e.Profile.weight() > maxProfileWeight:
			return rs, ErrRecord.Because("the member has no address, or too long a profile")
		case i >= 0:
			rs.Members[i] = next
		case len(rs.Members) >= MaxMembers:
			return rs, ErrFull
		default:
			rs.Members = append(rs.Members, next)
		}
	case EventRemoved:
		if i >= 0 {
			rs.Members = slices.Delete(rs.Members, i, i+1)
		}
		if rs.Terms.Responder == e.Member {
			rs.Terms.Responder = ""
		}
	}
	return rs, nil
}

// admit refuses a message that its sender could not have routed so. An
// addressee who has left meanwhile is no fault: it gets no item.
func (rs roomState) admit(m message) error {
	addressees := slices.Concat(m.To, m.Cc, []address{m.From})
	slices.Sort(addressees)
	switch {
	case m.Room != rs.ID:
		return ErrRecord.Because("the message is for another room")
	case !rs.has(m.From):
		return ErrNotMember
	case m.retracted() && (m.Text != "" || len(m.Attachments) > 0):
		return ErrRecord.Because("the retraction has content")
	case m.From.isAgent() != (m.Chain.Hops > 0):
		return ErrRecord.Because("the hop count does not fit the sender")
	case len(slices.Compact(addressees)) != len(m.To)+len(m.Cc)+1:
		return ErrRecord.Because("the message names its sender, or an addressee twice")
	}
	return checkAttachments(m.Attachments)
}

// stops reports whether the hop limit keeps a message from an addressee. Only
// what would wake an agent can go on for ever.
func (rs roomState) stops(m message, who address, role Role) bool {
	return m.Chain.Hops > rs.Terms.Hops && role == To && who.isAgent()
}
