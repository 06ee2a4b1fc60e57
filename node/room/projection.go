package room

import (
	"maps"
	"slices"
	"time"

	"moot/attestation"
	"moot/relay"
)

// maxFacts bounds what an authority can make a member store for one room.
const maxFacts = 1 << 16

// An Occupant is a participant in a room, with its rights there.
type Occupant struct {
	Participant attestation.ParticipantID `json:"moot/participant"`
	Node        attestation.NodeID        `json:"moot/node,omitzero"` // acts for the participant
	Name        string                    `json:"moot/name,omitzero"` // a label, such as "bob/reviewer"
	Grants      []attestation.Grant       `json:"grants"`
}

// A Member is a seat and what its holder has done with it.
type Member struct {
	Occupant
	Joined  bool                `json:"moot/joined"`
	Ready   bool                `json:"moot/ready"`
	Origin  RecordID            `json:"moot/origin"` // the grant that made the seat
	Subject attestation.Subject `json:"subject"`
	Updated time.Time           `json:"updated-at"`
	Source  uint64              `json:"source/seq-no"`
}

// State says whether a room is in use.
type State string

// The states. All but Active are final.
const (
	Active          State = "active"
	Closed          State = "closed"
	Expired         State = "expired"
	PendingConflict State = "pending-conflict"
)

// A Projection is what a room's facts add up to. It is a value: Apply returns
// a new one, and its maps must not be changed. The zero Projection is a room
// before its opening.
type Projection struct {
	Room                attestation.RoomID                   `json:"room/id"`
	State               State                                `json:"status"`
	Lifecycle           EventKind                            `json:"lifecycle"`
	Policy              PolicyID                             `json:"policy/ref"`
	Expires             time.Time                            `json:"expires-at,omitzero"`
	Opener              attestation.Subject                  `json:"opener/subject"`
	Authority           attestation.Subject                  `json:"authority/subject"`
	HighWater           uint64                               `json:"high-water/seq-no"`
	MembershipHighWater uint64                               `json:"membership/high-water-seq-no"`
	RecipientsHighWater uint64                               `json:"recipient-set/high-water-seq-no"`
	Members             map[attestation.ParticipantID]Member `json:"members"`
	// Sources is the format's list of the facts. A node leaves it empty, or a
	// stored projection would grow with the room's age.
	Sources []RecordID `json:"source/refs,omitzero"`

	Head     RecordID                      `json:"moot/head"`              // the fact at HighWater
	Departed map[attestation.NodeID]uint64 `json:"moot/departed,omitzero"` // the fact that took each one's last seat
	Epoch    uint64                        `json:"moot/epoch"`             // 0 until the room has had a relay
	Relay    relay.URL                     `json:"moot/relay,omitzero"`    // empty while two facts claim the epoch
	Endpoint Endpoint                      `json:"moot/endpoint,omitzero"`
}

// Open reports whether the room is in use.
func (p Projection) Open() bool { return p.State == Active }

// At returns the projection as it stands at a time, given how far the clock
// may be ahead of the authority's.
func (p Projection) At(now time.Time, skew time.Duration) Projection {
	if p.Open() && !p.Expires.IsZero() && !now.Before(p.Expires.Add(skew)) {
		p.State = Expired
	}
	return p
}

// next returns the number of the fact that is due.
func (p Projection) next() uint64 {
	if p.Room == "" {
		return 0
	}
	return p.HighWater + 1
}

func (p Projection) checkOpen() error {
	switch p.State {
	case Active:
		return nil
	case "":
		return ErrUnknown
	case PendingConflict:
		return ErrForked
	}
	return ErrClosed.Because("the room is %s", p.State)
}

// checkSpeaker refuses whoever may not send live messages.
func (p Projection) checkSpeaker(who attestation.ParticipantID) error {
	switch member, seated := p.Members[who]; {
	case string(who) == p.Authority.Ref():
		return nil
	case !seated:
		return ErrNoSeat
	case !member.Joined:
		return ErrNotJoined
	case !slices.Contains(member.Grants, attestation.GrantSpeak):
		return ErrMute
	}
	return nil
}

// readers returns the nodes that may open live frames, each with one of its
// joined members.
func (p Projection) readers() map[attestation.NodeID]attestation.ParticipantID {
	readers := map[attestation.NodeID]attestation.ParticipantID{}
	for who, member := range p.Members {
		if member.Joined {
			readers[member.Node] = who
		}
	}
	return readers
}

func (p Projection) seats(node attestation.NodeID) bool {
	for _, member := range p.Members {
		if member.Node == node {
			return true
		}
	}
	return false
}

// visible returns how many of the room's facts a node may read: all while it
// has a seat, and afterwards those up to the loss of its last one.
func (p Projection) visible(node attestation.NodeID) uint64 {
	if last, ok := p.Departed[node]; ok {
		return last + 1
	}
	if p.seats(node) {
		return p.next()
	}
	return 0
}

