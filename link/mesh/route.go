package mesh

import (
	"context"
	"net"
	"net/netip"
	"time"

	"moot/attestation"
	"moot/internal/wake"
	"moot/relay"
)

const (
	// QUIC does not acknowledge acknowledgements, so silence alone proves
	// nothing: first the way is pinged, and only then doubted.
	askAfter    = 150 * time.Millisecond
	searchAfter = 350 * time.Millisecond
	searchEvery = 250 * time.Millisecond
	// A far way gets its round trip besides, up to maxAllowance.
	maxAllowance = time.Second

	// How long a search waits for a direct way when it is the last hope: briefly
	// if the relays say that the peer has left, longer if there is none to ask.
	directGrace     = 250 * time.Millisecond
	directLastGrace = 5 * time.Second

	// Heartbeats, while a reply is awaited, slow down from the one to the other.
	minBeatWait = 25 * time.Millisecond
	maxBeatWait = 4 * time.Second

	// linger keeps a route that nobody holds, so that a handshake can finish.
	linger = 15 * time.Second

	quicLongHeader = 0x80 // marks the packets of a handshake
)

// A way is a relay, or a socket with an address. The zero way leads nowhere.
type way struct {
	relay  *relay.Conn
	socket net.PacketConn
	addr   netip.AddrPort
}

func (w way) direct() bool { return w.socket != nil }

// A route is the state of the ways to one peer. Conn.mu guards it.
type route struct {
	peer   attestation.NodeID
	life   context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer // runs review
	holds  int
	used   time.Time // of the last packet or release

	// Connections end with their route, so another id from the peer means that
	// it has none of those we hold. A stateless reset says the same, but only
	// in answer to a packet larger than a keep-alive.
	id, theirID nonce

	way      way
	nearby   bool // the last relay that led to the peer was on loopback
	reported Path
	last     []byte // the latest data packet, to repeat on a new way

	waitingSince  time.Time // of the first packet since the way last answered
	asked         bool      // a ping has followed it
	searchedSince time.Time // zero unless searching
	searchAt      time.Time // of the next round of pings
	allowance     time.Duration
	absent        map[*relay.Conn]time.Time

	awaited  int // replies
	beatAt   time.Time
	beatWait time.Duration

	directState
}

func (r *route) searching() bool { return !r.searchedSince.IsZero() }

// absentFrom reports whether a relay has denied the peer during this search.
func (r *route) absentFrom(via *relay.Conn) bool {
	at, ok := r.absent[via]
	return ok && !at.Before(r.searchedSince)
}

func (r *route) path() Path {
	switch {
	case r.life.Err() != nil || r.holds == 0 || r.way == (way{}):
		return None
	case r.way.direct():
		return Direct
	}
	return Relay
}

func (c *Conn) open(peer attestation.NodeID) *route {
	r := &route{peer: peer, id: newNonce(), reported: None, used: time.Now(), absent: map[*relay.Conn]time.Time{}}
	r.life, r.cancel = context.WithCancelCause(context.Background())
	r.ours = newSecret(attestation.Nonce())
	r.timer = time.AfterFunc(linger, func() {
		c.mu.Lock()
		defer c.unlock()
		c.review(r, time.Now())
	})
	c.routes[peer], c.byTag[r.ours.tag] = r, r
	return r
}

func (c *Conn) end(r *route, cause error) {
	r.cancel(cause)
	r.timer.Stop()
	delete(c.routes, r.peer)
	delete(c.byTag, r.ours.tag)
	c.report(r)
}

func (c *Conn) report(r *route) {
	path := r.path()
	if path == r.reported {
		return
	}
	r.reported = path
	c.after = append(c.after, func() {
		c.opts.Log.Debug("path changed", "peer", r.peer, "path", path)
		c.hub.Announce(wake.Topic(r.peer))
		c.opts.Changed(r.peer)
	})
}

// review does what has fallen due on a route and sets its timer for the rest.
// It follows every change of state.
func (c *Conn) review(r *route, now time.Time) {
	if r.life.Err() != nil {
		return
	}
	next := now.Add(time.Hour)
	due := func(at time.Time) bool {
		if at.After(now) && at.Before(next) {
			next = at
		}
		return !at.After(now)
	}
	if c.closed || r.holds == 0 && due(r.used.Add(linger)) {
		c.end(r, net.ErrClosed)
		return
	}
	if r.awaited > 0 && r.holds > 0 && due(r.beatAt) {
		c.beat(r, now)
		due(r.beatAt)
	}
	if !r.searching() && !r.waitingSince.IsZero() {
		if !r.asked && due(r.waitingSince.Add(askAfter)) {
			// After a stall of this process, the ping still gets its time.
			r.asked, r.waitingSince = true, now.Add(-askAfter)
			c.ping(r, r.way)
		}
		if due(r.waitingSince.Add(searchAfter + r.allowance)) {
			c.suspect(r.way.relay)
			c.search(r, now)
		}
	}
	if r.searching() {
		if grace, cause := c.hopeless(r); cause != nil && due(r.searchedSince.Add(grace)) {
			c.end(r, cause)
			return
		}
		if due(r.searchAt) {
			c.suspectAll(r)
			c.pingAll(r, now)
			due(r.searchAt)
		}
	}
	if r.theirs != nil && !r.way.direct() && len(r.candidates) > 0 && due(r.probeAt) {
		c.probe(r, now)
		due(r.probeAt)
	}
	if !r.way.direct() && r.punching(now) && due(r.punch.at) {
		c.punch(r, now)
		due(r.punch.at)
	}
	r.timer.Reset(next.Sub(now))
	c.report(r)
}

