package link_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/link"
	"moot/link/carrier"
)

// send commits the texts together.
func (n *node) send(to *node, p link.Post, texts ...string) error {
	return n.opts.DB.Update(func(tx *store.Tx) error {
		for _, text := range texts {
			if err := link.Send(tx, n.Link, to.id, tell, note{text}, p); err != nil {
				return err
			}
		}
		return nil
	})
}

func (n *node) outbox() link.OutboxStatus {
	status, err := n.Outbox()
	testkit.Must(n.world, err)
	return status
}

func (n *node) awaitDepth(depth int) {
	n.world.Helper()
	testkit.Must(n.world, n.opts.DB.Hub.Until(n.world.ctx, func() (bool, error) { return n.outbox().Depth == depth, nil }, link.OutboxTopic))
}

func (n *node) awaitCause(want error) {
	n.world.Helper()
	testkit.Eventually(n.world, want.Error(), func() bool {
		peers := n.outbox().Peers
		return len(peers) > 0 && peers[0].Cause != nil && peers[0].Cause.Is(want)
	})
}

func (n *node) wantTold(want ...string) {
	n.world.Helper()
	log, err := store.Read(n.opts.DB, func(tx *store.Tx) ([]store.Entry[string], error) { return told.After(tx, "", 0, 1000) })
	testkit.Must(n.world, err)
	var got []string
	for _, e := range log {
		got = append(got, e.Value)
	}
	if !slices.Equal(got, want) {
		n.world.Fatalf("told %.20q, want %.20q", got, want)
	}
}

