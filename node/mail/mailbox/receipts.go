package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/link"
)

const (
	maxReason = 280 // characters
	// maxStrays bounds the receipts for names that lead to nobody, in one answer.
	maxStrays  = 32
	reasonLeft = "no longer in the room"
)

func reasonHops(c charter) string {
	return fmt.Sprintf("past the room's hop limit of %d", c.Terms.Hops)
}

func reasonOf(err error) string { return text.Line(refusal.From(refusal.Mail, err).Message, maxReason) }

func shortName(typed string) string { return text.Line(typed, 80) }

var (
	reportFact = link.Fact[report]("mail/receipt")
	retryFact  = link.Fact[retry]("mail/retry")

	receipts = store.NewTable[string, receipt](string(ReceiptTopic))
	// awaited indexes the open receipts by room and member.
	awaited = store.NewTable[string, MessageID]("mail-awaited")
)

// A receipt is what the sender's node knows of one addressee's item.
type receipt struct {
	Message MessageID          `json:"message"`
	Room    attestation.RoomID `json:"room"`
	Member  address            `json:"member,omitzero"`
	Name    string             `json:"name,omitzero"` // as written, if it is no member's
	State   State              `json:"state"`
	Reason  string             `json:"reason,omitzero"`
	Attempt int                `json:"attempt,omitzero"`
	// Presumed marks an end that was concluded here. The addressee's own word replaces it.
	Presumed bool      `json:"presumed,omitzero"`
	Updated  time.Time `json:"updated"`
}

// A report is an item's state, from its node to the message's sender.
type report struct {
	Message MessageID `json:"message" maxLength:"64"`
	Member  address   `json:"member"`
	State   State     `json:"state" enum:"pending,claimed,delivered,failed,dropped,blocked"`
	Reason  string    `json:"reason,omitzero" maxLength:"300"`
	Attempt int       `json:"attempt,omitzero" minimum:"0" maximum:"1000000"`
}

// A retry asks an item's node to open it again.
type retry struct {
	Message MessageID `json:"message" maxLength:"64"`
	Member  address   `json:"member"`
	Attempt int       `json:"attempt" minimum:"1" maximum:"100000"`
}

// yields reports whether a report is later than what the receipt says.
func (r receipt) yields(to report) bool {
	switch {
	case to.Attempt != r.Attempt:
		return to.Attempt > r.Attempt
	case r.State.open():
		return r.State == Pending || to.State != Pending
	}
	return r.Presumed && !to.State.open()
}

func receiptKey(id MessageID, who address) string { return string(id) + " " + string(who) }

func (s *Service) putReceipt(tx *store.Tx, r receipt) error {
	r.Updated = s.o.Now()
	err := receipts.Put(tx, receiptKey(r.Message, r.Member)+" "+r.Name, r)
	key := seatKey(r.Room, r.Member) + string(r.Message)
	if r.State.open() {
		return errors.Join(err, awaited.Put(tx, key, r.Message))
	}
	return errors.Join(err, awaited.Delete(tx, key))
}

func getReceipt(tx *store.Tx, id MessageID, who address) (receipt, bool, error) {
	return receipts.Get(tx, receiptKey(id, who)+" ")
}

// report tells an item's sender its state.
func (s *Service) report(tx *store.Tx, it item) error {
	r := report{it.Message, addressOf(s.self, it.Agent), it.State, it.Reason, it.Attempt}
	if it.Sender == s.self {
		return s.receiveReport(tx, s.self, r)
	}
	if revoked, err := s.o.Directory.Revoked(tx, it.Sender); revoked || err != nil {
		return err
	}
	return link.Send(tx, s.o.Link, it.Sender, reportFact, r, link.Post{Key: attestation.Nonce(), Lane: "mail-receipt"})
}

func (s *Service) receiveReport(tx *store.Tx, from attestation.NodeID, news report) error {
	if news.Member.node() != from {
		return ErrRecord.Because("only its own node may report on a member")
	}
	r, found, err := getReceipt(tx, news.Message, news.Member)
	if !found || !r.yields(news) {
		return err
	}
	r.State, r.Reason, r.Attempt, r.Presumed = news.State, text.Line(news.Reason, maxReason), news.Attempt, false
	return s.putReceipt(tx, r)
}

// presume ends an open receipt, if this node has it, without the addressee's word.
func (s *Service) presume(tx *store.Tx, id MessageID, who address, state State, reason string) error {
	r, found, err := getReceipt(tx, id, who)
	if !found || !r.State.open() {
		return err
	}
	r.State, r.Reason, r.Presumed = state, reason, true
	return s.putReceipt(tx, r)
}

// abandon ends the open receipts of a member who has left: its node may never report.
func (s *Service) abandon(tx *store.Tx, id attestation.RoomID, who address) error {
	open, err := awaited.List(tx, seatKey(id, who))
	for _, message := range open {
		err = errors.Join(err, s.presume(tx, message, who, Dropped, reasonLeft))
	}
	return err
}

