package server

import (
	"context"

	"moot/internal/store"
	"moot/node/api"
	"moot/node/tools/toolsearch"
)

func (s server) routeServers() {
	handle(s.mux, api.ListServers, func(context.Context, none) (api.ServerGrants, error) {
		grants, err := store.Read(s.DB, s.Servers.List)
		return api.ServerGrants{Grants: grants}, err
	})
	handle(s.mux, api.GrantServer, func(ctx context.Context, r request[toolsearch.Grant]) (toolsearch.Granted, error) {
		return s.Servers.Put(ctx, r.in)
	})
	handle(s.mux, api.RevokeServer, func(_ context.Context, r none) (api.None, error) {
		return api.None{}, s.DB.Update(func(tx *store.Tx) error {
			return s.Servers.Revoke(tx, agentIn(r), toolsearch.ServerName(r.arg("server")))
		})
	})
}
