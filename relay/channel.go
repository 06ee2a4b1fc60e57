package relay

import (
	"context"
	"sync"

	"moot/attestation"
	"moot/internal/wake"
)

// windowBytes is how far the relay may run ahead of Next. The rest waits in the
// ring, so a channel that nobody reads holds up nothing else on its connection.
const windowBytes = 256 << 10

// A JoinRequest asks for a channel to a room.
type JoinRequest struct {
	Room        attestation.RoomID
	Epoch       uint64
	Attestation attestation.Signed[attestation.Membership]
	// If Ring is the room's ring, delivery resumes after the frame numbered
	// After. Otherwise it starts at the oldest frame kept.
	Ring  RingID
	After uint64
}

// A Channel is a place in one epoch of a room. Its methods are safe for
// concurrent use, and only Next blocks.
type Channel struct {
	conn      *Conn
	id        uint32
	authority bool
	arrived   wake.Signal // raised when Join or Next may have something to see
	done      chan struct{}

	mu       sync.Mutex
	joined   bool
	ring     RingID
	pending  fifo[Delivery]
	bodies   slab
	owed     int // bytes delivered and not yet credited back
	consumed int // the part of owed that Next has returned
	err      error
}

// Join enters a room. Its authority (the attestation's subject) opens the room
// and raises its epoch by joining. Anyone who comes earlier gets ErrRoomUnknown
// or ErrEpochAhead, both retryable; an older epoch gets ErrStaleEpoch.
func (c *Conn) Join(ctx context.Context, request JoinRequest) (*Channel, error) {
	ch, err := c.Knock(request)
	if err == nil {
		err = ch.Admitted(ctx)
	}
	if err != nil {
		return nil, err
	}
	return ch, nil
}

// Knock is the first half of Join, and Admitted the second. What is published
// between the two counts if the node is let in.
func (c *Conn) Knock(request JoinRequest) (*Channel, error) {
	attested := request.Attestation
	if attested.Value.Room != request.Room {
		return nil, attestation.ErrNotAttested.Because("the attestation is not for membership of this room")
	}
	if err := checkRecord(attested.Raw()); err != nil {
		return nil, err
	}
	ch := &Channel{conn: c, authority: isAuthority(attested.Value), arrived: wake.NewSignal(), done: make(chan struct{})}
	c.mu.Lock()
	err := c.err
	if err == nil {
		c.lastChannel++
		ch.id, c.channels[c.lastChannel] = c.lastChannel, ch
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	c.socket.send(kindJoin, u32(ch.id), u64(request.Epoch), request.Ring[:], u64(request.After), u32(windowBytes), attested.Raw())
	return ch, nil
}

// Admitted waits for the answer to Knock, and closes the channel if ctx ends first.
func (ch *Channel) Admitted(ctx context.Context) error {
	select {
	case <-ch.arrived:
		return nil
	case <-ch.done:
		return ch.ended()
	case <-ctx.Done():
		ch.Close()
		return ctx.Err()
	}
}

// Ring returns the id of the ring that the channel reads. If it is not the one
// asked for, the relay has lost that one's frames.
func (ch *Channel) Ring() RingID {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.ring
}

// Publish queues copies of the frames, all or none. Their delivery back to this
// channel is the only receipt. It returns ErrBusy while 4 MiB are unsent.
func (ch *Channel) Publish(frames ...Frame) error {
	for _, f := range frames {
		if err := f.check(); err != nil {
			return err
		}
	}
	if err := ch.ended(); err != nil {
		return err
	}
	return ch.conn.socket.publish(ch.id, frames)
}

// Next returns the next frame, whose body is the caller's to keep. After the
// last one that arrived, it returns why the channel ended.
func (ch *Channel) Next(ctx context.Context) (Delivery, error) {
	for {
		if d, ok, err := ch.take(); ok || err != nil {
			return d, err
		}
		select {
		case <-ch.arrived:
		case <-ch.done:
		case <-ctx.Done():
			return Delivery{}, ctx.Err()
		}
	}
}

func (ch *Channel) take() (d Delivery, ok bool, err error) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.pending.len == 0 {
		return d, false, ch.err
	}
	if d = ch.pending.pop(); ch.pending.len > 0 {
		ch.arrived.Raise() // for another caller of Next
	}
	if ch.consumed += d.cost(); ch.consumed >= windowBytes/4 {
		ch.conn.socket.send(kindCredit, u32(ch.id), u32(uint32(ch.consumed)))
		ch.owed, ch.consumed = ch.owed-ch.consumed, 0
	}
	return d, true, nil
}

// Refresh shows a newer attestation for the same member. If the relay refuses
// it, the channel ends with that refusal.
func (ch *Channel) Refresh(attested attestation.Signed[attestation.Membership]) error {
	if err := checkRecord(attested.Raw()); err != nil {
		return err
	}
	return ch.send(kindRefresh, u32(ch.id), attested.Raw())
}

// Evict ends the node's channels whose attestations have a lower high-water
// mark, and keeps such attestations out. It takes effect before any frame that
// is published after it. Only the authority may evict, and never loses its own
// channel to it.
func (ch *Channel) Evict(node attestation.NodeID, highWater uint64) error {
	if !ch.authority {
		return ErrNotAuthority
	}
	key, err := keyOf(node)
	if err != nil {
		return err
	}
	return ch.send(kindEvict, u32(ch.id), key[:], u64(highWater))
}

// Close leaves the room. Frames already published still go out; frames not yet
// read are dropped.
func (ch *Channel) Close() {
	_ = ch.send(kindLeave, u32(ch.id)) // an ended channel has nothing to leave
	ch.end(ErrChannelClosed)
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.pending = fifo[Delivery]{}
}

func (ch *Channel) send(k kind, parts ...[]byte) error {
	err := ch.ended()
	if err == nil {
		ch.conn.socket.send(k, parts...)
	}
	return err
}

func (ch *Channel) ended() error {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.err
}

func (ch *Channel) end(reason error) {
	ch.conn.mu.Lock()
	delete(ch.conn.channels, ch.id)
	ch.conn.mu.Unlock()
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.err == nil {
		ch.err = reason
		close(ch.done)
	}
}

// handle takes a frame from the connection's reader, and never waits.
func (ch *Channel) handle(k kind, payload fields) (err error) {
	if k == kindEnd {
		ch.end(decodeRefusal(payload))
		return nil
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	switch {
	case ch.err != nil:
		return nil
	case k == kindJoined && !ch.joined:
		ch.joined, ch.ring = true, payload.ring()
	case k == kindDeliver && ch.joined && ch.owed < windowBytes:
		d := Delivery{Seq: payload.u64(), Gap: payload.u8() != 0}
		if d.Frame, err = payload.frame(); err != nil {
			return err
		}
		d.Body = ch.bodies.clone(d.Body)
		ch.pending.push(d)
		ch.owed += d.cost()
	default:
		return ErrProtocol.Because("the relay sent a channel more than it asked for")
	}
	ch.arrived.Raise()
	return nil
}
