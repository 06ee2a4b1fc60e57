package room

import (
	"cmp"
	"errors"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/node/room/seal"
	"moot/relay"
)

const (
	// waitingPerSender bounds the queue. A sender has one message in flight, and
	// perhaps an earlier one that it gave up on.
	waitingPerSender = 2
	// bufferBytes bounds each of a session's buffers of messages.
	bufferBytes = 4 << 20
	// pageMessageBytes bounds a backlog, and holds the largest message.
	pageMessageBytes = 512 << 10
)

// A submission is a message that waits for its verdict.
type submission struct {
	letter seal.Letter
	from   attestation.ParticipantID
	digest attestation.Digest
}

// send needs no relay: the frame is only for the other nodes to hear.
func (l *leader) send(from *attestation.Key, payload []byte) {
	if letter, err := l.publish(relay.Ordered, from, payload); err == nil {
		l.enqueue(submission{letter, from.Participant(), attestation.DigestOf(payload)})
	}
}

func (l *leader) receive(letter seal.Letter, err error) {
	l.echoed.Store(true)
	if errors.Is(err, seal.ErrBroken) {
		_ = l.service.count(err)
	}
	if err != nil || kindOf(letter) != kindMessage {
		return
	}
	l.stir()
	view, _ := l.snapshot()
	p := submission{letter, letter.From(), attestation.DigestOf(letter.Payload)}
	if err := view.checkSpeaker(p.from); err != nil {
		l.pronounce(refuse(p.digest, l.service.count(err)))
	} else if l.nodeOf(view, p.from) != l.service.self { // or it is the echo of one that send queued
		l.enqueue(p)
	}
}

// enqueue puts a message on the queue, unless it is there. One that finds no
// place is dropped, and its sender tries again.
func (l *leader) enqueue(p submission) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queued := 0
	for _, other := range l.queue {
		if other.digest == p.digest {
			return
		}
		if other.from == p.from {
			queued++
		}
	}
	if queued < waitingPerSender {
		l.queue = append(l.queue, p)
		l.enqueued.Raise()
	}
}

// judge gives verdicts in the order of filing. It has its own goroutine so that
// a slow handler stops neither heartbeats nor failover.
func (l *leader) judge() {
	for l.ctx.Err() == nil {
		l.mu.Lock()
		queue := l.queue
		l.mu.Unlock()
		if len(queue) == 0 {
			wake.Await(l.ctx, l.enqueued)
			continue
		}
		v, err := l.decide(queue[0])
		// Off the queue first, so a resend is either answered by this verdict or queued.
		l.mu.Lock()
		shift(&l.queue)
		l.mu.Unlock()
		if err == nil {
			l.pronounce(v)
		} else if l.ctx.Err() == nil {
			l.service.opts.Log.Warn("a room message could not be handled; its sender will try again", "room", l.room, "err", err)
		}
	}
}

// decide returns a message's verdict, or an error if there is none yet.
func (l *leader) decide(p submission) (verdict, error) {
	if v, ok := l.refused.get(p.digest); ok {
		return v, nil
	}
	m, err := decodeMessage(l.room, p.letter)
	if err != nil {
		return refuse(p.digest, l.service.count(err)), nil
	}
	if v, ok := l.refs.get(m.Ref); ok {
		if v.Message != p.digest {
			return refuse(p.digest, l.service.count(ErrRefReused)), nil
		}
		return v, nil
	}
	// The sender may have lost its seat while the message waited.
	view, _ := l.snapshot()
	if err := cmp.Or(view.checkOpen(), view.checkSpeaker(p.from)); err != nil {
		return refuse(p.digest, l.service.count(err)), nil
	}
	node := l.nodeOf(view, p.from)
	switch err := l.service.hear(l.ctx, m, node); {
	case refusal.Final(err):
		// It does not bind the ref, or any member could spoil another's by using it first.
		v := refuse(p.digest, err)
		l.refused.put(p.digest, v)
		return v, nil
	case err != nil:
		return verdict{}, err
	}
	l.mu.Lock()
	v := verdict{Message: p.digest, At: l.history.add(accepted{node, p.letter}), Node: node}
	l.mu.Unlock()
	l.refs.put(m.Ref, v)
	return v, nil
}

func (l *leader) pronounce(v verdict) {
	l.proclaim(relay.Ordered, kindVerdict, v)
	l.settle(v.Message, v.err())
}
