package mailbox

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/link"
	"moot/node/agent"
	"moot/seeddir"
)

// An item is an Item as stored: its text is in the ledger, or among the copies.
type item struct {
	Message MessageID          `json:"message"`
	Room    attestation.RoomID `json:"room"`
	Name    roomName           `json:"name"`
	Seq     uint64             `json:"seq,omitzero"`
	Note    *Entry             `json:"note,omitzero"` // in place of a message
	Agent   string             `json:"agent,omitzero"`
	Sender  attestation.NodeID `json:"sender"`
	Chain   chain              `json:"chain,omitzero"`
	Role    Role               `json:"role"`
	State   State              `json:"state"`
	Reason  string             `json:"reason,omitzero"`
	Attempt int                `json:"attempt,omitzero"`
	Cursor  uint64             `json:"cursor"`
	Updated time.Time          `json:"updated"`
}

var (
	items = store.NewTable[ItemID, item](string(ItemTopic))
	// The indexes are in the order of arrival, which cursors counts.
	mailboxes = store.NewTable[string, ItemID]("mail-box")
	openItems = store.NewTable[string, ItemID]("mail-open")
	cursors   = store.NewTable[string, uint64]("mail-cursor")
)

func itemID(id MessageID, agent string) ItemID {
	if agent == "" {
		return ItemID(id)
	}
	return ItemID(string(id) + "." + agent)
}

func (it item) id() ItemID { return itemID(it.Message, it.Agent) }

func loadItem(tx *store.Tx, id ItemID) (item, error) {
	it, found, err := items.Get(tx, id)
	if err == nil && !found {
		err = ErrUnknownMessage.Because("there is no item %.80q", id)
	}
	return it, err
}

func boxKey(agent string, cursor uint64) string { return fmt.Sprintf("%s/%016x", agent, cursor) }

func (s State) open() bool { return s == Pending || s == Claimed }

func (s State) retryable() bool { return s == Failed || s == Blocked }

// Mailboxes holds the items of this node's members, and reports each change to
// the item's sender.
type Mailboxes struct {
	self      attestation.NodeID
	now       attestation.Clock
	link      *link.Link
	directory *seeddir.Directory
	agents    *agent.Service
	steward   Steward
	quotas    *quotas
	receipts  *receiptBook
}

// deliver gives a message to one of this node's members, once.
func (s *Mailboxes) deliver(tx *store.Tx, rs roomState, seq uint64, m message, who address, role Role) error {
	it := item{Message: m.id(), Room: rs.ID, Name: rs.Name, Seq: seq, Agent: who.agent(), Sender: m.From.node(), Chain: m.Chain, Role: role}
	if _, again, err := items.Get(tx, it.id()); again || err != nil {
		return err
	}
	switch in, err := present(tx, s.agents, rs, who); {
	case err != nil:
		return err
	case !in:
		it.State, it.Reason = Dropped, reasonLeft
		return s.report(tx, it)
	}
	if err := file(tx, &it); err != nil {
		return err
	}
	switch {
	case rs.stops(m, who, role):
		return s.move(tx, it, Dropped, reasonHops(rs))
	case role != To || !who.isAgent():
		return s.move(tx, it, Delivered, "")
	}
	if doubt, err := inDoubt(tx, rs.ID); doubt || err != nil {
		return errors.Join(err, s.move(tx, it, Failed, reasonRestored))
	}
	return s.ask(tx, it)
}

// file gives a new item its place in a mailbox.
func file(tx *store.Tx, it *item) error {
	last, _, err := cursors.Get(tx, "item")
	it.Cursor = last + 1
	return errors.Join(err, cursors.Put(tx, "item", it.Cursor), mailboxes.Put(tx, boxKey(it.Agent, it.Cursor), it.id()))
}

// ask opens an item for its agent to answer, unless something blocks it.
func (s *Mailboxes) ask(tx *store.Tx, it item) error {
	p, err := profileOf(tx, s.agents, it.Agent)
	if err != nil {
		return err
	}
	if p.Disabled {
		return s.move(tx, it, Blocked, "the agent is disabled")
	}
	if err := s.quotas.spend(tx, it.Sender, usage{Open: 1}); errors.Is(err, ErrQuota) {
		return s.move(tx, it, Blocked, reasonOf(err))
	} else if err != nil {
		return err
	}
	return errors.Join(asked.Put(tx, it.Agent, it.Chain), openItems.Put(tx, boxKey("", it.Cursor), it.id()), s.move(tx, it, Pending, ""))
}

// move stores an item in a new state and tells its sender.
func (s *Mailboxes) move(tx *store.Tx, it item, state State, reason string) error {
	if it.State.open() && !state.open() {
		if err := errors.Join(openItems.Delete(tx, boxKey("", it.Cursor)), s.quotas.spend(tx, it.Sender, usage{Open: -1})); err != nil {
			return err
		}
	}
	moved := Move{Room: it.Room, Message: it.Message, Agent: it.Agent, Item: it.id(), Was: it.State, Now: state, Reason: reason}
	it.State, it.Reason, it.Updated = state, reason, s.now()
	if err := items.Put(tx, it.id(), it); err != nil {
		return err
	}
	if err := s.steward.Moved(tx, moved); err != nil || moved.Was == "" && state == Pending { // as the receipt already says
		return err
	}
	return s.report(tx, it)
}

// inform puts a note in the owner's mailbox.
func (s *Mailboxes) inform(tx *store.Tx, rs roomState, note Entry) error {
	it := item{Message: note.Message, Room: rs.ID, Name: rs.Name, Note: &note, Sender: rs.Host, Role: To, State: Delivered, Updated: s.now()}
	if err := file(tx, &it); err != nil {
		return err
	}
	return items.Put(tx, it.id(), it)
}

