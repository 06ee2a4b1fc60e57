package async

import (
	"context"

	"moot/node/api"
)

// Call is the work of one request to the node.
func Call[In, Out any](client *api.Client, e api.Endpoint[In, Out], in In) func(context.Context) (Out, error) {
	return func(ctx context.Context) (Out, error) { return api.Call(ctx, client, e, in) }
}

// Once is a source of a single state.
func Once[T any](read func(context.Context) (T, error)) Source[T] {
	return func(ctx context.Context, emit func(T)) error {
		value, err := read(ctx)
		if err == nil {
			emit(value)
		}
		return err
	}
}

// Watch is a source that reads now, and again whenever one of the node's topics changes.
func Watch[T any](client *api.Client, topics string, read func(context.Context) (T, error)) Source[T] {
	return func(ctx context.Context, emit func(T)) error {
		return client.OnChange(ctx, topics, func() (bool, error) { return true, Once(read)(ctx, emit) })
	}
}

// Stream is a source of the values of a stream without input that never ends by itself.
func Stream[T any](client *api.Client, s api.Stream[api.None, T]) Source[T] {
	return func(ctx context.Context, emit func(T)) error {
		return api.Follow(ctx, client, s, api.None{}, func(value T) (bool, error) {
			emit(value)
			return true, nil
		})
	}
}
