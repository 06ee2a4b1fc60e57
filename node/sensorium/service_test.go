package sensorium

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/room"
	"moot/node/room/seal"
	"moot/node/sensorium/record"
)

// A wire is what one node's relay connection gets of a feed.
type wire struct {
	mu     sync.Mutex
	epoch  uint64
	bodies [][]byte
}

// keysOf asks for the feed's key as a watcher does.
func (s shared) keysOf(h *host) *seal.Keyring {
	s.t.Helper()
	reply, err := link.Call(s.ctx, h.o.Link, s.bob.self, lookRoute, lookRequest{Name: s.name, As: h.owner, Watch: true})
	testkit.Must(s.t, err)
	keys := seal.Follow(seal.Audience{Room: reply.Room, Owner: s.bob.self, Number: reply.Audience})
	testkit.Must(s.t, keys.Install(*reply.Key))
	return keys
}

func (s shared) wire(h *host, audience seal.Audience) *wire {
	w := &wire{}
	s.t.Cleanup(h.o.Rooms.Overhear(audience, func(epoch uint64, body []byte) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.epoch, w.bodies = epoch, append(w.bodies, body)
	}))
	return w
}

// holds reports whether a frame shows text, as it is or once opened with keys.
func (w *wire) holds(keys *seal.Keyring, text string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.bodies, func(body []byte) bool {
		letter, _ := keys.Open(w.epoch, body)
		return bytes.Contains(body, []byte(text)) || bytes.Contains(letter.Payload, []byte(text))
	})
}

func (w *wire) await(t *testing.T, keys *seal.Keyring, text string) {
	t.Helper()
	testkit.Eventually(t, "a frame with "+text, func() bool { return w.holds(keys, text) })
}

func TestRefusal01MemberWithoutGrant(t *testing.T) {
	w := newWorld(t, 1)
	s := w.share(t, "build")
	s.write("first")
	s.refused(w.ana, w.ana.owner, ErrNotFound)
	s.watch(w.cy, w.cy.owner).told(ErrNotFound)
	_, hidden := w.ana.Read(w.ctx, s.look(w.ana.owner))
	_, absent := w.ana.Read(w.ctx, Look{Terminal: "bob/other", As: w.ana.owner})
	if hidden.Error() != absent.Error() {
		t.Errorf("a denial tells that the terminal exists: %v, %v", hidden, absent)
	}

	// Even the room's authority, who makes the room's key, gets only ciphertext.
	s.grant(NewGrant{Member: "cy"})
	keys := s.keysOf(w.cy)
	onAna := s.wire(w.ana, keys.Audience)
	s.watch(w.cy, w.cy.owner).sees("first")
	s.write("second")
	onAna.await(t, keys, "second")
	if onAna.holds(seal.Follow(keys.Audience), "second") {
		t.Error("the screen crosses the relay in the clear")
	}
	for _, as := range []attestation.ParticipantID{w.ana.owner, w.cy.owner} {
		if _, err := link.Call(w.ctx, w.ana.o.Link, w.bob.self, lookRoute, lookRequest{Name: s.name, As: as, Watch: true}); !errors.Is(err, ErrNotFound) {
			t.Errorf("ana asks for the key as %s: %v", as, err)
		}
	}

	reviewer := w.addAgent(w.ana, "reviewer")
	s.grant(NewGrant{Member: "reviewer"})
	s.reads(w.ana, reviewer, "second")
	s.refused(w.ana, w.ana.owner, ErrNotFound)
}

func TestRefusal02GrantWithoutMembership(t *testing.T) {
	w := newWorld(t, 1)
	reviewer := w.addAgent(w.ana, "reviewer")
	s := w.share(t, "build", "cy", "ana/reviewer", "ana")
	s.write("first")
	for member, watcher := range map[string]*eye{"cy": s.watch(w.cy, w.cy.owner), "reviewer": s.watch(w.ana, reviewer)} {
		watcher.sees("first")
		before := s.keysOf(w.ana).Current()
		_, err := w.ana.mail.Admin.Remove(w.ctx, w.team, member)
		testkit.Must(t, err)
		watcher.told(ErrNotFound)
		if s.keysOf(w.ana).Current() == before {
			t.Errorf("the key outlives %s's membership", member)
		}
	}
	w.add(w.cy)
	s.refused(w.cy, w.cy.owner, ErrNotFound) // coming back revives no grant

	// An owner who is out no longer learns who else is, and so shows nobody.
	watcher := s.watch(w.ana, w.ana.owner)
	watcher.sees("first")
	_, err := w.ana.mail.Admin.Remove(w.ctx, w.team, "bob")
	testkit.Must(t, err)
	watcher.told(ErrNotFound)
}

