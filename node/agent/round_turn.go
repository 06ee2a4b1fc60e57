package agent

import (
	"context"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A RoundTurn is one step of an agent's seat in a round, which runs at most once.
// Repeating it gives its outcome or its failure again; after a restart, ErrLost or
// ErrInterrupted. A refusal that comes before the reservation leaves the step unused.
type RoundTurn struct {
	Binding BindingID
	Step    string
	Request inquirium.Request // the profile's instructions replace its own
	Look    *Look
	// Bridge is set if the round has a repository. It is how a harness gets the request's tools.
	Bridge Bridge
}

// A Bridge lends tools to a harness, until revoke is called.
type Bridge func([]inquirium.Tool) (server inquirium.MCPServer, revoke func())

func (t RoundTurn) terms(s *Service, tx *store.Tx, payer attestation.NodeID) (terms, error) {
	b, payers, err := s.bound(tx, t.Binding, CapInfer)
	if err == nil && b.Peer != payer {
		err = ErrRebound.Because("the agent was bound for another node")
	}
	if err == nil && payer != "" && payers[0].Profile.Lent() { // as a child does whose parent was changed
		err = ErrNotGranted.Because("agent %s runs on a model that is lent to its owner alone", payers.name())
	}
	return terms{chain: payers, turn: true, talk: b.conversation(), step: t.Step, seat: &b}, err
}

func (t RoundTurn) prepare(ctx context.Context, r *run) error {
	var shown []inquirium.Material
	if t.Look != nil {
		screen, err := r.look(ctx, *t.Look)
		if err != nil {
			return err
		}
		shown = append(shown, screen)
	}
	r.bridged = t.Bridge != nil && r.s.driver(r.profile().Runtime).Tooling == inquirium.MCPTools
	r.unkept = t.Look != nil || t.Bridge != nil
	if err := r.write(ctx, r.recall); err != nil { // after the look, since the screen may hold others' words
		return err
	}
	req := t.Request
	if driver := r.s.driver(r.profile().Runtime); t.Bridge != nil && driver.Tooling != inquirium.NativeTools {
		if driver.Tooling == inquirium.MCPTools && len(req.Tools) > 0 {
			server, revoke := t.Bridge(req.Tools)
			req.MCP, r.revoke = &server, revoke
		}
		if req.Tools = nil; req.MCP == nil || !driver.Sessions { // a command may not know of the bridge
			req = req.WithoutTools()
		}
	} else if len(req.Tools) == 0 {
		req = req.WithoutTools()
	}
	r.toolless = t.Bridge != nil && len(req.Tools) == 0 && req.MCP == nil
	return r.prepareTurn(req, shown...)
}

// prepareTurn writes the call for a request. A screen goes to the runtime, and
// not to whoever decides on its tools.
func (r *run) prepareTurn(req inquirium.Request, screen ...inquirium.Material) (err error) {
	if r.engine, err = r.s.engine(r.armed()); err != nil {
		return err
	}
	req.Instructions = r.profile().Instructions
	r.request = req
	req.Material = append(slices.Clip(req.Material), screen...)
	if r.call = r.engine.Prepare(req); !r.unkept {
		r.call.Session = r.terms.talk.runtimeName(r.profile())
	}
	return r.call.CheckImages()
}

type stepKey struct {
	binding BindingID
	step    string
}

func (k stepKey) row() string { return string(k.binding) + "\x00" + k.step }

// A step is the durable fact that a call was started, and how it ended. With
// neither field set it is running, or was when the node died.
type step struct {
	Digest  attestation.Digest `json:"digest,omitzero"`
	Failure *refusal.Refusal   `json:"failure,omitzero"`
}

var steps = store.NewTable[string, step]("agent-step")

func (r *run) putStep(tx *store.Tx, state step) error {
	if r.terms.seat == nil {
		return nil
	}
	return steps.PutFor(tx, r.active.step.row(), state, r.terms.seat.keep(r.s.now()))
}

// replay answers for a step that was started before.
func (s *Service) replay(key stepKey) (outcome Outcome, done bool, err error) {
	var past step
	if err := s.db.View(func(tx *store.Tx) (err error) {
		past, done, err = steps.Get(tx, key.row())
		return err
	}); err != nil || !done {
		return Outcome{}, err != nil, err
	}
	if outcome, ok := s.Recall(key.binding, key.step); ok {
		return outcome, true, nil
	}
	switch {
	case past.Failure != nil:
		past.Failure.Kind = refusal.Conflict // not stored
		return Outcome{}, true, past.Failure
	case past.Digest != "":
		return Outcome{}, true, ErrLost
	}
	return Outcome{}, true, ErrInterrupted
}
