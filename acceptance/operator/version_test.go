package operator_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gorilla/websocket"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/link/carrier"
	"moot/link/mesh"
	"moot/node/api"
	"moot/node/federation"
	"moot/relay"
)

// A laterLink makes a node seem one version of the protocol ahead to its callers.
type laterLink struct{ link.Carrier }

func (l *laterLink) Serve(ctx context.Context, handle carrier.Handler) error {
	return l.Carrier.Serve(ctx, func(ctx context.Context, from attestation.NodeID, head carrier.Head, admit func() io.Reader) carrier.Reply {
		head.Protocol--
		reply := handle(ctx, from, head, admit)
		reply.Protocol++
		return reply
	})
}

// upgrade ends a node's process, and runs its home behind a laterLink.
func upgrade(t *testing.T, n *cluster.Node) {
	testkit.Must(t, n.Terminate(testkit.Context(t)))
	identity, err := n.Home.Identity()
	testkit.Must(t, err)
	db, err := store.Open(n.Home.Path("store"))
	testkit.Must(t, err)
	later, log := new(laterLink), slog.New(slog.DiscardHandler)
	f, err := federation.New(federation.Options{
		DB: db, Identity: identity, Name: n.Name, Version: "v9", Network: federation.Network{Carrier: func() link.Carrier { return later }},
	})
	testkit.Must(t, err)
	ignore := func(attestation.NodeID) {}
	later.Carrier, err = carrier.New(identity.Node, mesh.New(mesh.Options{Self: n.Status.Node, Relays: f.Relays, Log: log, Changed: ignore, Present: ignore}), log)
	testkit.Must(t, err)
	var running sync.WaitGroup
	running.Go(func() { _ = f.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		testkit.Must(t, db.Close())
	})
}

func TestAPeerOfAnotherVersion(t *testing.T) {
	t.Parallel()
	nodes, err := clustertest.New(t).StartNodes(testkit.Context(t), cluster.Spec{Name: "ana", Host: "127.0.0.1"}, cluster.Spec{Name: "bo"})
	testkit.Must(t, err)
	testkit.Must(t, nodes[0].Admit(testkit.Context(t), nodes[1]))
	upgrade(t, nodes[1])
	cli := clustertest.CLI{Home: nodes[0].Home}
	testkit.Eventually(t, "a refusal of the version", func() bool { return strings.Contains(cli.Run(t, "ping", "bo").Stderr, "protocol-version") })
	for _, command := range [][]string{{"ping", "bo"}, {"status"}, {"doctor"}} {
		result := cli.Run(t, command...)
		wantAll(t, words(result), "moot v9", "so this node must be upgraded", "upgrade moot on this node")
	}
}

func words(r clustertest.Result) string { return strings.Join(strings.Fields(r.Stdout+r.Stderr), " ") }

// front is a reverse proxy for the relay at *target. It adds ahead to the version in a node's hello.
func front(t *testing.T, target *atomic.Pointer[string], ahead *atomic.Int32) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dialer := websocket.Dialer{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
		up, response, err := dialer.Dial(*target.Load(), nil)
		if err != nil {
			return
		}
		defer response.Body.Close()
		down, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			_ = up.Close()
			return
		}
		pipe := func(to, from *websocket.Conn, add int32) {
			defer to.Close()
			for kind, message, err := from.ReadMessage(); err == nil; kind, message, err = from.ReadMessage() {
				if add != 0 {
					binary.BigEndian.PutUint16(message[4:], uint16(relay.Version+add))
				}
				add, _ = 0, to.WriteMessage(kind, message)
			}
		}
		var back sync.WaitGroup
		back.Go(func() { pipe(down, up, 0) })
		pipe(up, down, ahead.Load())
		back.Wait()
	}))
	t.Cleanup(server.Close)
	return server
}

func TestARelayOfAnotherVersion(t *testing.T) {
	t.Parallel()
	var (
		target atomic.Pointer[string]
		ahead  atomic.Int32
	)
	proxy, roots := front(t, &target, &ahead), filepath.Join(t.TempDir(), "roots.pem")
	testkit.Must(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600))
	ctx, c := testkit.Context(t), clustertest.New(t)
	nodes, err := c.StartNodes(ctx, cluster.Spec{Name: "ana", Env: []string{"SSL_CERT_FILE=" + roots}})
	testkit.Must(t, err)
	ana, cli := nodes[0], clustertest.CLI{Home: nodes[0].Home}
	r, err := c.StartRelay(ctx, ana, cluster.Spec{Name: "relay", Host: "127.0.0.1"})
	testkit.Must(t, err)
	target.Store(new(relay.URL(r.URL).Address()))
	url, err := relay.MakeURL(proxy.Listener.Addr().String(), relay.URL(r.URL).Node())
	testkit.Must(t, err)
	clustertest.Call(t, ana, api.AddRelay, api.RelayURL{URL: string(url)})

	for difference, older := range map[int32]string{1: "the relay", -1: "the node"} {
		ahead.Store(difference)
		testkit.Must(t, ana.Restart(ctx))
		testkit.Eventually(t, "a mismatch", func() bool { return strings.Contains(cli.Must(t, "status").Stdout, "mismatched") })
		for _, command := range [][]string{{"status"}, {"doctor"}, {"relay", "add", string(url)}} {
			wantAll(t, words(cli.Run(t, command...)), "so "+older+" must be upgraded", "upgrade moot on "+older)
		}
	}
}
