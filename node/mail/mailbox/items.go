package mailbox

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/link"
	"moot/node/agent"
	"moot/node/permit/approval"
)

// An item is an Item as stored: its text is in the ledger, or among the copies.
type item struct {
	Message MessageID                 `json:"message"`
	Room    attestation.RoomID        `json:"room"`
	Name    roomName                  `json:"name"`
	Seq     uint64                    `json:"seq,omitzero"`
	Note    *Entry                    `json:"note,omitzero"` // in place of a message
	Agent   string                    `json:"agent,omitzero"`
	Holder  attestation.ParticipantID `json:"holder,omitzero"` // which agent of that name
	Sender  attestation.NodeID        `json:"sender"`
	Chain   chain                     `json:"chain,omitzero"`
	Role    Role                      `json:"role"`
	State   State                     `json:"state"`
	Code    refusal.Code              `json:"code,omitzero"`
	Reason  string                    `json:"reason,omitzero"`
	Attempt int                       `json:"attempt,omitzero"`
	Cursor  uint64                    `json:"cursor"`
	Updated time.Time                 `json:"updated"`
}

var (
	items = store.NewTable[ItemID, item](string(ItemTopic))
	// mailboxes is in the order of arrival, which cursors counts.
	mailboxes = store.NewTable[string, ItemID]("mail-box")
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

func (it item) boxKey() string { return store.Numbered(string(it.Holder)+"/", it.Cursor) }

func (s State) open() bool { return s == Pending || s == Claimed }

func (s State) retryable() bool { return s == Failed || s == Blocked }

// Mailboxes holds the items of this node's members, and reports each change to
// the item's sender.
type Mailboxes struct{ *base }

// deliver gives a message to one of this node's members, once, if its sender knew
// of that member. at is its place in the ledger or, for a Bcc, its envelope's Seen.
func (s *Mailboxes) deliver(tx *store.Tx, rs roomState, at uint64, m message, who address, role Role) error {
	it := item{Message: m.id(), Room: rs.ID, Name: rs.Name, Agent: who.agent(), Sender: m.From.node(), Chain: m.Chain, Role: role}
	if role != Bcc {
		it.Seq = at
	}
	if held, _ := rs.membership(who); who.isAgent() {
		it.Holder = held.Profile.Participant
	}
	if _, again, err := items.Get(tx, it.id()); again || err != nil {
		return err
	}
	switch in, err := s.present(tx, rs, who, min(at, cmp.Or(m.Seen, at))); {
	case err != nil:
		return err
	case !in:
		it.State, it.Code, it.Reason = Dropped, "", reasonLeft
		return s.report(tx, it)
	}
	if m.retracted() {
		it.State, it.Reason = Dropped, reasonRetracted
		return s.report(tx, it)
	}
	if err := file(tx, &it); err != nil {
		return err
	}
	if !who.isAgent() {
		if err := s.noticeMessage(tx, rs, m, role); err != nil {
			return err
		}
	}
	switch {
	case rs.stops(m, who, role):
		return s.move(tx, it, Dropped, "", reasonHops(rs))
	case role != To || !who.isAgent():
		return s.move(tx, it, Delivered, "", "")
	}
	if doubt, err := mayHaveHandled(tx, m); doubt || err != nil {
		return errors.Join(err, s.move(tx, it, Failed, CodeUncertain, reasonRestored))
	}
	return s.ask(tx, it)
}

// file gives a new item its place in a mailbox.
func file(tx *store.Tx, it *item) error {
	last, _, err := cursors.Get(tx, "item")
	it.Cursor = last + 1
	return errors.Join(err, cursors.Put(tx, "item", it.Cursor), mailboxes.Put(tx, it.boxKey(), it.id()))
}

// ask opens an item for its agent to answer, unless something blocks it.
func (s *Mailboxes) ask(tx *store.Tx, it item) error {
	p, err := s.profileOf(tx, it.Agent)
	if err != nil {
		return err
	}
	if p.Disabled {
		return s.move(tx, it, Blocked, agent.ErrSuspended.Code, "the agent is disabled")
	}
	if err := s.spend(tx, it.Sender, usage{Open: 1}); errors.Is(err, ErrQuota) {
		return s.move(tx, it, Blocked, ErrQuota.Code, reasonOf(err))
	} else if err != nil {
		return err
	}
	return errors.Join(asked.Put(tx, it.Holder, it.Chain), s.move(tx, it, Pending, "", ""))
}

// move stores an item in a new state and tells its sender.
func (s *Mailboxes) move(tx *store.Tx, it item, state State, code refusal.Code, reason string) error {
	if it.State.open() && !state.open() {
		if err := s.spend(tx, it.Sender, usage{Open: -1}); err != nil {
			return err
		}
	}
	was := it.State
	it.State, it.Code, it.Reason, it.Updated = state, code, reason, s.o.Now()
	if err := errors.Join(items.Put(tx, it.id(), it), requeue(tx, it, was)); err != nil {
		return err
	}
	if err := s.index.Update(tx, was, it.status()); err != nil || was == "" && state == Pending { // as the receipt already says
		return err
	}
	return errors.Join(s.report(tx, it), s.reportHandOff(tx, it))
}

// inform puts a note in the owner's mailbox.
func (s *Mailboxes) inform(tx *store.Tx, rs roomState, note Entry) error {
	it := item{Message: note.Message, Room: rs.ID, Name: rs.Name, Note: &note, Sender: rs.Host, Role: To, State: Delivered, Updated: s.o.Now()}
	if err := file(tx, &it); err != nil {
		return err
	}
	return errors.Join(items.Put(tx, it.id(), it), s.tell(tx, rs, approval.Failed, note.ReplyTo, note.Text))
}

// informFailure tells the owner that something which was queued will not happen.
func (s *Mailboxes) informFailure(tx *store.Tx, rs roomState, about MessageID, words string) error {
	return s.inform(tx, rs, Entry{
		Message: newID(string(s.self), attestation.Nonce()), From: s.namer(tx).node(s.self),
		Text: words, Event: EventRefused, ReplyTo: about, Sent: s.o.Now(),
	})
}

// Mark moves an open item on, and sends the receipt in the same transaction.
// An item that has ended meanwhile, say by its agent's removal, stays as it is.
func (s *Mailboxes) Mark(tx *store.Tx, id ItemID, state State, code refusal.Code, reason string) error {
	it, err := loadItem(tx, id)
	reason = text.Line(reason, maxReason)
	if err != nil || !it.State.open() || it.State == state && it.Reason == reason {
		return err
	}
	return s.move(tx, it, state, code, reason)
}

// Items returns part of a local agent's mailbox, or for "" the owner's, oldest first.
func (s *Mailboxes) Items(tx *store.Tx, agent string, q ItemQuery) ([]Item, error) {
	list, err := s.list(tx, agent, q)
	// Before the texts are read, which is most of the work.
	list = slices.DeleteFunc(list, func(it item) bool { return q.Room != "" && it.Room != q.Room || q.Role != "" && it.Role != q.Role })
	views, names := make([]Item, len(list)), s.namer(tx)
	for i := 0; err == nil && i < len(list); i++ {
		views[i], err = list[i].view(names)
	}
	return views, err
}

func (s *Mailboxes) list(tx *store.Tx, agent string, q ItemQuery) ([]item, error) {
	if q.State != "" {
		return s.listOpen(tx, agent, q)
	}
	holder, err := s.holderOf(tx, agent)
	if err != nil || holder == "" && agent != "" {
		return nil, err
	}
	page, err := store.Page(tx, mailboxes, string(holder)+"/", q.Window)
	list := make([]item, len(page))
	for i := 0; err == nil && i < len(page); i++ {
		list[i], err = loadItem(tx, page[i].Value)
	}
	return list, err
}

// view joins an item to its text.
func (it item) view(names namer) (Item, error) {
	entry, err := it.entry(names)
	return Item{
		Entry: entry, ID: it.id(), Room: it.Room, RoomName: string(it.Name), Agent: it.Agent, Sender: it.Sender,
		Role: it.Role, State: it.State, Code: it.Code, Reason: it.Reason, Attempt: it.Attempt, Cursor: it.Cursor,
	}, err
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
		if err == nil && r.Message.Value.id() != it.Message { // it was in a tail
			at, _, errPosted := posted.Get(names.tx, it.Message)
			m, _, errFind := findMessage(names.tx, it.Message)
			r, it.Seq, err = record{Message: m}, at.Seq, errors.Join(errPosted, errFind)
		}
	}
	return names.entry(it.Room, it.Seq, r), err
}

// Item returns an item as it is now.
func (s *Mailboxes) Item(tx *store.Tx, id ItemID) (Item, error) {
	it, err := loadItem(tx, id)
	if err != nil {
		return Item{}, err
	}
	holder, errHolder := s.holderOf(tx, it.Agent)
	if it.State.open() && it.Holder != holder { // as reconcile is about to store it
		it.State, it.Code, it.Reason = Dropped, "", reasonLeft
	}
	view, err := it.view(s.namer(tx))
	return view, errors.Join(err, errHolder)
}

// report tells an item's sender its state.
func (s *Mailboxes) report(tx *store.Tx, it item) error {
	r := report{it.Message, addressOf(s.self, it.Agent), it.State, it.Code, it.Reason, it.Attempt}
	if it.Sender == s.self {
		return s.receiveReport(tx, s.self, r)
	}
	if revoked, err := s.o.Directory.Revoked(tx, it.Sender); revoked || err != nil {
		return err
	}
	return link.Send(tx, s.o.Link, it.Sender, reportFact, r, link.Post{Key: attestation.Nonce(), Lane: "mail-receipt"})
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
