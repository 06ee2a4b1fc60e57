package room

import (
	"errors"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/node/room/seal"
	"moot/relay"
)

func TestARevokedSeatLearnsThatAndNothingLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob", "eve")
	ana, bob, eve := w.ana, w.hosts["bob"], w.hosts["eve"]
	room := w.gather(Spec{})
	w.say(eve, room, "hello")
	w.allHear(room, "hello")

	// Eve keeps her keys and a channel of her own.
	f := eve.rooms.follower(room)
	testkit.Must(t, f.sync())
	f.mu.Lock()
	request := relay.JoinRequest{Room: room, Epoch: f.view.Epoch, Attestation: f.attested}
	f.mu.Unlock()
	kept := must(eve.Relays.Conn(w.Relays[0].URL).Join(w.ctx, request))

	w.decree(func(tx *store.Tx) error {
		return errors.Join(ana.rooms.Revoke(tx, room, eve.agent.Participant()), ana.rooms.Grant(tx, room, ana.seat(attestation.NewKey())))
	})
	_, later, _ := ana.rooms.role(room).core().keys.Seal(request.Epoch, ana.agent, nil)
	w.until(eve, room, "the session to end", ended)
	_, err := f.keys.Open(request.Epoch, later)
	wantErr(t, err, seal.ErrNoKey)
	for err = nil; err == nil; {
		_, err = kept.Next(w.ctx)
	}
	wantErr(t, err, relay.ErrEvicted)

	u := must(link.Call(w.ctx, eve.Link, ana.Node.Node, syncRoute, syncRequest{Room: room, Report: &report{}}))
	last := ana.view(room).Departed[eve.Node.Node]
	if eve.view(room).HighWater != last || uint64(len(u.Facts)) != last+1 || u.Key != nil || u.Backlog != nil || !u.Attestation.IsZero() {
		t.Errorf("revoked by fact %d, eve is at %d and can get %d facts, key %v", last, eve.view(room).HighWater, len(u.Facts), u.Key != nil)
	}
	wantErr(t, eve.rooms.Join(w.ctx, room, eve.agent), ErrNoSeat)
	w.say(bob, room, "without eve")
	w.hears(bob, room, "hello", "without eve")
}

func TestANodeStaysWhileItHasAnySeat(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	bob, first := w.hosts["bob"], w.hosts["bob"].agent
	room := w.gather(Spec{})
	bob.agent = attestation.NewKey()
	w.admit(room, bob)
	w.decree(func(tx *store.Tx) error { return w.ana.rooms.Revoke(tx, room, first.Participant()) })
	testkit.Must(t, bob.rooms.follower(room).sync())
	wantErr(t, bob.rooms.Say(w.ctx, message(room, first, "gone")), ErrNoSeat)
	w.say(bob, room, "still here")
	w.allHear(room, "still here")
}

func TestANodeRevokedFromTheFederationLosesItsSeats(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob", "eve")
	bob, eve := w.hosts["bob"], w.hosts["eve"]
	room := w.gather(Spec{})
	hers := attestation.NewRoomID(eve.Identity.Owner.Participant())
	testkit.Must(t, eve.DB.Update(func(tx *store.Tx) error {
		return errors.Join(eve.rooms.Open(tx, Spec{ID: hers}), eve.rooms.Grant(tx, hers, bob.seat(bob.agent)))
	}))
	testkit.Must(t, bob.rooms.Join(w.ctx, hers, bob.agent))
	keys := eve.rooms.follower(room).keys

	must(w.ana.Revoke(w.ctx, "eve"))
	testkit.Must(t, bob.DB.Hub.Until(w.ctx, func() (bool, error) { return bob.view(room).Departed[eve.Node.Node] > 0, nil }, Topic(room)))
	_, later, _ := bob.rooms.follower(room).keys.Seal(1, bob.agent, nil)
	_, err := keys.Open(1, later)
	wantErr(t, err, seal.ErrNoKey)
	w.until(bob, hers, "the revoked node's own room to end", ended)
}

func TestBadFactsAreRefusedAndCounted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob", "eve")
	ana, bob, eve := w.ana, w.hosts["bob"], w.hosts["eve"]
	room := w.gather(Spec{})
	must(ana.rooms.Move(w.ctx, room))
	view := ana.view(room)
	w.until(bob, room, "the move", func(s SessionStatus) bool { return s.HighWater == view.HighWater })
	push := func(from *host, key *attestation.Key, content Content) error {
		u := update{Room: content.header().room, Facts: []attestation.Signed[Record]{must(envelop(key, content, ""))}}
		_, err := link.Call(w.ctx, from.Link, bob.Node.Node, pushRoute, u)
		return err
	}
	refused := func(err error, want *refusal.Refusal) {
		t.Helper()
		if wantErr(t, err, want); testkit.Counted(bob.rooms.Refusals(), want) == 0 || bob.view(room).Head != view.Head {
			t.Errorf("%s was not counted, or changed the room", want.Code)
		}
	}
	stranger := newStory(t)
	refused(push(eve, stranger.authority, stranger.facts[0].Content), ErrUnknown)
	refused(push(eve, eve.Identity.Owner, endpoint(view, 9)), ErrNotAuthority)
	refused(push(ana, eve.Identity.Owner, endpoint(view, 9)), ErrSigner)
	refused(push(ana, ana.Identity.Owner, endpoint(view, 1)), ErrStaleEpoch)

	// One node cannot take a step for a seat on another.
	offers := must(stepLeave.offers(view, bob.agent, 0, dawn))
	_, err := link.Call(w.ctx, eve.Link, ana.Node.Node, syncRoute, syncRequest{Room: room, Next: view.next(), Offers: offers})
	wantErr(t, err, ErrNoSeat)

	// A good endpoint is a fact, yet its relay is used only if announced.
	testkit.Must(t, push(ana, ana.Identity.Owner, endpoint(view, 9)))
	w.until(bob, room, "the relay to be refused", func(s SessionStatus) bool { return s.Trouble != nil && s.Trouble.Is(ErrUnannounced) })

	wantErr(t, push(ana, ana.Identity.Owner, endpoint(view, 10)), ErrForked)
	wantErr(t, bob.rooms.Say(w.ctx, message(room, bob.agent, "halted")), ErrForked)
}
