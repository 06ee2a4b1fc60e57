package toolbox

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/agent"
	"moot/node/inquirium"
)

// ErrToken refuses a scoped token that has ended, or never was one.
var ErrToken = refusal.New(refusal.API, refusal.Unauthenticated, "no-scoped-token",
	"the request lacks a current token of an agent", "use `moot mcp --as AGENT`; a token ends with its turn, and when the node stops")

// A Token reaches the tools of one scope, and nothing else.
type Token string

// A Pass is all that a bridge needs to reach its tools.
type Pass struct {
	API   string `json:"api"`
	Token Token  `json:"token"`
}

type grant struct {
	scope Scope
	token Token
	life  context.Context
	end   context.CancelFunc
	calls sync.WaitGroup
}

// grantOf returns a scope's grant. Having one for each bounds their number.
func (b *Box) grantOf(scope Scope) *grant {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, g := range b.grants {
		if g.scope == scope {
			return g
		}
	}
	g := &grant{scope: scope, token: Token(attestation.Nonce() + attestation.Nonce())}
	g.life, g.end = context.WithCancel(context.Background())
	b.grants[attestation.DigestOf(g.token)] = g
	return g
}

// revoke ends a grant and waits for its calls, so none acts afterwards.
func (b *Box) revoke(g *grant) {
	b.mu.Lock()
	delete(b.grants, attestation.DigestOf(g.token))
	b.mu.Unlock()
	g.end()
	g.calls.Wait()
}

// Knows reports whether a token is current.
func (b *Box) Knows(token Token) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.grants[attestation.DigestOf(token)] != nil
}

// Under runs fn in a token's scope, with a context that ends with the token.
func (b *Box) Under(ctx context.Context, token Token, fn func(context.Context, Scope) error) error {
	b.mu.Lock()
	g := b.grants[attestation.DigestOf(token)]
	if g != nil {
		g.calls.Add(1)
	}
	b.mu.Unlock()
	if g == nil {
		return ErrToken
	}
	defer g.calls.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.life, cancel)()
	err := fn(ctx, g.scope)
	if err != nil && g.life.Err() != nil {
		return ErrToken
	}
	return err
}

// Issue returns a pass for a session that the owner runs, for all of an agent's
// rooms or for the one named, or without an agent for rounds alone. It lasts until the node stops.
func (b *Box) Issue(name agent.Name, room, dir string) (Pass, error) {
	if name == "" && (dir == "" || room != "") || dir != "" && !filepath.IsAbs(dir) {
		return Pass{}, shape.ErrShape.Because("a token is for an agent and its rooms, or for a directory by its absolute path")
	}
	scope := Scope{Agent: name, Dir: dir}
	c, err := b.caller(scope)
	if err != nil {
		return Pass{}, err
	}
	if room != "" {
		s, err := c.seat(room)
		if err != nil {
			return Pass{}, err
		}
		scope.Room = s.ID
	}
	return Pass{b.o.API, b.grantOf(scope).token}, nil
}

// Carry is Lend for a round's own tools, and reaches no others.
func (b *Box) Carry(tools []inquirium.Tool) (server inquirium.MCPServer, revoke func()) {
	return b.Lend(Scope{given: &tools})
}

// Lend returns how a harness starts the bridge for one turn. The pass is in a
// private file, since every user of a machine can read command lines. If that
// cannot be written the bridge will refuse to start, and the turn has only text.
func (b *Box) Lend(scope Scope) (server inquirium.MCPServer, revoke func()) {
	g := b.grantOf(scope)
	path := filepath.Join(b.o.Dir, "pass-"+attestation.Nonce())
	raw, err := json.Marshal(Pass{b.o.API, g.token})
	if err == nil {
		err = os.WriteFile(path, raw, 0o600)
	}
	if err != nil {
		b.o.Log.Error("cannot lend tools to a turn", "agent", scope.Agent, "err", err)
	}
	server = inquirium.MCPServer{Command: b.o.Program, Args: []string{"mcp", "--token-file", path}}
	for _, t := range b.Tools(scope) {
		server.Tools = append(server.Tools, t.Name)
	}
	return server, func() {
		b.revoke(g)
		_ = os.Remove(path) // what is left holds a dead token, until the next start
	}
}
