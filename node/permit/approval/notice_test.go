package approval_test

import (
	"fmt"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/node/permit/approval"
)

func TestWhatCameSinceStaysUnread(t *testing.T) {
	db, inbox := testkit.Store(t), approval.New(attestation.SystemClock)
	tell := func(place approval.Place, n int) {
		testkit.Must(t, db.Update(func(tx *store.Tx) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = inbox.Tell(tx, approval.Notice{Kind: approval.Mentioned, Place: place, Message: fmt.Sprint(place, i), Summary: "news"})
			}
			return err
		}))
	}
	check := func(what string, change func(*store.Tx) error, count, listed int) approval.Unread {
		t.Helper()
		testkit.Must(t, db.Update(change))
		u, err := store.Read(db, inbox.Unread)
		if err != nil || u.Count != count || len(u.Notices) != listed {
			t.Fatalf("%s: %d unread, %d listed: %v", what, u.Count, len(u.Notices), err)
		}
		return u
	}
	read := func(place approval.Place, upTo uint64) func(*store.Tx) error {
		return func(tx *store.Tx) error { return inbox.MarkRead(tx, approval.Reading{Place: place, UpTo: upTo}) }
	}
	forget := func(tx *store.Tx) error { return inbox.Forget(tx, "b1") }
	tell("a", 1500)
	shown := check("more than is kept", read("none", 0), 1500, 100)
	tell("a", 2)
	tell("b", 3)
	check("another tab's older word", read("b", shown.Latest), 1505, 100)
	check("what was shown", read("a", shown.Latest), 5, 5)
	check("a retraction", forget, 4, 4)
	check("the same again", forget, 4, 4)
	check("one place", read("a", 0), 2, 2)
	check("all", read("", 0), 0, 0)
}
