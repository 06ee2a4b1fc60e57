package mailbox

import (
	"cmp"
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
	orderRoute = link.Route[order, orderResult]("mail/command")
	orderFact  = link.Fact[order]("mail/order")
	// proposals holds the rooms that the owner is asked to host.
	proposals = store.NewTable[attestation.RoomID, roomState]("mail-proposal")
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
	opAsk       op = "ask" // Member's node to take on Duty; without a Member, to have no standby
	opAgree     op = "agree"
	opRefuse    op = "refuse"
	opTake      op = "take"    // the next host has all of the room
	opDecline   op = "decline" // to follow this host
	opExclude   op = "exclude" // all members of Member's node
	opYield     op = "yield"   // the sender wrote too, and has given way
)

// An order asks a host to change a room. Each bears a repeat.
type order struct {
	Room      attestation.RoomID `json:"room"`
	Op        op                 `json:"op" enum:"create,add,accept,update,remove,configure,move,ask,agree,refuse,take,decline,exclude,yield"`
	Name      roomName           `json:"name,omitzero"`
	Member    address            `json:"member,omitzero"`
	Profile   profile            `json:"profile,omitzero"` // of the sender's own agent
	Hops      *int               `json:"hops,omitzero" minimum:"0" maximum:"1000"`
	Responder bool               `json:"responder,omitzero"` // Member, or nobody, is to be the responder
	Duty      duty               `json:"duty,omitzero" enum:"host,standby"`
	Lapsed    bool               `json:"lapsed,omitzero"` // the removal was in a tail
	Seen      uint64             `json:"seen,omitzero"`   // the sender's head of the ledger
}

type orderResult struct {
	Epoch uint64 `json:"epoch,omitzero"` // after a move
}

// A roomHost decides what enters the ledgers of the rooms that live on this node.
type roomHost struct {
	*base
	ledger  *ledgerWriter
	inviter *inviter
	proofs  chan Proof
}

// hosted loads a room that lives on this node.
func (s *roomHost) hosted(tx *store.Tx, id attestation.RoomID) (roomState, error) {
	rs, err := load(tx, id)
	switch {
	case errors.Is(err, ErrUnknownRoom):
		err = absence(tx, id, ErrUnknownRoom)
	case err == nil && !rs.writtenBy(s.self):
		err = ErrMoved // so what was sent waits until its sender knows where to
	}
	return rs, err
}

func (s *roomHost) serveOrder(ctx context.Context, from attestation.NodeID, o order) (orderResult, error) {
	if err := s.o.DB.Update(func(tx *store.Tx) error { return s.applyOrder(tx, from, o) }); err != nil || o.Op != opMove {
		return orderResult{}, err
	}
	channel, err := store.Read(s.o.DB, func(tx *store.Tx) (attestation.RoomID, error) { return ChannelOf(tx, o.Room) })
	if err != nil {
		return orderResult{}, err
	}
	endpoint, err := s.o.Rooms.Move(ctx, channel)
	if err != nil {
		if rs, _, _ := s.read(o.Room); rs.Host != "" && !rs.Closed && rs.channel() != channel { // it passed to another host meanwhile
			err = ErrMoved
		}
	}
	return orderResult{endpoint.Epoch}, err
}

// permits says who may give an order.
func (rs roomState) permits(from attestation.NodeID, o order) error {
	own := o.Member.node() == from
	switch {
	case o.Op == opAccept || o.Op == opUpdate:
		if _, listed := rs.membership(o.Member); !own || !listed || !o.Member.isAgent() {
			return ErrNotMember.Because("the agent is neither in the room nor invited to it")
		}
	case rs.managedBy(from), own && o.Op == opRemove:
	case o.Op == opYield && rs.reads(from):
	case own && o.Op == opAdd && rs.has(addressOf(from, "")):
	case !rs.reads(from):
		return ErrUnknownRoom
	default:
		return ErrNotManager
	}
	return nil
}

