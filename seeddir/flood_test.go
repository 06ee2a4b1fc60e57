package seeddir_test

import (
	"errors"
	"testing"
	"time"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/seeddir"
)

func TestAMemberCannotRepublishWithoutEnd(t *testing.T) {
	w := start(t, "ana", "eve", "bob")
	ana, eve, bob := w.Nodes[0], w.Nodes[1], w.Nodes[2]
	push := func(n *fedtest.Node, version uint64) error {
		batch := seeddir.Batch{Records: []seeddir.Record{w.note(n.Identity.Node, "k", version, "")}}
		_, err := link.Call(testkit.Context(t), n.Link, ana.Node, link.Route[seeddir.Batch, struct{}]("directory/push"), batch)
		return err
	}
	held := func(n *fedtest.Node) (version uint64) {
		testkit.Must(t, n.DB.View(func(tx *store.Tx) error {
			signed, _, err := w.notes.Get(tx, eve.Node, "k")
			version = signed.Value.Version
			return err
		}))
		return version
	}
	testkit.Must(t, ana.DB.Update(func(tx *store.Tx) error { return ana.Directory.SpendRecords(tx, eve.Node, 8) }))
	var version uint64
	var err error
	for err == nil && version < 32 {
		version++
		err = push(eve, version)
	}
	if !errors.Is(err, seeddir.ErrRate) || refusal.Hint(err) == 0 || held(ana) != version-1 {
		t.Fatalf("version %d got %v, and the directory holds %d", version, err, held(ana))
	}
	testkit.Must(t, push(bob, 1))

	// What the member has queued waits, and then reaches everyone.
	version += 100
	queued := w.note(eve.Identity.Node, "k", version, "")
	publish := func(tx *store.Tx) error {
		_, err := eve.Directory.Publish(tx, queued)
		return err
	}
	testkit.Must(t, eve.DB.Update(publish))
	testkit.Eventually(t, "the refusal of the queued record", func() bool {
		return testkit.Counted(ana.Link.Stats().Refusals, seeddir.ErrRate) > 1 || held(ana) == version // on a slow machine its turn has come
	})
	ana.Clock.Advance(time.Minute)
	testkit.Must(t, eve.DB.Update(publish)) // wakes the lane, whose pause runs on the machine's clock
	testkit.Eventually(t, "the queued record", func() bool { return held(bob) == version })
	if outbox, err := eve.Link.Outbox(); err != nil || len(outbox.Losses) > 0 {
		t.Errorf("lost %+v: %v", outbox.Losses, err)
	}
}
