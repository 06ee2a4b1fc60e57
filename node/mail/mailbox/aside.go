package mailbox

import (
	"bytes"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
)

// An Aside lists at most so many queued messages, and so many Bccs from here.
const maxAside = 256

// maxUnposted is higher, since those have no other way to be listed.
const maxUnposted = 1000

const quoteChars = 200

var (
	// queued holds this node's messages that have yet to come back from their host. They
	// do so in order, so it is read from fronts on, and steps over no deleted rows.
	queued = store.NewLog[attestation.RoomID, signed]("mail-queued")
	fronts = store.NewTable[attestation.RoomID, store.Cursor]("mail-queued-front")
	// blinds holds this node's messages that had a Bcc, with all who got one.
	blinds = store.NewLog[attestation.RoomID, envelope]("mail-blind")
)

// An Aside is what the owner has of a room beside its ledger.
type Aside struct {
	Queued   []Entry `json:"queued" doc:"From this node, in the order that they will be posted."`
	Unposted []Entry `json:"unposted,omitzero" doc:"What the ledger lacks and may never get: messages that were set aside when the room moved, and this node's that were given back."`
	Bccs     []Entry `json:"bccs" doc:"The latest from and to the owner, oldest first. One that had other addressees is in the ledger too."`
}

func noteQueued(tx *store.Tx, m signed) error {
	d, _, errGet := dispatches.Get(tx, m.Value.id())
	at, err := queued.Append(tx, m.Value.Room, m)
	d.Queued = at
	tx.Announce(AsideTopic(d.Room))
	return errors.Join(errGet, err, dispatches.Put(tx, m.Value.id(), d))
}

func unqueue(tx *store.Tx, id MessageID) error {
	d, _, err := dispatches.Get(tx, id)
	return errors.Join(err, d.unqueue(tx))
}

func (d dispatch) unqueue(tx *store.Tx) error {
	if d.Queued == 0 {
		return nil
	}
	tx.Announce(AsideTopic(d.Room))
	return queued.Drop(tx, d.Room, d.Queued)
}

// notePosted ends the wait of a message from this node. It may be one that was given back,
// if a former host had stored it.
func (s *base) notePosted(tx *store.Tx, rs roomState, m message) error {
	if m.From.node() != s.self {
		return nil
	}
	key := string(m.id()) + " "
	_, back, err := returns.Get(tx, key)
	if back {
		tx.Announce(AsideTopic(rs.ID))
		err = returns.Delete(tx, key)
	}
	if err != nil || rs.Host == s.self {
		return err
	}
	d, _, err := dispatches.Get(tx, m.id())
	if d.Queued == 0 {
		return err
	}
	return errors.Join(d.unqueue(tx), fronts.Put(tx, rs.ID, d.Queued))
}

// findMessage returns a message, wherever this node keeps it.
func findMessage(tx *store.Tx, id MessageID) (signed, bool, error) {
	if at, found, err := posted.Get(tx, id); found || err != nil {
		r, _, errRecord := ledgers.At(tx, at.Room, store.Cursor(at.Seq))
		return r.Message, found, errors.Join(err, errRecord)
	}
	if c, key, err := findInTail(tx, id); key != "" || err != nil {
		return c.Message, true, err
	}
	if m, found, err := copies.Get(tx, id); found || err != nil {
		return m, found, err
	}
	d, sent, err := dispatches.Get(tx, id)
	if !sent || !d.Blank.IsZero() {
		return d.Blank, sent, err
	}
	if m, found, err := queued.At(tx, d.Room, d.Queued); found || err != nil {
		return m, found, err
	}
	if p, found, err := blinds.At(tx, d.Room, d.Blind); found || err != nil {
		return p.Message, found, err
	}
	back, err := returns.List(tx, string(id)+" ")
	if len(back) == 0 {
		return signed{}, false, err
	}
	return back[0].Message, true, err
}

// quote returns how a message begins, or nothing if it is gone.
func quote(tx *store.Tx, id string) (string, error) {
	m, _, err := findMessage(tx, MessageID(id))
	return text.Line(m.Value.shown(), quoteChars), err
}

// Thread gives each reply the start of what it answers.
func (s *Rooms) Thread(tx *store.Tx, id attestation.RoomID, entries []Entry) error {
	return thread(s.namer(tx), id, entries)
}

func thread(names namer, id attestation.RoomID, entries []Entry) error {
	for i, e := range entries {
		if e.ReplyTo == "" || e.Event != "" {
			continue
		}
		m, _, err := findMessage(names.tx, e.ReplyTo)
		if err != nil {
			return err
		}
		if m.Value.Room == id {
			entries[i].Answers = &Quote{names.name(m.Value.From), text.Line(m.Value.shown(), quoteChars)}
		}
	}
	return nil
}

// Aside returns what the owner has of a room beside its ledger.
func (s *Mailboxes) Aside(tx *store.Tx, id attestation.RoomID) (a Aside, _ error) {
	names, owner := s.namer(tx), addressOf(s.self, "")
	front, _, errFront := fronts.Get(tx, id)
	waiting, errWaiting := queued.After(tx, id, front, maxAside)
	sent, errSent := blinds.Page(tx, id, store.Window{Last: maxAside})
	got, errGot := s.Items(tx, "", RecentBccs(id))
	for _, m := range waiting {
		e := names.entry(id, 0, record{Message: m.Value})
		e.Queued = true
		a.Queued = append(a.Queued, e)
	}
	for _, p := range sent {
		if p.Value.Message.Value.From == owner {
			e := names.entry(id, 0, record{Message: p.Value.Message})
			e.Bcc = names.names(p.Value.Bcc)
			a.Bccs = append(a.Bccs, e)
		}
	}
	for _, it := range got {
		it.Bcc = []string{names.name(owner)}
		a.Bccs = append(a.Bccs, it.Entry)
	}
	slices.SortStableFunc(a.Bccs, func(a, b Entry) int { return a.Sent.Compare(b.Sent) })
	errUnposted := eachUnposted(tx, id, func(m signed) bool {
		e := names.entry(id, 0, record{Message: m})
		listed := func(other Entry) bool { return other.Message == e.Message }
		if e.Unposted = true; !e.Retracted && !slices.ContainsFunc(a.Unposted, listed) && !slices.ContainsFunc(a.Queued, listed) {
			a.Unposted = append(a.Unposted, e)
		}
		return len(a.Unposted) < maxUnposted
	})
	slices.SortStableFunc(a.Unposted, func(a, b Entry) int { return a.Sent.Compare(b.Sent) })
	return a, errors.Join(errFront, errWaiting, errSent, errGot, errUnposted, thread(names, id, a.Queued), thread(names, id, a.Bccs), thread(names, id, a.Unposted))
}

// eachUnposted visits a room's messages that were given back or set aside, until visit returns false.
func eachUnposted(tx *store.Tx, id attestation.RoomID, visit func(signed) (more bool)) error {
	inRoom := func(stored []byte) bool { return bytes.Contains(stored, []byte(id)) }
	return errors.Join(
		returns.Scan(tx, store.Range[string]{Sieve: inRoom}, func(_ string, p envelope) (bool, error) {
			return len(p.Bcc) > 0 || p.Message.Value.Room != id || visit(p.Message), nil
		}),
		tails.Scan(tx, store.Range[string]{Prefix: string(id) + " "}, func(_ string, c carried) (bool, error) { return visit(c.Message), nil }))
}