func (s *roomHost) applyOrder(tx *store.Tx, from attestation.NodeID, o order) error {
	if o.Op == opCreate {
		return s.propose(tx, from, o)
	}
	rs, err := s.hosted(tx, o.Room)
	switch {
	case errors.Is(err, ErrMoved) && (o.Op == opAgree || o.Op == opRefuse || o.Op == opDecline):
		return nil // these were for this node alone
	case err != nil:
		return err
	case o.Op == opAgree, o.Op == opRefuse, o.Op == opTake:
		if err := checkSeen(tx, rs, from, o.Seen); err != nil {
			return err
		}
		return s.hearAnswer(tx, &rs, from, o)
	case o.Op == opDecline:
		return s.removeNode(tx, &rs, from, "its owner does not follow the room to this host")
	case o.Lapsed && rs.reads(from) && rs.permits(from, o) != nil:
		return s.tellLapsed(tx, rs, from, o.Member)
	}
	if err := cmp.Or(rs.permits(from, o), checkSeen(tx, rs, from, o.Seen)); err != nil {
		return err
	}
	held, listed := rs.membership(o.Member)
	switch {
	case o.Op == opAdd, o.Op == opAccept:
		return s.addMember(tx, &rs, from, o.Member, o.Profile)
	case o.Op == opUpdate && !held.Invited && !held.Profile.equal(o.Profile):
		return s.appendEvent(tx, &rs, event{Kind: EventUpdated, By: from, Member: o.Member, Profile: o.Profile})
	case o.Op == opRemove && listed:
		return s.removeMember(tx, &rs, from, held, "")
	case o.Op == opExclude:
		return s.exclude(tx, &rs, from, o.Member.node())
	case o.Op == opConfigure:
		return s.configure(tx, &rs, from, o)
	case o.Op == opAsk:
		return s.ask(tx, &rs, from, o)
	case o.Op == opYield && from != s.self:
		return s.appendEvent(tx, &rs, event{Kind: EventYielded, By: from})
	}
	return nil
}

func (p profile) equal(q profile) bool {
	return p.Participant == q.Participant && p.Display == q.Display && p.Disabled == q.Disabled && slices.Equal(p.Tags, q.Tags)
}

// appendEvent appends an event to a hosted room, at the cost of whoever caused it.
func (s *roomHost) appendEvent(tx *store.Tx, rs *roomState, e event) error {
	e.At = s.o.Now()
	r := record{Event: &e}
	if !slices.Contains([]string{EventRemoved, EventHopLimit, EventRetracted, EventDeclined}, e.Kind) { // no quota keeps anyone, or any text, in a room
		if err := s.charge(tx, rs.ID, e.By, ofBytes(r.weight())); err != nil {
			return err
		}
	}
	return s.appendSealed(tx, rs, r)
}

func (s *roomHost) propose(tx *store.Tx, from attestation.NodeID, o order) error {
	if o.Room.Authority() != s.o.Identity.Owner.Participant() || o.Name == "" || o.Hops == nil {
		return ErrRecord.Because("the room is not for this node to host, or lacks its name or hop limit")
	}
	if _, open, err := roomStates.Get(tx, o.Room); open || err != nil {
		return err
	}
	if err := checkNotDeleted(tx, o.Room); err != nil {
		return err
	}
	rs := roomState{ID: o.Room, Name: o.Name, Host: s.self, Creator: from, Terms: terms{Hops: *o.Hops}}
	if from == s.self {
		return s.open(tx, rs)
	}
	// What the owner approves is what was first asked.
	if _, asked, err := proposals.Get(tx, rs.ID); asked || err != nil {
		return err
	}
	if err := checkUnused(tx, rs); err != nil {
		return err
	}
	return errors.Join(proposals.Put(tx, rs.ID, rs), s.o.Inbox.File(tx, approval.Item{
		Kind: KindHost, Subject: string(rs.ID), Peer: from,
		Summary: fmt.Sprintf("%s asks you to host the room %s: this node would keep its history, and you would be in it", s.namer(tx).node(from), rs.Name),
	}))
}

