package mailbox

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
)

// A backlog holds back all that this node has for a room's host, from the moment when the room loses
// its host until the next one has been sent it, in order. The messages are in tails and in queued,
// and the retractions in unheard, so of these it only says how far the sending has come.
type backlog struct {
	Room  attestation.RoomID `json:"room"`
	Round string             `json:"round"` // another for each host

	Drained  bool `json:"drained,omitzero"`   // the outbox has nothing more for an earlier host
	GiveBack bool `json:"give_back,omitzero"` // the queued messages are for no host
	Stranded bool `json:"stranded,omitzero"`  // nor is any later one, while the room stays closed
	Checked  bool `json:"checked,omitzero"`   // the roster has been held against the owner's consents

	First  []order      `json:"first,omitzero"` // what the messages depend on
	Tail   string       `json:"tail,omitzero"`
	Queued store.Cursor `json:"queued,omitzero"`
	Blank  string       `json:"blank,omitzero"`
	Orders []order      `json:"orders,omitzero"`

	Excluded []attestation.NodeID `json:"excluded,omitzero"` // the nodes whose removal has gone ahead
}

var backlogs = store.NewTable[attestation.RoomID, backlog]("mail-backlog")

// editBacklog reports whether the room has one.
func editBacklog(tx *store.Tx, id attestation.RoomID, edit func(*backlog)) (bool, error) {
	bl, found, err := backlogs.Get(tx, id)
	if !found {
		return false, err
	}
	edit(&bl)
	return true, backlogs.Put(tx, id, bl)
}

// holdBack takes what waits for a room's host out of the outbox, and begins the backlog anew.
func (s *base) holdBack(tx *store.Tx, rs roomState) error {
	was, _, errGet := backlogs.Get(tx, rs.ID)
	bl := backlog{Room: rs.ID, Round: attestation.Nonce(), GiveBack: rs.Closed && (was.GiveBack || !rs.reads(s.self)), First: was.First}
	errOrders := link.Withdraw(tx, s.o.Link, orderFact, roomLane(rs.ID), func(o order) bool {
		bl.Orders = append(bl.Orders, o)
		return true
	})
	bl.Orders = append(bl.Orders, was.Orders...)
	_, err := s.drain(tx, rs) // the rest, if there is more than a transaction holds, is the first step
	return errors.Join(errGet, errOrders, err, backlogs.Put(tx, rs.ID, bl))
}

// drain withdraws some messages and retractions from the outbox, and reports whether that was all.
func (s *base) drain(tx *store.Tx, rs roomState) (all bool, err error) {
	const blankCost = pageBytes / 4 // it may go to every member
	left, lane, unlisted := pageBytes, roomLane(rs.ID), false
	afford := func(cost int) bool {
		if left <= 0 {
			return false
		}
		left -= cost
		return true
	}
	errMessages := link.Withdraw(tx, s.o.Link, envelopeFact, lane, func(p envelope) bool {
		if !afford(record{Message: p.Message}.weight()) {
			return false
		}
		// Store format 1 had a queued message only in the outbox. The later ones must stay behind it.
		id := p.Message.Value.id()
		_, listed, errFind := findMessage(tx, id)
		d, _, errSent := dispatches.Get(tx, id)
		if unlisted = unlisted || !listed; !listed || unlisted && d.Queued > 0 {
			err = errors.Join(err, d.unqueue(tx), noteQueued(tx, p.Message))
		}
		err = errors.Join(err, errFind, errSent)
		return true
	})
	errBlanks := link.Withdraw(tx, s.o.Link, retractionFact, lane, func(b blank) bool {
		if !afford(blankCost) {
			return false
		}
		if rs.Closed { // no host may ever tell the others
			holders, errHolders := holdersOf(tx, rs, b.Message.Value.id())
			err = errors.Join(err, errHolders, s.sendBlank(tx, holders, b.Message))
		}
		return true
	})
	errCarried := link.Withdraw(tx, s.o.Link, carryFact, lane, func(carried) bool { return afford(1 << 10) })
	return left > 0, errors.Join(err, errMessages, errBlanks, errCarried)
}

