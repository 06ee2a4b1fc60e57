package mailbox

import (
	"context"
	"errors"
	"fmt"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/agent"
	"moot/node/permit/approval"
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
}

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
	// A lane of its own, since a full inbox makes it wait.
	return link.Send(tx, s.o.Link, inv.Agent.node(), invitationFact, inv, link.Post{Key: attestation.Nonce(), Lane: "mail-invitation/" + string(inv.Room)})
}

func (s *inviter) receiveInvitation(tx *store.Tx, from attestation.NodeID, inv invitation) error {
	if err := s.checkHost(tx, from, inv.Room); err != nil {
		return err
	}
	if inv.Agent.node() != s.self {
		return ErrRecord.Because("the invitation is for another node")
	}
	return s.askOwner(tx, from, inv)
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
	return errors.Join(invitations.Put(tx, key, inv), s.o.Inbox.File(tx, approval.Item{
		Kind: KindAgent, Subject: key, Peer: host,
		Summary: fmt.Sprintf("%s invites your agent %s to the room %s/%s: it would answer the room's members, within its budget%s",
			names.node(inv.By), inv.Agent.agent(), names.node(host), inv.Name, risk),
	}))
}
