package server

import (
	"context"

	"moot/internal/store"
	"moot/node/api"
	"moot/node/permit/guardian"
)

func (s server) routeGuardian() {
	handle(s.mux, api.GetGuardian, func(context.Context, none) (guardian.Models, error) {
		return store.Read(s.DB, s.Guardian.Models)
	})
	handle(s.mux, api.BindGuardian, func(_ context.Context, r request[guardian.Change]) (guardian.Models, error) {
		return store.Write(s.DB, func(tx *store.Tx) (guardian.Models, error) { return s.Guardian.Bind(tx, r.in) })
	})
}
