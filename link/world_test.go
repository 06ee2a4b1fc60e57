package link_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/relay"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type note struct {
	Text string `json:"text" minLength:"1"`
}

const (
	echo link.Route[note, note] = "test/echo"
	poll link.Route[note, note] = "test/poll" // answers with the next note in node.answers
	tell link.Fact[note]        = "test/tell"
)

// A world is one federation with its relays, all on loopback.
type world struct {
	testing.TB
	ctx    context.Context
	root   *attestation.Key
	relays []*testRelay
}

func newWorld(t testing.TB, relays int) *world {
	w := &world{TB: t, ctx: testkit.Context(t), root: attestation.NewKey()}
	for range relays {
		key := attestation.NewKey()
		server, err := relay.NewServer(relay.ServerOptions{Key: key, Federation: w.root.Participant()})
		testkit.Must(t, err)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(t, err)
		r := &testRelay{Listener: listener, server: server}
		r.url, err = relay.MakeURL(listener.Addr().String(), key.Node())
		testkit.Must(t, err)
		var serving sync.WaitGroup
		serving.Go(func() { _ = server.Serve(r) })
		t.Cleanup(func() { r.kill(); serving.Wait() })
		w.relays = append(w.relays, r)
	}
	return w
}

// A testRelay can be killed, or made to discard all traffic in silence.
type testRelay struct {
	net.Listener
	server *relay.Server
	url    relay.URL
	mute   atomic.Bool
}

func (r *testRelay) kill() { _ = r.server.Close() }

func (r *testRelay) Accept() (net.Conn, error) {
	conn, err := r.Listener.Accept()
	return mutable{conn, &r.mute}, err
}

type mutable struct {
	net.Conn
	mute *atomic.Bool
}

func (c mutable) Write(p []byte) (int, error) {
	if c.mute.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// busiest returns the relay that carries the packets of work.
func (w *world) busiest(work func()) (busiest *testRelay) {
	before := map[*testRelay]uint64{}
	for _, r := range w.relays {
		before[r] = r.server.Stats().Packets
	}
	work()
	var most uint64
	for _, r := range w.relays {
		if n := r.server.Stats().Packets - before[r]; n >= most {
			busiest, most = r, n
		}
	}
	return busiest
}

// A firewalled socket loses every datagram while it is shut.
type firewalled struct {
	net.PacketConn
	shut atomic.Bool
}

func (w *world) socket() *firewalled {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	testkit.Must(w, err)
	return &firewalled{PacketConn: socket}
}

func (s *firewalled) WriteTo(p []byte, to net.Addr) (int, error) {
	if s.shut.Load() {
		return len(p), nil
	}
	return s.PacketConn.WriteTo(p, to)
}

func (s *firewalled) ReadFrom(p []byte) (int, net.Addr, error) {
	for {
		if n, from, err := s.PacketConn.ReadFrom(p); err != nil || !s.shut.Load() {
			return n, from, err
		}
	}
}

// A node keeps its key and store across restarts.
type node struct {
	*link.Link
	world     *world
	id        attestation.NodeID
	opts      link.Options
	relays    []*testRelay
	setup     func(*link.Link) // registers a test's own handlers
	onTell    func(note) error // runs after the note has been written
	polls     chan struct{}    // a poll has begun
	answers   chan note
	stop      func()
	crash     func() // stops without a word to its peers
	undeliver chan error
}

var told = store.NewLog[string, string]("test-told")

func (w *world) passport(id attestation.NodeID) attestation.Credential {
	now := attestation.SystemClock()
	passport, err := attestation.Sign(w.root, attestation.Passport{
		Schema: "capability-passport.v1", ID: attestation.PassportID("passport:capability:" + attestation.Nonce()),
		Node: id, Capability: attestation.CapabilityMember, Issued: now, Expires: new(now.Add(time.Hour)),
		Issuer: w.root.Participant(), IssuerNode: w.root.Node(),
	})
	testkit.Must(w, err)
	return attestation.Credential{Passport: passport}
}

// node prepares a member, which start then runs.
func (w *world) node() *node {
	key := attestation.NewKey()
	credential := w.passport(key.Node())
	return &node{
		world: w, id: key.Node(), relays: w.relays,
		polls: make(chan struct{}, 256), answers: make(chan note), undeliver: make(chan error, 16),
		opts: link.Options{
			Key: key, Version: "1.2.3 (test)",
			Credential: func() attestation.Credential { return credential },
			Member:     func(attestation.NodeID) bool { return true },
			Admit: func(peer attestation.NodeID, shown attestation.Credential, _ string) error {
				_, err := shown.Admit(attestation.Founded(w.root.Participant()), peer, time.Now())
				return err
			},
		},
	}
}

func (w *world) storingNode() *node {
	n := w.node()
	n.opts.DB = testkit.Store(w)
	return n
}

func (n *node) start() *node {
	w, hub := n.world, new(wake.Hub)
	if n.opts.DB != nil {
		hub = n.opts.DB.Hub
	}
	credential := w.passport(n.id)
	pool := relay.NewPool(relay.PoolOptions{Key: n.opts.Key, Hub: hub, Credential: func() attestation.Credential { return credential }})
	n.opts.Relays = pool
	l, err := link.New(n.opts)
	testkit.Must(w, err)
	n.Link = l
	n.register(l)

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- l.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		testkit.Must(w, <-done)
		pool.Close()
	})
	n.stop, n.crash = stop, func() { pool.Close(); stop() }
	w.Cleanup(stop)

	var urls []relay.URL
	for _, r := range n.relays {
		urls = append(urls, r.url)
	}
	pool.Set(urls)
	testkit.Must(w, hub.Until(w.ctx, func() (bool, error) { return len(pool.Conns()) == len(urls), nil }, relay.Topic))
	return n
}

