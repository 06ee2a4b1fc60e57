package toolsearch

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

// A Wish is a call that an agent wants made.
type Wish struct {
	Tool      string         // SERVER/TOOL
	Arguments jsontext.Value // an object
	Task      string         // the mail that the agent is on, which Guardian judges the call by
	Manual    bool           // the owner decides, whatever the mode
	Within    time.Duration  // for the approval and the call together
}

// modes are ordered from most careful to least.
var modes = []inquirium.ApprovalMode{inquirium.Manual, inquirium.AutoReview, inquirium.FullAccess}

func careful(a, b inquirium.ApprovalMode) inquirium.ApprovalMode {
	return modes[min(slices.Index(modes, a), slices.Index(modes, b))]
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

// terms returns an agent's grant of a server, and the question to put for a call
// under it. A participant is no freer of approval than its controller.
func (s *Service) terms(tx *store.Tx, by agent.Name, name ServerName) (g Grant, asking agent.Asking, err error) {
	a, err := s.o.Agents.Get(tx, by)
	if err != nil {
		return g, asking, err
	}
	held, err := s.Held(tx, by)
	if err != nil {
		return g, asking, err
	}
	if g, err = only(held, name); err != nil {
		return g, asking, err
	}
	asking = agent.Asking{Agent: by, Participant: a.Participant, Origin: agent.FromOwner(), Mode: g.mode(a), Folder: a.Profile.Runtime.Tools.Folder, Request: inquirium.Request{Instructions: a.Profile.Instructions}}
	controller, err := s.o.Controller(tx, by)
	if err != nil || controller == "" {
		return g, asking, err
	}
	_, ceiling, err := s.terms(tx, controller, name)
	if err == nil {
		asking.Mode = careful(asking.Mode, ceiling.Mode)
	}
	return g, asking, err
}

// Call makes one call of a server's tool, if the agent's approval mode admits it.
// It is never repeated: a server that died may have done the work first.
func (s *Service) Call(ctx context.Context, by agent.Name, w Wish) (result Result, err error) {
	name, tool, _ := strings.Cut(w.Tool, "/")
	var (
		g      Grant
		asking agent.Asking
	)
	if err := s.o.DB.View(func(tx *store.Tx) (err error) { g, asking, err = s.terms(tx, by, ServerName(name)); return err }); err != nil {
		return Result{}, err
	}
	if w.Manual {
		asking.Mode = inquirium.Manual
	}
	ctx, cancel := context.WithTimeout(ctx, w.Within)
	defer cancel()
	ctx, end := during(ctx, func(ctx context.Context) error { return s.outlast(ctx, by, g) })
	defer end()

	// The owner is not asked about a call that cannot be made.
	listed, err := s.list(ctx, g)
	if err != nil {
		return Result{}, err
	}
	if named(listed.tools, w.Tool) < 0 {
		return Result{}, ErrUnlisted.Because("MCP server %s lists no tool %.128q", g.Name, tool)
	}
	if err := s.admit(ctx, g, asking, w); err != nil {
		return Result{}, err
	}
	if err := s.use(ctx, g, func(server *server) (err error) {
		result, err = server.call(ctx, tool, w.Arguments)
		return err
	}); err != nil {
		return Result{}, refusal.From(refusal.Agent, err).Then("the call may or may not have taken effect: find out which before you repeat it")
	}
	return result, nil
}

var (
	allow = inquirium.Option{ID: "allow", Label: "Call it once", Kind: inquirium.AllowOnce}
	deny  = inquirium.Option{ID: "deny", Label: "Do not call it", Kind: inquirium.RejectOnce}
)

// admit takes a call from a proposal to a dispatched effect, under a binding of
// its own, since a session that the owner runs has none. Whoever decides does not
// see the tool's description: there the server could argue its own case.
func (s *Service) admit(ctx context.Context, g Grant, asking agent.Asking, w Wish) error {
	asking.Binding, asking.Request.Question = agent.BindingID("mcp:"+attestation.Nonce()), w.Task
	asking.Permission = inquirium.Permission{
		Tool: w.Tool + ", of a granted MCP server", Action: string(w.Arguments), Options: []inquirium.Option{allow, deny},
	}
	proposal := agent.Proposal{Key: "call", Capability: agent.CapWorkbench, Digest: attestation.DigestOf(w.Tool + " " + string(w.Arguments))}
	agents, effect := s.o.Agents, agent.EffectOf(asking.Binding, proposal.Key)
	if err := s.o.DB.Update(func(tx *store.Tx) error {
		if err := agents.Bind(tx, agent.Binding{
			ID: asking.Binding, Agent: asking.Agent, Consumer: agent.MailConsumer, Grants: []agent.Capability{proposal.Capability},
			Review: asking.Mode == inquirium.Manual, Expires: s.o.Now().Add(w.Within + time.Minute),
		}); err != nil {
			return err
		}
		_, err := agents.Propose(tx, asking.Binding, proposal)
		return err
	}); err != nil {
		return err
	}

	verdict := s.o.Permit(ctx, asking)
	var refused error
	err := s.o.DB.Update(func(tx *store.Tx) error {
		// The grant may have gone while the owner read.
		if refused = s.holds(tx, asking.Agent, g); refused == nil && (verdict.Option != allow.ID || ctx.Err() != nil) {
			refused = ErrDenied
			if verdict.Reason != "" && verdict.Option != allow.ID {
				refused = ErrDenied.Because("nothing was done. %s", verdict.Reason)
			}
		}
		if err := agents.Decide(tx, effect, refused == nil); err != nil {
			return err
		}
		if refused == nil {
			if err := agents.Dispatch(tx, effect, proposal.Digest); err != nil {
				return err
			}
		}
		return agents.Release(tx, asking.Binding)
	})
	return cmp.Or(refused, err)
}
