package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/internal/store"
)

func TestCollectFreesWhatWasDeletedAndKeepsTheRest(t *testing.T) {
	db, texts := testkit.Store(t), store.NewTable[string, []byte]("text")
	put(t, db, counts, map[string]int{"kept": 7})
	for i := range 40 { // from 1 MiB up, values go to the value log
		value := []byte(strings.Repeat("x", []int{300 << 10, 1 << 20}[i%2]))
		testkit.Must(t, db.Update(func(tx *store.Tx) error { return texts.Put(tx, fmt.Sprint(i), value) }))
	}
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		for i := range 40 {
			testkit.Must(t, texts.Delete(tx, fmt.Sprint(i)))
		}
		return nil
	}))
	before, err := db.Space()
	testkit.Must(t, err)
	testkit.Must(t, db.Collect(t.Context()))
	after, err := db.Space()
	testkit.Must(t, err)
	// The value log that is being written to stays until it is full.
	if before.Used < 30<<20 || after.Used > 12<<20 {
		t.Errorf("the store took %d bytes, and then %d", before.Used, after.Used)
	}
	wantCounts(t, db, 7)
}

func TestPurgeAndAnAgendaGoPastOneTransaction(t *testing.T) {
	db, agenda, start := testkit.Store(t), store.NewAgenda[string]("due"), time.Unix(1e9, 0)
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		for i := range 200 {
			key := fmt.Sprintf("%03d", i)
			testkit.Must(t, counts.Put(tx, key, i))
			testkit.Must(t, agenda.Add(tx, start.Add(time.Duration(i)*time.Hour), key))
		}
		return nil
	}))
	var pruned []string
	for range 2 { // the second time, nothing is due
		testkit.Must(t, agenda.Prune(t.Context(), db, start.Add(100*time.Hour), func(tx *store.Tx, key string) error {
			pruned = append(pruned, key)
			return counts.Delete(tx, key)
		}))
	}
	if len(pruned) != 100 || !slices.IsSorted(pruned) {
		t.Errorf("pruned %v", pruned)
	}
	testkit.Must(t, counts.Purge(t.Context(), db, "", func(_ *store.Tx, _ string, n int) (bool, error) { return n%50 != 0, nil }))
	wantCounts(t, db, 100, 150)
}
