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
	"moot/node/agent"
	"moot/node/permit/approval"
	"moot/node/room"
)

// KindAgent is the inbox's kind for an invitation to one of the owner's agents.
const KindAgent approval.Kind = "room-agent"

var (
	invitationFact = link.Fact[invitation]("mail/invitation")
	// agentRoute refuses a name that is no agent's, so that a typing error shows at once.
	agentRoute = link.Route[agentQuery, struct{}]("mail/agent")

	invitations = store.NewTable[string, invitation]("mail-invitation")
	consents    = store.NewTable[string, consent]("mail-consent")
)

type agentQuery struct {
	Agent address `json:"agent"`
}

// An invitation is all that a node learns of a room before its owner approves.
type invitation struct {
	Room      attestation.RoomID `json:"room"`
	Name      roomName           `json:"name"`
	Agent     address            `json:"agent"`
	By        attestation.NodeID `json:"by"`
	Seq       uint64             `json:"seq"`
	Withdrawn bool               `json:"withdrawn,omitzero"`
	Line      lineage            `json:"line,omitzero"`
	Again     bool               `json:"again,omitzero"` // from a successor
	Host      attestation.NodeID `json:"host,omitzero"`  // who sent it, as its receiver notes
}

func (rs roomState) invitation(who address, by attestation.NodeID) invitation {
	return invitation{Room: rs.ID, Name: rs.Name, Agent: who, By: by, Line: rs.lineage()}
}

func (rs roomState) withdrawal(who address, by attestation.NodeID) invitation {
	inv := rs.invitation(who, by)
	inv.Withdrawn = true
	return inv
}

// invitationLane is apart from the room's, since a full inbox makes it wait.
func invitationLane(id attestation.RoomID) string { return "mail-invitation/" + string(id) }

// An inviter takes an invitation to the inbox of the agent's owner.
type inviter struct{ *base }

func (s *inviter) serveAgent(_ context.Context, _ attestation.NodeID, q agentQuery) (struct{}, error) {
	return struct{}{}, s.o.DB.View(func(tx *store.Tx) error {
		_, err := s.profileOf(tx, q.Agent.agent())
		return err
	})
}

func (s *inviter) invite(tx *store.Tx, inv invitation) error {
	if inv.Agent.node() == s.self {
		return s.askOwner(tx, s.self, inv)
	}
	return link.Send(tx, s.o.Link, inv.Agent.node(), invitationFact, inv, link.Post{Key: attestation.Nonce(), Lane: invitationLane(inv.Room)})
}

func (s *inviter) receiveInvitation(tx *store.Tx, from attestation.NodeID, inv invitation) error {
	key := memberKey(inv.Room, inv.Agent)
	held, _, errHeld := invitations.Get(tx, key)
	_, allowed, errConsent := consents.Get(tx, key)
	rs, _, errRoom := roomStates.Get(tx, inv.Room)
	switch err := cmp.Or(errHeld, errConsent, errRoom); {
	case err != nil:
		return err
	case inv.Agent.node() != s.self:
		return ErrRecord.Because("the invitation is for another node")
	case inv.Withdrawn && held.Host == from:
		return s.forget(tx, key)
	case inv.Again && allowed && rs.reads(s.self):
		return nil // the backlog has the answer
	}
	if current, err := s.checkInviter(tx, from, inv.Room, inv.Line); !current {
		return err
	}
	return s.askOwner(tx, from, inv)
}

// checkInviter reports whether a node may ask the owner something as a room's host. The word
// of an earlier host is passed over, and that of a later one waits until this node follows it.
func (s *base) checkInviter(tx *store.Tx, from attestation.NodeID, id attestation.RoomID, l lineage) (current bool, _ error) {
	rs, known, err := roomStates.Get(tx, id)
	switch {
	case err != nil || from == s.self:
		return false, cmp.Or(err, error(room.ErrNotAuthority))
	case known && rs.Host == from:
		return true, nil
	case !rs.reads(s.self) && rs.Host != s.self:
		err := s.checkLineage(tx, from, id, l)
		return err == nil, err
	case slices.Contains(rs.Declined, l.Term):
		return false, ErrClosed.Because("its owner declined to follow the room to this host")
	case l.Start < rs.term().Seq && slices.Contains(rs.hosts(), from):
		return false, nil
	}
	return false, ErrMoved
}

func (s *inviter) forget(tx *store.Tx, key string) error {
	return errors.Join(s.o.Inbox.Withdraw(tx, KindAgent, key), invitations.Delete(tx, key))
}

func (s *inviter) askOwner(tx *store.Tx, host attestation.NodeID, inv invitation) error {
	key := memberKey(inv.Room, inv.Agent)
	if err := s.forget(tx, key); err != nil || inv.Withdrawn {
		return err
	}
	if _, err := s.profileOf(tx, inv.Agent.agent()); err != nil {
		return err
	}
	if err := checkNotDeleted(tx, inv.Room); err != nil {
		return err
	}
	invited, err := s.o.Agents.Get(tx, agent.Name(inv.Agent.agent()))
	if err != nil {
		return err
	}
	var risk string
	if invited.Profile.Independent() {
		risk = "; " + agent.IndependentRisk
	}
	names := s.namer(tx)
	inv.Host = host
	return errors.Join(invitations.Put(tx, key, inv), s.o.Inbox.File(tx, approval.Item{
		Kind: KindAgent, Subject: key, Peer: host,
		Summary: fmt.Sprintf("%s invites your agent %s to the room %s/%s: it would answer the room's members, within its budget%s",
			names.node(inv.By), inv.Agent.agent(), names.node(host), inv.Name, risk),
	}))
}
