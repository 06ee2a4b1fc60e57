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

// A parcel takes a message to the host or, with Bcc, to the node of those addressees.
type parcel struct {
	Message signed    `json:"message"`
	Bcc     []address `json:"bcc,omitzero" maxItems:"256"`
	Seen    uint64    `json:"seen"` // the sender's head of the ledger
}

// addressees returns those whose receipts depend on the parcel.
func (p parcel) addressees() []address {
	if len(p.Bcc) > 0 {
		return p.Bcc
	}
	return slices.Concat(p.Message.Value.To, p.Message.Value.Cc)
}

func (p parcel) key() string {
	key := string(p.Message.Value.id()) + " "
	if len(p.Bcc) > 0 {
		key += string(p.Bcc[0].node())
	}
	return key
}

func (s *Service) ship(tx *store.Tx, c charter, p parcel) error {
	switch {
	case len(p.Bcc) == 0 && c.Host == s.self:
		return s.number(tx, c, p.Message)
	case len(p.Bcc) == 0:
		return queue(tx, s, c.Host, c.ID, parcelFact, p)
	case p.Bcc[0].node() == s.self:
		return s.keepCopy(tx, c, p)
	}
	// A lane of its own, since it waits for an addressee that is catching up.
	return link.Send(tx, s.o.Link, p.Bcc[0].node(), parcelFact, p, link.Post{Key: attestation.Nonce(), Lane: "mail-bcc/" + string(c.ID)})
}

func (s *Service) receiveParcel(tx *store.Tx, from attestation.NodeID, p parcel) error {
	m := p.Message.Value
	if m.From.node() != from {
		return ErrRecord.Because("only its sender may send a message")
	}
	if err := p.Message.Verify(); err != nil {
		return err
	}
	if len(p.Bcc) == 0 {
		c, err := s.hosted(tx, m.Room)
		if err != nil {
			return err
		}
		return s.number(tx, c, p.Message)
	}
	c, _, err := charters.Get(tx, m.Room)
	if err := cmp.Or(err, checkNotDeleted(tx, m.Room)); err != nil {
		return err
	}
	last, err := head(tx, m.Room)
	if err != nil {
		return err
	}
	known := c.has(m.From) && !slices.ContainsFunc(p.Bcc, func(who address) bool { return !c.has(who) })
	if !known && last < p.Seen && !c.Closed {
		return ErrBehind
	}
	if err := c.admit(m); err != nil {
		return err
	}
	return s.keepCopy(tx, c, p)
}

func (s *Service) keepCopy(tx *store.Tx, c charter, p parcel) error {
	m := p.Message.Value
	if _, again, err := copies.Get(tx, m.id()); again || err != nil {
		return err
	}
	if err := s.charge(tx, c.ID, m.From.node(), ofBytes(record{Message: p.Message}.weight())); err != nil {
		return err
	}
	err := errors.Join(copies.Put(tx, m.id(), p.Message), s.share(tx, c, m, p.Bcc))
	for _, who := range p.Bcc {
		if who.node() != s.self {
			return ErrRecord.Because("the copy is for another node")
		}
		err = errors.Join(err, s.deliver(tx, c, 0, m, who, Bcc))
	}
	return err
}

// parcelReturned tells the owner too, since a message may have no addressee to have a receipt.
func (s *Service) parcelReturned(tx *store.Tx, to attestation.NodeID, p parcel, cause error) error {
	m := p.Message.Value
	c, err := load(tx, m.Room)
	if err != nil {
		return err
	}
	for _, who := range p.addressees() {
		err = errors.Join(err, s.presume(tx, m.id(), who, Failed, reasonOf(cause)))
	}
	names := s.namer(tx)
	return errors.Join(err, returns.Put(tx, p.key(), p), s.regret(tx, c, m.id(), fmt.Sprintf(
		"A message from %s did not reach %s: %s. To send it again, run `moot mail retry %s`.", names.name(m.From), names.node(to), reasonOf(cause), m.id())))
}
