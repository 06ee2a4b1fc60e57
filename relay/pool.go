package relay

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
)

// Topic is announced when a connection comes, drains or goes, and when a dial fails.
const Topic wake.Topic = "relay"

// PoolOptions configure a Pool. Key and Credential are required.
type PoolOptions struct {
	Key        *attestation.Key
	Credential func() attestation.Credential
	Now        attestation.Clock
	Log        *slog.Logger
	Hub        *wake.Hub
	// Chain returns the federation's root records, which relays are shown. It must take no lock.
	Chain func() attestation.Signed[attestation.Chain]
	// Learn gets a relay's root records, unverified, where they differ. The connection waits for it.
	Learn func(attestation.Signed[attestation.Chain])
	// RootCAs replaces the system's roots, for relays behind a certificate.
	RootCAs *x509.CertPool
	// Hosted is the HOST:PORT of the relay that runs under Key, if one does. It is
	// dialled there whatever its URL says: behind a NAT or an outbound proxy, a
	// machine often cannot reach its own public address.
	Hosted string
	// Proxy replaces HTTPS_PROXY and NO_PROXY.
	Proxy func(*http.Request) (*url.URL, error)
	// Dial replaces TCP, any proxy and TLS. Both ends still prove their keys.
	Dial func(context.Context, URL) (net.Conn, error)
	// DialTimeout bounds a dial with its handshake; the default is 10 s.
	DialTimeout time.Duration
	// PingInterval is the time between pings, and the time that a relay has to
	// answer one; the default is 15 s.
	PingInterval time.Duration
}

// Status is the state of one relay. While its first dial is under way it is
// not connected and has no error.
type Status struct {
	URL       URL
	Connected bool
	Err       error // why it is not connected
}

// A Pool keeps a connection to every relay in its set. A relay allows a node one
// connection, so URLs with the same key are tried in turn and share it.
type Pool struct {
	options  PoolOptions
	ctx      context.Context // ends with Close
	stop     context.CancelFunc
	running  sync.WaitGroup
	refusals refusal.Tally
	handlers atomic.Pointer[Handlers]

	showing sync.Mutex // keeps an older credential from overtaking a newer one

	mu          sync.Mutex
	urls        []URL
	holders     []*holder
	credentials int // counts calls of Reauthenticate
	revocations map[ban][]byte
}

// NewPool returns a pool with no relays.
func NewPool(o PoolOptions) *Pool {
	if o.Now == nil {
		o.Now = attestation.SystemClock
	}
	if o.Proxy == nil {
		o.Proxy = environmentProxy()
	}
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Hub = cmp.Or(o.Hub, new(wake.Hub))
	o.DialTimeout = cmp.Or(o.DialTimeout, 10*time.Second)
	o.PingInterval = cmp.Or(o.PingInterval, 15*time.Second)
	p := &Pool{options: o, revocations: map[ban][]byte{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Handlers run on a connection's reader, and must not block. All are required.
type Handlers struct {
	// Packet may keep the payload.
	Packet func(via *Conn, from attestation.NodeID, payload []byte)
	// Absent gets a relay's answer to a packet for a node that it does not have,
	// or that this node may not reach.
	Absent func(via *Conn, to attestation.NodeID)
	// Present hears, once, when a node that was absent can be reached. A relay
	// remembers 1,024 such nodes, for as long as the connection lasts.
	Present func(via *Conn, node attestation.NodeID)
}

// Handle sets who hears of packets. Until then they are dropped.
func (p *Pool) Handle(h Handlers) { p.handlers.Store(&h) }

// Set replaces the set of relays. Connections to those that stay are kept; the
// others close once they have sent what is queued.
func (p *Pool) Set(urls []URL) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return
	}
	p.urls = nil
	byRelay := map[attestation.NodeID][]URL{}
	for _, u := range urls {
		if !slices.Contains(p.urls, u) {
			p.urls = append(p.urls, u)
			byRelay[u.Node()] = append(byRelay[u.Node()], u)
		}
	}
	var holders []*holder
	for _, u := range p.urls {
		if own := byRelay[u.Node()]; own[0] == u {
			k := p.holderOf(u)
			if k == nil {
				k = p.startHolder(u.Node())
			}
			k.setURLs(own)
			holders = append(holders, k)
		}
	}
	for _, k := range p.holders {
		if byRelay[k.relay] == nil {
			k.stop()
		}
	}
	p.holders = holders
}

// holderOf needs mu held.
func (p *Pool) holderOf(u URL) *holder {
	relay := u.Node()
	for _, k := range p.holders {
		if k.relay == relay {
			return k
		}
	}
	return nil
}

// Status returns the state of each relay, in the order given to Set.
func (p *Pool) Status() []Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	statuses := make([]Status, len(p.urls))
	for i, u := range p.urls {
		k := p.holderOf(u)
		statuses[i] = Status{URL: u, Connected: k.live() != nil, Err: k.errs[u]}
		if k.conn != nil {
			statuses[i].Err = k.conn.Err()
		}
	}
	return statuses
}

