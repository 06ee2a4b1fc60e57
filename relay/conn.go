package relay

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"moot/attestation"
)

const (
	// maxClientQueueBytes is far above what Publish and SendPacket let pile up.
	maxClientQueueBytes = 64 << 20
	// maxCachedKeys bounds each of a connection's translations between ids and keys.
	maxCachedKeys = 4096
)

// A Conn is an authenticated connection to one relay. Its methods are safe for
// concurrent use. What is sent on it reaches the relay in the order of the calls.
type Conn struct {
	socket socket
	pool   *Pool
	url    URL
	origin Origin
	done   chan struct{}
	clock  reading       // the relay's, from the handshake
	heard  atomic.Uint64 // counts messages, as a sign of life

	draining atomic.Bool

	// The reader's.
	early    []byte // frames that came with the welcome
	nodes    map[nodeKey]attestation.NodeID
	payloads slab

	mu          sync.Mutex
	err         error // why the connection ended
	keys        map[attestation.NodeID]nodeKey
	channels    map[uint32]*Channel
	lastChannel uint32
	probes      map[uint64]chan struct{}
	lastProbe   uint64
}

func newConn(pool *Pool, url URL, ws *websocket.Conn) *Conn {
	return &Conn{
		socket: socket{ws: ws, crew: new(crew), maxQueue: maxClientQueueBytes},
		pool:   pool, url: url, done: make(chan struct{}),
		nodes: map[nodeKey]attestation.NodeID{}, keys: map[attestation.NodeID]nodeKey{},
		channels: map[uint32]*Channel{}, probes: map[uint64]chan struct{}{},
	}
}

// URL returns the URL that was dialled.
func (c *Conn) URL() URL { return c.url }

// A reading is what another machine's clock showed, and when.
type reading struct{ showed, at time.Time }

// ClockOffset returns how far the relay's clock is ahead of ours. The reading
// runs on by the monotonic clock, so a later jump of ours shows.
func (c *Conn) ClockOffset() time.Duration {
	return c.clock.showed.Add(time.Since(c.clock.at)).Sub(c.pool.options.Now())
}

// Done is closed when the connection has ended. By then the pool no longer
// hands it out.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Err returns why the connection ended, or nil while it lasts.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// SendPacket queues a copy of payload for another node. It never blocks: like a
// network, it drops the packet silently when the queue is full.
func (c *Conn) SendPacket(to attestation.NodeID, payload []byte) error {
	if len(payload) > MaxPacketBytes {
		return ErrTooLarge.Because("the packet is larger than %d KiB", MaxPacketBytes>>10)
	}
	key, err := c.keyOf(to)
	if err != nil {
		return err
	}
	if !c.socket.offer(key, kindPacket, key, payload) && c.socket.finished.Load() {
		return ErrDisconnected
	}
	return nil
}

// Probe makes one round trip. When it returns nil, the relay has also acted on
// everything that was sent before it.
func (c *Conn) Probe(ctx context.Context) error {
	answered := make(chan struct{})
	c.mu.Lock()
	c.lastProbe++
	id := c.lastProbe
	c.probes[id] = answered
	c.mu.Unlock()
	defer c.takeProbe(id)
	c.socket.send(kindPing, u64(id))
	select {
	case <-answered:
		return nil
	case <-c.done:
		return c.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Conn) takeProbe(id uint64) chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	answered := c.probes[id]
	delete(c.probes, id)
	return answered
}

// fail ends the connection and its channels. The first reason stands.
func (c *Conn) fail(reason error) {
	c.mu.Lock()
	if c.err != nil {
		c.mu.Unlock()
		return
	}
	channels := c.channels
	c.err, c.channels = reason, nil
	c.mu.Unlock()
	c.socket.abort()
	close(c.done)
	for _, channel := range channels {
		channel.end(reason)
	}
}

// receive handles the relay's frames until the connection ends.
func (c *Conn) receive() {
	err := c.handleMessage(c.early)
	for c.early = nil; err == nil; {
		var message *buffer
		if message, err = c.socket.read(); err == nil {
			c.heard.Add(1)
			err = c.handleMessage(message.b)
			message.release()
		}
	}
	c.fail(err)
	c.socket.close()
}

func (c *Conn) handleMessage(message []byte) error {
	for len(message) > 0 {
		k, payload, rest, err := cutFrame(message)
		if err != nil {
			return err
		}
		if err := c.handle(k, payload); err != nil {
			return err
		}
		message = rest
	}
	return nil
}

func (c *Conn) handle(k kind, payload fields) error {
	switch k {
	case kindPacket, kindAbsent, kindPresent:
		switch on, node := c.pool.handlers.Load(), c.nodeOf(payload.key()); {
		case on == nil:
		case k == kindPacket:
			on.Packet(c, node, c.payloads.clone(payload))
		case k == kindAbsent:
			on.Absent(c, node)
		default:
			on.Present(c, node)
		}
	case kindDeliver, kindJoined, kindEnd:
		c.mu.Lock()
		channel := c.channels[payload.u32()]
		c.mu.Unlock()
		if channel != nil { // or the frame crossed our leave
			return channel.handle(k, payload)
		}
	case kindPong:
		if answered := c.takeProbe(payload.u64()); answered != nil {
			close(answered)
		}
	case kindDrain:
		c.onDrain()
	case kindChain:
		return c.pool.hearChain(payload)
	case kindClose:
		return decodeRefusal(payload)
	default:
		return ErrProtocol.Because("a relay sends no frame of kind %#x after its welcome", k)
	}
	return nil
}

// keyOf and nodeOf remember their answers: base58 costs more than a packet does.

func (c *Conn) keyOf(node attestation.NodeID) (key nodeKey, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, known := c.keys[node]
	if !known {
		if key, err = keyOf(node); err == nil {
			remember(c.keys, node, key)
		}
	}
	return key, err
}

func (c *Conn) nodeOf(key nodeKey) attestation.NodeID {
	node, known := c.nodes[key]
	if !known {
		node = key.node()
		remember(c.nodes, key, node)
	}
	return node
}

func remember[K comparable, V any](cache map[K]V, key K, value V) {
	if len(cache) >= maxCachedKeys {
		clear(cache)
	}
	cache[key] = value
}
