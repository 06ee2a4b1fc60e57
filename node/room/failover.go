package room

import (
	"maps"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/relay"
)

const (
	// leaderPatience is how many heartbeats in a row may fail to come back
	// before the relay counts as silent: two to three seconds after it stopped.
	leaderPatience = 2
	// endpointLifetime is how long an epoch lasts if nothing ends it sooner.
	endpointLifetime = 30 * 24 * time.Hour
)

// steer puts the room on a relay if it needs one, and on another if its own
// has failed or is about to stop.
func (l *leader) steer() {
	defer l.evict()
	l.settleRest()
	view, c := l.snapshot()
	switch {
	case !view.Open():
	case c == nil && view.Epoch == 0 && !l.hasPeers() && !l.expected.Load():
	case c == nil && l.beats == 0 && l.quiet == 0 && view.Epoch > 0 && l.dialling(view.Relay):
		// The node has just started. Its relays connect in no particular order,
		// which is no reason to move every room to the first.
	case c == nil:
		_ = l.connect(view)
	case !l.service.opts.Now().Before(view.Endpoint.Expires):
		_ = l.relocate("the endpoint expired", l.candidates())
	case l.draining(c.url):
		if others := slices.DeleteFunc(l.candidates(), func(o candidate) bool { return o.draining }); len(others) > 0 {
			_ = l.relocate("the relay is stopping", others)
		}
	case l.quiet >= leaderPatience:
		l.shun(c.url)
		if others := slices.DeleteFunc(l.candidates(), func(o candidate) bool { return o.shunned }); len(others) > 0 {
			_ = l.relocate("the relay went silent", others)
		}
	case l.stranded(view.Epoch):
		if better := improvements(l.candidates(), c.url); len(better) > 0 && l.favours.Allow() {
			_ = l.relocate("a member cannot use the relay", better)
		}
	}
}

func (l *leader) obey(move bool) error {
	view, c := l.snapshot()
	switch {
	case !view.Open():
		return view.checkOpen()
	case move:
		candidates := l.candidates()
		if i := slices.IndexFunc(candidates, at(view.Relay)); i >= 0 {
			candidates = slices.Concat(candidates[:i], candidates[i+1:], candidates[i:i+1])
		}
		return l.relocate("asked to move", candidates)
	case c == nil:
		return l.connect(view)
	}
	return nil
}

// connect carries on in the current epoch if its relay still has the ring, and
// starts a new one otherwise.
func (l *leader) connect(view Projection) error {
	candidates := l.candidates()
	if !slices.ContainsFunc(candidates, at(view.Relay)) {
		return l.relocate("the room has no relay", candidates)
	}
	attested, err := l.attestSelf(view)
	if err != nil {
		return err
	}
	c, err := l.reenter(l.ctx, view, attested)
	if err != nil {
		l.shun(view.Relay)
		return l.relocate("the epoch cannot be resumed", l.candidates())
	}
	l.carry(c)
	return nil
}

// relocate starts the next epoch on the first candidate that takes the room.
// It enters the relay before it signs the endpoint, because only the authority
// may raise the epoch there, and members act on the fact at once.
func (l *leader) relocate(why string, candidates []candidate) error {
	var cause error = ErrNoRelay
	l.hangUp(cause)
	for _, candidate := range candidates {
		view, _ := l.snapshot()
		attested, err := l.attestSelf(view)
		if err != nil {
			return err
		}
		c, err := l.enter(l.ctx, candidate.URL, relay.JoinRequest{Epoch: view.Epoch + 1, Attestation: attested})
		if err != nil {
			l.shun(candidate.URL)
			cause = ErrNoRelay.Because("no relay takes the room; the last one tried said: %v", err)
			continue
		}
		if cause = l.service.opts.DB.Update(func(tx *store.Tx) error { return l.endorse(tx, candidate, c) }); cause != nil {
			c.channel.Close()
			break
		}
		if c.epoch > 1 {
			l.service.opts.Log.Info("room moved", "room", l.room, "epoch", c.epoch, "relay", c.url, "why", why)
		}
		l.carry(c)
		return nil
	}
	l.publishState(nil, cause)
	return cause
}

func (l *leader) endorse(tx *store.Tx, chosen candidate, c *carrier) error {
	held, err := l.service.ownOpen(tx, l.room)
	if err != nil {
		return err
	}
	now := l.service.opts.Now()
	return l.service.state(tx, held, l.service.opts.Identity.Owner, Endpoint{
		Version: 1, Room: l.room, Seq: held.View.next(), Epoch: c.epoch,
		Subject: attestation.Subject{Kind: "node", ID: string(c.url.Node())}, Placement: "federation-service",
		URL: string(c.url), Crypto: "sealed-sender-key-v1", Ordering: "relay-total-order-v1",
		Evidence: []evidenceRef{advertisementRef + evidenceRef(chosen.Advertisement), addressRef + evidenceRef(chosen.Attestation)},
		Issued:   now, Expires: now.Add(endpointLifetime), Authority: held.View.Authority,
		Extensions: endpointExtensions{Ring: c.ring()},
	}, "")
}

func (l *leader) carry(c *carrier) {
	l.quiet, l.evicted = 0, 0
	l.listen(c, l.receive)
	l.heartbeat()
}

func (l *leader) shun(url relay.URL) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shunned[url.Node()] = l.service.opts.Now().Add(shunFor)
}

func (l *leader) draining(url relay.URL) bool {
	conn := l.service.opts.Relays.Conn(url)
	return conn != nil && conn.Draining()
}

// dialling reports whether the first attempt to reach a relay has no outcome yet.
func (l *leader) dialling(url relay.URL) bool {
	return !slices.ContainsFunc(l.service.opts.Relays.Status(), func(s relay.Status) bool {
		return s.URL.Node() == url.Node() && (s.Connected || s.Err != nil)
	})
}

// candidates returns the relays that the room could be on, best first.
func (l *leader) candidates() []candidate {
	announced, err := store.Read(l.service.opts.DB, l.service.opts.Directory.Relays)
	if err != nil {
		l.service.opts.Log.Error("cannot list the federation's relays", "err", err)
	}
	now, reports := l.service.opts.Now(), l.reports()
	l.mu.Lock()
	shunned := maps.Clone(l.shunned)
	l.mu.Unlock()
	var candidates []candidate
	for _, r := range announced {
		if l.service.opts.Relays.Conn(r.URL) == nil || slices.ContainsFunc(candidates, at(r.URL)) {
			continue
		}
		c := candidate{Relay: r, shunned: now.Before(shunned[r.URL.Node()]), draining: l.draining(r.URL)}
		for _, report := range reports {
			if !slices.Contains(report.Relays, r.URL.Node()) {
				c.excluded++
			}
		}
		candidates = append(candidates, c)
	}
	rank(l.room, candidates)
	return candidates
}

// reports returns the word of the readers that are still there: a running
// session syncs twice in the lifetime of an attestation.
func (l *leader) reports() []report {
	horizon := l.service.opts.Now().Add(-attestationLifetime)
	l.mu.Lock()
	defer l.mu.Unlock()
	var reports []report
	for _, p := range l.peers {
		if p.member != "" && p.reported.After(horizon) {
			reports = append(reports, p.report)
		}
	}
	return reports
}

func (l *leader) stranded(epoch uint64) bool {
	return slices.ContainsFunc(l.reports(), func(r report) bool { return r.Stranded == epoch })
}

func (l *leader) hasPeers() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.peers) > 0
}
