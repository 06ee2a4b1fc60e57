package mailbox

import (
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

// A page of Log ends at whichever of these it reaches first.
const (
	logEntries = 1000
	logBytes   = 8 << 20
)

var (
	ledgers = store.NewLog[attestation.RoomID, record]("mail-ledger")
	// posted names the room whose ledger holds a message.
	posted = store.NewTable[MessageID, attestation.RoomID]("mail-posted")
)

func head(tx *store.Tx, id attestation.RoomID) (uint64, error) {
	at, err := ledgers.Head(tx, id)
	return uint64(at), err
}

// extend appends a record and does what follows from it on this node. It is the
// one way into a ledger, on the host and elsewhere. The caller has verified a
// message's signature.
func (s *Service) extend(tx *store.Tx, c *charter, r record) (uint64, error) {
	at, err := ledgers.Append(tx, c.ID, r)
	if err != nil {
		return 0, err
	}
	if r.Event != nil {
		return uint64(at), s.foldEvent(tx, c, uint64(at), *r.Event)
	}
	return uint64(at), s.foldMessage(tx, *c, uint64(at), r.Message.Value)
}

func (s *Service) foldMessage(tx *store.Tx, c charter, seq uint64, m message) error {
	if err := c.admit(m); err != nil {
		return err
	}
	switch _, again, err := posted.Get(tx, m.id()); {
	case err != nil:
		return err
	case again || m.Private:
		return ErrRecord.Because("the message is private, or in the ledger already")
	}
	if err := errors.Join(posted.Put(tx, m.id(), c.ID), s.share(tx, c, m, nil)); err != nil {
		return err
	}
	for i, who := range slices.Concat(m.To, m.Cc) {
		role := To
		if i >= len(m.To) {
			role = Cc
		}
		var err error
		switch {
		case !c.has(who):
			err = s.presume(tx, m.id(), who, Dropped, reasonLeft)
		case who.node() == s.self:
			err = s.deliver(tx, c, seq, m, who, role)
		case c.stops(m, who, role): // known here, even while the addressee is away
			err = s.presume(tx, m.id(), who, Dropped, reasonHops(c))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) foldEvent(tx *store.Tx, c *charter, seq uint64, e event) (err error) {
	if *c, err = c.after(e); err != nil {
		return err
	}
	if err := charters.Put(tx, c.ID, *c); err != nil {
		return err
	}
	switch {
	case e.Kind == EventRemoved:
		return s.unseat(tx, c.ID, e.Member, seq)
	case e.Kind == EventHopLimit && e.Member == addressOf(s.self, ""):
		return s.inform(tx, *c, s.namer(tx).entry(c.ID, seq, record{Event: &e}))
	case e.Label != "":
		if _, known, err := labels.Get(tx, e.Member.node()); known || err != nil {
			return err
		}
		return labels.Put(tx, e.Member.node(), e.Label)
	}
	return nil
}

// unseat stops the mail of a member who is out as of the given record.
func (s *Service) unseat(tx *store.Tx, id attestation.RoomID, who address, seq uint64) error {
	if who.node() != s.self {
		return s.abandon(tx, id, who)
	}
	// A consent that is newer than the removal is for the member's next stay.
	given, found, err := consents.Get(tx, seatKey(id, who))
	if err == nil && found && given.Since < seq {
		err = consents.Delete(tx, seatKey(id, who))
	}
	if err != nil {
		return err
	}
	return s.dropOpen(tx, id, who.agent())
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

// Log returns a page of the ledger. An empty page is its end.
func (s *Service) Log(tx *store.Tx, id attestation.RoomID, q LogQuery) (Page, error) {
	if _, err := load(tx, id); err != nil {
		return Page{}, err
	}
	last, err := head(tx, id)
	if err != nil {
		return Page{}, err
	}
	if q.Before > 0 {
		last = min(last, q.Before-1)
	}
	after := q.After
	if q.Last > 0 {
		after = max(last, q.After)
		for messages := 0; messages < q.Last && after > q.After; after-- {
			r, _, err := ledgers.At(tx, id, store.Cursor(after))
			if err != nil {
				return Page{}, err
			}
			if r.Event == nil {
				messages++
			}
		}
	}
	records, err := read(tx, id, after, last, logEntries, logBytes)
	page, names := Page{Entries: []Entry{}, Next: after}, s.namer(tx)
	for _, r := range records {
		page.Next++
		page.Entries = append(page.Entries, names.entry(id, page.Next, r))
	}
	return page, err
}
