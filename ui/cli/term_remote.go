package cli

import (
	"context"
	"slices"
	"sync"
	"time"

	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/sensorium/control"
)

const (
	maxInput    = 64 << 10 // bytes in one input
	maxUnsent   = 4 << 20  // bytes typed ahead of the terminal
	releaseWait = 2 * time.Second
)

// A remote types into another's terminal under one lease, in order. When an
// input fails, those after it are dropped: half a command line must not run.
type remote struct {
	client      *api.Client
	owner, name string
	changed     chan *refusal.Refusal // why control has ended, or nil when it is back
	pressed     chan struct{}
	lease       control.LeaseID // empty without control; belongs to run

	mu      sync.Mutex
	unsent  []byte
	reclaim bool
}

func newRemote(client *api.Client, owner, name string) *remote {
	return &remote{client: client, owner: owner, name: name, changed: make(chan *refusal.Refusal), pressed: make(chan struct{}, 1)}
}

// press never waits, so the screen goes on while an input is on its way.
func (r *remote) press(press keypress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reclaim = r.reclaim || press.command == 'c'
	if len(r.unsent) <= maxUnsent {
		r.unsent = append(r.unsent, press.keys...)
	}
	select {
	case r.pressed <- struct{}{}:
	default:
	}
}

func (r *remote) take() (keys []byte, reclaim bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys, reclaim, r.unsent, r.reclaim = r.unsent, r.reclaim, nil, false
	return keys, reclaim
}

func (r *remote) claim(ctx context.Context) error {
	hold, err := api.Call(ctx, r.client, api.ClaimControl.At(r.owner, r.name), control.Claim{})
	r.lease = hold.Lease
	return err
}

// run sends what is pressed until ctx ends, and then gives control back.
func (r *remote) run(ctx context.Context) {
	// What was typed just before quitting still counts.
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(releaseWait, cancel) })()
	defer r.release(calls)
	for ctx.Err() == nil {
		select {
		case <-r.pressed:
		case <-ctx.Done():
		}
		var err error
		switch keys, reclaim := r.take(); {
		case r.lease != "":
			if err = r.send(calls, keys); err == nil {
				continue
			}
			r.release(calls)
		case reclaim:
			err = r.claim(ctx)
		default:
			continue
		}
		var why *refusal.Refusal
		if err != nil {
			why = refusal.From(refusal.CLI, err)
		}
		select {
		case r.changed <- why:
		case <-ctx.Done():
		}
	}
}

func (r *remote) send(ctx context.Context, keys []byte) error {
	if len(keys) > maxUnsent {
		return control.ErrTooLarge.Because("more than %d MiB was typed ahead, and is dropped", maxUnsent>>20)
	}
	for chunk := range slices.Chunk(keys, maxInput) {
		if _, err := api.Call(ctx, r.client, api.TypeInto.At(r.owner, r.name), control.Input{Lease: r.lease, Keys: chunk}); err != nil {
			return err
		}
	}
	return nil
}

func (r *remote) release(ctx context.Context) {
	if r.lease != "" {
		// If this fails, the lease has ended already or soon lapses.
		_, _ = api.Call(ctx, r.client, api.ReleaseControl.At(r.owner, r.name), control.Release{Lease: r.lease})
		r.lease = ""
	}
}
