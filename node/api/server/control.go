package server

import (
	"context"

	"moot/node/api"
	"moot/node/sensorium/control"
)

// No route here is open to an agent's token: only people type.
func (s server) routeControl() {
	handle(s.mux, api.ClaimControl, func(ctx context.Context, r request[control.Claim]) (control.Hold, error) {
		return s.Control.Claim(ctx, r.arg("owner")+"/"+r.arg("name"), r.in)
	})
	handle(s.mux, api.ReleaseControl, func(ctx context.Context, r request[control.Release]) (api.None, error) {
		return api.None{}, s.Control.Release(ctx, r.arg("owner")+"/"+r.arg("name"), r.in)
	})
	handle(s.mux, api.TypeInto, func(ctx context.Context, r request[control.Input]) (control.Receipt, error) {
		return s.Control.Type(ctx, r.arg("owner")+"/"+r.arg("name"), r.in)
	})
}
