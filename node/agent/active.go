package agent

import (
	"context"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
)

// An active is what the service knows of a job in progress. Service.mu guards
// hasSlot, reserved, held and workspace.
type active struct {
	payers    []Name  // the agent, then those who pay with it
	step      stepKey // zero outside a round
	session   string  // what no other job may use meanwhile, if anything
	hasSlot   bool
	asker     attestation.NodeID    // who pays
	reserved  bool                  // it has set a part of the budget aside
	held      map[accountKey]Amount // what the accounts count as spent until it is settled
	workspace string
	cancel    context.CancelCauseFunc
}

func (s *Service) activeFor(t terms, cancel context.CancelCauseFunc) *active {
	a := &active{cancel: cancel}
	for _, payer := range t.chain {
		a.payers = append(a.payers, payer.Profile.Name)
	}
	if t.seat != nil {
		a.step = stepKey{t.seat.ID, t.step}
	}
	if t.turn {
		a.session = s.exclusive(t.talk, t.chain[0].Profile)
	}
	return a
}

const jobEnded wake.Topic = "job-ended"

// await waits until try, which runs under s.mu, succeeds.
func (s *Service) await(ctx context.Context, try func() bool) error {
	if ctx.Err() != nil || s.ended.Until(ctx, func() (bool, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return try(), nil
	}, jobEnded) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// enlist lists a job, unless another is at the same step of a round.
func (s *Service) enlist(a *active) bool {
	if a.step != (stepKey{}) && slices.ContainsFunc(s.jobs, func(other *active) bool { return other.step == a.step }) {
		return false
	}
	s.jobs = append(s.jobs, a)
	return true
}

func (s *Service) takeSlot(a *active, slots int64) bool {
	for _, other := range s.jobs {
		if other.hasSlot && a.session != "" && other.session == a.session {
			return false
		}
		if other.hasSlot && other.payers[0] == a.payers[0] {
			slots--
		}
	}
	a.hasSlot = slots > 0
	return a.hasSlot
}

// reserving notes that a job sets budget aside, and reports whether others of the same asker and agent have done so.
func (s *Service) reserving(a *active, does bool) (others bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.reserved = does
	return slices.ContainsFunc(s.jobs, func(other *active) bool {
		return other != a && other.reserved && other.asker == a.asker && other.payers[len(other.payers)-1] == a.payers[len(a.payers)-1]
	})
}

// holding notes what a job has reserved in these accounts, once tx commits.
func (s *Service) holding(tx *store.Tx, a *active, list accounts, amount Amount) {
	held := map[accountKey]Amount{}
	for _, account := range list {
		held[account.key] = amount
	}
	tx.OnCommit(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		a.held = held
	})
}

// split tells apart what an account has used and what calls in flight have reserved in it.
func (s *Service) split(key accountKey, spent Amount) (used, reserved Amount) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.jobs {
		reserved = reserved.plus(a.held[key])
	}
	used = spent.minus(reserved)
	// A call may have begun since spent was read.
	return Amount{Calls: max(used.Calls, 0), Tokens: max(used.Tokens, 0), Cost: max(used.Cost, 0), TimeMS: max(used.TimeMS, 0)}, reserved
}

func (s *Service) delist(a *active) {
	s.mu.Lock()
	if a.reserved {
		s.settled++
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(other *active) bool { return other == a })
	s.mu.Unlock()
	s.ended.Announce(jobEnded)
	if a.workspace != "" {
		s.db.Hub.Announce(workspaceLeft)
	}
}

// halt cancels the jobs that an agent no longer may run.
func (s *Service) halt(name Name, state State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.jobs {
		if slices.Contains(a.payers, name) {
			a.cancel(notRunning(name, state))
		}
	}
	if state == Stopped {
		s.memory.forget(func(m memo) bool { return m.binding.Agent == name })
		delete(s.engines, name)
		delete(s.failures, name)
		delete(s.toolless, name)
		delete(s.pace, name)
	}
}
