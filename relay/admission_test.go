package relay

import (
	"crypto/ed25519"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
)

// bare returns a WebSocket to the relay on which nothing has been said.
func (w *world) bare() *socket {
	dialer := websocket.Dialer{TLSClientConfig: clientTLS("", nodeKey(w.key.Public()), nil)}
	ws, response, err := dialer.DialContext(testkit.Context(w.t), w.url.Address(), nil)
	testkit.Must(w.t, err)
	testkit.Must(w.t, response.Body.Close())
	s := &socket{ws: ws, crew: new(crew), maxQueue: maxClientQueueBytes}
	w.t.Cleanup(s.close)
	return s
}

// admitted returns a member's socket that reads only when the test does.
func (w *world) admitted(key *attestation.Key) *socket {
	s := w.bare()
	_, _, err := w.prove(s, key, w.passport(key))
	testkit.Must(w.t, err)
	s.writer.Wait() // so that the test may write to the WebSocket itself
	return s
}

func TestPacketsAndPresence(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	ana, bob := w.member(), w.newPeer(PoolOptions{})
	ana.wantAbsent(bob)
	bob.connect(w.url)
	wantEqual(t, receive(t, ana.present), bob.id)
	ana.wantReach(bob)
	bob.wantReach(ana)
	wantError(t, ana.conn().SendPacket(bob.id, make([]byte, MaxPacketBytes+1)), ErrTooLarge)
	wantError(t, ana.conn().SendPacket("node:did:key:z1", nil), attestation.ErrBadKey)

	// What is queued when a pool closes still goes out.
	testkit.Must(t, ana.conn().SendPacket(bob.id, []byte("bye")))
	ana.Close()
	wantEqual(t, receive(t, bob.packets).payload, "bye")
}

func TestStalledReceiverHurtsOnlyItself(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	ana, bob, stalled := w.member(), w.member(), attestation.NewKey()
	w.admitted(stalled)
	for payload := make([]byte, 60<<10); w.server.Stats().PacketsDropped == 0; ana.settle() {
		for range 4 {
			testkit.Must(t, ana.conn().SendPacket(stalled.Node(), payload))
		}
	}
	ana.wantReach(bob)
}

func TestFloodLeavesRoomForOtherSenders(t *testing.T) {
	s := &socket{writing: true} // as if its writer were stuck
	flooder, other, payload := nodeKey{1}, nodeKey{2}, make([]byte, 1200)
	for s.offer(flooder, kindPacket, flooder, payload) {
		if s.queued() > maxPacketQueueBytes {
			t.Fatal("the queue outgrew its bound")
		}
	}
	wantEqual(t, s.offer(other, kindPacket, other, payload), true)
}

func TestStrangerIsRefusedAndCounted(t *testing.T) {
	w, elsewhere := newWorld(t, ServerOptions{}), newWorld(t, ServerOptions{})
	key := attestation.NewKey()
	for _, credential := range []attestation.Credential{elsewhere.passport(key), elsewhere.pass(), w.passport(w.root.Node)} {
		wantError(t, w.peer(key, credential, PoolOptions{}).failure(w.url), attestation.ErrStranger)
	}
	w.wantRefusals(attestation.ErrStranger, 3)
	wantEqual(t, w.server.Stats().Connections, 0)
}

func TestApplicantReachesOnlyTheRoot(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	root, ana := w.rootPeer(), w.member()
	applicant := w.peer(attestation.NewKey(), w.pass(), PoolOptions{}).connect(w.url)
	applicant.wantReach(root)
	root.wantReach(applicant)
	applicant.wantAbsent(ana)
	ana.wantAbsent(applicant)
	room := newStage(w, root)
	room.open(1)
	wantError(t, room.refused(applicant, 1, 1), ErrStanding)
	applicant.Revoke(w.revocation(w.root.Owner, attestation.NewKey().Node()))
	applicant.settle()
	w.wantRefusals(ErrStanding, 3)

	c := applicant.conn()
	applicant.show(w.passport(applicant.key))
	applicant.wantReach(ana)
	wantEqual(t, receive(t, ana.present), applicant.id)
	wantEqual(t, receive(t, applicant.present), ana.id)
	wantEqual(t, applicant.conn(), c)
	wantEqual(t, w.server.Stats().Bans, 1)
}