// clear works a backlog off, as far as the room's state lets it, until ctx ends.
func (s *successions) clear(ctx context.Context, bl backlog) {
	id := bl.Room
	s.retry("send the backlog of "+string(id), roomStates.Row(id)).Keep(ctx, func() (err error) {
		var refused errand
		for more := true; more && err == nil && ctx.Err() == nil; {
			was := refused
			refused = errand{}
			more, err = store.Write(s.o.DB, func(tx *store.Tx) (bool, error) { return s.step(tx, id, was, &refused) })
			if refused.name != "" { // this node is the host, and what it wrote before refusing is gone
				more, err = true, nil
			}
		}
		return err
	})
}

// An errand is one thing in a backlog.
type errand struct {
	name     string
	send     func() error
	returned func(cause error) error
	cause    error
}

// step does the next thing in a backlog, and reports whether there was one. An errand
// that is refused it puts in refused, and gives up when it comes back as was.
func (s *successions) step(tx *store.Tx, id attestation.RoomID, was errand, refused *errand) (bool, error) {
	bl, found, errBacklog := backlogs.Get(tx, id)
	rs, last, err := loadWithHead(tx, id)
	if err := cmp.Or(errBacklog, err); err != nil || !found {
		return false, err
	}
	switch ended := rs.Closed && !rs.Orphaned; {
	case rs.Cutting:
		return s.cut(tx, id)
	case !bl.Drained:
		bl.Drained, err = s.drain(tx, rs)
	case ended || bl.GiveBack:
		if bl.GiveBack, err = s.giveBack(tx, rs, &bl); ended && !bl.GiveBack {
			return false, errors.Join(err, backlogs.Delete(tx, id))
		}
	case rs.channel() == "":
		return false, nil
	case !bl.Checked:
		bl.Checked, err = true, s.checkAgents(tx, rs, &bl)
	default:
		var e errand
		switch e, err = s.next(tx, rs, last, &bl); {
		case err != nil:
		case e.name == "":
			return false, backlogs.Delete(tx, id)
		case e.name == was.name:
			err = e.returned(was.cause)
		default:
			if err = e.send(); refusal.Final(err) {
				*refused = errand{name: e.name, cause: err}
			}
		}
	}
	return true, errors.Join(err, backlogs.Put(tx, id, bl))
}

var errStranded = ErrClosed.Because("the room has gone on without this node")

// giveBack returns the next queued message to its sender, and reports whether there was one.
func (s *successions) giveBack(tx *store.Tx, rs roomState, bl *backlog) (bool, error) {
	next, err := queued.After(tx, rs.ID, bl.Queued, 1)
	if len(next) == 0 {
		return false, err
	}
	cause, p := error(ErrClosed), envelope{Message: next[0].Value, Seen: next[0].Value.Value.Seen}
	if bl.Queued = next[0].Cursor; rs.Orphaned {
		cause = errStranded
	}
	return true, s.sender.envelopeReturned(tx, rs.Host, p, cause)
}

// checkAgents orders what an earlier host may have been told of this node's agents, and never wrote down.
func (s *successions) checkAgents(tx *store.Tx, rs roomState, bl *backlog) error {
	for _, held := range rs.Members {
		if held.Address.node() != s.self || !held.Address.isAgent() {
			continue
		}
		o := order{Room: rs.ID, Member: held.Address}
		given, allowed, err := consents.Get(tx, memberKey(rs.ID, held.Address))
		switch o.Profile = given.Told; {
		case err != nil:
			return err
		case !allowed && !held.Invited:
			o.Op = opRemove
			bl.Orders = append(bl.Orders, o)
		case allowed && held.Invited:
			o.Op = opAccept
			bl.First = append(bl.First, o)
		case allowed && !held.Profile.equal(given.Told):
			o.Op = opUpdate
			bl.Orders = append(bl.Orders, o)
		}
	}
	return nil
}

