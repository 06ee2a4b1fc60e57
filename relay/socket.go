package relay

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

const (
	// readBufferBytes is small because TLS buffers beneath it and large reads bypass it.
	readBufferBytes = 256
	// writeBufferBytes is the largest message that gorilla hands to TLS in one piece.
	writeBufferBytes = 64 << 10
	// batchBytes is where a writer stops gathering from further rooms and writes.
	batchBytes = 256 << 10

	// Past crowdedPacketBytes a sender may add only packetShareBytes more, so a
	// flood leaves room for everyone else's packets.
	maxPacketQueueBytes = 1 << 20
	crowdedPacketBytes  = 512 << 10
	packetShareBytes    = 64 << 10

	// packetMessageBytes bounds a message with packets. None is passed on before
	// all of its message has come, which on a slow link takes a while.
	packetMessageBytes = 16 << 10

	// lingerTime is how long the other end has to read a close frame.
	lingerTime = time.Second
)

// writeBuffers lends gorilla its write buffer for the length of one message.
var writeBuffers sync.Pool

// A feed has frames that are fetched only when the socket can write them.
type feed interface {
	appendPending(batch []byte) []byte
}

// A socket is either end of a connection. Senders queue frames and never block.
// The crew sends a writer only while there is something to write, which puts
// all it finds into one message. It needs no deadline: a stalled writer holds
// a bounded queue, and is freed when the pings stop.
type socket struct {
	ws       *websocket.Conn
	crew     *crew
	maxQueue int // bytes; more can only mean that the other end has stopped reading
	writer   sync.WaitGroup
	finished atomic.Bool // nothing more is queued; set under mu

	mu          sync.Mutex
	queue       *buffer
	packetBytes int             // how much of queue is droppable traffic
	shares      map[nodeKey]int // by sender, what was queued past crowdedPacketBytes
	feeds       []feed
	writing     bool
	linger      *time.Timer

	spareFeeds []feed // the writer's
}

// read returns the next message, which the caller releases.
func (s *socket) read() (*buffer, error) {
	format, r, err := s.ws.NextReader()
	if err != nil {
		return nil, readError(err)
	}
	if format != websocket.BinaryMessage {
		return nil, ErrProtocol.Because("messages must be binary")
	}
	m := borrow()
	for {
		m.b = slices.Grow(m.b, 1)
		n, err := r.Read(m.b[len(m.b):cap(m.b)])
		m.b = m.b[:len(m.b)+n]
		if errors.Is(err, io.EOF) {
			return m, nil
		} else if err != nil {
			m.release()
			return nil, readError(err)
		}
	}
}

func readError(err error) error {
	if errors.Is(err, websocket.ErrReadLimit) {
		return ErrTooLarge.Because("a message is larger than the protocol allows")
	}
	return ErrDisconnected
}

// send queues a frame that must arrive unless the connection ends.
func (s *socket) send(k kind, parts ...[]byte) {
	s.mu.Lock()
	overrun := s.queued() > s.maxQueue
	if !overrun && !s.finished.Load() {
		queue := s.open()
		queue.b = appendFrame(queue.b, k, parts...)
	}
	s.mu.Unlock()
	if overrun {
		s.abort()
	}
}

// offer queues a frame of a key and a payload, charged to sender, and reports
// false if there was no room for it.
func (s *socket) offer(sender nodeKey, k kind, key nodeKey, payload []byte) bool {
	size := headerBytes + keyBytes + len(payload)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished.Load() || s.packetBytes+size > maxPacketQueueBytes {
		return false
	}
	if s.packetBytes > crowdedPacketBytes {
		if s.shares[sender] >= packetShareBytes {
			return false
		}
		if s.shares == nil {
			s.shares = map[nodeKey]int{}
		}
		s.shares[sender] += size
	}
	s.packetBytes += size
	queue := s.open()
	queue.b = appendFrame(queue.b, k, key[:], payload)
	return true
}

// publish queues all of the frames or none.
func (s *socket) publish(channel uint32, frames []Frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.finished.Load():
		return ErrDisconnected
	case s.queued() > maxReplayBytes:
		return ErrBusy
	}
	queue := s.open()
	for _, f := range frames {
		queue.b = appendPublish(queue.b, channel, f)
	}
	return nil
}

// schedule has the writer ask f for its frames, after those already queued.
func (s *socket) schedule(f feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.finished.Load() {
		s.feeds = append(s.feeds, f)
		s.summon()
	}
}

// finish sends a close frame after what is queued. The other end hangs up on
// reading it; hanging up here could reset the connection and lose the frame.
func (s *socket) finish(reason []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished.Swap(true) {
		return
	}
	s.feeds = nil
	queue := s.open()
	queue.b = appendFrame(queue.b, kindClose, reason)
	s.linger = time.AfterFunc(lingerTime, s.abort)
}

// abort hangs up now, which ends the reader and the writer.
func (s *socket) abort() {
	s.mu.Lock()
	s.finished.Store(true)
	if s.linger != nil {
		s.linger.Stop()
	}
	s.mu.Unlock()
	hangUp(s.ws.NetConn())
}

// close aborts and waits for the writer.
func (s *socket) close() {
	s.abort()
	s.writer.Wait()
}

// hangUp closes beneath TLS, whose own Close writes and so can block.
func hangUp(conn net.Conn) {
	for {
		secure, ok := conn.(*tls.Conn)
		if !ok {
			_ = conn.Close()
			return
		}
		conn = secure.NetConn()
	}
}

// queued returns the bytes that wait for the writer. The caller holds mu.
func (s *socket) queued() int {
	if s.queue == nil {
		return 0
	}
	return len(s.queue.b)
}

// open returns the queue, and sees that a writer will come for it. The caller holds mu.
func (s *socket) open() *buffer {
	if s.queue == nil {
		s.queue = borrow()
	}
	s.summon()
	return s.queue
}

// summon sees that a writer will come. The caller holds mu.
func (s *socket) summon() {
	if !s.writing {
		s.writing = true
		s.writer.Add(1)
		s.crew.add(s)
	}
}

func (s *socket) flush() {
	defer s.writer.Done()
	for {
		s.mu.Lock()
		batch, feeds, limit := s.queue, s.feeds, maxMessageBytes
		if s.packetBytes > 0 {
			limit = packetMessageBytes
		}
		if batch == nil && len(feeds) == 0 {
			s.writing = false
			s.mu.Unlock()
			return
		}
		s.queue, s.feeds, s.packetBytes, s.shares = nil, s.spareFeeds, 0, nil
		s.mu.Unlock()

		if batch == nil {
			batch = borrow()
		}
		for _, f := range feeds {
			if s.finished.Load() {
				break
			}
			if batch.b = f.appendPending(batch.b); len(batch.b) >= batchBytes {
				s.write(batch, limit)
			}
		}
		s.write(batch, limit)
		batch.release()
		clear(feeds)
		s.spareFeeds = feeds[:0]
	}
}

// write empties batch into as few messages as the limit allows.
func (s *socket) write(batch *buffer, limit int) {
	for rest := batch.b; len(rest) > 0; {
		n := len(rest)
		if n > limit {
			for n = frameSize(rest); n < len(rest) && n+frameSize(rest[n:]) <= limit; {
				n += frameSize(rest[n:])
			}
		}
		if err := s.ws.WriteMessage(websocket.BinaryMessage, rest[:n]); err != nil {
			s.abort()
			break
		}
		rest = rest[n:]
	}
	batch.b = batch.b[:0]
}
