package doctor

import (
	"context"

	"moot/internal/refusal"
	"moot/internal/store"
)

// Disk examines whether the node can write. It comes first, since a full disk
// shows in every other layer.
func (n Node) Disk() Domain {
	return Examine(func(context.Context, Request) (store.Space, error) { return n.DB.Space() },
		[]Check[store.Space]{{"disk", refusal.Store, checkDisk}})
}

func checkDisk(s store.Space) []Finding {
	if err := s.Err(); err != nil {
		return one(Fail, refusal.From(refusal.Store, err))
	}
	return fine("the store takes %d MiB, and %d MiB are free", s.Used>>20, s.Free>>20)
}
