package store

import (
	"errors"
	"fmt"
	"testing"
)

var paged = NewLog[string, int]("test-paged")

func TestAWindowSelectsPartOfOneList(t *testing.T) {
	db, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.Update(func(tx *Tx) (err error) {
		for i := range 15 {
			_, failed := paged.Append(tx, []string{"a", "b", "c"}[i%3], i)
			err = errors.Join(err, failed)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for w, want := range map[Window]string{
		{}:                             "[{1 1} {2 4} {3 7} {4 10} {5 13}]",
		{After: 3}:                     "[{4 10} {5 13}]",
		{Last: 1}:                      "[{5 13}]",
		{Before: 4, Last: 2}:           "[{2 4} {3 7}]",
		{After: 2, Before: 4, Last: 9}: "[{3 7}]",
		{Before: 1}:                    "[]",
		{After: 5}:                     "[]",
	} {
		if got, err := Read(db, func(tx *Tx) ([]Entry[int], error) { return paged.Page(tx, "b", w) }); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%+v: got %v, %v, want %s", w, got, err, want)
		}
	}
}