// Banned reports whether no relay serves this node, and one says that it is revoked.
// A revoked node is cut off, so that may be all that it hears.
func (p *Pool) Banned() (banned bool) {
	for _, s := range p.Status() {
		if s.Connected && s.URL.Node() != p.options.Key.Node() {
			return false
		}
		banned = banned || errors.Is(s.Err, attestation.ErrRevoked)
	}
	return banned
}

// Refusals counts failed dials and lost connections.
func (p *Pool) Refusals() refusal.Counts { return p.refusals.Counts() }

// Conn returns the connection to the relay whose key is in u, or nil.
func (p *Pool) Conn(u URL) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if k := p.holderOf(u); k != nil {
		return k.live()
	}
	return nil
}

// Conns returns the connections, in the order given to Set.
func (p *Pool) Conns() []*Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	var conns []*Conn
	for _, k := range p.holders {
		if c := k.live(); c != nil {
			conns = append(conns, c)
		}
	}
	return conns
}

// Retry redials the relays that are not connected without waiting out their
// backoff: about once a second at most, and never against a Retry-After.
func (p *Pool) Retry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, k := range p.holders {
		k.hurry()
	}
}

// Reauthenticate shows the current chain and credential to every relay, ahead of anything
// sent later. A relay that refuses it closes the connection. It calls
// PoolOptions.Credential, so the caller must hold no lock that Credential takes.
func (p *Pool) Reauthenticate() {
	p.mu.Lock()
	p.credentials++
	p.mu.Unlock()
	p.show(p.Conns()...)
	p.Retry()
}

func (p *Pool) show(conns ...*Conn) {
	p.showing.Lock()
	defer p.showing.Unlock()
	shown, err := encodeCredential(p.options.Credential())
	for _, c := range conns {
		if err != nil {
			c.fail(err)
			continue
		}
		p.sendChain(c)
		c.socket.send(kindShow, shown)
		p.mu.Lock()
		p.sendRevocations(c) // an applicant's were refused, and a new keeper's may have been
		p.mu.Unlock()
	}
}

// Revoke forwards a revocation to every relay, now and after each reconnect.
func (p *Pool) Revoke(revocation attestation.Signed[attestation.Revocation]) {
	b, err := banOf(revocation.Value)
	if err = cmp.Or(err, checkRecord(revocation.Raw())); err != nil {
		p.options.Log.Warn("a revocation cannot be forwarded to relays", "err", err)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.revocations[b] != nil {
		return
	}
	p.revocations[b] = revocation.Raw()
	for _, k := range p.holders {
		if k.conn != nil {
			k.conn.socket.send(kindRevoke, b.key[:], revocation.Raw())
		}
	}
}

func (p *Pool) sendChain(c *Conn) {
	if chain := p.ownChain(); chain != nil {
		c.socket.send(kindChain, chain)
	}
}

// sendRevocations needs mu held.
func (p *Pool) sendRevocations(c *Conn) {
	for b, raw := range p.revocations {
		c.socket.send(kindRevoke, b.key[:], raw)
	}
}

// Close gives each connection up to a second to send what is queued, and waits
// until all have ended.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.running.Wait()
}
