package store

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestOnlyTheOldDefaultCapIsDropped(t *testing.T) {
	rows := map[string][2]string{
		"usual":  {`{"profile":{"budget":{"reply_tokens":8192,"concurrent":4},"name":"usual"},"state":"running"}`, `{"profile":{"budget":{"concurrent":4},"name":"usual"},"state":"running"}`},
		"heir":   {`{"profile":{"parent":"usual","budget":{"reply_tokens":8192,"concurrent":1}}}`, `{"profile":{"parent":"usual","budget":{"concurrent":1}}}`},
		"chosen": {`{"profile":{"budget":{"reply_tokens":9000}}}`},
		"narrow": {`{"profile":{"parent":"chosen","budget":{"reply_tokens":8192}}}`},
		"bare":   {`{"profile":{"name":"bare"},"borrows":{"agent":"usual"}}`},
	}
	agents, dir := NewTable[string, jsontext.Value]("agent"), filepath.Join(t.TempDir(), "store")
	must(t, create(dir, 1))
	old, err := openAsIs(dir)
	must(t, err)
	for name, row := range rows {
		must(t, old.Update(func(tx *Tx) error { return agents.Put(tx, name, jsontext.Value(row[0])) }))
	}
	must(t, old.Close())
	db, err := Open(dir)
	must(t, err)
	must(t, errors.Join(db.View(func(tx *Tx) error {
		for name, row := range rows {
			want := row[1]
			if want == "" {
				want = row[0]
			}
			if got, _, err := agents.Get(tx, name); err != nil || string(got) != want {
				t.Errorf("%s is %s (%v), want %s", name, got, err, want)
			}
		}
		return nil
	}), db.Close()))
}
