package chaos_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"moot/node/agent"
	"moot/node/inquirium"
)

// A checker collects the ways in which a history breaks a promise.
type checker struct {
	history
	handed     map[handing]int
	unfinished map[string]int64 // by node: the calls of its worker that are named as cut short
	violations []string
}

type handing struct {
	node    string
	purpose inquirium.Purpose
	mark    mark
}

// check returns a history's violations, each as "KIND: detail".
func check(h history) []string {
	c := &checker{history: h, handed: map[handing]int{}, unfinished: map[string]int64{}}
	for _, call := range h.Calls {
		c.handed[handing{call.Node, call.Purpose, call.Mark}]++
	}
	for name, n := range h.Nodes {
		c.require(n.Outbox == 0, "stuck: %s has %d facts in its outbox", name, n.Outbox)
		c.checkStanding(name)
		c.checkRoom(name)
		c.checkBlindCopies(name)
		c.checkTopics(name)
		c.checkPrice(name)
		c.checkRounds(name)
	}
	c.checkHandings()
	for name := range h.Nodes {
		c.checkSpend(name)
	}
	slices.Sort(c.violations)
	return c.violations
}

func (c *checker) require(holds bool, format string, args ...any) {
	if !holds {
		c.violations = append(c.violations, fmt.Sprintf(format, args...))
	}
}

// once requires what was acknowledged to be there once, and anything else at most once.
func (c *checker) once(o op, count int, what string) {
	c.require(count > 0 || !o.acked(), "lost: %s", what)
	c.require(count < 2, "twice: %s", what)
}

// inOrder takes operations in the order of their effects. None may have been
// acknowledged before an earlier one of its node was even started.
func (c *checker) inOrder(ops []op, what string) {
	latest := map[string]op{}
	for i, o := range ops {
		c.require(!o.before(latest[o.Node]), "reordered: number %d of %s, from %s", i, what, o.Node)
		if o.Start > latest[o.Node].Start {
			latest[o.Node] = o
		}
	}
}

// checkHandings allows only a draft to be begun again, by a chair whose node died.
func (c *checker) checkHandings() {
	redrafts := map[string]int{}
	for h, count := range c.handed {
		if h.purpose == inquirium.Compare || h.purpose == inquirium.Draft {
			redrafts[h.node] += count - 1
			continue
		}
		c.require(count == 1, "twice: %s's worker was handed %s (%s)", h.node, h.mark, h.purpose)
	}
	for node, count := range redrafts {
		c.require(count <= c.Nodes[node].Kills, "twice: %s's chair began %d drafts again, after %d kills", node, count, c.Nodes[node].Kills)
	}
}

// checkStanding has a node in the federation as founded, with everyone else, under the last keepers.
func (c *checker) checkStanding(name string) {
	n, keepers := c.Nodes[name], []string{c.Founder}
	if last := len(c.KeeperChanges) - 1; last >= 0 {
		keepers = c.KeeperChanges[last].Keepers
	}
	c.require(slices.Equal(n.Keepers, keepers), "diverged: %s has the keepers %v, and they were made %v", name, n.Keepers, keepers)
	c.require(slices.Equal(n.Members, slices.Sorted(maps.Keys(c.Nodes))), "lost: %s has only the members %v", name, n.Members)
	c.require(n.Federation == c.Federation, "rewritten: %s is in the federation %s", name, n.Federation)
	c.require(n.Undecided == 0, "stuck: %s has %d things to decide", name, n.Undecided)
}

func (c *checker) checkTopics(name string) {
	held := c.Nodes[name].Topics
	for other, n := range c.Nodes {
		c.require(other >= name || slices.Equal(n.Topics, held), "diverged: the topics of %s and %s", other, name)
	}
	at := map[int]op{}
	for _, t := range c.Topics {
		count := 0
		for i, term := range held {
			if term == t.Term {
				at[i] = t.op
				count++
			}
		}
		c.once(t.op, count, fmt.Sprintf("topic %s on %s", t.Term, name))
	}
	var ops []op
	for _, i := range slices.Sorted(maps.Keys(at)) {
		ops = append(ops, at[i])
	}
	c.inOrder(ops, "the topics on "+name)
}

// checkPrice takes an offer as a register: the price that stands was asked for,
// and no acknowledged change came after it.
func (c *checker) checkPrice(provider string) {
	price := c.Nodes[provider].Prices[provider]
	for name, n := range c.Nodes {
		c.require(n.Prices[provider] == price, "diverged: %s's price is %d, and %d on %s", provider, price, n.Prices[provider], name)
	}
	i := slices.IndexFunc(c.Repricings, func(r repricing) bool { return r.Node == provider && r.Price == price })
	c.require(i >= 0, "invented: %s's price of %d", provider, price)
	for _, r := range c.Repricings {
		owed := c.owed(r.op, func(s state) bool { return s.Prices[provider] == r.Price })
		c.require(i < 0 || r.Node != provider || !owed.acked() || !c.Repricings[i].before(r.op), "lost: %s's price of %d", provider, r.Price)
	}
}

// checkSpend has the spend cover what the model saw, but for the time that a backup
// lacks, and exceed it only by the calls that are named as cut short.
func (c *checker) checkSpend(name string) {
	for who, spent := range c.Nodes[name].Spent {
		var today, ever agent.Amount
		for _, call := range c.Calls {
			if call.Node != name || call.Agent != who {
				continue
			}
			ever.Calls++
			// A call just after midnight may have been charged to the day before.
			if call.At.Add(-time.Minute).UTC().Format(time.DateOnly) == spent.Day && !c.forgotten(call.op()) {
				today.Calls, today.Tokens = today.Calls+1, today.Tokens+call.Tokens
			}
		}
		c.require(spent.Calls >= today.Calls && spent.Tokens >= today.Tokens, "uncharged: %s/%s spent %+v, and its model saw %+v", name, who, spent.Amount, today)
		spare := c.unfinished[name]
		if who == editor {
			spare = int64(c.Nodes[name].Kills)
		}
		c.require(spent.Calls <= ever.Calls+spare, "overcharged: %s/%s spent %d calls, for %d seen and %d cut short", name, who, spent.Calls, ever.Calls, spare)
	}
	for _, r := range c.Readings {
		spent := c.Nodes[name].Spent[worker]
		c.require(r.Node != name || r.Day != spent.Day || c.forgotten(r.op) || r.Calls <= spent.Calls, "lost: %s showed a spend of %d calls, and now %d", name, r.Calls, spent.Calls)
	}
}
