package room

import (
	"fmt"
	"slices"
	"testing"

	"moot/attestation"
	"moot/relay"
	"moot/seeddir"
)

func someRelay(priority int) candidate {
	return candidate{Relay: seeddir.Relay{URL: must(relay.MakeURL("127.0.0.1:1", attestation.NewKey().Node())), Priority: priority}}
}

func TestRoomsSpreadOverTheBestTierAndOnlyOrphansMove(t *testing.T) {
	all := []candidate{someRelay(0), someRelay(0), someRelay(0), someRelay(1)}
	load := map[relay.URL]int{}
	for i := range 600 {
		room := attestation.RoomID(fmt.Sprint("room:", i))
		before, after := slices.Clone(all), slices.Clone(all[1:])
		rank(room, before)
		rank(room, after)
		load[before[0].URL]++
		if before[0] != all[0] && after[0] != before[0] {
			t.Fatalf("%s moved though its relay lives", room)
		}
	}
	for _, c := range all {
		if got := load[c.URL]; c.Priority == 0 && got < 100 || c.Priority == 1 && got > 0 {
			t.Errorf("a relay of priority %d got %d of 600 rooms", c.Priority, got)
		}
	}
}

func TestAMoveMustHelpMoreNodesThanItHurts(t *testing.T) {
	here, there := someRelay(0), someRelay(1)
	here.excluded = 1
	if got := improvements([]candidate{there, here}, here.URL); !slices.Equal(got, []candidate{there}) {
		t.Errorf("a relay that works for all gave %v", got)
	}
	there.excluded = 1
	if got := improvements([]candidate{there, here}, here.URL); len(got) > 0 {
		t.Errorf("a relay that strands someone else gave %v", got)
	}
}
