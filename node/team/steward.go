package team

import (
	"context"
	"errors"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/mail/mailbox"
)

// steward writes the transcripts from what the mailbox does. So they hold also
// what comes by `moot say` or `moot mail retry`, and a crash cannot part the two.
type steward struct{ *Service }

func (steward) Keeps(tx *store.Tx, id attestation.RoomID) (bool, error) {
	_, found, err := teams.Get(tx, id)
	return found, err
}

func (s steward) Posting(tx *store.Tx, p mailbox.Posting) error {
	t, found, err := teams.Get(tx, p.Room)
	if !found {
		return err
	}
	if p.Copies {
		return ErrNoCopies
	}
	to, err := addressees(tx, t, p)
	if err != nil {
		return err
	}
	said := line{Line: Line{At: s.o.Now()}, Message: p.Message}
	got := said
	got.Kind, got.Key, got.Delivery, got.Private, got.Result = Input, p.Key, Queued, true, p.Returning
	if from, ok := t.handleOf(p.As); ok {
		got.Kind, got.Peer, got.Key = Incoming, from, ""
		if got.Private, err = noteSaid(tx, t, from, said, to, p.Cause); err != nil {
			return err
		}
	}
	for _, th := range to {
		l := got
		l.Private = l.Private && th.Handle != Parent
		if err := errors.Join(th.write(tx, l), handed.Put(tx, th.handedKey(p.Message), th.Lines), th.put(tx)); err != nil {
			return err
		}
	}
	return bodies.Put(tx, thread{Room: t.Room}.bodyKey(p.Message), body{p.Text, p.Attachments})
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
func noteSaid(tx *store.Tx, t team, from Handle, l line, to []thread, cause mailbox.MessageID) (private bool, err error) {
	th, err := threadOf(tx, t.Room, from)
	if err != nil {
		return false, err
	}
	answered, err := th.lineOf(tx, cause)
	if l.Kind = Reply; len(to) == 0 {
		err = errors.Join(err, th.write(tx, l))
	}
	for _, other := range to {
		l.Kind, l.Peer = Outgoing, other.Handle
		err = errors.Join(err, th.write(tx, l))
	}
	return from != Parent && (answered.Private || answered.Seq == 0), errors.Join(err, th.put(tx))
}

// delivery is how far a line has come after a move.
func delivery(m mailbox.Move) Delivery {
	switch {
	case m.Now == mailbox.Pending:
		return Queued
	case m.Uncertain():
		return Uncertain
	case m.Now == mailbox.Claimed, m.Now == mailbox.Delivered, m.Was == mailbox.Claimed:
		return Sent
	}
	return Unsent
}

// trouble says in words why a move left mail unanswered, or is empty.
func trouble(m mailbox.Move) string {
	switch {
	case m.Now == mailbox.Pending, m.Now == mailbox.Claimed, m.Now == mailbox.Delivered:
		return ""
	case m.Uncertain():
		return "the node stopped before the turn ended; the message is not handed over again"
	}
	return m.Reason
}

func (s steward) Moved(tx *store.Tx, m mailbox.Move) error {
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
	th.follow(l.Seq, m)
	if l.Item = m.Item; l.Delivery != delivery(m) {
		l.Delivery = delivery(m)
		err = th.write(tx, l)
	} else {
		err = lines.Put(tx, th.at(l.Seq), l)
	}
	why := trouble(m)
	switch {
	case why != "" && l.Delivery == Unsent:
		err = errors.Join(err, s.notice(tx, &th, "Not handed over: "+why+"."))
	case why != "":
		err = errors.Join(err, s.notice(tx, &th, "Stopped: "+why+"."))
	case l.Kind == Input && strings.HasPrefix(m.Reason, "no-op"):
		err = errors.Join(err, s.notice(tx, &th, "The turn ended without a reply."))
	}
	if err := errors.Join(err, th.put(tx)); err != nil || why == "" || h == Parent || l.Private {
		return err
	}
	return s.reportFailure(tx, t, th, m)
}

// follow brings the thread's state in line with the mail of one of its lines.
func (th *thread) follow(seq uint64, m mailbox.Move) {
	th.Open = slices.DeleteFunc(th.Open, func(open uint64) bool { return open == seq })
	if th.InHand == seq {
		th.InHand = 0
	}
	if m.Now == mailbox.Claimed {
		th.InHand = seq
	}
	if m.Now == mailbox.Pending || m.Now == mailbox.Claimed {
		th.Open = append(th.Open, seq)
		slices.Sort(th.Open)
	}
	if th.Reason = trouble(m); th.Reason == ErrInterrupted.Message {
		th.Reason = ""
	}
}

func (s *Service) notice(tx *store.Tx, th *thread, words string) error {
	return th.write(tx, line{Line: Line{Kind: Notice, Text: words, At: s.o.Now()}})
}

// reportFailure tells the controller that a result will not come, or it would
// go on expecting one.
func (s steward) reportFailure(tx *store.Tx, t team, th thread, m mailbox.Move) error {
	if m.Was != "" && m.Now != mailbox.Dropped {
		item, err := s.o.Mailbox.Mailboxes.Item(tx, m.Item)
		if err != nil {
			return err
		}
		if err := s.giveResult(tx, t, item, "(From the node) There is no result: "+trouble(m)+"."); !refusal.Final(err) {
			return err
		}
	}
	// Mail that was refused at once has woken nobody, and so this wakes nobody
	// either: that is how the hop limit ends a loop. The sender has the receipt.
	parent, err := threadOf(tx, t.Room, Parent)
	if err != nil {
		return err
	}
	return errors.Join(s.notice(tx, &parent, "Mail to "+string(th.Handle)+" went unanswered: "+trouble(m)+"."), parent.put(tx))
}

func (s *Service) giveResult(tx *store.Tx, t team, cause mailbox.Item, result string) error {
	_, err := s.o.Mailbox.Sender.Post(tx, t.Room, mailbox.Letter{
		As: cause.Agent, Text: result, To: []string{s.o.Mailbox.Rooms.FullName(tx, string(t.controller()))},
		ReplyTo: cause.Message, Exact: true, Returning: true,
	}, &cause)
	return err
}

func (s steward) Purge(ctx context.Context, id attestation.RoomID) error {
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
	return errors.Join(
		purge(ctx, db, threads, threadKey(prefix)), purge(ctx, db, lines, prefix), purge(ctx, db, bodies, prefix),
		purge(ctx, db, changes, prefix), purge(ctx, db, handed, prefix), purge(ctx, db, starts, prefix))
}

func purge[K ~string, V any](ctx context.Context, db *store.DB, table store.Table[K, V], prefix K) error {
	return table.Purge(ctx, db, prefix, func(*store.Tx, K, V) (bool, error) { return true, nil })
}
