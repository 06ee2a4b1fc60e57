package team

import (
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/mail/mailbox"
)

// index writes the threads from what the mailbox does. So they hold also what
// comes by `moot say` or `moot mail retry`, and a crash cannot part the two.
type index struct{ *Service }

func (index) Covers(tx *store.Tx, id attestation.RoomID) (bool, error) {
	_, found, err := teams.Get(tx, id)
	return found, err
}

func (s index) Add(tx *store.Tx, p mailbox.Posting) error {
	t, found, err := teams.Get(tx, p.Room)
	if !found {
		return err
	}
	if len(p.Cc)+len(p.Bcc) > 0 {
		return ErrNoCopies
	}
	to, err := addressees(tx, t, p)
	if err != nil {
		return err
	}
	got := line{Kind: Input, Message: p.Message, Key: p.Key, Private: true, Result: p.Returning}
	if from, ok := t.handleOf(p.As); ok {
		got.Kind, got.Peer, got.Key = Incoming, from, ""
		if got.Private, err = s.noteSaid(tx, p, from, to); err != nil {
			return err
		}
		got.Shared = !got.Private
	}
	for _, th := range to {
		l := got
		l.Private = l.Private && th.Handle != Parent
		err = errors.Join(err, th.add(tx, l, s.o.Now()), th.put(tx))
	}
	return err
}

func addressees(tx *store.Tx, t team, p mailbox.Posting) (to []thread, err error) {
	for _, name := range p.Wakes {
		h, in := t.handleOf(name)
		if !in {
			return nil, ErrRetired
		}
		th, err := threadOf(tx, t.Room, h)
		if err != nil {
			return nil, err
		}
		// A result is never turned away: there is at most one for each message let in.
		if len(th.Open) >= MaxQueued && !p.Returning {
			return nil, ErrBusy.Because("%s has %d messages waiting", h, len(th.Open)).Then("wait until it has answered some")
		}
		to = append(to, th)
	}
	return to, nil
}

// noteSaid writes a message in its sender's thread, and reports whether it is private.
func (s index) noteSaid(tx *store.Tx, p mailbox.Posting, from Handle, to []thread) (private bool, err error) {
	th, err := threadOf(tx, p.Room, from)
	if err != nil {
		return false, err
	}
	answered, err := th.lineOf(tx, p.Cause)
	if len(to) == 0 {
		err = errors.Join(err, th.add(tx, line{Kind: Reply, Message: p.Message}, s.o.Now()))
	}
	for _, other := range to {
		err = errors.Join(err, th.add(tx, line{Kind: Outgoing, Peer: other.Handle, Message: p.Message}, s.o.Now()))
	}
	return from != Parent && (answered.Private || answered.Seq == 0), errors.Join(err, th.put(tx))
}

// trouble says in words why mail went unanswered, or is empty.
func trouble(m mailbox.Status) string {
	switch {
	case m.State == mailbox.Pending, m.State == mailbox.Claimed, m.State == mailbox.Delivered:
		return ""
	case m.Code == mailbox.CodeUncertain:
		return "the node stopped before the turn ended; the message is not handed over again"
	}
	return m.Reason
}

func (s index) Update(tx *store.Tx, was mailbox.State, m mailbox.Status) error {
	t, found, err := teams.Get(tx, m.Room)
	h, in := t.handleOf(m.Agent)
	if !found || !in {
		return err
	}
	th, err := threadOf(tx, t.Room, h)
	if err != nil {
		return err
	}
	l, err := th.lineOf(tx, m.Message)
	if err != nil || l.Seq == 0 {
		return err
	}
	th.Open = slices.DeleteFunc(th.Open, func(seq uint64) bool { return seq == l.Seq })
	if m.State == mailbox.Pending || m.State == mailbox.Claimed {
		th.Open = append(th.Open, l.Seq)
		slices.Sort(th.Open)
	}
	l.Handed = was == mailbox.Claimed || m.State == mailbox.Claimed || m.State == mailbox.Delivered
	if looksSame := was == "" && l.queued() || was == mailbox.Claimed && m.State == mailbox.Delivered; !looksSame {
		err = th.write(tx, l)
	}
	why := trouble(m)
	if th.Reason = why; m.Code == ErrInterrupted.Code {
		th.Reason = ""
	}
	switch {
	case why != "" && l.delivery() == Unsent:
		err = errors.Join(err, s.notice(tx, &th, "Not handed over: "+why+"."))
	case why != "":
		err = errors.Join(err, s.notice(tx, &th, "Stopped: "+why+"."))
	case l.Kind == Input && m.Code == mailbox.CodeNoOp:
		err = errors.Join(err, s.notice(tx, &th, "The turn ended without a reply."))
	}
	if err := errors.Join(err, th.put(tx)); err != nil || why == "" || h == Parent || l.Private {
		return err
	}
	return s.reportFailure(tx, t, h, th.speaker(), was, m)
}

func (s *Service) notice(tx *store.Tx, th *thread, words string) error {
	return s.tell(tx, th, Notice, words)
}

// tell adds a line of the node's own.
func (s *Service) tell(tx *store.Tx, th *thread, kind Kind, words string) error {
	return th.add(tx, line{Kind: kind, Text: words, At: s.o.Now()}, s.o.Now())
}

// reportFailure tells the controller that a result will not come, or it would
// go on expecting one.
func (s index) reportFailure(tx *store.Tx, t team, h Handle, speaker agent.Origin, was mailbox.State, m mailbox.Status) error {
	if was != "" && m.State != mailbox.Dropped {
		item, err := s.o.Mailbox.Mailboxes.Item(tx, m.Item)
		if err != nil {
			return err
		}
		if err := s.giveResult(tx, t, item, "(From the node) There is no result: "+trouble(m)+".", item.Origin.With(speaker)); !refusal.Final(err) {
			return err
		}
	}
	// Mail that was refused at once has woken nobody, and so this wakes nobody
	// either: that is how the hop limit ends a loop. The sender has the receipt.
	parent, err := threadOf(tx, t.Room, Parent)
	if err != nil {
		return err
	}
	return errors.Join(s.notice(tx, &parent, "Mail to "+string(h)+" went unanswered: "+trouble(m)+"."), parent.put(tx))
}

func (s *Service) giveResult(tx *store.Tx, t team, cause mailbox.Item, result string, origin agent.Origin) error {
	_, err := s.o.Mailbox.Sender.Post(tx, t.Room, mailbox.Letter{
		As: cause.Agent, Text: result, To: []string{s.o.Mailbox.Rooms.FullName(tx, string(t.controller()))},
		ReplyTo: cause.Message, Exact: true, Returning: true, Origin: origin,
	}, &cause)
	return err
}

func (s index) Purge(ctx context.Context, id attestation.RoomID) error {
	db, prefix := s.o.DB, string(id)+" "
	err := db.Update(func(tx *store.Tx) error {
		tx.Urgent()
		t, found, err := teams.Get(tx, id)
		if !found {
			return err
		}
		for _, m := range t.Members[1:] {
			err = errors.Join(err, s.dismiss(tx, m.Agent))
		}
		return errors.Join(err, teams.Delete(tx, id))
	})
	if err != nil {
		return err
	}
	return errors.Join(purge(ctx, db, threads, threadKey(prefix)), purge(ctx, db, lines, prefix), purge(ctx, db, changes, prefix), purge(ctx, db, starts, prefix), s.tidy())
}

func purge[K ~string, V any](ctx context.Context, db *store.DB, table store.Table[K, V], prefix K) error {
	return table.Purge(ctx, db, prefix, func(*store.Tx, K, V) (bool, error) { return true, nil })
}