func TestStandingEndsUnlessRenewed(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	root, ana, bob := w.rootPeer(), w.member(), w.member()
	applicant := w.peer(attestation.NewKey(), w.pass(), PoolOptions{}).connect(w.url).conn()
	w.advance(attestation.PassportLifetime)
	root.show(w.passport(root.key))
	bob.show(w.passport(bob.key))
	root.settle()
	bob.settle()
	room := newStage(w, root)
	authority, channel := room.open(1), room.join(ana, 1, 1)

	w.advance(attestation.Skew + time.Second)
	publish(t, authority, "too late for ana")
	wantEnded(t, channel, ErrStanding)
	ana.wantAbsent(bob)
	ana.wantReach(root)
	wantError(t, applicant.Probe(testkit.Context(t)), attestation.ErrExpired)

	ana.conn().fail(ErrDisconnected)
	ana.wantReach(root) // the expired passport still gets her this far
	ana.show(w.passport(ana.key))
	ana.wantReach(bob)
}

func TestRevocationBansForGood(t *testing.T) {
	bans := StoreDir(filepath.Join(t.TempDir(), "bans"))
	w := newWorld(t, ServerOptions{Store: bans})
	ana, bob := w.member(), w.member()
	ana.Revoke(w.revocation(ana.key, bob.id))
	ana.wantReach(bob)
	w.wantRefusals(attestation.ErrStranger, 1)

	c := bob.conn()
	ana.Revoke(w.revocation(w.root.Owner, bob.id))
	wantEnd(t, c, attestation.ErrRevoked)
	ana.wantAbsent(bob)

	testkit.Must(t, w.server.Close())
	w.start(ServerOptions{Store: bans})
	wantError(t, w.peer(bob.key, w.passport(bob.key), PoolOptions{}).failure(w.url), attestation.ErrRevoked)
	w.wantRefusals(attestation.ErrRevoked, 1)

	// A relay without the file learns of the ban from the first member to connect.
	w.start(ServerOptions{})
	ana.Set(nil)
	ana.connect(w.url).settle()
	wantEqual(t, w.server.Stats().Bans, 1)

	testkit.Must(t, os.WriteFile(filepath.Join(string(bans), "damaged.json"), []byte("{"), 0o600))
	_, err := NewServer(ServerOptions{Key: w.key, Federation: w.root.Owner.Participant(), Store: bans})
	wantError(t, err, ErrStore)
}

func TestSecondConnectionReplacesTheFirst(t *testing.T) {
	w := newWorld(t, ServerOptions{MaxConnections: 1})
	ana := w.member()
	wantError(t, w.newPeer(PoolOptions{}).failure(w.url), ErrFull)
	first := ana.conn()
	w.admitted(ana.key)
	wantEnd(t, first, ErrReplaced)
}

func TestOneTicketAdmitsFewKeys(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	pass := w.pass()
	for range maxPerTicket {
		w.peer(attestation.NewKey(), pass, PoolOptions{}).connect(w.url)
	}
	wantError(t, w.peer(attestation.NewKey(), pass, PoolOptions{}).failure(w.url), ErrFull)
	w.peer(attestation.NewKey(), w.pass(), PoolOptions{}).connect(w.url)
}

func TestSetFederationDropsEveryone(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	ana := w.member()
	c := ana.conn()
	w.root = attestation.NewIdentity()
	w.server.SetFederation(w.root.Owner.Participant())
	wantEnd(t, c, ErrDisconnected)
	ana.until(func() bool { return testkit.Counted(ana.Refusals(), attestation.ErrStranger) > 0 })
	ana.show(w.passport(ana.key))
	ana.wantReach(w.member())
}

func TestSkewNamesTheOffset(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	shifted := func(d time.Duration) *peer {
		return w.newPeer(PoolOptions{Now: func() time.Time { return w.now().Add(d) }})
	}
	shifted(attestation.Skew).connect(w.url)
	for offset, want := range map[time.Duration]string{3 * time.Minute: "relay is 3m0s behind", -time.Hour: "relay is 1h0m0s ahead"} {
		err := shifted(offset).failure(w.url)
		wantError(t, err, attestation.ErrClock)
		wantText(t, err.Error(), want)
	}
	w.wantRefusals(attestation.ErrClock, 2)
}

