package server

import (
	"context"

	"moot/internal/store"
	"moot/node/agent/role"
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
	handle(s.mux, api.ListTeamFiles, func(ctx context.Context, r none) (api.TeamFiles, error) {
		paths, err := s.Teams.Files(ctx, teamIn(r))
		return api.TeamFiles{Paths: paths}, err
	})
	handle(s.mux, api.InterruptThread, func(ctx context.Context, r none) (team.Thread, error) {
		return s.Teams.Interrupt(ctx, teamIn(r), threadIn(r))
	})
}

// changeRoles serves an endpoint that changes the roster and answers with it.
func changeRoles[In any](s server, e api.Endpoint[In, role.Roster], change func(*store.Tx, request[In]) error) {
	handle(s.mux, e, func(_ context.Context, r request[In]) (role.Roster, error) {
		if err := s.DB.Update(func(tx *store.Tx) error { return change(tx, r) }); err != nil {
			return role.Roster{}, err
		}
		return store.Read(s.DB, s.Roles.Roster)
	})
}

func (s server) routeRoles() {
	handle(s.mux, api.GetRoster, func(context.Context, none) (role.Roster, error) { return store.Read(s.DB, s.Roles.Roster) })
	changeRoles(s, api.DefineRole, func(tx *store.Tx, r request[role.Definition]) error { return s.Roles.Define(tx, r.in) })
	changeRoles(s, api.RemoveRole, func(tx *store.Tx, r none) error { return s.Roles.Remove(tx, role.Name(r.arg("role"))) })
	changeRoles(s, api.BindRole, func(tx *store.Tx, r request[role.Binding]) error {
		return s.Roles.Bind(tx, role.Name(r.arg("role")), r.in)
	})
	changeRoles(s, api.SaveSet, func(tx *store.Tx, r none) error { return s.Roles.SaveSet(tx, role.SetName(r.arg("set"))) })
	changeRoles(s, api.ApplySet, func(tx *store.Tx, r none) error { return s.Roles.ApplySet(tx, role.SetName(r.arg("set"))) })
	changeRoles(s, api.RemoveSet, func(tx *store.Tx, r none) error { return s.Roles.RemoveSet(tx, role.SetName(r.arg("set"))) })
	handle(s.mux, api.ListModels, func(ctx context.Context, _ none) (api.Models, error) {
		s.Federation.Directory.Refresh(ctx)
		choices, err := s.Roles.Choices(ctx)
		return api.Models{Models: choices}, err
	})
	handle(s.mux, api.SetModel, func(_ context.Context, r request[role.Binding]) (api.None, error) {
		return api.None{}, s.DB.Update(func(tx *store.Tx) error { return s.Teams.SetModel(tx, teamIn(r), r.in) })
	})
	handle(s.mux, api.ListTeams, func(context.Context, none) (api.Teams, error) {
		all, err := store.Read(s.DB, s.Teams.List)
		return api.Teams{Teams: all}, err
	})
	read(s, api.GetTeam, func(tx *store.Tx, r none) (team.Team, error) { return s.Teams.Get(tx, teamIn(r)) })
}
