package room

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/relay"
)

func TestKillingRelaysLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, "bob", "cy")
	room := w.gather(Spec{})
	const each = 20
	progress := make(chan struct{}, each)
	var senders errgroup.Group
	for _, h := range w.hosts {
		senders.Go(func() error {
			for i := range each {
				if err := h.rooms.Say(w.ctx, message(room, h.agent, fmt.Sprintf("%s %02d", h.Name, i))); err != nil {
					return err
				}
				if h.Name == "bob" && (i == 2 || i == 10) {
					progress <- struct{}{}
				}
			}
			return nil
		})
	}
	for range 2 {
		select {
		case <-progress:
			epoch := w.ana.view(room).Epoch
			w.relayOf(room).Stop()
			w.until(w.ana, room, "a new epoch", func(s SessionStatus) bool { return s.Epoch > epoch })
		case <-w.ctx.Done():
		}
	}
	testkit.Must(t, senders.Wait())
	order := w.ana.contents(room)
	for name := range w.hosts {
		own := slices.DeleteFunc(slices.Clone(order), func(content string) bool { return !strings.HasPrefix(content, name) })
		if len(own) != each || !slices.IsSorted(own) {
			t.Errorf("from %s: %q", name, own)
		}
	}
	w.allHear(room, order...)
}

func TestARoomOutlivesItsOnlyRelay(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	bob := w.hosts["bob"]
	room := w.gather(Spec{})
	before := w.ana.view(room)
	w.Relays[0].Stop()
	w.until(bob, room, "the loss to show", func(s SessionStatus) bool { return !s.Live })
	w.say(w.ana, room, "local")

	impatient, cancel := context.WithTimeout(w.ctx, time.Millisecond)
	defer cancel()
	m := message(room, bob.agent, "remote")
	wantErr(t, bob.rooms.Say(impatient, m), context.DeadlineExceeded)

	w.Relays[0].Start()
	testkit.Must(t, bob.rooms.Say(w.ctx, m))
	w.allHear(room, "local", "remote")
	if after := bob.view(room); after.Epoch <= before.Epoch || after.Endpoint.Extensions == before.Endpoint.Extensions {
		t.Errorf("a new ring carried on in epoch %d", after.Epoch)
	}
}

func TestASilentRelayIsLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	hole := w.addSinkhole()
	room := w.gather(Spec{})
	w.moveTo(room, hole.url)
	hole.shut.Store(true)
	w.say(w.ana, room, "into the void")
	w.say(w.hosts["bob"], room, "on the next relay")
	w.allHear(room, "into the void", "on the next relay")
	// A move tries the silent relay, the only other one, and comes back.
	if got := must(w.ana.rooms.Move(w.ctx, room)); relay.URL(got.URL) != w.Relays[0].URL {
		t.Errorf("the room is on %s", got.URL)
	}
	w.say(w.hosts["bob"], room, "after the move")
	w.allHear(room, "into the void", "on the next relay", "after the move")
}

func TestTwoHoursWithoutTraffic(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	hole := w.addSinkhole()
	w.Join(w.Found("bob"))
	bob := w.hosts["bob"]
	lasting, brief := w.gather(Spec{}), w.gather(Spec{Expires: w.Clock.Now().Add(time.Hour)})
	w.say(bob, lasting, "before")
	old := must(store.Read(w.ana.DB, func(tx *store.Tx) (attestation.Signed[attestation.Membership], error) {
		return w.ana.rooms.Attest(tx, lasting, bob.agent.Participant())
	}))

	hole.shut.Store(true)
	for _, h := range w.hosts {
		w.until(h, lasting, "the silence to show", func(s SessionStatus) bool { return !s.Live && s.Trouble != nil })
	}
	w.Clock.Advance(2 * time.Hour)
	hole.shut.Store(false)

	w.say(bob, lasting, "after")
	w.allHear(lasting, "before", "after")
	wantErr(t, bob.rooms.Say(w.ctx, message(brief, bob.agent, "too late")), ErrClosed)
	_, err := bob.Relays.Conn(hole.url).Join(w.ctx, relay.JoinRequest{Room: lasting, Epoch: bob.view(lasting).Epoch, Attestation: old})
	if !refusal.Final(err) {
		t.Errorf("an attestation that expired meanwhile got %v", err)
	}
}

func TestAForgottenRoomStaysGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	bob := w.hosts["bob"]
	room := w.gather(Spec{})
	late := must(w.ana.rooms.page(w.ana.view(room), bob.Node.Node, 0))
	testkit.Must(t, bob.DB.Update(func(tx *store.Tx) error { return bob.rooms.Forget(tx, room) }))
	wantErr(t, bob.rooms.apply(w.ana.Node.Node, late, must(late.read(room))), ErrUnknown)
	wantErr(t, bob.rooms.Say(w.ctx, message(room, bob.agent, "anyone?")), ErrUnknown)
	left := must(store.Read(bob.DB, func(tx *store.Tx) ([]store.Entry[attestation.Signed[Record]], error) {
		return facts.After(tx, room, 0, 1)
	}))
	if len(left) > 0 || bob.rooms.Status(room).Running {
		t.Errorf("%d facts are left, and the session is %+v", len(left), bob.rooms.Status(room))
	}
}

func TestARoomMovesToWhereItsMembersCanReach(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, "bob")
	bob := w.hosts["bob"]
	room := w.open(Spec{})
	must(w.ana.rooms.Activate(w.ctx, room))
	others := w.ana.Relays.Conns()
	others = slices.DeleteFunc(others, func(c *relay.Conn) bool { return c.URL() == w.ana.view(room).Relay })
	bob.Relays.Set([]relay.URL{others[0].URL()})
	w.admit(room, bob)
	w.say(bob, room, "here")
	if view := w.ana.view(room); view.Relay != others[0].URL() {
		t.Errorf("the room is on %s in epoch %d", view.Relay, view.Epoch)
	}
}
