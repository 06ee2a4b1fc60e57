package seeddir

import (
	"context"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/relay"
)

func TestFeedSendsOnlyWhatChanged(t *testing.T) {
	db, owner := testkit.Store(t), attestation.NewKey()
	l, err := link.New(link.Options{Key: attestation.NewKey(), DB: db, Relays: relay.NewPool(relay.PoolOptions{})})
	testkit.Must(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	defer l.Run(ended) //nolint:errcheck // only to release it
	d := New(Options{DB: db, Link: l, Now: attestation.SystemClock})

	announce := func(sequence uint64) {
		signed, err := attestation.Sign(owner, Announcement{Issuer: owner.Participant(), Sequence: sequence})
		testkit.Must(t, err)
		testkit.Must(t, db.Update(d.Putting(Pack(signed))))
	}
	found := func() {
		root, err := attestation.SignRoot(owner, owner.Nym(), 1, nil, d.now())
		testkit.Must(t, err)
		testkit.Must(t, db.Update(func(tx *store.Tx) error { return d.Switch(tx, owner.Participant(), false) }))
		testkit.Must(t, db.Update(d.Putting(Pack(root))))
	}
	read := func(what string, from Bookmark, want int) Bookmark {
		t.Helper()
		p, err := store.Read(db, func(tx *store.Tx) (page, error) { return pageFrom(tx, from) })
		if err != nil || len(p.Records) != want || p.More {
			t.Fatalf("%s: %d records, want %d; %v", what, len(p.Records), want, err)
		}
		return p.Next
	}

	found()
	announce(1)
	at := read("from the start", Bookmark{}, 2)
	read("up to date", at, 0)
	announce(2)
	announce(3)
	at = read("after two revisions", at, 1)
	read("from beyond the end, as after a restore", Bookmark{Log: at.Log, After: at.After + 1}, 2)

	found()
	for sequence := range uint64(9) {
		announce(sequence + 1)
	}
	read("from a replaced log", at, 2)
	testkit.Must(t, d.sweep(t.Context()))
	testkit.Must(t, db.View(func(tx *store.Tx) error {
		left, err := entries.After(tx, at.Log, 0, 10)
		if len(left) > 0 {
			t.Errorf("the replaced log keeps %d entries", len(left))
		}
		return err
	}))
}
