package carrier

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"moot/attestation"
	"moot/link/mesh"
)

const (
	// A connection is on probation from its first packet until a request on it
	// is admitted. That bounds what a stranger can make us hold.
	maxOnProbation = 256
	maxOfOnePeer   = 8 // of those, or one peer could shut all others out
	probation      = 15 * time.Second

	maxInbound  = 2 * Connections // connections from one peer: its own, and those its restarts left
	readTimeout = time.Minute

	closeCode = quic.ApplicationErrorCode(http3.ErrCodeNoError)
)

var quicConfig = &quic.Config{
	MaxIdleTimeout:             20 * time.Second,
	KeepAlivePeriod:            5 * time.Second,
	InitialPacketSize:          mesh.PacketSize,
	DisablePathMTUDiscovery:    true, // the path changes without QUIC's knowledge
	MaxIncomingStreams:         256,
	MaxIncomingUniStreams:      8,
	MaxConnectionReceiveWindow: 8 << 20,
}

// HTTP3 is the carrier between real nodes.
type HTTP3 struct {
	mesh        *mesh.Conn
	transport   *quic.Transport
	certificate tls.Certificate
	log         *slog.Logger
	serving     chan struct{} // closed once dials may start
	tasks       sync.WaitGroup

	mu          sync.Mutex
	closed      bool
	outbound    map[line]*outbound
	inbound     map[attestation.NodeID][]*quic.Conn
	onProbation int
	unproven    tally // the same connections, by peer
	unsent      tally // bytes of replies
}

// New prepares a carrier over packets, which Serve runs and closes.
func New(key *attestation.Key, packets *mesh.Conn, log *slog.Logger) (*HTTP3, error) {
	cert, err := certificate(key)
	if err != nil {
		return nil, err
	}
	reset, err := resetKey(key)
	if err != nil {
		return nil, err
	}
	c := &HTTP3{
		mesh: packets, certificate: cert, log: log, serving: make(chan struct{}),
		outbound: map[line]*outbound{}, inbound: map[attestation.NodeID][]*quic.Conn{},
		unproven: tally{}, unsent: tally{},
	}
	c.transport = &quic.Transport{Conn: packets, StatelessResetKey: reset, ConnContext: c.startProbation}
	return c, nil
}

// Serve answers requests until ctx ends, then closes every connection.
func (c *HTTP3) Serve(ctx context.Context, handler Handler) error {
	c.mesh.Start()
	defer c.close()
	// The address of a connection is a key, and TLS must prove that very key.
	listener, err := c.transport.Listen(&tls.Config{
		MinVersion: tls.VersionTLS13,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			return c.tlsConfig(mesh.Peer(hello.Conn.RemoteAddr())), nil
		},
	}, quicConfig)
	close(c.serving)
	for err == nil {
		var conn *quic.Conn
		if conn, err = listener.Accept(ctx); err == nil {
			c.accept(conn, handler)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("accept peers: %w", err)
}

// close says goodbye on every connection first; the transport would not.
func (c *HTTP3) close() {
	c.mu.Lock()
	c.closed = true
	peers := slices.Collect(maps.Keys(c.inbound))
	for to := range c.outbound {
		peers = append(peers, to.peer)
	}
	c.mu.Unlock()
	for _, peer := range peers {
		c.Drop(peer)
	}
	_ = c.transport.Close() // fails only over a socket of its own
	c.tasks.Wait()
	_ = c.mesh.Close()
}

// Drop closes the connections with a peer.
func (c *HTTP3) Drop(peer attestation.NodeID) {
	c.mu.Lock()
	in := slices.Clone(c.inbound[peer])
	var outs []*outbound
	for number := range Connections {
		if out := c.outbound[line{peer, number}]; out != nil {
			outs = append(outs, out)
		}
	}
	c.mu.Unlock()
	for _, out := range outs {
		out.cancel(errDropped)
		<-out.ended
	}
	for _, conn := range in {
		hangUp(conn)
	}
}

func hangUp(conn *quic.Conn) { _ = conn.CloseWithError(closeCode, "") }

type probationKey struct{}

// startProbation puts a function that ends the probation in the connection's context.
func (c *HTTP3) startProbation(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	peer := mesh.Peer(client.RemoteAddr) // a relay or a probe's secret vouches for it
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.onProbation >= maxOnProbation || c.unproven[peer] >= maxOfOnePeer {
		return nil, errors.New("too many connections on probation")
	}
	c.onProbation++
	c.unproven.add(peer, 1)
	end := sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.onProbation--
		c.unproven.add(peer, -1)
	})
	context.AfterFunc(ctx, end)
	return context.WithValue(ctx, probationKey{}, end), nil
}

func (c *HTTP3) accept(conn *quic.Conn, handler Handler) {
	peer := mesh.Peer(conn.RemoteAddr())
	c.mu.Lock()
	c.inbound[peer] = append(c.inbound[peer], conn)
	surplus := slices.Clone(c.inbound[peer][:max(0, len(c.inbound[peer])-maxInbound)])
	c.mu.Unlock()
	for _, old := range surplus {
		hangUp(old)
	}
	c.tasks.Go(func() {
		c.serveConn(peer, conn, handler)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.inbound[peer] = slices.DeleteFunc(c.inbound[peer], func(other *quic.Conn) bool { return other == conn })
		if len(c.inbound[peer]) == 0 {
			delete(c.inbound, peer)
		}
	})
}

func (c *HTTP3) serveConn(peer attestation.NodeID, conn *quic.Conn, handler Handler) {
	defer hangUp(conn)
	reachable, release := c.mesh.Hold(peer)
	defer release()
	defer context.AfterFunc(reachable, func() { hangUp(conn) })()
	expel := time.AfterFunc(probation, func() { hangUp(conn) })
	defer expel.Stop()
	endProbation := conn.Context().Value(probationKey{}).(func())

	server := http3.Server{
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: readTimeout, Logger: slog.New(errorsOnly{c.log.Handler()}),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
			reply := handler(r.Context(), peer, readHead(r), func() io.Reader {
				expel.Stop()
				endProbation()
				return r.Body
			})
			c.respond(w, peer, reply)
		}),
	}
	if err := server.ServeQUICConn(conn); err != nil {
		c.log.Debug("connection from peer ended", "peer", peer, "err", err)
	}
}

// errorsOnly keeps http3's report of a panic and drops its line per request.
type errorsOnly struct{ slog.Handler }

func (errorsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }
