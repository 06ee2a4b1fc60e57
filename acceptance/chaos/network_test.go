//go:build hardening

package chaos_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"moot/acceptance/cluster"
	"moot/internal/home"
	"moot/internal/wake"
)

// A condition is what a wire does to the bytes on it.
type condition int

const (
	whole   condition = iota
	cut               // connections are closed, and new ones refused
	stalled           // connections stay open and carry nothing, until it heals
)

// A wire is the way from one node to one relay.
type wire struct{ node, relay string }

// A network is each node's HTTPS proxy, and so can part any node from any
// relay. Relays go by names that only it knows.
type network struct {
	t       *testing.T
	changes wake.Hub

	mu     sync.Mutex
	relays map[string]home.Home
	wires  map[wire]condition
}

const rewired wake.Topic = "wire"

func newNetwork(t *testing.T) *network {
	return &network{t: t, relays: map[string]home.Home{}, wires: map[wire]condition{}}
}

func (n *network) relaySpec(name string) cluster.Spec {
	return cluster.Spec{Name: name, Host: "127.0.0.1", PublicURL: "wss://" + name + ".test:443"}
}

func (n *network) plug(name string, h home.Home) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.relays[name] = h
}

// nodeSpec starts a proxy for a node that only dials out.
func (n *network) nodeSpec(name string) cluster.Spec {
	var tunnels sync.WaitGroup // Close does not wait for hijacked connections
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tunnels.Add(1)
		defer tunnels.Done()
		n.tunnel(w, wire{name, strings.TrimSuffix(r.Host, ".test:443")})
	}))
	n.t.Cleanup(func() {
		proxy.Close()
		tunnels.Wait()
	})
	return cluster.Spec{Name: name, Env: []string{"HTTPS_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}}
}

func (n *network) set(w wire, c condition) {
	n.mu.Lock()
	n.wires[w] = c
	n.mu.Unlock()
	n.changes.Announce(rewired)
}

// await waits until a wire is in a condition that is wanted, or ctx ends.
func (n *network) await(ctx context.Context, w wire, wanted func(condition) bool) error {
	return n.changes.Until(ctx, func() (bool, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		return wanted(n.wires[w]), nil
	}, rewired)
}

func (n *network) dial(w wire) (net.Conn, error) {
	n.mu.Lock()
	h, known := n.relays[w.relay]
	open := known && n.wires[w] != cut
	n.mu.Unlock()
	if !open {
		return nil, net.ErrClosed
	}
	port, err := os.ReadFile(h.Path("relay-port"))
	if err != nil {
		return nil, err
	}
	return net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
}

func (n *network) tunnel(response http.ResponseWriter, w wire) {
	relay, err := n.dial(w)
	if err != nil {
		response.WriteHeader(http.StatusBadGateway)
		return
	}
	defer relay.Close()
	node, _, err := http.NewResponseController(response).Hijack()
	if err != nil {
		return
	}
	defer node.Close()
	_, _ = io.WriteString(node, "HTTP/1.1 200 OK\r\n\r\n") // the copies meet any failure

	ctx, hangUp := context.WithCancel(n.t.Context())
	var copies sync.WaitGroup
	for _, ends := range [][2]net.Conn{{node, relay}, {relay, node}} {
		copies.Go(func() {
			defer hangUp()
			n.carry(ctx, w, ends[0], ends[1])
		})
	}
	_ = n.await(ctx, w, func(c condition) bool { return c == cut })
	hangUp()
	node.Close()
	relay.Close()
	copies.Wait()
}

// carry holds back the end of a connection on a stalled wire, as it does its bytes.
func (n *network) carry(ctx context.Context, w wire, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		size, err := from.Read(buffer)
		if n.await(ctx, w, func(c condition) bool { return c == whole }) != nil || err != nil {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}
