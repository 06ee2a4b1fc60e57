package dialog

import (
	"context"

	"moot/node/api"
	"moot/node/team"
	"moot/ui/tui/errand"
)

// once is a source of a single state.
func once[T any](read func(context.Context) (T, error)) errand.Source[T] {
	return func(ctx context.Context, emit func(T)) error {
		value, err := read(ctx)
		if err == nil {
			emit(value)
		}
		return err
	}
}

// watched reads an endpoint now, and again whenever one of the topics changes.
func watched[T any](b *box, topics string, e api.Endpoint[api.None, T]) errand.Source[T] {
	return errand.Watch(b.Client, topics, once(call(b, e, api.None{})))
}

// threads is the team's threads, the controller first.
func (b *box) threads(ctx context.Context, emit func([]team.Thread)) error {
	return api.Follow(ctx, b.Client, api.FollowTeam.At(string(b.Team)), api.None{}, func(t team.Team) (bool, error) {
		emit(t.Threads)
		return true, nil
	})
}

// controller returns the controller's thread as it is now. Without a team it is zero.
func (b *box) controller(ctx context.Context) (thread team.Thread, err error) {
	if b.Team == "" {
		return thread, nil
	}
	err = api.Follow(ctx, b.Client, api.FollowTeam.At(string(b.Team)), api.None{}, func(t team.Team) (bool, error) {
		thread = t.Threads[0]
		return false, nil
	})
	return thread, err
}
