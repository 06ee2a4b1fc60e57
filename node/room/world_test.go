package room

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/relay"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const plain = "text/plain"

// A world is a federation of outbound-only nodes. The first is the authority
// of every room.
type world struct {
	*fedtest.Cluster
	t     testing.TB
	ctx   context.Context
	hosts map[string]*host
	ana   *host
}

// A host is a node with its room service, which each restart replaces.
type host struct {
	*fedtest.Node
	rooms *Service
	agent *attestation.Key

	mu     sync.Mutex
	heard  []Heard
	handle Handler
}

func newWorld(t testing.TB, relays int, others ...string) *world {
	w := &world{t: t, ctx: testkit.Context(t), hosts: map[string]*host{}}
	w.Cluster = fedtest.Start(t, fedtest.Options{Relays: relays, Outbound: true, Setup: w.setup}, append([]string{"ana"}, others...)...)
	w.ana = w.hosts["ana"]
	return w
}

func (w *world) setup(n *fedtest.Node) func(context.Context) error {
	h := w.hosts[n.Name]
	if h == nil {
		h = &host{Node: n, agent: attestation.NewKey()}
		w.hosts[n.Name] = h
	}
	h.rooms = New(Options{DB: n.DB, Link: n.Link, Relays: n.Relays, Directory: n.Directory, Identity: n.Identity, Now: n.Clock.Now, Log: n.Log})
	h.rooms.Hear(plain, func(ctx context.Context, heard Heard) error {
		h.mu.Lock()
		handle := h.handle
		h.mu.Unlock()
		if handle != nil {
			if err := handle(ctx, heard); err != nil {
				return err
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.heard = append(h.heard, heard)
		return nil
	})
	return h.rooms.Run
}

func (h *host) onHear(handle Handler) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handle = handle
}

func (h *host) contents(room attestation.RoomID) (contents []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, heard := range h.heard {
		if heard.Room == room {
			contents = append(contents, heard.Content)
		}
	}
	return contents
}

func (h *host) view(room attestation.RoomID) Projection {
	return must(store.Read(h.DB, func(tx *store.Tx) (Projection, error) { return h.rooms.View(tx, room) }))
}

func (h *host) seat(key *attestation.Key) Occupant {
	return Occupant{Participant: key.Participant(), Node: h.Node.Node, Name: h.Name + "/agent", Grants: speak}
}

func message(room attestation.RoomID, from *attestation.Key, content string) Message {
	return Message{Room: room, From: from, Ref: NewMessageRef(), Type: plain, Content: content}
}

func (w *world) say(h *host, room attestation.RoomID, content string) {
	w.t.Helper()
	testkit.Must(w.t, h.rooms.Say(w.ctx, message(room, h.agent, content)))
}

func (w *world) decree(fn func(*store.Tx) error) {
	w.t.Helper()
	testkit.Must(w.t, w.ana.DB.Update(fn))
}

func (w *world) grant(room attestation.RoomID, seat Occupant) {
	w.t.Helper()
	w.decree(func(tx *store.Tx) error { return w.ana.rooms.Grant(tx, room, seat) })
}

func (w *world) open(spec Spec) attestation.RoomID {
	w.t.Helper()
	spec.ID = attestation.NewRoomID(w.ana.Identity.Owner.Participant())
	w.decree(func(tx *store.Tx) error { return w.ana.rooms.Open(tx, spec) })
	return spec.ID
}

func (w *world) admit(room attestation.RoomID, h *host) {
	w.t.Helper()
	w.grant(room, h.seat(h.agent))
	testkit.Must(w.t, h.rooms.Join(w.ctx, room, h.agent))
	testkit.Must(w.t, h.rooms.Ready(w.ctx, room, h.agent))
}

// gather opens a room in which every node's agent is ready.
func (w *world) gather(spec Spec) attestation.RoomID {
	w.t.Helper()
	room := w.open(spec)
	_, err := w.ana.rooms.Activate(w.ctx, room)
	testkit.Must(w.t, err)
	for _, h := range w.hosts {
		w.admit(room, h)
	}
	return room
}

// hears waits for as many messages as are wanted, and compares them.
func (w *world) hears(h *host, room attestation.RoomID, want ...string) {
	w.t.Helper()
	testkit.Eventually(w.t, fmt.Sprint(h.Name, " to hear ", len(want), " messages"), func() bool { return len(h.contents(room)) >= len(want) })
	if got := h.contents(room); !slices.Equal(got, want) {
		w.t.Fatalf("%s heard %.20q, want %.20q", h.Name, got, want)
	}
}

func (w *world) allHear(room attestation.RoomID, want ...string) {
	w.t.Helper()
	for _, h := range w.hosts {
		w.hears(h, room, want...)
	}
}

func (w *world) until(h *host, room attestation.RoomID, what string, holds func(SessionStatus) bool) {
	w.t.Helper()
	if h.DB.Hub.Until(w.ctx, func() (bool, error) { return holds(h.rooms.Status(room)), nil }, Topic(room)) != nil {
		w.t.Fatalf("gave up waiting for %s on %s: %+v", what, h.Name, h.rooms.Status(room))
	}
}

func ended(s SessionStatus) bool { return !s.Running }

func (w *world) relayOf(room attestation.RoomID) *fedtest.Relay {
	url := w.ana.view(room).Relay
	return w.Relays[slices.IndexFunc(w.Relays, func(r *fedtest.Relay) bool { return r.URL.Node() == url.Node() })]
}

// A sinkhole stands before a relay, and can be made to swallow all traffic
// while its connections stay open.
type sinkhole struct {
	url  relay.URL
	shut atomic.Bool
}

type sinkWriter struct {
	io.Writer
	shut *atomic.Bool
}

func (s sinkWriter) Write(p []byte) (int, error) {
	if s.shut.Load() {
		return len(p), nil
	}
	return s.Writer.Write(p)
}

// addSinkhole announces one more relay, behind a sinkhole.
func (w *world) addSinkhole() *sinkhole {
	r := w.Serve(w.ana.ID())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &sinkhole{url: must(relay.MakeURL(listener.Addr().String(), r.URL.Node()))}
	var pipes sync.WaitGroup
	pipe := func(to, from net.Conn) {
		pipes.Go(func() {
			defer context.AfterFunc(w.ctx, func() { from.Close() })()
			_, _ = io.Copy(sinkWriter{to, &s.shut}, from)
			to.Close()
		})
	}
	pipes.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", must(url.Parse(string(r.URL))).Host)
			if err != nil {
				client.Close()
				continue
			}
			pipe(server, client)
			pipe(client, server)
		}
	})
	w.t.Cleanup(func() { listener.Close(); pipes.Wait() })
	testkit.Must(w.t, w.ana.AddRelay(w.ctx, string(s.url)))
	w.Relays = append(w.Relays, r)
	w.Settle()
	return s
}

func (w *world) moveTo(room attestation.RoomID, url relay.URL) {
	w.t.Helper()
	for w.ana.view(room).Relay != url {
		_, err := w.ana.rooms.Move(w.ctx, room)
		testkit.Must(w.t, err)
	}
	for _, h := range w.hosts {
		w.until(h, room, "the move", func(s SessionStatus) bool { return s.Live && s.Relay == url })
	}
}
