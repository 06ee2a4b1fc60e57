// Package probe is a node's part in the drills: it measures the federation
// without an agent and without content.
//
// A survey asks every member and relay for an answer. A failover drill opens a
// test room, in which every node sends numbered, empty messages and counts what
// it hears. The node that conducts it (conduct.go) takes each member's player
// (player.go) through these steps, over the peer link:
//
//	enlist → join → speak → (the room changes relay) → hush → tally → dismiss
//
// A member takes part without asking its owner. So it joins under a throwaway
// key, for a minute at most and only so often, and keeps nothing afterwards.
package probe

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/throttle"
	"moot/link"
	"moot/node/federation"
	"moot/node/room"
)

// What peers can make a node do.
const (
	lifetime   = time.Minute // of a test room
	maxPlayers = 4           // test rooms at once, each another node's
	maxSeats   = 16          // nodes in a test room
	maxFacts   = 128         // of a test room: three per seat, and the epochs
	// A peer may start so many drills at once, and then one per drillRest.
	drillBurst = 6
	drillRest  = 10 * time.Minute
)

// Refusals of drills.
var (
	ErrRelays = refusal.New(refusal.Node, refusal.Conflict, "no-standby-relay",
		"a room needs a second relay to move to",
		"start one with `moot relay serve`, and have a keeper announce it with `moot relay add URL`")
	ErrAlone = refusal.New(refusal.Node, refusal.Conflict, "nobody-to-drill-with",
		"no other member takes part, so nothing would pass through a relay",
		"see who answers with `moot drill federation`, or bring someone in with `moot invite`")
	ErrBusy = refusal.New(refusal.Node, refusal.Limited, "drill-under-way",
		"the node is busy with another drill", "try again in a minute")
	ErrTooOften = refusal.New(refusal.Node, refusal.Limited, "too-many-drills",
		"the member has had its share of drills from this node", "try again in ten minutes")
	ErrNoDrill = refusal.New(refusal.Node, refusal.NotFound, "no-such-drill",
		"the room is no test room of the sender's, or its time is up", "run the drill again")
)

// testRooms lists the rooms to forget, so that a crash leaves none behind.
var testRooms = store.NewTable[attestation.RoomID, struct{}]("probe-room")

// Options is what a Service is built from.
type Options struct {
	DB         *store.DB
	Identity   attestation.Identity
	Federation *federation.Federation
	Rooms      *room.Service
	Now        attestation.Clock
	Log        *slog.Logger
}

// A Service conducts this node's drills, and takes part in its peers'.
type Service struct {
	o     Options
	self  attestation.NodeID
	life  context.Context // ends with Run
	stop  context.CancelFunc
	tasks sync.WaitGroup

	quotas *throttle.Buckets[attestation.NodeID] // of the drills that peers start

	mu      sync.Mutex                     // tasks are added under it, while life lasts
	players map[attestation.NodeID]*player // by the node that conducts
}

// New registers the service's routes, so it comes before the link's Run.
func New(o Options) *Service {
	s := &Service{
		o: o, self: o.Identity.Node.Node(),
		players: map[attestation.NodeID]*player{},
		quotas:  throttle.New[attestation.NodeID](rate.Every(drillRest), drillBurst),
	}
	s.life, s.stop = context.WithCancel(context.Background())
	l := o.Federation.Link
	link.Handle(l, machineRoute, serveMachine)
	link.Handle(l, enlistRoute, s.enlist)
	link.Handle(l, joinRoute, cued(s, (*player).join))
	link.Handle(l, speakRoute, cued(s, (*player).speak))
	link.Handle(l, hushRoute, cued(s, (*player).hush))
	link.Handle(l, tallyRoute, cued(s, (*player).tally))
	link.Handle(l, dismissRoute, cued(s, (*player).dismiss))
	o.Rooms.Hear(messageType, s.hear)
	return s
}

// Run forgets the test rooms that a crash left, and ends all drills with ctx.
func (s *Service) Run(ctx context.Context) error {
	defer func() {
		s.mu.Lock()
		s.stop()
		s.mu.Unlock()
		s.tasks.Wait()
	}()
	err := s.o.DB.Insist(ctx, func(tx *store.Tx) error {
		var left []attestation.RoomID
		err := testRooms.Scan(tx, store.Range[attestation.RoomID]{}, func(id attestation.RoomID, _ struct{}) (bool, error) {
			if s.playerIn(id) == nil {
				left = append(left, id)
			}
			return true, nil
		})
		for _, id := range left {
			err = errors.Join(err, s.forget(tx, id))
		}
		return err
	})
	if err == nil {
		<-ctx.Done()
	}
	return err
}

func (s *Service) forget(tx *store.Tx, id attestation.RoomID) error {
	return errors.Join(s.o.Rooms.Forget(tx, id), testRooms.Delete(tx, id))
}

func (s *Service) playerIn(id attestation.RoomID) *player {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.players {
		if p.room == id {
			return p
		}
	}
	return nil
}

// enlist starts a player for a room of the caller's, and returns who it is.
func (s *Service) enlist(_ context.Context, from attestation.NodeID, c cue) (enlisted, error) {
	p, err := store.Write(s.o.DB, func(tx *store.Tx) (*player, error) {
		if member, err := s.o.Federation.Directory.Member(tx, from); err != nil {
			return nil, err
		} else if member.Owner != c.Room.Authority() {
			return nil, ErrNoDrill
		}
		if p := s.playerIn(c.Room); p != nil {
			return p, nil
		}
		// A test room is forgotten afterwards, which no room in use must be.
		if _, err := s.o.Rooms.View(tx, c.Room); !errors.Is(err, room.ErrUnknown) {
			return nil, ErrNoDrill
		}
		if err := testRooms.Put(tx, c.Room, struct{}{}); err != nil {
			return nil, err
		}
		return s.start(from, c.Room)
	})
	if err != nil {
		return enlisted{}, err
	}
	return enlisted{p.key.Participant()}, nil
}

func (s *Service) start(conductor attestation.NodeID, id attestation.RoomID) (*player, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.life.Err() != nil:
		return nil, room.ErrStopped
	case s.players[conductor] != nil, conductor != s.self && len(s.players) >= maxPlayers:
		return nil, ErrBusy
	case conductor != s.self && s.quotas.Take(conductor, 1, s.o.Now()) > 0:
		return nil, ErrTooOften
	}
	p := newPlayer(s.life, s.o, conductor, id)
	s.players[conductor] = p
	s.tasks.Go(func() {
		defer close(p.gone)
		p.play()
		if err := s.o.DB.Update(func(tx *store.Tx) error { return s.forget(tx, id) }); err != nil {
			s.o.Log.Error("cannot forget a test room", "room", id, "err", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.players, conductor)
	})
	return p, nil
}

// cued serves a step, which only a drill's conductor may call for.
func cued[Resp any](s *Service, step func(*player, context.Context, cue) (Resp, error)) func(context.Context, attestation.NodeID, cue) (Resp, error) {
	return func(ctx context.Context, from attestation.NodeID, c cue) (none Resp, _ error) {
		if p := s.playerIn(c.Room); p != nil && p.conductor == from {
			return step(p, ctx, c)
		}
		return none, ErrNoDrill
	}
}

func (s *Service) hear(_ context.Context, heard room.Heard) error {
	p := s.playerIn(heard.Room)
	if p == nil {
		return ErrNoDrill
	}
	p.hear(heard)
	return nil
}
