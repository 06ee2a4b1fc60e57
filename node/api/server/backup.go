package server

import (
	"context"
	"net/http"
	"slices"

	"moot/internal/store"
	"moot/node/api"
	"moot/node/federation"
)

func (s server) routeBackup() {
	handle(s.mux, api.GetStoreFormat, func(context.Context, none) (api.StoreFormat, error) {
		return api.StoreFormat{Format: store.Format}, nil
	})
	stream(s.mux, api.DumpStore, func(_ context.Context, r request[api.StoreFormat], send func(api.StoreRows) error) error {
		if r.in.Format != store.Format {
			return store.ErrFormat.Because("the store has format %d, not %d", store.Format, r.in.Format).Then("ask for its format again")
		}
		if err := s.DB.Dump(func(rows []store.Row) error { return send(api.StoreRows{Rows: rows}) }); err != nil {
			return err
		}
		return send(api.StoreRows{})
	})
	handle(s.mux, api.Recover, func(ctx context.Context, r request[api.Recovering]) (api.Status, error) {
		wait := s.Federation.AwaitRecovery
		if r.in.Finish {
			wait = s.Recovery.Finish
		}
		if err := wait(ctx); err != nil {
			return api.Status{}, err
		}
		return s.status()
	})
	s.held = s.checkRecovered
}

// whileRecovering is what changes no room, and may be needed to reach the peers
// or to keep one out.
var whileRecovering = []string{
	api.Shutdown.Path, api.Recover.Path, api.DumpStore.Path, api.Ping.Path,
	api.Invite.Path, api.Join.Path, api.AddRelay.Path, api.RevokeMember.Path,
}

// checkRecovered lets the owner of a recovering node read, and little else.
func (s server) checkRecovered(method, path string) error {
	if !s.Federation.Recovering() || method == http.MethodGet || method == http.MethodPost && slices.Contains(whileRecovering, path) {
		return nil
	}
	return federation.ErrRecovering.Then("run `moot recover` to see whom it waits for, and how to go on")
}
