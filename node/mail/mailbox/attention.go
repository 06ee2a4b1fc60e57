package mailbox

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/link"
	"moot/node/permit/approval"
)

var handOffFact = link.Fact[handOff]("mail/hand-off")

// A handOff tells the person who began a chain that a message in it has failed, or
// what came of trying it again. The receipt goes only to its sender, which may be an agent.
type handOff struct {
	Room   attestation.RoomID `json:"room"`
	Seq    uint64             `json:"seq" minimum:"1"`
	Report report             `json:"report"`
}

// tell gives the owner a notice. A team's room has none: the workspace shows all of it.
func (s *base) tell(tx *store.Tx, rs roomState, why approval.Reason, about MessageID, summary string) error {
	if covered, err := s.index.Covers(tx, rs.ID); covered || err != nil {
		return err
	}
	return s.o.Inbox.Tell(tx, approval.Notice{
		Kind: why, Summary: summary, Place: approval.Place(rs.ID), Room: string(rs.Name), RoomID: rs.ID, Message: string(about),
	})
}

// answersOwner reports whether a message is a reply to one of the owner's.
func (s *base) answersOwner(tx *store.Tx, m message) (bool, error) {
	if m.ReplyTo == "" {
		return false, nil
	}
	answered, _, err := findMessage(tx, m.ReplyTo)
	return answered.Value.From == addressOf(s.self, "") && answered.Value.Room == m.Room, err
}

// noticeMessage tells of a message that is for the owner, or else answers them.
func (s *base) noticeMessage(tx *store.Tx, rs roomState, m message, role Role) error {
	reply, err := s.answersOwner(tx, m)
	why, did := approval.Mentioned, map[Role]string{To: "wrote to you", Cc: "sent you a copy", Bcc: "wrote to you by Bcc"}[role]
	if reply {
		why, did = approval.Replied, "replied to you"
	}
	if role == Bcc {
		tx.Announce(AsideTopic(rs.ID))
	}
	if err != nil || did == "" {
		return err
	}
	return s.tell(tx, rs, why, m.id(), fmt.Sprintf("%s %s in %s", s.namer(tx).name(m.From), did, rs.Name))
}

// noticeReply tells of a reply that does not address the owner, as an agent's does not.
func (s *base) noticeReply(tx *store.Tx, rs roomState, m message) error {
	if owner := addressOf(s.self, ""); m.ReplyTo == "" || m.From == owner || m.retracted() || slices.Contains(m.To, owner) || slices.Contains(m.Cc, owner) {
		return nil
	}
	if _, told, err := items.Get(tx, itemID(m.id(), "")); told || err != nil { // by Bcc
		return err
	}
	return s.noticeMessage(tx, rs, m, "")
}

func (s *Mailboxes) reportHandOff(tx *store.Tx, it item) error {
	if it.Agent == "" || it.Seq == 0 || !it.State.retryable() && it.Attempt == 0 {
		return nil
	}
	to := it.Chain.Origin.node()
	h := handOff{it.Room, it.Seq, report{it.Message, addressOf(s.self, it.Agent), it.State, it.Code, it.Reason, it.Attempt}}
	rs, _, err := roomStates.Get(tx, it.Room)
	switch {
	case err != nil || !rs.has(it.Chain.Origin) || !rs.reads(s.self) || it.Chain.Origin.isAgent():
		return err
	case to == s.self:
		return s.receiveHandOff(tx, s.self, h)
	}
	if revoked, err := s.o.Directory.Revoked(tx, to); revoked || err != nil {
		return err
	}
	// A lane of its own, since it waits for a node that is catching up.
	return link.Send(tx, s.o.Link, to, handOffFact, h, link.Post{Key: attestation.Nonce(), Lane: "mail-hand-off/" + string(it.Room)})
}

func (s *Mailboxes) receiveHandOff(tx *store.Tx, from attestation.NodeID, h handOff) error {
	rs, last, err := loadWithHead(tx, h.Room)
	held, found, errRecord := findMessage(tx, h.Report.Message) // its number is another if the room has moved since
	m, news := held.Value, h.Report
	switch err := cmp.Or(err, errRecord); {
	case err != nil:
		return err
	case !found && last < h.Seq && rs.reads(s.self):
		return ErrBehind
	case news.Member.node() != from || !rs.reads(from) || m.Room != rs.ID || m.Private || m.Chain.Origin != addressOf(s.self, "") || !slices.Contains(m.To, news.Member):
		return ErrRecord.Because("the hand-off is not that node's, or its chain did not begin here")
	}
	if m.From.node() != s.self && from != s.self { // or the receipt or the item is here already
		if _, known, errGet := getReceipt(tx, news.Message, news.Member); !known {
			err = errors.Join(errGet, s.putReceipt(tx, receipt{Message: news.Message, Room: rs.ID, Member: news.Member, State: Pending}))
		}
		err = errors.Join(err, s.receiveReport(tx, from, news))
	}
	if err != nil || !news.State.retryable() || m.retracted() {
		return err
	}
	names, what := s.namer(tx), "your message"
	if m.From.isAgent() {
		what = "a hand-off from " + names.name(m.From)
	}
	return s.tell(tx, rs, approval.Failed, m.id(), fmt.Sprintf("%s did not take %s in %s: %s", names.name(news.Member), what, rs.Name, text.Line(news.Reason, maxReason)))
}
