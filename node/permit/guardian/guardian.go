// Package guardian is auto-review: models that decide on an action in the owner's
// place. The gate asks it only about a turn that holds the owner's words alone.
//
//	Review ─▶ the classifier, if it is sure ─▶ else Guardian's model
package guardian

import (
	"cmp"
	"context"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/inquirium"
)

// Options are what a Service needs.
type Options struct {
	DB     *store.DB
	Agents *agent.Service
	Roles  *role.Service // holds which models review
}

// A Service reviews actions.
type Service struct{ o Options }

// New returns the service.
func New(o Options) *Service { return &Service{o} }

// Review decides on an action before the deadline that ctx must have.
func (s *Service) Review(ctx context.Context, a agent.Asking) Ruling {
	bound, err := store.Read(s.o.DB, s.bindings)
	if err != nil {
		return Undecided(StoreFailed)
	}
	return s.bench(bound, a).review(ctx, a)
}

// bench returns who reviews. A bound model that has gone fails: the agent's own
// is not who the owner chose to trust.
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
