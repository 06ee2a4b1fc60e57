package link_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/link"
)

func pair(w *world, direct bool) (ana, bob *node) {
	if direct {
		ana, bob, _ = directPair(w)
		return ana, bob
	}
	ana, bob = w.node().start(), w.node().start()
	testkit.Must(w, ana.call(bob))
	return ana, bob
}

func BenchmarkCall(b *testing.B) {
	for _, path := range []link.Path{link.PathRelay, link.PathDirect} {
		for _, size := range []int{1_000, 1_000_000} {
			b.Run(string(path)+"/"+strconv.Itoa(size), func(b *testing.B) {
				w := newWorld(b, 1)
				ana, bob := pair(w, path == link.PathDirect)
				req := note{strings.Repeat("x", size)}
				for b.Loop() {
					_, err := link.Call(w.ctx, ana.Link, bob.id, echo, req)
					testkit.Must(b, err)
				}
			})
		}
	}
}

// BenchmarkFault times the first call after a fault.
func BenchmarkFault(b *testing.B) {
	for _, c := range []struct {
		name   string
		fault  func(active *testRelay, peer *node)
		want   error
		direct bool
	}{
		{"relay-killed", func(r *testRelay, _ *node) { r.kill() }, nil, false},
		{"relay-silent", func(r *testRelay, _ *node) { r.mute.Store(true) }, nil, false},
		{"peer-killed", func(_ *testRelay, n *node) { n.crash() }, link.ErrUnreachable, false},
		{"peer-restarted", func(_ *testRelay, n *node) { n.crash(); n.start() }, nil, false},
		{"udp-silent", func(_ *testRelay, n *node) { n.opts.UDP.(*firewalled).shut.Store(true) }, nil, true},
		{"direct-peer-killed", func(_ *testRelay, n *node) { n.opts.UDP.(*firewalled).shut.Store(true); n.crash() }, link.ErrUnreachable, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			var total time.Duration
			for b.Loop() {
				w := newWorld(b, 2)
				ana, bob := pair(w, c.direct)
				c.fault(w.busiest(ana.chat(bob)), bob)
				start := time.Now()
				wantError(b, ana.call(bob), c.want)
				total += time.Since(start)
			}
			b.ReportMetric(float64(total)/float64(b.N), "ns/op")
		})
	}
}
