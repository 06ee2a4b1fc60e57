package mesh

import (
	"context"
	"net"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/wake"
)

const (
	minProbeWait = 200 * time.Millisecond
	maxProbeWait = 2 * time.Minute
	// settleTime is how long after an introduction a direct way is still
	// expected: two rounds of probes.
	settleTime = 2 * minProbeWait
	// While no direct way is found, cards are swapped again, ever more seldom.
	minIntroduceWait = time.Minute
	maxIntroduceWait = 16 * time.Minute
)

// A Card is what peers swap, over their authenticated connection, to find a
// direct way. It is empty if its sender has no use for UDP.
type Card struct {
	// Secret authenticates the probes that this one peer sends to the sender.
	Secret    string   `json:"secret,omitzero" pattern:"^[0-9a-f]{32}$"`
	Addresses []string `json:"addresses,omitzero" maxItems:"8"` // IP:PORT
	// Mapped are where the sender's NAT is likely to show it. They take a punch.
	Mapped []string `json:"mapped,omitzero" maxItems:"4"`
	_      struct{} `additionalProperties:"true"`
}

// directState is the part of a route that looks for a way over UDP. Once there
// is one, QUIC's keep-alives hold it open through NATs.
type directState struct {
	ours, theirs *secret

	introduced    bool
	introducing   int
	introduceAt   time.Time
	introduceWait time.Duration
	settledAfter  time.Time

	candidates []way
	seen       way // from which the peer's last probe came: the way through its NAT
	seenAt     time.Time
	probes     map[way]nonce // unanswered
	probeAt    time.Time
	probeWait  time.Duration

	behindNAT bool // our last card had a mapped address
	mapped    []way
	punch     punch
}

func (r *route) forgetDirect() {
	r.theirs, r.candidates, r.mapped, r.seen, r.probes = nil, nil, nil, way{}, nil
	if r.way.direct() {
		r.way = way{}
	}
}

func (r *route) restartProbing(now time.Time) {
	r.probeAt, r.probeWait, r.settledAfter = now, minProbeWait, now.Add(settleTime)
}

func (c *Conn) usesUDP() bool { return c.opts.UDP != nil || c.opts.DialUDP }

// reintroduce has the next call swap cards: either end may have moved.
func (r *route) reintroduce() { r.introduced, r.introduceAt, r.introduceWait = false, time.Time{}, 0 }

func (r *route) introductionDue(now time.Time) bool {
	return (!r.introduced || !r.way.direct()) && !now.Before(r.introduceAt)
}

func (r *route) delayIntroduction(now time.Time) {
	r.introduceWait = min(max(2*r.introduceWait, minIntroduceWait), maxIntroduceWait)
	r.introduceAt = now.Add(r.introduceWait)
}

// IntroductionDue reports whether it is time to swap cards with a peer.
func (c *Conn) IntroductionDue(peer attestation.NodeID) bool {
	c.mu.Lock()
	defer c.unlock()
	r := c.routes[peer]
	return c.usesUDP() && r != nil && r.introductionDue(time.Now())
}

// BeginIntroduction reports whether a swap of cards is still due. If so, the
// caller makes it and then calls EndIntroduction.
func (c *Conn) BeginIntroduction(peer attestation.NodeID) bool {
	c.mu.Lock()
	defer c.unlock()
	now, r := time.Now(), c.routes[peer]
	if r == nil || !r.introductionDue(now) {
		return false
	}
	r.introducing++
	r.delayIntroduction(now)
	return true
}

// EndIntroduction follows BeginIntroduction, whether or not a card came.
func (c *Conn) EndIntroduction(peer attestation.NodeID) {
	c.mu.Lock()
	if r := c.routes[peer]; r != nil {
		r.introducing = max(0, r.introducing-1)
	}
	c.unlock()
	c.hub.Announce(wake.Topic(peer))
}

// Card returns our card for a peer.
func (c *Conn) Card(ctx context.Context, peer attestation.NodeID) Card {
	card := c.ownAddresses(ctx)
	c.mu.Lock()
	defer c.unlock()
	if r := c.routes[peer]; r != nil && c.usesUDP() {
		card.Secret, r.behindNAT = r.ours.text, len(card.Mapped) > 0
		return card
	}
	return Card{}
}

