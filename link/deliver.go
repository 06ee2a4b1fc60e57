package link

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link/carrier"
)

const (
	minBackoff = 50 * time.Millisecond
	maxBackoff = 30 * time.Second
)

// drain empties one lane.
func (o *outbox) drain(ctx context.Context, ln *lane) {
	if hold := o.link.opts.Hold; hold != nil && hold(ctx) != nil {
		return
	}
	retry := wake.Retry{
		What: "send facts to " + string(ln.to), Hub: o.db.Hub, First: minBackoff, Limit: maxBackoff, Signal: ln.retry,
		Adjust: func(cause error, pause time.Duration) (time.Duration, wake.Signal) { return o.failed(ln, cause, pause) },
	}
	for empty := false; !empty && ctx.Err() == nil; {
		_ = retry.Run(ctx, func() error { // it fails only when ctx ends
			if err := o.expire(ln); err != nil {
				return err
			}
			front := o.front(ln)
			if empty = len(front) == 0; empty {
				return nil
			}
			attempt, abort := context.WithCancel(ctx)
			defer abort()
			o.mu.Lock()
			ln.abort = abort
			o.mu.Unlock()
			if err := o.deliver(attempt, ln, front); attempt.Err() == nil || ctx.Err() != nil {
				return err
			}
			return nil
		})
	}
}

// failed notes why a lane waits, and ends its pause when an entry expires.
func (o *outbox) failed(ln *lane, cause error, pause time.Duration) (time.Duration, wake.Signal) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ln.cause = refusal.From(refusal.Link, cause)
	if left := ln.soonest.Sub(o.link.opts.Now()); left > 0 || Unanswered(cause) {
		pause = min(pause, max(left, minBackoff))
	}
	if Unanswered(cause) {
		return pause, ln.appeared
	}
	// A peer that said "not now" is known to be there. If its requests woke
	// us, two nodes that both say so would retry each other without pause.
	return pause, nil
}

func (o *outbox) expire(ln *lane) error {
	for _, e := range o.expired(ln, o.link.opts.Now()) {
		cause := ErrExpired
		if ln.cause != nil {
			cause = ErrExpired.Because("%s: %s", ErrExpired.Message, ln.cause.Message)
		}
		if err := o.giveUp(ln, e, cause); err != nil {
			return err
		}
	}
	return nil
}

// deliver makes one request. A refusal of the whole request is about this node
// (its passport, its clock, its version) rather than about a fact, and can be
// put right, so it is never final.
func (o *outbox) deliver(ctx context.Context, ln *lane, front []entry) error {
	var body []byte
	var withdrawn []entry
	err := o.db.View(func(tx *store.Tx) (err error) {
		body, withdrawn, err = pack(tx, front)
		return err
	})
	for _, e := range withdrawn {
		o.dequeue(ln, e, true)
	}
	if err != nil || len(withdrawn) > 0 {
		return err
	}
	if body, err = o.link.request(ctx, ln.to, carrier.Head{Route: front[0].Fact, Durable: true}, body); err != nil {
		return err
	}
	reply, err := decodeReply[batchReply](body)
	if err != nil {
		return err
	}
	for i, v := range reply.Verdicts[:min(len(reply.Verdicts), len(front))] {
		if v.Status == http.StatusOK {
			o.dequeue(ln, front[i], true)
			continue
		}
		refused := peerRefusal(v.Status, v.Error)
		if refused.Retryable() {
			return refused
		}
		if err := o.giveUp(ln, front[i], refused); err != nil {
			return err
		}
	}
	return nil
}

func pack(tx *store.Tx, front []entry) (packed []byte, withdrawn []entry, err error) {
	var b batch
	for _, e := range front {
		body, found, err := bodies.Get(tx, e.Row)
		if err != nil {
			return nil, nil, err
		} else if !found {
			withdrawn = append(withdrawn, e)
		}
		b.Facts = append(b.Facts, batchFact{Fact: e.Fact, Key: e.Key, Body: string(body)})
	}
	packed, err = json.Marshal(b)
	return packed, withdrawn, err
}

// giveUp removes an entry and tells its Undelivered handler.
func (o *outbox) giveUp(ln *lane, e entry, cause *refusal.Refusal) error {
	log := o.link.opts.Log.With("peer", e.To, "fact", e.Fact)
	drop := func(tx *store.Tx) error {
		tx.OnCommit(func() { o.dequeue(ln, e, false) })
		return discard(tx, e, Loss{Node: e.To, Fact: e.Fact, At: o.link.opts.Now(), Cause: cause})
	}
	err := o.db.Update(func(tx *store.Tx) error {
		body, found, err := bodies.Get(tx, e.Row)
		if err != nil {
			return err
		}
		if err := drop(tx); err != nil {
			return err
		}
		if handler := o.link.undelivered[e.Fact]; handler != nil && found {
			return handler(tx, e.To, body, cause)
		}
		return nil
	})
	if refusal.Final(err) {
		// The handler will never agree, and the lane must not wait for it.
		log.Warn("undelivered fact was not handled", "err", err)
		err = o.db.Update(drop)
	}
	if err == nil {
		log.Warn("fact not delivered", "code", cause.Code)
	}
	return err
}
