package mailbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
)

// A blank is a message without its text and attachments, signed by its sender. It
// keeps the digest that the ledger's seal covers, and proves itself, so anyone may carry it.
var retractionFact = link.Fact[blank]("mail/retraction")

type blank struct {
	Message signed `json:"message"`
	Seen    uint64 `json:"seen,omitzero"` // only to the host: the sender's head of the ledger
}

// unheard holds the blanks that a room's ledger has no event for. Each new host is sent them, and
// their messages cannot come back by way of somebody's tail.
var unheard = store.NewTable[string, signed]("mail-unheard")

func blankKey(m signed) string { return string(m.Value.Room) + " " + string(m.Value.id()) }

// A Retraction says that a message is being removed, and what that cannot reach.
type Retraction struct {
	Message MessageID `json:"message"`
	ReadBy  []string  `json:"read_by" doc:"The agents that it was handed to, as far as their receipts have come."`
	Beyond  string    `json:"beyond" doc:"What no retraction reaches, in words."`
}

func (m message) shown() string {
	if m.retracted() {
		return "[retracted]"
	}
	return m.Text
}

func blankOf(whole signed) message {
	m := whole.Value
	m.Text, m.Attachments, m.Retracts, m.Signature = "", nil, contentOf(whole), attestation.Signature{}
	return m
}

// replaces reports whether a blank differs from a message in nothing but its content. No seal covers
// the rest of a blank, so one that no member would admit could otherwise stop a ledger for good.
func replaces(blank, held signed) bool {
	const digestBytes = 128
	want, errWant := attestation.DigestJSON(blankOf(held))
	got, errGot := attestation.DigestJSON(blankOf(blank))
	return errWant == nil && errGot == nil && got == want && len(blank.Raw()) <= len(held.Raw())+digestBytes
}

// Retract removes a message that was sent from this node: here at once, and from
// every other copy as soon as its node can be reached. It bears a repeat.
func (s *Sender) Retract(tx *store.Tx, id MessageID) (Retraction, error) {
	tx.Urgent()
	held, found, err := findMessage(tx, id)
	m := held.Value
	switch {
	case err != nil:
		return Retraction{}, err
	case !found:
		return Retraction{}, ErrUnknownMessage.Because("this node has no copy of a message %.80q", id).Then("take the id from `moot room log`")
	case m.From.node() != s.self:
		return Retraction{}, ErrNotSender
	}
	rs, last, err := loadWithHead(tx, m.Room)
	told, errReceipts := receipts.List(tx, string(id)+" ")
	if err := cmp.Or(err, errReceipts); err != nil {
		return Retraction{}, err
	}
	if !m.retracted() {
		if held, err = attestation.Sign(s.o.Identity.Node, blankOf(held)); err != nil {
			return Retraction{}, err
		}
	}
	this := func(p envelope) bool { return p.Message.Value.id() == id }
	err = errors.Join(link.Withdraw(tx, s.o.Link, envelopeFact, roomLane(rs.ID), this), link.Withdraw(tx, s.o.Link, envelopeFact, bccLane(rs.ID), this))
	var direct []attestation.NodeID // the nodes that no ledger will tell
	for _, r := range told {
		if r.Member != "" && !slices.Contains(m.To, r.Member) && !slices.Contains(m.Cc, r.Member) {
			direct = append(direct, r.Member.node())
		}
		err = errors.Join(err, s.mailboxes.presume(tx, id, r.Member, Dropped, "", reasonRetracted))
	}
	heldBack, errBacklog := editBacklog(tx, rs.ID, func(bl *backlog) { bl.Blank = "" })
	switch err = errors.Join(err, errBacklog); {
	case m.Private:
	case rs.Closed:
		holders, errHolders := holdersOf(tx, rs, id)
		direct, err = append(direct, holders...), errors.Join(err, errHolders)
	case heldBack:
	case rs.Host == s.self:
		err = errors.Join(err, s.host.retract(tx, rs, held))
	default:
		err = errors.Join(err, queue(tx, s.o.Link, rs.Host, rs.ID, retractionFact, blank{held, last}))
	}
	return s.describeRetraction(tx, rs, m, told), errors.Join(err, s.sendBlank(tx, direct, held), s.host.ledger.erase(tx, rs, held))
}

