package server

import (
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/throttle"
	"moot/node/api"
)

// maxConnections keeps descriptors for the node's store and its peers.
const maxConnections = 2048

// Requests without a token. The owner's are not limited, so no flood keeps the
// owner from looking into it.
const strangersPerSecond, strangerBurst = 20, 100

// An agent's token pays one unit for a request and one for each KiB of its body,
// which is what it can make the node store. No model writes this fast.
const (
	unitsPerSecond, unitBurst = 20, 4096

	maxAgentRequests = 32 // in progress, waits for mail included
)

// Limit bounds the connections that the API's listener has open. Further ones
// wait in the kernel's queue.
func Limit(listener net.Listener) net.Listener {
	return netutil.LimitListener(listener, maxConnections)
}

// A pacer limits all callers but the owner.
type pacer struct {
	now       attestation.Clock
	strangers *throttle.Buckets[struct{}] // on loopback, nothing tells them apart
	agents    *throttle.Buckets[attestation.Digest]

	mu     sync.Mutex
	active map[attestation.Digest]int
}

func newPacer(now attestation.Clock) *pacer {
	return &pacer{
		now: now, active: map[attestation.Digest]int{},
		strangers: throttle.New[struct{}](strangersPerSecond, strangerBurst),
		agents:    throttle.New[attestation.Digest](unitsPerSecond, unitBurst),
	}
}

// stranger returns what a request without a token is told.
func (p *pacer) stranger(refused error) error {
	if wait := p.strangers.Take(struct{}{}, 1, p.now()); wait > 0 {
		return api.ErrRate.Because("too many requests have come without a token").Then("%s", errToken.Next).After(wait)
	}
	return refused
}

// agent makes room for a request with an agent's token.
func (p *pacer) agent(r *http.Request) (done func(), _ error) {
	token, size := attestation.DigestOf(bearer(r)), r.ContentLength
	switch {
	case size < 0:
		size = shape.MaxBytes
	case size > shape.MaxBytes:
		size = 0 // it is refused unread
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active[token] >= maxAgentRequests {
		return nil, api.ErrRate.Because("the agent has %d calls in progress", maxAgentRequests).After(time.Second)
	}
	if wait := p.agents.Take(token, 1+int(size>>10), p.now()); wait > 0 {
		return nil, api.ErrRate.Because("an agent may send %d calls or KiB a second", unitsPerSecond).After(wait)
	}
	p.active[token]++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.active[token]--; p.active[token] == 0 {
			delete(p.active, token)
		}
	}, nil
}
