package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/permit/approval"
	"moot/relay"
	"moot/seeddir"
)

// KindAdopt is the inbox's kind for following a room to a host that has adopted it.
const KindAdopt approval.Kind = "room-adopt"

const (
	// maxReferrals ends a circle of nodes that each name the next as the host.
	maxReferrals = 3
	// maxDeclined is how many declined terms a room remembers.
	maxDeclined = 32
)

// A claim is a node that may host a room in place of the one that this node follows. It
// stays until that is settled: by asking both, by the seals, and if need be by the owner.
type claim struct {
	Room  attestation.RoomID `json:"room"`
	Node  attestation.NodeID `json:"node"`
	Round string             `json:"round"` // another whenever there is news

	Referrals int  `json:"referrals,omitzero"`
	Named     bool `json:"named,omitzero"` // by this node's host, as the one that it follows

	Term     string `json:"term,omitzero"` // what the owner is asked about
	Asked    bool   `json:"asked,omitzero"`
	Approved bool   `json:"approved,omitzero"`
}

var claims = store.NewTable[string, claim]("mail-claim")

func (c claim) key() string { return nodeKey(c.Room, c.Node) }

func (c claim) subject() string { return c.key() + c.Term }

// examineSoon has a claim examined anew.
func (s *base) examineSoon(tx *store.Tx, c claim) error {
	was, _, err := claims.Get(tx, c.key())
	if err != nil || c.Node == s.self {
		return err
	}
	c.Round, c.Named, c.Term, c.Asked, c.Approved = attestation.Nonce(), c.Named || was.Named, was.Term, was.Asked, was.Approved
	return claims.Put(tx, c.key(), c)
}

// suspect is examineSoon without cutting short an examination that is under way.
func (s *base) suspect(id attestation.RoomID, node attestation.NodeID) error {
	return s.o.DB.Update(func(tx *store.Tx) error {
		if _, found, err := claims.Get(tx, nodeKey(id, node)); found || err != nil {
			return err
		}
		return s.examineSoon(tx, claim{Room: id, Node: node})
	})
}

// reconsider has a room's claims begin again: what the owner was asked was about another host.
func (s *base) reconsider(tx *store.Tx, id attestation.RoomID) error {
	all, err := claims.List(tx, string(id)+" ")
	for _, c := range all {
		err = errors.Join(err, s.o.Inbox.Withdraw(tx, KindAdopt, c.subject()), claims.Put(tx, c.key(), claim{Room: id, Node: c.Node, Round: attestation.Nonce()}))
	}
	return err
}

// An examination is the work on one claim.
type examination struct {
	*successions
	claim    claim
	branch   *branch // kept between attempts, since it may be long
	prompted bool
}

// settle examines a claim until it is settled or ctx ends.
func (s *successions) settle(ctx context.Context, c claim) {
	e := examination{successions: s, claim: c}
	_ = wake.Retry{ // it fails only when ctx ends
		What: "settle who hosts " + string(c.Room), Hub: s.o.DB.Hub, First: firstPause, Limit: longestPause,
		Topics: []wake.Topic{link.Topic, relay.Topic, seeddir.RevocationTopic}, Pace: rate.NewLimiter(1, 4),
	}.Run(ctx, func() error { return e.attempt(ctx) })
}

// examineNow makes one attempt at a claim, if there is one. The rest is left to settle.
func (s *successions) examineNow(ctx context.Context, id attestation.RoomID, node attestation.NodeID) {
	if c, found, _ := claims.Read(s.o.DB, nodeKey(id, node)); found {
		_ = (&examination{successions: s, claim: c}).attempt(ctx)
	}
}

// update runs a step, unless the claim has had news meanwhile.
func (e *examination) update(step func(*store.Tx, *claim) error) error {
	return e.o.DB.Update(func(tx *store.Tx) error {
		c, _, err := claims.Get(tx, e.claim.key())
		if c.Round != e.claim.Round {
			return err
		}
		return step(tx, &c)
	})
}

// end settles the claim, with what follows from that.
func (e *examination) end(outcome func(*store.Tx) error) error {
	return e.update(func(tx *store.Tx, c *claim) error {
		tx.Announce(TroubleTopic)
		if err := errors.Join(e.o.Inbox.Withdraw(tx, KindAdopt, c.subject()), claims.Delete(tx, c.key())); err != nil || outcome == nil {
			return err
		}
		return outcome(tx)
	})
}

// errUnsettled has a claim examined again later.
var errUnsettled = ErrMoved.Because("it is not settled who hosts the room")