func (n *node) register(l *link.Link) {
	link.Handle(l, echo, func(_ context.Context, _ attestation.NodeID, req note) (note, error) { return req, nil })
	link.Handle(l, poll, func(ctx context.Context, _ attestation.NodeID, _ note) (note, error) {
		n.polls <- struct{}{}
		select {
		case answer := <-n.answers:
			return answer, nil
		case <-ctx.Done():
			return note{}, ctx.Err()
		}
	})
	link.Receive(l, tell, func(tx *store.Tx, _ attestation.NodeID, req note) error {
		if _, err := told.Append(tx, "", req.Text); err != nil || n.onTell == nil {
			return err
		}
		return n.onTell(req)
	})
	link.Undelivered(l, tell, func(tx *store.Tx, _ attestation.NodeID, _ note, cause error) error {
		tx.OnCommit(func() { n.undeliver <- cause })
		return nil
	})
	if n.setup != nil {
		n.setup(l)
	}
}

func (n *node) call(to *node) error {
	reply, err := link.Call(n.world.ctx, n.Link, to.id, echo, note{"hello"})
	if err == nil && reply.Text != "hello" {
		return errors.New("the echo differs")
	}
	return err
}

// poll starts a long poll and returns once its handler runs.
func (n *node) poll(to *node) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := link.Call(n.world.ctx, n.Link, to.id, poll, note{"waiting"})
		result <- err
	}()
	receive(n.world, to.polls)
	return result
}

// answer ends a long poll, which must have lived on one connection throughout.
func (n *node) answer(result <-chan error) {
	n.world.Helper()
	select {
	case n.answers <- note{"done"}:
		testkit.Must(n.world, receive(n.world, result))
	case err := <-result:
		n.world.Fatalf("the poll ended early: %v", err)
	}
	if len(n.polls) > 0 {
		n.world.Fatal("the poll was sent again")
	}
}

func (n *node) awaitPath(to *node, want link.Path) {
	n.world.Helper()
	testkit.Eventually(n.world, "path "+string(want), func() bool { return n.Peer(to.id).Path == want })
}

func receive[T any](w *world, c <-chan T) (value T) {
	w.Helper()
	select {
	case value = <-c:
	case <-w.ctx.Done():
		w.Fatal("gave up waiting")
	}
	return value
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
