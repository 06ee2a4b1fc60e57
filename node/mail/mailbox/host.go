package mailbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/permit/approval"
	"moot/node/room"
	"moot/seeddir"
)

// KindHost is the inbox's kind for a request to host a room.
const KindHost approval.Kind = "room-host"

// An order travels as a call when someone waits for the answer, and otherwise as a fact.
var (
	orderRoute = link.Route[order, obeyed]("mail/command")
	orderFact  = link.Fact[order]("mail/order")
	// proposals holds the rooms that the owner is asked to host.
	proposals = store.NewTable[attestation.RoomID, charter]("mail-proposal")
)

type op string

const (
	opCreate    op = "create"
	opAdd       op = "add"
	opAccept    op = "accept" // takes up an invitation
	opUpdate    op = "update"
	opRemove    op = "remove"
	opConfigure op = "configure"
	opMove      op = "move"
)

// An order asks a host to change a room. Each bears a repeat.
type order struct {
	Room      attestation.RoomID `json:"room"`
	Op        op                 `json:"op" enum:"create,add,accept,update,remove,configure,move"`
	Name      roomName           `json:"name,omitzero"`
	Member    address            `json:"member,omitzero"`
	Profile   profile            `json:"profile,omitzero"` // of the sender's own agent
	Hops      *int               `json:"hops,omitzero" minimum:"0" maximum:"1000"`
	Responder bool               `json:"responder,omitzero"` // Member, or nobody, is to be the responder
}

type obeyed struct {
	Head  uint64 `json:"head"`
	Epoch uint64 `json:"epoch,omitzero"` // after a move
}

// hosted loads a room that lives on this node.
func (s *Service) hosted(tx *store.Tx, id attestation.RoomID) (charter, error) {
	c, err := load(tx, id)
	if err == nil && c.Host != s.self {
		err = ErrUnknownRoom
	}
	return c, err
}

func (s *Service) serveOrder(ctx context.Context, from attestation.NodeID, o order) (done obeyed, err error) {
	err = s.o.DB.Update(func(tx *store.Tx) (err error) {
		if err = s.obey(tx, from, o); err == nil {
			done.Head, err = head(tx, o.Room)
		}
		return err
	})
	if err != nil || o.Op != opMove {
		return done, err
	}
	endpoint, err := s.o.Rooms.Move(ctx, o.Room)
	done.Epoch = endpoint.Epoch
	return done, err
}

// permits says who may give an order.
func (c charter) permits(from attestation.NodeID, o order) error {
	own := o.Member.node() == from
	switch {
	case o.Op == opAccept || o.Op == opUpdate:
		if _, seated := c.seat(o.Member); !own || !seated || !o.Member.isAgent() {
			return ErrNotMember.Because("the agent is neither in the room nor invited to it")
		}
	case c.managedBy(from), own && o.Op == opRemove:
	case own && o.Op == opAdd && c.has(addressOf(from, "")):
	case !c.reads(from):
		return ErrUnknownRoom
	default:
		return ErrNotManager
	}
	return nil
}

func (s *Service) obey(tx *store.Tx, from attestation.NodeID, o order) error {
	if o.Op == opCreate {
		return s.propose(tx, from, o)
	}
	c, err := s.hosted(tx, o.Room)
	if err != nil {
		return err
	}
	if err := c.permits(from, o); err != nil {
		return err
	}
	held, seated := c.seat(o.Member)
	switch {
	case o.Op == opAdd, o.Op == opAccept:
		return s.seat(tx, &c, from, o.Member, o.Profile)
	case o.Op == opUpdate && !held.Invited && !held.Profile.equal(o.Profile):
		return s.state(tx, &c, event{Kind: EventUpdated, By: from, Member: o.Member, Profile: o.Profile})
	case o.Op == opRemove && seated:
		return s.dismiss(tx, &c, from, held, "")
	case o.Op == opConfigure:
		return s.configure(tx, &c, from, o)
	}
	return nil
}

func (p profile) equal(q profile) bool {
	return p.Participant == q.Participant && p.Display == q.Display && p.Disabled == q.Disabled && slices.Equal(p.Tags, q.Tags)
}

