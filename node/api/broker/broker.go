// Package broker is the node's one event stream. It numbers what the store's
// hub announces and lets a client wait, for a bounded time, for what follows a
// cursor. An event says only which topic changed: the client reads the state
// through the endpoint that guards it, so a cursor grants nothing.
package broker

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
)

// Limits of a watch.
const (
	MaxWait   = 900 * time.Second
	MaxEvents = 256  // in one batch
	window    = 8192 // events that a cursor may fall behind
)

// ErrCursor refuses a cursor from before a restart or too far behind.
var ErrCursor = refusal.New(refusal.Broker, refusal.Conflict, "cursor-expired",
	"the cursor is from before a restart, or too far behind", "watch without a cursor, then read the state again")

// A Cursor is a position in the stream of one run of the node.
type Cursor string

// A Batch is the topics that changed after a cursor, each once, and the cursor
// to go on from. It is empty when the wait ran out.
type Batch struct {
	Cursor  Cursor       `json:"cursor"`
	Changed []wake.Topic `json:"changed"`
}

// A Broker numbers a hub's announcements.
type Broker struct {
	hub *wake.Hub
	run string

	mu     sync.Mutex
	recent [window]wake.Topic // event n is at n%window
	next   uint64
}

// New starts numbering the hub's announcements.
func New(hub *wake.Hub) *Broker {
	b := &Broker{hub: hub, run: attestation.Nonce()[:12]}
	hub.Tap(func(topic wake.Topic) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.recent[b.next%window] = topic
		b.next++
	})
	return b
}

// Watch waits until one of the topics changes after the cursor. Without a
// cursor it returns the present one at once.
func (b *Broker) Watch(ctx context.Context, after Cursor, wait time.Duration, topics ...wake.Topic) (Batch, error) {
	changed, unsubscribe := b.hub.Subscribe(topics...)
	defer unsubscribe()
	timeout := time.NewTimer(min(wait, MaxWait))
	defer timeout.Stop()
	for {
		batch, err := b.read(after, topics)
		if err != nil || after == "" || len(batch.Changed) > 0 {
			return batch, err
		}
		select {
		case <-changed:
			after = batch.Cursor
		case <-timeout.C:
			return batch, nil
		case <-ctx.Done():
			return batch, ctx.Err()
		}
	}
}

func (b *Broker) read(after Cursor, topics []wake.Topic) (Batch, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := b.next
	if after != "" {
		run, number, _ := strings.Cut(string(after), ".")
		var err error
		if at, err = strconv.ParseUint(number, 10, 64); err != nil || run != b.run || at > b.next || b.next-at > window {
			return Batch{}, ErrCursor
		}
	}
	var batch Batch
	for ; at < b.next && len(batch.Changed) < MaxEvents; at++ {
		event := b.recent[at%window]
		source, _, _ := strings.Cut(string(event), "/")
		wanted := slices.Contains(topics, event) || slices.Contains(topics, wake.Topic(source))
		if wanted && !slices.Contains(batch.Changed, event) {
			batch.Changed = append(batch.Changed, event)
		}
	}
	batch.Cursor = Cursor(fmt.Sprintf("%s.%d", b.run, at))
	return batch, nil
}