func (s *Sender) describeRetraction(tx *store.Tx, rs roomState, m message, told []receipt) Retraction {
	r, names := Retraction{Message: m.id()}, s.namer(tx)
	for _, got := range told {
		if got.Member.isAgent() && slices.Contains(m.To, got.Member) && slices.Contains([]State{Claimed, Delivered, Failed}, got.State) {
			r.ReadBy = append(r.ReadBy, names.name(got.Member))
		}
	}
	if len(r.ReadBy) > 0 {
		r.Beyond = "It was handed to " + strings.Join(r.ReadBy, ", ") + ". "
	}
	r.Beyond += "Nothing can take it from models that have read it, also as history, or from replies that quote it, saved files, earlier backups and revoked members. If it held a secret, change that."
	if rs.Host != s.self && !m.Private && !rs.Closed {
		r.Beyond += fmt.Sprintf(" The other copies lose it once the host, %s, has heard.", names.node(rs.Host))
	}
	return r
}

// holdersOf returns the nodes that may have a message of the ledger, for when no host will tell them.
func holdersOf(tx *store.Tx, rs roomState, id MessageID) (nodes []attestation.NodeID, _ error) {
	for _, member := range slices.Concat(rs.Members, rs.LastMembers) {
		if !member.Invited && member.Address.node() != rs.Host {
			nodes = append(nodes, member.Address.node())
		}
	}
	at, inLedger, err := posted.Get(tx, id)
	if !inLedger {
		return nodes, err
	}
	comesOrGoes := func(stored []byte) bool {
		return bytes.Contains(stored, []byte(`"kind":"removed"`)) || bytes.Contains(stored, []byte(`"kind":"added"`))
	}
	left := map[attestation.NodeID]bool{} // or was only invited, unless an earlier record adds it
	err = ledgers.Sift(tx, rs.ID, comesOrGoes, func(seq store.Cursor, r record) bool {
		switch e := r.Event; {
		case e == nil:
		case e.Kind == EventRemoved && uint64(seq) > at.Seq:
			left[e.Member.node()] = true
		case e.Kind == EventAdded && left[e.Member.node()]:
			nodes = append(nodes, e.Member.node())
			delete(left, e.Member.node())
		}
		return uint64(seq) > at.Seq || len(left) > 0
	})
	return nodes, err
}

// sendBlank follows any Bcc of the message, in its lane.
func (s *base) sendBlank(tx *store.Tx, nodes []attestation.NodeID, m signed) (err error) {
	slices.Sort(nodes)
	for _, node := range slices.Compact(nodes) {
		gone, errGone := s.isGone(tx, node)
		if err = errors.Join(err, errGone); !gone && node != s.self {
			err = errors.Join(err, link.Send(tx, s.o.Link, node, retractionFact, blank{Message: m}, link.Post{Key: attestation.Nonce(), Lane: bccLane(m.Value.Room)}))
		}
	}
	return err
}

// retract has the ledger tell the members, and tells those itself who left with a copy.
// A message that never arrived needs nothing.
func (s *roomHost) retract(tx *store.Tx, rs roomState, m signed) error {
	at, _, errPosted := posted.Get(tx, m.Value.id())
	r, _, err := ledgers.At(tx, rs.ID, store.Cursor(at.Seq))
	if err := cmp.Or(errPosted, err); err != nil || at.Room != rs.ID || at.Retracted || !replaces(m, r.Message) {
		return err
	}
	var left []attestation.NodeID
	prefix := string(rs.ID) + " "
	err = departures.Scan(tx, store.Range[string]{Prefix: prefix}, func(key string, seq uint64) (bool, error) {
		if node := address(key[len(prefix):]).node(); seq > at.Seq && !rs.reads(node) {
			left = append(left, node)
		}
		return true, nil
	})
	if len(rs.Line) > 0 { // store format 1 had departures only on the host of their time
		holders, errHolders := holdersOf(tx, rs, m.Value.id())
		left, err = append(left, slices.DeleteFunc(holders, rs.reads)...), errors.Join(err, errHolders)
	}
	return errors.Join(err, s.sendBlank(tx, left, m), s.appendEvent(tx, &rs, event{Kind: EventRetracted, By: m.Value.From.node(), About: m.Value.id(), Blank: m}))
}

func (s *Sender) receiveRetraction(tx *store.Tx, from attestation.NodeID, b blank) error {
	rs, found, err := roomStates.Get(tx, b.Message.Value.Room)
	if err == nil && b.Seen > 0 {
		err = checkNotDeleted(tx, b.Message.Value.Room) // so that the sender tells the members itself
	}
	if err := cmp.Or(err, checkBlank(b.Message)); err != nil || !found {
		return err
	}
	if rs.writtenBy(s.self) {
		// A host that runs on an old copy of its home must not take the message for one that never came.
		if err := cmp.Or(checkSeen(tx, rs, from, b.Seen), s.host.retract(tx, rs, b.Message), s.host.forestall(tx, rs, from, b)); err != nil {
			return err
		}
	}
	return s.host.ledger.erase(tx, rs, b.Message)
}

