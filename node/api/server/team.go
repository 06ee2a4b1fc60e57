package server

import (
	"context"

	"moot/node/api"
	"moot/node/team"
)

func teamIn[In any](r request[In]) team.Name { return team.Name(r.arg("team")) }

func threadIn[In any](r request[In]) team.Handle { return team.Handle(r.arg("handle")) }

func (s server) routeTeams() {
	handle(s.mux, api.OpenTeam, func(_ context.Context, r request[team.Opening]) (team.Team, error) { return s.Teams.Open(r.in) })
	stream(s.mux, api.FollowTeam, func(ctx context.Context, r none, send func(team.Team) error) error {
		return s.Teams.Follow(ctx, teamIn(r), send)
	})
	handle(s.mux, api.StartThread, func(ctx context.Context, r request[team.Assignment]) (team.Thread, error) {
		return s.Teams.Start(ctx, teamIn(r), r.in)
	})
	stream(s.mux, api.FollowThread, func(ctx context.Context, r request[api.ThreadCursor], send func(team.Update) error) error {
		return s.Teams.FollowThread(ctx, teamIn(r), threadIn(r), uint64(r.in.After), send)
	})
	handle(s.mux, api.TellThread, func(_ context.Context, r request[team.Words]) (team.Line, error) {
		return s.Teams.Tell(teamIn(r), threadIn(r), r.in)
	})
	handle(s.mux, api.InterruptThread, func(ctx context.Context, r none) (team.Thread, error) {
		return s.Teams.Interrupt(ctx, teamIn(r), threadIn(r))
	})
}
