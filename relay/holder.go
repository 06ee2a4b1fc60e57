package relay

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
)

const (
	firstDelay = 100 * time.Millisecond
	// MaxRedialDelay is how soon a node finds a relay that is back, however long it was gone.
	MaxRedialDelay = 10 * time.Second
	// stableTime is how long a connection must last to earn a fresh backoff.
	// Without it, a relay that accepts and drops would be redialled at full speed.
	stableTime = 10 * time.Second
	// maxWarnings bounds the codes remembered, which a relay chooses.
	maxWarnings = 128
)

// A holder is the goroutine that keeps a pool connected to one relay.
type holder struct {
	pool    *Pool
	relay   attestation.NodeID
	stop    context.CancelFunc
	hurried wake.Signal

	// The goroutine's.
	warned map[refusal.Code]bool // since the last stable connection

	// Guarded by pool.mu.
	urls []URL
	conn *Conn
	errs map[URL]error
}

// startHolder, setURLs, live and hurry need pool.mu held.

func (p *Pool) startHolder(relay attestation.NodeID) *holder {
	ctx, stop := context.WithCancel(p.ctx)
	k := &holder{
		pool: p, relay: relay, stop: stop, hurried: wake.NewSignal(),
		warned: map[refusal.Code]bool{}, errs: map[URL]error{},
	}
	p.running.Go(func() { redial(ctx, k.hurried, k.attempt) })
	return k
}

func (k *holder) setURLs(urls []URL) {
	if k.urls != nil && !slices.Equal(k.urls, urls) {
		clear(k.errs)
		if k.conn != nil && !slices.Contains(urls, k.conn.url) {
			k.conn.socket.finish(nil)
		}
		k.hurry()
	}
	k.urls = urls
}

func (k *holder) live() *Conn {
	if k.conn == nil || k.conn.Err() != nil {
		return nil
	}
	return k.conn
}

func (k *holder) hurry() {
	if k.live() == nil {
		k.hurried.Raise()
	}
}

// redial repeats attempt until ctx ends. No hurry cuts a relay's Retry-After short.
func redial(ctx context.Context, hurried wake.Signal, attempt func(context.Context) (lasted, retryAfter time.Duration)) {
	retry := wake.Retry{First: firstDelay, Limit: MaxRedialDelay, Every: firstDelay, Signal: hurried, Pace: rate.NewLimiter(1, 3)}
	retry.Keep(ctx, func() error {
		lasted, retryAfter := attempt(ctx)
		if lasted >= stableTime {
			return nil
		}
		wake.Sleep(ctx, refusal.Spread(retryAfter), nil)
		return ErrUnreachable // the holder has the cause for each URL
	})
}

// attempt tries each URL, and holds the first connection until it ends.
func (k *holder) attempt(ctx context.Context) (lasted, retryAfter time.Duration) {
	p := k.pool
	p.mu.Lock()
	urls, credentials := k.urls, p.credentials
	p.mu.Unlock()
	for _, u := range urls {
		c, hint, err := p.dial(ctx, u)
		if err != nil {
			retryAfter = max(retryAfter, hint)
			k.lost(ctx, u, err)
			continue
		}
		began := time.Now()
		k.hold(ctx, c, credentials)
		if lasted = time.Since(began); lasted >= stableTime {
			clear(k.warned)
		}
		k.lost(ctx, u, c.Err())
		return lasted, 0
	}
	return 0, retryAfter
}

// hold hands c out, and pings until it ends.
func (k *holder) hold(ctx context.Context, c *Conn, credentials int) {
	p := k.pool
	p.mu.Lock()
	k.conn = c
	clear(k.errs)
	p.sendChain(c)
	p.sendRevocations(c)
	stale := credentials != p.credentials
	if !slices.Contains(k.urls, c.url) {
		c.socket.finish(nil)
	}
	p.mu.Unlock()
	if stale {
		p.show(c) // the credential changed during the dial
	}
	p.running.Go(c.receive)
	p.options.Log.Debug("relay connected", "relay", c.url.Address())
	p.options.Hub.Announce(Topic)

	pings := time.NewTicker(p.options.PingInterval)
	defer pings.Stop()
	for {
		select {
		case <-pings.C:
			c.Check(ctx, p.options.PingInterval)
		case <-ctx.Done():
			c.socket.finish(nil)
			<-c.done
			return
		case <-c.done:
			return
		}
	}
}

// lost records why u is not connected, and warns once for each cause.
func (k *holder) lost(ctx context.Context, u URL, err error) {
	p := k.pool
	if ctx.Err() == nil {
		p.refusals.Add(refusal.Relay, err)
		if r := refusal.From(refusal.Relay, err); !k.warned[r.Code] && len(k.warned) < maxWarnings {
			k.warned[r.Code] = true
			p.options.Log.Warn("relay not connected; retrying quietly", "relay", u.Address(), "err", err, "next", r.Next)
		}
	}
	p.mu.Lock()
	k.conn, k.errs[u] = nil, err
	p.mu.Unlock()
	p.stayIfCornered()
	p.options.Hub.Announce(Topic)
}
