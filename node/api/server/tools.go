package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/api"
	"moot/node/tools/toolbox"
)

func (s server) routeTools() {
	handle(s.mux, api.IssueToken, func(_ context.Context, r request[api.TokenScope]) (toolbox.Pass, error) {
		return s.Toolbox.Issue(r.in.As, r.in.Room)
	})
	asAgent(s, api.ListTools, func(_ context.Context, scope toolbox.Scope, _ none) (api.Tools, error) {
		specs, err := s.Toolbox.Specs(scope)
		return api.Tools{Tools: specs}, err
	})
	asAgent(s, api.CallTool, func(ctx context.Context, scope toolbox.Scope, r request[api.ToolCall]) (api.ToolResult, error) {
		text, err := s.Toolbox.Call(ctx, scope, r.arg("tool"), jsontext.Value(r.in.Arguments))
		return api.ToolResult{Text: text}, err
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
