package link

import (
	"context"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/throttle"
	"moot/link/carrier"
)

// What one member may ask of this node. The burst is several times what a
// hundred rounds at once need.
const (
	requestsPerSecond, requestBurst = 500, 4096

	maxRequests = 128     // in progress, long polls included
	maxHeld     = 8 << 20 // bytes in their bodies, which decoding multiplies

	// Streams last long and may be large, so they are counted apart.
	maxStreams, maxStreamsHeld = 96, 4 * MaxContent
)

// A guest holds a ticket or an expired passport, and has one small request to
// make. Keys cost nothing, so all that come with one ticket count as one.
const (
	guestRequestsPerSecond, guestBurst = 2, 32

	maxGuestBody = 16 << 10
)

// busyHint is a guess: nobody knows when a request in progress will end.
const busyHint = 200 * time.Millisecond

// shares keeps each peer to its part of this node's time and memory.
type shares struct {
	requests *throttle.Buckets[attestation.NodeID]
	guests   *throttle.Buckets[string]

	mu       sync.Mutex
	active   map[attestation.NodeID]*share
	admitted uint64
}

// A share is what one peer has in progress.
type share struct {
	calls, streams load
	// writing is held while the peer's facts are applied. The store has one
	// writer, and this lets one batch of each peer wait for it, not a hundred.
	writing chan struct{}
}

type load struct{ requests, bytes int64 }

// loadOf returns what a request counts towards, and the limits of that.
func (held *share) loadOf(head carrier.Head) (now *load, most load) {
	if head.Streams {
		return &held.streams, load{maxStreams, maxStreamsHeld}
	}
	return &held.calls, load{maxRequests, maxHeld}
}

func newShares() *shares {
	return &shares{
		requests: throttle.New[attestation.NodeID](requestsPerSecond, requestBurst),
		guests:   throttle.New[string](guestRequestsPerSecond, guestBurst),
		active:   map[attestation.NodeID]*share{},
	}
}

// knock charges a request to its key before any signature is checked.
func (s *shares) knock(from attestation.NodeID, now time.Time) error {
	if wait := s.requests.Take(from, 1, now); wait > 0 {
		return ErrRate.Because("the peer takes %d requests a second from one node", requestsPerSecond).After(wait)
	}
	return nil
}

// guestOf names the account of an admitted credential that is no member's.
func guestOf(shown attestation.Credential, now time.Time) (account string, guest bool) {
	if !shown.Pass.IsZero() {
		return string(shown.Pass.Value.Secret), true
	}
	passport := shown.Passport.Value
	return string(passport.Node), passport.Lapsed(now)
}

func bodyLimit(head carrier.Head) int64 {
	if head.Durable {
		return maxBatchBody
	} else if head.Streams {
		return shape.MaxBytes + MaxContent
	}
	return shape.MaxBytes
}

// enter makes room for an admitted request, from its head alone.
func (s *shares) enter(from attestation.NodeID, shown attestation.Credential, head carrier.Head, now time.Time) (*share, error) {
	if head.Size < 0 {
		return nil, shape.ErrTooLarge.Because("the request does not say how large it is").Then("send Content-Length")
	}
	if head.Size > bodyLimit(head) {
		return nil, shape.ErrTooLarge
	}
	if account, guest := guestOf(shown, now); guest {
		if head.Size > maxGuestBody {
			return nil, shape.ErrTooLarge.Because("without a valid passport a request holds at most %d KiB", maxGuestBody>>10)
		}
		if wait := s.guests.Take(account, 1, now); wait > 0 {
			return nil, ErrRate.Because("without a valid passport the peer takes %d requests a second", guestRequestsPerSecond).After(wait)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.active[from]
	if held == nil {
		held = &share{writing: make(chan struct{}, 1)}
		s.active[from] = held
	}
	loaded, most := held.loadOf(head)
	switch {
	case loaded.requests >= most.requests:
		return nil, ErrBusy.After(busyHint)
	case loaded.bytes+head.Size > most.bytes:
		// Making it wait could deadlock: its unread bytes would use up the
		// connection's window, which the bodies being read need too.
		return nil, ErrRate.Because("the peer holds at most %d MiB of one node's requests", most.bytes>>20).After(busyHint)
	}
	loaded.requests, loaded.bytes = loaded.requests+1, loaded.bytes+head.Size
	s.admitted++
	return held, nil
}

func (s *shares) leave(from attestation.NodeID, head carrier.Head) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.active[from]
	loaded, _ := held.loadOf(head)
	if loaded.requests, loaded.bytes = loaded.requests-1, loaded.bytes-head.Size; held.calls.requests+held.streams.requests == 0 {
		delete(s.active, from)
	}
}

// inTurn runs write once the peer's earlier facts are done. The node's own have
// no share, and do not wait.
func (held *share) inTurn(ctx context.Context, write func() ([]byte, error)) ([]byte, error) {
	if held != nil {
		select {
		case held.writing <- struct{}{}:
			defer func() { <-held.writing }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return write()
}

func (s *shares) count() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.admitted
}
