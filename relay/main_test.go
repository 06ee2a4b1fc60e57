package relay

import (
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is a federation with one relay, and a clock that moves only when told.
type world struct {
	t      testing.TB
	root   attestation.Identity
	key    *attestation.Key // the relay's
	millis atomic.Int64
	server *Server
	url    URL
}

func newWorld(t testing.TB, options ServerOptions, adjust ...func(*Server)) *world {
	w := &world{t: t, root: attestation.NewIdentity(), key: attestation.NewKey()}
	w.millis.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
	w.start(options, adjust...)
	return w
}

func (w *world) now() time.Time          { return time.UnixMilli(w.millis.Load()).UTC() }
func (w *world) advance(d time.Duration) { w.millis.Add(d.Milliseconds()) }

// start runs the relay, or runs it again on another port.
func (w *world) start(options ServerOptions, adjust ...func(*Server)) {
	options.Key, options.Federation, options.Now = w.key, w.root.Owner.Participant(), w.now
	server, err := NewServer(options)
	testkit.Must(w.t, err)
	for _, change := range adjust {
		change(server)
	}
	listener, served := listen(w.t), make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	w.t.Cleanup(func() { testkit.Must(w.t, errors.Join(server.Close(), <-served)) })
	w.server, w.url = server, w.at(listener.Addr().String())
}

// at returns a URL with the relay's key at some other address.
func (w *world) at(address string) URL {
	u, err := MakeURL(address, w.key.Node())
	testkit.Must(w.t, err)
	return u
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func sign[T attestation.Record](t testing.TB, key *attestation.Key, record T) attestation.Signed[T] {
	t.Helper()
	signed, err := attestation.Sign(key, record)
	testkit.Must(t, err)
	return signed
}

func (w *world) passport(key *attestation.Key) attestation.Credential {
	expires := w.now().Add(attestation.PassportLifetime)
	return attestation.Credential{Passport: sign(w.t, w.root.Owner, attestation.Passport{
		Schema: "capability-passport.v1", ID: "passport:capability:test", Node: key.Node(),
		Capability: attestation.CapabilityMember, Issued: w.now(), Expires: &expires,
		Issuer: w.root.Owner.Participant(), IssuerNode: w.root.Node.Node(),
	})}
}

func (w *world) pass() attestation.Credential {
	return attestation.Credential{Pass: sign(w.t, w.root.Owner, attestation.Pass{
		Issuer: w.root.Owner.Participant(), Root: w.root.Node.Node(), Relays: []string{string(w.url)},
		Secret: attestation.DigestOf(attestation.Nonce()), Issued: w.now(), Expires: w.now().Add(time.Hour),
	})}
}

func (w *world) revocation(issuer *attestation.Key, node attestation.NodeID) attestation.Signed[attestation.Revocation] {
	return sign(w.t, issuer, attestation.Revocation{
		Schema: "capability-passport-revocation.v1", ID: "passport-revocation:test", Passport: "passport:capability:test",
		Node: node, Capability: attestation.CapabilityMember, Revoked: w.now(), SignedBy: "issuer", Issuer: issuer.Participant(),
	})
}

func (w *world) wantRefusals(r *refusal.Refusal, atLeast uint64) {
	w.t.Helper()
	if got := testkit.Counted(w.server.Stats().Refusals, r); got < atLeast {
		w.t.Fatalf("the relay counted %s %d times, want at least %d", r.Code, got, atLeast)
	}
}

type packet struct {
	from    attestation.NodeID
	payload string
}

// A peer is a node with its pool and what its handlers were given.
type peer struct {
	*Pool
	w               *world
	key             *attestation.Key
	id              attestation.NodeID
	credential      atomic.Pointer[attestation.Credential]
	packets         chan packet
	absent, present chan attestation.NodeID
}

// peer returns a node that has no relays yet.
func (w *world) peer(key *attestation.Key, credential attestation.Credential, options PoolOptions) *peer {
	p := &peer{
		w: w, key: key, id: key.Node(), packets: make(chan packet, 64),
		absent: make(chan attestation.NodeID, 64), present: make(chan attestation.NodeID, 64),
	}
	p.credential.Store(&credential)
	options.Key, options.Credential = key, func() attestation.Credential { return *p.credential.Load() }
	if options.Now == nil {
		options.Now = w.now
	}
	p.Pool = NewPool(options)
	p.Handle(Handlers{
		Packet:  func(_ *Conn, from attestation.NodeID, payload []byte) { p.packets <- packet{from, string(payload)} },
		Absent:  func(_ *Conn, to attestation.NodeID) { p.absent <- to },
		Present: func(_ *Conn, node attestation.NodeID) { p.present <- node },
	})
	w.t.Cleanup(p.Close)
	return p
}

func (w *world) newPeer(options PoolOptions) *peer {
	key := attestation.NewKey()
	return w.peer(key, w.passport(key), options)
}

func (w *world) member() *peer { return w.newPeer(PoolOptions{}).connect(w.url) }

func (w *world) rootPeer() *peer {
	return w.peer(w.root.Node, w.passport(w.root.Node), PoolOptions{}).connect(w.url)
}

func (p *peer) connect(urls ...URL) *peer {
	p.Set(urls)
	p.conn()
	return p
}

func (p *peer) until(holds func() bool) {
	p.w.t.Helper()
	if p.options.Hub.Until(testkit.Context(p.w.t), func() (bool, error) { return holds(), nil }, Topic) != nil {
		p.w.t.Fatalf("gave up waiting; status is %v", p.Status())
	}
}

// conn waits for the connection to the world's relay.
func (p *peer) conn() (c *Conn) {
	p.w.t.Helper()
	p.until(func() bool { c = p.Conn(p.w.url); return c != nil })
	return c
}

// failure waits for a dial of u to fail.
func (p *peer) failure(u URL) (err error) {
	p.w.t.Helper()
	p.Set([]URL{u})
	p.until(func() bool { err = p.Status()[0].Err; return err != nil })
	return err
}

// settle waits until the relay has acted on all that p has sent.
func (p *peer) settle() {
	p.w.t.Helper()
	testkit.Must(p.w.t, p.conn().Probe(testkit.Context(p.w.t)))
}

func (p *peer) show(credential attestation.Credential) {
	p.credential.Store(&credential)
	p.Reauthenticate()
}

func (p *peer) wantReach(to *peer) {
	p.w.t.Helper()
	testkit.Must(p.w.t, p.conn().SendPacket(to.id, []byte("hello")))
	wantEqual(p.w.t, receive(p.w.t, to.packets), packet{p.id, "hello"})
}

func (p *peer) wantAbsent(to *peer) {
	p.w.t.Helper()
	testkit.Must(p.w.t, p.conn().SendPacket(to.id, []byte("lost")))
	wantEqual(p.w.t, receive(p.w.t, p.absent), to.id)
}

func receive[T any](t testing.TB, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-testkit.Context(t).Done():
		t.Fatal("nothing arrived")
	}
	return value
}

func wantEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantEnd(t testing.TB, c *Conn, want error) {
	t.Helper()
	receive(t, c.Done())
	wantError(t, c.Err(), want)
}

// prove takes a bare socket through a node's half of the handshake.
func (w *world) prove(s *socket, key *attestation.Key, shown attestation.Credential) ([]byte, reading, error) {
	return s.prove(nodeKey(w.key.Public()), &Pool{options: PoolOptions{Key: key, Now: w.now, Credential: func() attestation.Credential { return shown }}})
}
