package server

import (
	"context"

	"moot/node/api"
	"moot/node/ops/doctor"
)

func (s server) routeDoctor() {
	handle(s.mux, api.Diagnose, func(ctx context.Context, r request[doctor.Request]) (doctor.Report, error) {
		return s.Doctor.Run(ctx, r.in)
	})
}