func numbers(n int) (texts []string) {
	for i := range n {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func TestSendArrivesInOrderAndInBatches(t *testing.T) {
	w := newWorld(t, 1)
	ana, bob := w.storingNode().start(), w.storingNode().start()
	for _, to := range []*node{bob, ana} {
		testkit.Must(t, ana.send(to, link.Post{}, numbers(100)...))
		ana.awaitDepth(0)
		to.wantTold(numbers(100)...)
	}
	if n := bob.Stats().Requests; n != 2 {
		t.Errorf("100 facts took %d requests", n)
	}
}

func TestLargestFact(t *testing.T) {
	w := newWorld(t, 1)
	ana, bob := w.storingNode().start(), w.storingNode().start()
	quotes := strings.Repeat(`"`, (shape.MaxBytes-len(`{"text":""}`))/2)
	testkit.Must(t, ana.send(bob, link.Post{}, "before", quotes, "after"))
	wantError(t, ana.send(bob, link.Post{}, quotes+`"`), shape.ErrTooLarge)
	ana.awaitDepth(0)
	bob.wantTold("before", quotes, "after")
}

func TestOutboxWaitsAcrossRestarts(t *testing.T) {
	w := newWorld(t, 1)
	ana, bob, cy := w.storingNode().start(), w.storingNode(), w.storingNode().start()
	testkit.Must(t, ana.send(bob, link.Post{}, "one", "two"))
	testkit.Must(t, ana.send(cy, link.Post{}, "not held up"))
	ana.awaitDepth(2)
	cy.wantTold("not held up")

	ana.stop()
	ana.start().awaitCause(link.ErrUnreachable)
	if peers := ana.outbox().Peers; len(peers) != 1 || peers[0].Node != bob.id || peers[0].Depth != 2 {
		t.Errorf("got %+v", peers)
	}
	bob.start()
	ana.awaitDepth(0)
	bob.wantTold("one", "two")
}

func TestIdempotencyKeys(t *testing.T) {
	w := newWorld(t, 1)
	ana, bob := w.storingNode().start(), w.storingNode().start()
	post := link.Post{Key: "k"}
	wantError(t, ana.send(bob, post, "rolled back", "other"), link.ErrConflict)
	testkit.Must(t, ana.send(bob, post, "once", "once"))
	ana.awaitDepth(0)
	testkit.Must(t, ana.send(bob, post, "once"))
	wantError(t, ana.send(bob, post, "other"), link.ErrConflict)

	// The receiver remembers too, when the sender has lost its store.
	ana.stop()
	bob.stop()
	ana.opts.DB = testkit.Store(t)
	testkit.Must(t, ana.start().send(bob.start(), post, "other"))
	wantError(t, receive(w, ana.undeliver), link.ErrConflict)
	testkit.Must(t, ana.send(bob, post, "once"))
	ana.awaitDepth(0)
	bob.wantTold("once")
}

func TestFailingFactsLeaveNothingAndHoldOnlyTheirLane(t *testing.T) {
	w := newWorld(t, 1)
	var ready atomic.Bool
	ana, bob := w.storingNode().start(), w.storingNode()
	bob.onTell = func(n note) error {
		switch {
		case n.Text == "never" && !ready.Load():
			return errNever
		case n.Text == "later" && !ready.Load():
			return errLater
		}
		return nil
	}
	testkit.Must(t, ana.send(bob.start(), link.Post{Lane: "a"}, "first", "never", "", "second", "later", "last"))
	wantError(t, receive(w, ana.undeliver), errNever)
	wantError(t, receive(w, ana.undeliver), shape.ErrShape)
	testkit.Must(t, ana.send(bob, link.Post{Lane: "b"}, "beside"))
	ana.awaitDepth(2)
	bob.wantTold("first", "second", "beside")

	ready.Store(true)
	ana.Wake(bob.id)
	testkit.Must(t, ana.send(bob, link.Post{Lane: "a"}, "never"))
	wantError(t, receive(w, ana.undeliver), errNever) // the same key gives the same result
	ana.awaitDepth(0)
	bob.wantTold("first", "second", "beside", "later", "last")
}

func TestRefusedSenderKeepsItsFacts(t *testing.T) {
	w := newWorld(t, 1)
	var renewed atomic.Bool
	ana, bob := w.storingNode().start(), w.storingNode()
	bob.opts.Admit = func(attestation.NodeID, attestation.Credential, string) error {
		if !renewed.Load() {
			return attestation.ErrExpired
		}
		return nil
	}
	testkit.Must(t, ana.send(bob.start(), link.Post{}, "kept"))
	ana.awaitCause(attestation.ErrExpired)
	renewed.Store(true)
	ana.awaitDepth(0)
	bob.wantTold("kept")
}

func TestEveryFactOfABatchIsAdmitted(t *testing.T) {
	w := newWorld(t, 1)
	const private link.Fact[note] = "test/private"
	ana, bob := w.storingNode().start(), w.storingNode()
	bob.opts.Admit = func(_ attestation.NodeID, _ attestation.Credential, route string) error {
		if route == string(private) {
			return errNever
		}
		return nil
	}
	bob.start()
	testkit.Must(t, ana.opts.DB.Update(func(tx *store.Tx) error {
		testkit.Must(t, link.Send(tx, ana.Link, bob.id, tell, note{"open"}, link.Post{}))
		return link.Send(tx, ana.Link, bob.id, private, note{"closed"}, link.Post{})
	}))
	ana.awaitCause(errNever)
	bob.wantTold("open")
}

func TestExpiryIsVisible(t *testing.T) {
	w := newWorld(t, 1)
	var ahead atomic.Int64
	ana, bob := w.storingNode(), w.storingNode()
	ana.opts.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	testkit.Must(t, ana.start().send(bob, link.Post{}, "patient"))
	testkit.Must(t, ana.send(bob, link.Post{Expires: time.Now().Add(time.Hour)}, "hasty"))
	ahead.Store(int64(2 * time.Hour))
	ana.Wake(bob.id)
	wantError(t, receive(w, ana.undeliver), link.ErrExpired)
	if s := ana.outbox(); s.Depth != 1 || len(s.Losses) != 1 || s.Losses[0].Node != bob.id || !s.Losses[0].Cause.Is(link.ErrExpired) {
		t.Errorf("got %+v", s)
	}
	bob.start()
	ana.awaitDepth(0)
	bob.wantTold("patient")
}

// A lossyNet joins links in memory, and loses requests and replies.
type lossyNet struct {
	mu       sync.Mutex
	random   *rand.Rand // nil loses nothing
	protocol int        // added to that of each request
	handlers map[attestation.NodeID]carrier.Handler
}

type lossyCarrier struct {
	*lossyNet
	self    attestation.NodeID
	serving chan struct{}
}

func (net *lossyNet) start(n *node) *node {
	c := lossyCarrier{net, n.id, make(chan struct{})}
	n.opts.Carrier = c
	n.start()
	receive(n.world, c.serving)
	return n
}

func (c lossyCarrier) Drop(attestation.NodeID) {}

func (c lossyCarrier) Serve(ctx context.Context, handler carrier.Handler) error {
	c.mu.Lock()
	c.handlers[c.self] = handler
	c.mu.Unlock()
	close(c.serving)
	<-ctx.Done()
	return nil
}

func (c lossyCarrier) Exchange(ctx context.Context, to attestation.NodeID, head carrier.Head, body []byte) (carrier.Reply, error) {
	c.mu.Lock()
	handler, fate := c.handlers[to], -1
	if c.random != nil {
		fate = c.random.IntN(4)
	}
	head.Protocol += c.protocol
	c.mu.Unlock()
	if fate == 0 {
		return carrier.Reply{}, link.ErrTransport
	}
	reply := handler(ctx, c.self, head, func() io.Reader { return bytes.NewReader(body) })
	if fate == 1 {
		return carrier.Reply{}, link.ErrTimeout
	}
	return reply, nil
}

func TestExactlyOnceOverALossyCarrier(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	net := &lossyNet{random: rand.New(rand.NewPCG(1, 2)), handlers: map[attestation.NodeID]carrier.Handler{}}
	bob := net.start(w.storingNode())
	ana := net.start(w.storingNode())
	for texts := range slices.Chunk(numbers(60), 5) {
		testkit.Must(t, ana.send(bob, link.Post{}, texts...))
		testkit.Eventually(t, "delivery", func() bool { ana.Wake(bob.id); return ana.outbox().Depth == 0 })
	}
	bob.wantTold(numbers(60)...)
}

func TestVersionMismatchSaysWhoMustUpgrade(t *testing.T) {
	for difference, want := range map[int]string{-1: "this node", 1: "peer's owner"} {
		w := newWorld(t, 0)
		net := &lossyNet{protocol: difference, handlers: map[attestation.NodeID]carrier.Handler{}}
		err := net.start(w.node()).call(net.start(w.node()))
		wantError(t, err, link.ErrVersion)
		if next := refusal.From("", err).Next; !strings.Contains(next, want) {
			t.Errorf("caller %+d: told to %q", difference, next)
		}
	}
}

func TestFactsWaitForAnUpgrade(t *testing.T) {
	w := newWorld(t, 0)
	net := &lossyNet{protocol: 1, handlers: map[attestation.NodeID]carrier.Handler{}}
	bob := net.start(w.storingNode())
	ana := net.start(w.storingNode())
	testkit.Must(t, ana.send(bob, link.Post{}, "patient"))
	ana.awaitCause(link.ErrVersion)
	net.mu.Lock()
	net.protocol = 0
	net.mu.Unlock()
	testkit.Eventually(t, "delivery", func() bool { ana.Wake(bob.id); return ana.outbox().Depth == 0 })
	bob.wantTold("patient")
}
