package server

import (
	"context"

	"moot/internal/store"
	"moot/node/api"
	"moot/node/tools/profile"
)

func (s server) routeProfiles() {
	handle(s.mux, api.ListProfiles, func(context.Context, none) (profile.Listing, error) {
		return store.Read(s.DB, s.Profiles.List)
	})
	handle(s.mux, api.PutProfile, func(_ context.Context, r request[profile.Profile]) (profile.Profile, error) {
		return s.Profiles.Put(r.in)
	})
	handle(s.mux, api.RemoveProfile, func(_ context.Context, r none) (api.None, error) {
		return api.None{}, s.DB.Update(func(tx *store.Tx) error { return s.Profiles.Remove(tx, agentIn(r), r.arg("profile")) })
	})
}
