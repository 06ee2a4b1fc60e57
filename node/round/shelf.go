package round

import (
	"sync"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/node/corpus"
)

// Limits on the attachments and turn text held in memory.
const (
	maxHeldBytes        = 512 << 20
	maxHeldBytesPerPeer = 128 << 20
)

var errShelvesFull = refusal.New(refusal.Round, refusal.Limited, "memory-full",
	"open rounds already hold too many attachments in memory", "publish or cancel some rounds, then try again")

// Shelves hold each round's attachments and turn text, by digest. They are
// the only copy on this node: none of it is written to disk.
type shelves struct {
	hub *wake.Hub

	mu     sync.Mutex
	open   map[corpus.QueryID]*shelf
	total  int
	byPeer map[attestation.NodeID]int
}

// A shelf is one round's. It lasts while anyone holds it: the round's
// drivers, and a watcher that has yet to show the last turns.
type shelf struct {
	requester attestation.NodeID

	// guarded by the shelves' mutex
	holders int
	size    int
	items   map[attestation.Digest][]byte
	heard   map[attestation.ParticipantID]int // turns taken from each speaker
}

func newShelves(hub *wake.Hub) *shelves {
	return &shelves{hub: hub, open: map[corpus.QueryID]*shelf{}, byPeer: map[attestation.NodeID]int{}}
}

func shelfTopic(query corpus.QueryID) wake.Topic { return wake.Topic("round-content/" + query) }

// hold keeps the round's shelf until release.
func (s *shelves) hold(query corpus.QueryID, requester attestation.NodeID) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sh := s.open[query]
	if sh == nil {
		sh = &shelf{requester: requester, items: map[attestation.Digest][]byte{}, heard: map[attestation.ParticipantID]int{}}
		s.open[query] = sh
	}
	sh.holders++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if sh.holders--; sh.holders == 0 {
			s.empty(sh)
			delete(s.open, query)
		}
	}
}

func (s *shelves) empty(sh *shelf) {
	s.total -= sh.size
	if s.byPeer[sh.requester] -= sh.size; s.byPeer[sh.requester] == 0 {
		delete(s.byPeer, sh.requester)
	}
	sh.size = 0
	clear(sh.items)
}

// forget empties the shelf of a round that is still open.
func (s *shelves) forget(query corpus.QueryID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sh := s.open[query]; sh != nil {
		s.empty(sh)
	}
}

// put keeps content if the round's shelf is held, and drops it otherwise.
func (s *shelves) put(query corpus.QueryID, content []byte) error {
	digest := attestation.DigestOf(content)
	defer s.hub.Announce(shelfTopic(query))
	s.mu.Lock()
	defer s.mu.Unlock()
	sh := s.open[query]
	if sh == nil {
		return nil
	}
	if _, held := sh.items[digest]; held {
		return nil
	}
	if s.total+len(content) > maxHeldBytes || s.byPeer[sh.requester]+len(content) > maxHeldBytesPerPeer {
		return errShelvesFull
	}
	sh.items[digest] = content
	sh.size += len(content)
	s.total += len(content)
	s.byPeer[sh.requester] += len(content)
	return nil
}

func (s *shelves) get(query corpus.QueryID, digest attestation.Digest) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sh := s.open[query]; sh != nil {
		content, ok := sh.items[digest]
		return content, ok
	}
	return nil, false
}

// overhear keeps another panelist's turn for a critique to come. A panelist has
// two turns, so whatever it says beyond them takes no memory.
func (s *shelves) overhear(query corpus.QueryID, speaker attestation.ParticipantID, content []byte) error {
	s.mu.Lock()
	sh := s.open[query]
	wanted := sh != nil && sh.heard[speaker] < 2
	if wanted {
		sh.heard[speaker]++
	}
	s.mu.Unlock()
	if !wanted {
		return nil
	}
	return s.put(query, content)
}
