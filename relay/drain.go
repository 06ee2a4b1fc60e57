package relay

import (
	"maps"
	"slices"
	"time"
)

// A relay that is about to stop lets its rooms move first:
//
//	relay → drain     to every node; it goes on carrying everything meanwhile
//	authority         starts each room's next epoch elsewhere, and members follow
//	node  → stay      if it has no other relay, so that nobody waits for it

// drainTime bounds the wait for nodes that neither move nor say that they stay.
const drainTime = 5 * time.Second

// Drain tells the nodes that the relay is about to close, and returns once the
// rooms that can move have left, or after drainTime. It returns how many it gave
// up on. Those lose no more than time: their senders resend in the next epoch.
func (s *Server) Drain() (late int) {
	s.draining.Store(true)
	for _, session := range s.roster.all() {
		session.send(kindDrain)
	}
	patience := time.NewTimer(drainTime)
	defer patience.Stop()
	for moving := s.rooms.all(); ; {
		if moving = slices.DeleteFunc(moving, s.settled); len(moving) == 0 {
			return 0
		}
		select {
		case <-s.rooms.stirred:
		case <-patience.C:
			return len(moving)
		}
	}
}

// Draining reports whether Drain has been called.
func (s *Server) Draining() bool { return s.draining.Load() }

// settled reports whether waiting would do a room no more good. Only its
// authority can move it, and one under the relay's own key stops with the relay.
func (s *Server) settled(r *room) bool {
	authority := s.roster.find(r.opener)
	if authority == nil || authority.stays.Load() || r.opener == nodeKey(s.options.Key.Public()) {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(r.subscribers, func(subscriber *subscriber) bool { return !subscriber.session.stays.Load() })
}

func (rs *rooms) all() []*room {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return slices.Collect(maps.Values(rs.byID))
}

func (r *roster) all() []*session {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.sessions))
}

func (r *roster) find(key nodeKey) *session {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.sessions[key]
}

// Draining reports whether the relay has said that it is about to close.
func (c *Conn) Draining() bool { return c.draining.Load() }

func (c *Conn) onDrain() {
	if !c.draining.Swap(true) {
		c.pool.stayIfCornered()
		c.pool.options.Hub.Announce(Topic)
	}
}

// stayIfCornered tells the draining relays when the node has no other.
func (p *Pool) stayIfCornered() {
	conns := p.Conns()
	if slices.ContainsFunc(conns, func(c *Conn) bool { return !c.Draining() }) {
		return
	}
	for _, c := range conns {
		c.socket.send(kindStay)
	}
}