// Receipts says what became of a message: on its sender's node for every
// addressee, Bcc included, and on an addressee's node for the members there.
func (s *Service) Receipts(tx *store.Tx, id MessageID) ([]Receipt, error) {
	list, names := []Receipt{}, s.namer(tx)
	_, sent, err := dispatches.Get(tx, id)
	if err != nil {
		return nil, err
	}
	if sent {
		held, err := receipts.List(tx, string(id)+" ")
		for _, r := range held {
			list = append(list, Receipt{cmp.Or(names.name(r.Member), r.Name), r.State, r.Reason, r.Updated})
		}
		slices.SortFunc(list, func(a, b Receipt) int { return cmp.Compare(a.Member, b.Member) })
		return list, err
	}
	held, err := itemsOf(tx, id)
	for _, it := range held {
		list = append(list, Receipt{names.name(addressOf(s.self, it.Agent)), it.State, it.Reason, it.Updated})
	}
	if err == nil && len(list) == 0 {
		err = ErrUnknownMessage
	}
	return list, err
}

func itemsOf(tx *store.Tx, id MessageID) ([]item, error) {
	var held []item
	err := items.Scan(tx, store.Range[ItemID]{Prefix: ItemID(id)}, func(_ ItemID, it item) (bool, error) {
		if it.Message == id {
			held = append(held, it)
		}
		return it.Message == id, nil
	})
	return held, err
}

// Retry opens a message's failed and blocked items again: this node's, and if
// the message was sent from here, the others'. What came back is sent again.
func (s *Service) Retry(_ context.Context, id MessageID) ([]Receipt, error) {
	return store.Write(s.o.DB, func(tx *store.Tx) ([]Receipt, error) {
		if err := errors.Join(s.resend(tx, id), s.retryHere(tx, id), s.retryElsewhere(tx, id)); err != nil {
			return nil, err
		}
		return s.Receipts(tx, id)
	})
}

func (s *Service) resend(tx *store.Tx, id MessageID) error {
	back, err := returns.List(tx, string(id)+" ")
	if err != nil {
		return err
	}
	for _, p := range back {
		c, err := load(tx, p.Message.Value.Room)
		if err := cmp.Or(err, c.checkOpen()); err != nil {
			return err
		}
		for _, who := range p.addressees() {
			r, _, err := getReceipt(tx, id, who)
			if r.Presumed && r.State == Failed {
				r.State, r.Reason, r.Presumed = Pending, "", false
				err = s.putReceipt(tx, r)
			}
			if err != nil {
				return err
			}
		}
		if err := errors.Join(returns.Delete(tx, p.key()), s.ship(tx, c, p)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) retryHere(tx *store.Tx, id MessageID) error {
	held, err := itemsOf(tx, id)
	for _, it := range held {
		if it.State.retryable() {
			it.Attempt++
			err = errors.Join(err, s.reopen(tx, it))
		}
	}
	return err
}

func (s *Service) retryElsewhere(tx *store.Tx, id MessageID) error {
	held, err := receipts.List(tx, string(id)+" ")
	for _, r := range held {
		if r.State.retryable() && r.Member.node() != s.self {
			r.State, r.Reason, r.Attempt, r.Presumed = Pending, "", r.Attempt+1, false
			err = errors.Join(err, s.putReceipt(tx, r), queue(tx, s, r.Member.node(), r.Room, retryFact, retry{id, r.Member, r.Attempt}))
		}
	}
	return err
}

func (s *Service) reopen(tx *store.Tx, it item) error {
	c, err := load(tx, it.Room)
	if err != nil {
		return err
	}
	switch in, err := s.present(tx, c, addressOf(s.self, it.Agent)); {
	case err != nil:
		return err
	case !in:
		return s.move(tx, it, Dropped, reasonLeft)
	case !c.reads(it.Sender):
		return s.move(tx, it, Dropped, "its sender is "+reasonLeft)
	}
	return s.ask(tx, it)
}

func (s *Service) receiveRetry(tx *store.Tx, from attestation.NodeID, r retry) error {
	it, found, err := items.Get(tx, itemID(r.Message, r.Member.agent()))
	switch {
	case err != nil:
		return err
	case !found || it.Sender != from:
		return ErrUnknownMessage
	case r.Attempt <= it.Attempt: // its owner has retried it, and the reports are on their way
		return nil
	}
	if it.Attempt = r.Attempt; it.State.retryable() {
		return s.reopen(tx, it)
	}
	return s.move(tx, it, it.State, it.Reason)
}

func (s *Service) retryReturned(tx *store.Tx, _ attestation.NodeID, r retry, cause error) error {
	return s.presume(tx, r.Message, r.Member, Failed, reasonOf(cause))
}
