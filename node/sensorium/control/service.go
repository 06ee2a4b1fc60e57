// Package control lets a person with a control grant type in someone else's
// terminal, one holder at a time.
//
//	viewer's node                               owner's node
//	Claim, Release ── terminal/control ─▶ grant ─▶ machine
//	Type ──────────── terminal/invoke ──▶ grant ─▶ fence ─▶ replay ─▶ sequence
//	                                        ─▶ its turn ─▶ grant and fence again ─▶ PTY
//	                                      Preempt ◀── the owner's keystroke
//
// Both travel by link.Call, which chooses the path beneath them, so the rules
// are the same direct and relayed. A Call may arrive twice, and every step
// bears that. Nothing here is stored or logged: a restart ends all leases,
// as it ends the terminals.
package control

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/link"
	"moot/node/sensorium"
	"moot/node/sensorium/record"
)

var (
	controlRoute = link.Route[record.ControlRequest, record.ControlStatus]("terminal/control")
	invokeRoute  = link.Route[record.InvokeRequest, record.Receipt]("terminal/invoke")
	scopeRoute   = link.Route[scopeQuestion, record.GrantScope]("terminal/scope")
)

const (
	perSecond      = 100 // requests of one caller: above any key repeat, and a paste is one input
	burst          = 200
	maxOutstanding = 8               // inputs of one caller that wait for the terminal
	maxRecent      = 64              // inputs of one caller whose receipts are kept
	retention      = 2 * time.Minute // of those receipts: longer than a Call lasts
	maxEffect      = 5 * time.Second // for the program to take an input
)

// topic is announced when a machine has changed.
const topic wake.Topic = "control"

// Options are what the service works with.
type Options struct {
	Link      *link.Link
	Terminals *sensorium.Service
	Hub       *wake.Hub // on which Terminals announces
	Person    attestation.ParticipantID
	Now       attestation.Clock
}

// A Service is both sides of remote control.
type Service struct {
	o       Options
	changed wake.Hub // not the node's: the rhythm of someone's typing stays off the event stream

	mu       sync.Mutex
	desks    map[string]*desk // this node's terminals, by name
	accounts map[caller]*account
	remotes  map[string]*remote // others' terminals, by OWNER/NAME
}

// A desk is the owner's side of one terminal.
type desk struct {
	machine
	last  *operation         // admitted; the next one waits for it
	abort context.CancelFunc // the effect in progress, if any
}

// An account is what is kept of a caller who has shown a grant.
type account struct {
	limiter *rate.Limiter
	recent  []*operation
	used    time.Time
}

// New registers the service on the link.
func New(o Options) *Service {
	s := &Service{o: o, desks: map[string]*desk{}, accounts: map[caller]*account{}, remotes: map[string]*remote{}}
	link.Handle(o.Link, controlRoute, s.serveControl)
	link.Handle(o.Link, invokeRoute, s.serveInvoke)
	link.Handle(o.Link, scopeRoute, s.serveScope)
	return s
}

// Preempt takes a terminal back for its owner. Once it returns, no further
// remote input starts, and one that the program was slow to read is cut short.
func (s *Service) Preempt(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.desk(name)
	s.step(d, d.preempt(s.o.Now()))
}

// desk needs s.mu.
func (s *Service) desk(name string) *desk {
	if s.desks[name] == nil {
		s.desks[name] = new(desk)
	}
	return s.desks[name]
}

// step moves a desk to its next machine. It needs s.mu.
func (s *Service) step(d *desk, next machine) {
	if d.abort != nil && next.holder.fence() != d.holder.fence() {
		d.abort()
	}
	same := func(a, b claim) bool { return a.fence() == b.fence() }
	if !slices.EqualFunc(d.live(), next.live(), same) {
		s.changed.Announce(topic)
	}
	d.machine = next
}

// charge counts a request against its caller's rate. It needs s.mu.
func (s *Service) charge(by caller, now time.Time) (*account, error) {
	if s.accounts[by] == nil {
		s.accounts[by] = &account{limiter: rate.NewLimiter(perSecond, burst)}
	}
	a := s.accounts[by]
	if a.used = now; !a.limiter.AllowN(now, 1) {
		return nil, ErrRate
	}
	return a, nil
}

// Run ends claims as their time or their grant does, and shows who holds.
// No refusal depends on it: each request is checked as of its own moment.
func (s *Service) Run(ctx context.Context) error {
	terminals, stop := s.o.Hub.Subscribe(sensorium.ListTopic)
	defer stop()
	machines, stop := s.changed.Subscribe(topic)
	defer stop()
	for {
		var due <-chan time.Time
		if next := s.sweep(); !next.IsZero() {
			due = time.After(next.Sub(s.o.Now()))
		}
		select {
		case <-terminals:
		case <-machines:
		case <-due:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// sweep returns when it is next needed; zero for not before a change.
func (s *Service) sweep() (next time.Time) {
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.desks))
	maps.DeleteFunc(s.accounts, func(_ caller, a *account) bool { return s.o.Now().Sub(a.used) > retention })
	s.mu.Unlock()
	for _, name := range names {
		next = earlier(next, s.sweepDesk(name))
	}
	return next
}

func (s *Service) sweepDesk(name string) (next time.Time) {
	s.mu.Lock()
	d := s.desks[name]
	live := d.live()
	s.mu.Unlock()

	void := map[record.ClaimID]*refusal.Refusal{}
	for _, c := range live {
		if right, err := s.right(c.terms.publication, c.by, c.terms.generation); err != nil || right.terms != c.terms {
			void[c.id] = errVoided
		} else {
			next = earlier(next, right.Until)
		}
	}
	terminal, gone := s.o.Terminals.Get(name)

	s.mu.Lock()
	s.step(d, d.void(func(c claim) *refusal.Refusal { return void[c.id] }).at(s.o.Now()))
	holder, next := d.holder.member, earlier(next, d.due())
	if gone != nil && len(d.live()) == 0 {
		delete(s.desks, name)
	}
	s.mu.Unlock()
	if gone == nil && terminal.Holder != holder {
		s.o.Terminals.SetHolder(name, holder)
	}
	return next
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
