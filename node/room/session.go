package room

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/room/seal"
	"moot/relay"
	"moot/seeddir"
)

const (
	// beatInterval is the time between heartbeats. Silence is counted in beats
	// rather than read off a clock, so a node that was suspended does not wake
	// up blaming its relay.
	beatInterval = time.Second
	// joinTimeout is how long a relay may take to let a node into a room.
	joinTimeout = 1500 * time.Millisecond
	// callTimeout bounds one sync or push.
	callTimeout = 15 * time.Second
	// shunFor is how long a relay that failed a node is its last choice.
	shunFor = time.Minute

	// roomAudience is the number of the audience that is the room itself.
	roomAudience = 0

	changed wake.Topic = "changed"
)

// A role is a session as the authority or as a member runs it.
type role interface {
	core() *session
	// adopt takes a committed projection. It runs under the service's lock and
	// the store's, so it only notes things and wakes goroutines.
	adopt(Projection)
	// run works until the session ends, and waits for what it started.
	run()
	// send makes one attempt to get a message to the authority.
	send(from *attestation.Key, payload []byte)
	// expel acts on the directory's revocations.
	expel(*store.Tx) error
}

// A session is what the two roles share: the room's keys, its channel on the
// current relay, and the messages that wait for a verdict.
type session struct {
	service *Service
	room    attestation.RoomID
	keys    *seal.Keyring
	ctx     context.Context
	end     context.CancelCauseFunc
	hub     wake.Hub      // announces changed, for the fields below and for keys
	poke    wake.Signal   // has run look at the room again
	entries *rate.Limiter // or a relay that admits us and drops us at once would be asked in a loop
	orders  chan func()   // run calls them
	waiting sync.Map      // by a message's digest, what ends its Say
	turns   sync.Map      // by sender, the semaphore that its Says take
	spent   *carrier      // the last one, to resume after; owned by run
	idle    atomic.Int64  // beats since the room was last used on this node

	mu      sync.Mutex // also guards the fields that a role marks so
	view    Projection
	carrier *carrier // nil between relays; only run sets it
	early   *carrier // one that has asked to be let in, and can already publish
	trouble error    // why the session is not live
	resting bool
	missed  uint64
	claimed uint64                           // the authority's high-water mark, as a follower last heard it
	shunned map[attestation.NodeID]time.Time // until when, by relay
}

func newSession(s *Service, view Projection, keys *seal.Keyring) *session {
	ctx, end := context.WithCancelCause(s.running)
	return &session{
		service: s, room: view.Room, keys: keys, ctx: ctx, end: end, poke: wake.NewSignal(), orders: make(chan func()),
		entries: rate.NewLimiter(10, 32), view: view, trouble: ErrNoRelay,
		shunned: map[attestation.NodeID]time.Time{},
	}
}

func (held ledger) audience() seal.Audience {
	return seal.Audience{Room: held.View.Room, Owner: held.Host, Number: roomAudience}
}

func (s *session) core() *session { return s }

// drive is a role's run: it calls steer after whatever happens, tick on each beat,
// and dropped when the channel has failed. The helpers run beside it.
func (s *session) drive(steer, tick, dropped func(), pace func() time.Duration, helpers ...func()) {
	var running sync.WaitGroup
	for _, helper := range helpers {
		running.Go(helper)
	}
	defer running.Wait()
	defer s.hangUp(ErrClosed)
	relays, cancel := s.service.opts.DB.Hub.Subscribe(relay.Topic, seeddir.RelayTopic)
	defer cancel()
	interval := beatInterval
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for s.ctx.Err() == nil {
		steer()
		if next := pace(); next != interval {
			interval = next
			ticker.Reset(interval)
		}
		_, c := s.snapshot()
		select {
		case <-s.ctx.Done():
		case <-s.poke:
		case <-relays:
		case <-c.ended():
			s.hangUp(c.err)
			dropped()
		case order := <-s.orders:
			order()
		case <-ticker.C:
			s.idle.Add(1)
			tick()
		}
	}
}

func (s *session) snapshot() (Projection, *carrier) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.service.present(s.view), s.carrier
}

func (s *session) status() SessionStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := SessionStatus{
		Running: true, Authority: s.service.leads(s.room), Live: s.trouble == nil, Resting: s.resting,
		Epoch: s.view.Epoch, Relay: s.view.Relay, HighWater: s.view.HighWater, Announced: s.claimed, Missed: s.missed,
	}
	if s.trouble != nil {
		status.Trouble = refusal.From(refusal.Room, s.trouble)
	} else if s.carrier != nil && s.carrier.epoch != s.view.Epoch {
		status.Live, status.Trouble = false, ErrStaleEpoch.Then("wait: this node is following")
	}
	return status
}

// publishState sets the carrier and, unless messages can pass, the reason.
func (s *session) publishState(c *carrier, trouble error) {
	s.mu.Lock()
	same := s.carrier == c && errors.Is(s.trouble, trouble)
	s.carrier, s.trouble = c, trouble
	s.mu.Unlock()
	if !same {
		s.announce()
	}
}

func (s *session) announce() {
	s.hub.Announce(changed)
	s.service.opts.DB.Hub.Announce(Topic(s.room))
}

func (s *session) onRelay() bool {
	_, c := s.snapshot()
	return c != nil && s.status().Live
}

func (s *session) awaitLive(ctx context.Context) error {
	news, cancel := s.hub.Subscribe(changed)
	defer cancel()
	for s.stir(); !s.onRelay(); {
		select {
		case <-news:
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case <-ctx.Done():
			return s.gaveUp(ctx)
		}
	}
	return nil
}

// gaveUp adds to a caller's timeout what the session knows of its cause.
func (s *session) gaveUp(ctx context.Context) error {
	if trouble := s.status().Trouble; trouble != nil {
		// Whatever it is, the session keeps trying, so the caller may too.
		passing := *trouble
		passing.Kind = refusal.Unavailable
		return errors.Join(ctx.Err(), &passing)
	}
	return ctx.Err()
}
