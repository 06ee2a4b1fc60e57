package probe

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/node/room"
	"moot/relay"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestACountSeesLossRepeatsAndGaps(t *testing.T) {
	at := func(ms int64) time.Time { return time.UnixMilli(ms) }
	c := count{}
	for _, heard := range [][2]int64{{0, 0}, {1, 20}, {1, 200}, {3, 320}, {maxMessages, 900}} {
		c.note("ana", uint64(heard[0]), at(heard[1]))
	}
	for _, want := range []struct {
		outputs []output
		Tally
	}{
		{[]output{{"ana", 4}}, Tally{GapMS: 300, Lost: 1, Duplicated: 1}},
		{[]output{{"ana", 5}}, Tally{GapMS: 680, Lost: 2, Duplicated: 1}},
		{[]output{{"ana", 4}, {"bob", 7}}, Tally{GapMS: 300, Lost: 8, Duplicated: 1}},
	} {
		if got := c.against(want.outputs, at(1000)); got != want.Tally {
			t.Errorf("against %v: got %+v, want %+v", want.outputs, got, want.Tally)
		}
	}
}

func TestVerdicts(t *testing.T) {
	const one, two = "wss://x:1#one", "wss://x:2#two"
	for want, f := range map[refusal.Code]Failover{
		ErrNoFailover.Code: {From: one, To: one, Epochs: 3},
		ErrMiscount.Code:   {From: one, To: two, Tally: Tally{Duplicated: 1}},
	} {
		if got := f.Verdict(); got == nil || got.Code != want {
			t.Errorf("%+v: got %v, want %s", f, got, want)
		}
	}
}

func TestHostsAreCountedAmongThoseThatAnswer(t *testing.T) {
	s := Survey{Peers: []Peer{{machine: "there"}, {Error: link.ErrUnreachable}, {machine: "here"}, {machine: "there"}}}
	s.numberHosts("here")
	for i, want := range []int{2, 0, 1, 2} {
		if s.Peers[i].Host != want || s.Hosts != 2 || !s.FederationTest {
			t.Fatalf("%+v", s)
		}
	}
}

func TestWhatAPeerCanMakeANodeDo(t *testing.T) {
	services := map[string]*Service{}
	c := fedtest.Start(t, fedtest.Options{Relays: 2, Outbound: true, Setup: func(n *fedtest.Node) func(context.Context) error {
		rooms := room.New(room.Options{DB: n.DB, Link: n.Link, Relays: n.Relays, Directory: n.Directory, Identity: n.Identity, Now: n.Clock.Now, Log: n.Log})
		s := New(Options{DB: n.DB, Identity: n.Identity, Federation: n.Federation, Rooms: rooms, Now: n.Clock.Now, Log: n.Log})
		services[n.Name] = s
		return func(ctx context.Context) error {
			var parts errgroup.Group
			parts.Go(func() error { return rooms.Run(ctx) })
			parts.Go(func() error { return s.Run(ctx) })
			return parts.Wait()
		}
	}}, "ana", "bob", "cid")
	ctx, ana, bob, cid := t.Context(), c.Nodes[0], c.Nodes[1], c.Nodes[2]
	newRoom := func(of *fedtest.Node) cue { return cue{Room: attestation.NewRoomID(of.Identity.Owner.Participant())} }
	enlist := func(from *fedtest.Node, c cue, want error) enlisted {
		t.Helper()
		e, err := link.Call(ctx, from.Link, bob.Node, enlistRoute, c)
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		return e
	}
	step := func(from *fedtest.Node, route link.Route[cue, struct{}], c cue) error {
		_, err := link.Call(ctx, from.Link, bob.Node, route, c)
		return err
	}
	open := func(c cue, who attestation.ParticipantID) {
		d := &drill{Service: services["ana"], cue: c, attendees: []attendee{{"bob", bob.Node, who}}}
		testkit.Must(t, ana.DB.Update(d.open))
	}
	forgotten := func(n *fedtest.Node, id attestation.RoomID) bool {
		_, err := store.Read(n.DB, func(tx *store.Tx) (room.Projection, error) { return services[n.Name].o.Rooms.View(tx, id) })
		return errors.Is(err, room.ErrUnknown) && services[n.Name].playerIn(id) == nil
	}

	t.Run("a drill leaves nothing", func(t *testing.T) {
		var id attestation.RoomID
		result, err := services["ana"].Failover(ctx, Plan{Move: true}, func(relay.URL) error {
			s := services["ana"]
			s.mu.Lock()
			defer s.mu.Unlock()
			id = s.players[ana.Node].room
			return nil
		})
		if err != nil || result.Verdict() != nil || len(result.Members) != 3 {
			t.Fatalf("%+v, %v", result, err)
		}
		for _, n := range c.Nodes {
			testkit.Eventually(t, n.Name+" to forget the room", func() bool { return forgotten(n, id) })
		}
	})
	t.Run("one room at a time, the sender's own", func(t *testing.T) {
		mine := newRoom(ana)
		enlist(cid, mine, ErrNoDrill)
		if first := enlist(ana, mine, nil); enlist(ana, mine, nil) != first {
			t.Error("a repeat made a second player")
		}
		enlist(ana, newRoom(ana), ErrBusy)
		if err := step(cid, dismissRoute, mine); !errors.Is(err, ErrNoDrill) {
			t.Errorf("cid's dismissal got %v", err)
		}
		testkit.Must(t, step(ana, dismissRoute, mine))
	})
	t.Run("no room that is in use", func(t *testing.T) {
		used, key := newRoom(ana), attestation.NewKey()
		open(used, key.Participant())
		testkit.Must(t, services["bob"].o.Rooms.Join(ctx, used.Room, key))
		enlist(ana, used, ErrNoDrill)
	})
	t.Run("no endless history", func(t *testing.T) {
		long := newRoom(ana)
		open(long, enlist(ana, long, nil).Participant)
		testkit.Must(t, step(ana, joinRoute, long))
		rooms, extra := services["ana"].o.Rooms, room.Occupant{Participant: attestation.NewKey().Participant(), Node: ana.Node, Grants: []attestation.Grant{attestation.GrantObserve}}
		testkit.Must(t, ana.DB.Update(func(tx *store.Tx) (err error) {
			for range maxFacts / 2 {
				err = errors.Join(err, rooms.Grant(tx, long.Room, extra), rooms.Revoke(tx, long.Room, extra.Participant))
			}
			return err
		}))
		testkit.Eventually(t, "bob to forget the room", func() bool { return forgotten(bob, long.Room) })
	})
	t.Run("only so often", func(t *testing.T) {
		for range drillBurst {
			next := newRoom(cid)
			enlist(cid, next, nil)
			testkit.Must(t, step(cid, dismissRoute, next))
		}
		enlist(cid, newRoom(cid), ErrTooOften)
		c.Clock.Advance(drillRest)
		enlist(cid, newRoom(cid), nil)
	})
}
