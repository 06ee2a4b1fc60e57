package mcp

import (
	"context"
	"errors"
	"os"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/api"
	"moot/node/tools/toolbox"
)

// ErrTokenFile refuses a bridge whose turn left it no token.
var ErrTokenFile = refusal.New(refusal.CLI, refusal.Unauthenticated, "bad-token-file",
	"the token file cannot be used", "it ends with its turn; for a session of your own, use `moot mcp --as AGENT`")

// Access is how a bridge comes by its agent's token.
type Access struct {
	pass   func(context.Context) (toolbox.Pass, error)
	renews bool
	agent  bool // and not a session that is none
}

// ForSession is for a session that the owner runs. The owner's token serves only
// to fetch the session's. That is done for every call, since a node that has
// restarted knows no earlier token, and may have left its port to a stranger.
func ForSession(h home.Home, scope api.TokenScope) Access {
	owner := api.NewClient(h)
	return Access{renews: true, agent: scope.As != "", pass: func(ctx context.Context) (toolbox.Pass, error) {
		return api.Call(ctx, owner, api.IssueToken, scope)
	}}
}

// ForTurn is for a harness that the node started. It never opens the home.
func ForTurn(path string) Access {
	return Access{agent: true, pass: func(context.Context) (toolbox.Pass, error) {
		raw, err := os.ReadFile(path)
		if err != nil {
			return toolbox.Pass{}, ErrTokenFile.Because("%v", err)
		}
		pass, err := shape.Decode[toolbox.Pass](raw)
		if err != nil {
			return pass, ErrTokenFile.Because("%s holds no token", path)
		}
		return pass, nil
	}}
}

// outlives reports whether err is an absence of the node that the access survives.
func (a Access) outlives(err error) bool {
	return a.renews && (errors.Is(err, home.ErrNotRunning) || errors.Is(err, api.ErrLost))
}

func (a Access) client(ctx context.Context) (*api.Client, error) {
	pass, err := a.pass(ctx)
	return api.NewAgentClient(pass), err
}
