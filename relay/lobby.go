package relay

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// maxStrangers leaves room for a large federation that reconnects at once.
	maxStrangers = 2048
	// admissionTime covers TLS, the upgrade and the handshake together.
	admissionTime = 10 * time.Second
)

// The lobby bounds how many connections may be unauthenticated, and for how
// long. When it is full, the address with the most of them loses its oldest:
// turning newcomers away instead would let one host shut everyone out.
type lobby struct {
	patience time.Duration

	mu       sync.Mutex
	timers   map[net.Conn]*time.Timer
	bySource map[netip.Prefix][]net.Conn // oldest first
}

func newLobby(patience time.Duration) *lobby {
	return &lobby{patience: patience, timers: map[net.Conn]*time.Timer{}, bySource: map[netip.Prefix][]net.Conn{}}
}

// enter reports whether another connection had to make room.
func (l *lobby) enter(conn net.Conn) (crowded bool) {
	var busiest []net.Conn
	var oldest net.Conn
	l.mu.Lock()
	if len(l.timers) >= maxStrangers {
		for _, conns := range l.bySource {
			if len(conns) > len(busiest) {
				busiest, oldest = conns, conns[0]
			}
		}
	}
	source := sourceOf(conn)
	l.bySource[source] = append(l.bySource[source], conn)
	l.timers[conn] = time.AfterFunc(l.patience, func() { l.expel(conn) })
	l.mu.Unlock()
	if oldest != nil {
		l.expel(oldest)
	}
	return oldest != nil
}

// leave reports whether conn was still in the lobby.
func (l *lobby) leave(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	timer, ok := l.timers[conn]
	if !ok {
		return false
	}
	timer.Stop()
	delete(l.timers, conn)
	source := sourceOf(conn)
	l.bySource[source] = slices.DeleteFunc(l.bySource[source], func(c net.Conn) bool { return c == conn })
	if len(l.bySource[source]) == 0 {
		delete(l.bySource, source)
	}
	return true
}

func (l *lobby) expel(conn net.Conn) {
	if l.leave(conn) {
		hangUp(conn)
	}
}