// state appends an event to a hosted room, at the cost of whoever caused it.
func (s *Service) state(tx *store.Tx, c *charter, e event) error {
	e.At = s.o.Now()
	r := record{Event: &e}
	if e.Kind != EventRemoved && e.Kind != EventHopLimit { // no quota keeps anyone in a room
		if err := s.charge(tx, c.ID, e.By, ofBytes(r.weight())); err != nil {
			return err
		}
	}
	return s.enter(tx, c, r)
}

func (s *Service) propose(tx *store.Tx, from attestation.NodeID, o order) error {
	if o.Room.Authority() != s.o.Identity.Owner.Participant() || o.Name == "" || o.Hops == nil {
		return ErrRecord.Because("the room is not for this node to host, or lacks its name or hop limit")
	}
	if _, open, err := charters.Get(tx, o.Room); open || err != nil {
		return err
	}
	if err := checkNotDeleted(tx, o.Room); err != nil {
		return err
	}
	c := charter{ID: o.Room, Name: o.Name, Host: s.self, Creator: from, Terms: terms{Hops: *o.Hops}}
	if from == s.self {
		return s.open(tx, c)
	}
	// What the owner approves is what was first asked.
	if _, asked, err := proposals.Get(tx, c.ID); asked || err != nil {
		return err
	}
	if err := checkUnused(tx, c); err != nil {
		return err
	}
	return errors.Join(proposals.Put(tx, c.ID, c), s.o.Inbox.File(tx, approval.Item{
		Kind: KindHost, Subject: string(c.ID), Peer: from,
		Summary: fmt.Sprintf("%s asks you to host the room %s: this node would keep its history, and you would be in it", s.namer(tx).node(from), c.Name),
	}))
}

func checkUnused(tx *store.Tx, c charter) error {
	all, err := charters.List(tx, "")
	if slices.ContainsFunc(all, func(other charter) bool { return other.Host == c.Host && other.Name == c.Name && !other.Closed }) {
		return ErrExists.Because("there is already a room %s on that node", c.Name)
	}
	return err
}

func (s *Service) decideHosting(tx *store.Tx, subject string, approved bool) error {
	id := attestation.RoomID(subject)
	c, _, err := proposals.Get(tx, id)
	if err := errors.Join(err, proposals.Delete(tx, id)); err != nil {
		return err
	}
	if approved {
		return s.open(tx, c)
	}
	return queue(tx, s, c.Creator, id, noticeFact, notice{Room: id, Name: c.Name, Declined: true})
}

func (s *Service) open(tx *store.Tx, c charter) error {
	if err := checkUnused(tx, c); err != nil {
		return err
	}
	if err := s.o.Rooms.Open(tx, specOf(c.ID)); err != nil {
		return err
	}
	if err := s.state(tx, &c, event{Kind: EventCreated, By: c.Creator, Terms: c.Terms}); err != nil {
		return err
	}
	if err := s.seat(tx, &c, c.Creator, addressOf(c.Creator, ""), profile{}); err != nil {
		return err
	}
	return s.seat(tx, &c, s.self, addressOf(s.self, ""), profile{})
}

// seat adds a member, or invites it if it is someone else's agent.
func (s *Service) seat(tx *store.Tx, c *charter, by attestation.NodeID, who address, p profile) error {
	held, seated := c.seat(who)
	invite := who.isAgent() && who.node() != by
	if seated && (invite || !held.Invited) {
		return nil
	}
	owner, err := s.o.Directory.Member(tx, who.node())
	if err != nil {
		return err
	}
	e := event{Kind: EventAdded, By: by, Member: who, Label: owner.Name, Profile: p}
	if invite {
		e.Kind, e.Profile = EventInvited, profile{}
	} else if !who.isAgent() {
		e.Profile = profile{Participant: owner.Owner}
	}
	arrives := !c.reads(owner.Node) && owner.Node != s.self
	if err := s.state(tx, c, e); err != nil {
		return err
	}
	seq, err := head(tx, c.ID)
	switch {
	case err != nil:
		return err
	case invite:
		return s.invite(tx, invitation{Room: c.ID, Name: c.Name, Agent: who, By: by, Seq: seq})
	case !arrives:
		return nil
	}
	return s.grant(tx, *c, owner, seq)
}

