package server

import (
	"context"

	"moot/node/api"
	"moot/node/round/eval"
)

func (s server) routeEvals() {
	handle(s.mux, api.UploadQuestions, func(_ context.Context, r request[api.Bytes]) (eval.Upload, error) { return s.Evals.Upload(r.in) })
	handle(s.mux, api.PlanEval, func(ctx context.Context, r request[eval.Request]) (eval.Plan, error) { return s.Evals.Plan(ctx, r.in) })
	stream(s.mux, api.RunEval, func(ctx context.Context, r request[eval.Request], show func(eval.Progress) error) error {
		return s.Evals.Evaluate(ctx, r.in, show)
	})
	handle(s.mux, api.ListEvals, func(context.Context, none) (api.Evals, error) {
		all, err := s.Evals.List()
		return api.Evals{Evals: all}, err
	})
	handle(s.mux, api.ListScores, func(context.Context, none) (api.Scores, error) {
		all, err := s.Rounds.Requester.Scores()
		return api.Scores{Scores: all}, err
	})
}
