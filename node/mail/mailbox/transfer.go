package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/permit/approval"
	"moot/relay"
)

// The inbox's kinds for a request to take a room over, and to be its standby.
const (
	KindTransfer approval.Kind = "room-transfer"
	KindStandby  approval.Kind = "room-standby"
)

// A duty is what a node can be asked to take on.
type duty string

const (
	dutyHost    duty = "host"
	dutyStandby duty = "standby"
)

func (d duty) kind() approval.Kind {
	if d == dutyHost {
		return KindTransfer
	}
	return KindStandby
}

// A nomination is a request as the ledger has it, until it is answered.
type nomination struct {
	Node attestation.NodeID `json:"node"`
	By   attestation.NodeID `json:"by"`
}

// A request is all that a node learns of a room before its owner agrees to a duty.
type request struct {
	Room      attestation.RoomID `json:"room"`
	Name      roomName           `json:"name"`
	Line      lineage            `json:"line"`
	Duty      duty               `json:"duty" enum:"host,standby"`
	By        attestation.NodeID `json:"by"`
	Seq       uint64             `json:"seq"`
	Withdrawn bool               `json:"withdrawn,omitzero"`
}

// A heldRequest waits for the owner, and then for the room.
type heldRequest struct {
	Request  request            `json:"request"`
	Host     attestation.NodeID `json:"host"`
	Approved bool               `json:"approved,omitzero"`
}

var (
	requestFact = link.Fact[request]("mail/request")
	requests    = store.NewTable[string, heldRequest]("mail-request")
)

func requestKey(id attestation.RoomID, d duty) string { return string(id) + " " + string(d) }

// Transfer asks a member's node to host the room from now on. Naming the host takes that back.
func (s *Admin) Transfer(ctx context.Context, id attestation.RoomID, to string) (Room, error) {
	return s.nominate(ctx, id, dutyHost, &to)
}

// SetStandby asks a member's node to be the room's standby.
func (s *Admin) SetStandby(ctx context.Context, id attestation.RoomID, name string) (Room, error) {
	return s.nominate(ctx, id, dutyStandby, &name)
}

// ClearStandby leaves a room without a standby, and takes back a request to be that.
func (s *Admin) ClearStandby(ctx context.Context, id attestation.RoomID) (Room, error) {
	return s.nominate(ctx, id, dutyStandby, nil)
}

func (s *Admin) nominate(ctx context.Context, id attestation.RoomID, d duty, name *string) (Room, error) {
	rs, _, err := s.ready(ctx, id)
	if err != nil {
		return Room{}, err
	}
	if err := s.checkNoTeam(id); errors.Is(err, ErrTeamRoom) {
		return Room{}, ErrTeamRoom.Then("keep it on this node, and save it with `moot backup`")
	} else if err != nil {
		return Room{}, err
	}
	o := order{Op: opAsk, Duty: d}
	if name != nil {
		member, err := s.o.Directory.Find(ctx, *name)
		if err != nil {
			return Room{}, err
		}
		o.Member = addressOf(member.Node, "")
	}
	if err := rs.permits(s.self, o); err != nil {
		return Room{}, err
	}
	r, err := s.command(ctx, rs, o)
	if link.Unanswered(err) {
		err = refusal.From(refusal.Link, err).Then("try again when the room's host is up; if it is lost, run `moot room adopt %s`", rs.Name)
	}
	return r, err
}

// ask enters a request, in place of one that is open.
func (s *roomHost) ask(tx *store.Tx, rs *roomState, by attestation.NodeID, o order) error {
	node, open := o.Member.node(), rs.Asked[o.Duty].Node
	switch {
	case o.Duty == "" || o.Member.isAgent():
		return ErrRecord.Because("the request names no duty, or no node")
	case node == s.self && (o.Duty == dutyStandby || open == ""):
		return ErrIsHost.Because("%s is the room's host", s.namer(tx).node(node))
	case node == open && node != "":
		return nil
	case open != "":
		if err := s.endRequest(tx, rs, by, o.Duty, "the request was withdrawn"); err != nil {
			return err
		}
	}
	switch {
	case o.Duty == dutyStandby && node == "" && rs.Standby != "":
		return s.appendEvent(tx, rs, event{Kind: EventStandby, By: by})
	case node == "", node == s.self, o.Duty == dutyStandby && node == rs.Standby:
		return nil
	}
	member, err := s.o.Directory.Member(tx, node)
	if err != nil {
		return err
	}
	if err := s.appendEvent(tx, rs, event{Kind: EventAsked, By: by, Member: o.Member, Label: member.Name, Duty: o.Duty}); err != nil {
		return err
	}
	return s.sendRequest(tx, *rs, o.Duty, false)
}

