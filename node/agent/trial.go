package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A Trial is a turn that only measures an agent. It has the agent's instructions,
// slots and daily budget, but no tools, and a session that ends with it.
type Trial struct {
	Agent   Name
	Request inquirium.Request
	// Wanted ends the wait for a slot. It does not cut a call short, which is paid for by then.
	Wanted context.Context
	// Keep stores an answer in the commit that settles it.
	Keep func(*store.Tx, Outcome) error
}

func (t Trial) terms(s *Service, tx *store.Tx, payer attestation.NodeID) (terms, error) {
	payers, err := s.speaking(tx, t.Agent, payer)
	if err != nil {
		return terms{}, err
	}
	if !slices.Contains(payers[0].Profile.Grants, CapInfer) {
		return terms{}, ErrNotGranted.Because("agent %s was not granted %s", t.Agent, CapInfer)
	}
	return terms{chain: payers}, payers[0].Profile.lends()
}

func (t Trial) prepare(_ context.Context, r *run) (err error) {
	p := r.profile()
	if err := r.s.await(t.Wanted, func() bool { return r.s.takeSlot(r.active, p.Budget.Concurrent) }); err != nil {
		return err
	}
	p.Runtime, t.Request.Instructions = withoutOwnersSetup(p.Runtime), p.Instructions
	if r.engine, err = r.s.engine(p); err != nil {
		return err
	}
	r.call, r.record = r.engine.Prepare(t.Request), t.Keep
	return nil
}

// A Need is what some calls to an agent are expected to take.
type Need struct{ Calls, Input, Output int64 }

// Cost returns what a need comes to at a price.
func (n Need) Cost(p Price) int64 { return p.of(n.Input, n.Output) }

// Afford refuses trials that the agents cannot take, or that the rest of their
// day cannot pay for. It names every limit to raise.
func (s *Service) Afford(tx *store.Tx, needs map[Name]Need) error {
	var list accounts
	sums := map[accountKey]Amount{}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		t, err := Trial{Agent: name}.terms(s, tx, "")
		if err != nil {
			return err
		}
		need := needs[name]
		// A parent comes first, since a child's limit cannot be raised above its parent's.
		for _, a := range slices.Backward(dailyAccounts(t.chain, dayOf(s.now()), "")) {
			if _, listed := sums[a.key]; !listed {
				list = append(list, a)
			}
			sums[a.key] = sums[a.key].plus(Amount{Calls: need.Calls, Tokens: need.Input + need.Output, Cost: need.Cost(t.chain[0].Profile.Price)})
		}
	}
	if _, err := load(tx, list); err != nil {
		return err
	}
	var short, commands []string
	for _, a := range list {
		if err := a.hold.refuse(true); err != nil {
			return err
		}
		need, flags := sums[a.key], ""
		// Tokens and dollars are estimates, so the advice leaves room.
		enough := [4]int64{a.spent.Calls + need.Calls, a.spent.Tokens + 2*need.Tokens, (a.spent.Cost+2*need.Cost)/microsPerDollar + 1}
		for i, n := range need.parts() {
			if left := max(a.left().parts()[i], 0); n > left {
				short = append(short, fmt.Sprintf("%s needs %s, and has %s left", a.agent, units[i].words(n), units[i].words(left)))
				flags += " --" + units[i].name + "-per-day " + strconv.FormatInt(enough[i], 10)
			}
		}
		if flags != "" {
			commands = append(commands, "`moot agent set "+string(a.setBy)+flags+"`")
		}
	}
	if len(short) == 0 {
		return nil
	}
	return ErrBudget.Because("today's budget does not cover it: %s", strings.Join(short, "; ")).Then("run %s", strings.Join(commands, " and "))
}

// CutByBudget reports whether a call failed because a budget had too little left for its whole reply.
func CutByBudget(err error) bool {
	_, cut := errors.AsType[cutShort](err)
	return cut
}

// cutShort marks such a failure.
type cutShort struct{ error }

func (c cutShort) Unwrap() error { return c.error }
