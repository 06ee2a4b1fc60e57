package seeddir

import (
	"cmp"
	"slices"
	"strings"

	"moot/internal/store"
)

// byClaim orders members that share a name: the one that was given it first keeps it.
// A replacement is dated before the member that it replaces, whose ban may come later.
func byClaim(a, b Member) int {
	p, q := a.Passport.Value.Scope, b.Passport.Value.Scope
	return cmp.Or(cmp.Compare(p.Since, q.Since), cmp.Compare(q.Serial, p.Serial), cmp.Compare(a.Node, b.Node))
}

// Namesakes returns the members whose name another keeps, as when two keepers
// gave it without hearing of each other.
func (d *Directory) Namesakes(tx *store.Tx) (losers []Member, _ error) {
	r, err := current(tx)
	if err != nil {
		return nil, err
	}
	var names, shared []string
	prefix := r.Log.indexKey(d.passports.schema, "name ")
	err = index.Scan(tx, store.Range[string]{Prefix: prefix}, func(key string, _ store.Cursor) (bool, error) {
		name, _, _ := strings.Cut(key[len(prefix):], " ")
		if len(names) > 0 && names[len(names)-1] == name {
			shared = append(shared, name)
		}
		names = append(names, name)
		return true, nil
	})
	for _, name := range slices.Compact(shared) {
		members, errMembers := d.members(tx, "name "+name+" ")
		if err = cmp.Or(err, errMembers); len(members) > 1 {
			slices.SortFunc(members, byClaim)
			losers = append(losers, members[1:]...)
		}
	}
	return losers, err
}
