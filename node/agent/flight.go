package agent

import (
	"context"
	"slices"

	"moot/attestation"
	"moot/internal/wake"
)

// A flight is an Invoke in progress. Service.mu guards calling and workspace.
type flight struct {
	line      []Name // the agent, then those who pay with it
	calling   bool   // holds one of the agent's slots
	turnstile string // what no other call may hold meanwhile, if anything
	workspace string
	cancel    context.CancelCauseFunc
}

func names(line []Agent) (all []Name) {
	for _, a := range line {
		all = append(all, a.Profile.Name)
	}
	return all
}

const landing wake.Topic = "landing"

// await waits until try, which runs under s.mu, succeeds.
func (s *Service) await(ctx context.Context, try func() bool) error {
	if ctx.Err() != nil || s.landed.Until(ctx, func() (bool, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return try(), nil
	}, landing) != nil {
		return context.Cause(ctx)
	}
	return nil
}

func (s *Service) board(key stepKey, f *flight) bool {
	if s.flights[key] == nil {
		s.flights[key] = f
	}
	return s.flights[key] == f
}

func (s *Service) takeSlot(f *flight, slots int64) bool {
	for _, other := range s.flights {
		if other.calling && f.turnstile != "" && other.turnstile == f.turnstile {
			return false
		}
		if other.calling && other.line[0] == f.line[0] {
			slots--
		}
	}
	f.calling = slots > 0
	return f.calling
}

func (s *Service) land(key stepKey, f *flight) {
	s.mu.Lock()
	delete(s.flights, key)
	s.mu.Unlock()
	s.landed.Announce(landing)
	if f.workspace != "" {
		s.db.Hub.Announce(vacated)
	}
}

// aside lets Suspend and Stop cancel a call that belongs to no binding.
func (s *Service) aside(ctx context.Context, line []Agent) (_ context.Context, land func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	key, f := stepKey{step: attestation.Nonce()}, &flight{line: names(line), cancel: cancel}
	s.mu.Lock()
	s.board(key, f)
	s.mu.Unlock()
	return ctx, func() {
		cancel(nil)
		s.land(key, f)
	}
}

// halt cancels the calls that an agent no longer may make.
func (s *Service) halt(name Name, state State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.flights {
		if slices.Contains(f.line, name) {
			f.cancel(notRunning(name, state))
		}
	}
	if state == Stopped {
		s.memory.forget(func(m memo) bool { return m.binding.Agent == name })
		delete(s.engines, name)
		delete(s.failures, name)
		delete(s.toolless, name)
	}
}
