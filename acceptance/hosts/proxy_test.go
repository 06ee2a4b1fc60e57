//go:build hosts && linux

package hosts

import (
	"crypto/tls"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"moot/acceptance/testkit"
)

// get requests a URL with an IP address from the host, and takes any certificate.
func (h *host) get(url string) (status int, state *tls.ConnectionState) {
	transport := &http.Transport{Dial: h.dial, TLSClientConfig: &tls.Config{ServerName: "relay.example.org", InsecureSkipVerify: true}} //nolint:staticcheck // the client's timeout bounds it
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport, Timeout: testkit.Patience}).Get(url)
	testkit.Must(h.t, err)
	defer response.Body.Close()
	return response.StatusCode, response.TLS
}

func TestAnIdleConnectionOutlastsNginxsTimeout(t *testing.T) {
	n, p := newNetwork(t), newPKI(t)
	server, root, bo := n.server("server", mootAddress), n.laptop("root").trust(p).up("--no-listen"), n.laptop("bo").up("--no-listen")
	const shipped, short = "proxy_read_timeout 60s", "proxy_read_timeout 20s"
	server.serve("127.0.0.1:4434", &p, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	server.nginx(site(t, p, shipped, short), site(t, p, shipped, short, "listen 443", "listen 8443", ":4433", ":4434"))
	root.moot("relay", "add", server.relay(root, "--listen", "127.0.0.1:4433", "--public-url", "wss://moot.example.org/moot"))

	// The root has no peers yet, so it sends nothing but pings. A request to a
	// mute server, begun later and under the same timeout, is cut off.
	if status, _ := root.get("https://" + mootAddress + ":8443/moot"); status != http.StatusGatewayTimeout {
		t.Fatalf("the mute server's status is %d", status)
	}
	if relay, lost := root.status().Relays[0], root.warnings(); !relay.Connected || len(lost) > 0 {
		t.Fatalf("the idle connection did not last: %+v, %+v", relay, lost)
	}

	ticket := root.ticket()
	bo.wantRefusal([]string{"join", ticket}, "moot.example.org", "unknown authority", "SSL_CERT_FILE")
	bo.moot("down")
	bo.trust(p).up().moot("join", ticket)
	bo.offer("echo The first.")
	root.ask(question, []*host{bo})()
}

func TestARelayWithACertificate(t *testing.T) {
	n, p := newNetwork(t), newPKI(t)
	server, root, bo := n.server("server", relayAddress), n.laptop("root").trust(p).up(), n.laptop("bo").trust(p).up()
	root.moot("relay", "add", server.relay(root, "--listen", "0.0.0.0:443", "--public-url", "https://relay.example.org", "--tls-cert", p.cert, "--tls-key", p.key))
	if _, state := bo.get("https://" + relayAddress); state.PeerCertificates[0].Issuer.CommonName != "test CA" {
		t.Fatalf("the relay's certificate is from %s", state.PeerCertificates[0].Issuer)
	}
	root.admit(bo)
	bo.offer("echo The first.")
	root.ask(question, []*host{bo})()
	wantQuiet(root, bo)
}

// hidden is a name that only the tunnel can resolve.
const hidden = "relay.test:4433"

// A tunnel is a CONNECT proxy that wants a password, and leads only to the hidden relay.
type tunnel struct {
	on     *host
	strays atomic.Int64 // requests for anything else
}

func basic(password string) string {
	return base64.StdEncoding.EncodeToString([]byte("team:" + password))
}

const rightPassword, wrongPassword = "right-open-sesame-4711", "wrong-open-sesame-4711"

func (p *tunnel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || r.Host != hidden {
		p.strays.Add(1)
		w.WriteHeader(http.StatusForbidden)
		return
	}
	if r.Header.Get("Proxy-Authorization") != "Basic "+basic(rightPassword) {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	relay, err := p.on.dial("tcp", "127.0.0.1:4433")
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer relay.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(relay, client); _ = relay.Close() })
	_, _ = io.Copy(client, relay)
	_ = client.Close()
	copying.Wait()
}

func TestARelayBehindACONNECTProxy(t *testing.T) {
	n := newNetwork(t)
	gate, open, root, bo := n.server("gate", proxyAddress), n.server("open", relayAddress), n.laptop("root"), n.laptop("bo")
	proxy := &tunnel{on: gate}
	gate.serve(":3128", nil, proxy)
	start := func(h *host, password string) {
		h.moot("down")
		h.env = []string{"HTTPS_PROXY=http://team:" + password + "@proxy.example.org:3128", "NO_PROXY=relay.example.org"}
		h.up("--no-listen")
	}
	start(root, rightPassword)
	root.moot("relay", "add", gate.relay(root, "--listen", "127.0.0.1:4433", "--public-url", "wss://"+hidden))

	join := []string{"join", root.ticket()}
	bo.up("--no-listen").wantRefusal(join, "relay.test", "HTTPS_PROXY")
	start(bo, wrongPassword)
	shown := bo.wantRefusal(join, "407")
	start(bo, rightPassword)
	bo.moot(join...)
	bo.offer("echo The first.")
	root.ask(question, []*host{bo})()

	root.moot("relay", "add", open.relay(root, "--listen", "0.0.0.0:4433", "--public-url", "wss://relay.example.org:4433"))
	bo.awaitRelay("wss://relay.example.org")
	if strays := proxy.strays.Load(); strays > 0 {
		t.Errorf("despite NO_PROXY, the proxy got %d requests for other names", strays)
	}

	for password, cause := range map[string]string{"%unparsable-open-sesame-4711": "proxy setting", wrongPassword: "407"} {
		start(bo, password)
		eventually(t, "the hidden relay to fail", func() bool { return bo.status().Relays[0].Error != nil })
		status := bo.moot("status")
		if !strings.Contains(status.Stderr, hidden) || !strings.Contains(status.Stderr, cause) || strings.Contains(status.Stderr, "relay.example.org") {
			t.Errorf("status does not name the one relay that failed, and why: %s", status.Stderr)
		}
		shown += status.Stdout + status.Stderr + bo.moot("status", "--json").Stdout
	}
	if shown += root.log() + bo.log(); holds([]byte(shown), "open-sesame-4711") {
		t.Errorf("a password shows in:\n%s", shown)
	}
}
