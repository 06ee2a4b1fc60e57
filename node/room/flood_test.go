package room

import (
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/internal/store"
	"moot/link"
)

func TestAHostCannotFillAMembersDiskWithFacts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "bob")
	bob, room, seat := w.hosts["bob"], w.open(Spec{}), w.ana.seat(w.ana.agent)
	w.admit(room, bob)
	before := bob.view(room).HighWater
	// The allowance is spent as of a little later, so none returns while the test runs.
	testkit.Must(t, bob.DB.Update(func(tx *store.Tx) error {
		_, err := factMeter.Spend(tx, w.ana.Node.Node, factKiBBurst, bob.Clock.Now().Add(testkit.Patience))
		return err
	}))
	w.decree(func(tx *store.Tx) (err error) {
		for i := 0; i < 4 && err == nil; i++ {
			seat.Name = strings.Repeat("n", 1+i)
			err = w.ana.rooms.Grant(tx, room, seat)
		}
		return err
	})
	testkit.Eventually(t, "the refusal", func() bool { return testkit.Counted(bob.Link.Stats().Refusals, link.ErrBusy) > 0 })
	if stored := bob.view(room).HighWater - before; stored > 0 {
		t.Fatalf("bob stored %d facts past the allowance", stored)
	}
	bob.Clock.Advance(testkit.Patience + 30*time.Second)
	bob.Restart() // the hint runs on the machine's clock
	testkit.Eventually(t, "the facts", func() bool { return bob.view(room).HighWater == before+4 })
}