// Learn takes a peer's card and probes its addresses. The node that was asked
// for its own card calls it before it replies.
func (c *Conn) Learn(peer attestation.NodeID, card Card, asked bool) {
	c.mu.Lock()
	r := c.routes[peer]
	nearby := r != nil && r.nearby
	c.unlock()
	if r == nil || !c.usesUDP() {
		return
	}
	candidates, mapped := c.ways(card.Addresses, nearby), c.ways(card.Mapped, false)

	c.mu.Lock()
	defer c.unlock()
	if r.holds == 0 {
		return
	}
	now := time.Now()
	r.introduced = true
	if soonest := now.Add(minIntroduceWait); r.introduceAt.Before(soonest) {
		r.introduceAt = soonest
	}
	if r.theirs != nil && r.theirs.text != card.Secret {
		if r.forgetDirect(); r.way == (way{}) {
			c.search(r, now)
		}
	}
	if card.Secret != "" {
		c.aim(r, card.Secret, candidates, mapped, now)
		if r.punch = newPunch(now, asked); r.punching(now) {
			r.settledAfter = now.Add(settleTime)
			c.punch(r, now) // even on a direct way, which the peer may have lost
		}
	}
	c.review(r, now)
}

// aim starts probing afresh, unless the peer's card is the one that we had.
func (c *Conn) aim(r *route, secret string, candidates, mapped []way, now time.Time) {
	if r.theirs != nil && slices.Equal(r.candidates, candidates) && slices.Equal(r.mapped, mapped) {
		return
	}
	r.theirs, r.candidates, r.mapped, r.probes = newSecret(secret), candidates, mapped, map[way]nonce{}
	r.restartProbing(now)
	c.ping(r, r.seen)
	if len(candidates) == 0 && c.opts.UDP == nil {
		r.settledAfter = now // neither end can probe
	}
}

// Settle waits until the peer's path is direct or is not about to be.
func (c *Conn) Settle(ctx context.Context, peer attestation.NodeID) {
	changed, cancel := c.hub.Subscribe(wake.Topic(peer))
	defer cancel()
	for {
		var wait time.Duration
		c.mu.Lock()
		if r := c.routes[peer]; r != nil && !r.way.direct() {
			if wait = time.Until(r.settledAfter); r.introducing > 0 {
				wait = settleTime
			}
		}
		c.unlock()
		if wait <= 0 {
			return
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// suspectAll checks the relays while a direct way stays silent. This machine may
// have moved, which leaves their connections dead without a word.
func (c *Conn) suspectAll(r *route) {
	if r.way.direct() {
		for _, via := range c.relays() {
			c.suspect(via)
		}
	}
}

// probe tries every candidate, and waits twice as long before the next round.
func (c *Conn) probe(r *route, now time.Time) {
	for _, w := range r.candidates {
		c.pingDirect(r, w, probeSize)
	}
	r.probeAt, r.probeWait = now.Add(r.probeWait), min(2*r.probeWait, maxProbeWait)
}

func (c *Conn) pingDirect(r *route, w way, size int) {
	n, ok := r.probes[w]
	if !ok {
		n = newNonce()
		r.probes[w] = n
	}
	c.send(w, r.peer, r.theirs.probe(kindPing, n)[:size])
}

func (c *Conn) fromSocket(by way, p []byte) {
	if len(p) < headerSize {
		return
	}
	c.mu.Lock()
	defer c.unlock()
	r := c.byTag[tag(p[1:headerSize])]
	if r == nil {
		return
	}
	if p[0] == kindData {
		c.deliver(r, by, p[headerSize:])
		return
	}
	n, ok := r.ours.check(p)
	switch {
	case ok && r.theirs == nil:
		r.seen = by // the probe overtook the card, which Learn will act on
	case ok && p[0] == kindPing:
		c.send(by, r.peer, r.theirs.probe(kindPong, n)[:len(p)])
		c.pinged(r, by, time.Now())
	case ok && p[0] == kindPong:
		for w, sent := range r.probes {
			if sent == n {
				delete(r.probes, w)
				c.answered(r, w, time.Now())
				return
			}
		}
	}
}

// pinged returns a probe. The peer's NAT may show it at an address that is on
// no card, and its probe has just opened that one.
func (c *Conn) pinged(r *route, by way, now time.Time) {
	if r.seen != by && r.seen != r.way && !slices.Contains(r.candidates, r.seen) && !slices.Contains(r.mapped, r.seen) {
		delete(r.probes, r.seen)
	}
	r.seen = by
	if (!r.way.direct() || r.searching()) && now.Sub(r.seenAt) >= minProbeWait/2 {
		r.seenAt = now
		c.pingDirect(r, by, probeSize)
	}
}

// listen reads a socket until it is closed.
func (c *Conn) listen(socket net.PacketConn) {
	if udp, ok := socket.(*net.UDPConn); ok {
		_ = udp.SetReadBuffer(socketBuffer) // a smaller one only costs speed
	}
	c.tasks.Go(func() {
		buf := make([]byte, headerSize+PacketSize)
		for {
			n, from, err := socket.ReadFrom(buf)
			if err != nil {
				c.opts.Log.Debug("UDP socket closed", "err", err)
				return
			}
			if addr, ok := addrPort(from); ok {
				c.fromSocket(way{socket: socket, addr: addr}, buf[:n])
			}
		}
	})
}
