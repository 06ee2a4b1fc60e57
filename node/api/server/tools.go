package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/store"
	"moot/node/api"
	"moot/node/permit/guardian"
	"moot/node/tools/profile"
	"moot/node/tools/toolbox"
	"moot/node/tools/toolsearch"
)

func (s server) routeTools() {
	handle(s.mux, api.IssueToken, func(_ context.Context, r request[api.TokenScope]) (toolbox.Pass, error) {
		return s.Toolbox.Issue(r.in.As, r.in.Room, r.in.Dir)
	})
	asAgent(s, api.ListTools, func(_ context.Context, scope toolbox.Scope, _ none) (api.Tools, error) {
		specs, err := s.Toolbox.Specs(scope)
		return api.Tools{Tools: specs, Round: !scope.InRooms()}, err
	})
	asAgent(s, api.CallTool, func(ctx context.Context, scope toolbox.Scope, r request[api.ToolCall]) (api.ToolResult, error) {
		text, err := s.Toolbox.Call(ctx, scope, r.arg("tool"), jsontext.Value(r.in.Arguments))
		return api.ToolResult{Text: text}, err
	})
	s.forAgents[api.FollowTool.Method+" "+api.FollowTool.Path] = true
	stream(s.mux, api.FollowTool, func(ctx context.Context, r request[api.ToolCall], send func(api.ToolResult) error) error {
		ctx = toolbox.WithProgress(ctx, func(line string) { _ = send(api.ToolResult{Progress: line}) }) // a client that has gone ends ctx
		return s.Toolbox.Under(ctx, bearer(r.http), func(ctx context.Context, scope toolbox.Scope) error {
			text, err := s.Toolbox.Call(ctx, scope, r.arg("tool"), jsontext.Value(r.in.Arguments))
			if err != nil {
				return err
			}
			return send(api.ToolResult{Text: text})
		})
	})
	read(s, api.GetGuardian, func(tx *store.Tx, _ none) (guardian.Models, error) { return s.Guardian.Models(tx) })
	write(s, api.BindGuardian, func(tx *store.Tx, r request[guardian.Change]) (guardian.Models, error) {
		return s.Guardian.Bind(tx, r.in)
	})
	read(s, api.ListProfiles, func(tx *store.Tx, _ none) (profile.Listing, error) { return s.Profiles.List(tx) })
	handle(s.mux, api.PutProfile, func(_ context.Context, r request[profile.Profile]) (profile.Profile, error) {
		return s.Profiles.Put(r.in)
	})
	handle(s.mux, api.RemoveProfile, func(_ context.Context, r none) (api.None, error) {
		return api.None{}, s.DB.Update(func(tx *store.Tx) error { return s.Profiles.Remove(tx, agentIn(r), r.arg("profile")) })
	})
	handle(s.mux, api.ListServers, func(context.Context, none) (api.ServerGrants, error) {
		grants, err := store.Read(s.DB, s.Servers.List)
		return api.ServerGrants{Grants: grants}, err
	})
	forward(s.mux, api.GrantServer, s.Servers.Put)
	write(s, api.RevokeServer, func(tx *store.Tx, r none) (api.None, error) {
		return api.None{}, s.Servers.Revoke(tx, agentIn(r), toolsearch.ServerName(r.arg("server")))
	})
}

// asAgent serves an endpoint to agents' tokens. Every other is the owner's, so
// a new endpoint is closed to agents unless it is routed here.
func asAgent[In, Out any](s server, e api.Endpoint[In, Out], fn func(context.Context, toolbox.Scope, request[In]) (Out, error)) {
	s.forAgents[e.Method+" "+e.Path] = true
	handle(s.mux, e, func(ctx context.Context, r request[In]) (out Out, err error) {
		err = s.Toolbox.Under(ctx, bearer(r.http), func(ctx context.Context, scope toolbox.Scope) (err error) {
			out, err = fn(ctx, scope, r)
			return err
		})
		return out, err
	})
}

func bearer(r *http.Request) toolbox.Token {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return toolbox.Token(token)
}
