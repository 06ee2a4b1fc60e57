package room

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/link"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/internal/testkit"
	"moot/internal/testkit/upstream"
	"moot/node/room/seal"
	"moot/relay"
	"moot/seeddir"
)

func (h *host) facts(room attestation.RoomID) []attestation.Signed[Record] {
	return must(store.Read(h.DB, func(tx *store.Tx) ([]attestation.Signed[Record], error) { return h.rooms.Facts(tx, room, 0, 1000) }))
}

func TestARoomFromOpeningToClose(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob", "cy")
	ana, bob, cy := w.ana, w.hosts["bob"], w.hosts["cy"]
	room := w.open(Spec{})
	first := must(ana.rooms.Activate(w.ctx, room))
	if again := must(ana.rooms.Activate(w.ctx, room)); first.Epoch != 1 || again.Seq != first.Seq {
		t.Fatalf("activating twice gave epochs %d and %d", first.Epoch, again.Epoch)
	}
	wantErr(t, bob.rooms.Join(w.ctx, room, bob.agent), ErrNoSeat)
	w.grant(room, bob.seat(bob.agent))
	wantErr(t, bob.rooms.Ready(w.ctx, room, bob.agent), ErrNotJoined)
	w.admit(room, bob)
	mark := ana.view(room).HighWater
	if w.admit(room, bob); ana.view(room).HighWater != mark {
		t.Error("repeating grant, join and ready added facts")
	}

	w.say(bob, room, "before cy")
	w.admit(room, cy)
	w.say(cy, room, "hello")
	testkit.Must(t, ana.rooms.Say(w.ctx, message(room, ana.Identity.Owner, "welcome")))
	w.hears(ana, room, "before cy", "hello", "welcome")
	w.hears(bob, room, "before cy", "hello", "welcome")
	w.hears(cy, room, "hello", "welcome")
	if got := bob.heard[1]; got.From != cy.agent.Participant() || got.Node != cy.Node.Node || got.Authority || !ana.heard[1].Authority {
		t.Errorf("bob heard %+v, ana %+v", got, ana.heard[1])
	}

	testkit.Must(t, cy.rooms.Leave(w.ctx, room, cy.agent))
	testkit.Must(t, cy.rooms.Leave(w.ctx, room, cy.agent))
	wantErr(t, cy.rooms.Say(w.ctx, message(room, cy.agent, "back")), ErrNoSeat)
	w.say(bob, room, "behind cy's back")
	w.admit(room, cy)
	w.say(cy, room, "back")
	w.hears(cy, room, "hello", "welcome", "back")

	upstream.Validate(t, "room-membership-attestation.v1", must(store.Read(ana.DB, func(tx *store.Tx) (attestation.Signed[attestation.Membership], error) {
		return ana.rooms.Attest(tx, room, bob.agent.Participant())
	})).Raw())
	upstream.Validate(t, "room-policy.v1", must(json.Marshal(must(store.Read(ana.DB, func(tx *store.Tx) (Policy, error) { return ana.rooms.Policy(tx, room) })))))
	upstream.Validate(t, "room-live-message.v2", must(message(room, bob.agent, "hi").payload())[1:])

	for range 2 {
		w.decree(func(tx *store.Tx) error { return ana.rooms.Close(tx, room) })
	}
	for _, h := range w.hosts {
		w.until(h, room, "the session to end", ended)
		if view := must(Fold(must(readFacts(room, h.facts(room))))); view.State != Closed || view.Head != ana.view(room).Head {
			t.Errorf("%s's facts fold to %+v", h.Name, view)
		}
		if left := must(store.Read(h.DB, func(tx *store.Tx) ([]struct{}, error) { return attended.List(tx, "") })); len(left) > 0 {
			t.Errorf("%s would read the closed room at start-up", h.Name)
		}
	}
	wantErr(t, bob.rooms.Say(w.ctx, message(room, bob.agent, "late")), ErrClosed)
	for _, record := range bob.facts(room) {
		upstream.Validate(t, "agora-record.v1", record.Raw())
		upstream.Validate(t, record.Value.ContentSchema, record.Value.Content)
	}
	if refused := bob.rooms.Refusals(); len(refused) > 0 {
		t.Errorf("an honest room was refused: %v", refused)
	}
}

func TestOnePersonAloneNeedsNoRelay(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	room := w.open(Spec{})
	_, err := w.ana.rooms.Activate(w.ctx, room)
	wantErr(t, err, ErrNoRelay)
	w.admit(room, w.ana)
	w.say(w.ana, room, "one")
	w.ana.Restart()
	w.say(w.ana, room, "two")
	w.hears(w.ana, room, "one", "two")
	if view := w.ana.view(room); view.Epoch != 0 || !view.Members[w.ana.agent.Participant()].Ready {
		t.Errorf("the room is %+v", view)
	}
}

