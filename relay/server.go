package relay

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"moot/attestation"
	"moot/internal/health"
	"moot/internal/refusal"
)

// ServerOptions configure a Server. Key and Federation are required.
type ServerOptions struct {
	Key        *attestation.Key
	Federation attestation.ParticipantID
	Now        attestation.Clock
	Log        *slog.Logger
	// Store keeps revocations and root records across restarts.
	Store Store
	// Certificate is shown to clients that ask for one of its names.
	Certificate *tls.Certificate
	// MaxConnections bounds admitted nodes; the default is 16,384.
	MaxConnections int
	// MaxReplayBytes bounds all rooms' rings together; the default is 256 MiB.
	MaxReplayBytes int

	// Tests shorten these.
	admissionTime, silenceTime, emptyRoomTime time.Duration
}

// Stats counts what a relay holds now, and what it has done since it started.
type Stats struct {
	Connections    int            `json:"connections"`
	Rooms          int            `json:"rooms"`
	Channels       int64          `json:"channels"`
	ReplayBytes    int64          `json:"replay_bytes"`
	Bans           int            `json:"bans"`
	Packets        uint64         `json:"packets"`
	PacketsDropped uint64         `json:"packets_dropped"`
	Published      uint64         `json:"published"`
	Delivered      uint64         `json:"delivered"`
	Gaps           uint64         `json:"gaps"`
	Refusals       refusal.Counts `json:"refusals"`
}

// A Server is a relay.
//
// Locks are taken in this order: following, roster or rooms, room, session, socket.
type Server struct {
	options  ServerOptions
	tls      *tls.Config
	http     *http.Server
	door     door
	lobby    *lobby
	roster   *roster
	rooms    *rooms
	crew     crew
	refusals refusal.Tally
	draining atomic.Bool

	asked     chan struct{} // a place for each stranger that is asked for its chain
	following sync.Mutex    // keeps chains in order on their way to the Store

	packets, packetsDropped, published, delivered, gaps atomic.Uint64

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	closing sync.Mutex // keeps Serve from joining running while Close waits for it
	running sync.WaitGroup
}

var upgrader = websocket.Upgrader{
	ReadBufferSize:  readBufferBytes,
	WriteBufferSize: writeBufferBytes,
	WriteBufferPool: &writeBuffers,
}

// NewServer returns a relay that has loaded its Store.
func NewServer(o ServerOptions) (*Server, error) {
	if _, err := attestation.PublicKey(o.Federation); err != nil {
		return nil, err
	}
	if o.Now == nil {
		o.Now = attestation.SystemClock
	}
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.silenceTime = cmp.Or(o.silenceTime, silenceTime)
	config, err := serverTLS(o.Key, o.Certificate)
	if err != nil {
		return nil, err
	}
	s := &Server{
		options: o,
		tls:     config,
		door:    newDoor(),
		asked:   make(chan struct{}, maxAsked),
		lobby:   newLobby(cmp.Or(o.admissionTime, admissionTime)),
		roster:  newRoster(o.Federation, cmp.Or(o.MaxConnections, 16384)),
		rooms:   newRooms(cmp.Or(o.MaxReplayBytes, 256<<20), cmp.Or(o.emptyRoomTime, evictionTime)),
	}
	if err := cmp.Or(s.loadChain(), s.loadBans()); err != nil {
		return nil, err
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler:        http.HandlerFunc(s.upgrade),
		ConnState:      s.track,
		MaxHeaderBytes: 4 << 10, // net/http allows 4 KiB more
		ErrorLog:       slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
	}
	s.http.SetKeepAlivesEnabled(false)
	return s, nil
}

// Run serves until the listener fails or ctx ends, when it drains first. It closes the relay.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	served := make(chan error, 1)
	go func() { served <- s.Serve(listener) }()
	select {
	case err := <-served:
		return errors.Join(err, s.Close())
	case <-ctx.Done():
	}
	if late := s.Drain(); late > 0 {
		s.options.Log.Warn("the relay stops before all of its rooms have moved", "rooms", late)
	}
	return errors.Join(s.Close(), <-served)
}