// informFailure tells the owner that something which was queued will not happen.
func (s *Mailboxes) informFailure(tx *store.Tx, rs roomState, about MessageID, words string) error {
	return s.inform(tx, rs, Entry{
		Message: newID(string(s.self), attestation.Nonce()), From: newNamer(tx, s.directory).node(s.self),
		Text: words, Event: EventRefused, ReplyTo: about, Sent: s.now(),
	})
}

// Mark moves an open item on, and sends the receipt in the same transaction.
// An item that has ended meanwhile, say by its agent's removal, stays as it is.
func (s *Mailboxes) Mark(tx *store.Tx, id ItemID, state State, reason string) error {
	if !slices.Contains([]State{Pending, Claimed, Delivered, Failed, Dropped, Blocked}, state) {
		return ErrState
	}
	it, err := loadItem(tx, id)
	reason = text.Line(reason, maxReason)
	if err != nil || !it.State.open() || it.State == state && it.Reason == reason {
		return err
	}
	return s.move(tx, it, state, reason)
}

func listOpen(tx *store.Tx, wanted func(item) bool) ([]item, error) {
	var open []item
	err := openItems.Scan(tx, store.Range[string]{}, func(_ string, id ItemID) (bool, error) {
		it, _, err := items.Get(tx, id)
		if wanted(it) {
			open = append(open, it)
		}
		return true, err
	})
	return open, err
}

func (s *Mailboxes) dropOpen(tx *store.Tx, id attestation.RoomID, agent string) error {
	open, err := listOpen(tx, func(it item) bool { return it.Room == id && it.Agent == agent })
	for _, it := range open {
		err = errors.Join(err, s.move(tx, it, Dropped, reasonLeft))
	}
	return err
}

// Open returns every item that is pending or claimed, oldest first.
func (s *Mailboxes) Open(tx *store.Tx) ([]Item, error) {
	open, err := listOpen(tx, func(item) bool { return true })
	if err != nil {
		return nil, err
	}
	return s.withTexts(tx, open)
}

// Items returns part of a local agent's mailbox, or for "" the owner's, oldest first.
func (s *Mailboxes) Items(tx *store.Tx, agent string, q ItemQuery) ([]Item, error) {
	var list []item
	var err error
	if q.Open {
		list, err = listOpen(tx, func(it item) bool { return it.Agent == agent && it.Cursor > q.After })
		if q.Last > 0 {
			list = list[max(0, len(list)-q.Last):]
		}
	} else {
		err = mailboxes.Scan(tx, store.Range[string]{Prefix: agent + "/", Reverse: true}, func(_ string, id ItemID) (bool, error) {
			it, _, err := items.Get(tx, id)
			if it.Cursor <= q.After {
				return false, err
			}
			list = append(list, it)
			return len(list) != q.Last, err
		})
		slices.Reverse(list)
	}
	if err != nil {
		return nil, err
	}
	return s.withTexts(tx, list)
}

// withTexts joins items to their texts.
func (s *Mailboxes) withTexts(tx *store.Tx, list []item) ([]Item, error) {
	views, names := make([]Item, len(list)), newNamer(tx, s.directory)
	for i, it := range list {
		entry, err := it.entry(names)
		if err != nil {
			return nil, err
		}
		views[i] = Item{
			Entry: entry, ID: it.id(), Room: it.Room, RoomName: string(it.Name), Agent: it.Agent, Sender: it.Sender,
			Role: it.Role, State: it.State, Reason: it.Reason, Attempt: it.Attempt, Cursor: it.Cursor,
		}
	}
	return views, nil
}

func (it item) entry(names namer) (Entry, error) {
	var r record
	var err error
	switch {
	case it.Note != nil:
		return *it.Note, nil
	case it.Role == Bcc:
		r.Message, _, err = copies.Get(names.tx, it.Message)
	default:
		r, _, err = ledgers.At(names.tx, it.Room, store.Cursor(it.Seq))
	}
	return names.entry(it.Room, it.Seq, r), err
}

// An Item is a message in the mailbox of one of this node's members. A Bcc that
// is in no ledger has no Seq.
type Item struct {
	Entry
	ID       ItemID             `json:"item"`
	Room     attestation.RoomID `json:"room_id"`
	RoomName string             `json:"room"`
	Agent    string             `json:"agent,omitzero" doc:"The local agent whose mailbox it is in; empty for the owner."`
	Sender   attestation.NodeID `json:"sender_node"`
	Role     Role               `json:"role" enum:"to,cc,bcc"`
	State    State              `json:"state"`
	Reason   string             `json:"reason,omitzero"`
	Attempt  int                `json:"attempt" doc:"Raised by each retry."`
	Cursor   uint64             `json:"cursor" doc:"Its place in the mailbox."`
}

// Item returns an item as it is now.
func (s *Mailboxes) Item(tx *store.Tx, id ItemID) (Item, error) {
	it, err := loadItem(tx, id)
	if err != nil {
		return Item{}, err
	}
	views, err := s.withTexts(tx, []item{it})
	if err != nil {
		return Item{}, err
	}
	return views[0], nil
}

// report tells an item's sender its state.
func (s *Mailboxes) report(tx *store.Tx, it item) error {
	r := report{it.Message, addressOf(s.self, it.Agent), it.State, it.Reason, it.Attempt}
	if it.Sender == s.self {
		return s.receipts.receiveReport(tx, s.self, r)
	}
	if revoked, err := s.directory.Revoked(tx, it.Sender); revoked || err != nil {
		return err
	}
	return link.Send(tx, s.link, it.Sender, reportFact, r, link.Post{Key: attestation.Nonce(), Lane: "mail-receipt"})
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
