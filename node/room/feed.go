package room

import (
	"errors"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/wake"
	"moot/node/room/seal"
)

// A feed turns the frames that a follower happens to get into the messages
// that the authority accepted, in its order and without holes.
//
// A message waits in pending until its verdict comes. If the verdict is not
// the next one, or the message never came, the feed stays where it is and the
// follower syncs: the authority repeats from there.
type feed struct {
	heard position // the last message put on the queue
	total uint64   // how many the authority is known to have accepted in that run

	pending      map[attestation.Digest]seal.Letter
	pendingBytes int
	queue        []accepted // for the handlers
	queueBytes   int
}

// hold keeps a message until its verdict. When too many have none, all go:
// that costs a sync at worst.
func (f *feed) hold(digest attestation.Digest, letter seal.Letter) {
	if _, ok := f.pending[digest]; ok {
		return
	}
	if f.pending == nil || f.pendingBytes+weight(letter) > bufferBytes {
		f.pending, f.pendingBytes = map[attestation.Digest]seal.Letter{}, 0
	}
	f.pending[digest] = letter
	f.pendingBytes += weight(letter)
}

func (f *feed) release(digest attestation.Digest) (seal.Letter, bool) {
	letter, ok := f.pending[digest]
	if ok {
		delete(f.pending, digest)
		f.pendingBytes -= weight(letter)
	}
	return letter, ok
}

// offer queues a message if it is the next and there is room.
func (f *feed) offer(at position, m accepted) {
	if at == (position{f.heard.Run, f.heard.Count + 1}) && f.queueBytes < bufferBytes {
		f.heard = at
		f.queue, f.queueBytes = append(f.queue, m), f.queueBytes+weight(m.Letter)
	}
}

func (f *feed) pop() accepted {
	next := shift(&f.queue)
	f.queueBytes -= weight(next.Letter)
	return next
}

// lags notes how far the authority has got, and reports whether a sync would
// help. While the handlers are far behind, it would not.
func (f *feed) lags(authority position) bool {
	if authority.Run != f.heard.Run {
		return true
	}
	f.total = max(f.total, authority.Count)
	return f.heard.Count < f.total && f.queueBytes < bufferBytes/2
}

// absorb takes a backlog, and returns how many messages are lost for good.
func (f *feed) absorb(b backlog) (lost uint64) {
	if b.After.Run != f.heard.Run {
		lost = f.total - min(f.total, f.heard.Count)
		f.heard, f.total = position{Run: b.After.Run}, 0
	}
	if b.After.Count > f.heard.Count {
		lost += min(b.Lost, b.After.Count-f.heard.Count)
		f.heard = b.After
	}
	at := b.After
	for _, m := range b.Messages {
		at.Count++
		f.offer(at, m)
	}
	return lost
}

func (f *follower) receive(letter seal.Letter, err error) {
	switch kind := kindOf(letter); {
	case errors.Is(err, seal.ErrNoKey):
		f.stale.Raise()
		return
	case errors.Is(err, seal.ErrOldKey):
		return // from before we joined, or it will be sent again
	case err != nil:
	case kind == kindMessage:
		digest := attestation.DigestOf(letter.Payload)
		f.mu.Lock()
		f.feed.hold(digest, letter)
		f.mu.Unlock()
	case kind != kindVerdict && kind != kindHeartbeat:
	case letter.From() != f.room.Authority():
		err = ErrNotAuthority
	case kind == kindVerdict:
		err = f.onVerdict(letter)
	default:
		err = f.onHeartbeat(letter)
	}
	_ = f.service.count(err)
}

func (f *follower) onVerdict(letter seal.Letter) error {
	v, err := shape.Decode[verdict](letter.Payload[1:])
	if err != nil {
		return err
	}
	f.settle(v.Message, v.err())
	f.mu.Lock()
	defer f.mu.Unlock()
	message, held := f.feed.release(v.Message)
	if v.Refusal != nil {
		return nil
	}
	if held {
		f.feed.offer(v.At, accepted{v.Node, message})
		f.queued.Raise()
	}
	if f.feed.lags(v.At) {
		f.stale.Raise()
	}
	return nil
}

func (f *follower) onHeartbeat(letter seal.Letter) error {
	h, err := shape.Decode[heartbeat](letter.Payload[1:])
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.claimed = max(f.claimed, h.HighWater)
	if f.feed.lags(h.Accepted) || h.HighWater > f.view.HighWater || letter.Key.Replaces(f.keys.Current()) {
		f.stale.Raise()
	}
	if h.Accepted.Run != f.feed.heard.Run || h.Accepted.Run == f.beat.Run && h.Beat <= f.beat.Count {
		return nil
	}
	f.beat, f.quiet = position{h.Accepted.Run, h.Beat}, 0
	delete(f.shunned, f.view.Relay.Node())
	if f.stranded {
		f.stranded = false
		f.stale.Raise() // takes back the request for a move
		f.poke.Raise()
	}
	return nil
}

func (f *follower) catchUp(b backlog) error {
	for _, m := range b.Messages {
		if err := f.keys.Verify(m.Letter); err != nil {
			return err
		}
		f.settle(attestation.DigestOf(m.Letter.Payload), nil)
	}
	f.mu.Lock()
	if b.After.Run != f.feed.heard.Run {
		// The authority is back from a restart, so the silence was not the relay's.
		f.quiet, f.stranded = 0, false
		delete(f.shunned, f.view.Relay.Node())
	}
	lost := f.feed.absorb(b)
	f.missed += lost
	if f.feed.lags(position{b.After.Run, b.Total}) {
		f.stale.Raise()
	}
	f.mu.Unlock()
	f.queued.Raise()
	if lost > 0 {
		f.announce()
	}
	return nil
}

// deliver gives queued messages to their handlers.
func (f *follower) deliver() {
	// A restarted authority accepts a resent message anew.
	var seen memo[MessageRef, struct{}]
	for f.ctx.Err() == nil {
		next, ok := f.dequeue()
		if !ok {
			wake.Await(f.ctx, f.queued)
			continue
		}
		m, err := decodeMessage(f.room, next.Letter)
		if _, again := seen.get(m.Ref); err == nil && !again {
			seen.put(m.Ref, struct{}{})
			err = f.service.hear(f.ctx, m, next.Node)
		}
		if err != nil && f.ctx.Err() == nil {
			f.service.opts.Log.Warn("a room message was not handled", "room", f.room, "err", err)
		}
	}
}

func (f *follower) dequeue() (accepted, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.feed.queue) == 0 {
		if f.feed.lags(f.feed.heard) {
			f.stale.Raise()
		}
		return accepted{}, false
	}
	return f.feed.pop(), true
}
