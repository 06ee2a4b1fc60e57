package mailbox

import (
	"context"
	"errors"
	"fmt"
	"math"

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

func seatKey(id attestation.RoomID, who address) string { return string(id) + " " + string(who) + " " }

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

// A consent is the owner's word that an agent may get a room's mail. The roster
// is the host's word, and is not enough.
type consent struct {
	Room  attestation.RoomID `json:"room"`
	Agent address            `json:"agent"`
	Since uint64             `json:"since"` // the ledger's head when it was given
	Told  profile            `json:"told"`  // to the host
}

// profileOf describes a local agent that may be in a room.
func (s *Service) profileOf(tx *store.Tx, name string) (profile, error) {
	a, err := s.o.Agents.Get(tx, agent.Name(name))
	switch {
	case err != nil:
		return profile{}, err
	case a.State == agent.Stopped || a.Profile.Name == agent.Chair:
		return profile{}, agent.ErrUnknown.Because("there is no agent %q", name)
	case a.Profile.Classifier:
		return profile{}, agent.ErrClassifier.Because("agent %s is a classifier, and takes no part in rooms", name)
	}
	return profile{a.Participant, a.Profile.Display, a.Profile.Tags, a.State != agent.Running}, nil
}

func (s *Service) serveAgent(_ context.Context, _ attestation.NodeID, q agentQuery) (struct{}, error) {
	return struct{}{}, s.o.DB.View(func(tx *store.Tx) error {
		_, err := s.profileOf(tx, q.Agent.agent())
		return err
	})
}

func (s *Service) invite(tx *store.Tx, inv invitation) error {
	if inv.Agent.node() == s.self {
		return s.consider(tx, s.self, inv)
	}
	// A lane of its own, since a full inbox makes it wait.
	return link.Send(tx, s.o.Link, inv.Agent.node(), invitationFact, inv, link.Post{Key: attestation.Nonce(), Lane: "mail-invitation/" + string(inv.Room)})
}

func (s *Service) receiveInvitation(tx *store.Tx, from attestation.NodeID, inv invitation) error {
	if err := s.checkHost(tx, from, inv.Room); err != nil {
		return err
	}
	if inv.Agent.node() != s.self {
		return ErrRecord.Because("the invitation is for another node")
	}
	return s.consider(tx, from, inv)
}

func (s *Service) consider(tx *store.Tx, host attestation.NodeID, inv invitation) error {
	key := seatKey(inv.Room, inv.Agent)
	if err := errors.Join(s.o.Inbox.Withdraw(tx, KindAgent, key), invitations.Delete(tx, key)); err != nil || inv.Withdrawn {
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

func (s *Service) invitationReturned(tx *store.Tx, _ attestation.NodeID, inv invitation, cause error) error {
	c, err := s.hosted(tx, inv.Room)
	if held, _ := c.seat(inv.Agent); err == nil && held.Invited && !inv.Withdrawn {
		return s.dismiss(tx, &c, s.self, held, reasonOf(cause))
	}
	return err
}

func (s *Service) decideInvitation(tx *store.Tx, key string, approved bool) error {
	inv, _, err := invitations.Get(tx, key)
	if err := errors.Join(err, invitations.Delete(tx, key)); err != nil {
		return err
	}
	host, err := s.o.Directory.Owner(tx, inv.Room.Authority())
	switch {
	case err != nil && !approved:
		return nil // nobody is left to tell
	case err != nil:
		return err
	case !approved:
		return s.submit(tx, host.Node, order{Room: inv.Room, Op: opRemove, Member: inv.Agent})
	}
	p, err := s.profileOf(tx, inv.Agent.agent())
	if err != nil {
		return err
	}
	if err := consents.Put(tx, key, consent{inv.Room, inv.Agent, inv.Seq, p}); err != nil {
		return err
	}
	if host.Node != s.self {
		if err := s.expect(tx, charter{ID: inv.Room, Name: inv.Name, Host: host.Node}, inv.Seq+1); err != nil {
			return err
		}
	}
	return s.submit(tx, host.Node, order{Room: inv.Room, Op: opAccept, Member: inv.Agent, Profile: p})
}

// submit gives a host an order that nobody waits for.
func (s *Service) submit(tx *store.Tx, host attestation.NodeID, o order) error {
	if host == s.self {
		return s.obey(tx, s.self, o)
	}
	return queue(tx, s, host, o.Room, orderFact, o)
}

func (s *Service) orderReturned(tx *store.Tx, _ attestation.NodeID, o order, cause error) error {
	switch o.Op {
	case opCreate:
		return s.giveUpRoom(tx, o.Room, reasonOf(cause))
	case opAccept:
		c, err := load(tx, o.Room)
		if err != nil {
			return err
		}
		c.Wanted = 0
		return errors.Join(charters.Put(tx, c.ID, c), consents.Delete(tx, seatKey(c.ID, o.Member)),
			s.regret(tx, c, "", fmt.Sprintf("Your agent %s could not join the room: %s", o.Member.agent(), reasonOf(cause))))
	}
	return nil
}

// giveUpRoom forgets a room that its host will not open.
func (s *Service) giveUpRoom(tx *store.Tx, id attestation.RoomID, reason string) error {
	c, _, err := charters.Get(tx, id)
	if !c.Waiting {
		return err
	}
	return errors.Join(charters.Delete(tx, id),
		s.regret(tx, c, "", fmt.Sprintf("%s will not host the room %s: %s", s.namer(tx).node(c.Host), c.Name, reason)))
}

// withdraw stops a local member's mail now, whenever the host may hear of it.
func (s *Service) withdraw(tx *store.Tx, c charter, who address) error {
	if err := s.unseat(tx, c.ID, who, math.MaxUint64); err != nil {
		return err
	}
	return s.submit(tx, c.Host, order{Room: c.ID, Op: opRemove, Member: who})
}

// present reports whether a local member is in the room by the host's word and the owner's.
func (s *Service) present(tx *store.Tx, c charter, who address) (bool, error) {
	if !c.has(who) || !who.isAgent() {
		return c.has(who), nil
	}
	given, found, err := consents.Get(tx, seatKey(c.ID, who))
	if !found {
		return false, err
	}
	p, err := s.profileOf(tx, who.agent())
	if errors.Is(err, agent.ErrUnknown) || errors.Is(err, agent.ErrClassifier) {
		return false, nil
	}
	return p.Participant == given.Told.Participant, err
}
