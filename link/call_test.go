package link_test

import (
	"context"
	"errors"
	"fmt"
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

var (
	errNever = refusal.New(refusal.Room, refusal.Denied, "never", "no", "give up")
	errLater = refusal.New(refusal.Room, refusal.Unavailable, "later", "not yet", "wait")
)

func TestCallReachesPeerAndSelf(t *testing.T) {
	w := newWorld(t, 1)
	const who link.Route[note, note] = "test/who"
	ana, bob := w.node(), w.node()
	bob.opts.Now = func() time.Time { return time.Now().Add(time.Hour) }
	bob.setup = func(l *link.Link) {
		link.Handle(l, who, func(_ context.Context, from attestation.NodeID, _ note) (note, error) { return note{string(from)}, nil })
	}
	bob.start()
	for _, caller := range []*node{ana.start(), bob} {
		reply, err := link.Call(w.ctx, caller.Link, bob.id, who, note{"?"})
		if err != nil || reply.Text != string(caller.id) {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
	if s := ana.Peer(bob.id); s.Path != link.PathRelay || s.Version != "1.2.3 (test)" || s.ClockOffset.Round(time.Hour) != time.Hour {
		t.Errorf("ana sees %+v", s)
	}
	if s := bob.Peer(ana.id); s.ClockOffset.Round(time.Hour) != -time.Hour {
		t.Errorf("bob sees %+v", s)
	}
}

func TestBodiesUpToTheLimit(t *testing.T) {
	w := newWorld(t, 1)
	ana, bob := w.node().start(), w.node().start()
	largest := note{strings.Repeat("x", shape.MaxBytes-len(`{"text":""}`))}
	if reply, err := link.Call(w.ctx, ana.Link, bob.id, echo, largest); err != nil || reply != largest {
		t.Fatalf("got %d bytes, %v", len(reply.Text), err)
	}
	_, err := link.Call(w.ctx, ana.Link, bob.id, echo, note{largest.Text + "x"})
	wantError(t, err, shape.ErrTooLarge)
}

func TestRefusals(t *testing.T) {
	w := newWorld(t, 1)
	const fail link.Route[note, note] = "test/fail"
	secret := errors.New("open /home/bob/secret: denied")
	causes := map[string]error{
		"final": fmt.Errorf("in /home/bob/secret: %w", errNever), "retryable": errLater, "onward": link.ErrUnreachable,
		"plain": secret, "internal": refusal.From(refusal.Room, secret), "escape": errNever.Because("\x1b[2J"),
	}
	var calls atomic.Int64
	ana, bob := w.node().start(), w.node()
	bob.setup = func(l *link.Link) {
		link.Handle(l, fail, func(_ context.Context, _ attestation.NodeID, req note) (note, error) {
			calls.Add(1)
			return note{}, causes[req.Text]
		})
	}
	bob.start()
	for text, want := range map[string]*refusal.Refusal{
		"final": errNever, "retryable": errLater, "onward": link.ErrOnward,
		"plain": link.ErrInternal, "internal": link.ErrInternal, "escape": errNever, "": shape.ErrShape,
	} {
		_, err := link.Call(w.ctx, ana.Link, bob.id, fail, note{text})
		wantError(t, err, want)
		if got := refusal.From("", err); got.Kind != want.Kind || strings.Contains(got.Message, "secret") || strings.Contains(got.Message, "\x1b") {
			t.Errorf("%s: got %#v", text, got)
		}
	}
	if int(calls.Load()) != len(causes) {
		t.Errorf("%d calls for %d refusals", calls.Load(), len(causes))
	}
	_, err := link.Call(w.ctx, ana.Link, bob.id, link.Route[note, note]("test/unknown"), note{"?"})
	wantError(t, err, link.ErrNoRoute)
	if counts := bob.Stats().Refusals; testkit.Counted(counts, errNever) != 2 || testkit.Counted(counts, link.ErrNoRoute) != 1 {
		t.Errorf("counted %v", counts)
	}
}

func TestAdmitSeesEachCredential(t *testing.T) {
	w := newWorld(t, 1)
	ana, bob := w.node(), w.node().start()
	var shown attestation.Credential
	ana.opts.Credential = func() attestation.Credential { return shown }
	ana.start()

	wantError(t, ana.call(bob), attestation.ErrStranger)
	if !bob.Peer(ana.id).Seen.IsZero() {
		t.Error("a stranger was remembered")
	}
	shown = w.passport(ana.id)
	testkit.Must(t, ana.call(bob))
	testkit.Must(t, ana.call(bob))
	shown = w.passport(bob.id)
	wantError(t, ana.call(bob), attestation.ErrStranger)
	if n := testkit.Counted(bob.Stats().Refusals, attestation.ErrStranger); n != 2 {
		t.Errorf("counted %d strangers", n)
	}
}

func TestUnreachable(t *testing.T) {
	t.Run("never there", func(t *testing.T) {
		w := newWorld(t, 2)
		wantError(t, w.node().start().call(w.node()), link.ErrUnreachable)
	})
	t.Run("no relay", func(t *testing.T) {
		w := newWorld(t, 0)
		wantError(t, w.node().start().call(w.node()), link.ErrUnreachable)
	})
	t.Run("stale connection", func(t *testing.T) {
		w := newWorld(t, 2)
		ana, bob := w.node().start(), w.node().start()
		testkit.Must(t, ana.call(bob))
		bob.crash()
		wantError(t, ana.call(bob), link.ErrUnreachable)
		ana.awaitPath(bob, link.PathNone)
	})
	t.Run("request in flight", func(t *testing.T) {
		w := newWorld(t, 2)
		ana, bob := w.node().start(), w.node().start()
		result := ana.poll(bob)
		bob.crash()
		wantError(t, receive(w, result), link.ErrUnreachable)
	})
	t.Run("last relay dies", func(t *testing.T) {
		w := newWorld(t, 1)
		result := w.node().start().poll(w.node().start())
		w.relays[0].kill()
		wantError(t, receive(w, result), link.ErrUnreachable)
	})
}

func TestTimeoutAndCancel(t *testing.T) {
	w := newWorld(t, 1)
	ana, bob := w.node().start(), w.node().start()
	ctx, cancel := context.WithTimeout(w.ctx, 20*time.Millisecond)
	defer cancel()
	_, err := link.Call(ctx, ana.Link, bob.id, poll, note{"?"})
	wantError(t, err, link.ErrTimeout)

	ctx, cancel = context.WithCancel(w.ctx)
	cancel()
	_, err = link.Call(ctx, ana.Link, bob.id, poll, note{"?"})
	wantError(t, err, context.Canceled)
	testkit.Must(t, ana.call(bob))
}

func TestDrop(t *testing.T) {
	w := newWorld(t, 1)
	var revoked atomic.Bool
	ana, bob := w.node().start(), w.node()
	bob.opts.Admit = func(attestation.NodeID, attestation.Credential, string) error {
		if revoked.Load() {
			return attestation.ErrRevoked
		}
		return nil
	}
	result := ana.poll(bob.start())
	ana.Drop(bob.id)
	wantError(t, receive(w, result), link.ErrTransport)

	result = ana.poll(bob)
	revoked.Store(true)
	bob.Drop(ana.id)
	wantError(t, receive(w, result), attestation.ErrRevoked)
}

func TestRestartedPeer(t *testing.T) {
	w := newWorld(t, 1)
	ana, bob := w.node().start(), w.node().start()
	testkit.Must(t, ana.call(bob))
	bob.crash()
	testkit.Must(t, ana.call(bob.start()))

	// A poll is sent again, unless a heartbeat fell into the gap.
	result := ana.poll(bob)
	bob.crash()
	bob.start()
	select {
	case bob.answers <- note{"done"}:
		testkit.Must(t, receive(w, result))
	case err := <-result:
		wantError(t, err, link.ErrUnreachable)
	}
}

func TestAQuietCallLearnsThatItsPeerIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	ana, bob := w.node().start(), w.node().start()
	result := make(chan error, 1)
	go func() {
		_, err := link.CallQuietly(w.ctx, ana.Link, bob.id, poll, note{"waiting"})
		result <- err
	}()
	receive(w, bob.polls)
	time.Sleep(time.Second) // the quiet is the case itself: until then the request's own packets would show it
	bob.crash()
	wantError(t, receive(w, result), link.ErrUnreachable)
}

func TestOnePeerCannotTakeEveryHandler(t *testing.T) {
	w := newWorld(t, 1)
	ana, bob, cy := w.node().start(), w.node().start(), w.node().start()
	var results []<-chan error
	for range 128 {
		results = append(results, ana.poll(bob))
	}
	wantError(t, ana.call(bob), link.ErrBusy)
	testkit.Must(t, cy.call(bob))
	close(bob.answers)
	for _, result := range results {
		wantError(t, receive(w, result), link.ErrTransport) // an empty note is a malformed reply
	}
	testkit.Must(t, ana.call(bob))
}
