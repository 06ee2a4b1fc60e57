package mailbox

import (
	"cmp"
	"maps"
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

// A roomState is what a room's events add up to, and where this node stands in it.
type roomState struct {
	ID      attestation.RoomID `json:"id"`
	Name    roomName           `json:"name"`
	Host    attestation.NodeID `json:"host"` // the one writer that this node accepts
	Creator attestation.NodeID `json:"creator,omitzero"`
	Terms   terms              `json:"terms"`
	Members []membership       `json:"seats"`

	First   attestation.NodeID   `json:"first,omitzero"` // the first host, if that may be another than Host
	Line    []term               `json:"line,omitzero"`  // those after it
	Standby attestation.NodeID   `json:"standby,omitzero"`
	Asked   map[duty]nomination  `json:"asked,omitzero"`
	Yielded []attestation.NodeID `json:"yielded,omitzero"` // hosted it too, in records that they gave up

	Accepted uint64   `json:"accepted,omitzero"` // where Host's term begins, until this copy has come so far
	Declined []string `json:"declined,omitzero"` // the terms that the owner will not follow
	Cuts     []uint64 `json:"cuts,omitzero"`     // each record after which a tail was set aside
	Lapses   []lapse  `json:"lapses,omitzero"`   // the removals in those tails
	Trusted  uint64   `json:"trusted,omitzero"`  // the terms up to this record were taken on a host's word, by a node that was not in the room
	Cutting  bool     `json:"cutting,omitzero"`  // the last tail is still being set aside

	Waiting  bool   `json:"waiting,omitzero"`  // for the host's owner
	Closed   bool   `json:"closed,omitzero"`   // it has no host that this node follows
	Orphaned bool   `json:"orphaned,omitzero"` // but may get one, so its members and their mail are kept
	Deleted  bool   `json:"deleted,omitzero"`  // by its host
	Wanted   uint64 `json:"wanted,omitzero"`   // the ledger is known to reach this far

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

func (s *base) read(id attestation.RoomID) (rs roomState, last uint64, err error) {
	err = s.o.DB.View(func(tx *store.Tx) (err error) {
		rs, last, err = loadWithHead(tx, id)
		return err
	})
	return rs, last, err
}

func (rs roomState) reopened() roomState {
	if rs.Closed && !rs.Orphaned {
		rs.Members, rs.LastMembers = rs.LastMembers, nil
	}
	rs.Closed, rs.Orphaned, rs.Deleted = false, false, false
	return rs
}

// nodes returns those that have a member in the room.
func (rs roomState) nodes() (nodes []attestation.NodeID) {
	for _, held := range rs.Members {
		if node := held.Address.node(); !held.Invited && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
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
	case rs.Orphaned:
		return ErrClosed.Because("the room has lost its host").Then("if someone has adopted it, approve that in `moot inbox`; otherwise run `moot room adopt %s`", rs.Name)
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
		if !rs.reads(rs.Standby) {
			rs.Standby = ""
		}
	case EventAsked:
		rs.Asked = rs.askedFor(e.Duty, nomination{e.Member.node(), e.By})
	case EventDeclined:
		rs.Asked = rs.askedFor(e.Duty, nomination{})
	case EventStandby:
		rs.Standby, rs.Asked = e.Member.node(), rs.askedFor(dutyStandby, nomination{})
	case EventYielded:
		if rs.reads(e.By) && !slices.Contains(rs.Yielded, e.By) && len(rs.Yielded) < maxTerms {
			rs.Yielded = append(slices.Clone(rs.Yielded), e.By)
		}
	}
	return rs, nil
}

func (rs roomState) askedFor(d duty, n nomination) map[duty]nomination {
	all := map[duty]nomination{}
	maps.Copy(all, rs.Asked)
	all[d] = n
	return all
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