// forestall keeps the blank of a message that has not come, since a member may have it in a tail.
func (s *roomHost) forestall(tx *store.Tx, rs roomState, from attestation.NodeID, b blank) error {
	m := b.Message
	_, arrived, errPosted := posted.Get(tx, m.Value.id())
	_, kept, err := unheard.Get(tx, blankKey(m))
	if err := cmp.Or(errPosted, err); err != nil || arrived || kept || m.Value.Private || !rs.reads(from) {
		return err
	}
	if err := s.charge(tx, rs.ID, from, ofBytes(len(m.Raw()))); errors.Is(err, ErrQuota) {
		return nil // its sender sends it again to each new host
	} else if err != nil {
		return err
	}
	return unheard.Put(tx, blankKey(m), m)
}

func (s *Sender) retractionReturned(tx *store.Tx, to attestation.NodeID, b blank, cause error) error {
	m := b.Message.Value
	rs, err := load(tx, m.Room)
	if err != nil || m.From.node() != s.self {
		return err
	}
	if to == rs.Host && !m.Private {
		holders, err := holdersOf(tx, rs, m.id())
		if err = errors.Join(err, s.sendBlank(tx, holders, b.Message)); err != nil || errors.Is(cause, ErrDeleted) {
			return err
		}
	} else if errors.Is(cause, ErrDeleted) {
		return nil
	}
	return s.mailboxes.informFailure(tx, rs, m.id(), fmt.Sprintf(
		"A retraction did not reach %s: %s. To send it again, run `moot room retract %s`.", s.namer(tx).node(to), reasonOf(cause), m.id()))
}

func checkBlank(m signed) error {
	if !m.Value.retracted() || m.Value.Text != "" || len(m.Value.Attachments) > 0 {
		return ErrRecord.Because("the retraction is none, or has content")
	}
	return m.Verify()
}

// erase puts a blank wherever this node has its message, and ends the mail that it caused.
func (s *ledgerWriter) erase(tx *store.Tx, rs roomState, m signed) error {
	id := m.Value.id()
	held, found, errFind := findMessage(tx, id)
	if err := cmp.Or(checkBlank(m), errFind); err != nil || !found || held.Value.Room != rs.ID || !replaces(m, held) {
		return err
	}
	tx.Announce(AsideTopic(rs.ID), LedgerTopic(rs.ID))
	err := errors.Join(s.attachments.unshare(tx, held.Value), s.replace(tx, rs.ID, m), s.o.Inbox.Forget(tx, string(id)))
	mail, errItems := itemsOf(tx, id)
	for _, it := range mail {
		if it.State.open() || it.State.retryable() {
			err = errors.Join(err, s.mailboxes.move(tx, it, Dropped, "", reasonRetracted))
		}
	}
	return errors.Join(err, errItems)
}

func (s *ledgerWriter) replace(tx *store.Tx, room attestation.RoomID, m signed) error {
	id := m.Value.id()
	at, inLedger, errPosted := posted.Get(tx, id)
	bcc, copied, errCopied := copies.Get(tx, id)
	d, sent, errSent := dispatches.Get(tx, id)
	back, errBack := returns.List(tx, string(id)+" ")
	err := errors.Join(errPosted, errCopied, errSent, errBack, d.unqueue(tx))
	if sent {
		d.Blank = m
		err = errors.Join(err, dispatches.Put(tx, id, d))
	}
	if !at.Retracted && !m.Value.Private {
		err = errors.Join(err, unheard.Put(tx, blankKey(m), m))
	}
	if c, key, errTail := findInTail(tx, id); key != "" || errTail != nil {
		c.Message = m
		err = errors.Join(err, cmp.Or(errTail, tails.Put(tx, key, c)))
	}
	if inLedger {
		r, _, errRecord := ledgers.At(tx, room, store.Cursor(at.Seq))
		r.Message = m
		err = errors.Join(err, errRecord, ledgers.Replace(tx, room, store.Cursor(at.Seq), r))
	}
	if copied {
		err = errors.Join(err, s.attachments.unshare(tx, bcc.Value), copies.Put(tx, id, m))
	}
	if p, blind, errBlind := blinds.At(tx, room, d.Blind); blind || errBlind != nil {
		p.Message = m
		err = errors.Join(err, errBlind, blinds.Replace(tx, room, d.Blind, p))
	}
	for _, p := range back {
		err = errors.Join(err, returns.Delete(tx, p.key()))
	}
	return err
}
