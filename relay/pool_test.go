package relay

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
)

func (w *world) hostPort() string { return strings.TrimPrefix(w.url.Address(), "wss://") }

// serveTLS starts a server with a certificate for 127.0.0.1 and example.com,
// and returns the roots that trust it.
func serveTLS(t testing.TB, handler http.Handler) (*httptest.Server, *x509.CertPool) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return server, roots
}

// A tunnel is a CONNECT proxy that leads every name to one address of the test's.
type tunnel struct {
	to      string
	discard atomic.Bool // swallow what the relay sends
}

func (p *tunnel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("ana:right-password")) {
		_, _ = io.WriteString(client, "HTTP/1.1 407\r\n\r\n")
		return
	}
	relay, err := net.Dial("tcp", p.to)
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(relay, client); _ = relay.Close() })
	_, _ = io.Copy(lossy{client, &p.discard}, relay)
	_ = client.Close()
	copying.Wait()
}

type lossy struct {
	w       io.Writer
	discard *atomic.Bool
}

func (l lossy) Write(b []byte) (int, error) {
	if l.discard.Load() {
		return len(b), nil
	}
	return l.w.Write(b)
}

func via(proxy *httptest.Server, password string) func(*http.Request) (*url.URL, error) {
	return func(*http.Request) (*url.URL, error) {
		return url.Parse(strings.Replace(proxy.URL, "://", "://ana:"+password+"@", 1))
	}
}

func TestRelayMustProveItsKey(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	front, roots := serveTLS(t, &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: w.hostPort()}) },
		Transport: &http.Transport{TLSClientConfig: clientTLS("", nodeKey(w.key.Public()), nil)},
	})
	w.newPeer(PoolOptions{RootCAs: roots}).connect(w.at(front.URL + "/moot")).wantReach(w.member())
	wantError(t, w.newPeer(PoolOptions{RootCAs: x509.NewCertPool()}).failure(w.at(front.URL)), ErrWrongKey)

	for _, address := range []string{w.hostPort(), front.URL} {
		impostor, err := MakeURL(address, attestation.NewKey().Node())
		testkit.Must(t, err)
		ana := w.newPeer(PoolOptions{RootCAs: roots})
		wantError(t, ana.failure(impostor), ErrWrongKey)
		wantEqual(t, testkit.Counted(ana.Refusals(), ErrWrongKey) > 0, true)
	}
}

func TestProxyAndOperatorsCertificate(t *testing.T) {
	tunnel := &tunnel{}
	secure, roots := serveTLS(t, tunnel)
	w := newWorld(t, ServerOptions{Certificate: &secure.TLS.Certificates[0]})
	tunnel.to = w.hostPort()
	plain := httptest.NewServer(tunnel)
	t.Cleanup(plain.Close)
	pinned := w.member()
	for _, proxy := range []*httptest.Server{plain, secure} {
		w.newPeer(PoolOptions{Proxy: via(proxy, "right-password"), RootCAs: roots}).connect(w.at("example.com")).wantReach(pinned)
	}
	// Without its root the certificate fails, which shows that it was the one offered.
	untrusting := w.newPeer(PoolOptions{Proxy: via(plain, "right-password"), RootCAs: x509.NewCertPool()})
	wantError(t, untrusting.failure(w.at("example.com")), ErrWrongKey)

	for password, want := range map[string]string{"wrong-password": "407", "%unparsable-password": "proxy setting"} {
		var log bytes.Buffer
		ana := w.newPeer(PoolOptions{Proxy: via(plain, password), Log: slog.New(slog.NewTextHandler(&log, nil))})
		err := ana.failure(w.at("relay.test"))
		wantText(t, err.Error(), want)
		ana.until(func() bool { return testkit.Counted(ana.Refusals(), ErrUnreachable) >= 3 })
		ana.Close()
		wantEqual(t, strings.Count(log.String(), "level=WARN"), 1)
		wantEqual(t, strings.Contains(log.String()+err.Error(), "-password"), false)
	}
}