func TestRefusal06RevokedViewer(t *testing.T) {
	w := newWorld(t, 1)
	s := w.share(t, "build", "ana", "cy")
	s.write("failing")
	stays, goes, old := s.watch(w.ana, w.ana.owner), s.watch(w.cy, w.cy.owner), s.keysOf(w.cy)
	onCy := s.wire(w.cy, old.Audience)
	goes.sees("failing")
	s.reads(w.cy, w.cy.owner, "failing")

	if left := s.must(w.bob.Revoke(w.ctx, s.name, "cy")).Viewers; len(left) != 1 || left[0].Member != "ana" {
		t.Errorf("the audience is %+v", left)
	}
	s.refused(w.cy, w.cy.owner, ErrNotFound)
	s.write("repaired")
	stays.sees("repaired")
	onCy.await(t, s.keysOf(w.ana), "repaired")
	if onCy.holds(old, "repaired") {
		t.Error("the revoked viewer's key opens the repaired screen")
	}
	goes.told(ErrNotFound)
	goes.neverSaw("repaired")
}

func TestRefusal09SupersededPublication(t *testing.T) {
	w := newWorld(t, 1)
	s := w.share(t, "build")
	old := s.grant(NewGrant{Member: "cy", Control: true})
	s.write("first")
	watcher := s.watch(w.cy, w.cy.owner)
	watcher.sees("first")
	if same := s.must(w.bob.SetImpact(w.ctx, s.name, Test, "")); same.Interface != old.Interface || len(same.Viewers) != 1 {
		t.Errorf("the same class changed the publication: %+v", same)
	}

	now := s.must(w.bob.SetImpact(w.ctx, s.name, Production, "it talks to the live database"))
	if was := now.Withdrawn.Status; now.Interface == old.Interface || now.Descriptor.Supersedes != old.Descriptor.Interface ||
		was.Lifecycle != record.Withdrawn || was.Replacement != now.Descriptor.Interface {
		t.Errorf("after the change: %+v", now)
	}
	validate(t, now.Descriptor, now.Status, now.Withdrawn.Status)
	s.refused(w.cy, w.cy.owner, ErrNotFound)
	watcher.told(ErrNotFound)

	s.grant(NewGrant{Member: "cy", Control: true})
	if sight := s.reads(w.cy, w.cy.owner, "first"); sight.Impact != Production || sight.Interface != now.Interface {
		t.Errorf("under a new grant: %+v", sight)
	}
	if _, err := w.bob.Controller(old.Interface, w.cy.self, w.cy.owner); !errors.Is(err, ErrNotFound) {
		t.Errorf("control of the old publication: %v", err)
	}
	if _, err := sightOf(now.Descriptor, resultOf(old.Descriptor, picture{}, time.Now())); !errors.Is(err, ErrSuperseded) {
		t.Errorf("a frame of the old publication: %v", err)
	}
}

