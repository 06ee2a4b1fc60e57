package mailbox

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
)

// cutAtOnce is how many records one transaction sets aside.
const cutAtOnce = 64

var (
	carryFact = link.Fact[carried]("mail/carry")
	// tails holds the messages that were in this node's copy of a ledger and are not in its host's,
	// in their order. They stay readable here until the ledger has them again.
	tails    = store.NewTable[string, carried]("mail-tail")
	tailKeys = store.NewTable[MessageID, string]("mail-tail-key")
)

// A carried message comes with the seal that a host once gave it.
type carried struct {
	Message signed `json:"message"`
	Stub    stub   `json:"stub"`
}

func tailKey(rs roomState, seq uint64) string {
	return store.Numbered(store.Numbered(string(rs.ID)+" ", uint64(len(rs.Cuts))), seq)
}

func findInTail(tx *store.Tx, id MessageID) (c carried, key string, _ error) {
	key, found, err := tailKeys.Get(tx, id)
	if found {
		c, _, err = tails.Get(tx, key)
	}
	return c, key, err
}

// cut sets aside the last few records of a tail, and reports whether there were any.
func (s *successions) cut(tx *store.Tx, id attestation.RoomID) (bool, error) {
	rs, last, err := loadWithHead(tx, id)
	if err != nil || !rs.Cutting {
		return false, err
	}
	for n, left := 0, pageBytes; last > rs.cutAt() && n < cutAtOnce && left > 0; n, last = n+1, last-1 {
		r, _, errRecord := ledgers.At(tx, id, store.Cursor(last))
		if err := cmp.Or(errRecord, setAside(tx, rs, last, r)); err != nil {
			return true, err
		}
		if err := ledgers.Pop(tx, id); err != nil {
			return true, err
		}
		left -= r.weight()
	}
	if last > rs.cutAt() {
		return true, nil
	}
	before := rs
	rs.Cutting = false
	tx.Announce(AsideTopic(id))
	return true, s.keep(tx, before, &rs)
}

func (rs roomState) cutAt() uint64 { return rs.Cuts[len(rs.Cuts)-1] }

func setAside(tx *store.Tx, rs roomState, seq uint64, r record) error {
	switch e := r.Event; {
	case e == nil:
		prior, _, errPrior := ledgers.At(tx, rs.ID, store.Cursor(seq-1))
		st, err := stubAfter(rs, seq-1, prior.Seal, r)
		id, key := r.Message.Value.id(), tailKey(rs, seq)
		if r.Message.Value.retracted() {
			err = errors.Join(err, unheard.Put(tx, blankKey(r.Message), r.Message))
		}
		return errors.Join(errPrior, err, tails.Put(tx, key, carried{r.Message, st}), tailKeys.Put(tx, id, key), posted.Delete(tx, id))
	case e.Kind == EventRetracted:
		at, _, err := posted.Get(tx, e.Blank.Value.id())
		if at.Retracted = false; at.Room != rs.ID {
			return err
		}
		return errors.Join(posted.Put(tx, e.Blank.Value.id(), at), unheard.Put(tx, blankKey(e.Blank), e.Blank))
	case e.Kind != EventRemoved:
		return nil
	}
	key := nodeKey(rs.ID, r.Event.Member.node())
	left, _, err := departures.Get(tx, key)
	if left == seq {
		err = departures.Delete(tx, key)
	}
	if r.Event.Reason == "" {
		return err
	}
	// Nobody asked for it, and the host that has the room now has its own reasons.
	_, errEdit := editBacklog(tx, rs.ID, func(bl *backlog) {
		bl.Orders = slices.DeleteFunc(bl.Orders, func(o order) bool { return o.Lapsed && o.Member == r.Event.Member })
	})
	return errors.Join(err, errEdit)
}

// leaveTail forgets the copy of a message that is in the ledger again, and reports whether there was one.
func leaveTail(tx *store.Tx, m message) (bool, error) {
	key, found, err := tailKeys.Get(tx, m.id())
	if !found {
		return false, err
	}
	tx.Announce(AsideTopic(m.Room))
	return true, errors.Join(tails.Delete(tx, key), tailKeys.Delete(tx, m.id()))
}

// receiveCarried enters another's message from a member's tail. Only what a host of this room has
// sealed can come so, and only once. What cannot be entered is no fault: it stays readable on its carrier.
func (s *roomHost) receiveCarried(tx *store.Tx, from attestation.NodeID, c carried) error {
	m := c.Message.Value
	rs, err := s.hosted(tx, m.Room)
	if err != nil {
		return err
	}
	if _, again, err := posted.Get(tx, m.id()); again || err != nil || !rs.reads(from) || !rs.has(m.From) {
		return err
	}
	if blank, retracted, err := unheard.Get(tx, blankKey(c.Message)); retracted || err != nil {
		return cmp.Or(err, s.sendBlank(tx, []attestation.NodeID{from}, blank))
	}
	if m.retracted() || c.Stub.Content != contentOf(c.Message) {
		return ErrRecord.Because("the seal is another message's")
	}
	sealedBy := func(node attestation.NodeID) bool {
		return attestation.VerifyBytes(node, c.Stub.sealed(rs.ID), c.Stub.Seal) == nil
	}
	if !slices.ContainsFunc(slices.Concat(rs.hosts(), rs.Yielded), sealedBy) {
		return nil
	}
	if err := c.Message.Verify(); err != nil {
		return err
	}
	return s.appendMessage(tx, rs, c.Message)
}

// tellLapsed tells the host's owner, once, of a removal that only a member's tail had. It is that
// member's word, so it removes nobody.
func (s *roomHost) tellLapsed(tx *store.Tx, rs roomState, from attestation.NodeID, who address) error {
	id := newID(string(rs.ID), rs.term().Seal+" "+string(who))
	if _, told, err := items.Get(tx, itemID(id, "")); told || err != nil || !rs.has(who) {
		return err
	}
	names := s.namer(tx)
	return s.ledger.mailboxes.inform(tx, rs, Entry{Message: id, From: names.node(s.self), Event: EventRefused, Sent: s.o.Now(), Text: fmt.Sprintf(
		"%[1]s says that another host took %[2]s out of %[3]s, in entries that this node never had. %[2]s is still in the room: to change that, run `moot room remove %[3]s %[2]s`.",
		names.node(from), names.name(who), rs.Name)})
}