func TestDialTimesOutOnAMuteRelay(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	err := w.newPeer(PoolOptions{DialTimeout: 50 * time.Millisecond}).failure(w.at(listen(t).Addr().String()))
	wantError(t, err, ErrUnreachable)
	wantText(t, err.Error(), "did not answer")
}

func TestPingsFindADeadConnection(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	tunnel := &tunnel{to: w.hostPort()}
	proxy := httptest.NewServer(tunnel)
	t.Cleanup(proxy.Close)
	ana := w.newPeer(PoolOptions{Proxy: via(proxy, "right-password"), PingInterval: 50 * time.Millisecond}).connect(w.url)
	c := ana.conn()
	tunnel.discard.Store(true)
	wantEnd(t, c, ErrDisconnected)
	tunnel.discard.Store(false)
	wantText(t, c.Err().Error(), "ping")
}

func TestRetryAfterIsObeyed(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	dials := make(chan time.Time, 64)
	busy, roots := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		dials <- time.Now()
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	ana := w.newPeer(PoolOptions{RootCAs: roots})
	wantText(t, ana.failure(w.at(busy.URL)).Error(), "429")
	ana.Retry()
	// A lower bound, which no load on the machine can break.
	if first := receive(t, dials); receive(t, dials).Sub(first) < time.Second {
		t.Fatal("the pool redialled before it was allowed to")
	}
}

func TestBackoffResetsOnlyAfterAStableConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		var delays []time.Duration
		var last time.Time
		redial(ctx, nil, func(context.Context) (_, _ time.Duration) {
			if !last.IsZero() {
				delays = append(delays, time.Since(last))
			}
			if last = time.Now(); len(delays) < 100 {
				return stableTime - 1, 0
			} else if len(delays) > 100 {
				stop()
			}
			return stableTime, 0
		})
		seen := map[time.Duration]bool{}
		for i, delay := range delays[:100] {
			if ceiling := min(firstDelay<<min(i, 20), MaxRedialDelay); delay < ceiling/2 || delay > ceiling {
				t.Fatalf("delay %d is %s, not in the upper half of %s", i, delay, ceiling)
			}
			seen[delay] = true
		}
		wantEqual(t, len(seen) > 50, true)
		wantEqual(t, delays[100] <= firstDelay, true)
	})
}

func TestSetKeepsWhatStays(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	closed := listen(t)
	dead := w.at(closed.Addr().String())
	ana := w.newPeer(PoolOptions{})
	testkit.Must(t, closed.Close())

	// Two addresses of one relay share a connection instead of replacing each other's.
	c := ana.connect(dead, w.url, w.url).conn()
	wantEqual(t, c.URL(), w.url)
	wantEqual(t, len(ana.Conns()), 1)
	wantEqual(t, len(ana.Status()), 2)
	ana.Set([]URL{w.url})
	ana.settle()
	wantEqual(t, ana.conn(), c)
	wantEqual(t, ana.Status()[0], Status{URL: w.url, Connected: true})

	ana.Set(nil)
	wantEnd(t, c, ErrDisconnected)
	wantEqual(t, ana.Conn(w.url), nil)
	wantError(t, ana.failure("nonsense"), ErrBadURL)
}

func TestAHostReachesItsOwnRelayLocally(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	proxy := httptest.NewServer(&tunnel{})
	t.Cleanup(proxy.Close)
	host := w.peer(w.key, w.passport(w.key), PoolOptions{Hosted: w.hostPort(), Proxy: via(proxy, "wrong-password")})
	host.connect(w.at("relay.test")).wantReach(w.member())
}

func TestAMalformedProxySettingIsNotBypassed(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	t.Setenv("NO_PROXY", "exempt.test")
	t.Setenv("HTTPS_PROXY", "http://ana:100%-password@proxy.test:3128")
	ana := w.newPeer(PoolOptions{})
	_, err := ana.Proxy(w.at("relay.test"))
	wantError(t, err, ErrUnreachable)
	wantEqual(t, strings.Contains(err.Error(), "-password"), false)
	_, err = ana.Proxy(w.at("exempt.test"))
	testkit.Must(t, err)
}
