package toolsearch

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/permit"
)

// A Wish is a call that an agent wants made.
type Wish struct {
	Tool      string         // SERVER/TOOL
	Arguments jsontext.Value // an object
	Within    time.Duration  // for the approval and the call together
}

func careful(a, b inquirium.ApprovalMode) inquirium.ApprovalMode {
	return inquirium.ApprovalModes[min(slices.Index(inquirium.ApprovalModes, a), slices.Index(inquirium.ApprovalModes, b))]
}

// mode says who decides an agent's calls under a grant. What the grant says is
// meant for the agent that it names, so a child with a mode keeps to its own too.
func (g Grant) mode(a agent.Agent) inquirium.ApprovalMode {
	own := a.Profile.Runtime.Tools.Approval
	mode := cmp.Or(g.Approval, own, inquirium.Manual)
	if a.Profile.Name != g.Agent && own != "" {
		return careful(mode, own)
	}
	return mode
}

// terms returns an agent's grant of a server, and who decides on a call under it.
// A participant is no freer of approval than its controller.
func (s *Service) terms(tx *store.Tx, by agent.Name, name ServerName) (g Grant, mode inquirium.ApprovalMode, err error) {
	a, err := s.o.Agents.Get(tx, by)
	if err != nil {
		return g, "", err
	}
	held, err := s.Held(tx, by)
	if err != nil {
		return g, "", err
	}
	if g, err = only(held, name); err != nil {
		return g, "", err
	}
	controller, err := s.o.Controller(tx, by)
	if err != nil || controller == "" {
		return g, g.mode(a), err
	}
	_, ceiling, err := s.terms(tx, controller, name)
	if err != nil {
		return g, "", err
	}
	return g, careful(g.mode(a), ceiling), nil
}

// Call makes one call of a server's tool, if the gate admits it. ask says who
// calls, and on whose words. The call is never repeated: a server that died may
// have done the work first.
func (s *Service) Call(ctx context.Context, ask permit.Action, w Wish) (result Result, err error) {
	name, tool, _ := strings.Cut(w.Tool, "/")
	var g Grant
	if err := s.o.DB.View(func(tx *store.Tx) (err error) {
		g, ask.Mode, err = s.terms(tx, ask.Agent, ServerName(name))
		return err
	}); err != nil {
		return Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, w.Within)
	defer cancel()
	ctx, end := during(ctx, func(ctx context.Context) error { return s.outlast(ctx, ask.Agent, g) })
	defer end()

	check := func() error {
		listed, err := s.list(ctx, g)
		if err == nil && named(listed.tools, w.Tool) < 0 {
			err = ErrUnlisted.Because("MCP server %s lists no tool %.128q", g.Name, tool)
		}
		return err
	}
	// The owner is not asked about a call that cannot be made. But finding that out
	// starts the server, which others' words may not do unasked.
	if ask.Origin.OwnerAlone() {
		if err := check(); err != nil {
			return Result{}, err
		}
	}
	// Whoever decides does not see the tool's description: there the server could argue its own case.
	ask.Wants, ask.Permission = "asks to use a tool", permit.Once(w.Tool+", of a granted MCP server", string(w.Arguments))
	ask.Holds = func(tx *store.Tx) error { return s.holds(tx, ask.Agent, g) }
	if ruling, err := s.o.Gate.Admit(ctx, ask); err != nil {
		return Result{}, err
	} else if !ruling.Allowed {
		return Result{}, ErrDenied.Because("nothing was done. %s", ruling.Reason)
	}
	if !ask.Origin.OwnerAlone() {
		if err := check(); err != nil {
			return Result{}, err
		}
	}
	if err := s.use(ctx, g, func(server *server) (err error) {
		result, err = server.call(ctx, tool, w.Arguments)
		return err
	}); err != nil {
		return Result{}, refusal.From(refusal.Agent, err).Then("the call may or may not have taken effect: find out which before you repeat it")
	}
	return result, nil
}
