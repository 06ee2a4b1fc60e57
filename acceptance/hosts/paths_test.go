//go:build hosts && linux

package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/link"
)

const question = "Which design holds up?"

func TestOutboundTCPIsEnough(t *testing.T) {
	n := newNetwork(t)
	server := n.server("server", relayAddress)
	root, bo, cy := n.laptop("root").blockUDP().up("--no-listen"), n.laptop("bo").blockUDP().up("--no-listen"), n.laptop("cy").blockUDP().up()
	root.moot("relay", "add", server.relay(root, "--listen", "0.0.0.0:4433", "--public-url", "wss://relay.example.org:4433"))
	root.admit(bo, cy)
	root.offer("echo The first.")
	cy.offer("echo The second.")
	bo.ask(question, []*host{root, cy})()
	bo.awaitPath(root, link.PathRelay)
	wantQuiet(root, bo, cy)
}

func TestProbingBacksOffWhileUDPIsBlocked(t *testing.T) {
	n := newNetwork(t)
	hub, ana := n.server("hub", mootAddress).up("--listen", "0.0.0.0:4433"), n.laptop("ana").blockUDP().up()
	began := time.Now()
	hub.admit(ana)
	hub.offer("echo The first.")
	ana.ask(question, []*host{hub})()
	// Doubling from 200 ms, seven probes take 12.6 s; at a steady pace, 1.2 s.
	// This is a lower bound, which no load on the machine can break.
	eventually(t, "seven probes", func() bool { return ana.probes() >= 7 })
	if took := time.Since(began); took < 6*time.Second {
		t.Errorf("%d probes within %s", ana.probes(), took)
	}
	ana.awaitPath(hub, link.PathRelay)
	wantQuiet(hub, ana)
}

func TestARoundOutlivesItsDirectPath(t *testing.T) {
	n := newNetwork(t)
	hub, ana, bo := n.server("hub", mootAddress).up("--listen", "0.0.0.0:4433"), n.laptop("ana").up(), n.laptop("bo").up("--no-listen")
	if url := string(hub.status().Relays[0].URL); !strings.HasPrefix(url, "wss://"+mootAddress+":4433#") {
		t.Fatalf("without --public-url the server advertises %s", url)
	}
	hub.admit(ana, bo)
	ana.awaitPath(hub, link.PathDirect)
	hub.awaitPath(ana, link.PathDirect)
	bo.awaitPath(hub, link.PathDirect)

	// The server's agent holds its first turn until the gate, a named pipe, is opened.
	hub.sh("mkfifo gate")
	hub.offer(fmt.Sprintf("cd '%s'; if mkdir called; then cat gate; fi; echo The first.", hub.dir))
	bo.offer("echo The second.")
	finish := ana.ask(question, []*host{hub, bo})
	testkit.Eventually(t, "the first turn to begin", func() bool {
		_, err := os.Stat(filepath.Join(hub.dir, "called"))
		return err == nil
	})
	ana.blockUDP()
	hub.sh(": >gate")
	finish()
	ana.awaitPath(hub, link.PathRelay)

	ana.unblock()
	ana.awaitPath(hub, link.PathDirect)
	wantQuiet(hub, ana, bo)
}

// A cloud machine, or one at home: its public address is on none of its interfaces.
func TestAServerBehindAForwardedPort(t *testing.T) {
	n := newNetwork(t)
	hub, ana := n.behindNAT("hub", mootAddress), n.laptop("ana").up()
	hub.forward(4433)
	hub.up("--listen", "0.0.0.0:4433")
	ana.wantRefusal([]string{"join", hub.ticket()}, lanAddress, "--public-url")

	hub.moot("down")
	hub.up("--listen", "0.0.0.0:4433", "--public-url", "wss://moot.example.org:4433").admit(ana)
	ana.awaitPath(hub, link.PathDirect)
	hub.offer("echo The first.")
	ana.ask(question, []*host{hub})()
	wantQuiet(hub, ana)
}