func (c *Conn) beat(r *route, now time.Time) {
	r.beatAt, r.beatWait = now.Add(r.beatWait), min(2*r.beatWait, maxBeatWait)
	switch {
	case r.searching():
	case r.waitingSince.IsZero() && r.way.direct():
		r.waitingSince, r.asked = now, false
		c.pingDirect(r, r.way, shortProbeSize)
	case r.waitingSince.IsZero():
		r.waitingSince, r.asked = now, false
		c.ping(r, r.way)
	case r.way.direct():
		// UDP is merely silent about a peer that died or restarted; relays tell.
		c.pingRelays(r)
	}
}

// hopeless says why no relay can lead to the peer, if none can, and how long
// the search still waits for a direct way.
func (c *Conn) hopeless(r *route) (grace time.Duration, cause error) {
	cause, grace = ErrNoRelay, directLastGrace
	for _, via := range c.relays() {
		if !r.absentFrom(via) {
			return 0, nil
		}
		cause, grace = ErrAbsent, directGrace
	}
	if !r.way.direct() {
		grace = 0
	}
	return grace, cause
}

func (c *Conn) search(r *route, now time.Time) {
	if !r.searching() {
		r.searchedSince = now
		c.pingAll(r, now)
	}
}

func (c *Conn) pingAll(r *route, now time.Time) {
	r.searchAt = now.Add(searchEvery)
	c.pingRelays(r)
	if r.way.direct() {
		c.ping(r, r.way)
		if r.seen != r.way {
			c.ping(r, r.seen)
		}
	}
}

func (c *Conn) pingRelays(r *route) {
	for _, via := range c.relays() {
		c.ping(r, way{relay: via})
	}
}

// flood sends the latest packet every way. QUIC drops the duplicates.
func (c *Conn) flood(r *route) {
	for _, via := range c.relays() {
		if !r.absentFrom(via) {
			c.sendLast(r, way{relay: via})
		}
	}
	if r.way.direct() {
		c.sendLast(r, r.way)
	}
}

// settle makes w the way. After a silence QUIC has backed off, so the latest
// packet goes again: its acknowledgement makes QUIC resend the rest at once.
func (c *Conn) settle(r *route, w way, now time.Time) {
	if r.way.direct() && !w.direct() {
		r.restartProbing(now)
		r.reintroduce()
	}
	if r.way != w && r.way != (way{}) || r.searching() {
		c.sendLast(r, w)
	}
	if w.relay != nil {
		r.nearby = w.relay.URL().Loopback()
	}
	r.way, r.searchedSince, r.waitingSince = w, time.Time{}, time.Time{}
}

// heard notes a data packet. It shows only that its way works toward us, which
// is why a search ends on nothing but a pong.
func (c *Conn) heard(r *route, by way, handshake bool, now time.Time) {
	r.used = now
	switch {
	case r.searching():
		return
	case by == r.way:
		r.waitingSince = time.Time{}
		return
	case r.holds == 0:
		if by.direct() {
			return
		}
		r.last = nil
		c.settle(r, by, now)
	case handshake && !by.direct():
		// The peer may have restarted, and be no longer where we send.
		c.search(r, now)
	default:
		return
	}
	c.review(r, now)
}

// answered notes a round trip by w.
func (c *Conn) answered(r *route, w way, now time.Time) {
	if r.searching() || w == r.way || w.direct() && !r.way.direct() {
		// A search shows how long a pong takes, unless it began before the peer was there.
		if took := now.Sub(r.searchedSince); r.searching() && took < maxAllowance {
			r.allowance = took
		}
		c.settle(r, w, now)
		c.review(r, now)
	}
}

func (c *Conn) ping(r *route, w way) {
	switch {
	case w.relay != nil:
		c.send(w, r.peer, append([]byte{kindPing}, r.id[:]...))
	case w.direct():
		c.pingDirect(r, w, probeSize)
	}
}

func (c *Conn) sendLast(r *route, w way) {
	switch {
	case r.last == nil:
	case w.relay != nil:
		c.send(w, r.peer, r.last)
	case w.direct():
		c.send(w, r.peer, r.theirs.data(r.last[1:]))
	}
}

// send ignores failures: a way that drops packets shows it by its silence.
func (c *Conn) send(w way, to attestation.NodeID, p []byte) {
	c.after = append(c.after, func() {
		if w.direct() {
			c.sockets.write(w, p)
		} else {
			_ = w.relay.SendPacket(to, p)
		}
	})
}
