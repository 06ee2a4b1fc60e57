package cluster

import (
	"context"

	"moot/node/api"
)

// awaited is the broker's topics for the state that callers wait on.
const awaited = "round,round-content,engagement,inbox,relay"

// Await reads an endpoint about rounds, invites, relays or the inbox until its
// answer is as wanted. In between it waits on the node's broker. On failure it
// returns the last answer too.
func Await[Out any](ctx context.Context, n *Node, e api.Endpoint[api.None, Out], wanted func(Out) bool) (out Out, err error) {
	// The first watch has no cursor, so it returns at once with one from before the read.
	watch := api.WatchQuery{Topics: awaited}
	for {
		batch, err := api.Call(ctx, n.Client, api.Watch, watch)
		if err != nil {
			return out, err
		}
		watch.Cursor = batch.Cursor
		latest, err := api.Call(ctx, n.Client, e, api.None{})
		if err != nil {
			return out, err
		}
		if out = latest; wanted(out) {
			return out, nil
		}
	}
}
