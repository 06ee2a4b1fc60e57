package round

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"moot/internal/store"
	"moot/node/corpus"
)

// drivers are the goroutines of the open rounds and engagements, by key.
type drivers struct {
	ctx     context.Context
	started time.Time
	flights singleflight.Group
	all     sync.WaitGroup

	mu      sync.Mutex
	running map[string]driver
}

type driver struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func (d *drivers) start(ctx context.Context) {
	d.ctx, d.started, d.running = ctx, time.Now(), map[string]driver{}
}

// age is how long the node has been running.
func (d *drivers) age() time.Duration { return time.Since(d.started) }

// spawn runs a driver, then release. Nothing starts once the node is stopping.
func (d *drivers) spawn(key string, release func(), run func(context.Context)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		release()
		return
	}
	ctx, cancel := context.WithCancel(d.ctx)
	d.running[key] = driver{ctx, cancel}
	d.all.Go(func() {
		defer release()
		defer d.stop(key)
		run(ctx)
	})
}

// stop ends a driver, and with it any step in flight.
func (d *drivers) stop(key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if running, ok := d.running[key]; ok {
		running.cancel()
		delete(d.running, key)
	}
}

func (d *drivers) wait() {
	<-d.ctx.Done()
	d.mu.Lock() // whoever saw the context alive has been counted once this is ours
	clear(d.running)
	d.mu.Unlock()
	d.all.Wait()
}

// alone runs a slow step once, however many callers ask for it meanwhile. The
// step lives as long as its round, not as long as the caller who asked first.
func (d *drivers) alone(ctx context.Context, key, step string, run func(context.Context) error) error {
	result := d.flights.DoChan(key+" "+step, func() (any, error) {
		d.mu.Lock()
		running, open := d.running[key]
		stopping := d.ctx.Err() != nil
		if open && !stopping {
			d.all.Add(1)
			defer d.all.Done()
		}
		d.mu.Unlock()
		switch {
		case stopping:
			return nil, store.ErrClosed
		case !open:
			return nil, corpus.ErrClosed
		}
		return nil, run(running.ctx)
	})
	select {
	case r := <-result:
		return r.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}
