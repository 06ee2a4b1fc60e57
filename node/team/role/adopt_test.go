package role

import (
	"maps"
	"testing"

	"moot/internal/store"
	"moot/internal/testkit"
)

func TestAdoptKeepsAnEarlierGuardian(t *testing.T) {
	db, err := store.Open(t.TempDir())
	testkit.Must(t, err)
	defer db.Close()
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		return store.NewTable[string, map[string]string]("guardian").Put(tx, "models", map[string]string{"model": "strict", "classifier": ""})
	}))
	check := func(want map[Name]Binding) {
		t.Helper()
		testkit.Must(t, db.Update(Adopt))
		if b, err := store.Read(db, open); err != nil || !maps.Equal(b.Bindings, want) {
			t.Fatalf("got %v, %v; want %v", b.Bindings, err, want)
		}
	}
	check(map[Name]Binding{Guardian: {Agent: "strict"}})
	testkit.Must(t, db.Update(func(tx *store.Tx) error { return New(Options{}).Bind(tx, Guardian, Binding{}) }))
	check(nil)
}