func (e *examination) attempt(ctx context.Context) error {
	c := e.claim
	rs, last, err := e.read(c.Room)
	if errors.Is(err, ErrUnknownRoom) {
		return e.end(nil)
	} else if err != nil || rs.Cutting {
		return cmp.Or(err, error(errUnsettled))
	}
	e.learnOf(ctx, c.Node)
	if gone, err := e.readGone(c.Node); gone || err != nil {
		return cmp.Or(err, e.end(nil))
	}
	hosting := rs.writtenBy(e.self)
	theirs, err := e.stanceOf(ctx, c.Node, rs, false)
	switch {
	case errors.Is(err, ErrUnknownRoom) && c.Named && !rs.Closed && !hosting:
		return e.end(func(tx *store.Tx) error { return e.leftBehind(tx, c) })
	case errors.Is(err, ErrUnknownRoom), errors.Is(err, ErrDeleted), errors.Is(err, ErrMoved):
		return e.end(nil)
	case err != nil:
		return err
	case !theirs.Hosting:
		return e.refer(ctx, rs, theirs)
	case c.Node == rs.Host && theirs.Line.Term == rs.term().Seal:
		return e.end(func(tx *store.Tx) error { return e.reopen(tx, c) })
	case !hosting && slices.Contains(rs.Declined, theirs.Line.Term):
		if c.Named && !rs.Closed { // the host that it kept to has given way, and takes nothing any more
			return e.end(func(tx *store.Tx) error {
				now, err := load(tx, c.Room)
				if err != nil || now.Closed || now.Host != rs.Host {
					return err
				}
				return e.strand(tx, now)
			})
		}
		return e.end(nil)
	}
	d := dispute{rs: rs, self: e.self, node: c.Node, term: theirs.Line.Term, declined: theirs.Declined, last: last}
	// Nobody leaves a living host. One whose seals this node has yet to reach is none.
	if !hosting && c.Node != rs.Host && (rs.Accepted == 0 || rs.reads(e.self)) {
		host, living := e.probe(ctx, rs)
		if living {
			return cmp.Or(e.waitForHost(rs), error(errUnsettled))
		}
		d.yielded = host.Host == c.Node
	}
	if err := e.verify(ctx, &d, theirs); errors.Is(err, ErrRecord) {
		return e.end(nil)
	} else if err != nil {
		return err
	}
	return e.carryOut(d)
}

// refer goes on to the host that a node follows.
func (e *examination) refer(ctx context.Context, rs roomState, theirs stance) error {
	c := e.claim
	if theirs.Host == e.self && rs.Host != e.self { // the room was handed to this node, which missed that
		_ = e.pull(ctx, source{c.Node, pageRoute}, rs.ID, theirs.Head) // or `room adopt` takes it up
	}
	return e.end(func(tx *store.Tx) error {
		switch {
		case c.Node == rs.Host && rs.vacant() && theirs.Head < rs.term().Seq:
			return e.prompt(tx, rs, c.Node)
		case theirs.Host == rs.Host || theirs.Host == c.Node || c.Referrals >= maxReferrals:
			return nil
		}
		return e.examineSoon(tx, claim{Room: c.Room, Node: theirs.Host, Referrals: c.Referrals + 1, Named: c.Node == rs.Host})
	})
}

// waitForHost leaves the claim to the host, and shows the claimant the way to it.
func (e *examination) waitForHost(rs roomState) error {
	return e.update(func(tx *store.Tx, c *claim) (err error) {
		if c.Asked && !c.Approved {
			c.Asked = false
			tx.Announce(TroubleTopic)
			err = errors.Join(e.o.Inbox.Withdraw(tx, KindAdopt, c.subject()), claims.Put(tx, c.key(), *c))
		}
		if e.prompted {
			return err
		}
		tx.OnCommit(func() { e.prompted = true })
		return errors.Join(err, e.prompt(tx, rs, c.Node))
	})
}

// verify checks the claimant's ledger and pledges.
func (e *examination) verify(ctx context.Context, d *dispute, theirs stance) error {
	rs, until := d.rs, theirs.Line.Start
	if !rs.reads(e.self) {
		until, e.branch = theirs.Head, nil // it may have been added since
	}
	if b := e.branch; b == nil || b.against != rs.term().Seal || b.end.term().Seal != d.term || b.fork == b.last && b.last != d.last {
		b, err := e.compare(ctx, source{d.node, pageRoute}, rs, d.last, theirs.Head, until)
		if err != nil {
			return err
		}
		if b.end.sealer() != d.node || b.end.term().Seal != d.term {
			return ErrRecord.Because("the ledger does not make that node the host")
		}
		e.branch = &b
	}
	d.branch = *e.branch
	return e.o.DB.View(func(tx *store.Tx) error {
		own, err := pledgesFor(tx, rs)
		d.followed, d.pledged, d.gone = len(own) > 0, pledgedBy(own, d.node), map[attestation.NodeID]bool{}
		for _, t := range d.theirs {
			gone, errGone := e.isGone(tx, t.Before)
			d.gone[t.Before], err = gone, errors.Join(err, errGone)
		}
		for _, p := range theirs.Pledges {
			node := p.Value.Node
			if p.Value.Room != rs.ID || p.Value.Term != d.term || node == d.node || pledgedBy(own, node) || p.Verify() != nil {
				continue
			}
			gone, errGone := e.isGone(tx, node)
			d.forgotten, err = d.forgotten || node == e.self, errors.Join(err, errGone)
			d.backed = d.backed || node != e.self && rs.reads(node) && !gone && !p.Value.Newcomer
		}
		return err
	})
}