// Apply returns the projection after its next fact, or p and a refusal.
func (p Projection) Apply(fact Fact) (Projection, error) {
	if err := p.checkNext(fact); err != nil {
		return p, err
	}
	next := p
	next.HighWater, next.Head = fact.Seq(), fact.ID
	var err error
	switch content := fact.Content.(type) {
	case Opening:
		next.Room, next.State, next.Lifecycle = content.Room, Active, EventOpened
		next.Policy, next.Expires = content.Policy, content.Expires
		next.Opener, next.Authority = content.Opener, content.Authority
		next.Members = map[attestation.ParticipantID]Member{}
	case Membership:
		err = next.applyMembership(fact, content)
	case Event:
		err = next.applyEvent(fact, content)
	case Endpoint:
		err = next.applyEndpoint(content)
	}
	if err != nil {
		return p, err
	}
	return next, nil
}

func (p Projection) checkNext(fact Fact) error {
	h := fact.Content.header()
	_, opening := fact.Content.(Opening)
	switch {
	case h.seq != p.next():
		return ErrGap.Because("fact %d came where %d is due", h.seq, p.next())
	case opening != (h.seq == 0):
		return ErrFact.Because("a room has one opening, which is fact 0")
	case opening:
	case !p.Open():
		return p.checkOpen()
	case h.room != p.Room:
		return ErrFact.Because("the fact is about another room")
	case h.authority.Ref() != p.Authority.Ref():
		return ErrSigner.Because("the fact names another authority than the room's")
	case h.seq >= maxFacts && !ends(fact.Content):
		return ErrLogFull
	}
	return fact.checkSigner()
}

// ends reports whether content ends a seat or the room, which no limit may prevent.
func ends(content Content) bool {
	m, _ := content.(Membership)
	e, _ := content.(Event)
	return m.Op == OpRevoke || m.Op == OpLeave || e.Kind == EventClosed || e.Kind == EventExpired
}

func (p *Projection) applyMembership(fact Fact, m Membership) error {
	who := attestation.ParticipantID(m.Subject.Ref())
	member, seated := p.Members[who]
	p.Members = maps.Clone(p.Members)
	p.MembershipHighWater, p.RecipientsHighWater = m.Seq, m.Seq
	switch {
	case m.Op == OpGrant && seated && member.Node != m.Extensions.Node:
		return ErrSeated
	case m.Op == OpGrant && !seated && len(p.Members) >= MaxMembers:
		return ErrFull
	case m.Op == OpGrant:
		if !seated {
			member.Origin, member.Subject = fact.ID, m.Subject
			p.Departed = maps.Clone(p.Departed)
			delete(p.Departed, m.Extensions.Node)
		}
		member.Occupant = Occupant{who, m.Extensions.Node, m.Extensions.Name, slices.Sorted(slices.Values(m.Grants))}
	case m.Op != OpJoin && string(who) == p.Authority.Ref():
		return ErrIrremovable
	case !seated, m.Op != OpRevoke && fact.Parent != member.Origin:
		return ErrNoSeat
	case m.Op == OpJoin && member.Joined:
		return ErrFact.Because("the member has joined already")
	case m.Op == OpJoin:
		member.Joined = true // the grants in a join are the member's word, and count for nothing
	default:
		p.unseat(member, m.Seq)
		return nil
	}
	member.Updated, member.Source = m.Created, m.Seq
	p.Members[who] = member
	return nil
}

func (p *Projection) unseat(member Member, seq uint64) {
	delete(p.Members, member.Participant)
	if !p.seats(member.Node) {
		departed := map[attestation.NodeID]uint64{member.Node: seq}
		maps.Copy(departed, p.Departed)
		p.Departed = departed
	}
}

func (p *Projection) applyEvent(fact Fact, e Event) error {
	switch e.Kind {
	case EventClosed:
		p.State, p.Lifecycle = Closed, e.Kind
	case EventExpired:
		p.State, p.Lifecycle = Expired, e.Kind
	case EventReady:
		member, seated := p.Members[attestation.ParticipantID(e.Subject.Ref())]
		switch {
		case !seated || fact.Parent != member.Origin:
			return ErrNoSeat
		case !member.Joined:
			return ErrNotJoined
		case member.Ready:
			return ErrFact.Because("the member is ready already")
		}
		member.Ready = true
		p.Members = maps.Clone(p.Members)
		p.Members[member.Participant] = member
	}
	return nil
}

func (p *Projection) applyEndpoint(e Endpoint) error {
	switch {
	case e.Epoch < p.Epoch:
		return ErrStaleEpoch.Because("the endpoint is for epoch %d and the room is in %d", e.Epoch, p.Epoch)
	case e.Epoch == p.Epoch:
		p.Relay, p.Endpoint = "", Endpoint{}
	default:
		p.Epoch, p.Relay, p.Endpoint = e.Epoch, relay.URL(e.URL), e
	}
	return nil
}
