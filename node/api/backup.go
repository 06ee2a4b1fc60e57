package api

import (
	"context"

	"moot/internal/store"
)

// Backups, and the recovery of a node that was restored from one.
var (
	GetStoreFormat = Endpoint[None, StoreFormat]{get, "/v1/store", "Tell the store's format"}
	DumpStore      = Stream[StoreFormat, StoreRows]{post, "/v1/store/dump", "Read the whole store as of one moment, agents' private keys included"}
	Recover        = Endpoint[Recovering, Status]{post, "/v1/recovery", "Wait until a restored node has recovered"}
)

// StoreFormat is the version of the layout of the store's rows.
type StoreFormat struct {
	Format int `json:"format"`
}

// StoreRows is a batch of a dump.
type StoreRows struct {
	Rows []store.Row `json:"rows" doc:"Empty in the last batch, and only there."`
}

// Recovering says how long a recovery may wait.
type Recovering struct {
	Finish bool `json:"finish,omitzero" doc:"Go on without the members that do not answer now."`
}

// Dump gives use the node's whole store, as of one moment.
func (c *Client) Dump(ctx context.Context, use func(format int, rows store.Rows) error) error {
	// The node may be an older program than this one.
	stored, err := Call(ctx, c, GetStoreFormat, None{})
	if err != nil {
		return err
	}
	return use(stored.Format, func(visit func([]store.Row) error) error {
		return Follow(ctx, c, DumpStore, stored, func(batch StoreRows) (bool, error) {
			if len(batch.Rows) == 0 {
				return false, nil
			}
			return true, visit(batch.Rows)
		})
	})
}
