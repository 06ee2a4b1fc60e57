package room

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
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

	testkit.Must(t, cy.rooms.take(w.ctx, room, cy.agent, stepLeave))
	testkit.Must(t, cy.rooms.take(w.ctx, room, cy.agent, stepLeave))
	wantErr(t, cy.rooms.Say(w.ctx, message(room, cy.agent, "back")), ErrNoSeat)
	w.say(bob, room, "behind cy's back")
	w.admit(room, cy)
	w.say(cy, room, "back")
	w.hears(cy, room, "hello", "welcome", "back")

	upstream.Validate(t, "room-membership-attestation.v1", must(store.Read(ana.DB, func(tx *store.Tx) (attestation.Signed[attestation.Membership], error) {
		return ana.rooms.Attest(tx, room, bob.agent.Participant())
	})).Raw())
	upstream.Validate(t, "room-policy.v1", must(json.Marshal(must(store.Read(ana.DB, func(tx *store.Tx) (ledger, error) { return load(tx, room) })).Policy)))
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
	grant := func(seat Occupant) error {
		return ana.DB.Update(func(tx *store.Tx) error { return ana.rooms.Grant(tx, spec.ID, seat) })
	}
	testkit.Must(t, open(spec))
	wantErr(t, open(Spec{ID: spec.ID}), ErrExists)
	wantErr(t, open(Spec{ID: attestation.NewRoomID(second.Participant())}), ErrNotAuthority)
	wantErr(t, open(Spec{ID: attestation.NewRoomID(spec.ID.Authority()), MaxMembers: MaxMembers + 1}), shape.ErrShape)
	wantErr(t, grant(ana.seat(attestation.NewKey())), ErrNotListed)
	wantErr(t, grant(Occupant{Participant: second.Participant(), Node: second.Node(), Grants: speak}), seeddir.ErrUnknown)
	wantErr(t, grant(Occupant{Participant: second.Participant(), Node: ana.Node.Node}), shape.ErrShape)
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
	testkit.Eventually(t, "the refusal to be counted", func() bool { return testkit.Counted(ana.rooms.Refusals(), ErrMute) > 0 })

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

func TestTheLargestMessageCanBeRepeated(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	bob, room := w.hosts["bob"], w.gather(Spec{})
	bob.Stop()
	large := strings.Repeat("x", maxMessageBytes-512)
	w.say(w.ana, room, large)
	must(w.ana.rooms.Move(w.ctx, room))
	bob.Start()
	w.hears(bob, room, large)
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
