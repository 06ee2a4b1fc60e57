package mailbox

import (
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

var (
	ledgers = store.NewLog[attestation.RoomID, record]("mail-ledger")
	// posted finds a message in the ledgers.
	posted = store.NewTable[MessageID, place]("mail-posted")
)

type place struct {
	Room attestation.RoomID `json:"room"`
	Seq  uint64             `json:"seq"`
	// Retracted says that the ledger has the event. The record alone may be blank before that.
	Retracted bool `json:"retracted,omitzero"`
}

func head(tx *store.Tx, id attestation.RoomID) (uint64, error) {
	at, err := ledgers.Head(tx, id)
	return uint64(at), err
}

// A ledgerWriter appends to this node's copy of a ledger, and does what follows from each record.
type ledgerWriter struct {
	*base
	mailboxes   *Mailboxes
	attachments *Attachments
}

// extend appends a record and does what follows from it on this node. It is the
// one way into a ledger, on the host and elsewhere. The caller has verified a
// message's signature.
func (s *ledgerWriter) extend(tx *store.Tx, rs *roomState, r record) (uint64, error) {
	if r.Event == nil { // a retraction may have overtaken it
		blank, retracted, err := unheard.Get(tx, blankKey(r.Message))
		if err != nil {
			return 0, err
		} else if retracted && replaces(blank, r.Message) {
			r.Message = blank
		}
	}
	at, err := ledgers.Append(tx, rs.ID, r)
	if err != nil {
		return 0, err
	}
	if r.Event != nil {
		return uint64(at), s.foldEvent(tx, rs, uint64(at), r)
	}
	return uint64(at), s.foldMessage(tx, *rs, uint64(at), r.Message.Value)
}

func (s *ledgerWriter) foldMessage(tx *store.Tx, rs roomState, seq uint64, m message) error {
	if err := rs.admit(m); err != nil {
		return err
	}
	switch _, again, err := posted.Get(tx, m.id()); {
	case err != nil:
		return err
	case again || m.Private:
		return ErrRecord.Because("the message is private, or in the ledger already")
	}
	seen, err := leaveTail(tx, m)
	if err := errors.Join(err, posted.Put(tx, m.id(), place{Room: rs.ID, Seq: seq}), s.attachments.share(tx, rs, m, nil), s.notePosted(tx, rs, m)); err != nil {
		return err
	}
	for i, who := range slices.Concat(m.To, m.Cc) {
		role := To
		if i >= len(m.To) {
			role = Cc
		}
		var err error
		switch {
		case !rs.has(who):
			err = s.mailboxes.presume(tx, m.id(), who, Dropped, "", reasonLeft)
		case who.node() == s.self:
			err = s.mailboxes.deliver(tx, rs, seq, m, who, role)
		case rs.stops(m, who, role): // known here, even while the addressee is away
			err = s.mailboxes.presume(tx, m.id(), who, Dropped, "", reasonHops(rs))
		}
		if err != nil {
			return err
		}
	}
	if seen {
		return nil
	}
	return s.noticeReply(tx, rs, m)
}

func (s *ledgerWriter) foldEvent(tx *store.Tx, rs *roomState, seq uint64, r record) (err error) {
	before, e := *rs, *r.Event
	if *rs, err = rs.fold(seq, r); err != nil {
		return err
	}
	if node := e.Member.node(); before.reads(node) && !rs.reads(node) {
		err = departures.Put(tx, nodeKey(rs.ID, node), seq)
	}
	if err := errors.Join(err, s.keep(tx, before, rs)); err != nil {
		return err
	}
	given, found, err := consents.Get(tx, memberKey(rs.ID, e.Member))
	if found && e.Kind == EventAdded && e.Profile.Participant == given.Told.Participant {
		given.Since = max(given.Since, seq)
		err = consents.Put(tx, memberKey(rs.ID, e.Member), given)
	}
	switch {
	case err != nil:
		return err
	case e.Kind == EventRemoved:
		return s.mailboxes.stopMail(tx, rs.ID, e.Member, seq)
	case e.Kind == EventRetracted:
		at, _, err := posted.Get(tx, e.Blank.Value.id())
		if at.Retracted = true; at.Room == rs.ID {
			err = errors.Join(posted.Put(tx, e.Blank.Value.id(), at), unheard.Delete(tx, blankKey(e.Blank)))
		}
		return errors.Join(err, s.erase(tx, *rs, e.Blank))
	case e.Kind == EventHopLimit && e.Member == addressOf(s.self, ""):
		return s.mailboxes.inform(tx, *rs, s.namer(tx).entry(rs.ID, seq, record{Event: &e}))
	case e.Kind == EventDeclined && before.Asked[e.Duty].By == s.self && e.By != s.self:
		return s.mailboxes.inform(tx, *rs, s.namer(tx).entry(rs.ID, seq, r))
	case e.Label != "":
		if _, known, err := labels.Get(tx, e.Member.node()); known || err != nil {
			return err
		}
		return labels.Put(tx, e.Member.node(), e.Label)
	}
	return nil
}

// read returns the records after a number and up to another, within the limits
// but at least one.
func read(tx *store.Tx, id attestation.RoomID, after, until uint64, count, bytes int) ([]record, error) {
	var records []record
	for seq := after; seq < until && len(records) < count; seq++ {
		r, _, err := ledgers.At(tx, id, store.Cursor(seq+1))
		if err != nil {
			return nil, err
		}
		if bytes -= r.weight(); bytes < 0 && len(records) > 0 {
			break
		}
		records = append(records, r)
	}
	return records, nil
}

// closeRoom ends a room on this node without a record in its ledger, which stays
// readable. Only its host's taking this node in again undoes that.
func (s *ledgerWriter) closeRoom(tx *store.Tx, rs roomState) (err error) {
	if rs.Closed && !rs.Orphaned {
		return nil
	}
	for _, held := range rs.Members {
		err = errors.Join(err, s.mailboxes.stopMail(tx, rs.ID, held.Address, latest))
	}
	before := rs
	rs.Closed, rs.Orphaned, rs.Waiting, rs.Members, rs.LastMembers = true, false, false, nil, rs.Members
	return errors.Join(err, s.keep(tx, before, &rs))
}

// endRoom is closeRoom, and has what is queued for the room given back.
func (s *ledgerWriter) endRoom(tx *store.Tx, rs roomState) error {
	err := s.closeRoom(tx, rs)
	rs.Closed = true
	return errors.Join(err, s.holdBack(tx, rs))
}

// orphan closes a room until it has a host again. Consents, open mail and what is queued all wait.
func (s *ledgerWriter) orphan(tx *store.Tx, before roomState) error {
	rs := before.reopened()
	rs.Closed, rs.Orphaned, rs.Waiting = true, true, false
	return errors.Join(s.holdBack(tx, rs), s.keep(tx, before, &rs))
}
