package mesh

import "time"

// IntroductionTimeout is how long the node that asks for a card waits for it.
const IntroductionTimeout = 5 * time.Second

// punchTime holds six rounds. It ends long before the next introduction, so
// that by then the NATs have forgotten an attempt that went wrong.
const punchTime = 10 * time.Second

// A punch is the burst of probes to a peer's mapped addresses that follows a
// swap of cards. A NAT lets in only what answers a datagram that has left it, so
// both ends send.
//
// The order matters. A Linux router that gets the peer's probe first may record
// it as a flow of its own, and then gives us another port. So the node that
// was asked goes first, before it replies, with openers: datagrams that pass its
// own router and expire short of the peer's. The asker probes once it has the
// reply. After IntroductionTimeout it has done so or never will, and the other
// probes too, in case it is behind more than one NAT.
type punch struct {
	at, until time.Time // of the next round, and of the end
	wait      time.Duration
	yield     time.Time // until which rounds only open
}

func newPunch(now time.Time, asked bool) punch {
	p := punch{at: now, until: now.Add(punchTime), wait: minProbeWait}
	if asked {
		p.yield = now.Add(IntroductionTimeout)
	}
	return p
}

func (r *route) punching(now time.Time) bool {
	return len(r.mapped) > 0 && now.Before(r.punch.until)
}

// punch sends one round, and waits twice as long before the next.
func (c *Conn) punch(r *route, now time.Time) {
	p := &r.punch
	for _, w := range r.mapped {
		if !now.Before(p.yield) {
			c.pingDirect(r, w, probeSize)
		} else if r.behindNAT { // or there is nothing to open, and the peer's router may be the next
			c.after = append(c.after, func() { c.sockets.writeOpener(w) })
		}
	}
	p.at, p.wait = now.Add(p.wait), 2*p.wait
}
