package chaos_test

import (
	"slices"

	"moot/node/corpus"
)

// This file is all that a restore or an adoption may explain.

// forgets reports whether the backup may lack what the node did in an operation.
func (r restore) forgets(o op) bool {
	return r.Node == o.Node && r.Backup < o.End && o.Start < r.Start
}

func (h history) forgotten(o op) bool {
	return slices.ContainsFunc(h.Restores, func(r restore) bool { return r.forgets(o) })
}

// survived reports whether the backup or another node held something.
func (r restore) survived(holds func(state) bool) bool {
	return holds(r.Kept) || slices.ContainsFunc(r.Others, holds)
}

// mayLose reports whether an operation's effect may be gone: its own node forgot it, and
// then or at a later restore it was nowhere but in the home that was lost.
func (h history) mayLose(o op, holds func(state) bool) bool {
	first := slices.IndexFunc(h.Restores, func(r restore) bool { return r.forgets(o) })
	return first >= 0 && slices.ContainsFunc(h.Restores[first:], func(r restore) bool { return !r.survived(holds) })
}

// owed returns an operation as not acknowledged if its effect may be gone.
func (h history) owed(o op, holds func(state) bool) op {
	if h.mayLose(o, holds) {
		o.End = never
	}
	return o
}

// holdsText finds a message in a room's ledger or beside it.
func holdsText(room, text string) func(state) bool {
	return func(s state) bool {
		held, is := s.Rooms[room], func(e entry) bool { return e.Text == text }
		return slices.ContainsFunc(held.Ledger, is) || slices.ContainsFunc(held.Queued, is) || slices.ContainsFunc(held.Unposted, is)
	}
}

// restoredSince reports whether a node was restored after a moment.
func (h history) restoredSince(node string, since tick) bool {
	return slices.ContainsFunc(h.Restores, func(r restore) bool { return r.Node == node && since < r.Start })
}

// lacks reports whether a node was restored from a backup without something that began at a moment. That
// includes what began before the restore's end, when the node's agents could not spend.
func (h history) lacks(node string, since tick, holds func(state) bool) bool {
	return slices.ContainsFunc(h.Restores, func(r restore) bool { return r.Node == node && since < r.End && !holds(r.Kept) })
}

// shaken reports whether either side was restored from before a seat's deal was closed. Rounds do not come back.
func (h history) shaken(q question, query corpus.QueryID, provider string) bool {
	closed := func(s state) bool {
		return slices.ContainsFunc(s.Deals, func(d deal) bool {
			return d.Query == query && d.Payee == workerOf(provider) && d.State != corpus.DealPending
		})
	}
	return h.lacks(q.Node, q.Start, closed) || h.lacks(provider, q.Start, closed)
}

// contested reports whether a ledger's record may have had another number at a moment,
// since it comes after an adopter's start, and that adoption was not yet settled.
func (h history) contested(room string, seq uint64, at tick) bool {
	return slices.ContainsFunc(h.Adoptions, func(a adoption) bool { return a.Room == room && seq > a.From && at < a.Settled })
}

// mayMove reports whether an entry that a node showed need not have kept its place.
func (h history) mayMove(g glimpse, e entry) bool {
	inPlace := func(s state) bool { return slices.Contains(s.Rooms[g.Room].Ledger, e) }
	return h.contested(g.Room, e.Seq, g.Start) || slices.ContainsFunc(h.Restores, func(r restore) bool {
		if r.Start < g.End { // it may have been showing its backup
			return r.Node == g.Node && h.contested(g.Room, e.Seq, r.Backup)
		}
		return r.Node == g.Node && !r.survived(inPlace)
	})
}
