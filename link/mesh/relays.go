package mesh

import (
	"time"

	"moot/attestation"
	"moot/relay"
)

// relayPatience is how long a suspected relay has to answer a probe.
const relayPatience = 4 * time.Second

// relays returns the live relay connections.
func (c *Conn) relays() (live []*relay.Conn) {
	for _, via := range c.opts.Relays.Conns() {
		select {
		case <-via.Done():
		default:
			c.watch(via)
			live = append(live, via)
		}
	}
	return live
}

// watch moves routes off a relay the moment its connection ends.
func (c *Conn) watch(via *relay.Conn) {
	if c.watched[via] || c.closed {
		return
	}
	c.watched[via] = true
	c.tasks.Go(func() {
		select {
		case <-via.Done():
		case <-c.life.Done():
			return
		}
		c.mu.Lock()
		defer c.unlock()
		delete(c.watched, via)
		now := time.Now()
		for _, r := range c.routes {
			delete(r.absent, via)
			if r.way.relay == via {
				c.lose(r, now)
			}
			c.review(r, now)
		}
	})
}

// lose gives up a relay that no longer leads to the peer.
func (c *Conn) lose(r *route, now time.Time) {
	r.way = way{}
	r.reintroduce()
	if r.holds > 0 {
		c.search(r, now)
	}
}

// suspect finds out whether a silence is the relay's own. If so the pool dials
// it anew, long before its pings would notice a changed network.
func (c *Conn) suspect(via *relay.Conn) {
	if via == nil || c.suspected[via] {
		return
	}
	c.suspected[via] = true
	c.tasks.Go(func() {
		via.Check(c.life, relayPatience)
		c.mu.Lock()
		defer c.unlock()
		delete(c.suspected, via)
	})
}

func (c *Conn) fromRelay(via *relay.Conn, from attestation.NodeID, p []byte) {
	c.mu.Lock()
	defer c.unlock()
	if len(p) == 0 || c.closed {
		return
	}
	c.watch(via)
	by, r, now := way{relay: via}, c.routes[from], time.Now()
	if r == nil {
		if len(c.routes) >= maxRoutes {
			return
		}
		r = c.open(from)
	}
	delete(r.absent, via)
	switch kind, rest := p[0], p[1:]; {
	case kind == kindData:
		c.deliver(r, by, rest)
	case kind == kindPing && len(rest) == len(nonce{}):
		r = c.identify(r, nonce(rest), now)
		c.send(by, from, append([]byte{kindPong}, r.id[:]...))
	case kind == kindPong && len(rest) == len(nonce{}):
		c.answered(c.identify(r, nonce(rest), now), by, now)
	}
}

// identify notes the id of the peer's route, and replaces ours if that has changed.
func (c *Conn) identify(r *route, id nonce, now time.Time) *route {
	r.used = now
	if r.holds == 0 {
		return r
	}
	if r.theirID == (nonce{}) || r.theirID == id {
		r.theirID = id
		return r
	}
	c.end(r, ErrRestarted)
	// The peer's new route may know our id already. Were that to change too,
	// the two ends would replace their routes in turn without end.
	next := c.open(r.peer)
	next.id = r.id
	c.after = append(c.after, func() { c.opts.Present(r.peer) })
	return next
}

func (c *Conn) absent(via *relay.Conn, peer attestation.NodeID) {
	c.mu.Lock()
	defer c.unlock()
	r := c.routes[peer]
	if r == nil {
		return
	}
	c.watch(via)
	now := time.Now()
	_, known := r.absent[via]
	r.absent[via] = now
	if r.way.relay == via {
		c.lose(r, now)
	} else if r.way.direct() && !known {
		// A socket would not tell us that the peer's process is gone.
		c.search(r, now)
	}
	c.review(r, now)
}

func (c *Conn) present(via *relay.Conn, peer attestation.NodeID) {
	c.mu.Lock()
	defer c.unlock()
	if r := c.routes[peer]; r != nil {
		delete(r.absent, via)
		if r.searching() {
			c.ping(r, way{relay: via})
		}
	}
	c.after = append(c.after, func() { c.opts.Present(peer) })
}
