package link_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/link"
)

// freeze stops a node's clock, and so the refilling of its buckets.
func (n *node) freeze() (advance func(time.Duration)) {
	start, offset := time.Now(), new(atomic.Int64)
	n.opts.Now = func() time.Time { return start.Add(time.Duration(offset.Load())) }
	return func(d time.Duration) { offset.Add(int64(d)) }
}

func (n *node) awaitRefusal(r *refusal.Refusal) {
	n.world.Helper()
	testkit.Eventually(n.world, r.Error(), func() bool { return testkit.Counted(n.Stats().Refusals, r) > 0 })
}

func TestAFloodOfRequestsSlowsOnlyItsSenderAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	eve, ana, bob := w.storingNode().start(), w.node().start(), w.storingNode()
	advance := bob.freeze()
	bob.start().SpendRequests(eve.id, 1)
	testkit.Must(t, eve.call(bob))

	called := make(chan error, 1)
	go func() { called <- eve.call(bob) }()
	testkit.Must(t, eve.send(bob, link.Post{}, numbers(3)...))
	bob.awaitRefusal(link.ErrRate)
	testkit.Must(t, ana.call(bob))
	bob.wantTold()

	advance(time.Second)
	testkit.Must(t, receive(w, called))
	eve.awaitDepth(0)
	bob.wantTold(numbers(3)...)
}

func TestFactsPastTheDailyShareWaitAndRefusedOnesCountMore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	eve, ana, bob := w.storingNode().start(), w.storingNode().start(), w.storingNode()
	advance := bob.freeze()
	bob.onTell = func(n note) error {
		if n.Text == "junk" {
			return errNever
		}
		return nil
	}
	testkit.Must(t, bob.start().SpendFacts(eve.id, 12))
	testkit.Must(t, eve.send(bob, link.Post{}, "junk", "0", "1", "2", "3"))
	eve.awaitCause(link.ErrBusy)
	refused := time.Now()
	hint := refusal.Hint(eve.outbox().Peers[0].Cause)
	if hint != 24*time.Hour/50_000 {
		t.Fatalf("the hint is %s", hint)
	}
	testkit.Must(t, ana.send(bob, link.Post{}, "ana"))
	ana.awaitDepth(0)
	bob.wantTold("0", "1", "ana")
	// An upper bound that no load can break. By its backoff alone it would try more often.
	if tries := testkit.Counted(bob.Stats().Refusals, link.ErrBusy); tries > 2+uint64(time.Since(refused)/hint) {
		t.Errorf("eve tried %d times", tries)
	}

	advance(time.Minute)
	eve.awaitDepth(0)
	bob.wantTold("0", "1", "ana", "2", "3")
}

func TestGuestsGetLittleAndATicketsKeysShareIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	root, now := w.node(), attestation.SystemClock()
	root.freeze()
	root.start()
	pass, err := attestation.Sign(w.root, attestation.Pass{
		Issuer: w.root.Participant(), Root: root.id, Relays: []string{string(w.relays[0].url)},
		Secret: attestation.DigestOf("secret"), Issued: now, Expires: now.Add(time.Hour),
	})
	testkit.Must(t, err)
	first, second, lapsed := w.node(), w.node(), w.node()
	old := w.passport(lapsed.id).Passport.Value
	old.Issued, old.Expires = now.Add(-2*time.Hour), new(now.Add(-time.Hour))
	expired, err := attestation.Sign(w.root, old)
	testkit.Must(t, err)
	for n, shown := range map[*node]attestation.Credential{first: {Pass: pass}, second: {Pass: pass}, lapsed: {Passport: expired}} {
		n.opts.Credential = func() attestation.Credential { return shown }
		_, err := link.Call(w.ctx, n.start().Link, root.id, echo, note{strings.Repeat("x", 16<<10)})
		wantError(t, err, shape.ErrTooLarge)
	}
	for range 32 {
		testkit.Must(t, first.call(root))
	}
	ctx, giveUp := context.WithCancel(w.ctx)
	called := make(chan error, 1)
	go func() {
		_, err := link.Call(ctx, second.Link, root.id, echo, note{"?"})
		called <- err
	}()
	root.awaitRefusal(link.ErrRate)
	giveUp()
	if err := receive(w, called); !errors.Is(err, context.Canceled) {
		t.Fatalf("the ticket's second key got %v", err)
	}
	testkit.Must(t, lapsed.call(root))
}
