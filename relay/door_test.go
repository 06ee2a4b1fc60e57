package relay

import (
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/throttle"
)

func TestWhoseAddressCounts(t *testing.T) {
	for _, c := range []struct{ remote, forwarded, want string }{
		{"192.0.2.7:1", "", "192.0.2.7/32"},
		{"[::ffff:192.0.2.7]:1", "", "192.0.2.7/32"},
		{"[2001:db8:1:2::3]:1", "", "2001:db8:1::/48"},
		{"[fe80::1%eth0]:1", "", "fe80::/48"},
		{"192.0.2.7:1", "192.0.2.8", "192.0.2.7/32"},
		{"127.0.0.1:1", "192.0.2.9, 192.0.2.8", "192.0.2.8/32"},
		{"[::1]:1", "2001:db8:1:ffff::1", "2001:db8:1::/48"},
		{"[::1]:1", "nonsense", "::1/128"},
	} {
		wantEqual(t, clientOf(&http.Request{RemoteAddr: c.remote, Header: http.Header{"X-Forwarded-For": {c.forwarded}}}).String(), c.want)
	}
}

// via upgrades as a reverse proxy on this machine does, for a client's address.
func (w *world) via(client string) (*socket, *http.Response) {
	dialer := websocket.Dialer{TLSClientConfig: clientTLS("", nodeKey(w.key.Public()), nil)}
	ws, response, err := dialer.DialContext(testkit.Context(w.t), w.url.Address(), http.Header{"X-Forwarded-For": {client}})
	if response == nil {
		w.t.Fatal(err)
	}
	testkit.Must(w.t, response.Body.Close())
	if err != nil {
		return nil, response
	}
	s := &socket{ws: ws, crew: new(crew), maxQueue: maxClientQueueBytes}
	w.t.Cleanup(s.close)
	return s, response
}

func TestOnlyFailuresCountAgainstAnAddress(t *testing.T) {
	w := newWorld(t, ServerOptions{}, func(s *Server) { s.door.failures = tiny[netip.Prefix]() })
	const nat = "192.0.2.1"
	source := sourceAt(netip.MustParseAddr(nat))
	enter := func(client string, credential func(*attestation.Key) attestation.Credential) error {
		key := attestation.NewKey()
		s, response := w.via(client) //nolint:bodyclose // via has closed it
		if s == nil {
			if wantEqual(t, response.StatusCode, http.StatusTooManyRequests); retryHint(response.Header) == 0 {
				t.Error("the refusal has no hint")
			}
			return ErrTooOften
		}
		_, _, err := w.prove(s, key, credential(key))
		return err
	}
	stolen := func(*attestation.Key) attestation.Credential { return w.passport(w.root.Node) }
	for range 3 {
		testkit.Must(t, enter(nat, w.passport))
		wantError(t, enter("", stolen), attestation.ErrStranger) // loopback itself is never paced
	}
	wantEqual(t, w.server.door.wait(source, time.Now()), 0)
	wantError(t, enter(nat, stolen), attestation.ErrStranger)
	wantError(t, enter(nat, stolen), ErrTooOften)
	testkit.Must(t, enter("192.0.2.2", w.passport))
}

// A foreigner is a visitor from beyond loopback.
type foreigner struct{ visitor }

func (f *foreigner) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, f.host)} }

func TestAnAddressThatOnlyKnocksGetsNoTLS(t *testing.T) {
	server := newWorld(t, ServerOptions{}, func(s *Server) { s.door.knocks = tiny[netip.Prefix]() }).server
	for _, c := range []struct {
		host    byte
		dropped bool
	}{{1, false}, {1, true}, {2, false}} {
		conn := &foreigner{visitor{host: c.host}}
		server.track(conn, http.StateNew)
		wantEqual(t, conn.closed, c.dropped)
		server.track(conn, http.StateClosed)
	}
}

func TestAKeyOrATicketThatKeepsConnectingIsToldToWait(t *testing.T) {
	w := newWorld(t, ServerOptions{}, func(s *Server) { s.roster.byKey, s.roster.byTicket = tiny[nodeKey](), tiny[attestation.Digest]() })
	ana, pass := w.member(), w.pass()
	w.peer(attestation.NewKey(), pass, PoolOptions{}).connect(w.url)
	for _, again := range []*peer{w.peer(ana.key, w.passport(ana.key), PoolOptions{}), w.peer(attestation.NewKey(), pass, PoolOptions{})} {
		_, hint, err := again.dial(testkit.Context(t), w.url)
		wantError(t, err, ErrTooOften)
		wantEqual(t, hint, refusal.MaxHint)
	}
	w.member().wantReach(ana)
}

// tiny returns buckets of one token, which does not come back during a test.
func tiny[K comparable]() *throttle.Buckets[K] { return throttle.New[K](1e-6, 1) }
