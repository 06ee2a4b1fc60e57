package room

import (
	"slices"
	"testing"
	"time"

	"moot/internal/store"
	"moot/internal/testkit"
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

// BenchmarkFailover times a member's first message after the room's relay has
// failed, which by then has also carried the peer link.
func BenchmarkFailover(b *testing.B) {
	for _, fault := range []string{"kill", "blackhole"} {
		b.Run(fault, func(b *testing.B) {
			var gaps []time.Duration
			for b.Loop() {
				w := newWorld(b, 0)
				hole := w.addSinkhole()
				w.Join(w.Found("bob"))
				w.addSinkhole()
				room := w.gather(Spec{})
				w.moveTo(room, hole.url)
				start := time.Now()
				if fault == "kill" {
					w.Relays[0].Stop()
				} else {
					hole.shut.Store(true)
				}
				w.say(w.hosts["bob"], room, "still there?")
				gaps = append(gaps, time.Since(start))
			}
			slices.Sort(gaps)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(gaps[len(gaps)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(gaps[len(gaps)-1].Seconds()*1000, "worst-ms")
		})
	}
}
