package link_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/link"
)

func (n *node) chat(to *node) func() {
	return func() {
		for range 10 {
			testkit.Must(n.world, n.call(to))
		}
	}
}

func TestConnectionOutlivesItsRelay(t *testing.T) {
	for name, fail := range map[string]func(*testRelay){
		"killed": (*testRelay).kill,
		"silent": func(r *testRelay) { r.mute.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, 3)
			ana, bob := w.node().start(), w.node().start()
			result := ana.poll(bob)
			for range 2 {
				failed := w.busiest(ana.chat(bob))
				fail(failed)
				testkit.Must(t, ana.call(bob))
				testkit.Must(t, bob.call(ana))
			}
			bob.answer(result)
		})
	}
}

func TestOnlyOneRelayInCommon(t *testing.T) {
	w := newWorld(t, 3)
	ana, bob := w.node(), w.node()
	ana.relays, bob.relays = w.relays[:2], w.relays[1:]
	testkit.Must(t, ana.start().call(bob.start()))
	testkit.Must(t, bob.call(ana))
}

func TestPingReportsASettledPath(t *testing.T) {
	listens := func(n *node) { n.opts.UDP = n.world.socket() }
	dials := func(n *node) { n.opts.DialUDP = true }
	neither := func(*node) {}
	blocked := func(n *node) {
		socket := n.world.socket()
		socket.shut.Store(true)
		n.opts.UDP = socket
	}
	for name, c := range map[string]struct {
		ana, bob func(*node)
		want     link.Path
	}{
		"both listen":       {listens, listens, link.PathDirect},
		"the callee alone":  {dials, listens, link.PathDirect},
		"the caller alone":  {listens, dials, link.PathDirect},
		"nobody listens":    {dials, dials, link.PathRelay},
		"one has no UDP":    {listens, neither, link.PathRelay},
		"UDP is firewalled": {listens, blocked, link.PathRelay},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, 1)
			ana, bob := w.node(), w.node()
			c.ana(ana)
			c.bob(bob)
			pong, err := ana.start().Ping(w.ctx, bob.start().id)
			testkit.Must(t, err)
			if pong.Path != c.want && c.want == link.PathDirect {
				// A loaded machine can make the probes late.
				ana.awaitPath(bob, c.want)
				pong, err = ana.Ping(w.ctx, bob.id)
				testkit.Must(t, err)
			}
			if pong.Path != c.want || pong.Version != "1.2.3 (test)" || pong.RTT <= 0 || pong.Time.IsZero() {
				t.Errorf("got %+v", pong)
			}
			bob.awaitPath(ana, c.want)
		})
	}
}

// That a peer admits us does not make it a member: a revoked node can still answer.
func TestOnlyAMemberIsOfferedOurAddresses(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	ana, bob := w.node(), w.node()
	var member atomic.Bool
	ana.opts.UDP, bob.opts.UDP = w.socket(), w.socket()
	ana.opts.Member = func(attestation.NodeID) bool { return member.Load() }
	var cards atomic.Int64
	admit := bob.opts.Admit
	bob.opts.Admit = func(peer attestation.NodeID, shown attestation.Credential, route string) error {
		if route == "link/paths" {
			cards.Add(1)
		}
		return admit(peer, shown, route)
	}
	pong, err := ana.start().Ping(w.ctx, bob.start().id)
	if testkit.Must(t, err); pong.Path != link.PathRelay || cards.Load() > 0 {
		t.Fatalf("the path is %s, after %d cards", pong.Path, cards.Load())
	}
	member.Store(true)
	testkit.Must(t, ana.call(bob))
	ana.awaitPath(bob, link.PathDirect)
}

func directPair(w *world) (ana, bob *node, socket *firewalled) {
	ana, bob, socket = w.node(), w.node(), w.socket()
	ana.opts.DialUDP, bob.opts.UDP = true, socket
	testkit.Must(w, ana.start().call(bob.start()))
	ana.awaitPath(bob, link.PathDirect)
	bob.awaitPath(ana, link.PathDirect)
	return ana, bob, socket
}

func TestConnectionMovesToUDPAndBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	ana, bob, socket := directPair(w)
	result := ana.poll(bob)

	socket.shut.Store(true)
	testkit.Must(t, ana.call(bob))
	ana.awaitPath(bob, link.PathRelay)

	socket.shut.Store(false)
	ana.awaitPath(bob, link.PathDirect)
	bob.awaitPath(ana, link.PathDirect)

	w.relays[0].kill()
	ana.chat(bob)()
	bob.chat(ana)()
	bob.answer(result)
}

// A laptop that moves loses both at once, and must not wait for the pool's slow ping.
func TestASilentDirectPathHasTheRelayChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	ana, bob, socket := directPair(w)
	via := ana.opts.Relays.Conns()[0]
	ana.poll(bob)
	w.relays[0].mute.Store(true)
	socket.shut.Store(true)
	if receive(w, via.Done()); !strings.Contains(via.Err().Error(), "within 4s") {
		t.Errorf("the connection ended with %v", via.Err())
	}
}

func TestDirectPeerDiesAndReturns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	ana, bob, socket := directPair(w)
	socket.shut.Store(true)
	bob.crash()
	wantError(t, ana.call(bob), link.ErrUnreachable)

	bob.opts.UDP = w.socket()
	testkit.Must(t, bob.start().call(ana))
	ana.awaitPath(bob, link.PathDirect)
}
