package room

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/relay"
	"moot/seeddir"
)

// Options is what a Service is built from. Relays must announce on DB.Hub.
type Options struct {
	DB        *store.DB
	Link      *link.Link
	Relays    *relay.Pool
	Directory *seeddir.Directory
	Identity  attestation.Identity
	Now       attestation.Clock
	Log       *slog.Logger
}

// A Service keeps this node's rooms, those it is the authority of and those
// it has seats in.
type Service struct {
	opts    Options
	self    attestation.NodeID
	owner   attestation.ParticipantID
	started chan struct{} // closed once Run has resumed the open rooms
	tasks   sync.WaitGroup

	mu       sync.Mutex
	running  context.Context // nil before and after Run; tasks are added only while it is set
	roles    map[attestation.RoomID]role
	joining  map[attestation.RoomID]int // steps under way whose facts are not stored yet
	handlers map[string]Handler

	taps    sync.Map // a set of *tap that a relay's reader can walk without holding a lock
	refused refusal.Tally
}

// New registers the service's routes, so it comes before the link's Run.
func New(opts Options) *Service {
	s := &Service{
		opts:     opts,
		self:     opts.Identity.Node.Node(),
		owner:    opts.Identity.Owner.Participant(),
		started:  make(chan struct{}),
		roles:    map[attestation.RoomID]role{},
		joining:  map[attestation.RoomID]int{},
		handlers: map[string]Handler{},
	}
	link.Handle(opts.Link, syncRoute, counting(s, s.serveSync))
	link.Handle(opts.Link, pushRoute, counting(s, s.servePush))
	link.Handle(opts.Link, RecallRoute, s.serveRecall)
	return s
}

// Run resumes the open rooms and keeps their sessions until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer func() {
		s.mu.Lock()
		s.running = nil
		clear(s.roles)
		s.mu.Unlock()
		stop(ErrStopped)
		s.tasks.Wait()
	}()
	// As a writer, so that no fact falls between the scan and the sessions' start.
	err := s.opts.DB.Update(func(tx *store.Tx) error { return s.resume(running, tx) })
	close(s.started)
	if err != nil {
		return err
	}
	wake.Retry{
		What: "remove revoked nodes from rooms", Hub: s.opts.DB.Hub, First: store.Recheck, Limit: store.Recheck,
		Topics: []wake.Topic{seeddir.RevocationTopic},
	}.Keep(ctx, s.expelRevoked)
	return nil
}

func (s *Service) expelRevoked() (failed error) {
	for _, r := range s.allRoles() {
		err := s.opts.DB.Update(func(tx *store.Tx) error {
			tx.Urgent() // the room's key changes with it
			return r.expel(tx)
		})
		failed = errors.Join(failed, err)
	}
	return failed
}

func (s *Service) resume(running context.Context, tx *store.Tx) error {
	tx.OnCommit(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running = running
	})
	return attended.Scan(tx, store.Range[attestation.RoomID]{}, func(room attestation.RoomID, _ struct{}) (bool, error) {
		held, err := load(tx, room)
		tx.OnCommit(func() {
			s.adopt(held, true)
			if f := s.follower(room); f != nil {
				f.stale.Raise()
			}
		})
		return true, err
	})
}

// adopt brings a room's session in line with its committed state: it starts,
// informs or ends it. It runs before the next writer does, so by the time a
// revocation's Update returns, the room's key has been replaced.
func (s *Service) adopt(held ledger, attend bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := held.View.Room
	r, known := s.roles[room]
	switch {
	case s.running == nil, !known && !attend:
		return
	case !known && s.leads(room):
		r = newLeader(s, held)
	case !known:
		r = newFollower(s, held)
	}
	r.adopt(held.View)
	switch {
	case !attend:
		delete(s.roles, room)
		r.core().end(absence(held.View))
	case !known:
		s.roles[room] = r
		s.tasks.Go(r.run)
	}
}

// absence says why a node has no session in a room that it knows.
func absence(view Projection) error {
	if err := view.checkOpen(); err != nil {
		return err
	}
	return ErrNoSeat.Because("no member on this node is in the room")
}

func (s *Service) leads(room attestation.RoomID) bool { return room.Authority() == s.owner }

func (s *Service) allRoles() []role {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.roles))
}

func (s *Service) role(room attestation.RoomID) role {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.roles[room]
}

func (s *Service) follower(room attestation.RoomID) *follower {
	f, _ := s.role(room).(*follower)
	return f
}

func (s *Service) awaitStart(ctx context.Context) error {
	select {
	case <-s.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return ErrStopped
	}
	return nil
}

// attend returns the room's session, or says why there is none.
func (s *Service) attend(ctx context.Context, room attestation.RoomID) (role, error) {
	if err := s.awaitStart(ctx); err != nil {
		return nil, err
	}
	if r := s.role(room); r != nil {
		return r, nil
	}
	// A commit can be read a moment before it is adopted; a writer sees both or neither.
	return store.Write(s.opts.DB, func(tx *store.Tx) (role, error) {
		if r := s.role(room); r != nil {
			return r, nil
		}
		view, err := s.View(tx, room)
		if err != nil {
			return nil, err
		}
		if err := s.awaitStart(ctx); err != nil {
			return nil, err
		}
		return nil, absence(view)
	})
}

// Topic is announced when a room's facts or its SessionStatus change.
func Topic(room attestation.RoomID) wake.Topic { return ledgers.Row(room) }

// SessionStatus is the live state of a room on this node.
type SessionStatus struct {
	Running   bool      `json:"running" doc:"The room is open, and this node is its authority or has a member in it."`
	Authority bool      `json:"authority"`
	Live      bool      `json:"live" doc:"Messages can pass through the room's relay."`
	Resting   bool      `json:"resting,omitzero" doc:"The room has been silent, and costs no traffic until someone speaks."`
	Epoch     uint64    `json:"epoch"`
	Relay     relay.URL `json:"relay,omitzero"`
	HighWater uint64    `json:"high_water"`
	Announced uint64    `json:"announced" doc:"The highest high-water mark in the authority's heartbeats."`
	Missed    uint64    `json:"missed" doc:"Accepted messages that were gone from the authority before this node heard them."`
	// Trouble says why a running session is not live.
	Trouble *refusal.Refusal `json:"trouble,omitzero"`
}

// Status returns the live state of a room.
func (s *Service) Status(room attestation.RoomID) SessionStatus {
	if r := s.role(room); r != nil {
		return r.core().status()
	}
	return SessionStatus{Authority: s.leads(room)}
}

// Count returns how many of this node's open rooms pass messages, and how many do not.
func (s *Service) Count() (live, waiting int) {
	for _, r := range s.allRoles() {
		if r.core().status().Live {
			live++
		} else {
			waiting++
		}
	}
	return live, waiting
}

// Refusals counts the requests, facts and frames of peers that this
// process has refused.
func (s *Service) Refusals() refusal.Counts { return s.refused.Counts() }

// count notes err if it is a final refusal, and returns it.
func (s *Service) count(err error) error {
	if refusal.Final(err) {
		s.refused.Add(refusal.Room, err)
	}
	return err
}

type routeHandler[Req, Resp any] = func(context.Context, attestation.NodeID, Req) (Resp, error)

func counting[Req, Resp any](s *Service, serve routeHandler[Req, Resp]) routeHandler[Req, Resp] {
	return func(ctx context.Context, from attestation.NodeID, req Req) (resp Resp, err error) {
		if err := s.awaitStart(ctx); err != nil {
			return resp, err
		}
		resp, err = serve(ctx, from, req)
		return resp, s.count(err)
	}
}