// Serve speaks TLS on the listener, at any path, until Close; then it returns nil.
func (s *Server) Serve(listener net.Listener) error {
	return s.ServeSecured(tls.NewListener(listener, s.tls))
}

// ServeSecured is Serve on connections that need no TLS added: the other end
// of PoolOptions.Dial.
func (s *Server) ServeSecured(listener net.Listener) error {
	s.closing.Lock()
	if s.ctx.Err() != nil {
		s.closing.Unlock()
		_ = listener.Close()
		return nil
	}
	s.running.Add(1)
	s.closing.Unlock()
	defer s.running.Done()
	err := s.http.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Close stops listening, drops every connection and waits for them to end.
func (s *Server) Close() error {
	s.closing.Lock()
	s.stop()
	s.closing.Unlock()
	err := s.http.Close()
	s.running.Wait()
	s.rooms.clear()
	return err
}

// SetFederation makes the relay serve another federation, and drops every connection.
func (s *Server) SetFederation(federation attestation.ParticipantID) {
	for _, session := range s.roster.reset(federation) {
		session.finish(encodeRefusal(ErrDisconnected.Because("the relay now serves another federation")))
	}
	s.rooms.clear()
}

// Stats returns the relay's counters.
func (s *Server) Stats() Stats {
	stats := Stats{
		Rooms: s.rooms.count(), Channels: s.rooms.subscribers.Load(), ReplayBytes: s.rooms.bytes.Load(),
		Packets: s.packets.Load(), PacketsDropped: s.packetsDropped.Load(),
		Published: s.published.Load(), Delivered: s.delivered.Load(), Gaps: s.gaps.Load(),
		Refusals: s.refusals.Counts(),
	}
	stats.Connections, stats.Bans = s.roster.count()
	return stats
}

// track follows a connection for as long as net/http owns it.
func (s *Server) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
		if s.door.shut(sourceOf(conn), time.Now()) {
			s.refusals.Add(refusal.Relay, ErrTooOften)
			hangUp(conn)
		} else if s.lobby.enter(conn) {
			s.refusals.Add(refusal.Relay, ErrFull)
		}
	case http.StateClosed:
		if s.lobby.leave(conn) {
			s.door.knocked(sourceOf(conn), time.Now())
		}
		s.running.Done()
	case http.StateHijacked:
		s.running.Done()
	}
}

func (s *Server) upgrade(w http.ResponseWriter, r *http.Request) {
	s.running.Add(1)
	defer s.running.Done()
	if !websocket.IsWebSocketUpgrade(r) {
		if health.Plain(r) && strings.HasSuffix(r.URL.Path, health.Path) { // a proxy may add a prefix
			health.Answer(w, !s.Draining())
			return
		}
		http.Error(w, "This is a moot relay. A reverse proxy must pass on the Upgrade and Connection headers.", http.StatusUpgradeRequired)
		return
	}
	client := clientOf(r)
	if wait := s.door.wait(client, time.Now()); wait > 0 {
		s.refusals.Add(refusal.Relay, ErrTooOften)
		w.Header().Set("Retry-After", refusal.Seconds(wait))
		http.Error(w, ErrTooOften.Error(), http.StatusTooManyRequests)
		return
	}
	ws, err := upgrader.Upgrade(w, r, observe(r))
	if err != nil {
		return // Upgrade has answered
	}
	session := newSession(s, ws)
	release := context.AfterFunc(s.ctx, session.abort)
	if err := session.admit(); err != nil {
		s.door.failed(client, time.Now())
		session.refuse(err)
	} else {
		s.lobby.leave(ws.NetConn())
	}
	// A new goroutine leaves behind the request, its buffers, and a stack that
	// the handshakes have grown.
	s.running.Go(func() {
		session.serve()
		release()
		s.lobby.leave(ws.NetConn())
	})
}
