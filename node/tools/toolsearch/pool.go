package toolsearch

import (
	"context"
	"slices"
	"sync"
	"time"
)

// idleTime is how long a server that nobody uses keeps running.
const idleTime = 5 * time.Minute

// A pool runs at most one current server for each grant.
type pool struct {
	scratch, version string
	idle             time.Duration
	life             context.Context
	end              context.CancelFunc
	running          sync.WaitGroup

	mu      sync.Mutex
	current []*lease
}

// A lease counts the users of a server. The pool's mutex guards users and idle.
type lease struct {
	*server
	stop  context.CancelFunc
	users int
	idle  *time.Timer
}

func newPool(scratch, version string) *pool {
	p := &pool{scratch: scratch, version: version, idle: idleTime}
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

func (p *pool) close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.running.Wait()
}

// use runs fn on a grant's server. One that it has to start runs until watch
// returns, at the latest. A server that fn failed on may hang, so later uses get
// a new one, while those under way finish on the old.
func (p *pool) use(ctx context.Context, g Grant, watch func(context.Context) error, fn func(*server) error) (err error) {
	l, err := p.acquire(g, watch)
	if err != nil {
		return err
	}
	defer func() { p.release(l, err != nil) }()
	if err := l.await(ctx); err != nil {
		return err
	}
	return fn(l.server)
}

// try lists the tools of a server that is started for nothing else.
func (p *pool) try(ctx context.Context, g Grant) (listing, error) {
	ctx, stop := context.WithCancel(ctx)
	s := newServer(g)
	var running sync.WaitGroup
	running.Go(func() { s.run(ctx, p.scratch, p.version) })
	defer running.Wait()
	defer stop()
	if err := s.await(ctx); err != nil {
		return listing{}, err
	}
	return s.list(ctx)
}

func (p *pool) acquire(g Grant, watch func(context.Context) error) (*lease, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil, ErrServer.Because("the node is stopping")
	}
	at := slices.IndexFunc(p.current, func(l *lease) bool { return l.grant.equal(g) && !l.ending.Load() })
	if at < 0 {
		at, p.current = len(p.current), append(p.current, p.start(g, watch))
	}
	l := p.current[at]
	l.users++
	l.idle.Stop()
	return l, nil
}

func (p *pool) start(g Grant, watch func(context.Context) error) *lease {
	life, stop := context.WithCancel(p.life)
	l := &lease{server: newServer(g), stop: stop}
	l.idle = time.AfterFunc(p.idle, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if l.users == 0 {
			p.retire(l)
		}
	})
	p.running.Go(func() {
		life, end := during(life, watch)
		l.run(life, p.scratch, p.version)
		end()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.retire(l)
	})
	return l
}

func (p *pool) release(l *lease, failed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.users--; failed || !slices.Contains(p.current, l) {
		p.retire(l)
	} else if l.users == 0 {
		l.idle.Reset(p.idle)
	}
}

// retire gives a server no new users, and stops it if it has none. It needs p.mu.
func (p *pool) retire(l *lease) {
	p.current = slices.DeleteFunc(p.current, func(other *lease) bool { return other == l })
	if l.idle.Stop(); l.users == 0 {
		l.stop()
	}
}