// next takes the next errand off a backlog. At the end it has no name.
func (s *successions) next(tx *store.Tx, rs roomState, last uint64, bl *backlog) (errand, error) {
	if len(bl.First) > 0 {
		if o := bl.First[0]; o.Op == opExclude {
			bl.Excluded = append(bl.Excluded, o.Member.node())
		}
		return s.orderErrand(tx, rs, last, &bl.First), nil
	}
	if key, c, err := rowAfter(tx, tails, rs.ID, bl.Tail); key != "" || err != nil {
		if bl.excludeFirst(rs, s.self, c.Message.Value) {
			return s.next(tx, rs, last, bl)
		}
		bl.Tail = key
		_, back, errBack := returns.Get(tx, envelope{Message: c.Message}.key())
		switch m := c.Message.Value; {
		case back || m.retracted():
			return errand{name: key, send: func() error { return nil }, returned: func(error) error { return nil }}, cmp.Or(err, errBack)
		case m.From.node() == s.self:
			return s.messageErrand(tx, rs, last, bl, c.Message), cmp.Or(err, errBack)
		}
		return errand{name: key, returned: func(error) error { return nil }, send: func() error {
			if err := s.checkReaders(tx, rs, bl, c.Message.Value); err != nil {
				return err
			}
			return toHost(tx, s.base, rs, carryFact, c, s.host.receiveCarried)
		}}, cmp.Or(err, errBack)
	}
	if next, err := queued.After(tx, rs.ID, bl.Queued, 1); err != nil {
		return errand{}, err
	} else if len(next) > 0 {
		if bl.excludeFirst(rs, s.self, next[0].Value.Value) {
			return s.next(tx, rs, last, bl)
		}
		bl.Queued = next[0].Cursor
		return s.messageErrand(tx, rs, last, bl, next[0].Value), nil
	}
	if key, m, err := rowAfter(tx, unheard, rs.ID, bl.Blank); key != "" || err != nil {
		bl.Blank = key
		b := blank{m, last}
		return errand{
			name:     key,
			send:     func() error { return toHost(tx, s.base, rs, retractionFact, b, s.sender.receiveRetraction) },
			returned: func(cause error) error { return s.sender.retractionReturned(tx, rs.Host, b, cause) },
		}, err
	}
	if len(bl.Orders) > 0 {
		return s.orderErrand(tx, rs, last, &bl.Orders), nil
	}
	return errand{}, nil
}

func (s *successions) orderErrand(tx *store.Tx, rs roomState, last uint64, orders *[]order) errand {
	o := (*orders)[0]
	o.Seen, *orders = last, slices.Clone((*orders)[1:])
	return errand{
		name:     string(o.Op) + " " + string(o.Member),
		send:     func() error { return toHost(tx, s.base, rs, orderFact, o, s.host.applyOrder) },
		returned: func(cause error) error { return s.memberships.orderReturned(tx, rs.Host, o, cause) },
	}
}

func (s *successions) messageErrand(tx *store.Tx, rs roomState, last uint64, bl *backlog, m signed) errand {
	p := envelope{Message: m, Seen: last}
	enter := func(tx *store.Tx, from attestation.NodeID, p envelope) error {
		return errors.Join(unqueue(tx, m.Value.id()), s.sender.receiveEnvelope(tx, from, p))
	}
	return errand{
		name: string(m.Value.id()),
		send: func() error {
			if err := s.checkReaders(tx, rs, bl, m.Value); err != nil {
				return err
			}
			return toHost(tx, s.base, rs, envelopeFact, p, enter)
		},
		returned: func(cause error) error { return s.sender.envelopeReturned(tx, rs.Host, p, cause) },
	}
}

// toHost queues a fact for a room's host, or on the host itself receives it.
func toHost[T any](tx *store.Tx, s *base, rs roomState, fact link.Fact[T], value T, receive func(*store.Tx, attestation.NodeID, T) error) error {
	if rs.Host == s.self {
		return receive(tx, s.self, value)
	}
	return queue(tx, s.o.Link, rs.Host, rs.ID, fact, value)
}

// rowAfter returns a room's first row past a key. If there is none, its key is empty.
func rowAfter[V any](tx *store.Tx, table store.Table[string, V], id attestation.RoomID, after string) (key string, value V, err error) {
	err = table.Scan(tx, store.Range[string]{Prefix: string(id) + " ", From: after}, func(k string, v V) (bool, error) {
		if k != after {
			key, value = k, v
		}
		return key == "", nil
	})
	return key, value, err
}

// sendAgain is for a host that has recovered: it may have acknowledged messages and retractions that no member got back from it.
func (s *base) sendAgain(tx *store.Tx, id attestation.RoomID, host attestation.NodeID) error {
	rs, _, err := roomStates.Get(tx, id)
	if err != nil || !rs.writtenBy(host) || !rs.reads(s.self) {
		return err
	}
	return s.holdBack(tx, rs)
}

// sendQueuedAgain is sendAgain, if a message is queued that the ledger lacks.
func (s *base) sendQueuedAgain(tx *store.Tx, rs roomState) error {
	waiting, err := queued.After(tx, rs.ID, 0, 1)
	if len(waiting) == 0 {
		return err
	}
	return s.sendAgain(tx, rs.ID, rs.Host)
}
