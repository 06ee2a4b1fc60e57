// Package mesh is a net.PacketConn whose addresses are node keys. It picks the
// way to each peer, through a relay or straight over UDP, and changes it
// without the knowledge of the QUIC connection above.
//
// A peer's packets take one way while that way answers. When it falls silent,
// dies or says that the peer is absent, the route searches: packets go every
// way, with a ping, and the first way to return a pong is kept. A pong over UDP
// beats any relay. When every relay says "absent" the route ends, and with it
// the context of whoever holds it.
package mesh

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/wake"
	"moot/relay"
)

// PacketSize is the largest packet carried: QUIC's minimum, which with our
// header still fits IPv6's.
const PacketSize = 1200

const (
	inboxPackets = 2048 // waiting for QUIC; more are dropped, as by a socket
	maxRoutes    = 4096 // past which an unknown peer's packets are dropped
)

// Why a route ended.
var (
	ErrAbsent    = errors.New("no relay has the peer")
	ErrNoRelay   = errors.New("no relay is connected")
	ErrRestarted = errors.New("the peer has restarted or given its connections up")
)

// The first byte of a packet.
const (
	kindData byte = 1 // a QUIC packet follows
	kindPing byte = 2 // through a relay, the sender's route id follows
	kindPong byte = 3
)

// Path is the kind of way that a peer's packets take.
type Path string

// The paths.
const (
	None   Path = "none"
	Relay  Path = "relay"
	Direct Path = "direct"
)

// Addr is a node key as a network address.
type Addr attestation.NodeID

// Network implements net.Addr.
func (Addr) Network() string { return "moot" }

func (a Addr) String() string { return string(a) }

// Peer returns the key in an address that came from a Conn.
func Peer(addr net.Addr) attestation.NodeID { return attestation.NodeID(addr.String()) }

// Options configure a Conn. Its callbacks must not block.
type Options struct {
	Self      attestation.NodeID
	Relays    *relay.Pool
	UDP       net.PacketConn // optional; closed with the Conn
	DialUDP   bool           // open sockets for the networks that UDP is not on
	Addresses []string       // HOST:PORT candidates besides UDP's own address
	Log       *slog.Logger
	Changed   func(attestation.NodeID) // the peer's Path changed
	Present   func(attestation.NodeID) // a relay has the peer again
}

type packet struct {
	from attestation.NodeID
	data []byte
}

// A Conn is a node's one packet connection to all its peers.
type Conn struct {
	opts    Options
	inbox   chan packet
	life    context.Context // ends with Close
	stop    context.CancelFunc
	hub     wake.Hub // announces a peer's id to Settle
	tasks   sync.WaitGroup
	sockets sockets

	deadlineMu sync.Mutex
	deadline   time.Time
	moved      wake.Signal // the deadline has

	mu        sync.Mutex
	closed    bool
	routes    map[attestation.NodeID]*route
	byTag     map[tag]*route
	watched   map[*relay.Conn]bool
	suspected map[*relay.Conn]bool
	after     []func() // I/O and callbacks, which unlock runs
}

// New returns a Conn that takes over the pool's packet callbacks.
func New(opts Options) *Conn {
	c := &Conn{
		opts: opts, inbox: make(chan packet, inboxPackets), moved: wake.NewSignal(),
		routes: map[attestation.NodeID]*route{}, byTag: map[tag]*route{},
		watched: map[*relay.Conn]bool{}, suspected: map[*relay.Conn]bool{},
	}
	c.life, c.stop = context.WithCancel(context.Background())
	opts.Relays.Handle(relay.Handlers{Packet: c.fromRelay, Absent: c.absent, Present: c.present})
	return c
}

// Start begins to read the UDP socket.
func (c *Conn) Start() {
	if c.opts.UDP != nil {
		c.listen(c.opts.UDP)
	}
}

// Close ends every route, closes the sockets and waits for their readers.
func (c *Conn) Close() error {
	c.mu.Lock()
	c.closed = true
	c.stop()
	for _, r := range c.routes {
		c.end(r, net.ErrClosed)
	}
	c.unlock()
	c.closeSockets()
	c.tasks.Wait()
	return nil
}

func (c *Conn) unlock() {
	after := c.after
	c.after = nil
	c.mu.Unlock()
	for _, do := range after {
		do()
	}
}

