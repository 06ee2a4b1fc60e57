package delivery

import (
	"context"
	"sync"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// maxSteered keeps a sender from stretching one call of the budget over any
// number of messages.
const maxSteered = 8

// steer offers a lane's next items to the turn that runs in it, until ctx ends, and
// returns those that the turn may have seen. Whatever it cannot take, such as mail
// that another node pays for, waits, and so does all that follows, to keep the order.
func (s *Service) steer(ctx context.Context, l lane, heard *agent.Influence, steers func(mailbox.Item) (about string, ok bool), offers chan<- inquirium.Steering) (taken []mailbox.ItemID) {
	for len(taken) < maxSteered {
		next, err := s.next(ctx, l)
		if err != nil || next.Origin.Payer != heard.Origin().Payer || len(next.Attachments) > 0 {
			break
		}
		about, ok := steers(next)
		if !ok {
			break
		}
		o := &offer{s: s, heard: heard, id: next.ID, answered: make(chan struct{})}
		select {
		case offers <- inquirium.Steering{Text: inquirium.Steer(about, next.Text), Claim: o.claim, Taken: o.taken}:
			select {
			case <-o.answered:
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
		if !o.close() {
			break
		}
		taken = append(taken, next.ID)
	}
	return taken
}

// next waits for a lane's oldest pending item.
func (s *Service) next(ctx context.Context, l lane) (next mailbox.Item, err error) {
	err = s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		open, err := s.o.Mailbox.Mailboxes.Items(tx, string(l.agent), mailbox.ItemQuery{State: mailbox.Pending, Room: l.room, First: 1})
		if len(open) > 0 {
			next = open[0]
		}
		return len(open) > 0, err
	}, mailbox.LaneTopic)
	return next, err
}

// An offer is one item on its way into a running turn.
type offer struct {
	s        *Service
	heard    *agent.Influence
	id       mailbox.ItemID
	answered chan struct{}
	once     sync.Once

	// These are read and written in transactions only, which run one at a time.
	claimed, closed bool
}

func (o *offer) claim() (ok bool) {
	return o.s.o.DB.Update(func(tx *store.Tx) error {
		item, err := o.s.o.Mailbox.Mailboxes.Item(tx, o.id)
		if ok = err == nil && item.State == mailbox.Pending && !o.closed; !ok {
			return err
		}
		if err := o.heard.Add(tx, item.Origin); err != nil {
			return err
		}
		tx.OnCommit(func() { o.claimed = true })
		return o.s.o.Mailbox.Mailboxes.Mark(tx, o.id, mailbox.Claimed, "", "")
	}) == nil && ok
}

// taken puts back an item that the harness declined. Should that fail, the item
// stays claimed, and its lane reports it as uncertain.
func (o *offer) taken(ok bool) {
	defer o.once.Do(func() { close(o.answered) })
	if ok {
		return
	}
	_ = o.s.o.DB.Update(func(tx *store.Tx) error {
		if !o.claimed || o.closed {
			return nil
		}
		o.claimed = false
		return o.s.mark(tx, o.id, verdict{state: mailbox.Pending})
	})
}

// close ends the offer, and reports whether the turn has the item.
func (o *offer) close() (claimed bool) {
	_ = o.s.o.DB.Update(func(*store.Tx) error { // it writes nothing
		o.closed, claimed = true, o.claimed
		return nil
	})
	return claimed
}
