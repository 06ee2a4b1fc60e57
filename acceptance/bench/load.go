package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// patience is how long a frame or a handshake may take before it counts as lost.
	patience = 10 * time.Second
	// dialers is how many rooms are filled at a time.
	dialers = 8
)

// A load is the members of every room. It is the same for each server; only
// the client differs.
type load struct {
	scenario scenario
	rooms    []*room
	repeat   atomic.Bool // a room that has its window sends the next
	ctx      context.Context
	fail     context.CancelCauseFunc
	readers  sync.WaitGroup

	mu        sync.Mutex // also guards the rooms' progress
	latencies []time.Duration
}

type room struct {
	*script
	clients []client
	free    chan struct{} // holds a token while nothing is in flight

	windows   int // sent so far
	published time.Time
	missing   int // deliveries of the window in flight
}

func newLoad(ctx context.Context, s scenario, cast *cast) *load {
	l := &load{scenario: s}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	for _, script := range cast.rooms {
		r := &room{script: script, free: make(chan struct{}, 1)}
		r.free <- struct{}{}
		l.rooms = append(l.rooms, r)
	}
	return l
}

// connect fills each room in order, since its first member opens it.
func (l *load) connect(s server, address string) error {
	group, ctx := errgroup.WithContext(l.ctx)
	group.SetLimit(dialers)
	for _, r := range l.rooms {
		group.Go(func() error {
			for _, m := range r.members {
				c, err := s.join(ctx, address, m)
				if err != nil {
					return err
				}
				r.clients = append(r.clients, c)
				l.readers.Go(func() { l.fail(l.read(r, c)) })
			}
			return nil
		})
	}
	return group.Wait()
}

func (l *load) close() {
	l.fail(nil)
	for _, r := range l.rooms {
		for _, c := range r.clients {
			_ = c.Close()
		}
	}
	l.readers.Wait()
}

// read holds each delivery, byte for byte, to the one that is due. A frame that
// is repeated, altered or out of order fails here; the loss of the last one
// keeps its room from coming free.
func (l *load) read(r *room, c client) error {
	for n := 0; ; n++ {
		body, err := c.next()
		if err != nil {
			return err
		}
		if len(r.bodies) == 0 || !bytes.Equal(body, r.bodies[n%len(r.bodies)]) {
			return fmt.Errorf("a member's delivery %d is not the frame that was due", n+1)
		}
		l.mu.Lock()
		l.latencies = append(l.latencies, time.Since(r.published))
		r.missing--
		complete := r.missing == 0
		l.mu.Unlock()
		if complete && !l.repeat.Load() {
			r.free <- struct{}{}
		} else if complete {
			if err := l.publish(r); err != nil {
				return err
			}
		}
	}
}

// publish sends the room's next window, from the member whose turn it is.
func (l *load) publish(r *room) error {
	window := l.scenario.window
	l.mu.Lock()
	turn := r.windows
	r.windows, r.missing, r.published = turn+1, window*len(r.clients), time.Now()
	l.mu.Unlock()
	first := turn * window % len(r.bodies)
	return r.clients[turn%len(r.clients)].publish(r.bodies[first : first+window])
}

// begin publishes as soon as the room has nothing in flight.
func (l *load) begin(r *room) error {
	if err := l.claim(r); err != nil {
		return err
	}
	return l.publish(r)
}

// drain waits until every member has every frame.
func (l *load) drain() error {
	for _, r := range l.rooms {
		if err := l.claim(r); err != nil {
			return err
		}
		r.free <- struct{}{}
	}
	return context.Cause(l.ctx)
}

func (l *load) claim(r *room) error {
	select {
	case <-r.free:
		return nil
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	case <-time.After(patience):
		return errors.New("a frame was lost")
	}
}

// takeLatencies returns one latency for each delivery since the last call.
func (l *load) takeLatencies() []time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.latencies
	l.latencies = make([]time.Duration, 0, 8*len(taken)) // or growing would stall the load
	return taken
}
