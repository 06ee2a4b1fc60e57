package room

import (
	"cmp"
	"slices"

	"moot/attestation"
	"moot/relay"
	"moot/seeddir"
)

// A candidate is a connected, announced relay, with what counts against it.
type candidate struct {
	seeddir.Relay
	shunned  bool // it failed the authority a short while ago
	draining bool // it is about to stop
	excluded int  // member nodes that say it does not work for them
}

// at matches a relay by its key, since it may have several addresses.
func at(url relay.URL) func(candidate) bool {
	return func(c candidate) bool { return c.URL.Node() == url.Node() }
}

// Lot decides between relays that are otherwise equal: a room goes to the lowest.
func Lot(room attestation.RoomID, url relay.URL) attestation.Digest {
	return attestation.DigestOf(string(room) + " " + string(url.Node()))
}

// rank sorts relays, best first: those that work for most nodes, then by
// priority tier, then by a hash of room and relay. The hash spreads rooms
// evenly, and a relay's death moves no room but its own.
func rank(room attestation.RoomID, candidates []candidate) {
	shunned := func(c candidate) int {
		if c.shunned || c.draining {
			return 1
		}
		return 0
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(shunned(a), shunned(b)),
			cmp.Compare(a.excluded, b.excluded),
			cmp.Compare(a.Priority, b.Priority),
			cmp.Compare(Lot(room, a.URL), Lot(room, b.URL)),
		)
	})
}

// improvements keeps the relays that work for more nodes than the current one.
// Asking for strictly more is what stops two members, each of whom reaches only
// its own relay, from pulling the room back and forth.
func improvements(candidates []candidate, current relay.URL) []candidate {
	i := slices.IndexFunc(candidates, at(current))
	if i < 0 {
		return candidates
	}
	worst := candidates[i].excluded
	return slices.DeleteFunc(candidates, func(c candidate) bool { return c.shunned || c.draining || c.excluded >= worst })
}
