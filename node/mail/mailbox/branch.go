package mailbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
)

// A source is a node that has a copy of a room, and the way to its pages.
type source struct {
	node  attestation.NodeID
	route link.Route[pageRequest, page]
}

func (s *base) pageFrom(ctx context.Context, src source, req pageRequest) (page, error) {
	p, err := link.Call(ctx, s.o.Link, src.node, src.route, req)
	if err == nil && (p.After != req.After || len(p.Records) == 0) {
		err = ErrRecord.Because("the member sent another page than was asked for")
	}
	return p, err
}

// pull stores what a source has past this node's copy. The seals vouch for it, whoever the source is.
func (s *successions) pull(ctx context.Context, src source, id attestation.RoomID, until uint64) error {
	_, last, err := s.read(id)
	for err == nil && last < until {
		var p page
		if p, err = s.pageFrom(ctx, src, pageRequest{Room: id, After: last}); err != nil {
			return err
		}
		p.fellow = true
		if last, err = s.follower.storePage(id, p); err == nil && last <= p.After {
			return ErrMoved
		}
	}
	return err
}

// A branch is another node's copy of a ledger, verified from where it parts from this node's.
type branch struct {
	against string // the term of the copy that it was compared with
	last    uint64 // and that copy's head
	fork    uint64 // the last record that both have
	until   uint64 // how far it was verified
	at, end roomState

	mine, theirs []term // past the fork
	adds         bool   // it takes a member of this node in
}

// compare verifies a source's copy up to a record, and stores nothing of it. So nothing
// is set aside for a history that is forged.
func (s *successions) compare(ctx context.Context, src source, rs roomState, last, theirHead, until uint64) (b branch, err error) {
	b = branch{against: rs.term().Seal, last: last}
	if b.fork, err = s.findFork(ctx, src, rs.ID, min(last, theirHead)); err != nil {
		return b, err
	}
	if b.fork == 0 && last > 0 {
		return b, ErrRecord.Because("the two copies have no record in common")
	}
	var prior, own record
	if err := s.o.DB.View(func(tx *store.Tx) error {
		var errPrior, errOwn error
		prior, _, errPrior = ledgers.At(tx, rs.ID, store.Cursor(b.fork))
		own, _, errOwn = ledgers.At(tx, rs.ID, store.Cursor(b.fork+1))
		b.at, err = refold(tx, rs, b.fork)
		return errors.Join(errPrior, errOwn, err)
	}); err != nil {
		return b, err
	}
	for b.end, b.until = b.at, b.fork; b.until < until; {
		p, err := s.pageFrom(ctx, src, pageRequest{Room: rs.ID, After: b.until})
		if err != nil {
			return b, err
		}
		if p.Records[0].Seal == own.Seal && b.fork < last {
			return b, ErrRecord.Because("the member denied a record that it has")
		}
		verifySeals(b.end, b.until, prior.Seal, p.Records)
		for _, r := range p.Records {
			if b.until++; r.sealedOver == nil {
				return b, ErrRecord.Because("record %d does not have the seal of the host of its time", b.until)
			}
			if prior = r; r.Event == nil {
				continue
			}
			if b.end, err = b.end.fold(b.until, r); err != nil {
				return b, ErrRecord.Because("record %d: %s", b.until, reasonOf(err))
			}
			b.adds = b.adds || r.Event.Kind == EventAdded && r.Event.Member.node() == s.self
		}
	}
	b.mine, b.theirs = rs.termsAfter(b.fork), b.end.termsAfter(b.fork)
	return b, nil
}

// findFork returns the last record, up to most, whose seal is the same on a source.
func (s *successions) findFork(ctx context.Context, src source, id attestation.RoomID, most uint64) (uint64, error) {
	same, other := uint64(0), most+1
	for seq := most; other-same > 1; seq = (same + other) / 2 {
		p, err := s.pageFrom(ctx, src, pageRequest{Room: id, After: seq - 1, One: true})
		if err != nil {
			return 0, err
		}
		own, err := store.Read(s.o.DB, func(tx *store.Tx) (record, error) {
			r, _, err := ledgers.At(tx, id, store.Cursor(seq))
			return r, err
		})
		switch {
		case err != nil:
			return 0, err
		case own.Seal == p.Records[0].Seal:
			same = seq
		default:
			other = seq
		}
	}
	return same, nil
}

// refold returns what a room's events added up to at a record.
func refold(tx *store.Tx, rs roomState, until uint64) (roomState, error) {
	var events []store.Entry[record]
	isEvent := func(stored []byte) bool { return bytes.Contains(stored, []byte(`"event":`)) }
	err := ledgers.Sift(tx, rs.ID, isEvent, func(at store.Cursor, r record) bool {
		if r.Event != nil && uint64(at) <= until {
			events = append(events, store.Entry[record]{Cursor: at, Value: r})
		}
		return true
	})
	then := roomState{ID: rs.ID, Name: rs.Name, Host: rs.first()}
	for i := len(events) - 1; err == nil && i >= 0; i-- {
		then, err = then.fold(uint64(events[i].Cursor), events[i].Value)
	}
	return then, err
}

