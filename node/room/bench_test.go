package room

import (
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/store"
)

// BenchmarkGather is what a room adds to a round: open, activate, then grant,
// join and ready for one member on another node, and close.
func BenchmarkGather(b *testing.B) {
	w := newWorld(b, 1, "bob")
	for b.Loop() {
		room := w.open(Spec{})
		_, err := w.ana.rooms.Activate(w.ctx, room)
		testkit.Must(b, err)
		w.admit(room, w.hosts["bob"])
		w.decree(func(tx *store.Tx) error { return w.ana.rooms.Close(tx, room) })
	}
}

func BenchmarkSay(b *testing.B) {
	w := newWorld(b, 1, "bob")
	room := w.gather(Spec{})
	for b.Loop() {
		w.say(w.hosts["bob"], room, "Do fish drink water?")
	}
}
