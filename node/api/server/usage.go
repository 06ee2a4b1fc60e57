package server

import (
	"context"
	"runtime"
	"runtime/metrics"

	"moot/node/api"
)

func (s server) routeUsage() {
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
