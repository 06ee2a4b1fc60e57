package mailbox

import (
	"cmp"
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
)

// A retry asks an item's node to open it again.
type retry struct {
	Message MessageID `json:"message" maxLength:"64"`
	Member  address   `json:"member"`
	Attempt int       `json:"attempt" minimum:"1" maximum:"100000"`
}

// Retry opens a message's failed and blocked items again: this node's, and if
// the message or its chain began here, the others'. What came back is sent again.
func (s *Sender) Retry(_ context.Context, id MessageID) ([]Receipt, error) {
	return store.Write(s.o.DB, func(tx *store.Tx) ([]Receipt, error) {
		if err := errors.Join(s.resend(tx, id), s.mailboxes.retryHere(tx, id), s.retryElsewhere(tx, id)); err != nil {
			return nil, err
		}
		return s.mailboxes.Receipts(tx, id)
	})
}

func (s *Sender) resend(tx *store.Tx, id MessageID) error {
	back, err := returns.List(tx, string(id)+" ")
	if err != nil {
		return err
	}
	for _, p := range back {
		rs, last, err := loadWithHead(tx, p.Message.Value.Room)
		if err := cmp.Or(err, rs.checkOpen()); err != nil {
			return err
		}
		p.Seen = min(p.Seen, last) // a tail may have been set aside since
		for _, who := range p.addressees() {
			r, _, err := getReceipt(tx, id, who)
			if r.Presumed && r.State == Failed {
				r.State, r.Code, r.Reason, r.Presumed = Pending, "", "", false
				err = s.mailboxes.putReceipt(tx, r)
			}
			if err != nil {
				return err
			}
		}
		if err := errors.Join(returns.Delete(tx, p.key()), s.transmit(tx, rs, p)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Mailboxes) retryHere(tx *store.Tx, id MessageID) error {
	held, err := itemsOf(tx, id)
	for _, it := range held {
		if it.State.retryable() {
			it.Attempt++
			err = errors.Join(err, s.reopen(tx, it))
		}
	}
	return err
}

func (s *Sender) retryElsewhere(tx *store.Tx, id MessageID) error {
	held, err := receipts.List(tx, string(id)+" ")
	for _, r := range held {
		if r.State.retryable() && r.Member.node() != s.self {
			r.State, r.Code, r.Reason, r.Attempt, r.Presumed = Pending, "", "", r.Attempt+1, false
			err = errors.Join(err, s.mailboxes.putReceipt(tx, r), queue(tx, s.o.Link, r.Member.node(), r.Room, retryFact, retry{id, r.Member, r.Attempt}))
		}
	}
	return err
}

func (s *Mailboxes) reopen(tx *store.Tx, it item) error {
	rs, err := load(tx, it.Room)
	if err != nil {
		return err
	}
	who := addressOf(s.self, it.Agent)
	held, _ := rs.membership(who)
	switch in, err := s.present(tx, rs, who, latest); {
	case err != nil:
		return err
	case !in || held.Profile.Participant != it.Holder:
		return s.move(tx, it, Dropped, "", reasonLeft)
	case !rs.reads(it.Sender):
		return s.move(tx, it, Dropped, "", "its sender is "+reasonLeft)
	}
	return s.ask(tx, it)
}

func (s *Mailboxes) receiveRetry(tx *store.Tx, from attestation.NodeID, r retry) error {
	it, found, err := items.Get(tx, itemID(r.Message, r.Member.agent()))
	switch {
	case err != nil:
		return err
	case !found || it.Sender != from && (it.Role != To || it.Chain.Origin.node() != from):
		return ErrUnknownMessage
	case r.Attempt <= it.Attempt: // its owner has retried it, and the reports are on their way
		return nil
	}
	if it.Attempt = r.Attempt; it.State.retryable() {
		return s.reopen(tx, it)
	}
	return s.move(tx, it, it.State, it.Code, it.Reason)
}

func (s *Sender) retryReturned(tx *store.Tx, _ attestation.NodeID, r retry, cause error) error {
	return s.mailboxes.presume(tx, r.Message, r.Member, Failed, refusal.From(refusal.Mail, cause).Code, reasonOf(cause))
}
