package round

import (
	"cmp"
	"context"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/node/corpus"
	"moot/node/round/repo"
)

// Limits on the attachments and turn text held in memory.
const (
	maxHeldBytes        = 512 << 20
	maxHeldBytesPerPeer = 128 << 20
)

var errMemoryFull = refusal.New(refusal.Round, refusal.Limited, "memory-full",
	"open rounds already hold too many attachments in memory", "publish or cancel some rounds, then try again")

// A memory holds each round's attachments and turn text, by digest. It is
// the only copy on this node: none of it is written to disk.
type memory struct {
	hub *wake.Hub

	mu     sync.Mutex
	open   map[corpus.QueryID]*holding
	total  int
	byPeer map[attestation.NodeID]int
}

// A holding is one round's content. It lasts while anyone holds it: the round's
// drivers, and a watcher that has yet to show the last turns.
type holding struct {
	requester attestation.NodeID
	gathering chan struct{} // is full while one of this node's seats fetches content

	// guarded by the memory's mutex
	holders int
	size    int
	sought  bool // the turns from before a restart have been looked for
	items   map[attestation.Digest][]byte
	heard   map[attestation.ParticipantID]int         // turns taken from each speaker
	files   map[attestation.ParticipantID]*repo.Files // as each sees them; under "" as they were frozen
	runs    map[string]*corpus.TestRun                // that panelists asked for

	partials map[attestation.ParticipantID]partial
	telling  bool // watchers are about to be told of them
	told     time.Time
}

func newMemory(hub *wake.Hub) *memory {
	return &memory{hub: hub, open: map[corpus.QueryID]*holding{}, byPeer: map[attestation.NodeID]int{}}
}

func memoryTopic(query corpus.QueryID) wake.Topic { return wake.Topic("round-content/" + query) }

// hold keeps the round's content until release.
func (s *memory) hold(query corpus.QueryID, requester attestation.NodeID) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.open[query]
	if h == nil {
		h = &holding{requester: requester, gathering: make(chan struct{}, 1), items: map[attestation.Digest][]byte{}, heard: map[attestation.ParticipantID]int{}}
		h.partials = map[attestation.ParticipantID]partial{}
		h.files, h.runs = map[attestation.ParticipantID]*repo.Files{}, map[string]*corpus.TestRun{}
		s.open[query] = h
	}
	h.holders++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if h.holders--; h.holders == 0 {
			s.empty(h)
			delete(s.open, query)
		}
	}
}

// gatherAlone waits until no other seat fetches the round's content.
func (s *memory) gatherAlone(ctx context.Context, query corpus.QueryID) (done func(), err error) {
	s.mu.Lock()
	h := s.open[query]
	s.mu.Unlock()
	if h == nil {
		return nil, corpus.ErrClosed
	}
	select {
	case h.gathering <- struct{}{}:
		return func() { <-h.gathering }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *memory) empty(h *holding) {
	s.total -= h.size
	if s.byPeer[h.requester] -= h.size; s.byPeer[h.requester] == 0 {
		delete(s.byPeer, h.requester)
	}
	h.size = 0
	clear(h.files)
	clear(h.runs)
	clear(h.items)
	clear(h.partials)
}

// forget empties the content of a round that is still open.
func (s *memory) forget(query corpus.QueryID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.open[query]; h != nil {
		s.empty(h)
	}
}

// markSought records that whichever turns are not held by now are gone.
func (s *memory) markSought(query corpus.QueryID) {
	defer s.hub.Announce(memoryTopic(query))
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.open[query]; h != nil {
		h.sought = true
	}
}

func (s *memory) seeking(query corpus.QueryID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.open[query]
	return h != nil && !h.sought
}

// put keeps content if the round's content is held, and drops it otherwise.
func (s *memory) put(query corpus.QueryID, content []byte) error {
	digest := attestation.DigestOf(content)
	defer s.hub.Announce(memoryTopic(query))
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.open[query]
	if h == nil {
		return nil
	}
	if _, held := h.items[digest]; held {
		return nil
	}
	if s.total+len(content) > maxHeldBytes || s.byPeer[h.requester]+len(content) > maxHeldBytesPerPeer {
		return errMemoryFull
	}
	h.items[digest] = content
	h.size += len(content)
	s.total += len(content)
	s.byPeer[h.requester] += len(content)
	return nil
}

func (s *memory) get(query corpus.QueryID, digest attestation.Digest) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.open[query]; h != nil {
		content, ok := h.items[digest]
		return content, ok
	}
	return nil, false
}

// snapshot returns the files that a reader last saw, after keeping any that are given.
func (s *memory) snapshot(query corpus.QueryID, reader attestation.ParticipantID, opened *repo.Files) *repo.Files {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.open[query]; h != nil {
		h.files[reader] = cmp.Or(opened, h.files[reader])
		return h.files[reader]
	}
	return opened
}

// overhear keeps another panelist's turn for a phase to come. Whatever a
// panelist says beyond its turns takes no memory.
func (s *memory) overhear(query corpus.QueryID, speaker attestation.ParticipantID, content []byte) error {
	s.mu.Lock()
	h := s.open[query]
	wanted := h != nil && h.heard[speaker] < corpus.MaxTurns
	if wanted {
		h.heard[speaker]++
	}
	s.mu.Unlock()
	if !wanted {
		return nil
	}
	return s.put(query, content)
}
