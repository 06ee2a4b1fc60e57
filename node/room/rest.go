package room

import (
	"errors"
	"slices"
	"time"
)

// A standing room that falls silent rests: the heartbeats stop, and members leave
// the relay, so that it costs them nothing. The authority decides. It pushes a
// nudge at each change, and a member believes only the answer to its own sync, so
// none can sleep through a message. Whoever needs the room stirs its session.
const (
	// restAfter is how many silent beats it takes.
	restAfter = 20
	// restInterval is the time between a resting session's beats, at which the
	// authority renews its own attestation.
	restInterval = attestationLifetime / 4
	// sleepInterval is that of a resting member, whose beats have nothing to do.
	sleepInterval = 24 * time.Hour
)

// stir notes that the room is in use on this node.
func (s *session) stir() {
	if s.idle.Swap(0) >= restAfter {
		s.poke.Raise()
	}
}

// needed reports whether this node has used the room lately, or listens to a feed in it.
func (s *session) needed() bool {
	return s.idle.Load() < restAfter || s.service.tapped(s.room)
}

func (l *leader) pace() time.Duration {
	if l.status().Resting {
		return restInterval
	}
	return beatInterval
}

// pace slows down without heartbeats too: the authority's laptop may be closed for days.
func (f *follower) pace() time.Duration {
	needed := f.needed()
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case !needed && f.resting:
		return sleepInterval
	case !needed && f.quiet >= restAfter:
		return restInterval
	}
	return beatInterval
}

// settleRest puts the room to rest or wakes it, and has the members told.
func (l *leader) settleRest() {
	needed := l.needed() || slices.ContainsFunc(l.reports(), func(r report) bool { return r.Needed })
	l.mu.Lock()
	// A round's next turn is always awaited. A silent relay must go on showing.
	rest := !needed && l.view.Expires.IsZero() && !errors.Is(l.trouble, ErrSilent)
	same := rest == l.resting
	if !same {
		l.resting, l.nudges = rest, l.nudges+1
	}
	l.mu.Unlock()
	if same {
		return
	}
	if l.quiet = 0; !rest {
		l.idle.Store(0) // or a member could have it wake and rest without pause
		l.heartbeat()
	}
	l.announce()
}

// rests takes the session off the relay if the room rests, and reports whether it does.
func (f *follower) rests() bool {
	needed, conns := f.needed(), f.service.opts.Relays.Conns()
	f.mu.Lock()
	resting, url := f.resting, f.view.Relay
	// A node that is back on the network need not wait for the authority's next try.
	if resting && !slices.Equal(conns, f.conns) || needed != f.reportedNeed && f.view.Expires.IsZero() {
		f.stale.Raise()
	}
	f.mu.Unlock()
	if f.conns = conns; resting && f.service.opts.Relays.Conn(url) == nil {
		f.hangUp(errOffRelay)
	} else if resting {
		f.hangUp(nil)
	}
	return resting
}

// setResting takes the authority's answer.
func (f *follower) setResting(resting bool) {
	f.mu.Lock()
	same := resting == f.resting
	if f.resting = resting; !same { // the silence was not the relay's
		f.quiet, f.stranded = 0, false
		delete(f.shunned, f.view.Relay.Node())
	}
	f.mu.Unlock()
	if !same {
		f.poke.Raise()
		f.announce()
	}
}