func TestVersionMismatchSaysWhoUpgrades(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	for version, want := range map[byte]string{Version - 1: "the node must be upgraded", Version + 1: "the relay must be upgraded"} {
		s := w.bare()
		s.send(kindHello, []byte{0, version})
		_, _, err := s.expect(kindChallenge)
		wantError(t, err, ErrVersion)
		wantText(t, err.Error(), want)
	}
}

func TestProofIsBoundToTheRelay(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	s, key := w.bare(), attestation.NewKey()
	hello := slices.Concat([]byte{0, Version}, key.Public(), freshness(w.now()))
	s.send(kindHello, hello)
	challenge, _, err := s.expect(kindChallenge)
	testkit.Must(t, err)
	shown, err := encodeCredential(w.passport(key))
	testkit.Must(t, err)
	forAnother := transcript(nodeLabel, nodeKey(attestation.NewKey().Public()), hello, challenge[:nonceBytes+8])
	s.send(kindProof, ed25519.Sign(key.Private(), forAnother), shown)
	_, _, err = s.expect(kindWelcome)
	wantError(t, err, ErrUnproven)
}

func TestBadFramesEndTheConnection(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	for _, c := range []struct {
		message []byte
		want    *refusal.Refusal
	}{
		{[]byte{1}, ErrProtocol},
		{appendFrame(nil, 0xff), ErrProtocol},
		{appendFrame(nil, kindWelcome), ErrProtocol},
		{appendFrame(nil, kindPacket, []byte("short")), ErrProtocol},
		{appendPublish(nil, 1, Frame{Class: 7}), ErrProtocol},
		{appendPublish(nil, 1, Frame{Body: make([]byte, MaxFrameBytes+1)}), ErrTooLarge},
	} {
		s := w.admitted(attestation.NewKey())
		testkit.Must(t, s.ws.WriteMessage(websocket.BinaryMessage, c.message))
		reason, _, err := s.expect(kindClose)
		testkit.Must(t, err)
		wantError(t, decodeRefusal(reason), c.want)
	}
}

func TestStrangersAreBoundedInBytesAndTime(t *testing.T) {
	w := newWorld(t, ServerOptions{})
	s := w.bare()
	s.send(kindHello, make([]byte, maxHandshakeBytes))
	_, _, err := s.expect(kindChallenge)
	wantError(t, err, ErrDisconnected)
	testkit.Eventually(t, "the refusal", func() bool { return testkit.Counted(w.server.Stats().Refusals, ErrTooLarge) == 1 })

	w.start(ServerOptions{admissionTime: 20 * time.Millisecond})
	mute, err := net.Dial("tcp", strings.TrimPrefix(w.url.Address(), "wss://"))
	testkit.Must(t, err)
	defer mute.Close()
	testkit.Must(t, mute.SetDeadline(time.Now().Add(testkit.Patience)))
	_, err = mute.Read(make([]byte, 1))
	wantError(t, err, io.EOF)

	w.start(ServerOptions{silenceTime: 20 * time.Millisecond})
	s = w.bare()
	if _, _, err = w.prove(s, w.root.Node, w.passport(w.root.Node)); err == nil {
		_, err = s.read()
	}
	wantError(t, err, ErrDisconnected)
}

// A visitor is a connection that only has an address and can be closed.
type visitor struct {
	net.Conn
	host   byte
	closed bool
}

func (v *visitor) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, v.host)} }
func (v *visitor) Close() error         { v.closed = true; return nil }

func TestFullLobbyCostsTheBusiestSource(t *testing.T) {
	l := newLobby(time.Hour)
	visitors := []*visitor{{host: 1}}
	for range maxStrangers {
		visitors = append(visitors, &visitor{host: 2})
	}
	for i, v := range visitors {
		wantEqual(t, l.enter(v), i == maxStrangers)
	}
	for i, v := range visitors {
		wantEqual(t, v.closed, i == 1)
		l.leave(v)
	}
	wantEqual(t, len(l.bySource), 0)
}

func wantText(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q does not say %q", text, part)
	}
}
