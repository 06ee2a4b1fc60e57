package seeddir

import (
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/store"
)

func TestAFollowerReadsARestoredLogFromItsStart(t *testing.T) {
	testkit.Must(t, testkit.Store(t).Update(func(tx *store.Tx) error {
		testkit.Must(t, replicas.Put(tx, inUse, replica{Log: "log"}))
		for range 3 {
			_, err := entries.Append(tx, "log", entry{})
			testkit.Must(t, err)
		}
		// The follower's two entries may be others than the two that stand there now.
		mark := Bookmark{Log: "log", After: 2}
		for _, want := range []int{1, 3, 3} {
			p, err := pageFrom(tx, mark)
			if testkit.Must(t, err); len(p.Records) != want {
				t.Errorf("from %v: got %d records, want %d", mark, len(p.Records), want)
			}
			mark.Log = p.Next.Log
			testkit.Must(t, Restored(tx))
		}
		return nil
	}))
}
