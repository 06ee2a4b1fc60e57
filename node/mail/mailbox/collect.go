package mailbox

import (
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
)

// A hunt keeps a search for many attachments from asking in vain twice.
type hunt struct {
	away    map[attestation.NodeID]error
	refused map[string]map[attestation.NodeID]error // by blob
	unsure  error                                   // why a node that may have the latest blob was not heard
}

func newHunt() *hunt {
	return &hunt{away: map[attestation.NodeID]error{}, refused: map[string]map[attestation.NodeID]error{}}
}

func (h *hunt) try(key string, node attestation.NodeID, fetch func() ([]byte, error)) (content []byte, err error) {
	if err := h.refused[key][node]; err != nil {
		return nil, err
	}
	if err = h.away[node]; err == nil {
		content, err = fetch()
	}
	switch {
	case refusal.Final(err) && h.refused[key] == nil:
		h.refused[key] = map[attestation.NodeID]error{node: err}
	case refusal.Final(err):
		h.refused[key][node] = err
	case err != nil:
		h.away[node], h.unsure = err, err
	}
	return content, err
}

// collect fetches the attachments of the rooms that this node is the host or the standby of.
// It gives one up only when every member has refused it.
func (s *Attachments) collect(ctx context.Context, h *hunt) error {
	due, err := store.Read(s.o.DB, func(tx *store.Tx) ([]chunkRequest, error) { return uncollected.List(tx, "") })
	clear(h.away)
	for _, req := range due {
		key := blobKey(req.Room, req.Digest)
		rs, _, _ := roomStates.Read(s.o.DB, req.Room) // obtain reports a failure
		delete(h.refused[key], rs.Host)               // which may have been fetching it still
		h.unsure = nil
		_, failed := s.obtain(ctx, req.Room, req.Digest, h)
		if failed != nil && h.unsure != nil {
			failed = h.unsure
		} else if failed == nil || refusal.Final(failed) {
			delete(h.refused, key)
			failed = s.o.DB.Update(func(tx *store.Tx) error { return uncollected.Delete(tx, key) })
		}
		err = errors.Join(err, failed)
	}
	return err
}

// lacking returns the attachments in a room's ledger that are not stored here.
func (s *Attachments) lacking(id attestation.RoomID) (all []chunkRequest, _ error) {
	prefix := string(id) + " "
	err := s.o.DB.View(func(tx *store.Tx) error {
		return blobs.Scan(tx, store.Range[string]{Prefix: prefix}, func(key string, b blob) (bool, error) {
			if b.Public && !b.Stored {
				all = append(all, chunkRequest{Room: id, Digest: attestation.Digest(key[len(prefix):])})
			}
			return true, nil
		})
	})
	return all, err
}

// collectAll has collect fetch what a room had before this node became its host or its standby.
func (s *Attachments) collectAll(ctx context.Context, id attestation.RoomID) error {
	prefix := string(id) + " "
	return blobs.Purge(ctx, s.o.DB, prefix, func(tx *store.Tx, key string, b blob) (bool, error) {
		if !b.Public || b.Stored {
			return false, nil
		}
		return false, uncollected.Put(tx, key, chunkRequest{Room: id, Digest: attestation.Digest(key[len(prefix):])})
	})
}

// obtainAll fetches those of a room's attachments that are to be had now.
func (s *Attachments) obtainAll(ctx context.Context, id attestation.RoomID) error {
	all, err := s.lacking(id)
	h := newHunt()
	for _, req := range all {
		if _, err := s.obtain(ctx, id, req.Digest, h); errors.Is(err, store.ErrFull) {
			return err
		}
	}
	return err
}