func (s *roomHost) sendRequest(tx *store.Tx, rs roomState, d duty, withdrawn bool) error {
	n := rs.Asked[d]
	if n.Node == "" {
		return nil
	}
	seq, errHead := head(tx, rs.ID)
	if gone, err := s.isGone(tx, n.Node); gone || cmp.Or(errHead, err) != nil {
		return cmp.Or(errHead, err)
	}
	r := request{rs.ID, rs.Name, rs.lineage(), d, n.By, seq, withdrawn}
	return link.Send(tx, s.o.Link, n.Node, requestFact, r, link.Post{Key: attestation.Nonce(), Lane: invitationLane(rs.ID)})
}

// endRequest enters that nothing comes of a request.
func (s *roomHost) endRequest(tx *store.Tx, rs *roomState, by attestation.NodeID, d duty, reason string) error {
	return errors.Join(s.sendRequest(tx, *rs, d, true),
		s.appendEvent(tx, rs, event{Kind: EventDeclined, By: by, Member: addressOf(rs.Asked[d].Node, ""), Duty: d, Reason: reason}))
}

// endRequestsTo ends those that a node can no longer answer.
func (s *roomHost) endRequestsTo(tx *store.Tx, rs *roomState, node attestation.NodeID, reason string) (err error) {
	for _, d := range []duty{dutyHost, dutyStandby} {
		if err == nil && rs.Asked[d].Node == node {
			err = s.endRequest(tx, rs, node, d, reason)
		}
	}
	return err
}

func (s *roomHost) requestReturned(tx *store.Tx, to attestation.NodeID, r request, cause error) error {
	rs, _, err := roomStates.Get(tx, r.Room)
	if !rs.writtenBy(s.self) || rs.Asked[r.Duty].Node != to || r.Withdrawn {
		return err
	}
	return s.endRequest(tx, &rs, to, r.Duty, reasonOf(cause))
}

// hearAnswer takes the word of a node that was asked.
func (s *roomHost) hearAnswer(tx *store.Tx, rs *roomState, from attestation.NodeID, o order) error {
	by, person := rs.Asked[o.Duty].By, addressOf(from, "")
	switch {
	case rs.Asked[o.Duty].Node != from && o.Op == opTake:
		return ErrNotAsked
	case rs.Asked[o.Duty].Node != from:
		return nil // it has been withdrawn meanwhile
	case o.Op == opRefuse:
		return s.endRequest(tx, rs, from, o.Duty, "its owner declined")
	}
	if err := s.addMember(tx, rs, by, person, profile{}); err != nil {
		return err
	}
	switch {
	case o.Duty == dutyStandby:
		return s.appendEvent(tx, rs, event{Kind: EventStandby, By: from, Member: person})
	case o.Op != opTake:
		return nil
	}
	if err := cmp.Or(s.sendRequest(tx, *rs, dutyStandby, true), s.appendEvent(tx, rs, event{Kind: EventHanded, By: s.self, Member: person})); err != nil {
		return err
	}
	return s.prompt(tx, *rs, rs.nodes()...) // the channel has ended
}

func (s *successions) receiveRequest(tx *store.Tx, from attestation.NodeID, r request) error {
	key := requestKey(r.Room, r.Duty)
	held, _, err := requests.Get(tx, key)
	if r.Withdrawn && held.Host == from {
		return s.forgetRequest(tx, key)
	} else if r.Withdrawn || err != nil {
		return err
	}
	if current, err := s.checkInviter(tx, from, r.Room, r.Line); !current {
		return err
	}
	if held.Approved && held.Host == from && held.Request.By == r.By { // asked again, after this node was restored
		return sendAboutMove(tx, s.base, from, r.Room, orderFact, order{Room: r.Room, Op: opAgree, Duty: r.Duty})
	}
	if err := cmp.Or(checkNotDeleted(tx, r.Room), s.checkNameFree(tx, r.Room, r.Name), s.forgetRequest(tx, key)); err != nil {
		return err
	}
	names := s.namer(tx)
	words := "%s asks you to take over the room %s/%s: this node would host it from now on, and you would be in it"
	if r.Duty == dutyStandby {
		words = "%s asks you to be the standby of the room %s/%s: you would be in it, this node would keep its attachments, and everyone would follow it if you ran `moot room adopt`"
	}
	return errors.Join(requests.Put(tx, key, heldRequest{Request: r, Host: from}), s.o.Inbox.File(tx, approval.Item{
		Kind: r.Duty.kind(), Subject: key, Peer: from, Summary: fmt.Sprintf(words, names.node(r.By), names.node(from), r.Name),
	}))
}

