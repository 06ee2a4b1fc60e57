package chaos_test

import (
	"fmt"
	"slices"

	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round"
)

func (c *checker) checkRounds(name string) {
	held, answered := map[mark]int{}, map[mark]bool{}
	for _, r := range c.Nodes[name].Rounds {
		q := c.question(mark(r.Question))
		held[q.Mark]++
		answered[q.Mark] = r.State == corpus.StateSatisfied
		c.require(c.ended(q, r.View), "stuck: %s's round %s is %s: %v", name, r.Question, r.State, r.Failure)
		c.require(r.Method == q.Method, "rewritten: the method of %s is %s", r.Question, r.Method)
		c.require(r.Unverified == "", "rewritten: the bundle of %s: %s", r.Question, r.Unverified)
		c.require(r.RootChanges <= len(c.KeeperChanges), "invented: %d changes of the root in the bundle of %s", r.RootChanges, r.Question)
		for _, seat := range r.Panel {
			c.checkSeat(q, r.View, seat)
		}
	}
	for _, q := range c.Questions {
		if q.Node != name {
			continue
		}
		if c.forgotten(q.op) { // and with the round, who of its panel was cut short
			q.End = never
			for provider := range c.Nodes {
				c.unfinished[provider]++
			}
		}
		c.once(q.op, held[q.Mark], "the round of "+string(q.Mark))
		c.require(!q.Calm || answered[q.Mark], "stuck: %s has no answer, and no fault to blame", q.Mark)
	}
}

// ended accepts an answer, or the named lack of one where the faults left no bid, no turn, or no node with
// a turn's text in memory. A restore voids its node's rounds, and has those cancelled that wait for it.
func (c *checker) ended(q question, v round.View) bool {
	switch {
	case v.State == corpus.StateCancelled:
		return slices.ContainsFunc(v.Panel, func(seat round.PanelistView) bool { return c.restoredSince(seat.Provider, q.Start) })
	case v.Failure == nil:
		return v.State == corpus.StateSatisfied
	case v.Failure.Is(round.ErrVoided):
		return c.restoredSince(q.Node, q.Start)
	}
	return v.Failure.Is(corpus.ErrNoBids) || v.Failure.Is(corpus.ErrNoTurns) || v.Failure.Is(round.ErrContentLost)
}

func (c *checker) checkSeat(q question, v round.View, seat round.PanelistView) {
	var calls int
	for _, purpose := range []inquirium.Purpose{inquirium.Answer, inquirium.Critique, inquirium.Argue} {
		calls += c.handed[handing{seat.Provider, purpose, q.Mark}]
	}
	c.require(seat.Turns <= calls, "invented: %d turns of %s in %s, from %d calls", seat.Turns, seat.Provider, v.Question, calls)
	shaken := c.shaken(q, v.Query, seat.Provider)
	switch outcome := seat.Outcome; {
	case shaken, v.State == corpus.StateCancelled, outcome == corpus.OutcomeAway, outcome == corpus.OutcomeInterrupted, outcome == corpus.OutcomeLost:
		c.unfinished[seat.Provider]++
	case outcome == corpus.OutcomeAnswered, outcome == corpus.OutcomeSpare && v.Method == corpus.MethodVote:
		c.require(calls <= seat.Turns, "lost: a turn of %s in %s, and the result does not say so", seat.Provider, v.Question)
	default: // no fault here lasts long enough to explain silence, and only a restore explains a refusal
		c.require(false, "stuck: %s in %s is %s: %s", seat.Provider, v.Question, outcome, seat.Reason)
	}
	if v.State != corpus.StateSatisfied {
		return
	}
	dealsOf := func(node string) []deal {
		return slices.DeleteFunc(slices.Clone(c.Nodes[node].Deals), func(d deal) bool { return d.Query != v.Query || d.Payee != workerOf(seat.Provider) })
	}
	paid, earned, want := dealsOf(q.Node), dealsOf(seat.Provider), corpus.DealSettled
	if seat.Turns == 0 {
		want = corpus.DealCanceled
	}
	c.once(op{}, len(paid), fmt.Sprintf("the contract of %s in %s", seat.Provider, v.Question))
	c.require(shaken || slices.Equal(paid, earned), "diverged: %s paid %+v, and %s earned %+v", q.Node, paid, seat.Provider, earned)
	for _, d := range paid {
		c.require((shaken || d.State == want) && d.Price == seat.Price, "rewritten: want a %s deal at %d, got %+v", want, seat.Price, d)
	}
}
