package mailbox

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
)

func memberKey(id attestation.RoomID, who address) string {
	return string(id) + " " + string(who) + " "
}

// A consent is the owner's word that an agent may get a room's mail. The roster
// is the host's word, and is not enough.
type consent struct {
	Room  attestation.RoomID `json:"room"`
	Agent address            `json:"agent"`
	Since uint64             `json:"since"` // the ledger's head when it was given, and then the record that let the agent in
	Told  profile            `json:"told"`  // to the host
}

// profileOf describes a local agent that may be in a room.
func (s *base) profileOf(tx *store.Tx, name string) (profile, error) {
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

// memberships keeps the rosters in line with the owner's consent, this node's
// agents and the federation's members.
type memberships struct {
	*base
	mailboxes *Mailboxes
	ledger    *ledgerWriter
	inviter   *inviter
	host      *roomHost
	follower  *Follower
}

func (s *memberships) decideInvitation(tx *store.Tx, key string, approved bool) error {
	inv, _, err := invitations.Get(tx, key)
	if err := errors.Join(err, invitations.Delete(tx, key)); err != nil {
		return err
	}
	rs, _, errRoom := roomStates.Get(tx, inv.Room)
	last, errHead := head(tx, inv.Room)
	host, err := s.hostOf(tx, inv)
	// A node that is in the room knows best who hosts it by now.
	moved := (rs.reads(s.self) || rs.Host == s.self) && (rs.Host != host || rs.Orphaned)
	if moved {
		host, inv.Seq, err = rs.Host, min(inv.Seq, last), nil
	}
	switch {
	case cmp.Or(errRoom, errHead) != nil:
		return cmp.Or(errRoom, errHead)
	case err != nil && !approved:
		return nil // nobody is left to tell
	case err != nil:
		return err
	case !approved:
		return s.submit(tx, host, order{Room: inv.Room, Op: opRemove, Member: inv.Agent})
	}
	p, err := s.profileOf(tx, inv.Agent.agent())
	if err != nil {
		return err
	}
	if err := consents.Put(tx, key, consent{inv.Room, inv.Agent, inv.Seq, p}); err != nil {
		return err
	}
	if host != s.self && (rs.Host == "" || rs.Host == host) && !moved {
		if err := s.follower.expect(tx, inv.Line.newCopy(inv.Room, inv.Name, host), inv.Seq+1); err != nil {
			return err
		}
	}
	return s.submit(tx, host, order{Room: inv.Room, Op: opAccept, Member: inv.Agent, Profile: p})
}

// hostOf returns who sent an invitation, if that is still a member.
func (s *memberships) hostOf(tx *store.Tx, inv invitation) (attestation.NodeID, error) {
	if inv.Host == "" { // stored before rooms could move
		first, err := s.o.Directory.Owner(tx, inv.Room.Authority())
		return first.Node, err
	}
	_, err := s.o.Directory.Member(tx, inv.Host)
	return inv.Host, err
}

// submit gives a host an order that nobody waits for.
func (s *memberships) submit(tx *store.Tx, host attestation.NodeID, o order) error {
	rs, _, err := roomStates.Get(tx, o.Room)
	if err == nil && rs.Host == host {
		if held, err := editBacklog(tx, o.Room, func(bl *backlog) { bl.Orders = append(bl.Orders, o) }); held || err != nil {
			return err
		}
	}
	switch {
	case err != nil:
		return err
	case host == s.self:
		return s.host.applyOrder(tx, s.self, o)
	}
	if o.Seen, err = head(tx, o.Room); err != nil {
		return err
	}
	return queue(tx, s.o.Link, host, o.Room, orderFact, o)
}

func (s *memberships) orderReturned(tx *store.Tx, to attestation.NodeID, o order, cause error) error {
	switch o.Op {
	case opCreate:
		return s.follower.giveUpRoom(tx, o.Room, reasonOf(cause))
	case opAgree: // as when the room is full
		return errors.Join(s.forgetRequest(tx, requestKey(o.Room, o.Duty)), sendAboutMove(tx, s.base, to, o.Room, orderFact, order{Room: o.Room, Op: opRefuse, Duty: o.Duty}))
	case opAccept:
		rs, err := load(tx, o.Room)
		if err != nil {
			return err
		}
		rs.Wanted = 0
		return errors.Join(roomStates.Put(tx, rs.ID, rs), consents.Delete(tx, memberKey(rs.ID, o.Member)),
			s.mailboxes.informFailure(tx, rs, "", fmt.Sprintf("Your agent %s could not join the room: %s", o.Member.agent(), reasonOf(cause))))
	}
	return nil
}

// withdraw stops a local member's mail now, whenever the host may hear of it.
func (s *memberships) withdraw(tx *store.Tx, rs roomState, who address) error {
	if err := s.mailboxes.stopMail(tx, rs.ID, who, latest); err != nil {
		return err
	}
	return s.submit(tx, rs.Host, order{Room: rs.ID, Op: opRemove, Member: who})
}

// latest stands for the end of a ledger.
const latest = math.MaxUint64

// present reports whether a local member is in the room by the host's word and the
// owner's, and was so at the given record. Before that its name may have been another's.
func (s *base) present(tx *store.Tx, rs roomState, who address, at uint64) (bool, error) {
	if !rs.has(who) || !who.isAgent() {
		return rs.has(who), nil
	}
	given, found, err := consents.Get(tx, memberKey(rs.ID, who))
	if !found || at < given.Since {
		return false, err
	}
	p, err := s.profileOf(tx, who.agent())
	if errors.Is(err, agent.ErrUnknown) || errors.Is(err, agent.ErrClassifier) {
		return false, nil
	}
	held, _ := rs.membership(who)
	return p.Participant == given.Told.Participant && p.Participant == held.Profile.Participant, err
}

// announceLeaving tells the others that this node is done with a room.
func (s *memberships) announceLeaving(tx *store.Tx, rs roomState) (err error) {
	switch {
	case rs.Closed, rs.Host == s.self && !rs.writtenBy(s.self):
		return nil
	case rs.Host == s.self:
		err = errors.Join(s.host.sendRequest(tx, rs, dutyHost, true), s.host.sendRequest(tx, rs, dutyStandby, true))
		told := map[attestation.NodeID]bool{s.self: true}
		for _, held := range rs.Members {
			if node := held.Address.node(); held.Invited {
				err = errors.Join(err, s.inviter.invite(tx, rs.withdrawal(held.Address, s.self)))
			} else if !told[node] {
				told[node] = true
				err = errors.Join(err, queue(tx, s.o.Link, node, rs.ID, noticeFact, notice{Room: rs.ID, Name: rs.Name, Closed: true}))
			}
		}
		return err
	}
	// Not by the roster, which may be behind the host's.
	given, err := consents.List(tx, string(rs.ID)+" ")
	for _, g := range given {
		err = errors.Join(err, s.withdraw(tx, rs, g.Agent))
	}
	asked, errAsked := invitations.List(tx, string(rs.ID)+" ")
	for _, inv := range asked {
		err = errors.Join(err, s.inviter.forget(tx, memberKey(rs.ID, inv.Agent)), s.withdraw(tx, rs, inv.Agent))
	}
	return errors.Join(err, errAsked, s.withdraw(tx, rs, addressOf(s.self, "")))
}