func checkUnused(tx *store.Tx, rs roomState) error {
	all, err := roomStates.List(tx, "")
	if slices.ContainsFunc(all, func(other roomState) bool {
		return other.Host == rs.Host && other.Name == rs.Name && other.ID != rs.ID && !other.Closed
	}) {
		return ErrExists.Because("there is already a room %s on that node", rs.Name)
	}
	return err
}

func (s *roomHost) decideHosting(tx *store.Tx, subject string, approved bool) error {
	id := attestation.RoomID(subject)
	rs, _, err := proposals.Get(tx, id)
	if err := errors.Join(err, proposals.Delete(tx, id)); err != nil {
		return err
	}
	if approved {
		return s.open(tx, rs)
	}
	return queue(tx, s.o.Link, rs.Creator, id, noticeFact, notice{Room: id, Name: rs.Name, Declined: true})
}

func (s *roomHost) open(tx *store.Tx, rs roomState) error {
	if err := checkUnused(tx, rs); err != nil {
		return err
	}
	if err := s.o.Rooms.Open(tx, specOf(rs.ID)); err != nil {
		return err
	}
	if err := s.appendEvent(tx, &rs, event{Kind: EventCreated, By: rs.Creator, Terms: rs.Terms}); err != nil {
		return err
	}
	if err := s.addMember(tx, &rs, rs.Creator, addressOf(rs.Creator, ""), profile{}); err != nil {
		return err
	}
	return s.addMember(tx, &rs, s.self, addressOf(s.self, ""), profile{})
}