func (s *base) forgetRequest(tx *store.Tx, key string) error {
	held, found, err := requests.Get(tx, key)
	if !found {
		return err
	}
	return errors.Join(s.o.Inbox.Withdraw(tx, held.Request.Duty.kind(), key), requests.Delete(tx, key))
}

func (s *successions) decideRequest(tx *store.Tx, key string, approved bool) error {
	held, found, err := requests.Get(tx, key)
	if !found {
		return err
	}
	r, o := held.Request, order{Room: held.Request.Room, Op: opRefuse, Duty: held.Request.Duty}
	if approved {
		if o.Op, err = opAgree, s.checkNameFree(tx, r.Room, r.Name); err != nil {
			return err
		}
	}
	if held.Approved = approved; approved && r.Duty == dutyHost {
		err = requests.Put(tx, key, held)
	} else {
		err = requests.Delete(tx, key)
	}
	return errors.Join(err, sendAboutMove(tx, s.base, held.Host, r.Room, orderFact, o))
}

// attendRequest drops a request that has lapsed, and takes over a room that the owner has agreed to host.
func (s *successions) attendRequest(ctx context.Context, held heldRequest) {
	wake.Retry{
		What: "take over room " + string(held.Request.Room), Hub: s.o.DB.Hub, First: firstPause, Limit: longestPause,
		Topics: []wake.Topic{roomStates.Row(held.Request.Room), link.Topic, relay.Topic}, Pace: rate.NewLimiter(4, 16),
	}.Keep(ctx, func() error { return s.takeUp(ctx, held) })
}

func (s *successions) takeUp(ctx context.Context, held heldRequest) error {
	r := held.Request
	forget := func() error {
		return s.o.DB.Update(func(tx *store.Tx) error {
			if now, _, err := requests.Get(tx, requestKey(r.Room, r.Duty)); err != nil || now != held {
				return err
			}
			return s.forgetRequest(tx, requestKey(r.Room, r.Duty))
		})
	}
	rs, last, err := s.read(r.Room)
	switch {
	case errors.Is(err, ErrUnknownRoom), err == nil && !rs.reads(s.self):
		return nil // the host adds it once it has agreed
	case err != nil:
		return err
	case held.Approved && rs.Host == s.self && rs.vacant() && rs.Accepted == 0:
		return s.takeOver(ctx, rs)
	case rs.Closed, rs.Accepted == 0 && last >= r.Seq && rs.Asked[r.Duty].Node != s.self:
		return forget()
	case !held.Approved:
		return nil
	}
	// The host stops only for a node that has all of the room, with the attachments that are to be had.
	if err := s.follower.catchUp(ctx, rs.ID); err != nil {
		return err
	}
	if rs, last, err = s.read(r.Room); err != nil || rs.Asked[dutyHost].Node != s.self {
		return err
	}
	if err := s.attachments.obtainAll(ctx, rs.ID); err != nil {
		return err
	}
	if _, err := link.Call(ctx, s.o.Link, rs.Host, orderRoute, order{Room: rs.ID, Op: opTake, Duty: dutyHost, Seen: last}); err != nil {
		return err
	}
	return s.follower.catchUp(ctx, rs.ID)
}

// describeMove adds to a room who is asked, and who has yet to follow.
func (s *Rooms) describeMove(names namer, rs roomState, r *Room) (asked bool, _ error) {
	name := func(node attestation.NodeID) string {
		if node == "" || rs.Closed && !rs.Orphaned {
			return ""
		}
		return names.node(node)
	}
	r.Standby, r.StandbyAsked, r.MovingTo = name(rs.Standby), name(rs.Asked[dutyStandby].Node), name(rs.Asked[dutyHost].Node)
	r.Adoptable = !rs.writtenBy(s.self) && rs.reads(s.self) && !rs.splitFrom(rs.Host)
	if rs.Closed { // no host is there to act on them
		r.StandbyAsked, r.MovingTo = "", ""
	}
	open, err := claims.List(names.tx, string(rs.ID)+" ")
	if i := slices.IndexFunc(open, func(c claim) bool { return c.Asked }); i >= 0 {
		r.MovingTo, asked = name(open[i].Node), !open[i].Approved
	}
	if err != nil || len(rs.Line) == 0 || !rs.writtenBy(s.self) {
		return asked, err
	}
	following, err := pledgesFor(names.tx, rs)
	for _, node := range rs.nodes() {
		if node != s.self && !pledgedBy(following, node) {
			r.YetToFollow = append(r.YetToFollow, name(node))
		}
	}
	return asked, err
}
