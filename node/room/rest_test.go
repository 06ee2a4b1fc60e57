package room

import (
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/room/seal"
)

// hush makes every node take the room for long silent.
func (w *world) hush(room attestation.RoomID) {
	for _, h := range w.hosts {
		if r := h.rooms.role(room); r != nil {
			r.core().idle.Store(restAfter)
			r.core().poke.Raise()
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

func TestSpeechShowsThatTheRelayWentSilentDuringARest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	bob, hole := w.hosts["bob"], w.addSinkhole()
	room := w.gather(Spec{})
	w.moveTo(room, hole.url)
	w.rests(room, bob)
	hole.shut.Store(true)
	w.say(bob, room, "is anyone there?")
	w.allHear(room, "is anyone there?")
	if url := w.ana.view(room).Relay; url != w.Relays[0].URL {
		t.Errorf("the room is on %s", url)
	}
}
