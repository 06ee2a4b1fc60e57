package room

import (
	"math/rand/v2"
	"testing"

	"moot/node/room/seal"
)

// A member loses frames at random and stalls for long stretches. Its buffers
// stay bounded, and every message is heard once, in order, or counted as lost.
func TestALaggardCatchesUpOrIsToldWhatItMissed(t *testing.T) {
	filler := make([]byte, maxMessageBytes)
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		authority := history{latest: position{Run: "run"}}
		var member feed
		var heard, lost, last uint64
		sync := func() {
			for member.lags(authority.latest) {
				lost += member.absorb(*authority.after(member.heard, 0, true))
			}
		}
		drain := func() {
			for len(member.queue) > 0 {
				letter := member.pop().Letter
				if letter.Epoch <= last {
					t.Fatalf("seed %d: heard %d after %d", seed, letter.Epoch, last)
				}
				heard, last = heard+1, letter.Epoch
			}
		}
		stalls := seed%2 == 1
		const sent = 200
		for n := range uint64(sent) {
			m := accepted{Letter: seal.Letter{Epoch: n + 1, Payload: filler[:random.IntN(len(filler))]}} // the epoch serves as a label
			if at := authority.add(m); random.IntN(4) > 0 {
				member.offer(at, m)
			}
			sync()
			if max(member.queueBytes, authority.bytes) > bufferBytes+pageMessageBytes {
				t.Fatalf("seed %d: buffers of %d and %d bytes", seed, member.queueBytes, authority.bytes)
			}
			if !stalls || n%50 == 0 {
				drain()
			}
		}
		for drain(); member.lags(authority.latest); drain() {
			sync()
		}
		if heard+lost != sent || last != sent || (lost > 0) != stalls {
			t.Errorf("seed %d: heard %d, up to %d, and lost %d", seed, heard, last, lost)
		}
	}
}
