package provider

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"moot/internal/wake"
	"moot/node/inquirium"
)

// Bounds on waiting for a busy server.
const (
	firstPause   = 250 * time.Millisecond
	longestPause = 5 * time.Second
	// patience outlasts a limit that is counted by the minute.
	patience = 75 * time.Second
	// A server refuses at once, so a request that it has kept this long was
	// taken, and the next call need not wait for its reply.
	taken = 500 * time.Millisecond
)

// A queue is what the calls to one server share, whichever agents make them.
// While nobody waits in it, calls go out side by side.
type queue struct {
	turn  chan struct{} // holds a token during a try; Go serves its senders in order
	freed wake.Signal   // one of our requests has ended, so the server has room

	users int // guarded by queues

	mu      sync.Mutex
	waiting int
	running int
	served  time.Time // when a request last ended that was not refused
	pause   time.Duration
	next    time.Time            // of the next try
	held    map[string]time.Time // by key: a Retry-After is for one account
}

var queues = struct {
	sync.Mutex
	byHost map[string]*queue
}{byHost: map[string]*queue{}}

func joinQueue(host string) (q *queue, leave func()) {
	queues.Lock()
	defer queues.Unlock()
	if q = queues.byHost[host]; q == nil {
		q = &queue{turn: make(chan struct{}, 1), freed: wake.NewSignal(), held: map[string]time.Time{}}
		queues.byHost[host] = q
	}
	q.users++
	return q, func() {
		queues.Lock()
		defer queues.Unlock()
		if q.users--; q.users == 0 {
			delete(queues.byHost, host)
		}
	}
}

// InTurn makes a request, and makes it again for as long as the server says that
// it is busy and waiting has a point. Its error is for Settle.
func (s Server) InTurn(ctx context.Context, observer inquirium.Observer, request func() error) error {
	q, leave := joinQueue(s.host)
	defer leave()
	started, wait := time.Now(), ctx
	if deadline, ok := ctx.Deadline(); ok { // a reply takes time too
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	var refused *Problem
	for {
		pass := func() {}
		if refused != nil || q.crowded() {
			observer.Progress("waiting for a busy model server")
			var ok bool
			pass, ok = q.await(wait, s.key)
			observer.Progress("")
			switch {
			case ok:
			case ctx.Err() != nil:
				return unsent{ctx.Err()}
			case refused != nil:
				return refused
			default: // no call fails for what the server told another
			}
		}
		var err error
		if refused, err = q.try(s.key, request, pass); refused == nil {
			return err
		}
		if deadline, ok := wait.Deadline(); ok && time.Until(deadline) < refused.retryAfter ||
			refused.retryAfter > patience || q.stalled(started) {
			return refused
		}
	}
}

func (q *queue) crowded() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting > 0
}

// stalled reports whether the server has done nothing for us for too long.
func (q *queue) stalled(since time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running == 0 && min(time.Since(since), time.Since(q.served)) > patience
}

// due returns how long it is until a key may be used, and until the next try.
func (q *queue) due(key string) (held, next time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return time.Until(q.held[key]), time.Until(q.next)
}

func (q *queue) change(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
}

// await reports whether a call's turn came before ctx ended. pass gives the turn
// to the next call, and may be called twice.
func (q *queue) await(ctx context.Context, key string) (pass func(), ok bool) {
	q.change(func() { q.waiting++ })
	out := func() { q.change(func() { q.waiting-- }) }
	for ctx.Err() == nil {
		// A call whose key is held stands aside for those with other keys.
		if held, _ := q.due(key); held > 0 {
			wake.Sleep(ctx, held, nil)
			continue
		}
		select {
		case q.turn <- struct{}{}:
		case <-ctx.Done():
			continue
		}
		_, next := q.due(key)
		wake.Sleep(ctx, next, q.freed)
		if held, _ := q.due(key); held <= 0 && ctx.Err() == nil {
			return sync.OnceFunc(func() { out(); <-q.turn }), true
		}
		<-q.turn
	}
	out()
	return func() {}, false
}

// try makes a request, and returns the refusal of a busy server apart.
func (q *queue) try(key string, request func() error, pass func()) (*Problem, error) {
	defer pass()
	defer time.AfterFunc(taken, pass).Stop()
	q.change(func() { q.running++ })
	err := request()

	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	now := time.Now()
	p, ok := errors.AsType[*Problem](err)
	if !ok || !p.busy() {
		q.served, q.pause, q.next = now, 0, now
		if q.waiting > 0 {
			q.freed.Raise()
		}
		return nil, err
	}
	if !now.Before(q.next) { // a burst of refusals counts as one
		q.pause = min(max(2*q.pause, firstPause), longestPause)
		q.next = now.Add(q.pause - rand.N(q.pause/4))
	}
	if until := now.Add(p.retryAfter); p.retryAfter <= patience && until.After(q.held[key]) {
		q.held[key] = until
	}
	p.waited = true
	return p, err
}
