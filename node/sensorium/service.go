// Package sensorium decides who may see a shared terminal, and carries its
// screen to them. Membership is the room's to decide; a grant adds to it.
//
// Keys, and the screen as of now, go over the peer link. Changes go through the
// relay of the viewer's room, sealed under a key that only grantees are handed:
//
//	viewer                              owner
//	look{name, who}                 ->  checks membership and grant
//	                                <-  publication, screen, key, revision
//	look{name, who, revision}       ->  held until that revision has passed
//	                                <~  Latest frame, at each change of the screen
//
// A read is the first exchange alone, so a viewer keeps no screen to go stale.
// Terminals, grants and screens live in memory and end with the node.
package sensorium

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/sandbox"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
	"moot/node/room"
	"moot/node/sensorium/record"
	"moot/node/sensorium/workbench"
	"moot/seeddir"
)

// maxFeeds bounds a node's terminals, and the pairs of a terminal and a room
// that it is granted in.
const maxFeeds = 64

// ListTopic is announced with every terminal's Topic.
const ListTopic wake.Topic = "terminal"

// Topic is announced on the store's hub at any change of a terminal but its screen's.
func Topic(name string) wake.Topic { return ListTopic + "/" + wake.Topic(name) }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Options is what a Service is built from.
type Options struct {
	DB        *store.DB
	Home      home.Home
	Identity  attestation.Identity
	Link      *link.Link
	Directory *seeddir.Directory
	Rooms     *room.Service
	Standing  *mailbox.Rooms
	Inbox     *approval.Inbox
	Now       attestation.Clock
}

// A Service keeps this node's shared terminals, and looks at others'.
type Service struct {
	o     Options
	self  attestation.NodeID
	owner attestation.ParticipantID
	feeds *semaphore.Weighted
	pumps sync.WaitGroup

	starting sync.Mutex // one Share at a time, so that a refused one has run nothing

	mu        sync.Mutex
	terminals map[string]*terminal // nil once Run has ended
}

// New registers the service's routes, so it comes before the link's Run.
func New(o Options) *Service {
	s := &Service{
		o: o, self: o.Identity.Node.Node(), owner: o.Identity.Owner.Participant(),
		feeds: semaphore.NewWeighted(maxFeeds), terminals: map[string]*terminal{},
	}
	link.Handle(o.Link, lookRoute, s.serveLook)
	link.Handle(o.Link, listRoute, s.serveList)
	link.Handle(o.Link, noticeRoute, s.serveNotice)
	return s
}

// Run tells viewers of changes to their grants until ctx ends, and then ends every terminal.
func (s *Service) Run(ctx context.Context) error {
	s.giveNotice(ctx)
	s.starting.Lock()
	defer s.starting.Unlock()
	s.mu.Lock()
	for _, t := range s.terminals {
		t.cancel()
	}
	s.terminals = nil
	s.mu.Unlock()
	s.pumps.Wait()
	return nil
}