// Hold keeps a route to the peer until release, for the sake of one connection.
// The context ends, with one of the errors above as its cause, once the
// connection cannot go on.
func (c *Conn) Hold(peer attestation.NodeID) (reachable context.Context, release func()) {
	c.mu.Lock()
	defer c.unlock()
	now, r := time.Now(), c.routes[peer]
	if r == nil {
		r = c.open(peer)
	}
	r.holds++
	// A new connection may lead to a new process, with another secret.
	r.reintroduce()
	if r.way == (way{}) {
		c.search(r, now)
	} else if r.theirID == (nonce{}) {
		c.ping(r, r.way)
	}
	c.review(r, now)
	return r.life, func() {
		c.mu.Lock()
		defer c.unlock()
		if r.holds--; r.holds == 0 {
			r.forgetDirect()
			r.searchedSince, r.waitingSince, r.used, r.theirID = time.Time{}, time.Time{}, time.Now(), nonce{}
		}
		c.review(r, time.Now())
	}
}

// Await watches the way to a peer until done. While a request waits for its
// reply QUIC sends next to nothing, so without this the peer could die unseen.
func (c *Conn) Await(peer attestation.NodeID) (done func()) {
	c.mu.Lock()
	defer c.unlock()
	now, r := time.Now(), c.routes[peer]
	if r == nil {
		return func() {}
	}
	r.awaited++
	r.beatAt, r.beatWait = now.Add(minBeatWait), minBeatWait
	c.review(r, now)
	return func() {
		c.mu.Lock()
		defer c.unlock()
		r.awaited--
	}
}

// Path returns the path of the connections with a peer.
func (c *Conn) Path(peer attestation.NodeID) Path {
	c.mu.Lock()
	defer c.unlock()
	if r := c.routes[peer]; r != nil {
		return r.path()
	}
	return None
}

// WriteTo never fails, since QUIC would give the connection up. What cannot be
// sent is lost.
func (c *Conn) WriteTo(p []byte, addr net.Addr) (int, error) {
	c.mu.Lock()
	defer c.unlock()
	r := c.routes[Peer(addr)]
	if r == nil {
		return len(p), nil
	}
	r.last = append(append(make([]byte, 0, 1+len(p)), kindData), p...)
	if r.searching() {
		c.flood(r)
		return len(p), nil
	}
	c.sendLast(r, r.way)
	if r.waitingSince.IsZero() && r.holds > 0 {
		r.waitingSince, r.asked = time.Now(), false
		c.review(r, r.waitingSince)
	}
	return len(p), nil
}

// deliver hands a peer's QUIC packet to ReadFrom.
func (c *Conn) deliver(r *route, by way, data []byte) {
	if len(data) == 0 || len(data) > PacketSize {
		return
	}
	c.heard(r, by, data[0]&quicLongHeader != 0, time.Now())
	select {
	case c.inbox <- packet{r.peer, bytes.Clone(data)}:
	default:
	}
}

// ReadFrom fails only at the deadline or after Close: QUIC stops for good at
// the first error, so the failures of relays and sockets stay hidden.
func (c *Conn) ReadFrom(p []byte) (int, net.Addr, error) {
	for {
		var expired <-chan time.Time
		c.deadlineMu.Lock()
		if !c.deadline.IsZero() {
			expired = time.After(time.Until(c.deadline))
		}
		c.deadlineMu.Unlock()
		select {
		case in := <-c.inbox:
			return copy(p, in.data), Addr(in.from), nil
		case <-c.moved:
		case <-expired:
			return 0, nil, os.ErrDeadlineExceeded
		case <-c.life.Done():
			return 0, nil, net.ErrClosed
		}
	}
}

// SetReadDeadline interrupts the one reader; quic.Transport.Close relies on it.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.deadlineMu.Lock()
	defer c.deadlineMu.Unlock()
	c.deadline = t
	c.moved.Raise()
	return nil
}

// SetDeadline implements net.PacketConn.
func (c *Conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// SetWriteDeadline implements net.PacketConn. Writes do not wait.
func (*Conn) SetWriteDeadline(time.Time) error { return nil }

// LocalAddr implements net.PacketConn.
func (c *Conn) LocalAddr() net.Addr { return Addr(c.opts.Self) }

// SetReadBuffer is there because quic-go prints a warning without it.
func (*Conn) SetReadBuffer(int) error { return nil }

// SetWriteBuffer is there because quic-go prints a warning without it.
func (*Conn) SetWriteBuffer(int) error { return nil }
