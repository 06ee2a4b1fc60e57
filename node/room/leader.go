package room

import (
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/room/seal"
	"moot/relay"
)

// evictionSpan is how many facts back a departure is still worth an eviction.
// It keeps within what a relay remembers; the change of key does not depend on it.
const evictionSpan = 1024

// A leader is the authority's session. Its run goroutine keeps the room on a
// relay (failover.go), another judges messages (judge.go), and one for each
// reader pushes facts and keys (push.go).
type leader struct {
	*session
	enqueued wake.Signal
	echoed   atomic.Bool // the relay has delivered something since the last beat
	expected atomic.Bool // members on other nodes are about to join

	// Guarded by session.mu.
	peers   map[attestation.NodeID]*peer
	queue   []submission
	history history
	nudges  uint64 // counts the room's changes between rest and use

	// Owned by run.
	beats   uint64
	quiet   int           // beats since the relay last delivered anything
	renew   time.Time     // when our own attestation is half spent
	evicted uint64        // the high-water mark up to which the relay knows who left
	favours *rate.Limiter // moves that members ask for

	// Owned by judge.
	refs    memo[MessageRef, verdict]
	refused memo[attestation.Digest, verdict]
}

func newLeader(s *Service, held ledger) *leader {
	return &leader{
		session:  newSession(s, held.View, seal.Own(held.audience())),
		enqueued: wake.NewSignal(),
		peers:    map[attestation.NodeID]*peer{},
		history:  history{latest: position{Run: attestation.Nonce()}},
		favours:  rate.NewLimiter(rate.Every(20*time.Second), 2),
	}
}

func (l *leader) adopt(view Projection) {
	readers := view.readers()
	delete(readers, l.service.self)
	running := l.service.running

	l.mu.Lock()
	l.view = view
	l.keys.SetReaders(slices.Collect(maps.Keys(readers)))
	for node, p := range l.peers {
		if _, reads := readers[node]; !reads {
			p.member = ""
		}
	}
	for node, who := range readers {
		p := l.peers[node]
		if p == nil {
			p = &peer{node: node, next: view.HighWater, nudged: l.nudges}
			l.peers[node] = p
			l.service.tasks.Go(func() { l.push(running, p) })
		}
		if p.member == "" {
			p.since = l.history.latest.Count
		}
		// A channel is tied to one member's attestations, so stay with that one.
		if member := view.Members[p.member]; !member.Joined || member.Node != node {
			p.member = who
		}
	}
	l.mu.Unlock()
	l.stir()
	l.hub.Announce(changed)
	l.poke.Raise()
}

func (l *leader) expel(tx *store.Tx) error {
	view, _ := l.snapshot()
	for who, member := range view.Members {
		if member.Node == l.service.self || who == l.service.owner {
			continue
		}
		revoked, err := l.service.opts.Directory.Revoked(tx, member.Node)
		if err == nil && revoked {
			err = l.service.Revoke(tx, l.room, who)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *leader) run() { l.drive(l.steer, l.tick, func() {}, l.pace, l.judge) }

func (l *leader) tick() {
	view, c := l.snapshot()
	resting := l.status().Resting
	if l.quiet++; l.echoed.Swap(false) || resting {
		l.quiet = 0
	}
	switch {
	case !view.Open():
		if err := l.service.opts.DB.Update(func(tx *store.Tx) error { return l.service.Close(tx, l.room) }); err != nil && !errors.Is(err, ErrUnknown) { // forgotten meanwhile
			l.service.opts.Log.Error("cannot record that a room has expired", "room", l.room, "err", err)
		}
		return
	case c == nil:
		return
	case l.quiet >= leaderPatience:
		l.publishState(c, ErrSilent.Because("the room's relay does not pass heartbeats on").Then("add a second relay with `moot relay add`"))
	default:
		l.publishState(c, nil)
	}
	if !l.service.opts.Now().Before(l.renew) {
		if attested, err := l.attestSelf(view); err == nil {
			_ = c.channel.Refresh(attested) // a failure ends the channel
		}
	}
	if !resting {
		l.heartbeat()
	}
}

func (l *leader) attestSelf(view Projection) (attestation.Signed[attestation.Membership], error) {
	l.renew = l.service.opts.Now().Add(attestationLifetime / 2)
	return l.service.attest(view, l.service.owner)
}

// heartbeat goes as a Latest frame, so that an idle room does not fill its ring.
func (l *leader) heartbeat() {
	l.beats++
	l.mu.Lock()
	beat := heartbeat{Beat: l.beats, HighWater: l.view.HighWater, Accepted: l.history.latest}
	l.mu.Unlock()
	l.proclaim(relay.Latest, kindHeartbeat, beat)
}

func (l *leader) proclaim(class relay.Class, kind byte, notice any) {
	payload, err := encode(kind, notice)
	if err == nil {
		_, err = l.publish(class, l.service.opts.Identity.Owner, payload)
	}
	if err != nil {
		l.service.opts.Log.Error("cannot send to a room", "room", l.room, "err", err)
	}
}

// evict has the relay shut out the nodes that lost their seats, since they may
// still hold a valid attestation. Each new channel is told again, of the latest.
func (l *leader) evict() {
	view, c := l.snapshot()
	if c == nil {
		return
	}
	for node, seq := range view.Departed {
		if seq > l.evicted && seq+evictionSpan > view.HighWater && node != l.service.self {
			_ = c.channel.Evict(node, seq) // a failure ends the channel
		}
	}
	l.evicted = view.HighWater
}
