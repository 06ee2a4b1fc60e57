package mailbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"moot/attestation"
	"moot/internal/store"
	"moot/relay"
	"moot/seeddir"
)

// successions moves rooms from one host to the next.
type successions struct {
	*base
	mailboxes   *Mailboxes
	attachments *Attachments
	ledger      *ledgerWriter
	host        *roomHost
	follower    *Follower
	memberships *memberships
	sender      *Sender
}

// An answer is a node's stance, or why it gave none.
type answer struct {
	stance
	node attestation.NodeID
	err  error
}

// Adopt makes this node the host of a room whose host is lost, starting at the longest copy that a
// member has. It writes at once. Each other owner is asked to follow, unless this node is the standby.
func (s *Admin) Adopt(ctx context.Context, id attestation.RoomID) (Room, error) {
	if err := s.successions.adopt(ctx, id); err != nil {
		return Room{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	s.awaitBacklog(ctx, id)
	if rs, _, err := s.read(id); err == nil {
		_, _ = s.o.Rooms.Activate(ctx, rs.channel()) // as for a new room
	}
	return s.rooms.show(id)
}

func (s *successions) adopt(ctx context.Context, id attestation.RoomID) error {
	rs, err := store.Read(s.o.DB, func(tx *store.Tx) (roomState, error) {
		rs, err := load(tx, id)
		return rs, cmp.Or(err, s.checkAdoptable(tx, rs))
	})
	if err != nil {
		return err
	}
	s.awaitRelay(ctx)
	s.learnOf(ctx, rs.nodes()...)
	answers := s.survey(ctx, rs)
	if err := cmp.Or(ctx.Err(), s.objection(rs, answers)); err != nil {
		return err
	}
	slices.SortFunc(answers, func(a, b answer) int { return cmp.Compare(b.Head, a.Head) })
	for _, a := range answers {
		if a.err == nil {
			_ = s.gather(ctx, id, a) // one that fails keeps what it has, and sends it again
		}
	}
	now, _, err := s.read(id)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if now.Host != rs.Host && now.Host != s.self {
		if _, living := s.probe(ctx, now); living {
			return ErrHostAnswers
		}
	}
	return s.takeOver(ctx, now)
}

// awaitRelay gives a node that has just come up a moment, or everyone would seem to be lost.
func (s *successions) awaitRelay(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	s.o.Relays.Retry()
	_ = s.o.DB.Hub.Until(ctx, func() (bool, error) { return len(s.o.Relays.Conns()) > 0, nil }, relay.Topic) // it may have been the host's
}

func (s *successions) checkAdoptable(tx *store.Tx, rs roomState) error {
	switch {
	case rs.writtenBy(s.self):
		return ErrHostAnswers.Because("this node is the room's host").Then("to move the room, run `moot room transfer %s --to NODE`", rs.Name)
	case rs.Closed && !rs.Orphaned, rs.Waiting, rs.splitFrom(rs.Host):
		return rs.checkOpen()
	case !rs.reads(s.self):
		return ErrNotMember.Because("this node is not in the room %s", rs.Name).Then("have one of its members adopt it")
	}
	return cmp.Or(s.checkStanding(tx, rs), s.checkNameFree(tx, rs.ID, rs.Name))
}

// checkNameFree refuses a room whose name another of this node's has.
func (s *base) checkNameFree(tx *store.Tx, id attestation.RoomID, name roomName) error {
	err := checkUnused(tx, roomState{ID: id, Name: name, Host: s.self})
	if errors.Is(err, ErrExists) {
		return ErrExists.Because("%s already hosts another room called %s", s.namer(tx).node(s.self), name).
			Then("transfer or delete that one, or choose another member")
	}
	return err
}

// learnOf asks the directory if it lacks a node, which may have joined a moment ago.
func (s *base) learnOf(ctx context.Context, nodes ...attestation.NodeID) {
	unknown := func(node attestation.NodeID) bool {
		_, err := store.Read(s.o.DB, func(tx *store.Tx) (seeddir.Member, error) { return s.o.Directory.Member(tx, node) })
		return errors.Is(err, seeddir.ErrUnknown)
	}
	if slices.ContainsFunc(nodes, unknown) {
		s.o.Directory.Refresh(ctx)
	}
}

// survey asks the host and every member, side by side.
func (s *successions) survey(ctx context.Context, rs roomState) (answers []answer) {
	nodes := rs.nodes()
	if !slices.Contains(nodes, rs.Host) {
		nodes = append(nodes, rs.Host)
	}
	for _, node := range nodes {
		if gone, _ := s.readGone(node); !gone && node != s.self { // in doubt, it is asked
			answers = append(answers, answer{node: node})
		}
	}
	var asking sync.WaitGroup
	for i := range answers {
		a := &answers[i]
		asking.Go(func() { a.stance, a.err = s.stanceOf(ctx, a.node, rs, true) })
	}
	asking.Wait()
	return answers
}

// objection refuses to adopt a room that has a host, or that its host deleted.
func (s *successions) objection(rs roomState, answers []answer) error {
	var found error
	err := s.o.DB.Update(func(tx *store.Tx) error {
		names := s.namer(tx)
		for _, a := range answers {
			gone, err := s.isGone(tx, cmp.Or(a.Host, a.node))
			switch living := !gone && (a.Hosting || a.Reaches); {
			case err != nil:
				return err
			case a.node == rs.Host && goesOn(a.stance, a.err), living && a.Host == rs.Host:
				found = ErrHostAnswers.Because("the room's host, %s, still answers", names.node(rs.Host))
				if a.node != rs.Host {
					found = ErrHostAnswers.Because("the room's host, %s, still answers %s", names.node(rs.Host), names.node(a.node))
				}
				return s.examineSoon(tx, claim{Room: rs.ID, Node: rs.Host})
			case a.node == rs.Host && errors.Is(a.err, ErrDeleted), a.Deleted && a.Host == rs.Host:
				found = ErrClosed.Because("%s has deleted the room", names.node(rs.Host))
				return nil
			case living && a.Host != s.self && !slices.Contains(rs.Declined, a.Line.Term):
				found = ErrAdopted.Because("%s hosts the room now", names.node(a.Host))
				return s.examineSoon(tx, claim{Room: rs.ID, Node: a.Host})
			}
		}
		return nil
	})
	return cmp.Or(err, found)
}

// gather takes what a member has past this node's copy, also from the time of a successor that is lost too.
func (s *successions) gather(ctx context.Context, id attestation.RoomID, a answer) error {
	src := source{a.node, pageRoute}
	rs, last, err := s.read(id)
	switch {
	case err != nil || slices.Contains(rs.Declined, a.Line.Term):
		return err
	case a.Line.Term == rs.term().Seal:
		return s.pull(ctx, src, id, a.Head)
	}
	b, err := s.compare(ctx, src, rs, last, a.Head, a.Head)
	ownWord := slices.ContainsFunc(b.theirs, func(t term) bool { return t.Host == a.node && !t.Handed }) // anyone can seal a term of its own
	if err != nil || ownWord || len(b.mine) > 0 || len(b.theirs) == 0 || !b.end.reads(s.self) {
		return err
	}
	return s.takeBranch(ctx, src, b, a.Head)
}

// takeOver seals the record that makes this node the host, if the room is still as it was judged.
func (s *successions) takeOver(ctx context.Context, judged roomState) error {
	s.learnOf(ctx, judged.nodes()...)
	if err := s.o.DB.Update(func(tx *store.Tx) error {
		rs, err := load(tx, judged.ID)
		switch {
		case err != nil || rs.writtenBy(s.self):
			return err
		case rs.Host != judged.Host || rs.term().Seal != judged.term().Seal || rs.Cutting:
			return ErrMoved
		case !rs.reads(s.self):
			return ErrNotMember.Because("this node was taken out of the room %s", rs.Name).Then("have one of its members adopt it")
		}
		earlier := rs.sealer()
		rs.Accepted, rs.Wanted, rs.Closed, rs.Orphaned = 0, 0, false, false
		channel := attestation.RoomID(channelStem(rs.ID, s.self, s.o.Identity.Owner.Participant()) + attestation.Nonce())
		if err := s.host.appendEvent(tx, &rs, event{Kind: EventSucceeded, By: s.self, Channel: channel}); err != nil {
			return err
		}
		err = errors.Join(s.o.Rooms.Open(tx, specOf(channel)), s.reconsider(tx, rs.ID), s.forgetRequest(tx, requestKey(rs.ID, dutyHost)))
		if !rs.reads(earlier) {
			err = errors.Join(err, s.prompt(tx, rs, earlier))
		}
		return errors.Join(err, s.inviteAgain(tx, rs))
	}); err != nil {
		return err
	}
	return s.seat(judged.ID)
}

// inviteAgain repeats the invitations that are open, whose answers would go to the earlier host.
func (s *successions) inviteAgain(tx *store.Tx, rs roomState) error {
	last, err := head(tx, rs.ID)
	for _, held := range rs.Members {
		gone, errGone := s.isGone(tx, held.Address.node())
		if err = errors.Join(err, errGone); held.Invited && !gone && held.Address.node() != s.self {
			inv := rs.invitation(held.Address, s.self)
			inv.Seq, inv.Again = last, true
			err = errors.Join(err, s.host.inviter.invite(tx, inv))
		}
	}
	return err
}

// seat takes out who is gone, and gives each other node its place on a successor's channel and
// the news. It takes a transaction for each, and bears being cut short.
func (s *successions) seat(id attestation.RoomID) error {
	rs, _, err := s.read(id)
	if err != nil || !rs.writtenBy(s.self) {
		return err
	}
	err = s.o.DB.Update(func(tx *store.Tx) error { return s.memberships.reconcileNodes(tx, id) })
	for _, node := range rs.nodes() {
		if err != nil {
			break
		}
		err = s.o.DB.Update(func(tx *store.Tx) error {
			rs, last, err := loadWithHead(tx, id)
			if err != nil || !rs.writtenBy(s.self) || !rs.reads(node) || node == s.self {
				return err
			}
			owner, errMember := s.o.Directory.Member(tx, node)
			view, err := s.o.Rooms.View(tx, rs.channel())
			if _, seated := view.Members[owner.Owner]; seated || cmp.Or(errMember, err) != nil {
				return cmp.Or(errMember, err)
			}
			news := rs.notice(last)
			news.Moved = true
			return errors.Join(s.host.giveSeat(tx, rs, owner), sendAboutMove(tx, s.base, node, id, noticeFact, news))
		})
	}
	return err
}
