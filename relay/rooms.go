package relay

import (
	"sync"
	"sync/atomic"
	"time"

	"moot/attestation"
	"moot/internal/wake"
)

const (
	maxRooms = 65536
	// maxRoomsPerNode keeps one node from using up maxRooms.
	maxRoomsPerNode = 2 * maxChannels
	// evictionTime outlasts any attestation made before an eviction. An empty
	// room is kept as long, because its evictions go with it.
	evictionTime = attestation.MaxMembershipLifetime + 2*attestation.Skew
)

// rooms holds a relay's rooms and bounds their number and their memory.
type rooms struct {
	maxBytes    int64
	emptyTime   time.Duration
	bytes       atomic.Int64 // in all rings
	subscribers atomic.Int64
	stirred     wake.Signal // has Drain look again: a subscriber or a node has gone, or stays

	mu       sync.Mutex
	byID     map[attestation.RoomID]*room
	byOpener map[nodeKey]map[*room]struct{}
}

func newRooms(maxBytes int, emptyTime time.Duration) *rooms {
	return &rooms{
		maxBytes: int64(maxBytes), emptyTime: emptyTime, stirred: wake.NewSignal(),
		byID: map[attestation.RoomID]*room{}, byOpener: map[nodeKey]map[*room]struct{}{},
	}
}

func (rs *rooms) count() int {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return len(rs.byID)
}

// join admits the holder of a checked attestation. Only the authority brings a
// room into being: a member that could would choose its epoch, and after a
// restart an evicted one would find the door open.
func (rs *rooms) join(s *subscriber, request JoinRequest, now time.Time) error {
	s.subject = request.Attestation.Value.Subject.Ref()
	s.authority = isAuthority(request.Attestation.Value)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byID[request.Room]
	if r == nil {
		if !s.authority {
			return ErrRoomUnknown
		}
		opener := s.session.key
		if err := rs.makeSpace(opener); err != nil {
			return err
		}
		r = &room{all: rs, id: request.Room, opener: opener, epoch: request.Epoch, ring: newRing()}
		if rs.byOpener[opener] == nil {
			rs.byOpener[opener] = map[*room]struct{}{}
		}
		rs.byID[r.id], rs.byOpener[opener][r] = r, struct{}{}
	}
	return r.join(s, request, now)
}

func isAuthority(m attestation.Membership) bool {
	return m.Subject.Ref() == m.Room.Authority().Subject().Ref()
}

// makeSpace gives up the opener's longest-empty room if it is at a limit.
func (rs *rooms) makeSpace(opener nodeKey) error {
	if len(rs.byID) < maxRooms && len(rs.byOpener[opener]) < maxRoomsPerNode {
		return nil
	}
	var oldest *room
	var longest time.Duration
	for r := range rs.byOpener[opener] {
		if idle, empty := r.emptyFor(); empty && idle >= longest {
			oldest, longest = r, idle
		}
	}
	if oldest == nil {
		return ErrFull.Because("the relay has no space for another room of this node")
	}
	rs.drop(oldest)
	return nil
}

// expire drops r if it has stayed empty.
func (rs *rooms) expire(r *room) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if idle, empty := r.emptyFor(); empty && idle >= rs.emptyTime && rs.byID[r.id] == r {
		rs.drop(r)
	}
}

func (rs *rooms) clear() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.byID {
		rs.drop(r)
	}
}

// drop needs mu held.
func (rs *rooms) drop(r *room) {
	delete(rs.byID, r.id)
	if delete(rs.byOpener[r.opener], r); len(rs.byOpener[r.opener]) == 0 {
		delete(rs.byOpener, r.opener)
	}
	r.close()
}

// reclaim shortens the longest rings when all together are over the limit. It
// frees a quarter, so that a pass over every room stays rare.
func (rs *rooms) reclaim() {
	if rs.bytes.Load() <= rs.maxBytes {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for limit := maxReplayBytes; limit > 0 && rs.bytes.Load() > rs.maxBytes/4*3; {
		limit = limit / 4 * 3
		for _, r := range rs.byID {
			r.mu.Lock()
			r.trim(limit)
			r.mu.Unlock()
		}
	}
}
