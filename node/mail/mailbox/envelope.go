package mailbox

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
)

// An envelope takes a message to the host or, with Bcc, to the node of those addressees.
type envelope struct {
	Message signed    `json:"message"`
	Bcc     []address `json:"bcc,omitzero" maxItems:"256"`
	Seen    uint64    `json:"seen"` // the sender's head of the ledger
}

// addressees returns those whose receipts depend on the envelope.
func (p envelope) addressees() []address {
	if len(p.Bcc) > 0 {
		return p.Bcc
	}
	return slices.Concat(p.Message.Value.To, p.Message.Value.Cc)
}

func (p envelope) key() string {
	key := string(p.Message.Value.id()) + " "
	if len(p.Bcc) > 0 {
		key += string(p.Bcc[0].node())
	}
	return key
}

func (s *Sender) transmit(tx *store.Tx, rs roomState, p envelope) error {
	bl, heldBack, err := backlogs.Get(tx, rs.ID)
	if err == nil && bl.Stranded {
		rs, err = load(tx, rs.ID) // an agent's answer is routed as if the room were open
	}
	switch {
	case err != nil:
		return err
	case len(p.Bcc) == 0 && bl.Stranded && rs.Orphaned:
		return s.envelopeReturned(tx, rs.Host, p, errStranded)
	case len(p.Bcc) == 0 && heldBack:
		return noteQueued(tx, p.Message)
	case len(p.Bcc) == 0 && rs.Host == s.self:
		return s.host.appendMessage(tx, rs, p.Message)
	case len(p.Bcc) == 0:
		return errors.Join(noteQueued(tx, p.Message), queue(tx, s.o.Link, rs.Host, rs.ID, envelopeFact, p))
	case p.Bcc[0].node() == s.self:
		return s.keepCopy(tx, rs, p)
	}
	return link.Send(tx, s.o.Link, p.Bcc[0].node(), envelopeFact, p, link.Post{Key: attestation.Nonce(), Lane: bccLane(rs.ID)})
}

// bccLane is apart from the room's, since it waits for an addressee that is catching up.
func bccLane(id attestation.RoomID) string { return "mail-bcc/" + string(id) }

func (s *Sender) receiveEnvelope(tx *store.Tx, from attestation.NodeID, p envelope) error {
	m := p.Message.Value
	if m.From.node() != from || m.retracted() {
		return ErrRecord.Because("only its sender may send a message, and only whole")
	}
	if err := p.Message.Verify(); err != nil {
		return err
	}
	if len(p.Bcc) == 0 {
		rs, err := s.host.hosted(tx, m.Room)
		if err := cmp.Or(err, checkSeen(tx, rs, from, p.Seen)); err != nil {
			return err
		}
		return s.host.appendMessage(tx, rs, p.Message)
	}
	rs, _, err := roomStates.Get(tx, m.Room)
	if err := cmp.Or(err, checkNotDeleted(tx, m.Room)); err != nil {
		return err
	}
	last, err := head(tx, m.Room)
	if err != nil {
		return err
	}
	known := rs.has(m.From)
	for _, who := range p.Bcc {
		in, err := s.present(tx, rs, who, latest)
		if known = known && in; err != nil {
			return err
		}
	}
	if !known && last < p.Seen && !rs.Closed {
		return ErrBehind
	}
	if err := rs.admit(m); err != nil {
		return err
	}
	return s.keepCopy(tx, rs, p)
}

func (s *Sender) keepCopy(tx *store.Tx, rs roomState, p envelope) error {
	m := p.Message.Value
	if _, again, err := copies.Get(tx, m.id()); again || err != nil {
		return err
	}
	if err := s.charge(tx, rs.ID, m.From.node(), ofBytes(record{Message: p.Message}.weight())); err != nil {
		return err
	}
	err := errors.Join(copies.Put(tx, m.id(), p.Message), s.attachments.share(tx, rs, m, p.Bcc))
	for _, who := range p.Bcc {
		if who.node() != s.self {
			return ErrRecord.Because("the copy is for another node")
		}
		err = errors.Join(err, s.mailboxes.deliver(tx, rs, p.Seen, m, who, Bcc))
	}
	return err
}

// envelopeReturned tells the owner too, since a message may have no addressee to have a receipt.
func (s *Sender) envelopeReturned(tx *store.Tx, to attestation.NodeID, p envelope, cause error) error {
	m := p.Message.Value
	rs, err := load(tx, m.Room)
	if err != nil {
		return err
	}
	if _, in, err := posted.Get(tx, m.id()); err != nil || in && len(p.Bcc) == 0 { // another member carried it there
		return errors.Join(err, unqueue(tx, m.id()))
	}
	for _, who := range p.addressees() {
		r, found, errGet := getReceipt(tx, m.id(), who)
		// Closing a room drops every open receipt, and of this one more is known.
		if err = errors.Join(err, errGet); found && (r.State.open() || r.Presumed && rs.Closed) {
			r.State, r.Code, r.Reason, r.Presumed = Failed, refusal.From(refusal.Mail, cause).Code, reasonOf(cause), true
			err = errors.Join(err, s.mailboxes.putReceipt(tx, r))
		}
	}
	if len(p.Bcc) == 0 {
		err = errors.Join(err, unqueue(tx, m.id()))
	}
	names, advice := s.namer(tx), fmt.Sprintf("To send it again, run `moot mail retry %s`.", m.id())
	if rs.Closed {
		advice = fmt.Sprintf("Its text is in `moot room log %s`.", rs.Name)
	}
	tx.Announce(AsideTopic(rs.ID))
	return errors.Join(err, returns.Put(tx, p.key(), p), s.mailboxes.informFailure(tx, rs, m.id(), fmt.Sprintf(
		"A message from %s did not reach %s: %s. %s", names.name(m.From), names.node(to), reasonOf(cause), advice)))
}
