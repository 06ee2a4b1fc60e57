// Package wake tells sleepers that something changed. A wake-up carries no
// data: whoever is woken reads the current state, so wake-ups can be merged
// and a slow sleeper costs nothing. The store announces every commit here,
// and the broker turns the same announcements into the API's event stream.
//
// Retry is the one loop for work that fails and must be done again.
package wake

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
)

// A Topic is "source" or "source/key". Announcing "source/key" also wakes
// those who sleep on "source".
type Topic string

// A Hub connects announcers to sleepers. The zero value is ready to use.
type Hub struct {
	// Log, if set before the hub is used, gets the errors that a Retry meets.
	Log *slog.Logger

	mu       sync.Mutex
	sleepers map[Topic]map[Signal]struct{}
	taps     []func(Topic)
	faults   map[*reporter]Fault
}

func (h *Hub) log() *slog.Logger { return cmp.Or(h.Log, slog.New(slog.DiscardHandler)) }

// Announce wakes everyone who sleeps on the topics. It never blocks.
func (h *Hub) Announce(topics ...Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		for _, tap := range h.taps { // first, since a sleeper may look at what they record
			tap(topic)
		}
		h.wake(topic)
		if source, _, ok := strings.Cut(string(topic), "/"); ok {
			h.wake(Topic(source))
		}
	}
}

func (h *Hub) wake(topic Topic) {
	for c := range h.sleepers[topic] {
		c.Raise()
	}
}

// Tap calls fn with every topic announced from now on. fn runs under the
// hub's lock, so it must not block or call the hub.
func (h *Hub) Tap(fn func(Topic)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.taps = append(h.taps, fn)
}

// Subscribe returns a channel that is ready after any of the topics has been
// announced. Subscribe first and read the state second, or a change between
// the two is missed.
func (h *Hub) Subscribe(topics ...Topic) (changed <-chan struct{}, cancel func()) {
	c := NewSignal()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sleepers == nil {
		h.sleepers = map[Topic]map[Signal]struct{}{}
	}
	for _, topic := range topics {
		if h.sleepers[topic] == nil {
			h.sleepers[topic] = map[Signal]struct{}{}
		}
		h.sleepers[topic][c] = struct{}{}
	}
	return c, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, topic := range topics {
			delete(h.sleepers[topic], c)
			if len(h.sleepers[topic]) == 0 {
				delete(h.sleepers, topic)
			}
		}
	}
}

// Until checks done now and after each announcement of the topics, until it
// reports true, fails, or ctx ends.
func (h *Hub) Until(ctx context.Context, done func() (bool, error), topics ...Topic) error {
	changed, cancel := h.Subscribe(topics...)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
