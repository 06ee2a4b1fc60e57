//go:build hosts && linux

package hosts

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"moot/acceptance/testkit"
)

// A pki is a test CA's certificate and one that it issued for the servers' names, as PEM files.
type pki struct{ ca, cert, key string }

func newPKI(t *testing.T) pki {
	dir := t.TempDir()
	save := func(name, kind string, der []byte, err error) string {
		testkit.Must(t, err)
		path := filepath.Join(dir, name)
		testkit.Must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{DNSNames: []string{"moot.example.org", "relay.example.org"}, NotBefore: from, NotAfter: until}
	var p pki
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	p.ca = save("ca.pem", "CERTIFICATE", der, err)
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	p.cert = save("cert.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	p.key = save("key.pem", "PRIVATE KEY", der, err)
	return p
}

func (h *host) trust(p pki) *host {
	h.env = append(h.env, "SSL_CERT_FILE="+p.ca)
	return h
}

// serve runs an HTTP server of the test's on the host, over TLS if it has certificates.
func (h *host) serve(address string, certificates *pki, handler http.Handler) {
	var listener net.Listener
	var err error
	h.inside(func() { listener, err = net.Listen("tcp", address) })
	testkit.Must(h.t, err)
	if certificates != nil {
		pair, err := tls.LoadX509KeyPair(certificates.cert, certificates.key)
		testkit.Must(h.t, err)
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}})
	}
	server := &http.Server{Handler: handler}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	h.t.Cleanup(func() { _ = server.Close(); serving.Wait() })
}

// site returns configs/nginx.conf with the test's certificate, and with further
// edits as pairs of old and new text.
func site(t *testing.T, p pki, edits ...string) string {
	shipped, err := os.ReadFile(filepath.Join(testkit.Root(), "configs", "nginx.conf"))
	testkit.Must(t, err)
	const live = "/etc/letsencrypt/live/moot.example.org/"
	edits = append(edits, live+"fullchain.pem", p.cert, live+"privkey.pem", p.key)
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(string(shipped), edits[i]) {
			t.Fatalf("configs/nginx.conf no longer has %q", edits[i])
		}
	}
	return strings.NewReplacer(edits...).Replace(string(shipped))
}

// nginx serves the sites, touching no file outside the host's directory.
func (h *host) nginx(sites ...string) {
	config := "daemon off; master_process off; pid nginx.pid; events {}\nhttp {\naccess_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += fmt.Sprintf("%s_temp_path temp;\n", kind)
	}
	h.daemon(testkit.Program(h.t, "nginx"), "-e", "stderr", "-p", h.dir, "-c", h.write("nginx.conf", config+strings.Join(sites, "")+"}\n"))
	testkit.Eventually(h.t, "nginx to listen", func() bool {
		conn, err := h.dial("tcp", "127.0.0.1:443")
		return err == nil && conn.Close() == nil
	})
}