// grant gives a node its place on the room's relay, and tells it so.
func (s *Service) grant(tx *store.Tx, c charter, owner seeddir.Member, seq uint64) error {
	// A node has one seat on the relay, whoever its members are, and never speaks.
	// Actuate only lets them be granted control of a terminal, by its owner.
	grants := []attestation.Grant{attestation.GrantObserve, attestation.GrantActuate}
	return errors.Join(
		s.o.Rooms.Grant(tx, c.ID, room.Seat{Participant: owner.Owner, Node: owner.Node, Name: owner.Name, Grants: grants}),
		queue(tx, s, owner.Node, c.ID, noticeFact, notice{Room: c.ID, Name: c.Name, Head: seq}))
}

// dismiss takes a member out, and its node off the relay if it was the last there.
func (s *Service) dismiss(tx *store.Tx, c *charter, by attestation.NodeID, held seat, reason string) error {
	node := held.Address.node()
	if err := s.state(tx, c, event{Kind: EventRemoved, By: by, Member: held.Address, Reason: reason}); err != nil {
		return err
	}
	gone, err := s.gone(tx, node)
	switch {
	case err != nil:
		return err
	case held.Invited && !gone:
		return s.invite(tx, invitation{Room: c.ID, Name: c.Name, Agent: held.Address, By: by, Withdrawn: true})
	case held.Invited || node == s.self || c.reads(node):
		return nil
	}
	view, err := s.o.Rooms.View(tx, c.ID)
	for participant, member := range view.Members {
		if member.Node == node {
			err = s.o.Rooms.Revoke(tx, c.ID, participant)
		}
	}
	if err != nil || gone {
		return err
	}
	seq, err := head(tx, c.ID)
	return errors.Join(err, departures.Put(tx, seatKey(c.ID, addressOf(node, "")), seq),
		queue(tx, s, node, c.ID, noticeFact, notice{Room: c.ID, Name: c.Name, Head: seq, Out: true}))
}

// noticeReturned takes out the members of a node that will not be in the room.
func (s *Service) noticeReturned(tx *store.Tx, to attestation.NodeID, n notice, cause error) error {
	c, err := s.hosted(tx, n.Room)
	if err != nil || !errors.Is(cause, ErrQuota) && !errors.Is(cause, ErrDeleted) {
		return err
	}
	return s.expel(tx, &c, to, reasonOf(cause))
}

func (s *Service) expel(tx *store.Tx, c *charter, node attestation.NodeID, reason string) error {
	for _, held := range c.Seats {
		if held.Address.node() != node {
			continue
		}
		if err := s.dismiss(tx, c, s.self, held, reason); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) configure(tx *store.Tx, c *charter, by attestation.NodeID, o order) error {
	next := c.Terms
	if o.Hops != nil {
		next.Hops = *o.Hops
	}
	if o.Responder {
		if next.Responder = o.Member; o.Member != "" && (!o.Member.isAgent() || !c.has(o.Member)) {
			return ErrSettings.Because("the default responder must be one of the room's agents")
		}
	}
	if next == c.Terms {
		return nil
	}
	return s.state(tx, c, event{Kind: EventConfigured, By: by, Terms: next})
}

// number puts a member's message in a hosted room's ledger, once.
func (s *Service) number(tx *store.Tx, c charter, sent signed) error {
	m, r := sent.Value, record{Message: sent}
	if _, again, err := posted.Get(tx, m.id()); again || err != nil {
		return err
	}
	if err := s.charge(tx, c.ID, m.From.node(), ofBytes(r.weight())); err != nil {
		return err
	}
	if err := s.enter(tx, &c, r); err != nil {
		return err
	}
	if !slices.ContainsFunc(m.To, func(who address) bool { return c.stops(m, who, To) }) {
		return nil
	}
	return s.state(tx, &c, event{Kind: EventHopLimit, By: s.self, Member: m.Chain.Origin, Terms: c.Terms, About: m.id()})
}
