package server

import (
	"context"
	"runtime"
	"runtime/metrics"

	"moot/node/api"
	"moot/node/ops/doctor"
	"moot/node/ops/probe"
	"moot/relay"
)

func (s server) routeChecks() {
	handle(s.mux, api.DrillFederation, func(ctx context.Context, _ none) (probe.Survey, error) { return s.Probe.Survey(ctx) })
	stream(s.mux, api.DrillFailover, func(ctx context.Context, r request[probe.Plan], show func(probe.Event) error) error {
		result, err := s.Probe.Failover(ctx, r.in, func(url relay.URL) error { return show(probe.Event{Flowing: url}) })
		if err != nil {
			return err
		}
		return show(probe.Event{Result: &result})
	})
	forward(s.mux, api.Diagnose, s.Doctor.Run)
	handle(s.mux, api.DiagnoseLoss, func(ctx context.Context, _ none) (doctor.Report, error) {
		return doctor.Doctor{s.Loss}.Run(ctx, doctor.Request{})
	})
	handle(s.mux, api.GetUsage, func(ctx context.Context, _ none) (u api.Usage, err error) {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(heap)
		u.HeapBytes, u.Goroutines = heap[0].Value.Uint64(), runtime.NumGoroutine()
		if u.Disk, err = s.DB.Space(); err == nil {
			u.Tables, err = s.DB.Tallies(ctx)
		}
		return u, err
	})
}
