// Package toolsearch lets an agent use the MCP servers that its owner granted,
// without their tools filling its context.
//
//	Search ─▶ the servers' lists ─▶ a model or classifier picks ─▶ a few tools
//	Call ───▶ the gate ─▶ the server ─▶ its result
//
// All that a server says is untrusted text. It is bounded here and fenced by
// whoever shows it to a model; none of it is stored or logged.
package toolsearch

import (
	"context"
	"sync"
	"time"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/permit"
)

// Refusals about granted servers. None repeats a server's words to an agent.
var (
	ErrGrant = refusal.New(refusal.Agent, refusal.Invalid, "bad-mcp-grant",
		"the MCP server cannot be granted", "see `moot mcp grant --help`")
	ErrNotGranted = refusal.New(refusal.Agent, refusal.NotFound, "no-such-mcp-grant",
		"the agent has not been granted that MCP server", "`moot mcp grants` shows its owner what is granted")
	ErrServer = refusal.New(refusal.Agent, refusal.Conflict, "mcp-server-failed",
		"the MCP server failed", "the next use starts it anew; if it fails again, its owner sees why by repeating `moot mcp grant`")
	ErrSearch = refusal.New(refusal.Agent, refusal.Conflict, "tool-search-failed",
		"no tool could be picked", "report it; your owner can choose the model that picks, with `moot role bind toolsearch AGENT`")
	ErrUnlisted = refusal.New(refusal.Agent, refusal.NotFound, "no-such-mcp-tool",
		"the server lists no such tool", "give a name exactly as ToolSearch returned it")
	ErrDenied = refusal.New(refusal.Agent, refusal.Denied, "mcp-call-denied",
		"the call was not approved, and nothing was done", "go on without it, and say what you wanted to do")
)

// Options are the node's parts that a Service needs.
type Options struct {
	DB     *store.DB
	Agents *agent.Service
	Roles  *role.Service
	Gate   *permit.Gate
	// Controller returns the agent that started a team's participant, or "" for any other agent.
	Controller func(*store.Tx, agent.Name) (agent.Name, error)
	Scratch    string // private; holds the working directory of a server that has none
	Version    string
}

// A Service keeps the grants, and runs their servers.
type Service struct {
	o    Options
	pool *pool
}

// New returns the service. It starts no server before one is needed.
func New(o Options) *Service { return &Service{o: o, pool: newPool(o.Scratch, o.Version)} }

// Run deletes the grants of agents as they are removed, and stops every server once ctx ends.
func (s *Service) Run(ctx context.Context) error {
	defer s.pool.close()
	wake.Retry{
		What: "delete a removed agent's MCP grants", Hub: s.o.DB.Hub, Topics: []wake.Topic{agent.ListTopic}, First: time.Second, Limit: time.Minute,
	}.Keep(ctx, func() error { return s.prune(ctx) })
	return nil
}

// use runs fn on a grant's server, which lives no longer than the grant.
func (s *Service) use(ctx context.Context, g Grant, fn func(*server) error) error {
	return s.pool.use(ctx, g, func(ctx context.Context) error { return s.outlast(ctx, g.Agent, g) }, fn)
}

// outlast returns once an agent can no longer use a grant, or ctx ends, and says why.
func (s *Service) outlast(ctx context.Context, name agent.Name, g Grant) error {
	return s.o.DB.Hub.Until(ctx, func() (bool, error) {
		return false, s.o.DB.View(func(tx *store.Tx) error { return s.holds(tx, name, g) })
	}, grants.Topic(), agent.ListTopic)
}

// during returns a context that ends when watch returns, with its error as the cause.
func during(ctx context.Context, watch func(context.Context) error) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { cancel(watch(ctx)) })
	return ctx, func() {
		cancel(nil)
		watching.Wait()
	}
}
