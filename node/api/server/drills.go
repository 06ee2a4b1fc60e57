package server

import (
	"context"

	"moot/node/api"
	"moot/node/ops/probe"
	"moot/relay"
)

func (s server) routeDrills() {
	handle(s.mux, api.DrillFederation, func(ctx context.Context, _ none) (probe.Survey, error) { return s.Probe.Survey(ctx) })
	stream(s.mux, api.DrillFailover, func(ctx context.Context, r request[probe.Plan], show func(probe.Event) error) error {
		result, err := s.Probe.Failover(ctx, r.in, func(url relay.URL) error { return show(probe.Event{Flowing: url}) })
		if err != nil {
			return err
		}
		return show(probe.Event{Result: &result})
	})
}