// switchTo makes a branch's host this node's. It is the one way for every loser of a fork. The
// rest follows from the backlog: the tail is set aside, and what it held is sent again.
func (s *successions) switchTo(tx *store.Tx, b branch) error {
	before, last, err := loadWithHead(tx, b.at.ID)
	if err != nil {
		return err
	}
	// A copy that had not parted, and has grown since, may have grown by the branch's own records.
	if before.term().Seal != b.against || before.Cutting || last < b.fork || b.fork == b.last && last > b.last {
		return ErrMoved
	}
	rs, hosted := b.at, before.writtenBy(s.self)
	rs.First, rs.Host, rs.Wanted, rs.Declined, rs.Cuts = before.first(), b.end.sealer(), b.until, before.Declined, before.Cuts
	if len(b.theirs) > 0 {
		rs.Accepted = b.end.term().Seq
	}
	if rs.Cutting = last > b.fork; rs.Cutting {
		rs.Cuts = append(slices.Clone(rs.Cuts), b.fork)
	}
	if !before.reopened().reads(s.self) && !hosted {
		rs.Trusted = b.end.term().Seq
	}
	lapses, err := s.lapses(tx, before, rs, b.fork)
	rs.Lapses = slices.Concat(before.Lapses[max(0, len(before.Lapses)-MaxMembers):], lapses)
	if hosted || rs.Cutting && slices.Contains(before.hosts(), s.self) {
		err = errors.Join(err, beginEra(tx, s.o.Now())) // what it sets aside must not pass for a sign of an old copy of its home
	}
	if hosted {
		rs.Declined = nil // those were declined so as to keep the room here
		err = errors.Join(err, s.stepDown(tx, before))
	}
	if err := errors.Join(err, s.holdBack(tx, rs), s.keep(tx, before, &rs), s.reconsider(tx, rs.ID), s.noteLapsed(tx, before, rs, b.fork, last)); err != nil {
		return err
	}
	words := fmt.Sprintf("The room %s is now hosted by %s.", rs.Name, s.namer(tx).node(rs.Host))
	if rs.Cutting {
		words += fmt.Sprintf(" This node had %s that it lacks. Messages and retractions among them are sent to it again, and `moot room log` shows any that it cannot take. Check members and settings with `moot room show`.",
			entries(last-b.fork))
	} else if !hosted {
		return nil // the ledger tells
	}
	return s.mailboxes.informFailure(tx, rs, "", words)
}

func entries(n uint64) string {
	if n == 1 {
		return "1 entry"
	}
	return fmt.Sprintf("%d entries", n)
}

// stepDown takes back what this node has yet to say as the host, and has its members look again.
func (s *successions) stepDown(tx *store.Tx, rs roomState) error {
	return errors.Join(
		link.Withdraw(tx, s.o.Link, noticeFact, roomLane(rs.ID), always), link.Withdraw(tx, s.o.Link, noticeFact, moveLane(rs.ID), always),
		link.Withdraw(tx, s.o.Link, invitationFact, invitationLane(rs.ID), always), link.Withdraw(tx, s.o.Link, requestFact, invitationLane(rs.ID), always),
		s.prompt(tx, rs, rs.nodes()...))
}

// noteLapsed puts in the backlog what a tail had changed in the roster: this node's agents
// are to come in again, and whoever went is to be named to the host.
func (s *successions) noteLapsed(tx *store.Tx, before, rs roomState, fork, last uint64) error {
	bl, _, errBacklog := backlogs.Get(tx, rs.ID)
	given, err := consents.List(tx, string(rs.ID)+" ")
	if err := cmp.Or(errBacklog, err); err != nil || !rs.Cutting {
		return err
	}
	if before.writtenBy(s.self) {
		bl.First = slices.Insert(bl.First, 0, order{Room: rs.ID, Op: opYield})
	}
	for _, g := range given {
		if g.Since > fork && g.Since <= last {
			g.Since = fork
			err = errors.Join(err, consents.Put(tx, memberKey(rs.ID, g.Agent), g))
		}
		if held, _ := rs.membership(g.Agent); before.has(g.Agent) && held.Profile.Participant != g.Told.Participant {
			if rs.has(g.Agent) { // an earlier agent of its name
				bl.First = append(bl.First, order{Room: rs.ID, Op: opRemove, Member: g.Agent})
			}
			bl.First = append(bl.First, order{Room: rs.ID, Op: opAdd, Member: g.Agent, Profile: g.Told})
		}
	}
	for _, held := range rs.Members {
		if _, listed := before.membership(held.Address); !listed && (!before.Closed || before.Orphaned) {
			bl.Orders = append(bl.Orders, order{Room: rs.ID, Op: opRemove, Member: held.Address, Lapsed: true})
		}
	}
	return errors.Join(err, backlogs.Put(tx, rs.ID, bl))
}

// takeBranch is switchTo and pull, for a node that is about to write.
func (s *successions) takeBranch(ctx context.Context, src source, b branch, until uint64) error {
	err := s.o.DB.Update(func(tx *store.Tx) error { return s.switchTo(tx, b) })
	for more := true; more && err == nil; {
		more, err = store.Write(s.o.DB, func(tx *store.Tx) (bool, error) { return s.cut(tx, b.at.ID) })
	}
	if err != nil {
		return err
	}
	return s.pull(ctx, src, b.at.ID, until)
}
