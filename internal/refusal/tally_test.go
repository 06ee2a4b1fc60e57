package refusal

import (
	"fmt"
	"testing"
)

func TestTallyKeepsLayersApartAndStaysBounded(t *testing.T) {
	var tally Tally
	atRoom, atRelay := New(Room, Conflict, "stale-epoch", "", ""), New(Relay, Conflict, "stale-epoch", "", "")
	tally.Add(Link, atRoom)
	tally.Add(Link, atRelay)
	for i := range 2 * maxCauses {
		tally.Add(Link, New(Layer(fmt.Sprint(i)), Denied, "made-up", "", ""))
	}
	tally.Add(Link, atRoom.Because("again"))
	counts := tally.Counts()
	of := func(r *Refusal) uint64 {
		at, _ := counts.find(r.Layer, r.Code)
		return counts[at].Count
	}
	if of(atRoom) != 2 || of(atRelay) != 1 {
		t.Errorf("counted %d at the room and %d at the relay", of(atRoom), of(atRelay))
	}
	if other := of(New(Link, Denied, "other", "", "")); len(counts) != maxCauses+1 || other != maxCauses+2 {
		t.Errorf("holds %d causes, and %d as other", len(counts), other)
	}
}