func TestThePolicyAndTheAuthorityAreEnforced(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	ana, second := w.ana, attestation.NewKey()
	spec := Spec{MaxMembers: 1, Access: []attestation.Subject{ana.agent.Participant().Subject(), second.Participant().Subject()}}
	spec.ID = w.open(spec)
	open := func(spec Spec) error {
		return ana.DB.Update(func(tx *store.Tx) error { return ana.rooms.Open(tx, spec) })
	}
	grant := func(seat Seat) error {
		return ana.DB.Update(func(tx *store.Tx) error { return ana.rooms.Grant(tx, spec.ID, seat) })
	}
	testkit.Must(t, open(spec))
	wantErr(t, open(Spec{ID: spec.ID}), ErrExists)
	wantErr(t, open(Spec{ID: attestation.NewRoomID(second.Participant())}), ErrNotAuthority)
	wantErr(t, open(Spec{ID: attestation.NewRoomID(spec.ID.Authority()), MaxMembers: MaxMembers + 1}), shape.ErrShape)
	wantErr(t, grant(ana.seat(attestation.NewKey())), ErrNotListed)
	wantErr(t, grant(Seat{Participant: second.Participant(), Node: second.Node(), Grants: speak}), seeddir.ErrUnknown)
	wantErr(t, grant(Seat{Participant: second.Participant(), Node: ana.Node.Node}), shape.ErrShape)
	testkit.Must(t, grant(ana.seat(ana.agent)))
	wantErr(t, grant(ana.seat(second)), ErrFull)
	wantErr(t, ana.rooms.Say(w.ctx, message(spec.ID, ana.agent, "early")), ErrNotJoined)
	wantErr(t, ana.DB.Update(func(tx *store.Tx) error { return ana.rooms.Revoke(tx, spec.ID, spec.ID.Authority()) }), ErrIrremovable)
}

func TestSixteenJoinAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob", "cy", "di")
	room := w.open(Spec{}) // never activated: the first to join gets it a relay
	seated := map[*attestation.Key]*host{}
	for _, h := range w.hosts {
		for range 4 {
			key := attestation.NewKey()
			seated[key] = h
			w.grant(room, h.seat(key))
		}
	}
	var all errgroup.Group
	for key, h := range seated {
		all.Go(func() error {
			return errors.Join(h.rooms.Join(w.ctx, room, key), h.rooms.Ready(w.ctx, room, key), h.rooms.Say(w.ctx, message(room, key, key.String())))
		})
	}
	testkit.Must(t, all.Wait())
	view := w.ana.view(room)
	if view.HighWater != 3*16+view.Epoch || len(w.ana.contents(room)) != 16 {
		t.Errorf("%d facts in %d epochs, and %d messages", view.HighWater, view.Epoch, len(w.ana.contents(room)))
	}
	for _, h := range w.hosts {
		w.until(h, room, "every fact", func(s SessionStatus) bool { return s.HighWater >= view.HighWater })
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob", "cy")
	ana, bob, cy := w.ana, w.hosts["bob"], w.hosts["cy"]
	room := w.gather(Spec{})
	errRude := refusal.New(refusal.Round, refusal.Denied, "rude", "too rude", "be kind")
	var failed atomic.Bool
	ana.onHear(func(_ context.Context, heard Heard) error {
		switch {
		case heard.Content == "rude":
			return errRude
		case heard.Content == "unlucky" && !failed.Swap(true):
			return store.ErrClosed
		}
		return nil
	})

	m := message(room, bob.agent, "rude")
	if err := bob.rooms.Say(w.ctx, m); !errors.Is(err, errRude) || !refusal.Final(err) {
		t.Fatalf("the handler's refusal came back as %v", err)
	}
	m.Content = "once"
	testkit.Must(t, bob.rooms.Say(w.ctx, m))
	testkit.Must(t, bob.rooms.Say(w.ctx, m))
	other := m
	other.Content = "twice"
	wantErr(t, bob.rooms.Say(w.ctx, other), ErrRefReused)
	other.Content, other.From = m.Content, cy.agent
	wantErr(t, cy.rooms.Say(w.ctx, other), ErrRefReused)
	wantErr(t, bob.rooms.Say(w.ctx, other), ErrSeated)

	m = message(room, bob.agent, "")
	m.Type = "unheard/of"
	wantErr(t, bob.rooms.Say(w.ctx, m), ErrUnheard)
	wantErr(t, bob.rooms.Say(w.ctx, message(room, bob.agent, "\xff")), shape.ErrSyntax)
	wantErr(t, bob.rooms.Say(w.ctx, message(room, bob.agent, strings.Repeat("\x01", 100<<10))), ErrTooLarge)
	w.say(bob, room, "unlucky")

	muted := cy.seat(cy.agent)
	muted.Grants = []attestation.Grant{attestation.GrantObserve}
	w.grant(room, muted)
	wantErr(t, cy.rooms.Say(w.ctx, message(room, cy.agent, "muted")), ErrMute)
	// A node that skips its own check meets the authority's.
	cy.rooms.role(room).send(cy.agent, must(message(room, cy.agent, "muted").payload()))
	testkit.Eventually(t, "the refusal to be counted", func() bool { return ana.rooms.Refusals()[ErrMute.Code] > 0 })

	w.say(bob, room, "last")
	w.allHear(room, "once", "unlucky", "last")
}

