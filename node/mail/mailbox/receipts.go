package mailbox

import (
	"cmp"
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

	reasonRetracted = "retracted by its sender"
)

func reasonHops(rs roomState) string {
	return fmt.Sprintf("past the room's hop limit of %d", rs.Terms.Hops)
}

func reasonOf(err error) string { return text.Line(refusal.From(refusal.Mail, err).Message, maxReason) }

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
	Code    refusal.Code       `json:"code,omitzero"`
	Reason  string             `json:"reason,omitzero"`
	Attempt int                `json:"attempt,omitzero"`
	// Presumed marks an end that was concluded here. The addressee's own word replaces it.
	Presumed bool      `json:"presumed,omitzero"`
	Updated  time.Time `json:"updated"`
}

// A report is an item's state, from its node to the message's sender.
type report struct {
	Message MessageID    `json:"message" maxLength:"64"`
	Member  address      `json:"member"`
	State   State        `json:"state" enum:"pending,claimed,delivered,failed,dropped,blocked"`
	Code    refusal.Code `json:"code,omitzero" pattern:"^[a-z0-9-]{1,64}$"`
	Reason  string       `json:"reason,omitzero" maxLength:"300"`
	Attempt int          `json:"attempt,omitzero" minimum:"0" maximum:"1000000"`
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

func (s *Mailboxes) putReceipt(tx *store.Tx, r receipt) error {
	r.Updated = s.o.Now()
	err := receipts.Put(tx, receiptKey(r.Message, r.Member)+" "+r.Name, r)
	key := memberKey(r.Room, r.Member) + string(r.Message)
	if r.State.open() {
		return errors.Join(err, awaited.Put(tx, key, r.Message))
	}
	return errors.Join(err, awaited.Delete(tx, key))
}

func getReceipt(tx *store.Tx, id MessageID, who address) (receipt, bool, error) {
	return receipts.Get(tx, receiptKey(id, who)+" ")
}

func (s *Mailboxes) receiveReport(tx *store.Tx, from attestation.NodeID, news report) error {
	if news.Member.node() != from {
		return ErrRecord.Because("only its own node may report on a member")
	}
	r, found, err := getReceipt(tx, news.Message, news.Member)
	if !found || !r.yields(news) {
		return err
	}
	r.State, r.Code, r.Reason, r.Attempt, r.Presumed = news.State, news.Code, text.Line(news.Reason, maxReason), news.Attempt, false
	return s.putReceipt(tx, r)
}

// presume ends an open receipt, if this node has it, without the addressee's word.
func (s *Mailboxes) presume(tx *store.Tx, id MessageID, who address, state State, code refusal.Code, reason string) error {
	r, found, err := getReceipt(tx, id, who)
	if !found || !r.State.open() {
		return err
	}
	r.State, r.Code, r.Reason, r.Presumed = state, code, reason, true
	return s.putReceipt(tx, r)
}

// Receipts says what became of a message: on its sender's node for every
// addressee, Bcc included, and on an addressee's node for the members there.
// The node that began its chain also knows where it failed.
func (s *Mailboxes) Receipts(tx *store.Tx, id MessageID) ([]Receipt, error) {
	list, names := []Receipt{}, s.namer(tx)
	_, sent, errSent := dispatches.Get(tx, id)
	reported, err := receipts.List(tx, string(id)+" ")
	for _, r := range reported {
		list = append(list, Receipt{cmp.Or(names.name(r.Member), r.Name), r.State, r.Code, r.Reason, r.Updated})
	}
	if err = errors.Join(err, errSent); sent || err != nil {
		slices.SortFunc(list, func(a, b Receipt) int { return cmp.Compare(a.Member, b.Member) })
		return list, err
	}
	held, err := itemsOf(tx, id)
	for _, it := range held {
		list = append(list, Receipt{names.name(addressOf(s.self, it.Agent)), it.State, it.Code, it.Reason, it.Updated})
	}
	if err == nil && len(list) == 0 {
		err = ErrUnknownMessage
	}
	return list, err
}