func TestFeed(t *testing.T) {
	w := newWorld(t, 2)

	t.Run("pause hides the screen from everyone", func(t *testing.T) {
		local := w.addAgent(w.bob, "helper")
		s := w.share(t, "pause", "cy", "helper")
		watchers := []*eye{s.watch(w.cy, w.cy.owner), s.watch(w.bob, local), s.watch(w.bob, w.bob.owner)}
		s.write("public")
		for _, e := range watchers {
			e.sees("public")
		}
		validate(t, s.must(w.bob.SetPaused(s.name, true)).Status)
		s.write("hunter2")
		s.refused(w.cy, w.cy.owner, ErrPaused)
		for _, e := range watchers {
			e.told(ErrPaused)
			e.neverSaw("hunter2")
		}
		s.must(w.bob.SetPaused(s.name, false))
		s.write("again")
		for _, e := range watchers {
			e.sees("again")
		}
		s.must(w.bob.Stop(s.name))
		for _, e := range watchers {
			e.told(ErrNotFound)
		}
	})

	t.Run("a grant expires", func(t *testing.T) {
		s := w.share(t, "expiry")
		s.grant(NewGrant{Member: "cy", ForMS: 20_000})
		s.write("early")
		watcher := s.watch(w.cy, w.cy.owner)
		watcher.sees("early")
		w.bob.node.Clock.Advance(20 * time.Second)
		s.write("late")
		watcher.told(ErrNotFound)
		watcher.neverSaw("late")
	})

	t.Run("a round's grant ends with its room", func(t *testing.T) {
		s, id, key := w.share(t, "round"), attestation.NewRoomID(w.bob.owner), attestation.NewKey()
		seat := room.Occupant{Participant: key.Participant(), Node: w.cy.self, Name: "cy/critic", Grants: []attestation.Grant{attestation.GrantObserve}}
		until, rooms := w.bob.o.Now().Add(time.Hour), w.bob.o.Rooms
		testkit.Must(t, w.bob.o.DB.Update(func(tx *store.Tx) error { return rooms.Open(tx, room.Spec{ID: id}) }))
		if _, err := w.bob.GrantSeat(s.name, id, seat, until); !errors.Is(err, ErrNotMember) {
			t.Errorf("a grant without a seat: %v", err)
		}
		testkit.Must(t, w.bob.o.DB.Update(func(tx *store.Tx) error { return rooms.Grant(tx, id, seat) }))
		testkit.Must(t, w.cy.o.Rooms.Join(w.ctx, id, key))
		_, err := w.bob.GrantSeat(s.name, id, seat, until)
		testkit.Must(t, err)
		s.write("panel")
		s.reads(w.cy, seat.Participant, "panel")
		if _, err := w.cy.Read(w.ctx, Look{Terminal: "bob/round", As: seat.Participant, Room: w.team}); !errors.Is(err, ErrNotFound) {
			t.Errorf("a read in another room: %v", err)
		}
		testkit.Must(t, w.bob.o.DB.Update(func(tx *store.Tx) error { return rooms.Close(tx, id) }))
		s.refused(w.cy, seat.Participant, ErrNotFound)
	})

	t.Run("bad input runs nothing", func(t *testing.T) {
		s := w.share(t, "taken")
		for want, n := range map[error]NewTerminal{
			ErrName: {Name: "a/b"}, ErrExists: {Name: s.name}, ErrContext: {Name: "x", Impact: "harmless"},
		} {
			n.Command, n.Dir = []string{"/bin/cat"}, "/"
			if _, err := w.bob.Share(w.ctx, n); !errors.Is(err, want) {
				t.Errorf("%+v: got %v, want %v", n, err, want)
			}
		}
		for i := range maxFeeds + 1 {
			view, err := w.cy.Share(w.ctx, NewTerminal{Name: fmt.Sprint("t", i), Command: []string{"/bin/cat"}, Dir: "/", Rows: 2, Cols: 2})
			if i < maxFeeds && (err != nil || view.Impact != Production) || i == maxFeeds && !errors.Is(err, ErrTooMany) {
				t.Fatalf("terminal %d: %+v, %v", i, view, err)
			}
		}
	})

	t.Run("the feed outlives its relay", func(t *testing.T) {
		s := w.share(t, "failover", "cy")
		watcher := s.watch(w.cy, w.cy.owner)
		s.write("before")
		watcher.sees("before")
		current := w.ana.o.Rooms.Status(w.team).Relay
		for _, r := range w.Relays {
			if r.URL == current {
				r.Stop()
			}
		}
		s.write("during")
		watcher.sees("during")
		keys := s.keysOf(w.cy)
		onCy := s.wire(w.cy, keys.Audience)
		s.write("after")
		onCy.await(t, keys, "after")
		watcher.sees("after")
	})

	t.Run("a revoked node loses the key", func(t *testing.T) {
		s := w.share(t, "banned", "ana", "cy")
		before := s.keysOf(w.ana).Current()
		_, err := w.ana.node.Revoke(w.ctx, "cy")
		testkit.Must(t, err)
		testkit.Eventually(t, "cy's grant ends", func() bool { return len(s.must(w.bob.Get(s.name)).Viewers) == 1 })
		if s.keysOf(w.ana).Current() == before {
			t.Error("the key outlives the node")
		}
	})
}
