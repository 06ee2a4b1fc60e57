package relay

import (
	"maps"
	"slices"
	"sync"
	"time"

	"moot/attestation"
)

const (
	// maxWindowBytes bounds the credit of one channel.
	maxWindowBytes = 1 << 20
	// maxChannelsPerSubject leaves the size of a room to its authority alone.
	maxChannelsPerSubject = 8
	// maxEvictions bounds the nodes evicted from one room within evictionTime.
	maxEvictions = 1024
)

// An eviction voids a node's attestations below a high-water mark.
type eviction struct {
	highWater uint64
	at        time.Time
}

// A room is one ring and the subscribers that read it.
type room struct {
	all    *rooms
	id     attestation.RoomID
	opener nodeKey

	mu          sync.Mutex
	epoch       uint64
	ring        ring
	subscribers []*subscriber
	evictions   map[nodeKey]eviction // they outlast a change of epoch
	emptied     time.Time
	expiry      *time.Timer // runs while there are no subscribers
}

// A subscriber is the relay's end of a channel.
type subscriber struct {
	session   *session
	channel   uint32
	room      *room
	subject   string
	authority bool

	// Guarded by room.mu.
	highWater uint64
	until     time.Time
	cursor    uint64 // the last frame handed to the socket
	credit    int    // bytes that the node is ready for
	scheduled bool   // the socket will call appendPending
	ended     bool
}

func (r *room) join(s *subscriber, request JoinRequest, now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.room = r
	if err := s.attest(request.Attestation.Value); err != nil {
		return err
	}
	switch {
	case request.Epoch < r.epoch:
		return ErrStaleEpoch.Because("the room is in epoch %d, not %d", r.epoch, request.Epoch)
	case request.Epoch > r.epoch && !s.authority:
		return ErrEpochAhead
	case request.Epoch > r.epoch:
		r.empty(ErrStaleEpoch.Because("the room has moved on to epoch %d", request.Epoch))
		r.epoch, r.ring = request.Epoch, newRing()
	}
	held := 0
	for _, other := range slices.Clone(r.subscribers) {
		if other.session == s.session && other.subject == s.subject && other.live(now) {
			held++
		}
	}
	if held >= maxChannelsPerSubject {
		return ErrFull.Because("the member has %d channels in this room already", held).Then("close one of them")
	}
	if request.Ring == r.ring.id {
		s.cursor = min(request.After, r.ring.head)
	}
	if r.expiry != nil {
		r.expiry.Stop()
	}
	r.subscribers = append(r.subscribers, s)
	r.all.subscribers.Add(1)
	s.session.addSubscriber(s)
	s.session.send(kindJoined, u32(s.channel), r.ring.id[:])
	s.wake()
	return nil
}

// wake has every member's socket fetch what is new.
func (r *room) wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.subscribers {
		s.wake()
	}
}

func (r *room) emptyFor() (idle time.Duration, empty bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.emptied), len(r.subscribers) == 0
}

func (r *room) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.empty(ErrRoomUnknown)
	r.expiry.Stop()
}

func (s *subscriber) publish(f Frame, now time.Time) {
	r := s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.live(now) {
		before := r.ring.bytes
		r.ring.add(s.session.key, f)
		r.all.bytes.Add(int64(r.ring.bytes - before))
		s.session.server.published.Add(1)
	}
}

// appendPending implements feed. Any credit at all buys the next frame, so no
// frame is too large for a window.
func (s *subscriber) appendPending(batch []byte) []byte {
	server := s.session.server
	now := server.options.Now()
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	if s.scheduled = false; !s.live(now) {
		return batch
	}
	var delivered uint64
	s.room.ring.after(s.cursor, func(d Delivery) bool {
		batch = appendDeliver(batch, s.channel, d)
		s.cursor, s.credit = d.Seq, s.credit-d.cost()
		if delivered++; d.Gap {
			server.gaps.Add(1)
		}
		return s.credit > 0
	})
	server.delivered.Add(delivered)
	return batch
}

func (s *subscriber) grant(bytes int) {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	s.credit = min(s.credit+bytes, maxWindowBytes)
	s.wake()
}

func (s *subscriber) refresh(m attestation.Membership) error {
	if m.Room != s.room.id || m.Subject.Ref() != s.subject {
		return attestation.ErrNotAttested.Because("the attestation is for another room or member than the channel")
	}
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	return s.attest(m)
}

func (s *subscriber) evict(node nodeKey, highWater uint64, now time.Time) error {
	r := s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if !s.authority {
		return ErrNotAuthority
	}
	if !s.live(now) {
		return nil
	}
	if r.evictions == nil {
		r.evictions = map[nodeKey]eviction{}
	}
	if _, known := r.evictions[node]; !known && len(r.evictions) >= maxEvictions {
		maps.DeleteFunc(r.evictions, func(_ nodeKey, e eviction) bool { return now.Sub(e.at) > evictionTime })
		if len(r.evictions) >= maxEvictions {
			return ErrFull.Because("the room has had its limit of %d recent evictions", maxEvictions)
		}
	}
	r.evictions[node] = eviction{max(highWater, r.evictions[node].highWater), now}
	for _, other := range slices.Clone(r.subscribers) {
		if other.evicted(other.highWater) {
			other.end(ErrEvicted)
		}
	}
	return nil
}

func (s *subscriber) review(now time.Time) {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	s.live(now)
}

// leave ends the channel, and tells the node unless reason is nil.
func (s *subscriber) leave(reason error) {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	s.end(reason)
}

// The methods below need room.mu held.

func (r *room) trim(limit int) {
	before := r.ring.bytes
	r.ring.trim(limit)
	r.all.bytes.Add(int64(r.ring.bytes - before))
}

// empty ends every channel and drops every frame.
func (r *room) empty(reason error) {
	for len(r.subscribers) > 0 {
		r.subscribers[len(r.subscribers)-1].end(reason)
	}
	r.trim(0)
}

func (s *subscriber) attest(m attestation.Membership) error {
	if s.evicted(m.HighWater) {
		return ErrEvicted
	}
	s.highWater, s.until = m.HighWater, m.Expires.Add(attestation.Skew)
	return nil
}

// evicted spares the authority, which shares its node with its own agents.
func (s *subscriber) evicted(highWater uint64) bool {
	return !s.authority && highWater < s.room.evictions[s.session.key].highWater
}

// live ends the channel if its node's passport or its attestation has run out.
func (s *subscriber) live(now time.Time) bool {
	switch {
	case !s.session.isMember(now):
		s.end(ErrStanding)
	case now.After(s.until):
		s.end(ErrLapsed)
	}
	return !s.ended
}

func (s *subscriber) wake() {
	if !s.scheduled && s.credit > 0 && s.cursor < s.room.ring.head {
		s.scheduled = true
		s.session.schedule(s)
	}
}

func (s *subscriber) end(reason error) {
	if s.ended {
		return
	}
	r := s.room
	s.ended = true
	r.subscribers = slices.DeleteFunc(r.subscribers, func(other *subscriber) bool { return other == s })
	r.all.subscribers.Add(-1)
	r.all.stirred.Raise()
	s.session.removeSubscriber(s)
	if reason != nil && !s.session.finished.Load() {
		s.session.endChannel(s.channel, reason)
	}
	if len(r.subscribers) == 0 {
		r.emptied = time.Now()
		r.expiry = time.AfterFunc(r.all.emptyTime, func() { r.all.expire(r) })
	}
}
