// Package guardian decides whether a harness may use a tool, in the approval
// mode that the agent's owner chose.
//
//	         ┌ manual ──────▶ the inbox ─▶ approve or deny
//	Permit ──┼ auto-review ─▶ classifier, if sure ─▶ else Guardian's model
//	         └ full ────────▶ allowed
//
// Whatever nobody has approved in time is denied, and an approval is good for
// one action. The action and the reasons stay in memory: the trace and the log
// say only who decided, and why someone did not.
package guardian

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/inquirium"
	"moot/node/permit/approval"
)

const (
	// maxAction is the longest action, in bytes, that anyone is asked to read.
	maxAction = 256 << 10
	// maxWait bounds a decision for a call that has no deadline, or a far one.
	maxWait = time.Hour
	// maxSpare is the most of a call's time that is kept back for the harness.
	maxSpare = time.Minute
)

// Options are what a Service needs.
type Options struct {
	DB       *store.DB
	Agents   *agent.Service
	Roles    *role.Service // holds which models review
	Inbox    *approval.Inbox
	PeerName func(*store.Tx, attestation.NodeID) string
	Log      *slog.Logger
}

// A Service decides requests. It starts no goroutines.
type Service struct {
	o Options

	mu      sync.Mutex
	waiting map[string]request // by the inbox's subject
}

// New registers the inbox's kind, and clears what a crash left there.
func New(o Options) (*Service, error) {
	s := &Service{o: o, waiting: map[string]request{}}
	o.Inbox.Register(KindPermission, approval.Handler{Detail: s.detail, Decide: s.decide})
	return s, o.DB.Update(s.clear)
}

// Permit is an agent.Permit. It answers before ctx ends, so that a harness that
// is denied can still finish its turn.
func (s *Service) Permit(ctx context.Context, a agent.Asking) inquirium.Verdict {
	wait := maxWait
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		wait = min(wait, left-min(left/4, maxSpare))
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()

	r := s.rule(ctx, a)
	decision := agent.Ruling{Allowed: r.allowed, By: string(r.by), Fallback: string(r.fallback), Cause: string(r.cause)}
	if err := s.o.DB.Update(func(tx *store.Tx) error { return s.o.Agents.TraceRuling(tx, a, decision) }); err != nil {
		r = undecided(StoreFailed) // nothing is done that the owner cannot find later
	}
	s.o.Log.Info("permission decided", "agent", a.Agent, "binding", a.Binding,
		"allowed", r.allowed, "by", r.by, "fallback", r.fallback, "cause", r.cause)
	return r.verdict(a.Permission)
}

func (s *Service) rule(ctx context.Context, a agent.Asking) ruling {
	switch {
	case once(a.Permission, inquirium.AllowOnce).ID == "":
		return undecided(Unsupported) // nobody's approval could be passed on
	case a.Mode == inquirium.FullAccess:
		return ruling{by: ByMode, allowed: true}
	case len(a.Permission.Action) > maxAction:
		return undecided(Oversized)
	case a.Mode != inquirium.AutoReview:
		return s.askOwner(ctx, a)
	}
	bound, err := store.Read(s.o.DB, s.bindings)
	if err != nil {
		return undecided(StoreFailed)
	}
	return s.bench(bound, a).review(ctx, a)
}

// bench charges the calls to the peer whose round caused them. A bound model
// that has gone fails: the agent's own is not who the owner chose to trust.
func (s *Service) bench(bound bindings, a agent.Asking) bench {
	b := bench{consult: func(ctx context.Context, p inquirium.Prompt) (string, error) {
		model := cmp.Or(bound.model.Local(), agent.Model{Agent: a.Agent})
		outcome, err := s.o.Agents.Do(ctx, agent.Job{Origin: a.Origin, Task: agent.Consultation{Model: model, Purpose: agent.PurposeReview, Prompt: p}})
		return outcome.Text, err
	}}
	if bound.classifier.Agent != "" {
		b.classify = func(ctx context.Context, c inquirium.Choice) (inquirium.Distribution, error) {
			outcome, err := s.o.Agents.Do(ctx, agent.Job{Origin: a.Origin, Task: agent.Classification{Model: bound.classifier.Local(), Choice: c}})
			return outcome.Weights, err
		}
	}
	return b
}
