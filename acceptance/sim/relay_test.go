//go:build simulation

package sim

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"moot/attestation"
	"moot/relay"
)

// A relayHost is the machine of a standalone relay. Its bans and root records outlast a crash.
type relayHost struct {
	*world
	name     string
	bans     []attestation.Signed[attestation.Revocation]
	chain    attestation.Signed[attestation.Chain]
	listener *listener // nil while it is down
}

func (h *relayHost) Load() ([]attestation.Signed[attestation.Revocation], error) { return h.bans, nil }

func (h *relayHost) Add(ban attestation.Signed[attestation.Revocation]) error {
	h.bans = append(h.bans, ban)
	return nil
}

func (h *relayHost) Chain() (attestation.Signed[attestation.Chain], error) { return h.chain, nil }

func (h *relayHost) KeepChain(chain attestation.Signed[attestation.Chain]) error {
	h.chain = chain
	return nil
}

func (h *relayHost) start() {
	server := must(relay.NewServer(relay.ServerOptions{Key: h.relayKeys[h.name], Federation: h.federationID(), Now: h.now, Store: h}))
	l := &listener{arrivals: make(chan net.Conn)}
	l.life, l.die = context.WithCancel(h.ctx)
	h.listener = l
	h.tasks.Go(func() {
		_ = server.ServeSecured(l) // it ends with the listener
		_ = server.Close()
	})
}

func (h *relayHost) crash() {
	if h.listener != nil {
		h.listener.die()
		h.listener = nil
	}
}

type listener struct {
	life     context.Context
	die      context.CancelFunc
	arrivals chan net.Conn
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.arrivals:
		return c, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error { l.die(); return nil }
func (*listener) Addr() net.Addr { return new(net.TCPAddr) }

func (p *process) dial(ctx context.Context, url relay.URL) (net.Conn, error) {
	w := p.machine.world
	h := w.relayAt(url)
	way := path{p.machine.name, h.name}
	if !sleep(ctx, w.latency()) {
		return nil, ctx.Err()
	}
	l := h.listener
	if l == nil || p.dead() {
		return nil, syscall.ECONNREFUSED
	}
	near, far := newConn(w, way, p.life), newConn(w, path{way.to, way.from}, l.life)
	near.other, far.other, near.tap = far, near, p.wiretap
	w.net.conns = append(w.net.conns, near)
	select {
	case l.arrivals <- far:
		return near, nil
	case <-l.life.Done():
		return nil, syscall.ECONNREFUSED
	}
}

// A conn is one end of a connection like TCP's: bytes arrive late but in order,
// wait while their path is cut, and stop when either end closes or dies.
type conn struct {
	w     *world
	way   path // of what this end writes
	owner context.Context
	other *conn
	tap   func([]byte)

	closed   bool
	deadline time.Time
	incoming []segment
	changed  chan struct{} // wakes the reader
}

// A segment without data is the end of the stream.
type segment struct {
	data []byte
	due  time.Time
}

func newConn(w *world, way path, owner context.Context) *conn {
	c := &conn{w: w, way: way, owner: owner, changed: make(chan struct{}, 1)}
	context.AfterFunc(owner, func() { _ = c.Close() })
	return c
}

func (c *conn) wake() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *conn) send(data []byte) {
	c.other.incoming = append(c.other.incoming, segment{data, time.Now().Add(c.w.latency())})
	c.other.wake()
}

func (c *conn) Write(data []byte) (int, error) {
	if c.closed || c.owner.Err() != nil {
		return 0, net.ErrClosed
	}
	if len(data) > 0 {
		if c.tap != nil {
			c.tap(data)
		}
		c.send(bytes.Clone(data))
	}
	return len(data), nil
}

func (c *conn) Read(into []byte) (int, error) {
	for {
		now, until := time.Now(), c.deadline
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case !until.IsZero() && !now.Before(until):
			return 0, os.ErrDeadlineExceeded
		case len(c.incoming) == 0 || c.w.net.cuts[c.other.way] > 0:
		case !now.Before(c.incoming[0].due):
			return c.take(into)
		case until.IsZero() || c.incoming[0].due.Before(until):
			until = c.incoming[0].due
		}
		var timeout <-chan time.Time
		if !until.IsZero() {
			timeout = time.After(until.Sub(now))
		}
		select {
		case <-timeout:
		case <-c.changed:
		case <-c.w.net.healed:
		}
	}
}

func (c *conn) take(into []byte) (int, error) {
	next := &c.incoming[0]
	if next.data == nil {
		return 0, io.EOF
	}
	n := copy(into, next.data)
	if next.data = next.data[n:]; len(next.data) == 0 {
		c.incoming = slices.Delete(c.incoming, 0, 1)
	}
	return n, nil
}

func (c *conn) Close() error {
	if !c.closed {
		c.closed = true
		c.send(nil)
		c.wake()
	}
	return nil
}

// reset closes both ends, and loses what was on its way.
func (c *conn) reset() { _, _ = c.Close(), c.other.Close() }

func (c *conn) SetReadDeadline(at time.Time) error {
	c.deadline = at
	c.wake()
	return nil
}

func (c *conn) SetDeadline(at time.Time) error { return c.SetReadDeadline(at) }
func (*conn) SetWriteDeadline(time.Time) error { return nil }
func (*conn) LocalAddr() net.Addr              { return new(net.TCPAddr) }

func (c *conn) RemoteAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(192, 0, 2, byte(1+slices.Index(nodeNames, c.way.to)))}
}