// Share starts a program. It takes the name of one that has ended.
func (s *Service) Share(_ context.Context, n NewTerminal) (Terminal, error) {
	if !namePattern.MatchString(n.Name) {
		return Terminal{}, ErrName.Because("%.80q cannot be a terminal's name", n.Name)
	}
	// Whoever says nothing about a terminal has not said that it is harmless.
	about := record.Context{Impact: string(cmp.Or(n.Impact, Production)), Summary: n.Summary}
	if err := checkContext(about); err != nil {
		return Terminal{}, err
	}
	t := newTerminal(s, n.Name, about)
	if n.Room != "" {
		if err := s.o.DB.View(func(tx *store.Tx) error { return t.place(tx, n.Room) }); err != nil {
			return Terminal{}, err
		}
	}
	s.starting.Lock()
	defer s.starting.Unlock()
	ended, err := s.vacancy(n.Name)
	if err != nil {
		return Terminal{}, err
	}
	spec := workbench.Spec{Command: n.Command, Dir: n.Dir, Env: n.Env, Rows: n.Rows, Cols: n.Cols}
	if n.Isolate {
		policy, err := sandbox.Policy{Home: s.o.Home, Write: []string{n.Dir}, Read: n.Read}.Resolved()
		if err != nil {
			return Terminal{}, err
		}
		spec.Confine = &policy
	}
	if t.source, err = workbench.Start(spec, t.nudged.Raise); err != nil {
		return Terminal{}, err
	}
	if ended != nil {
		s.remove(ended)
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.cancel = cancel
	s.mu.Lock()
	s.terminals[n.Name] = t
	s.mu.Unlock()
	s.pumps.Go(func() { t.pump(ctx) })
	return t.change(nil)
}

// vacancy refuses a new terminal, or returns the ended one that it would replace.
func (s *Service) vacancy(name string) (*terminal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch old := s.terminals[name]; {
	case s.terminals == nil:
		return nil, ErrStopped
	case old == nil && len(s.terminals) >= maxFeeds:
		return nil, ErrTooMany
	case old != nil && old.exit() == nil:
		return nil, ErrExists.Because("terminal %s is running", name)
	default:
		return old, nil
	}
}

// Stop ends a terminal's program and every grant, and forgets it.
func (s *Service) Stop(name string) (Terminal, error) {
	t, err := s.find(name)
	if err != nil {
		return Terminal{}, err
	}
	s.remove(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.view(), nil
}

func (s *Service) remove(t *terminal) {
	t.cancel()
	<-t.done
	s.mu.Lock()
	if s.terminals[t.name] == t {
		delete(s.terminals, t.name)
	}
	s.mu.Unlock()
	s.o.DB.Hub.Announce(Topic(t.name))
}

func (s *Service) find(name string) (*terminal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.terminals[name]; t != nil {
		return t, nil
	}
	return nil, ErrUnknown.Because("this node shares no terminal %.80q", name)
}

func (s *Service) all() []*terminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.terminals), func(a, b *terminal) int { return cmp.Compare(a.name, b.name) })
}

// change applies an edit, if there is one, to the terminal of that name.
func (s *Service) change(name string, edit func(*terminal) error) (Terminal, error) {
	t, err := s.find(name)
	if err != nil {
		return Terminal{}, err
	}
	return t.change(edit)
}

// Get returns a terminal and who may see it now.
func (s *Service) Get(name string) (Terminal, error) { return s.change(name, nil) }

// List returns this node's terminals, by name.
func (s *Service) List() []Terminal {
	list := []Terminal{}
	for _, t := range s.all() {
		if view, err := t.change(nil); err == nil { // else it has just been stopped
			list = append(list, view)
		}
	}
	return list
}

// Source returns a terminal's PTY, for its owner.
func (s *Service) Source(name string) (*workbench.Terminal, error) {
	t, err := s.find(name)
	if err != nil {
		return nil, err
	}
	return t.source, nil
}

// SetPaused hides the screen from everyone, or shows it again. Grants stay.
func (s *Service) SetPaused(name string, paused bool) (Terminal, error) {
	return s.change(name, func(t *terminal) error {
		if t.paused = paused; paused {
			for _, g := range t.grants {
				t.interrupt(g)
			}
		}
		return nil
	})
}

// SetHolder notes who holds the control lease, for Terminal.Holder.
func (s *Service) SetHolder(name, member string) {
	_, _ = s.change(name, func(t *terminal) error { // a terminal that is gone has no holder to show
		t.holder = member
		return nil
	})
}

// SetImpact supersedes the publication with one of another class. Whoever was
// granted the old one agreed to other stakes, so every grant ends.
func (s *Service) SetImpact(_ context.Context, name string, impact Impact, reason string) (Terminal, error) {
	if len(reason) > record.MaxSummary {
		return Terminal{}, ErrContext.Because("the reason is longer than %d bytes", record.MaxSummary).About("reason")
	}
	return s.change(name, func(t *terminal) error {
		about := record.Context{Impact: string(impact), Summary: t.descriptor.Context.Summary}
		if err := checkContext(about); err != nil || about == t.descriptor.Context {
			return err
		}
		t.supersede(about, reason)
		clear(t.grants)
		return nil
	})
}

// Owner returns the participant that this node's owner looks as.
func (s *Service) Owner() attestation.ParticipantID { return s.owner }
