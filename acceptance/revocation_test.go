package acceptance_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/link"
	"moot/node/api"
	"moot/node/federation"
)

// cutOff revokes c, which is connected to a and b over UDP, to the relays in
// all three nodes and to a standalone one. It returns how long it took until c
// itself saw the last of those connections end.
func cutOff(t testing.TB, trio cluster.Trio) time.Duration {
	t.Helper()
	a, b, c := trio.A, trio.B, trio.C
	foreign := func(s api.Status) []federation.RelayStatus {
		return slices.DeleteFunc(s.Relays, func(r federation.RelayStatus) bool { return r.URL.Node() == c.Status.Node })
	}
	connections := func() (n int) {
		s := clustertest.Call(t, c, api.GetStatus, none)
		for _, r := range foreign(s) {
			if r.Connected {
				n++
			}
		}
		return n + len(slices.DeleteFunc(s.Peers, func(p federation.Peer) bool { return p.Path == link.PathNone }))
	}
	testkit.Eventually(t, "c to be connected to two peers and three relays", func() bool {
		clustertest.Call(t, c, api.Ping.At(a.Name), none)
		clustertest.Call(t, c, api.Ping.At(b.Name), none)
		return connections() == 5
	})

	start := time.Now()
	revoked := clustertest.Call(t, a, api.RevokeMember.At(c.Name), none)
	testkit.Eventually(t, "c's connections to end", func() bool { return connections() == 0 })
	took := time.Since(start)
	t.Logf("c's connections ended within %v; unconfirmed: %v %v", took, revoked.Unconfirmed, revoked.UnconfirmedRelays)

	testkit.Eventually(t, "every relay to say why", func() bool {
		return !slices.ContainsFunc(foreign(clustertest.Call(t, c, api.GetStatus, none)), func(r federation.RelayStatus) bool {
			return r.Error == nil || !errors.Is(r.Error, attestation.ErrRevoked)
		})
	})
	return took
}

func TestARevokedMemberIsCutOffEverywhere(t *testing.T) {
	t.Parallel()
	trio := clustertest.Trio(t)
	cutOff(t, trio)
	clustertest.Call(t, trio.A, api.Ping.At(trio.B.Name), none)
}

func BenchmarkRevocation(b *testing.B) {
	var times []time.Duration
	for b.Loop() {
		trio := clustertest.Trio(b)
		times = append(times, cutOff(b, trio))
		for _, n := range trio.Nodes() {
			n.Kill()
		}
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
}
