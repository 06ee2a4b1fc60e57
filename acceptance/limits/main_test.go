//go:build hardening && linux

// Package limits_test gives the built binary far more than it takes, at every
// door, with each of its processes under a memory cap.
package limits_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/link"
	"moot/link/carrier"
	"moot/link/mesh"
	"moot/relay"
)

const capMiB = 512

// capped runs a command under RLIMIT_DATA, which counts every private writable
// mapping and so Go's heap and stacks. RLIMIT_AS would count the address space
// that Go only reserves, and a cgroup takes privileges.
var capped = []string{"sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, capMiB<<10), "sh"}

// hogVariable makes the test binary take so many MiB, and exit.
const hogVariable = "MOOT_TEST_HOG_MIB"

func TestMain(m *testing.M) {
	var mib int
	if _, err := fmt.Sscan(os.Getenv(hogVariable), &mib); err != nil {
		clustertest.Main(m)
		return
	}
	held := make([][]byte, mib)
	for i := range held {
		held[i] = make([]byte, 1<<20)
	}
	runtime.KeepAlive(held)
}

func TestTheCapBites(t *testing.T) {
	for mib, dies := range map[int]bool{capMiB / 2: false, capMiB + 16: true} {
		cmd := exec.CommandContext(testkit.Context(t), capped[0], append(capped[1:], os.Args[0])...)
		cmd.Env = append(cmd.Environ(), fmt.Sprintf("%s=%d", hogVariable, mib))
		output, err := cmd.CombinedOutput()
		if died := err != nil && strings.Contains(string(output), "memory"); died != dies || !dies && err != nil {
			t.Errorf("taking %d MiB ended with %v: %.200s", mib, err, output)
		}
	}
}

// A world is a root node and a relay process, both capped.
type world struct {
	*cluster.Cluster
	root     *cluster.Node
	relay    *cluster.Relay
	identity attestation.Identity // the root's
}

func newWorld(t *testing.T) world {
	w := world{Cluster: clustertest.New(t)}
	w.root = w.node(t, "root")
	var err error
	w.relay, err = w.StartRelay(testkit.Context(t), w.root, cluster.Spec{Name: "relay", Host: "127.0.0.1", Prefix: capped})
	testkit.Must(t, err)
	w.identity, err = w.root.Home.Identity()
	testkit.Must(t, err)
	t.Cleanup(func() {
		for _, p := range w.Processes() {
			t.Logf("%s peaked at %d MiB", p.Name, peakMiB(t, p))
		}
	})
	return w
}

func (w world) node(t *testing.T, name string) *cluster.Node {
	nodes, err := w.StartNodes(testkit.Context(t), cluster.Spec{Name: name, Host: "127.0.0.1", Prefix: capped})
	testkit.Must(t, err)
	return nodes[0]
}

func on(n *cluster.Node) clustertest.CLI { return clustertest.CLI{Home: n.Home, Prefix: capped} }

// peakMiB fails if the process has died, or has been larger than the cap, which
// does not count mapped files.
func peakMiB(t *testing.T, p *cluster.Process) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())) // unreadable is dead
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, err := fmt.Sscan(peak, &kib); err != nil || kib > capMiB<<10 {
		t.Errorf("%s has died, or has held %d KiB", p.Name, kib)
	}
	return kib >> 10
}

// A member speaks to the relay and the root below the checks that moot's own
// client makes before it sends.
type member struct {
	key        *attestation.Key
	credential attestation.Credential
	conn       *relay.Conn
	carrier    *carrier.HTTP3
	root       attestation.NodeID
}

func (w world) passport(t *testing.T, key *attestation.Key, name string) attestation.Credential {
	now := attestation.SystemClock()
	passport, err := attestation.Sign(w.identity.Owner, attestation.Passport{
		Schema: "capability-passport.v1", ID: attestation.PassportID("passport:capability:federation-member:" + name),
		Node: key.Node(), Capability: attestation.CapabilityMember, Scope: attestation.Scope{Name: name, Owner: key.Participant(), Serial: 1},
		Issued: now, Expires: new(now.Add(time.Hour)), Issuer: w.identity.Owner.Participant(), IssuerNode: w.identity.Node.Node(),
	})
	testkit.Must(t, err)
	return attestation.Credential{Passport: passport}
}

func (w world) member(t *testing.T, name string) member {
	m, hub, log := member{key: attestation.NewKey(), root: w.identity.Node.Node()}, new(wake.Hub), slog.New(slog.DiscardHandler)
	m.credential = w.passport(t, m.key, name)
	pool := relay.NewPool(relay.PoolOptions{Key: m.key, Hub: hub, Credential: func() attestation.Credential { return m.credential }})
	ignore := func(attestation.NodeID) {}
	var err error
	m.carrier, err = carrier.New(m.key, mesh.New(mesh.Options{Self: m.key.Node(), Relays: pool, Log: log, Changed: ignore, Present: ignore}), log)
	testkit.Must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { _ = m.carrier.Serve(t.Context(), nil) }) // the root never calls
	t.Cleanup(func() { serving.Wait(); pool.Close() })
	pool.Set([]relay.URL{relay.URL(w.relay.URL)})
	testkit.Must(t, hub.Until(testkit.Context(t), func() (bool, error) { return len(pool.Conns()) > 0, nil }, relay.Topic))
	m.conn = pool.Conns()[0]
	testkit.Eventually(t, "the root to be on the relay", func() bool { return m.post(t.Context(), "link/ping", false, "{}") == nil })
	return m
}

// post makes one request of the root, and returns its refusal.
func (m member) post(ctx context.Context, route string, durable bool, body string) error {
	shown, err := json.Marshal(m.credential)
	if err != nil {
		return err
	}
	reply, err := m.carrier.Exchange(ctx, m.root, carrier.Head{
		Stamp: carrier.Stamp{Protocol: link.Protocol, Time: time.Now()},
		Route: route, Durable: durable, Credential: shown, CredentialDigest: attestation.DigestOf(shown),
	}, []byte(body))
	if err != nil {
		return err
	}
	return refusalIn(reply.Body)
}

func refusalIn(body []byte) error {
	var refused refusal.Body
	if err := json.Unmarshal(body, &refused); err != nil {
		return fmt.Errorf("%w in %.300q", err, body)
	}
	if refused.Error == nil {
		return nil
	}
	return refused.Error
}

// dense returns JSON of nearly size bytes that is as costly to decode as any.
func dense(size int) string { return "[" + strings.Repeat("{},", size/3-2) + "{}]" }
