package delivery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/team"
	"moot/node/tools/toolbox"
)

// An itemTurn is one call of an agent, for a claimed item.
type itemTurn struct {
	item    mailbox.Item
	job     agent.Job
	task    *agent.MailTurn  // the job's
	steered []mailbox.ItemID // the further items that the call took
	origin  agent.Origin     // of its reply
	// part is set in a team's room. It then says what the agent is told, and who gets its reply.
	part *team.ThreadTurn
	// lostBefore is set if an earlier turn found the session lost.
	lostBefore bool
}

// deliver takes an item to a final state. Its error is the store's.
func (s *Service) deliver(ctx context.Context, id mailbox.ItemID) error {
	if ctx.Err() != nil {
		return nil
	}
	// Attachments come before the claim: a restart during a slow fetch leaves
	// nothing uncertain.
	item, err := store.Read(s.o.DB, func(tx *store.Tx) (mailbox.Item, error) { return s.o.Mailbox.Mailboxes.Item(tx, id) })
	if err != nil {
		return err
	}
	attached, unfetched := s.attachments(ctx, item)
	if ctx.Err() != nil {
		return nil
	}
	var (
		t    *itemTurn
		b    briefing
		part *team.ThreadTurn
	)
	if item.State == mailbox.Pending {
		if part, err = s.o.Teams.Begin(ctx, item, attached); err != nil {
			return err
		} else if part != nil {
			defer part.End()
		}
	}
	if err := s.o.DB.Insist(ctx, func(tx *store.Tx) (err error) {
		if t, err = s.claim(tx, item, unfetched); err == nil && t != nil && part == nil {
			b, err = s.gather(tx, t.item, attached)
		}
		return err
	}); err != nil || t == nil {
		return err
	}
	origin, request := b.origin(), b.request
	if t.part = part; part != nil {
		origin, request = part.Origin(), part.Request
		part.Equip(t.task)
	}
	t.job.Origin = t.job.Origin.With(origin)
	return s.conclude(ctx, t, s.call(ctx, t, request))
}

// claim returns a turn for an item, or nil if the item needs none. It reads the
// item again, since the lane was chosen on an older snapshot.
func (s *Service) claim(tx *store.Tx, prepared mailbox.Item, unfetched error) (*itemTurn, error) {
	id := prepared.ID
	item, err := s.o.Mailbox.Mailboxes.Item(tx, id)
	switch {
	case err != nil:
		return nil, err
	case item.State == mailbox.Claimed:
		return nil, s.mark(tx, id, uncertain)
	case item.State != mailbox.Pending || prepared.State != mailbox.Pending || s.o.Tools.Collects(tx, agent.Name(item.Agent)) == nil:
		return nil, nil // a disabled agent does not collect, so its lane blocks the item
	case unfetched != nil:
		return nil, s.mark(tx, id, verdict{state: mailbox.Failed, reason: "an attachment could not be fetched: " + refused(unfetched).reason})
	}
	t := &itemTurn{item: item, task: &agent.MailTurn{Agent: agent.Name(item.Agent), Room: item.Room, Step: fmt.Sprintf("mail/%s/%d", id, item.Attempt)}}
	t.job = agent.Job{Task: t.task, Origin: item.Origin, Permit: s.o.Permit}
	switch err := s.o.Agents.Accept(tx, &t.job); {
	case refusal.Final(err):
		return nil, s.mark(tx, id, refused(err))
	case err != nil:
		return nil, err
	}
	return t, s.o.Mailbox.Mailboxes.Mark(tx, id, mailbox.Claimed, "", "")
}

// call runs a turn. The tools and the steering end with it.
func (s *Service) call(ctx context.Context, t *itemTurn, request func(seen agent.Place) (inquirium.Request, agent.Place)) ending {
	scope := toolbox.Scope{Agent: agent.Name(t.item.Agent), Room: t.item.Room, Turn: &toolbox.ItemWork{Item: t.item, Began: time.Now()}}
	revoke := func() {}
	var blind bool
	var steering sync.WaitGroup
	during, end := context.WithCancel(ctx)
	t.task.Write = func(reader agent.Reader) (inquirium.Request, agent.Place) {
		t.lostBefore, scope.Turn.Heard, scope.Turn.Work = reader.Lost, reader.Heard, reader.Work
		steers := func(next mailbox.Item) (string, bool) { return about(next.Entry), true }
		if t.part != nil {
			scope.Turn.Files, steers = t.part.Tools(reader), t.part.Steers
		}
		req, upTo := request(reader.Seen)
		req.Blind = func() bool { blind = true; return true }
		switch reader.Tooling {
		case inquirium.NativeTools:
			req.Tools = s.o.Tools.Tools(scope)
		case inquirium.MCPTools:
			var server inquirium.MCPServer
			server, revoke = s.o.Tools.Lend(scope)
			req.MCP = &server
			offers := make(chan inquirium.Steering)
			req.Steer = offers
			steering.Go(func() { t.steered = s.steer(during, laneOf(t.item), reader.Heard, steers, offers) })
		case inquirium.NoTools:
		}
		return req, upTo
	}
	outcome, err := s.answer(ctx, t)
	revoke()
	end()
	steering.Wait()
	if t.origin = t.job.Origin; scope.Turn.Heard != nil {
		t.origin = scope.Turn.Heard.Origin()
	}
	if err != nil && ctx.Err() != nil {
		err = agent.ErrInterrupted
	}
	e := ending{text: outcome.Text, failure: err, blind: blind, sent: t.part == nil && scope.Turn.Sent()}
	e.why, e.passed = scope.Turn.NoOp()
	return e
}

func (s *Service) answer(ctx context.Context, t *itemTurn) (agent.Outcome, error) {
	if t.part != nil {
		return t.part.Run(t.job)
	}
	return s.o.Agents.Do(ctx, t.job)
}

// reply posts a turn's final text, if it has one.
func (s *Service) reply(tx *store.Tx, t *itemTurn, final string) (err error) {
	switch {
	case t.part != nil:
		err = t.part.Conclude(tx, final, t.origin)
	case final != "":
		_, err = s.o.Mailbox.Sender.Post(tx, t.item.Room, mailbox.Letter{As: t.item.Agent, Text: final, ReplyTo: t.item.Message, Origin: t.origin}, &t.item)
	}
	return err
}

// conclude commits a turn's reply together with its receipts.
func (s *Service) conclude(ctx context.Context, t *itemTurn, e ending) error {
	v := judge(e)
	if errors.Is(e.failure, inquirium.SessionLost.Refusal()) && !t.lostBefore {
		v.reply = fmt.Sprintf("(From the node: this agent's harness has lost its session, so its mail here fails. "+
			"Its owner can start a new one with `moot agent rebind %s --room %s`.)", t.item.Agent, t.item.RoomName)
	}
	commit := func(tx *store.Tx) error {
		if err := s.reply(tx, t, v.reply); err != nil {
			return err
		}
		for _, id := range append(t.steered, t.item.ID) {
			if err := s.mark(tx, id, v); err != nil {
				return err
			}
		}
		return nil
	}
	err := s.o.DB.Insist(ctx, commit)
	if err != nil && v.reply != "" {
		if v.reply = ""; v.state == mailbox.Delivered {
			v = verdict{state: mailbox.Failed, reason: "the agent's reply was refused: " + refused(err).reason}
		}
		err = s.o.DB.Insist(ctx, commit)
	}
	return err
}

func (s *Service) mark(tx *store.Tx, id mailbox.ItemID, v verdict) error {
	return s.o.Mailbox.Mailboxes.Mark(tx, id, v.state, v.code, v.reason)
}