func TestASlowHandlerHoldsUpOnlyItsRoom(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	bob := w.hosts["bob"]
	slow, quick := w.gather(Spec{}), w.gather(Spec{})
	entered := make(chan struct{})
	w.ana.onHear(func(ctx context.Context, heard Heard) error {
		if heard.Room == slow {
			close(entered)
			<-ctx.Done()
		}
		return ctx.Err()
	})
	said := make(chan error, 1)
	go func() { said <- bob.rooms.Say(w.ctx, message(slow, bob.agent, "stuck")) }()
	<-entered
	w.say(bob, quick, "free")
	_, err := w.ana.rooms.Move(w.ctx, slow)
	testkit.Must(t, err)
	w.decree(func(tx *store.Tx) error { return w.ana.rooms.Close(tx, slow) })
	wantErr(t, <-said, ErrClosed)
}

func TestALaggardCatchesUpOrIsToldWhatItMissed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	bob := w.hosts["bob"]
	room := w.gather(Spec{})
	resume := make(chan struct{})
	bob.onHear(func(context.Context, Heard) error { <-resume; return nil })
	const sent = 22 // more than bob's queue and ana's history hold together
	filler := strings.Repeat("x", maxMessageBytes-1024)
	for i := range sent {
		w.say(w.ana, room, string(rune('a'+i))+filler)
	}
	f := bob.rooms.follower(room)
	testkit.Eventually(t, "bob to have seen every verdict", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.feed.total == sent
	})
	close(resume)
	testkit.Eventually(t, "every message to be heard or missed", func() bool {
		return len(bob.contents(room))+int(bob.rooms.Status(room).Missed) == sent
	})
	if got := bob.contents(room); len(got) == sent || !slices.IsSorted(got) || got[len(got)-1][0] != 'a'+sent-1 {
		t.Errorf("bob heard %.1q", got)
	}
}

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
		if wantErr(t, err, want); bob.rooms.Refusals()[want.Code] == 0 || bob.view(room).Head != view.Head {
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

func TestALongHistoryComesInPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	room, seat := w.open(Spec{}), w.ana.seat(w.ana.agent)
	w.decree(func(tx *store.Tx) (err error) {
		for i := 0; i < pageFacts && err == nil; i++ {
			seat.Name = strings.Repeat("n", 255+i%2)
			err = w.ana.rooms.Grant(tx, room, seat)
		}
		return err
	})
	w.admit(room, w.hosts["bob"])
	w.say(w.hosts["bob"], room, "caught up")
}

func TestSessionsResumeAfterRestarts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob", "cy")
	ana, bob, cy := w.ana, w.hosts["bob"], w.hosts["cy"]
	room := w.gather(Spec{})
	cy.Stop()
	w.say(bob, room, "while cy is away")
	must(ana.rooms.Move(w.ctx, room)) // the new ring does not hold it
	cy.Start()
	w.allHear(room, "while cy is away")

	ana.Stop()
	said := make(chan error, 1)
	go func() { said <- bob.rooms.Say(w.ctx, message(room, bob.agent, "while ana is away")) }()
	ana.Start()
	testkit.Must(t, <-said)
	w.allHear(room, "while cy is away", "while ana is away")

	cy.Stop()
	w.decree(func(tx *store.Tx) error { return ana.rooms.Close(tx, room) })
	ana.Restart()
	cy.Start()
	testkit.Must(t, cy.DB.Hub.Until(w.ctx, func() (bool, error) { return cy.view(room).State == Closed, nil }, Topic(room)))
}

func TestAttestationsRenewAndRoomsExpire(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	bob := w.hosts["bob"]
	room := w.gather(Spec{Expires: w.Clock.Now().Add(3 * time.Hour)})
	f := bob.rooms.follower(room)
	w.Clock.Advance(40 * time.Second)
	renewed := w.Clock.Now()
	testkit.Eventually(t, "a new attestation", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return !f.attested.Value.Attested.Before(renewed)
	})
	w.Clock.Advance(2 * time.Hour) // as after a sleep: every attestation has lapsed
	w.say(bob, room, "awake")

	w.Clock.Advance(time.Hour)
	wantErr(t, w.ana.rooms.Say(w.ctx, message(room, w.ana.agent, "late")), ErrClosed)
	for _, h := range w.hosts {
		if w.until(h, room, "the session to end", ended); h.view(room).State != Expired {
			t.Errorf("on %s the room is %s", h.Name, h.view(room).State)
		}
	}
}