// addMember adds a member, or invites it if it is someone else's agent.
func (s *roomHost) addMember(tx *store.Tx, rs *roomState, by attestation.NodeID, who address, p profile) error {
	held, listed := rs.membership(who)
	invite := who.isAgent() && who.node() != by
	if listed && (invite || !held.Invited) {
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
	arrives := !rs.reads(owner.Node) && owner.Node != s.self
	if err := s.appendEvent(tx, rs, e); err != nil {
		return err
	}
	seq, err := head(tx, rs.ID)
	switch {
	case err != nil:
		return err
	case invite:
		inv := rs.invitation(who, by)
		inv.Seq = seq
		return s.inviter.invite(tx, inv)
	case !arrives:
		return nil
	}
	return s.grant(tx, *rs, owner, seq)
}

// grant gives a node its place on the room's relay, and tells it so.
func (s *roomHost) grant(tx *store.Tx, rs roomState, owner seeddir.Member, seq uint64) error {
	return errors.Join(s.giveSeat(tx, rs, owner), queue(tx, s.o.Link, owner.Node, rs.ID, noticeFact, rs.notice(seq)))
}

func (s *roomHost) giveSeat(tx *store.Tx, rs roomState, owner seeddir.Member) error {
	// A node has one seat on the relay, whoever its members are, and never speaks.
	// Actuate only lets them be granted control of a terminal, by its owner.
	grants := []attestation.Grant{attestation.GrantObserve, attestation.GrantActuate}
	return s.o.Rooms.Grant(tx, rs.channel(), room.Occupant{Participant: owner.Owner, Node: owner.Node, Name: owner.Name, Grants: grants})
}

// removeMember takes a member out, and its node off the relay if it was the last there.
func (s *roomHost) removeMember(tx *store.Tx, rs *roomState, by attestation.NodeID, held membership, reason string) error {
	node := held.Address.node()
	if err := s.appendEvent(tx, rs, event{Kind: EventRemoved, By: by, Member: held.Address, Reason: reason}); err != nil {
		return err
	}
	gone, err := s.isGone(tx, node)
	switch {
	case err != nil:
		return err
	case held.Invited && !gone:
		return s.inviter.invite(tx, rs.withdrawal(held.Address, by))
	case held.Invited || node == s.self || rs.reads(node):
		return nil
	}
	view, err := s.o.Rooms.View(tx, rs.channel())
	for participant, member := range view.Members {
		if member.Node == node {
			err = s.o.Rooms.Revoke(tx, rs.channel(), participant)
		}
	}
	seq, errHead := head(tx, rs.ID)
	if err := errors.Join(err, errHead, s.endRequestsTo(tx, rs, node, cmp.Or(reason, "it is no longer in the room"))); err != nil || gone {
		return err
	}
	return queue(tx, s.o.Link, node, rs.ID, noticeFact, notice{Room: rs.ID, Name: rs.Name, Head: seq, Out: true})
}

// noticeReturned takes out the members of a node that will not be in the room.
func (s *roomHost) noticeReturned(tx *store.Tx, to attestation.NodeID, n notice, cause error) error {
	rs, _, err := roomStates.Get(tx, n.Room)
	switch {
	case !rs.writtenBy(s.self):
	case errors.Is(cause, ErrQuota), errors.Is(cause, ErrDeleted):
		return s.removeNode(tx, &rs, to, reasonOf(cause))
	case errors.Is(cause, link.ErrExpired) && n.Moved && n.Head > 0 && rs.reads(to): // it has no other way to find the room again
		return sendAboutMove(tx, s.base, to, rs.ID, noticeFact, n)
	}
	return err
}

func (s *roomHost) removeNode(tx *store.Tx, rs *roomState, node attestation.NodeID, reason string) error {
	for _, held := range rs.Members {
		if held.Address.node() != node {
			continue
		}
		if err := s.removeMember(tx, rs, s.self, held, reason); err != nil {
			return err
		}
	}
	return nil
}

func (s *roomHost) configure(tx *store.Tx, rs *roomState, by attestation.NodeID, o order) error {
	next := rs.Terms
	if o.Hops != nil {
		next.Hops = *o.Hops
	}
	if o.Responder {
		if next.Responder = o.Member; o.Member != "" && (!o.Member.isAgent() || !rs.has(o.Member)) {
			return ErrSettings.Because("the default responder must be one of the room's agents")
		}
	}
	if next == rs.Terms {
		return nil
	}
	return s.appendEvent(tx, rs, event{Kind: EventConfigured, By: by, Terms: next})
}

// appendMessage puts a member's message in a hosted room's ledger, once.
func (s *roomHost) appendMessage(tx *store.Tx, rs roomState, sent signed) error {
	m, r := sent.Value, record{Message: sent, Bound: true}
	if _, again, err := posted.Get(tx, m.id()); again || err != nil {
		return err
	}
	if blank, retracted, err := unheard.Get(tx, blankKey(sent)); err != nil {
		return err
	} else if retracted { // its sender may have been restored from before that, and would keep it queued
		return s.sendBlank(tx, []attestation.NodeID{m.From.node()}, blank)
	}
	if err := s.charge(tx, rs.ID, m.From.node(), ofBytes(r.weight())); err != nil {
		return err
	}
	if err := s.appendSealed(tx, &rs, r); err != nil {
		return err
	}
	if !slices.ContainsFunc(m.To, func(who address) bool { return rs.stops(m, who, To) }) {
		return nil
	}
	return s.appendEvent(tx, &rs, event{Kind: EventHopLimit, By: s.self, Member: m.Chain.Origin, Terms: rs.Terms, About: m.id()})
}

func (s *roomHost) invitationReturned(tx *store.Tx, _ attestation.NodeID, inv invitation, cause error) error {
	rs, _, err := roomStates.Get(tx, inv.Room)
	if held, _ := rs.membership(inv.Agent); rs.writtenBy(s.self) && held.Invited && !inv.Withdrawn {
		return s.removeMember(tx, &rs, s.self, held, reasonOf(cause))
	}
	return err
}

// appendSealed seals a record and appends it to a hosted room's ledger.
func (s *roomHost) appendSealed(tx *store.Tx, rs *roomState, r record) (err error) {
	if r.Era, _, err = eras.Get(tx, thisEra); err != nil {
		return err
	}
	message, err := sealed(tx, *rs, r)
	if err != nil {
		return err
	}
	r.Seal = s.o.Identity.Node.SignBytes(message)
	_, err = s.ledger.extend(tx, rs, r)
	return err
}
