package server

import (
	"context"

	"moot/internal/store"
	"moot/node/api"
	"moot/node/gateway"
	"moot/node/round"
)

func (s server) routeGateway() {
	handle(s.mux, api.GetGateway, func(context.Context, none) (gateway.Status, error) { return s.Gateway.Status() })
	handle(s.mux, api.SetGateway, func(ctx context.Context, r request[gateway.Change]) (gateway.Status, error) {
		if err := s.Gateway.Set(r.in); err != nil {
			return gateway.Status{}, err
		}
		s.Federation.Directory.Refresh(ctx)
		return s.Gateway.Status()
	})
	read(s, api.ListConsents, func(tx *store.Tx, _ none) (api.Consents, error) {
		all, err := round.Consents(tx)
		return api.Consents{Consents: all}, err
	})
	write(s, api.WithdrawConsent, func(tx *store.Tx, r none) (round.Consent, error) {
		return round.WithdrawConsent(tx, round.ConsentID(r.arg("consent_id")))
	})
}