func (e *examination) carryOut(d dispute) error {
	c, rs := e.claim, d.rs
	switch v := d.judge(); {
	case v == follow, v == askOwner && c.Approved && c.Term == d.term:
		return e.end(func(tx *store.Tx) error {
			if d.forgotten && len(d.mine) == 0 { // and with it, what its agents were handed since
				if err := doubted.Put(tx, rs.ID, struct{}{}); err != nil {
					return err
				}
			}
			return e.switchTo(tx, d.branch)
		})
	case v == press:
		return e.end(func(tx *store.Tx) error { return e.prompt(tx, rs, c.Node) })
	case v == refuse:
		return e.end(func(tx *store.Tx) error { return e.decline(tx, claim{Room: c.Room, Node: c.Node, Term: d.term}) })
	case v == ignore:
		return e.end(nil)
	}
	return cmp.Or(e.update(func(tx *store.Tx, c *claim) error {
		if c.Asked && c.Term == d.term {
			return nil
		}
		err := e.o.Inbox.Withdraw(tx, KindAdopt, c.subject())
		c.Term, c.Asked, c.Approved = d.term, true, false
		tx.Announce(TroubleTopic)
		return errors.Join(err, claims.Put(tx, c.key(), *c),
			e.o.Inbox.File(tx, approval.Item{Kind: KindAdopt, Subject: c.subject(), Peer: c.Node, Summary: d.question(e.namer(tx))}))
	}), error(errUnsettled))
}

func (s *successions) decideClaim(tx *store.Tx, subject string, approved bool) error {
	c, found, err := claims.Get(tx, subject[:strings.LastIndex(subject, " ")+1])
	if !found || c.subject() != subject {
		return err
	}
	if tx.Announce(TroubleTopic); !approved {
		return errors.Join(claims.Delete(tx, c.key()), s.decline(tx, c))
	}
	c.Round, c.Approved = attestation.Nonce(), true
	return claims.Put(tx, c.key(), c)
}

// decline refuses a term for good. A host has the claimant come back to it. Any other node
// has it take its members out, and keeps to the host that it had.
func (s *successions) decline(tx *store.Tx, c claim) error {
	rs, err := load(tx, c.Room)
	if err != nil {
		return err
	}
	rs.Declined = append(rs.Declined[max(0, len(rs.Declined)+1-maxDeclined):], c.Term)
	if err := roomStates.Put(tx, rs.ID, rs); err != nil {
		return err
	}
	if rs.writtenBy(s.self) {
		return errors.Join(doubted.Delete(tx, rs.ID), s.prompt(tx, rs, c.Node), s.prompt(tx, rs, slices.DeleteFunc(rs.nodes(), func(n attestation.NodeID) bool { return n == c.Node })...))
	}
	others, err := claims.List(tx, string(rs.ID)+" ")
	err = errors.Join(err, sendAboutMove(tx, s.base, c.Node, rs.ID, orderFact, order{Room: rs.ID, Op: opDecline}))
	if err != nil || !rs.reads(s.self) || slices.ContainsFunc(others, func(other claim) bool { return other.Asked }) {
		return err
	}
	return errors.Join(s.strand(tx, rs), s.examineSoon(tx, claim{Room: rs.ID, Node: rs.Host})) // which may yet come back
}

// strand closes a room that goes on without this node, and gives back what is queued for it.
func (s *successions) strand(tx *store.Tx, rs roomState) error {
	err := s.ledger.orphan(tx, rs)
	_, errEdit := editBacklog(tx, rs.ID, func(bl *backlog) { bl.GiveBack, bl.Stranded = true, true })
	return errors.Join(err, errEdit)
}

// leftBehind is for a node that a host added in entries that it has given up.
func (s *successions) leftBehind(tx *store.Tx, c claim) error {
	rs, err := load(tx, c.Room)
	if err != nil || rs.Closed || rs.Host == s.self {
		return err
	}
	return errors.Join(s.strand(tx, rs), s.mailboxes.informFailure(tx, rs, "", fmt.Sprintf(
		"The room %s is now hosted by %s, whose copy does not have you in it. Ask them to run `moot room add`.", rs.Name, s.namer(tx).node(c.Node))))
}

// reopen goes on with a host that turns out to be there.
func (s *successions) reopen(tx *store.Tx, c claim) error {
	before, err := load(tx, c.Room)
	if err != nil || !before.Closed || before.Deleted || before.Host != c.Node {
		return err
	}
	rs := before.reopened()
	return s.keep(tx, before, &rs)
}
