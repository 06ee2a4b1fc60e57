package errand

import (
	"context"
	"errors"

	"moot/node/api"
	"moot/node/api/broker"
)

// Watch is a source that reads now, and again whenever one of the node's topics changes.
func Watch[T any](client *api.Client, topics string, read Source[T]) Source[T] {
	return func(ctx context.Context, emit func(T)) error {
		for query := (api.WatchQuery{Topics: topics}); ; {
			batch, err := api.Call(ctx, client, api.Watch, query)
			if err == nil && (query.Cursor == "" || len(batch.Changed) > 0) {
				err = read(ctx, emit)
			}
			if err != nil && !errors.Is(err, broker.ErrCursor) {
				return err
			}
			query.Cursor = batch.Cursor
		}
	}
}
