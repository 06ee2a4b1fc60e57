package room

import (
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/room/seal"
)

// hush leaves every node one silent beat from rest.
func (w *world) hush(room attestation.RoomID) {
	for _, h := range w.hosts {
		if r := h.rooms.role(room); r != nil && r.core().idle.Load() < restAfter-1 {
			r.core().idle.Store(restAfter - 1)
		}
	}
}

// rests waits until the members have left the relay.
func (w *world) rests(room attestation.RoomID, members ...*host) {
	w.t.Helper()
	testkit.Eventually(w.t, "the room to rest", func() bool {
		w.hush(room)
		for _, h := range members {
			if s := h.rooms.Status(room); !s.Resting || !s.Live || h.rooms.role(room).core().onRelay() {
				return false
			}
		}
		return w.ana.rooms.Status(room).Resting
	})
}

func TestARestingRoomWakesForWhoeverSpeaks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob", "cy")
	bob, cy := w.hosts["bob"], w.hosts["cy"]
	room := w.gather(Spec{})
	w.rests(room, bob, cy)
	w.say(w.ana, room, "from the authority")
	w.allHear(room, "from the authority")
	w.rests(room, bob, cy)
	w.say(bob, room, "from a member")
	w.allHear(room, "from the authority", "from a member")

	w.rests(room, bob, cy)
	w.ana.Restart()
	w.say(w.ana, room, "after a restart")
	w.allHear(room, "from the authority", "from a member", "after a restart")
}

func TestAFeedWakesItsRoom(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob", "cy")
	bob, cy := w.hosts["bob"], w.hosts["cy"]
	room := w.gather(Spec{})
	w.rests(room, bob, cy)
	audience, heard := seal.Audience{Room: room, Number: 7}, make(chan string, 1)
	defer cy.rooms.Overhear(audience, func(_ uint64, body []byte) {
		select {
		case heard <- string(body):
		default:
		}
	})()
	testkit.Eventually(t, "the feed to reach its viewer", func() bool {
		return bob.rooms.Broadcast(audience, bob.view(room).Epoch, []byte("a screen")) == nil && len(heard) > 0
	})
	if got := <-heard; got != "a screen" {
		t.Errorf("the viewer got %q", got)
	}
}

// blackhole returns a resting room whose relay has gone silent.
func blackhole(t testing.TB) (*world, attestation.RoomID) {
	w := newWorld(t, 1, "bob")
	hole := w.addSinkhole()
	room := w.gather(Spec{})
	w.moveTo(room, hole.url)
	w.rests(room, w.hosts["bob"])
	hole.shut.Store(true)
	return w, room
}

func TestSpeechShowsThatTheRelayWentSilentDuringARest(t *testing.T) {
	t.Parallel()
	w, room := blackhole(t)
	w.say(w.hosts["bob"], room, "is anyone there?")
	w.allHear(room, "is anyone there?")
	if url := w.ana.view(room).Relay; url != w.Relays[0].URL {
		t.Errorf("the room is on %s", url)
	}
}

func BenchmarkBlackholeAtRest(b *testing.B) {
	for range b.N {
		b.StopTimer()
		w, room := blackhole(b)
		b.StartTimer()
		w.say(w.hosts["bob"], room, "is anyone there?")
	}
}
